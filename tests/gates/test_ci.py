import pytest

from autopilot.core.settings import CiSettings
from autopilot.forges.forge import Check, Rules
from autopilot.gates.ci import Absent, Green, Pending, Red, Stalled, allowed_failures, assess

GRACE, TIMEOUT = 300, 3600
PASSED, RUNNING, FAILED = Check("test", "passed"), Check("lint", "pending"), Check("e2e", "failed")
OURS = Check("autopilot/greenlight", "passed")
HELD = Check("CI (workflow)", "pending", detail="a person must approve the run", held=True)
GREEN = Green(frozenset({PASSED}))


def state(*checks, required=(), expected="auto", age=0, waited=None, ignore=()):
    rules, settings = Rules(frozenset(required)), CiSettings(expected=expected, ignore=ignore)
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


MAY_FAIL = Check("trial", "failed", optional=True)


def test_a_job_that_may_fail_counts_only_if_the_base_requires_it():
    assert state(PASSED, MAY_FAIL) == GREEN
    assert state(PASSED, MAY_FAIL, required=["trial"]) == Red((MAY_FAIL,))
    assert allowed_failures([PASSED, FAILED, MAY_FAIL], CiSettings()) == ["trial"]
    assert allowed_failures([MAY_FAIL], CiSettings(ignore=["trial"])) == []


@pytest.mark.parametrize(
    ("glob", "name", "workflow", "ignored"),
    [
        ("nightly*", "nightly (3.14, ubuntu/arm)", "", True),
        ("nightly*", "build", "Nightly", True),
        ("nightly", "nightly-2", "", False),
        ("nightly*", "not nightly", "CI", False),
        ("CI / fuzz", "fuzz", "CI", True),
        ("CI / fuzz", "fuzz", "Release", False),
        ("e2e [firefox]", "e2e [firefox]", "", True),
        ("e2e [firefox]", "e2e f", "", False),
        ("test (3.1?, *)", "test (3.14, [a, b])", "", True),
        ("codecov/*", "codecov/project/api", "", True),
    ],
)
def test_ignore_matches_a_name_as_the_forge_shows_it(glob, name, workflow, ignored):
    check = Check(name, "failed", workflow=workflow)
    assert state(PASSED, check, ignore=[glob]) == (GREEN if ignored else Red((check,)))


def test_an_ignored_check_is_not_awaited_unless_required_and_is_no_sign_of_ci():
    assert state(PASSED, RUNNING, HELD, ignore=["lint", "CI *"]) == GREEN
    assert state(PASSED, FAILED, ignore=["*"], required=["e2e"]) == Red((FAILED,))
    assert state(PASSED, ignore=["test"], age=GRACE) == Absent()
    assert state(PASSED, ignore=["test"], age=GRACE, expected=True) == Pending("CI to start")
