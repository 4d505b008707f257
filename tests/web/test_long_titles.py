"""Long, Japanese and Arabic titles, and ids that begin alike."""

import pytest

from autopilot.web.graph import short_labels
from tests.support.browser import fits
from tests.support.long_titles import TITLES, save_plan

# For each element: its text, whether any of it is cut, its direction, and its letters' height.
AS_DRAWN = """all => all.map(each => ({
  text: each.textContent,
  cut: each.scrollWidth > each.clientWidth + 1 || each.getBoundingClientRect().right > innerWidth,
  direction: getComputedStyle(each).direction,
  size: parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1),
}))"""


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (["pr1", "sixteen-letters-"], ["pr1", "sixteen-letters-"]),
        (
            ["billing-migration-api", "billing-migration-ui"],
            ["billing…tion-api", "billing…ation-ui"],
        ),
        ([f"{'a' * 12}{n}{'z' * 12}" for n in "12"], [f"{'a' * 12}{n}{'z' * 12}" for n in "12"]),
    ],
)
def test_an_id_is_shortened_only_as_far_as_it_can_be_told_apart(ids, labels):
    assert list(short_labels(ids).values()) == labels


@pytest.mark.slow
def test_150_prs_are_readable_and_told_apart_on_a_desk_and_on_a_phone(project, ui, page):
    titles = save_plan(project, 150)
    page.goto(ui.url)
    page.locator("#plans a").click()

    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.locator(".lane bdi").last.wait_for()
        drawn = page.locator(".lane > a bdi").evaluate_all(AS_DRAWN)
        assert [each["text"] for each in drawn] == list(titles.values())
        drawn = page.locator("main bdi").evaluate_all(AS_DRAWN)
        assert not any(each["cut"] for each in drawn)
        assert {each["text"] for each in drawn if each["direction"] == "rtl"} == {TITLES[2]}
        labels = page.locator(".node text:not(.sign)").evaluate_all(AS_DRAWN)
        assert len({each["text"] for each in labels}) == 150
        assert min(each["size"] for each in labels) >= 12
        assert fits(page)
