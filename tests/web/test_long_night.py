"""The timeline of a plan with many PRs, on a phone."""

import pytest

from tests.support.nights import long_night
from tests.support.project import PLAN

GAPS = """reason => {
    const box = reason.getBoundingClientRect(), lane = reason.parentElement;
    const above = box.top - lane.querySelector('a').getBoundingClientRect().bottom;
    const next = lane.nextElementSibling?.querySelector('a').getBoundingClientRect();
    return [above, next ? next.top - box.bottom : Infinity];
}"""


@pytest.mark.slow
def test_a_pending_prs_reason_is_nearer_its_own_title_than_the_next(project, ui, page):
    run = long_night(project, PLAN, 60)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{ui.url}&run={run.folder.name}")
    reason = page.locator(".why.pending").first
    above, below = reason.evaluate(GAPS)
    assert above < below
