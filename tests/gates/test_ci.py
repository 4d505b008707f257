import pytest

from autopilot.core.settings import CiSettings
from autopilot.forges.forge import Check, Rules
from autopilot.gates.ci import Absent, Green, Pending, Red, Stalled, assess

GRACE, TIMEOUT = 300, 3600
PASSED, RUNNING, FAILED = Check("test", "passed"), Check("lint", "pending"), Check("e2e", "failed")
OURS = Check("autopilot/greenlight", "passed")
HELD = Check("CI (workflow)", "pending", detail="a person must approve the run", held=True)
GREEN = Green(frozenset({PASSED}))


def state(*checks, required=(), expected="auto", age=0, waited=None):
    rules, settings = Rules(frozenset(required)), CiSettings(expected=expected)
    return assess(checks, rules, settings, age=age, waited=age if waited is None else waited)


@pytest.mark.parametrize("expected", ["auto", True, False])
@pytest.mark.parametrize(
    ("checks", "required", "wanted"),
    [
        ([PASSED], [], GREEN),
        ([PASSED], ["test"], GREEN),
        ([PASSED, RUNNING], ["test"], Pending("CI (lint)")),
        ([PASSED, RUNNING, FAILED], ["test"], Red((FAILED,))),
        ([PASSED, Check("test", "failed")], ["test"], Red((Check("test", "failed"),))),
        ([PASSED], ["test", "lint"], Pending("CI (lint)")),
        ([], ["test"], Pending("CI (test)")),
        ([PASSED, Check("autopilot/greenlight", "failed")], ["autopilot/tech-vetting"], GREEN),
        ([FAILED, HELD], [], Red((FAILED,))),
    ],
)
def test_every_check_counts_whatever_is_expected(checks, required, wanted, expected):
    assert state(*checks, required=required, expected=expected, age=GRACE) == wanted


@pytest.mark.parametrize("checks", [[], [OURS]])
@pytest.mark.parametrize(
    ("expected", "age", "wanted"),
    [
        ("auto", GRACE - 1, Pending("CI to start")),
        ("auto", GRACE, Absent()),
        (True, TIMEOUT - 1, Pending("CI to start")),
        (True, TIMEOUT, Stalled("waited ci.timeout (1h00m) for CI to start")),
        (False, 0, Green(frozenset())),
    ],
)
def test_absence_is_green_only_where_it_is_declared(checks, expected, age, wanted):
    assert state(*checks, expected=expected, age=age) == wanted


def test_a_second_attempt_has_the_whole_timeout():
    assert state(RUNNING, age=TIMEOUT) == Stalled("waited ci.timeout (1h00m) for CI (lint)")
    assert state(RUNNING, age=TIMEOUT, waited=1) == Pending("CI (lint)")
    assert state(PASSED, age=TIMEOUT) == GREEN


def test_a_check_that_waits_for_a_person_is_not_waited_for():
    assert state(RUNNING, HELD) == Stalled("CI (workflow): a person must approve the run")
