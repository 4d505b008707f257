"""autopilot's lines in a description stay current, and everybody else's stay."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autopilot.forges.description import is_by_autopilot, marked, updated, with_line
from autopilot.forges.text import BODY_LIMIT, as_body

FIRST = (
    "## What\n\nAdds rows\n\n- [ ] Docs\n\nPassed on one\n\n```\nspec\nof it\n```\n\nLinks: none"
)
SECOND = FIRST.replace("on one", "on two").replace("of it", "of it, amended")
OLD = """`a` of the plan `Story`, made by autopilot.

## What changed, as its agents report it

```
Adds rows
```

## Criteria

- [x] `'make test' passes`: passed
- [ ] `It looks right`: waits for a person

## Spec

```
spec
of it
```"""

EDITS = {
    "nothing": lambda body: body,
    "before": lambda body: f"Fixes #9, @sam\n\n{body}",
    "a bot's summary": lambda body: f"{body}\n\n<!-- bot -->\n## Summary\n\n```\nspec\n```",
    "on the marker's line": lambda body: f"{body} Thanks",
    "inside": lambda body: body.replace("Adds rows\n", "Adds rows\n\nI tried it too\n"),
    "above a line that changes": lambda body: body.replace("Passed", "Is that so?\nPassed"),
    "a tick": lambda body: body.replace("[ ] Docs", "[x] Docs"),
    "a correction": lambda body: body.replace("Adds rows", "Adds columns"),
    "a removal": lambda body: body.replace("- [ ] Docs\n\n", ""),
    "a removed block": lambda body: body.replace(body[body.index("```") : body.index("Links")], ""),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edit_outlasts_every_update(edit, ending):
    present = edit(marked(FIRST)).replace("\n", ending)
    assert updated(present, FIRST) == present
    for text in (SECOND, FIRST, SECOND):
        present = updated(present, text)
        assert present.splitlines() == edit(marked(text)).splitlines()


def test_a_line_that_both_changed_is_there_twice():
    present = marked(FIRST).replace("on one", "on one, and on my laptop")
    assert "Passed on two\nPassed on one, and on my laptop\n" in updated(present, SECOND)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(st.sampled_from(["", "a", "b", "c"])), min_size=2), st.integers(0, 9))
def test_a_persons_line_is_kept_once_whatever_autopilot_writes(versions, place):
    lines = marked("\n".join(versions[0])).split("\n")
    present = "\n".join([*lines[:place], "Mine", *lines[place:]])
    for version in versions[1:]:
        present = updated(present, "\n".join(version))
        assert present.split("\n").count("Mine") == 1 and is_by_autopilot(present)


@pytest.mark.parametrize("theirs", ["", "My own words", "It was not made by autopilot."])
def test_somebody_elses_description_stays(theirs):
    assert updated(theirs, FIRST) == theirs and not is_by_autopilot(theirs)


def test_an_earlier_releases_description_is_replaced_but_for_what_a_person_wrote():
    assert is_by_autopilot(OLD) and updated(OLD, FIRST) == marked(FIRST)
    edited = OLD.replace("[ ] `It", "[x] `It").replace("Adds rows", "Adds rows\nand a cache")
    present = updated(f"Hold on\n{edited}\n\nLater".replace("\n", "\r\n"), FIRST)
    before, after = present.split(marked(FIRST))
    assert before == "Hold on\n\n" and after.endswith("\nLater")
    assert "and a cache" in after and "[x] `It looks" in after
    assert "make test" not in after and "## Spec" not in after


def test_one_line_can_change_alone_unless_a_person_has_changed_it():
    linked = with_line(marked(FIRST), "Links:", "Links: #2")
    assert linked == marked(FIRST.replace("none", "#2"))
    edited = linked.replace("#2", "#2 and mine")
    assert with_line(edited, "Links:", "Links: #2, #3") == edited


def test_a_forged_marker_is_text_and_nobodys_words_are_cut_to_fit():
    forged = marked(marked("Other"))
    assert forged.count("<!-- autopilot-lines") == 1 and as_body(forged) == forged
    full = marked(FIRST).ljust(BODY_LIMIT, "x")
    assert updated(full, SECOND) == full
