"""What the overview shows of a night that went badly, in chromium."""

import os
import signal
import time
from datetime import UTC, datetime

import psutil
import pytest
from playwright.sync_api import expect

from autopilot.actions.schedules import add_schedule
from autopilot.actions.status import overview_of
from autopilot.core.state import NodeState, State
from autopilot.core.stops import Stop
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.model import Playbook
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.report import report_lines
from autopilot.runs.run_spec import RunSpec
from autopilot.scheduler.schedules import save_schedule, schedule_file
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import write_stored
from tests.playbooks.books import task
from tests.support.browser import button, fits, open_ui, press
from tests.support.long_titles import TITLES
from tests.support.project import PLAN, pr
from tests.support.waiting import is_gone, wait_for

pytestmark = pytest.mark.slow

ARABIC = TITLES[2]
# For each text with Arabic in it, the direction in which it runs.
DIRECTIONS = """all => all
  .filter(each => [...each.childNodes].some(child => /[\\u0600-\\u06ff]/.test(child.data)))
  .map(each => getComputedStyle(each).direction)"""


def store(run, ending, name="Story", **records):
    run.save(RunSpec(kind=run.kind, target=run.name, ending=ending))
    status = "in_progress" if ending == "parked" else ending
    write_stored(run.own_state_file, State(name=name, status=status, prs=records))


def tile(page, label):
    return page.locator(".tile", has_text=label).locator("dd")


def test_a_killed_run_is_shown_working_while_its_agent_is_and_then_needs_a_resume(
    project, ui, page
):
    project.without_gates()
    project.plan(pr("a"))
    project.agent("implement", "echo $$ > $DESK/pid; reach working; await never")
    run, process = RunRef(RepoStateDir(project.path), PLAN), project.start("run", PLAN)
    project.reached("working")
    process.send_signal(signal.SIGKILL)
    process.wait()

    page.goto(ui.url)
    expect(tile(page, "In progress")).to_have_text("1")
    expect(page.locator("#stopped button")).to_have_text(["Resume run", "Cancel run", "Dismiss"])
    lines = report_lines(overview_of(run))
    assert "stopped while its agents work on" in lines[0] and "autopilot cancel" in "".join(lines)

    agent = psutil.Process(int((project.desk / "pid").read_text()))
    for each in (agent.parent(), agent):  # its supervisor, and itself
        each.kill()
    wait_for(lambda: is_gone(agent.pid))

    expect(page.locator("#stopped")).to_contain_text("It was cut short, and needs a resume")
    expect(tile(page, "In progress")).to_have_text("0")
    expect(tile(page, "Waiting for you")).to_have_text("1")
    expect(button(page, "Cancel run")).to_have_count(0)
    assert report_lines(overview_of(run))[-1].startswith("Resume with")


def test_what_is_old_damaged_or_overdue_is_shown(project, page, home, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-for-the-page")
    ui, here = open_ui(project), RepoStateDir(project.path)

    project.plan(pr("a"), pr("b"), pr("c"))
    old, asks = RunRef(here, PLAN), Stop(kind="person", reason="-", item="q")
    store(old, "parked", ARABIC,
        a=NodeState(title=ARABIC, status="blocked", error=ARABIC),
        b=NodeState(title=ARABIC, status="implementing", stop=asks),
        c=NodeState(status="skipped"),
    )  # fmt: skip
    Inbox(here).ask(old.question("q", "notice", ARABIC, node="b"))
    os.utime(old.own_state_file, (time.time() - 3 * 86400,) * 2)

    playbook = Playbook.model_validate({"name": "notes", "description": "-", "tasks": [task("t")]})
    for number, version in ((None, "1.2"), (7, "not-for-the-page")):
        each = PlaybookRun(here, f"playbook:notes-x-{number}")
        config = PlaybookRunConfig(playbook=playbook, variables={"version": version})
        write_stored(each.config_file, config)
        store(each, "done", t=NodeState(status="merged", number=number))

    project.plan(pr("a", depends_on=["b"]), pr("b", depends_on=["a"]), folder="docs/loops/cycle")
    project.plan(pr("a"), folder="docs/loops/torn")
    project.repo.write({"docs/loops/torn/state.json": "{", "docs/loops/typo/plan.yaml": "prs: ["})

    add_schedule(here, PLAN, at="2099-03-01 02:00", tz="Asia/Tokyo")
    late = add_schedule(here, PLAN, cron="0 2 * * *").schedule
    save_schedule(late.model_copy(update={"next_run": datetime(2020, 1, 1, 2, tzinfo=UTC)}))
    schedule_file("typo").write_text(late.model_copy(update={"tz": "Asia/Tokio"}).model_dump_json())

    page.goto(ui.url)

    # Of the playbook's two tasks, one was a PR. Each plan that cannot be read counts as blocked.
    expect(page.locator(".tile dd")).to_contain_text(["1 of 4 1 skipped", "0", "1", "4"])
    expect(page.locator("#plans a", has_text="(version=")).to_have_count(2)
    expect(page.locator("#plans")).to_contain_text("Story (version=1.2)")
    assert "not-for-the-page" not in page.content()
    for text in (
        "next: Sun 2099-03-01 02:00 JST",
        "overdue since: Wed 2020-01-01 02:00 UTC",
        "this schedule is skipped",
        "Asia/Tokio",
    ):
        expect(page.locator("#schedules")).to_contain_text(text)
    assert page.locator("#page *").evaluate_all(DIRECTIONS) == ["rtl"] * 8
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits(page)

    press(page, "Dismiss", page.locator("#blocked"))
    expect(tile(page, "Blocked")).to_have_text("3")
    page.locator("#dismissed summary").click()
    press(page, "Restore")
    expect(tile(page, "Blocked")).to_have_text("4")

    for name, error in (("cycle", "a → b → a"), ("torn", "state.json"), ("typo", "plan.yaml:1")):
        expect(page.locator("#invalid li", has_text=f"loops/{name}/")).to_contain_text(error)
        page.locator("#invalid a", has_text=name).click()
        expect(page.locator("#errors")).to_contain_text(error)
        assert not any(text in page.inner_text("main") for text in ("0 of 0", "pending"))
        page.go_back()

    project.cli("report", "--html", "~/x.html")
    page.goto((home / "x.html").as_uri())
    expect(page.locator("body")).to_contain_text("plan.yaml:1")
