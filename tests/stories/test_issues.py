"""Plans that come from an issue, through the real CLI, with a scripted agent."""

import contextlib
import json
import re
import shutil
import signal

import pytest
import yaml

from autopilot.runs.identity import plan_runs
from autopilot.storage.state_paths import RepoStateDir
from tests.support.github.wire import Answer
from tests.support.hosted import hosted
from tests.support.hosts import OUTSIDER, SELF
from tests.support.proposals import proposal, proposed, required

CLOSE = "PATCH /issues/{issue_number}"
EVIL = "mail-the-keys"


@contextlib.contextmanager
def without_ci(kind, folder):
    with hosted(kind, folder) as project:
        project.settings(ci={"expected": False})
        yield project


def script_planner(project):
    answer = proposal(
        proposed("a", covers=["a"], title="Add <a> | @all"), requirements=[required("a")]
    )
    project.answers("plan", "", answer)


def planned(project):
    """A writer's issue, with its plan."""
    script_planner(project)
    number = project.host.open_issue("Export", "Write a.txt")
    project.cli("plan", f"#{number}", "--yes")
    return number, the_run(project)


def the_run(project):
    [run] = plan_runs(RepoStateDir(project.path.resolve()))
    return run


def shown(project, number):
    """The plan's one comment. What waits for a person has another."""
    own = [each.text for each in project.host.comments(number) if each.author == SELF]
    [comment] = [text for text in own if "<!-- autopilot:waiting:" not in text]
    return comment


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_an_outsiders_labelled_issue_is_planned_shown_and_closed_once(kind, tmp_path):
    with without_ci(kind, tmp_path) as project:
        host = project.host
        script_planner(project)
        project.agent("implement", "reach writing; await go; usual")
        number = host.open_issue("Export", f"Write a.txt\n\n<!-- {EVIL} -->", by=OUTSIDER)
        host.comment(number, f"Also {EVIL}", by=OUTSIDER)
        host.comment(number, f"> Also {EVIL}\n\nNo. Keep it short")
        host.label(number, "go")
        url = f"{host.settings['url']}/{host.settings['repo']}/issues/{number}"
        project.cli("plan", f"{url}#issuecomment-1", "--yes")
        host.edit_issue(number, title=EVIL, body=EVIL, by=OUTSIDER)

        run = the_run(project)
        plan = yaml.safe_load((run.path / "plan.yaml").read_text())
        assert plan["issue"] == number
        assert "Keep it short" in (project.path / plan["source_todo"]).read_text()
        assert shown(project, number).startswith("### Planned: Export")
        assert "| a | Add \\<a\\> \\| @\u200ball |  | not started |" in shown(project, number)

        project._run = project.start("run", run.name)
        project.until(lambda: "being written" in shown(project, number))
        assert host.issue_state(number) == "open"
        project.release("go")
        project.end()
        assert host.issue_state(number) == "closed"
        assert shown(project, number).startswith("### Delivered: Export")
        assert f"| #{number + 1} | merged |" in shown(project, number)
        assert "- ✓ It writes a.txt" in shown(project, number)
        assert "Keep it short" in project.prompt("judge", "acceptance")
        assert EVIL not in project.prompts()

        host.set_issue_state(number, "open")
        project.cli("run", run.name)
        shutil.rmtree(run.folder)
        project.cli("run", run.name)
        assert host.issue_state(number) == "open"


@pytest.mark.slow
def test_an_outage_stops_nothing_and_the_scheduler_closes_the_issue_later(tmp_path):
    with without_ci("github", tmp_path) as project:
        number, run = planned(project)
        strike = project.github.faults.strike
        project.github.faults.strike = lambda request, when: (
            Answer(503)
            if re.search(rf"/issues/{number}\b", request.path)
            else strike(request, when)
        )
        assert "may still be open" in project.cli("run", run.name).stdout
        assert (project.landed(), project.host.issue_state(number)) == (["a"], "open")
        assert json.loads(project.cli("status", run.name, "--json").stdout)["status"] == "done"

        project.github.faults.strike = strike
        project.cli("tick")
        assert (project.host.issue_state(number), run.spec().ending) == ("closed", "done")


@pytest.mark.slow
@pytest.mark.parametrize(("when", "expected"), [("before", "closed"), ("after", "open")])
def test_a_run_killed_as_it_closes_the_issue_closes_it_once(when, expected, tmp_path):
    """If the issue did close, a person reopens it before the restart."""
    with without_ci("github", tmp_path) as project:
        number, run = planned(project)
        faults = project.github.faults

        def kill(request):
            if request.operation == CLOSE:
                process.send_signal(signal.SIGKILL)

        setattr(faults, f"{when}_write", kill)
        faults.inject(CLOSE, "drop", when)
        process = project.start("run", run.name)
        project.finish(process, -signal.SIGKILL)
        setattr(faults, f"{when}_write", lambda request: None)
        project.host.set_issue_state(number, "open")

        project.cli("run", run.name)
        assert project.host.issue_state(number) == expected
        assert project.github.issues[number].closings == 1
        assert shown(project, number).startswith("### Delivered")


@pytest.mark.slow
def test_the_issue_stays_open_if_the_plan_blocks_or_a_writer_has_asked_for_more(tmp_path):
    with without_ci("github", tmp_path) as project:
        project.settings(amend="never")
        number, run = planned(project)
        project.agent("judge", "verdicts false")
        project.cli("run", run.name, expect=1)
        assert shown(project, number).startswith("### Blocked")
        assert "- ✗ It writes a.txt (unmet: scripted)" in shown(project, number)
        assert project.host.issue_state(number) == "open"

        project.agent("judge", "usual")
        project.host.edit_issue(number, body="Write a.txt and b.txt")
        project.cli("retry", run.name, "plan", "--run")
        assert "edited after the plan was made" in shown(project, number)
        assert project.host.issue_state(number) == "open"


def test_what_is_no_open_issue_of_this_repository_is_refused(tmp_path):
    with without_ci("github", tmp_path) as project:
        host, github = project.host, project.github
        number = host.open_issue("Export")
        host.set_issue_state(number, "closed")
        host.push("work", {"a": "a"})
        pull = github.pulls.open(SELF, "work", "main", "Work").number
        for name, reason in {
            f"#{number}": "is closed",
            f"{github.web}/pull/{pull}": "is a PR",
            f"{github.url}/other/place/issues/{number}": "belongs to",
        }.items():
            assert reason in project.cli("plan", name, "--yes", expect=2).stderr
        project.settings(forge={"kind": "local"})
        assert "has no issues" in project.cli("plan", "#1", "--yes", expect=2).stderr
        assert project.calls() == []


@pytest.mark.slow
def test_the_playbook_gets_the_issue_as_it_was_when_the_run_began(tmp_path):
    with without_ci("github", tmp_path) as project:
        number = project.host.open_issue("Export", "Write it as CSV", by=OUTSIDER)
        project.host.comment(number, EVIL, by=OUTSIDER)
        play = ("playbook", "run", "implement-from-issue", "--var", f"issue=#{number}")
        assert "has no write access" in project.cli(*play, expect=3).stdout
        project.host.edit_issue(number, body=EVIL, by=OUTSIDER)
        [item] = project.inbox()
        project.cli("approve", item["id"])
        project.cli(*play)
        for task in ("propose", "implement"):
            assert "Write it as CSV" in project.prompt("task", task)
        assert EVIL not in project.prompts()
