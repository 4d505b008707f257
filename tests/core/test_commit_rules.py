import pytest
from pydantic import ValidationError

from autopilot.core import refusals
from autopilot.core.commit_message import tidied, with_trailers
from autopilot.core.settings import CommitSettings


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("fix: it", "fix: it\n\nTeam: web\n"),
        ("Fix\n\nIn prose.\n", "Fix\n\nIn prose.\n\nTeam: web\n"),
        ("Fix\n\nRef: 1\n", "Fix\n\nRef: 1\nTeam: web\n"),
        ("Fix\n\nTeam: web\n", "Fix\n\nTeam: web\n"),
    ],
)
def test_a_trailer_joins_the_last_block_once(message, expected):
    assert with_trailers(message, ["Team: web"]) == expected


def test_a_trailer_that_a_hook_repeats_is_kept_once():
    assert tidied("Fix \n\n- a\n- a\n\nBy: me\n\nBy: me\n") == "Fix\n\n- a\n- a\n\nBy: me\n"


@pytest.mark.parametrize("trailer", ["no colon", "Two: lines\nMore: here", "Empty:", 7])
def test_a_setting_that_is_no_trailer_is_refused(trailer):
    with pytest.raises(ValidationError, match="is no trailer"):
        CommitSettings(trailers=[trailer])


@pytest.mark.parametrize(
    ("code", "output", "lacks"),
    [
        (127, "", True),
        (1, "a.py\nhooks/pre-commit: 3: ruff: not found", True),
        (1, "Executable `mypy` not found", True),
        (1, "a.py:1: module not found", False),
        (127, "sh: 1: ./a.py: not found", False),
    ],
)
def test_a_missing_program_is_told_from_one_that_the_change_removed(code, output, lacks):
    assert refusals.lacks_a_program(code, output, ["a.py"]) == lacks


@pytest.mark.parametrize(
    ("output", "untouched", "same"),
    [
        ("checking a.py\nno licence (12 ms)", "checking\nno licence (9 ms)", True),
        ("a.py: bad\nold.py: bad\n2 errors", "old.py: bad\n1 errors", True),
        ("a.py: bad\nhook failed", "usage: lint FILE\nhook failed", False),
        ("linting\na.py: bad", "linting", False),
    ],
)
def test_a_hook_fails_regardless_only_if_it_says_the_same_of_no_change(output, untouched, same):
    assert refusals.is_same_complaint(output, untouched, ["a.py"]) == same


def test_a_servers_rule_for_commits_is_told_from_one_for_files():
    assert refusals.is_server_rule("remote: - Commits must have verified signatures.")
    assert not refusals.is_server_rule("remote: big.csv is 120 MB, which is over the limit")
