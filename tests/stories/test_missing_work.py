"""Merged work is looked at again, since people reset, revert and rewrite the base."""

import pytest

from tests.support.project import PLAN, pr

slow = pytest.mark.slow


@pytest.fixture
def project(project):
    project.without_gates()
    return project


def reset(repo):
    repo.git("reset", "--hard", "HEAD~1")


def revert(repo):
    repo.git("revert", "--no-edit", "HEAD")


def undo_without_saying_so(repo):
    repo.git("revert", "--no-commit", "HEAD")
    repo.git("commit", "--message", "Tidy")


def reset_and_write_the_same_file(repo):
    reset(repo)
    repo.commit({"a.txt": "mine\n"})


def collect_garbage(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")


def rebase(repo):
    repo.git("switch", "--create", "upstream", "HEAD~1")
    repo.commit({"theirs": ""})
    repo.git("rebase", "upstream", "main")


def amend(repo):
    repo.write({"a.txt": "a\nand more\n"})
    repo.git("commit", "--all", "--amend", "--message", "In other words")


def edit_the_same_lines(repo):
    repo.commit({"a.txt": "better\n"})


def fold_into_another_file(repo):
    repo.git("rm", "a.txt")
    repo.commit({"README.md": "# Scratch\na\n"})


def pick_it_again(repo):
    repo.git("cherry-pick", "HEAD~1")


def while_b_runs(project, act, *others, expect):
    project.plan(pr("a"), pr("b", depends_on=["a"], files=["a.txt", "b.txt"]), *others)
    project.agent("implement", "echo a > a.txt; [ $N = 1 ] || touch again", task="a")
    project.agent("implement", "reach b; await go; usual", task="b")
    run = project.start("run", PLAN)
    project.reached("b")
    act(project.repo)
    project.release("go")
    project.finish(run, expect)


def asked(project):
    [item] = project.inbox()
    assert item["node"] == "a" and "no longer on main" in item["question"]
    assert project.statuses()["a"] != "merged"
    return item["id"]


def test_a_dependant_waits_until_dropped_work_is_put_back(project):
    while_b_runs(project, reset, expect=3)
    asked(project)
    assert project.merged() == []

    project.repo.git("reset", "--hard", "ORIG_HEAD")
    project.run()

    assert project.merged() == ["a", "b"] and len(project.calls()) == 2 and not project.inbox()


@pytest.mark.parametrize("act", [revert, pytest.param(reset, marks=slow)])
def test_retry_has_dropped_work_done_again_before_its_dependant_merges(project, act):
    while_b_runs(project, act, expect=3)
    asked(project)

    project.cli("retry", PLAN, "a", "--run")

    assert project.merged()[-2:] == ["a", "b"] and not project.inbox()
    assert project.repo.files() == ["README.md", "a.txt", "again", "b.txt"]


@pytest.mark.parametrize(
    "method", ["squash", pytest.param("merge", marks=slow), pytest.param("rebase", marks=slow)]
)
def test_after_an_approval_the_dependant_merges_without_bringing_it_back(project, method):
    project.settings(merge={"method": method})
    while_b_runs(project, reset, expect=3)

    project.cli("approve", asked(project))
    project.run()

    assert project.statuses() == {"a": "skipped", "b": "merged"}
    assert project.repo.files() == ["README.md", "b.txt"]
    assert "Add a" not in project.repo.subjects()


@slow
def test_a_rejection_blocks_it_and_retry_still_works(project):
    while_b_runs(project, reset, expect=3)
    project.cli("reject", asked(project))
    project.run(expect=1)
    assert project.statuses() == {"a": "blocked", "b": "skipped"}

    project.cli("retry", PLAN, "a", "--run")
    assert project.merged() == ["a", "b"]


@pytest.mark.parametrize(
    "act", [rebase, pytest.param(amend, marks=slow), pytest.param(edit_the_same_lines, marks=slow)]
)
def test_a_base_that_was_rewritten_or_edited_has_dropped_nothing(project, act):
    while_b_runs(project, act, expect=0)
    assert {"a.txt", "b.txt"} <= set(project.repo.files())


@slow
@pytest.mark.parametrize(
    ("acts", "missing"),
    [
        ([reset], True),
        ([reset, collect_garbage], True),
        ([reset_and_write_the_same_file], True),
        ([undo_without_saying_so], True),
        ([revert, edit_the_same_lines], True),
        ([fold_into_another_file], False),
        ([revert, pick_it_again, edit_the_same_lines], False),
        ([revert, revert], False),
        ([revert, revert, edit_the_same_lines], False),
        ([rebase, edit_the_same_lines, collect_garbage], False),
    ],
)
def test_a_finished_plan_is_looked_at_again_when_it_is_run(project, acts, missing):
    project.plan(pr("a"))
    project.run()
    for act in acts:
        act(project.repo)

    project.run(expect=3 if missing else 0)

    assert asked(project) if missing else project.statuses() == {"a": "merged"}


@slow
@pytest.mark.parametrize("script", ["echo b > a.txt", "rm a.txt"])
def test_what_a_later_pr_replaced_is_not_missing_even_after_a_squash(project, script):
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent("implement", f"usual; {script}", task="b")
    project.run()
    project.run()
    project.repo.git("reset", "--soft", "HEAD~2")
    project.repo.git("commit", "--message", "Both")
    project.run()


@slow
@pytest.mark.parametrize("command", ["reset --hard HEAD~1", "revert HEAD~1", "revert HEAD"])
def test_losing_one_of_its_commits_is_a_drop(project, command):
    project.settings(merge={"method": "rebase"})
    project.plan(pr("a", criteria=["Test command: `test -f fixed`"]))
    project.agent("repair", "echo yes > fixed")
    project.run()
    project.repo.git("-c", "core.editor=true", *command.split())

    project.run(expect=3)
    asked(project)


@slow
def test_what_a_later_plan_replaced_is_not_missing(project):
    project.plan(pr("a"))
    project.run()
    project.plan(pr("b"), folder=f"{PLAN}-2")
    project.agent("implement", "rm a.txt; usual", task="b")
    project.cli("run", f"{PLAN}-2")

    project.run()


def test_a_drop_after_the_last_merge_is_seen_before_done(project):
    undo = "#!/bin/sh\n[ ! -e b.txt ] || git revert --no-edit HEAD~1\n"
    project.repo.write({".git/hooks/post-merge": undo})
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.run(expect=3)
    asked(project)


@slow
def test_the_todo_is_judged_again_without_work_that_was_dropped(project):
    wanted = [{"id": "r1", "text": "a.txt exists", "check": "test -e a.txt"}]
    project.settings(amend="never")
    project.plan(pr("a", covers=["r1"]), requirements=wanted)
    project.run()
    reset(project.repo)
    project.run(expect=3)
    assert len(project.calls("judge")) == 1

    project.cli("approve", asked(project))
    project.run(expect=1)
    assert project.state()["requirements"]["r1"]["status"] == "unmet"


@slow
def test_a_force_push_that_drops_a_merge_is_seen_on_a_hosted_forge(hub):
    def force_push(_):
        hub.host.mirror().git("update-ref", "refs/heads/main", "main~1")

    while_b_runs(hub, force_push, expect=3)
    asked(hub)
    assert hub.landed() == []

    hub.cli("retry", PLAN, "a", "--run")
    assert hub.landed() == ["a", "b"]
