"""Templates in the shapes that real repositories use, in our own words."""

import pytest

from autopilot.git.repository import Repository
from autopilot.pipeline.pr_description import links_are_due
from autopilot.pipeline.pr_template import TESTING, WHAT, WHY, as_markdown, filled, read_template

PARTS = {WHAT: "WHAT", WHY: "WHY", TESTING: "TESTED"}
FORM = """
name: Change
body:
  - {type: markdown, attributes: {value: Thank you}}
  - {type: textarea, id: about, attributes: {label: Summary}}
  - type: checkboxes
    attributes: {label: Checklist, options: [{label: I read it, required: true}]}
"""


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("", "## What changed|WHAT|## Why|WHY|Part of #7.|## How it was tested|TESTED"),
        (
            "# Description\nFixes # (number)\n# Type of change\n- [x] Bug\n# Motivation\n# Tests",
            "# Description|WHAT|Part of #7|# Type of change|- [ ] Bug|# Motivation|WHY"
            "|# Tests|TESTED",
        ),
        (
            "**What it does / why**:\n**Which issue(s) it fixes** *(if any)*:\nCloses #",
            "**What it does / why**:|WHAT|**Which issue(s) it fixes** *(if any)*:|Part of #7"
            "|## Why|WHY|## How it was tested|TESTED",
        ),
        (
            "<!--\n## Summary\nFixes #1\n-->\n## Breaking change\n## Proposed change\n## Ticket",
            "<!--|## Summary|Fixes #1|-->|## Breaking change|## Proposed change|WHAT|## Ticket"
            "|Part of #7.|## Why|WHY|## How it was tested|TESTED",
        ),
        (
            "### Why are the changes needed?\nOverview\n---\n*Testing*:\n```\n# Summary",
            "### Why are the changes needed?|WHY|Part of #7.|Overview|---|WHAT|*Testing*:|TESTED"
            "|```|# Summary",
        ),
        (
            "- [ ] closes #xxxx\n- [X] tests pass\n<!-- never closed",
            "## What changed|WHAT|## Why|WHY|## How it was tested|TESTED|- [ ] Part of #7"
            "|- [ ] tests pass|<!-- never closed|-->",
        ),
        (
            "Summary:\n\nReason to test it:\n\nTest Plan:",
            "Summary:|WHAT|Reason to test it:|Test Plan:|TESTED|## Why|WHY|Part of #7.",
        ),
    ],
)
def test_each_part_goes_where_the_template_asks_for_it(template, expected):
    assert "|".join(filter(None, filled(template, PARTS, 7).split("\n"))) == expected


def test_with_no_issue_nothing_is_left_to_close_one():
    assert "#\n" not in filled("## Summary\n\nResolves #\n\n## Why", PARTS, None)


def test_forms_and_front_matter_become_markdown():
    assert as_markdown(FORM, "a.yml") == "### Summary\n\n### Checklist\n\n- [ ] I read it"
    assert as_markdown("body: [", "a.yaml") == as_markdown("body: text", "a.yaml") == ""
    assert as_markdown("\ufeff---\r\nname: PR\r\n---\r\n## Why\r\n", "a.md").strip() == "## Why"


@pytest.mark.parametrize(
    ("forge", "paths", "found"),
    [
        ("github", ["Pull_Request_Template.txt", "docs/pull_request_template.md"], 0),
        ("github", ["PULL_REQUEST_TEMPLATE.md", ".github/PULL_REQUEST_TEMPLATE"], 1),
        ("github", ["docs/PULL_REQUEST_TEMPLATE/only.md", "src/pull_request_template.md"], 0),
        ("github", [f".github/PULL_REQUEST_TEMPLATE/{name}.md" for name in ("a", "default")], 1),
        ("github", [f".github/PULL_REQUEST_TEMPLATE/{name}.md" for name in "ab"], None),
        ("gitea", [".github/pull_request_template.md", ".gitea/PULL_REQUEST_TEMPLATE.md"], 1),
    ],
)
async def test_the_template_is_found_where_the_forge_looks(repo, forge, paths, found):
    commit = repo.commit({path: path for path in paths})
    text = await read_template(Repository(repo.path.resolve()), commit, forge)
    assert text == ("" if found is None else paths[found])


def test_linking_a_large_plan_takes_a_few_writes_for_each_pr():
    linked, writes = {}, 0
    for count in range(1, 101):
        numbers = {f"pr{n}": n for n in range(count)}
        if links_are_due(linked, numbers, more=count < 100):
            linked, writes = numbers, writes + count
    assert len(linked) == 100 and writes < 300
