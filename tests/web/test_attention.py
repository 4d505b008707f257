"""What the overview says needs a person, and what a button refuses. No server and no browser."""

import asyncio
import re

import pytest

from autopilot.actions import resuming
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.runs.control import node_version, take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.run_spec import RunSpec
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import write_stored
from autopilot.web.actions import ActionRequest, Buttons
from autopilot.web.attention import RepoView
from autopilot.web.pages import Pages
from tests.support.project import PLAN, pr
from tests.support.waiting import eventually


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


async def test_news_brings_back_what_was_dismissed(run):
    blocked = NodeState(status="blocked", error="No currency")
    store(run, "blocked", a=blocked, b=NodeState(status="skipped"))
    [concern] = RepoView(run.home).concerns
    await press(run, "dismiss", item=concern.key, seen=concern.seen)
    assert "Blocked 0" in overview(run) and "Dismissed (1)" in overview(run)
    store(run, "blocked", a=blocked.model_copy(update={"seq": 1, "worktree": "/made/for/a/person"}))
    assert "Blocked 0" in overview(run)

    store(run, "blocked", a=blocked.model_copy(update={"seq": 5}))
    assert "Blocked 1" in overview(run)
    with pytest.raises(BadInput, match="changed since it was shown"):
        await press(run, "dismiss", item=concern.key, seen=concern.seen)


async def test_status_of_all_lists_a_plan_as_dismissed_once_all_of_it_is(project, run):
    store(run, "parked", a=NodeState(status="blocked", error="No currency"))
    for concern in RepoView(run.home).concerns:  # that it has stopped, and its blocked PR
        assert project.cli("status", "--all").stdout.startswith("Needs you")
        await press(run, "dismiss", item=concern.key, seen=concern.seen)

    said = project.cli("status", "--all").stdout
    assert said.startswith("Nothing needs you.\n\nDismissed\n[project] Story")


async def test_a_request_about_another_version_is_refused(run):
    earlier = NodeState(status="blocked", error="No currency")
    store(run, "blocked", a=NodeState(status="blocked", error="It leaks a key"))
    for action, seen in (
        ("retry", node_version(earlier)),
        ("skip", "unfinished"),
        ("resume", "x"),
        ("cancel", "x"),
    ):
        with pytest.raises(BadInput, match="changed since it was shown"):
            await press(run, action, node="a", seen=seen)
    assert run.latest_state().prs["a"].error == "It leaks a key"


async def test_a_request_without_the_later_keys_does_what_it_always_did(run, monkeypatch):
    resumed = []

    async def resume(run):
        resumed.append(run)
        return "The run is resumed."

    monkeypatch.setattr(resuming, "resume", resume)
    store(run, "parked", a=NodeState(status="blocked", error="No currency"))
    Inbox(run.home).ask(run.question("q", "approval", "Ship it?"))
    assert "when the run is resumed" in await press(run, "approve", item="q")

    run.end(run.spec(), "cancelled")
    assert "stays stopped" in await press(run, "retry", node="a", resume=False)
    assert resumed == []
    await press(run, "retry", node="a")
    assert resumed == [run]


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
