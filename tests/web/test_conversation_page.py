"""An agent's log on its PR's page, in chromium."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir
from tests.support.browser import fits
from tests.support.project import PLAN, pr

RECORDED = Path(__file__).parents[1] / "agents/logs/opencode-works.txt"
LATER = {"type": "text", "part": {"text": "<img src=x> is `text`"}}


@pytest.mark.slow
def test_output_is_folded_and_stays_open_while_the_log_grows(project, ui, page):
    (project.desk / "later").write_text(json.dumps(LATER) + "\n")
    project.without_gates()
    project.plan(pr("a"))
    script = f'cat {RECORDED}; reach on; await more; cat "$DESK/later"; await end; usual'
    project.agent("implement", script)
    run = project.start("run", PLAN)
    project.reached("on")
    page.goto(f"{ui.url}&run={RunRef(RepoStateDir(project.path), PLAN).folder.name}&node=a")

    failed = page.locator(".conversation details", has_text="exit 3")
    expect(failed.locator("pre")).to_be_hidden()
    failed.locator("summary").press("Enter")
    project.release("more")

    expect(page.locator(".said-message").last).to_have_text("<img src=x> is text")
    expect(failed.locator("pre")).to_be_visible()
    expect(failed.locator("pre")).to_have_text("broken")
    page.set_viewport_size({"width": 390, "height": 800})
    assert fits(page)
    project.release("end")
    project.finish(run)
