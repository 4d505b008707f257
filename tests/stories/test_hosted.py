"""A plan merges on the GitHub test server and on a real Gitea, with a scripted agent."""

import shutil
import signal

import pytest

from tests.support.hosted import HostedProject, hosted
from tests.support.hosts import SELF, WRITER
from tests.support.project import PLAN, pr
from tests.support.repo import Repo


@pytest.mark.parametrize("kind", ["github", pytest.param("gitea", marks=pytest.mark.slow)])
def test_three_prs_merge_through_a_red_ci_run_and_a_review_round(kind, tmp_path, home):
    with hosted(kind, tmp_path, validate=True) as project:
        host, reported = project.host, set()
        host.protect("main", checks=["ci", "autopilot/greenlight"])
        host.add_label("night")
        project.settings(
            vetting=True,
            review={"enabled": True},
            verify=f"env >> {project.desk}/environments",
            pr={"labels": ["night"], "reviewers": [WRITER]},
        )
        project.plan(pr("a"), pr("b"), pr("c", depends_on=["a", "b"]))
        project.agent("review", '[ $N = 1 ] && finding major "Say why" || usual', task="b")
        project.agent("repair", 'env >> "$DESK/environments"; echo mended > $AUTOPILOT_TASK.txt')

        def play_ci():
            # Listing PRs is slow on Gitea, and doing so at every look would starve the run.
            tips = host.mirror().git("branch", "--list", "--format=%(objectname)", "feature/*")
            for pull in host.pulls() if set(tips.split()) - reported else ():
                if pull.head not in reported:
                    reported.add(pull.head)
                    a = host.mirror().git("ls-tree", pull.head, "a.txt")
                    red = a and host.mirror().read("a.txt", pull.head) != "mended"
                    host.post_status(pull.head, "ci", "failed" if red else "passed", "a is wrong")
            return run.poll() is not None

        run = project.begin()
        project.until(play_ci)
        project.end()

        assert sorted(project.landed()[:2]) + project.landed()[2:] == ["a", "b", "c"]
        assert project.on_main("a.txt") == project.on_main("b.txt") == "mended"
        assert "a is wrong" in project.prompt("repair", "a")
        assert [pull.state for pull in host.pulls()] == ["merged"] * 3
        assert host.mirror().git("branch", "--format=%(refname:short)") == "main"
        assert not any(record.get("flags") for record in project.state()["prs"].values())
        b = project.pull("b")
        assert "# Add b" in b.body and (b.labels, b.reviewers) == (("night",), (WRITER,))
        [comment] = host.comments(b.number)
        assert comment.author == SELF
        assert "2 rounds, fixed 1" in comment.text and "Say why" in comment.text

        [token] = host.env.values()
        assert "AUTOPILOT_ROLE=repair" in (project.desk / "environments").read_text()
        for folder in (home, project.desk, project.path):
            for file in filter(lambda path: path.is_file(), folder.rglob("*")):
                assert token.encode() not in file.read_bytes(), file


@pytest.mark.slow
@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("rebase", 1)])
def test_drafts_are_marked_ready_and_land_by_the_chosen_method(hub, method, parents):
    hub.settings(merge={"method": method}, pr={"draft": True}, ci={"expected": True})
    hub.github.ci.on_head = lambda sha, branch: None
    hub.plan(pr("a"))
    hub.begin()
    hub.until(lambda: hub.pull("a") and not hub.pull("a").draft)
    assert hub.github.sent("POST /pulls")[0].body["draft"]
    hub.host.push("main", {"other.txt": "other"})
    hub.host.post_status(hub.pull("a").head, "ci that skips drafts", "passed")
    hub.end()

    assert hub.landed() == ["a"] and not hub.record("a").get("flags", [])
    assert len(hub.host.mirror().git("log", "-1", "--format=%P", "main").split()) == parents


@pytest.mark.slow
def test_a_draft_merges_on_the_local_forge_too(project):
    project.without_gates()
    project.settings(pr={"draft": True}, limits={"max_wait": 1})
    project.plan(pr("a"))
    project.run()
    assert project.merged() == ["a"]


@pytest.mark.slow
def test_a_crash_just_after_opening_leaves_one_pr_and_a_fresh_clone_carries_on(
    hub, tmp_path, monkeypatch
):
    def die_on_opening(request):
        if request.operation == "POST /pulls":
            run.kill()

    hub.github.faults.after_write = die_on_opening
    hub.ci(lambda sha, branch: "in_progress")
    hub.plan(pr("a"), pr("b", depends_on=["a"]))
    run = hub.begin()
    hub.end(expect=-signal.SIGKILL)
    assert hub.record("a")["number"] is None
    hub.github.faults.after_write = lambda request: None

    Repo(tmp_path).git("clone", "--quiet", hub.github.bare.path, "clone")
    hub.host.repo = clone = Repo(tmp_path / "clone")
    clone.git("remote", "set-url", "origin", hub.github.clone_url)
    shutil.copytree(hub.path / PLAN, clone.path / PLAN)
    elsewhere = HostedProject(hub.host, tmp_path / "another agent")
    hub.ci()
    hub.github.ci.job(hub.pull("a").head, "test", "success")
    elsewhere.run()

    assert hub.landed() == ["a", "b"] and len(hub.host.pulls()) == 2
    assert elsewhere.calls() == [("implement", "b")]


@pytest.mark.slow
def test_waiting_is_free_holds_no_slot_and_a_rate_limit_pauses_it_all(hub):
    github, ids = hub.github, "abc"
    hub.settings(max_parallel=1)
    hub.ci(lambda sha, branch: "in_progress")
    hub.plan(*map(pr, ids))
    run = hub.begin()
    for id in ids:
        hub.awaiting(id, "CI (test)")
    hub.polled(6)
    # The reader of comments loads late, and pays once for its first look.
    looks = len(github.sent("GET /issues/comments"))
    hub.until(lambda: len(github.sent("GET /issues/comments")) >= looks + 4)
    spent = github.access.spent.total()
    hub.polled(15)
    assert github.access.spent.total() == spent

    with github.lock:
        github.access.throttle(600, status=429)
        sent = len(github.requests)
    for id in ids:
        hub.until(lambda id=id: "rate limit" in str(hub.record(id).get("stop")))
    assert "rate limit" in hub.cli("status").stdout
    assert len(github.requests) <= sent + 1
    run.terminate()
    hub.end(expect=130)
