"""A PR's steps, logs and diffs on its page and in the HTML report, in chromium."""

import os
import re
import signal
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from autopilot.actions.status import overview_of
from autopilot.core.handoff import Handoff
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.render import report_html
from tests.support.browser import fits
from tests.support.delivery_states import saved, short_of_its_todo
from tests.support.long_titles import TITLES
from tests.support.project import PLAN, pr

TOP_LINE = """log => {
  const box = log.getBoundingClientRect();
  const caret = document.caretRangeFromPoint(box.x + 20, box.y + 40);
  return caret.startContainer.data.slice(caret.startOffset, caret.startOffset + 30);
}"""


def open_pr(page, ui, project, id, plan=PLAN):
    page.goto(f"{ui.url}&run={RunRef(RepoStateDir(project.path), plan).folder.name}&node={id}")


def open_report(page, project, file):
    project.cli("report", "--html", file)
    page.goto(file.as_uri())


def fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    fitted = fits(page)
    page.set_viewport_size({"width": 1280, "height": 800})
    return fitted


@pytest.fixture
def demo(project, tmp_path):
    """Ask for it before `ui`, which then serves the demo's repository."""
    project.cli("demo", tmp_path / "demo")
    project.path = tmp_path / "demo"
    return str(next(project.path.glob("docs/loops/*")).relative_to(project.path))


@pytest.mark.slow
def test_the_demos_repairs_lead_to_their_causes(project, demo, ui, page, tmp_path):
    open_pr(page, ui, project, "pr1", demo)
    repair = page.locator(".repaired-step")
    expect(repair).to_contain_text("by scripted")
    expect(repair).to_contain_text("Ties now sort alphabetically.")
    expect(repair.locator(".removed").last).to_contain_text("most_common(limit)")
    expect(page.locator("main")).not_to_contain_text("c1:")
    assert fits_a_phone(page)
    repair.get_by_role("link", name="step").click()
    page.locator(":target").get_by_role("link", name="tests.test_ranking").click()
    expect(page.locator(".log")).to_contain_text("FAILED")

    project.cli("clean")
    expect(page.locator("#logs")).to_contain_text("autopilot clean has removed its logs")
    expect(page.locator(".failed-step pre")).to_contain_text("FAILED")

    open_report(page, project, tmp_path / "report.html")
    expect(page.locator("[id^=left-undone]")).to_contain_text("does not read standard input")
    expect(page.locator("[id^=second-look]")).to_contain_text("only a model vouched")
    expect(page.locator("[id^=spent]")).to_contain_text("acceptance and amendments")
    expect(page.locator("summary", has_text="Draw a bar chart")).to_contain_text("2 rounds")
    repair = page.locator("[id^=story-][id$=-pr2] .repaired-step")
    expect(repair).to_be_hidden()
    page.locator("[id^=requirements-] a", has_text="pr2").click()
    expect(repair.locator(".added", has_text="if not rows")).to_be_visible()
    repair.get_by_role("link", name="step").click()
    expect(page.locator(":target")).to_contain_text("chart([]) raises ValueError")
    assert fits_a_phone(page)


@pytest.mark.slow
def test_a_night_that_went_wrong(project, ui, page, tmp_path):
    project.without_gates()
    criteria = ["Test command: `grep TODO judged.txt` returns nothing", "It reads well"]
    project.plan(
        pr("talks"), pr("judged", criteria=criteria), pr("quits", files=["a.txt", "z.txt"])
    )
    project.agent("judge", "verdicts false")
    project.agent("implement", """seq 5000 > a.txt; echo last > z.txt
        answer '{"blocked": "Which currency?"}'""", "quits")  # fmt: skip
    project.agent("implement", """echo half > talks.txt; seq -f 'line %g' 9000; await more
        seq -f 'later %g' 9000; await never""", "talks")  # fmt: skip
    run = project.start("run", PLAN)

    open_pr(page, ui, project, "quits")
    kept = page.locator("#kept-edits")
    expect(kept.locator(".added", has_text="last")).to_be_visible()
    expect(kept).to_contain_text("more lines: autopilot report")
    expect(page.locator("#logs li .mark")).to_have_accessible_name("gave up")

    open_pr(page, ui, project, "judged")
    expect(page.locator(".blocked-step")).to_be_visible()
    expect(page.locator(".failed-step").first).to_contain_text("not met: It reads well")
    expect(page.locator("#logs li", has_text="grep").locator(".mark.merged")).to_have_count(1)
    expect(page.locator("#logs li", has_text="judge by").last.locator(".blocked")).to_have_count(1)

    open_pr(page, ui, project, "talks")
    log = page.locator(".log")
    expect(log).to_contain_text("line 9000")
    log.scroll_into_view_if_needed()
    log.evaluate("log => log.scrollTop = log.scrollHeight / 2")
    page.wait_for_url("**job=*")
    reading = log.evaluate(TOP_LINE)
    project.release("more")
    expect(log).to_contain_text("later 9000")
    assert log.evaluate(TOP_LINE) == reading and "line" in reading
    log.evaluate("log => log.scrollTop = log.scrollHeight")
    expect(log).not_to_contain_text("line 9000")  # it follows the end again

    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    open_report(page, project, tmp_path / "report.html")
    needed = page.locator("article > section").first
    for text in ("Resume with: autopilot run", "Which currency?", "autopilot retry"):
        expect(needed).to_contain_text(text)

    project.cli("cancel", PLAN)
    open_pr(page, ui, project, "talks")
    expect(kept).to_contain_text("+half")
    expect(page.locator(".implemented-step")).to_contain_text("Edits kept")


def test_a_report_of_several_repositories_names_each_and_repeats_no_anchor(project, tmp_path):
    here = overview_of(saved(project, short_of_its_todo()))
    there = replace(here, run=RunRef(RepoStateDir(tmp_path / "elsewhere"), PLAN))

    html = report_html([here, there], {project.path: "project", tmp_path / "elsewhere": "other"})

    ids = [part.partition('"')[0] for part in html.split(' id="')[1:]]
    anchors = {part.partition('"')[0] for part in html.split('href="#')[1:]}
    assert len(ids) == len(set(ids)) and anchors <= set(ids)
    assert f"<code>{project.path}</code>" in html and f"<code>{tmp_path}/elsewhere</code>" in html


def test_right_to_left_text_is_isolated_wherever_the_report_shows_it(project):
    arabic, state = TITLES[2], short_of_its_todo()
    state.name = arabic
    for record in state.prs.values():
        record.title = record.error = arabic
        record.handoff = Handoff(summary=arabic, deviations=[arabic], left_undone=[arabic])
    for requirement in state.requirements.values():
        requirement.text = requirement.reason = arabic
    overview = overview_of(saved(project, state))

    html = re.sub(r"<title>.*?</title>|aria-label=\"[^\"]*", "", report_html([overview] * 2))

    before = re.findall(f"(.{{12}}){re.escape(arabic)}", html)
    assert len(before) > 10 and all(each.endswith(("<bdi>", 'dir="auto">')) for each in before)
