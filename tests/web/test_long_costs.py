"""A cost that is part estimated, part unknown and part on a subscription is a long text."""

import pytest

from autopilot.core.state import NodeState
from tests.support.browser import fits
from tests.support.nights import leave_run
from tests.support.project import PLAN, pr

TITLE = "Move the invoice export to a background job"
LINES = """cell => {
    const text = document.createRange();
    text.selectNodeContents(cell);
    return text.getClientRects().length;
}"""


@pytest.mark.slow
def test_a_long_cost_neither_widens_a_page_nor_squeezes_a_title(project, ui, page, tmp_path):
    project.plan(pr("a"))
    cost = {"cost_usd": 123.45, "estimated": True, "unpriced_jobs": 1, "covered_usd": 67.89}
    leave_run(project, PLAN, {"a": NodeState(title=TITLE, status="merged", **cost)}, name=TITLE)
    project.cli("report", PLAN, "--html", tmp_path / "report.html")

    def check(title):
        page.get_by_text("on a subscription").first.wait_for()
        page.evaluate("() => document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in (390, 950, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert fits(page), (page.url, width)
            assert page.locator(title).first.bounding_box()["width"] > 140, (page.url, width)
            assert page.locator(".tile").evaluate_all("all => all.every(t => t.clientWidth > 80)")
            for name in page.locator(".shares td:first-child").all():
                assert name.evaluate(LINES) == 1, (name.inner_text(), width)

    page.goto(ui.url)
    check("#plans a")
    page.locator("#plans a").click()
    check(".lane > a")
    page.locator(".lane > a").click()
    check("h1")
    page.goto((tmp_path / "report.html").as_uri())
    check(".lane > a")
