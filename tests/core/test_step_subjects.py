"""What the commits after a PR's first are called."""

import pytest

from autopilot.core import notes
from autopilot.core.findings import Finding
from autopilot.core.state import Failure, NodeState
from autopilot.core.step_subjects import repair_phrases, step_subjects, with_merge


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Add rows", ["Fix it"]),
        ("add rows", ["fix it"]),
        ("feat(csv)!: add rows", ["chore(csv): fix it", "feat(csv): fix it"]),
        ("chore: CSV rows", ["chore: fix it"]),
        ("net/http: add rows", ["net/http: fix it"]),
        ("WEB-12 Add rows", ["WEB-12 Fix it"]),
        ("WEB-12: Add rows", ["WEB-12: Fix it"]),
        ("[WEB-12][SQL] Add rows", ["[WEB-12][SQL] Fix it"]),
        ("fix: WEB-12 add rows", ["chore: WEB-12 fix it", "fix: WEB-12 fix it"]),
        ("Add rows (WEB-12)", ["Fix it (WEB-12)"]),
        (":sparkles: Add rows", [":sparkles: Fix it"]),
        ("✨ Add rows", ["✨ Fix it"]),
        (f"[{'long ' * 14}] Add rows", []),
    ],
)
def test_a_subject_has_the_form_of_the_title(title, expected):
    assert step_subjects(title, ["fix it"]) == expected


@pytest.mark.parametrize("exact", ["fix " + "x" * 70, "fix wip.py", "fix it.", "fix [skip ci]"])
def test_a_phrase_that_a_linter_would_refuse_gives_way_to_a_plainer_one(exact):
    assert step_subjects("Add rows", [exact, "fix it"]) == ["Fix it"]


@pytest.mark.parametrize(
    ("kind", "summary", "phrase"),
    [
        ("check", "c1: `make test` failed with exit status 1", "make `make test` pass"),
        ("check", "c1: `a` failed;\nc2: `b` failed", "fix the failing checks"),
        ("check", "c1 failed: It reads well (no)", "fix the failing checks"),
        ("ci", "CI failed: lint, unit", "fix lint, unit in CI"),
        ("conflict", "It conflicts with main (1a2b) in a.py", "resolve conflicts in a.py"),
        ("hook", "A git hook refused the push", "fix what a git hook refused"),
    ],
)
def test_a_repair_is_named_for_its_failure(kind, summary, phrase):
    assert repair_phrases(NodeState(failure=Failure(kind=kind, summary=summary)))[0] == phrase


def test_a_repair_is_named_for_findings_or_a_note_and_for_a_merge_that_it_makes():
    record = NodeState()
    notes.send_back(record, "Say please")
    assert with_merge(repair_phrases(record), "main")[0] == "merge main and follow the owner's note"
    record.findings = [Finding(severity="major", file="a.py", text="No")]
    assert repair_phrases(record)[0] == "address 1 review finding in a.py"
