import subprocess

import pytest

from autopilot.core.criteria import PRINTS_NOTHING, Expect, pipeline, shell
from autopilot.plans.specs.criteria import is_vague
from autopilot.plans.specs.reader import gaps, read_spec


def read(section):
    reading = read_spec(f"## Files\n- a.py\n## Acceptance Criteria\n{section}\n", "pr1.md")
    return reading.spec.criteria, reading.problems + gaps(reading.spec, "pr1.md")


def criterion(bullet):
    [only], _ = read(f"- [ ] {bullet}")
    return only


@pytest.mark.parametrize(
    ("bullet", "command"),
    [
        ("Test command: `cd x && pytest -q`", "cd x && pytest -q"),
        ("**Test command:** `make test` (must pass).", "make test"),
        ("Test command: pytest tests/test_a.py", "pytest tests/test_a.py"),
        ("Test command: `pytest\n      -q`", "pytest -q"),
        ("Test command:\n  ```sh\n  $ make test\n  ```", "make test"),
        ("Test command:\n```\npython - <<'E'\nimport a\nE\n```", "python - <<'E'\nimport a\nE"),
        ("Test command: ``test -n `ls` ``", "test -n `ls`"),
        ("Test command: `go test ./...`", "go test ./..."),
        ("Test command: `go test ./pkg/...`", "go test ./pkg/..."),
        (
            "Test command: `python -c 'import a'  # it's quick`",
            "python -c 'import a'  # it's quick",
        ),
        ("`pytest` passes", "pytest"),
        ("\x1b[1m`pytest\xa0-q`\xa0passes\x1b[0m", "pytest -q"),
        ("Running `CI=1 npm test` still succeeds.", "CI=1 npm test"),
        ("`./check` exits with code `0`", "./check"),
        ("`grep -q '<div>' a.html` exits 0", "grep -q '<div>' a.html"),
    ],
)
def test_commands_whose_exit_status_decides(bullet, command):
    found = criterion(bullet)
    assert (found.type, found.argv, found.expect) == ("programmatic", pipeline(command), Expect())


@pytest.mark.parametrize(
    ("command", "claim"),
    [
        ("grep -rn TODO src", "returns nothing"),
        ('rg -n "a|b" src', "returns no matches."),
        ("cd web && git grep old", "is empty"),
        ("grep -r a src | grep -v test", "must print nothing"),
        ("find . -name '*.orig'", "finds nothing"),
    ],
)
def test_searches_that_must_print_nothing(command, claim):
    found = criterion(f"`{command}` {claim}")
    assert (found.argv, found.expect) == (shell(command), PRINTS_NOTHING)


@pytest.mark.parametrize(
    "bullet",
    [
        "`rm -rf build`",
        "`grep -q x a.py`",
        "`test_login` passes",
        "`tests/test_a.py` passes",
        "`parse(text)` succeeds",
        "`import a` succeeds",
        "`GET /health` succeeds",
        "`/greenlight` passes",
        "`pytest` passes and coverage is over 90%",
        "`pytest` and `ruff check` pass",
        "`pytest` no longer passes",
        "`tool --bad` exits 2",
        "`tool --version` prints `1.0`",
        "`node --check .../a.js` exits 0",
        "Test command: `tool <tmp>`",
        "Test command: run the suite",
        "`grep -c x a.py` returns 0",
        "`grep -rc x src` returns nothing",
        "`grep -q x a.py` prints nothing",
        "`grep -rn x src > out.txt` prints nothing",
        "`grep TODO` returns nothing",
        "`grep x a.py | wc -l` returns nothing",
        "`rg x src` returns no matches for new entries",
        "`git diff` is empty",
        "`grep -r “old” src` returns nothing",
    ],
)
def test_any_doubt_goes_to_the_judge_whole(bullet):
    found = criterion(bullet)
    assert (found.type, found.text, found.argv) == ("model_judge", bullet, ())


@pytest.mark.parametrize(
    ("bullet", "passes"),
    [
        ("`grep absent a.txt` returns nothing", True),
        ("`grep present a.txt` returns nothing", False),
        ("`grep absent missing.txt` returns nothing", False),
        ("`grep absent .` returns nothing", False),  # a folder, and no -r
        ("`cd missing && grep -r absent .` returns nothing", False),
        ("Test command: `false | cat`", False),
        ("Test command: `seq 1000000 | grep -q 1`", True),
    ],
)
def test_the_reading_gives_the_right_verdict_in_a_real_shell(tmp_path, bullet, passes):
    (tmp_path / "a.txt").write_text("present\n")
    found = criterion(bullet)
    ran = subprocess.run(found.argv, cwd=tmp_path, capture_output=True, text=True)
    assert (found.expect.unmet(ran.returncode, ran.stdout, ran.stderr) is None) is passes


def test_bullets_are_numbered_in_order_and_keep_what_is_nested():
    criteria, problems = read(
        "All of these hold:\n\n- [x] ticked and\n      wrapped\n- `make` passes\n  - on macOS\n"
        "### Files\n1. the log is rotated\n## Notes\n- no criterion"
    )
    assert problems == []
    assert [(c.id, c.type, c.text) for c in criteria] == [
        ("c1", "model_judge", "ticked and wrapped"),
        ("c2", "model_judge", "`make` passes\n- on macOS"),
        ("c3", "model_judge", "the log is rotated"),
    ]


@pytest.mark.parametrize(
    ("label", "expected", "warned"),
    [
        ("### Out of scope", ["sorts rows", "keeps ties"], []),
        ("**Non-goals:**", ["sorts rows", "keeps ties"], []),
        ("**Notes:**", ["sorts rows", "keeps ties"], [7]),
        ("Not required:", ["sorts rows", "keeps ties"], [7]),
        ("### Constraints", ["sorts rows", "XML export", "keeps ties"], []),
        ("Must not change:", ["sorts rows", "XML export", "keeps ties"], []),
    ],
)
def test_an_aside_among_the_criteria_is_not_one(label, expected, warned):
    criteria, problems = read(f"- sorts rows\n\n{label}\n- XML export\n### Order\n- keeps ties")
    assert [c.text for c in criteria] == expected
    assert [p.line for p in problems] == warned


@pytest.mark.parametrize("aside", ["**Out of scope:**\n- paging", "### Notes\nUse staging."])
def test_a_test_command_after_an_aside_is_still_run(aside):
    criteria, problems = read(f"- returns 200\n\n{aside}\n\n**Test command:** `pytest -q`")
    assert ([c.argv for c in criteria], problems) == ([(), pipeline("pytest -q")], [])


def test_a_fence_alone_is_judged_and_says_so():
    [only], [problem] = read("```sh\npytest -q\n```")
    assert (only.type, problem.line) == ("model_judge", 4)
    assert "judged, not run" in problem.message


def test_without_bullets_each_paragraph_is_a_criterion():
    criteria, _ = read("The page loads\nin a second.\n\n`make` passes.")
    assert [c.type for c in criteria] == ["model_judge", "programmatic"]


def test_the_user_is_told_what_will_not_be_checked_as_they_expect():
    _, problems = read("- It works\n- Test command: `tool <file>`\n\nAlso it must be fast.")
    assert [(p.line, p.level) for p in problems] == [(4, "warning"), (5, "warning"), (7, "warning")]
    for problem, words in zip(problems, ("vague", "judged, not run", "not a bullet"), strict=True):
        assert words in problem.message


def test_vagueness():
    assert all(map(is_vague, ["works", "Done.", "Login works as expected", "The code is clean"]))
    assert not any(
        map(is_vague, ["Login works with an expired token", "`make` works", "頁面顯示總數"])
    )
