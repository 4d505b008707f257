"""What a person does to the base after a plan is done, and which PRs it is then found to lack."""

import subprocess

import pytest

from tests.support.project import PLAN, pr

pytestmark = pytest.mark.slow

RUN = "run"  # between two of the person's commands
REVERT = "git revert --no-edit HEAD"
AMEND = "git commit -a --amend --no-edit"
REWORD = "git commit -a --amend -m 'In other words'"
MINE = "touch mine && git add mine && git commit -m Mine"
GC = "git reflog expire --expire=now --all && git gc --prune=now"
SQUASH = "git reset --soft start && git commit -m 'All of it'"
REBASE = f"git switch -c upstream start && {MINE} && git rebase upstream main"
EDIT_A = "echo more >> a.txt"
DELETE_A = "git rm a.txt && git commit -m Tidy"
UNDO_A = "git revert --no-commit ':/^Add a'"
REPLACE_A = "echo better > a.txt && git add a.txt && git commit -m Better"
MOVE_A = "git mv a.txt better.txt"
PUT_B_BACK = ["git reset --soft HEAD~1", RUN, "git commit -m 'b, by hand'"]


def merge_from_a_topic(options=""):
    topic = f"git switch -c topic HEAD~1 && {MINE} && git merge --no-edit {options} main"
    return f"{topic} && git switch main && git merge topic"


# With b's edit, what the person does, and the PRs that are then missing.
HISTORIES = {
    "reverted where b is found": ("usual", [*PUT_B_BACK, f"{UNDO_A} && git commit --no-edit"], "a"),
    "deleted where b is found": ("usual", [*PUT_B_BACK, DELETE_A], "a"),
    "deleted in an amend": ("usual", [f"git rm a.txt && {AMEND}"], "a"),
    "deleted in an amend, and then b": (
        "usual",
        [f"git rm a.txt && {AMEND}", RUN, "git rm b.txt && git commit -m Tidy"],
        "ab",
    ),
    "deleted, then squashed": ("usual", [DELETE_A, RUN, SQUASH], "a"),
    "reverted, replaced and rebased": (
        "usual",
        [f"{UNDO_A} && git commit --no-edit", REPLACE_A, REBASE],
        "a",
    ),
    "reworded, then deleted": (None, [EDIT_A, REWORD, MINE, RUN, DELETE_A], "a"),
    "reworded, collected and deleted": (None, [EDIT_A, REWORD, MINE, RUN, GC, DELETE_A], "a"),
    "a merge that keeps one side": (None, [merge_from_a_topic("--strategy=ours")], "a"),
    "renamed by b, and both reset": ("mv a.txt b.txt", ["git reset --hard start"], "ab"),
    "dropped under b, which adds to its file": (
        "usual; echo b >> a.txt",
        ["git reset --soft start", "echo b > a.txt", "git commit -a -C ORIG_HEAD"],
        "a",
    ),
    "deleted and rebased, while b has its lines": (
        "(echo a; seq 9) > b.txt",
        [DELETE_A, REBASE],
        "a",
    ),
    "reworded, and another commit reverted": (None, [EDIT_A, REWORD, MINE, RUN, REVERT], ""),
    "moved in two commits": (None, ["cat a.txt >> README.md && git commit -am Copy", DELETE_A], ""),
    "moved in an amend": (None, [MOVE_A, AMEND], ""),
    "moved, then rebased": (None, [MOVE_A, "git commit -m Move", RUN, REBASE], ""),
    "removed by b, which is reworded": ("usual; rm a.txt", [REWORD], ""),
    "removed by b, which a topic merges": ("usual; rm a.txt", [merge_from_a_topic()], ""),
    "removed by b, and both put back": (
        "usual; rm a.txt",
        ["git tag end && git reset --hard start", RUN, "git reset --hard end"],
        "",
    ),
}


@pytest.fixture
def project(project):
    project.without_gates()
    project.repo.git("tag", "start")
    return project


def do(project, *steps):
    for step in steps:
        if step == RUN:
            project.run(expect=None)
        else:
            subprocess.run(step, shell=True, cwd=project.path, check=True)


def chain(project, **edits):
    """A plan in which each PR depends on the one before."""
    ids = list(edits)
    project.plan(*(pr(id, files=None, depends_on=ids[:n][-1:]) for n, id in enumerate(ids)))
    for id, edit in edits.items():
        project.agent("implement", edit, task=id)


def while_it_waits(project, id, *steps):
    run = project.start("run", PLAN)
    project.reached(id)
    do(project, *steps)
    project.release("go")
    project.finish(run)


def assert_missing(project, ids):
    for _ in range(2):  # the second look starts from what the first recorded
        project.run(expect=3 if ids else 0)
        inbox = project.inbox()
        assert sorted(item["node"] for item in inbox) == list(ids)
        assert all("no longer on main" in item["question"] for item in inbox)


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history(project, name):
    edit_of_b, steps, missing = HISTORIES[name]
    project.plan(pr("a"), *([pr("b", depends_on=["a"])] if edit_of_b else []))
    if edit_of_b:
        project.agent("implement", edit_of_b, task="b")
    project.run()

    do(project, *steps)

    assert_missing(project, missing)


@pytest.mark.parametrize("history", ["", REBASE, SQUASH], ids=["as it is", "rebased", "squashed"])
@pytest.mark.parametrize(
    "edits",
    [
        ["usual", "mv a.txt new.txt", "usual; rm new.txt"],
        ["echo one > a.txt; echo two > stub", "usual; rm a.txt", "usual; rm stub"],
    ],
    ids=["renamed, then removed", "removed in parts"],
)
def test_what_two_prs_replace_between_them_is_not_missing(project, edits, history):
    chain(project, **dict(zip("abc", edits, strict=True)))
    project.run()

    do(project, history)

    assert_missing(project, "")


@pytest.mark.parametrize("rewrite", ["", REBASE], ids=["as it is", "rebased meanwhile"])
@pytest.mark.parametrize("undo", ["reset --hard HEAD~1", "checkout HEAD~1 b.txt"])
def test_an_earlier_pr_does_not_account_for_a_removal_that_was_undone(project, rewrite, undo):
    chain(project, a="usual", b="usual", c="reach c; await go; rm b.txt")
    while_it_waits(project, "c", rewrite)
    assert project.merged() == ["a", "b", "c"] and "b.txt" not in project.repo.files()

    do(project, f"git {undo} && git commit --allow-empty -m Tidy")

    assert_missing(project, "c")


def test_a_change_of_mode_is_not_replaced_by_an_edit_of_that_file(project):
    chain(project, a="chmod +x README.md", b="echo b >> README.md")
    project.run()

    do(project, "git rebase --onto start HEAD~1")

    assert_missing(project, "a")


def test_edited_work_survives_a_squash_during_the_run(project):
    chain(project, a="usual")
    project.run()
    do(project, REPLACE_A)
    chain(project, a="usual", b="reach b; await go; usual")

    while_it_waits(project, "b", SQUASH, MINE)

    assert_missing(project, "")


def test_a_shallow_clone_has_the_last_commit_of_a_pr_and_not_its_base(project, tmp_path):
    project.settings(merge={"method": "rebase"})
    chain(project, a="usual")
    project.run()
    clone = tmp_path / "clone"
    do(project, f"git clone --depth=1 file://$PWD {clone} && cp -r docs autopilot.yaml {clone}")
    do(project, f"cd {clone} && {EDIT_A} && git commit -am Mine")
    chain(project, a="usual", b="usual")
    do(project, f"cp {PLAN}/plan.yaml {PLAN}/b.md {clone}/{PLAN}")

    project.cli("run", PLAN, cwd=clone)

    assert (clone / "b.txt").exists()


@pytest.mark.parametrize("edit", ["echo better > a.txt", MOVE_A], ids=["edited", "moved"])
def test_work_that_was_changed_between_two_prs_survives_a_squash(project, edit):
    project.plan(pr("a"))
    project.run()
    do(project, edit, "git commit -am Mine")
    project.plan(pr("a"), pr("b"))
    project.run()

    do(project, SQUASH)

    assert_missing(project, "")


def test_an_undo_that_is_amended_into_a_pr_of_the_same_file(project):
    project.repo.commit({"list": "".join(f"{n}\n" for n in range(20))})
    project.plan(pr("a", files=["list"]), pr("b", files=["list"], depends_on=["a"]))
    project.agent("implement", "sed -i '1i a' list", task="a")
    project.agent("implement", "echo b >> list", task="b")
    project.run()

    do(project, UNDO_A, AMEND)

    assert_missing(project, "a")


def test_a_drop_is_seen_in_a_history_that_was_begun_afresh(project):
    project.plan(pr("b"))
    project.run()
    do(project, "git checkout --orphan new start && git commit -m New && git branch -M main", RUN)
    project.cli("approve", project.inbox()[0]["id"])
    project.plan(pr("b"), pr("a"))
    project.run()

    do(project, DELETE_A)

    assert_missing(project, "a")


@pytest.mark.parametrize("plan", [PLAN, f"{PLAN}-2"], ids=["the same plan", "a later plan"])
@pytest.mark.parametrize("merge", ["--ff-only", "--no-ff"])
def test_edited_work_that_a_pr_merged_by_hand_removes_is_not_missing(project, plan, merge):
    project.plan(pr("a"))
    project.run()
    do(project, REPLACE_A)
    project.plan(*([pr("a")] if plan == PLAN else []), pr("b"), folder=plan)
    project.agent("implement", "usual; rm a.txt", task="b")
    project.cli("run", plan, "--no-merge", expect=3)
    do(project, f"git merge {merge} --no-edit feature/b")
    project.cli("run", plan)
    assert_missing(project, "")

    do(project, REBASE)

    assert_missing(project, "")


@pytest.mark.parametrize(("steps", "missing"), [([REBASE, RUN, GC], ""), ([REVERT], "b")])
def test_a_removal_in_the_first_of_two_commits_is_the_prs_own(project, steps, missing):
    project.settings(merge={"method": "rebase"})
    project.plan(pr("a"), pr("b", depends_on=["a"], criteria=["Test command: `test -f fixed`"]))
    project.agent("implement", "usual; rm a.txt", task="b")
    project.agent("repair", "echo yes > fixed")
    project.run()

    do(project, *steps)

    assert_missing(project, missing)
