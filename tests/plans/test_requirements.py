"""`requirements`, `covers` and `notes` in plan.yaml, as people type them."""

import pytest

from autopilot.core.plan import Requirement
from autopilot.plans.reader import read_plan, validation_json

SPEC = "# Add a\n## Files\n- a.py\n## Acceptance Criteria\n- Test command: `true`\n"
PLAN = """\
notes: Use tabs, not commas
requirements:
  - id: r1
    text: It writes a.py
    check: test -f a.py
  - id: r2
    text: The manual says so
prs:
  - id: a
    branch: feature/a
    title: Add a
    spec: a.md
    covers: r1, r2
"""
CHECK = "test -f a.py"


@pytest.fixture
def read(tmp_path):
    def read(old="", new=""):
        assert old in PLAN
        (tmp_path / "a.md").write_text(SPEC)
        (tmp_path / "plan.yaml").write_text(PLAN.replace(old, new))
        return read_plan(tmp_path, tmp_path)

    return read


@pytest.mark.parametrize("covers", ["r1, r2", "r1 r2", "[r1, r2, r1]", "\n    - r1\n    - r2"])
def test_they_are_read(read, covers):
    reading = read("r1, r2", covers)

    assert reading.problems == []
    assert reading.plan.notes == ("Use tabs, not commas",)
    assert reading.plan.prs["a"].covers == ("r1", "r2")
    assert reading.plan.requirements[0] == Requirement(id="r1", text="It writes a.py", check=CHECK)
    assert validation_json(reading)["requirements"] == {
        "r1": {"text": "It writes a.py", "check": CHECK, "prs": ["a"]},
        "r2": {"text": "The manual says so", "check": None, "prs": ["a"]},
    }


@pytest.mark.parametrize(
    ("typed", "check"),
    [
        ("", None),
        ("true", "true"),
        ("'[[ -f a.py ]] && ls !(a.py)'", "[[ -f a.py ]] && ls !(a.py)"),
        ("|\n      # why\n      cat <<END\n      END", "# why\ncat <<END\nEND"),
    ],
)
def test_a_check_is_any_bash_or_none(read, typed, check):
    assert read(CHECK, typed).plan.requirements[0].check == check


def test_reading_a_check_does_not_run_it(read, tmp_path):
    assert read(CHECK, f"touch {tmp_path}/ran $(touch {tmp_path}/ran)").plan
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (CHECK, '"test -f \\0"', 5, "holds a control character"),
        (CHECK, "test -f \0", 5, "holds a NUL byte"),
        (CHECK, '" "', 5, "would always pass"),
        (CHECK, '"# later"', 5, "would always pass"),
        (CHECK, "grep -q 'a a.py", 5, "cannot be parsed by bash"),
        (CHECK, "./export <file>", 5, "cannot be parsed by bash"),
        (CHECK, "|\n      cat <<END\n        END", 5, "here-document"),
        (CHECK, "[ -f a.py ]", 5, "if it is text, quote it"),
        (CHECK, "! grep -q x a.py", 5, "if it is text, quote it"),
        pytest.param(CHECK, "x" * 8001, 5, "shorten it", id="long check"),
        ("check:", "chek:", 5, "did you mean `check`?"),
        ("It writes a.py", '" "', 4, "`r1` has no text"),
        pytest.param("It writes a.py", "x" * 8001, 4, "split it", id="long text"),
        ("    text: It writes a.py\n", "", 3, "`text` is missing"),
        ("- id: r2\n    text: The", "- The", 6, "must be a block"),
        ("r1, r2", "r1", 6, "no PR covers the requirement `r2`"),
        ("r1, r2", "r1, r2, R2", 13, "unknown requirement `R2`; did you mean `r2`?"),
        ("r1, r2", "{r1: yes}", 13, "must be a list"),
        ("r2", "R1", 6, "duplicate id `R1`"),
        ("r2", "TODO", 6, "stands for the todo as a whole"),
        ("r2", "r/2", 6, "cannot be an id"),
        ("id: a", "id: Plan", 9, "stands for acceptance"),
    ],
)
def test_one_slip_is_one_error_on_its_line(read, old, new, line, words):
    reading = read(old, new)

    [problem] = reading.problems
    assert reading.plan is None and problem.line == line and words in problem.message


def test_without_requirements_nothing_can_be_covered_and_any_id_is_free(read):
    bare = "prs:\n- {id: plan, branch: a, title: Add a, spec: a.md%s}\n"

    assert read(PLAN, bare % "").plan.requirements == ()
    assert "list it under `requirements`" in read(PLAN, bare % ", covers: r1").problems[0].message
