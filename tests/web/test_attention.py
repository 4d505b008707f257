"""What the overview says needs a person, and what a button refuses. No server and no browser."""

import asyncio
import os
import re
import signal
import time
from datetime import UTC, datetime

import psutil
import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.actions.status import overview_of
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.model import Playbook
from autopilot.runs.control import node_version, take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.report import report_lines
from autopilot.runs.run_spec import RunSpec
from autopilot.scheduler.schedules import save_schedule, schedule_file
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import write_stored
from autopilot.web.actions import ActionRequest, Buttons
from autopilot.web.attention import RepoView
from autopilot.web.pages import Pages
from tests.support.project import PLAN, pr
from tests.support.waiting import eventually, is_gone, wait_for

DAYS_AGO = (time.time() - 3 * 86400,) * 2


@pytest.fixture
def run(project):
    project.without_gates()
    project.plan(pr("a"))
    return RunRef(RepoStateDir(project.path), PLAN)


def text_of(html):
    body = re.search(r"<main.*</main>", html, re.DOTALL)[0]
    return " ".join(re.sub(r"<[^>]+>", " ", body).split())


def overview(run):
    return text_of(Pages(run.home, "token").overview_page())


def store(run, ending, **records):
    run.save(RunSpec(kind=run.kind, target=run.name, ending=ending))
    status = "in_progress" if ending == "parked" else ending
    write_stored(run.own_state_file, State(name="Story", status=status, prs=records))


async def press(run, action, buttons=None, **fields):
    request = ActionRequest(action=action, run=run.folder.name, **fields)
    return await (buttons or Buttons()).press(run.home, request)


def test_a_run_that_died_is_shown_working_while_its_agent_is_and_then_needs_a_resume(project, run):
    project.agent("implement", "echo $$ > $DESK/pid; reach working; await never")
    process = project.start("run", PLAN)
    project.reached("working")
    process.send_signal(signal.SIGKILL)
    process.wait()

    assert all(text in overview(run) for text in ("In progress 1", "Cancel run", "Resume run"))
    lines = report_lines(overview_of(run))
    assert "stopped while its agents work on" in lines[0] and "autopilot cancel" in "".join(lines)

    agent = psutil.Process(int((project.desk / "pid").read_text()))
    for each in (agent.parent(), agent):  # its supervisor, and itself
        each.kill()
    wait_for(lambda: is_gone(agent.pid) and not overview_of(run).live)

    shown = overview(run)
    assert "In progress 0 Waiting for you 1" in shown and "Cancel run" not in shown
    assert "Needs a resume" in shown and "It was cut short" in shown
    assert report_lines(overview_of(run))[-1].startswith("Resume with")


async def test_the_tiles_count_what_is_old_until_it_is_dismissed_and_news_brings_it_back(run):
    blocked = NodeState(status="blocked", error="No currency")
    store(run, "blocked", a=blocked, b=NodeState(status="skipped"))
    os.utime(run.own_state_file, DAYS_AGO)
    Inbox(run.home).ask(run.question("q", "approval", "Ship it?"))
    assert "0 of 2 1 skipped In progress 0 Waiting for you 1 Blocked 1" in overview(run)

    [concern] = RepoView(run.home).concerns
    await press(run, "dismiss", item=concern.key, seen=concern.seen)
    assert "Blocked 0" in overview(run) and "Dismissed (1)" in overview(run)
    await press(run, "restore", item=concern.key)
    assert "Blocked 1" in overview(run)

    await press(run, "dismiss", item=concern.key, seen=concern.seen)
    store(run, "blocked", a=blocked.model_copy(update={"seq": 5}))
    assert "Blocked 1" in overview(run)
    with pytest.raises(BadInput, match="changed since it was shown"):
        await press(run, "dismiss", item=concern.key, seen=concern.seen)


def test_playbook_runs_show_their_variables_and_count_the_prs_that_they_merged(run, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-for-the-page")
    task = {"name": "t", "capability": "implementation", "prompt": "Do it", "success": "Done"}
    playbook = Playbook.model_validate({"name": "notes", "description": "-", "tasks": [task]})
    for number, version in ((None, "1.2"), (7, "not-for-the-page")):
        each = PlaybookRun(run.home, f"playbook:notes-x-{number}")
        config = PlaybookRunConfig(playbook=playbook, variables={"version": version})
        write_stored(each.config_file, config)
        store(each, "done", t=NodeState(status="merged", number=number))

    shown = overview(run)

    assert "Story (version=1.2)" in shown and shown.count("(version=") == 2
    assert "not-for-the-page" not in shown and "Merged 1 of 1" in shown


@pytest.mark.parametrize(
    ("file", "text", "error"),
    [
        ("plan.yaml", "prs: [", "plan.yaml:1"),
        ("state.json", "{", "state.json"),
    ],
)
def test_a_plan_that_cannot_be_read_shows_its_error(run, file, text, error):
    (run.path / file).write_text(text)
    for shown in overview(run), text_of(Pages(run.home, "token").run_page(run.folder.name)):
        assert error in shown and "0 of 0" not in shown and "pending" not in shown


def test_schedules_have_their_zone_and_year_and_say_what_is_wrong(run):
    add_schedule(run.home, PLAN, at="2099-03-01 02:00", tz="Asia/Tokyo")
    late = add_schedule(run.home, PLAN, cron="0 2 * * *").schedule
    save_schedule(late.model_copy(update={"next_run": datetime(2020, 1, 1, 2, tzinfo=UTC)}))
    schedule_file("typo").write_text(late.model_copy(update={"tz": "Asia/Tokio"}).model_dump_json())

    shown = overview(run)

    assert "next: Sun 2099-03-01 02:00 JST" in shown
    assert "overdue since: Wed 2020-01-01 02:00 UTC" in shown
    assert "this schedule is skipped" in shown and "Asia/Tokio" in shown


async def test_a_request_about_another_version_is_refused(run):
    earlier = NodeState(status="blocked", error="No currency")
    store(run, "blocked", a=NodeState(status="blocked", error="It leaks a key"))
    for action, seen in (("retry", node_version(earlier)), ("skip", "unfinished"), ("resume", "x")):
        with pytest.raises(BadInput, match="changed since it was shown"):
            await press(run, action, node="a", seen=seen)
    assert run.latest_state().prs["a"].error == "It leaks a key"


@pytest.mark.slow
async def test_an_answer_that_a_run_ends_without_seeing_resumes_it_with_its_hold(project, run):
    project.agent("implement", """[ $N = 1 ] && answer '{"question": "Why?"}' || usual""")
    project.run("--no-merge", expect=3)
    [item], buttons = Inbox(run.home).waiting(), Buttons()

    with take_control(run):  # as a run does in its last moments
        said = await press(run, "approve", buttons, item=item.id, seen=item.digest, note="Because")
    assert said == "Answered. The run applies it now."

    await eventually(lambda: Inbox(run.home).waiting() and not run.running)
    assert "Because" in project.prompt("implement", "a", 2)
    assert run.spec().options.no_merge and project.merged() == []


@pytest.mark.slow
async def test_a_revert_that_would_now_do_more_than_was_shown_is_shown_again(project, run):
    project.run()
    buttons = Buttons()
    await press(run, "revert", buttons, node="a")
    preview = buttons.previews[run]
    await asyncio.wait([preview.drafting])
    project.repo.write({"a.txt": "a, and later work\n"})
    project.repo.git("commit", "-m", "Build on a", "a.txt")

    with pytest.raises(BadInput, match="changed since it was shown"):
        await press(run, "apply", buttons, seen=(shown := preview.id))

    assert any("Build on a" in line for line in preview.lines) and preview.id != shown
    assert not run.latest_state().prs["a"].reverting
