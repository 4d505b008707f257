"""When a run that has stopped is started again."""

import pytest

from autopilot.scheduler.launch import Launch
from autopilot.scheduler.restart_policy import closed, needs_a_person, next_restart


def launch(**facts):
    """One that began at 90 and ended at 110, around a run that last wrote at 100."""
    return Launch(**{"target": "x", "command": [], "started_at": 90, "ended_at": 110, **facts})


@pytest.mark.parametrize(
    ("ending", "facts", "restart"),
    [
        ("done", {}, None),
        ("blocked", {"launch": launch()}, None),
        ("cancelled", {"answered_at": 200}, None),
        ("unfinished", {}, ("interrupted", 0)),
        ("unfinished", {"launch": launch(failures=1)}, ("interrupted", 110)),
        ("unfinished", {"launch": launch(failures=4)}, ("interrupted", 118)),
        ("unfinished", {"launch": launch(failures=99)}, ("interrupted", 3710)),
        ("unfinished", {"launch": launch(given_up=True)}, None),
        # A person has run it since, so what we knew of it no longer counts.
        ("unfinished", {"launch": launch(given_up=True, ended_at=95)}, ("interrupted", 0)),
        ("parked", {}, ("parked", 0)),
        ("parked", {"launch": launch()}, ("poll", 140)),
        ("parked", {"launch": launch(polls=99)}, ("poll", 1010)),
        ("parked", {"launch": launch(), "answered_at": 200}, ("answered", 0)),
        # The answer may have come just after the run last looked for one.
        ("parked", {"launch": launch(), "answered_at": 99}, ("answered", 0)),
        ("parked", {"launch": launch(), "answered_at": 80}, ("poll", 140)),
        ("done", {"answered_at": 200}, ("answered", 0)),  # a hook that asks first
    ],
)
def test_what_follows_a_stop(ending, facts, restart):
    assert next_restart(ending, written_at=100, **facts) == restart


@pytest.mark.parametrize(
    ("earlier", "status", "ended_at", "failed", "asks"),
    [
        (1, 137, 110, True, False),
        (2, 137, 110, True, True),
        (2, 137, 9000, True, False),  # it ran for hours, so this is no crash loop
        (2, 0, 110, False, False),
        (0, 2, 110, True, True),
    ],
)
def test_a_person_hears_of_crash_loops_and_bad_input(earlier, status, ended_at, failed, asks):
    ended = closed(launch(failures=earlier), status, ended_at, failed=failed)
    assert needs_a_person(ended) == asks
