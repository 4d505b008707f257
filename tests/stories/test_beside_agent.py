"""On the GitHub test server, a PR is published while its scripted reviewer works."""

import os
import signal

import pytest

from tests.support.hosted import hosted
from tests.support.project import pr
from tests.support.waiting import wait_for


def reviewed(project):
    project.settings(review={"enabled": True}, ci={"expected": False})
    project.plan(pr("a"))


@pytest.mark.slow
def test_a_kill_while_both_go_on_repeats_neither(tmp_path):
    with hosted("github", tmp_path) as project:
        reviewed(project)
        project.agent("review", "reach reviewing; await go; usual")
        run = project.begin()
        project.reached("reviewing")
        project.until(lambda: project.pull("a") and project.said("a", "In review"))
        assert project.record("a")["number"] == 1
        os.kill(run.pid, signal.SIGKILL)
        project.end(expect=None)
        project.release("go")

        project.run()

        assert project.landed() == ["a"] and len(project.host.pulls()) == 1
        assert project.calls() == [("implement", "a"), ("review", "a")]
        assert len(project.said("a")) == len(project.said("a", "No blocker")) == 1


def test_no_reviewer_is_paid_for_what_the_pre_push_hook_refuses(tmp_path):
    with hosted("github", tmp_path) as project:
        reviewed(project)
        hook = project.path / ".git/hooks/pre-push"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text("#!/bin/sh\n! grep -sx a a.txt\n")
        hook.chmod(0o755)
        project.agent("repair", "echo mended > a.txt")

        project.run()

        assert [role for role, _ in project.calls()] == ["implement", "repair", "review"]
        assert project.on_main("a.txt") == "mended"


@pytest.mark.slow
def test_a_repair_that_overtakes_the_update_gets_no_status_before_it_is_pushed(hub):
    def is_repaired():
        return hub.record("a")["head"] != hub.record("a")["published"]

    def slow_comment(request):
        if b"Amend" in request.data and not overtaken:
            overtaken.append(wait_for(is_repaired))
        if "/statuses/" in request.path:
            pushed.append(request.path.endswith(hub.record("a")["published"]))

    overtaken, pushed = [], []
    reviewed(hub)
    hook = hub.path / ".git/hooks/commit-msg"  # with one, a repair is saved before its step ends
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\n")
    hook.chmod(0o755)
    hub.agent("review", "[ $N = 1 ] && finding major Amend || usual")
    hub.agent("repair", """echo amended > a.txt; answer '{"summary": "Amended it"}'""")
    hub.github.faults.before_write = slow_comment

    hub.run()

    assert overtaken and pushed and all(pushed)
