"""`--stack`: a PR starts on work that has not merged. The agent is scripted."""

import asyncio

import pytest

from tests.support.hosted import hosted
from tests.support.project import PLAN, pr
from tests.support.repo import Repo

CHAIN = pr("a"), pr("b", depends_on=["a"]), pr("c", depends_on=["b"])
JOIN = pr("a"), pr("b"), pr("c", depends_on=["a", "b"])


def changed(host, base, head):
    """The files in the diff that a forge shows for a PR."""
    return host.mirror().git("diff", "--name-only", f"{base}...{head}").split()


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param("local", marks=pytest.mark.slow),
        "github",
        pytest.param("gitea", marks=pytest.mark.slow),
    ],
)
def test_children_follow_a_parent_that_is_amended_and_then_squashed(kind, tmp_path):
    with hosted(kind, tmp_path) as project:
        host = project.host
        project.settings(review={"enabled": True}, ci={"expected": False})
        project.agent("review", 'await c; [ $N = 1 ] && finding major "Amend" || usual', task="a")
        project.agent("review", "reach c; usual", task="c")
        project.agent("repair", "echo amended > a.txt")
        # A person has yet to sign b off, which keeps it open to be looked at.
        sign_off = [{"id": "ok", "type": "human", "prompt": "Is it fine?"}]
        project.plan(CHAIN[0], pr("b", depends_on=["a"], verification=sign_off), CHAIN[2])

        project.run("--stack", expect=3)

        assert project.landed() == ["a"] and host.tip("feature/a") is None
        assert changed(host, "main", "feature/b") == ["b.txt"]
        assert changed(host, "feature/b", "feature/c") == ["c.txt"]
        assert host.mirror().read("a.txt", "feature/c") == "amended"
        if kind != "local":
            targets = [(pull.state, pull.target) for pull in host.pulls()]
            assert targets == [("merged", "main"), ("open", "main"), ("open", "feature/b")]

        [item] = project.inbox()
        project.cli("approve", item["id"])
        project.run("--stack")

        assert project.landed() == ["a", "b", "c"] and project.on_main("a.txt") == "amended"
        assert changed(host, "main~1", "main") == ["c.txt"]
        assert len(project.calls("review", "b")) == len(project.calls("review", "c")) == 1


@pytest.mark.slow
def test_a_blocked_parent_parks_its_child_with_its_work_kept(hub):
    hub.settings(review={"enabled": True})
    hub.plan(*CHAIN[:2])
    hub.agent("review", 'await b; [ $N = 1 ] && finding blocker "Wrong" || usual', task="a")
    hub.agent("review", "reach b; usual", task="b")
    hub.run("--stack", expect=1)
    assert hub.statuses() == {"a": "blocked", "b": "skipped"}
    assert "b.txt" in Repo(hub.record("b")["worktree"]).files("HEAD")

    hub.host.close_pull(hub.pull("a").number)
    Repo(hub.record("a")["worktree"]).write({"a.txt": "right\n"})
    hub.cli("retry", "story", "a")
    hub.run("--stack")

    assert hub.landed() == ["a", "b"] and hub.on_main("a.txt") == "right"
    assert len(hub.calls("implement", "b")) == 1


@pytest.mark.slow
def test_a_restack_that_conflicts_is_repaired(hub):
    hub.settings(review={"enabled": True})
    hub.plan(pr("a"), pr("b", depends_on=["a"], files=["a.txt"]))
    hub.agent("implement", "echo from b > a.txt", task="b")
    hub.agent("review", 'await b; [ $N = 1 ] && finding major "Amend" || usual', task="a")
    hub.agent("review", "reach b; usual", task="b")
    hub.agent("repair", "echo amended > a.txt", task="a")
    hub.agent("repair", "grep -q '<<<<<<<' a.txt && echo both > a.txt", task="b")

    hub.run("--stack")

    assert hub.landed() == ["a", "b"] and hub.on_main("a.txt") == "both"


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["reviewing", "restacked"])
def test_what_a_person_or_the_parent_removed_stays_removed_after_a_restack(hub, moment):
    marks = hub.desk / "marks"
    pause = f"touch {marks}/restacked; until [ -e {marks}/go-restacked ]; do sleep 0.02; done"
    hub.settings(review={"enabled": True}, verify=f"[ -e old -o ! -e b.txt ] || {{ {pause}; }}")
    hub.settings(merge={"method": "rebase" if moment == "reviewing" else "squash"})
    hub.plan(*CHAIN[:2])
    hub.agent("implement", "usual; echo old > old", task="a")
    hub.agent("implement", "usual; echo unwanted > unwanted", task="b")
    hub.agent("review", 'await reviewing; [ $N = 1 ] && finding major "Amend" || usual', task="a")
    hub.agent("repair", "rm old", task="a")
    hub.agent("review", "reach reviewing; await go-reviewing; usual", task="b")
    hub.begin("--stack")
    hub.until(hub.landed)
    for mark in ("reviewing", "restacked"):
        hub.reached(mark)
        if mark == moment:
            hub.host.push("feature/b", {"unwanted": None})
        hub.release(f"go-{mark}")
    hub.end()

    assert hub.host.mirror().files() == ["README.md", "a.txt", "b.txt"]
    assert not hub.record("b").get("flags")


@pytest.mark.slow
def test_in_manual_mode_the_whole_stack_is_ready_in_the_morning(hub):
    hub.settings(merge={"mode": "manual"}, stack=True)
    hub.plan(*CHAIN)
    hub.run(expect=3)
    assert [pull.target for pull in hub.host.pulls()] == ["main", "feature/a", "feature/b"]
    assert hub.landed() == []

    hub.host.merge(hub.pull("c").number)  # into its parent's branch
    hub.host.merge(hub.pull("a").number)
    hub.run(expect=3)
    assert hub.statuses() == {"a": "merged", "b": "review", "c": "review"}
    assert hub.pull("b").target == "main"
    assert changed(hub.host, "main", "feature/b") == ["b.txt", "c.txt"]

    hub.host.merge(hub.pull("b").number)
    hub.run()
    assert set(hub.statuses().values()) == {"merged"} and len(hub.host.pulls()) == 3


@pytest.mark.slow
def test_a_child_that_ci_ignores_is_tested_once_it_targets_the_base(hub):
    def only_for_main(sha, branch):
        if branch == "feature/b" and hub.pull("b").target == "main":
            hub.github.ci.job(sha, "test", "success")

    hub.github.ci.on_head = only_for_main
    hub.settings(review={"enabled": True}, ci={"expected": True, "timeout": 1})
    hub.plan(*CHAIN[:2])
    hub.agent("review", "await b-is-parked; usual", task="a")
    hub.begin("--stack")
    hub.awaiting("b", "needs you")
    hub.github.ci.job(hub.pull("a").head, "test", "success")
    hub.release("b-is-parked")
    hub.end()

    assert hub.landed() == ["a", "b"]


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("local", "--squash"),
        pytest.param("local", "--no-ff", marks=pytest.mark.slow),
        pytest.param("github", "retargeted", marks=pytest.mark.slow),
    ],
)
def test_the_top_of_a_stack_that_is_merged_by_hand_merges_all_of_it(kind, how, tmp_path):
    with hosted(kind, tmp_path) as project:
        project.settings(stack=True, ci={"expected": False})
        project.plan(*CHAIN)
        project.agent("implement", "usual; echo rewritten > a.txt", task="b")
        project.run("--no-merge", expect=3)
        if kind == "local":
            project.repo.git("merge", how, "--no-commit", "feature/c")
            project.repo.git("commit", "--message", "All of it")
        else:
            asyncio.run(retarget(project.host, project.pull("c").number))
            project.host.merge(project.pull("c").number)
        by_hand = project.host.tip()

        project.run("--no-merge")

        assert set(project.statuses().values()) == {"merged"} and project.inbox() == []
        assert project.host.tip() == by_hand and len(project.calls()) == 3


async def retarget(host, number):
    forge = await host.forge()
    await forge.retarget(number, "main")
    await forge.close()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["local", "github"])
def test_the_child_of_a_skipped_parent_that_leaves_the_plan_moves_onto_the_base(kind, tmp_path):
    with hosted(kind, tmp_path) as project:
        project.settings(stack=True, ci={"expected": False})
        project.plan(*CHAIN)
        project.run("--no-merge", expect=3)
        project.cli("skip", PLAN, "a")
        project.plan(pr("b"), CHAIN[2])

        project.run()

        assert project.host.mirror().files() == ["README.md", "b.txt", "c.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("parent", ["dropped", "merged"])
def test_a_retry_after_a_move_that_failed_proposes_none_of_the_parents_old_work(project, parent):
    project.settings(stack=True)
    project.plan(*CHAIN[:2])
    project.agent("implement", "usual; echo old > old", task="a")
    gives_up = """answer '{"blocked": "Too hard"}'"""
    project.agent("repair", f"[ $N = 1 ] && {gives_up} || echo settled > b.txt")
    project.run("--no-merge", expect=3)
    if parent == "dropped":
        project.cli("skip", PLAN, "a")
        project.plan(pr("b"))
    else:
        project.repo.git("switch", "feature/a")
        project.repo.commit({"old": None, "b.txt": "from a\n"})
        project.repo.git("switch", "main")
        project.repo.git("merge", "--squash", "feature/a")
        project.repo.git("commit", "--message", "Merge a")
    project.run(expect=1)
    assert project.statuses()["b"] == "blocked"
    project.cli("retry", PLAN, "b")

    project.run("--no-merge", expect=3)

    assert project.repo.git("diff", "--name-only", "main...feature/b") == "b.txt"


@pytest.mark.slow
def test_a_pr_begins_on_two_parents_and_lands_only_its_own_work(hub):
    """Also through a kill, a restart without `--stack`, and a repair that it conflicts with."""
    hub.settings(review={"enabled": True}, merge={"method": "merge"})
    hub.plan(*JOIN)
    hub.agent("implement", "usual; echo old > old", task="a")
    hub.agent("implement", "cat old b.txt > c.txt; echo from c > a.txt", task="c")
    hub.agent("review", "await go; [ -e old ] && finding major Amend || usual")
    hub.agent("repair", "rm old; echo amended > a.txt", task="a")
    hub.agent("repair", "grep -q '<<<<<<<' a.txt && echo both > a.txt", task="c")
    run = hub.begin("--stack")
    hub.until(lambda: hub.record("c").get("implemented"))
    assert "implemented early; it waits for a, b" in hub.cli("status", PLAN).stdout
    assert hub.host.tip("feature/c") is None
    run.kill()
    hub.end(expect=None)
    hub.release("go")

    hub.run()

    assert hub.landed()[-1] == "c" and len(hub.calls("implement", "c")) == 1
    assert hub.on_main("c.txt").split() == ["old", "b"] and hub.on_main("a.txt") == "both"
    assert "old" not in hub.host.mirror().files()
    assert hub.host.mirror().git("rev-list", "--count", "main~1..main^2") == "1"


@pytest.mark.slow
def test_a_pr_whose_parents_conflict_waits_for_them_to_merge(hub):
    hub.settings(review={"enabled": True})
    hub.plan(*JOIN)
    hub.agent("implement", "usual; echo $AUTOPILOT_TASK > both")
    hub.agent("implement", "cp both c.txt", task="c")
    hub.agent("review", "await go; usual")
    hub.agent("repair", "echo settled > both")
    hub.begin("--stack")
    hub.awaiting("c", "b conflicts with what else it needs in both")
    hub.release("go")
    hub.end()

    assert hub.on_main("c.txt") == "settled"


@pytest.mark.slow
def test_an_early_start_is_handed_over_and_then_sheds_a_parent_that_left_the_plan(hub):
    hub.settings(stack=True, merge={"method": "merge"})
    hub.plan(*JOIN)
    hub.run("--no-merge", expect=3)
    hub.cli("skip", PLAN, "a")
    assert hub.statuses() == {"a": "skipped", "b": "review", "c": "skipped"}
    worktree = Repo(hub.record("c")["worktree"])
    worktree.write({"c.txt": "by hand\n"})
    worktree.git("commit", "--all", "--message", "Reword c")
    by_hand = worktree.git("rev-parse", "HEAD")
    worktree.git("rebase", "main")  # which copies the parents' commits
    hub.plan(JOIN[1], pr("c", depends_on=["b"]))
    hub.run(expect=3)
    [item] = hub.inbox()
    assert "may now hold work of a, b" in item["question"] and "a.txt" in item["evidence"]
    worktree.git("reset", "--hard", by_hand)

    hub.run()

    assert hub.on_main("c.txt") == "by hand" and hub.landed() == ["b", "c"]
    assert (
        hub.host.mirror().git("log", "--format=%s", "--full-history", "main", "--", "a.txt") == ""
    )


@pytest.mark.slow
def test_an_early_start_follows_an_amended_parent_and_stacks_on_the_last_one_left(hub):
    hub.settings(stack=True, merge={"mode": "manual"})
    child = pr("c", depends_on=["a", "b"], files=["c.txt", "b.txt"])
    hub.plan(*CHAIN[:2], child)
    hub.run(expect=3)
    assert hub.record("c")["implemented"] and hub.pull("c") is None
    hub.agent("repair", "echo amended > b.txt", task="b")
    hub.plan(CHAIN[0], pr("b", depends_on=["a"], criteria=["Test command: `ls b.txt`"]), child)
    hub.host.merge(hub.pull("a").number)

    hub.run(expect=3)

    assert hub.pull("c").target == "feature/b"
    assert changed(hub.host, "feature/b", "feature/c") == ["c.txt"]
    assert hub.host.mirror().read("b.txt", "feature/c") == "amended"
