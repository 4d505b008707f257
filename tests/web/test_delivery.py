"""Requirements and amendments, on the dashboard and in the HTML report."""

import pytest
from playwright.sync_api import expect

from autopilot.actions.status import overview_of
from autopilot.core.state import NodeState
from autopilot.runs.live_status import LiveStatus
from autopilot.runs.report import Overview
from autopilot.web.render import report_html
from autopilot.web.views import RunView
from tests.support.delivery_states import MARKUP, saved, short_of_its_todo


@pytest.fixture
def run(project):
    return saved(project, short_of_its_todo())


@pytest.mark.slow
def test_the_dashboard_and_the_report_show_what_is_missing(run, ui, page, tmp_path):
    report = tmp_path / "report.html"
    report.write_text(report_html([overview_of(run)]))
    for url in (report.as_uri(), f"{ui.url}&run={run.folder.name}"):
        page.goto(url)
        expect(page.locator(".tile dd")).to_have_text(
            ["2 of 2", "1 of 2 met", "0", "0", "1", "$1.50"]
        )
        requirements = page.locator("[id^=requirements-]")
        expect(requirements.locator(".pill")).to_have_text(["✕ unmet", "✓ met", "✓ met"])
        for text in (MARKUP, "disorder: apple", "autopilot amend"):
            expect(requirements).to_contain_text(text)
        for text in ("added c; dropped b", "b had commits", "No PR handles empty input"):
            expect(page.get_by_text(text)).to_be_visible()
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width

    page.locator("#blocked a").click()
    expect(page.locator("h1")).to_have_text("Acceptance and amendments")
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    page.locator("[id^=requirements-] a", has_text="c").click()
    expect(page.locator("h1")).to_have_text("Add --sort")
    expect(page.locator("[id^=requirements-] b")).to_have_text(["r2"])
    page.goto(ui.url)
    expect(page.locator("#plans")).to_contain_text("1 of 2 requirements met")


@pytest.mark.parametrize(
    ("status", "step", "live", "shown"),
    [
        ("in_progress", None, False, ("pending", "idle")),
        ("in_progress", "accept", True, ("working", "accept")),
        ("in_progress", "amend", False, ("waiting", "stopped at amend")),
        ("done", None, False, ("merged", "done")),
    ],
)
def test_the_plans_own_node_is_never_counted_as_a_pr(run, status, step, live, shown):
    state = short_of_its_todo().model_copy(update={"status": status, "plan": NodeState(step=step)})
    view = RunView(Overview(run, state, live, {"plan": LiveStatus(since=0)} if live else {}))
    assert (view.nodes["plan"].tone, view.nodes["plan"].word) == shown
    assert view.counts == {"merged": 2}
