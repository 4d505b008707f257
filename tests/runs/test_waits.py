"""What a run waited for, from journals that are written out."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import autopilot
from autopilot.jobs.journal import HOOK_HOLDS, HOOK_LETS_GO, RUN_STARTS, Event
from autopilot.runs.waits import waits

AGENT, CHECK = ("job", "implement by it"), ("job", "make test")
CI, DONE, RESTART = ("step", "ci"), ("done", ""), ("", "rest", RUN_STARTS)
QUEUE = ("waiting", "its turn to merge")


def journal(*rows):
    """A row is a time, a node, a kind, a text, and perhaps the seconds that its job was queued."""
    return [
        Event(1000 + at, node, kind, text, f"{node}-{at}" if kind == "job" else None, 1, *queued)
        for at, node, kind, text, *queued in sorted(rows, key=lambda row: row[0])
    ]


@pytest.mark.parametrize(
    "event, cause",
    [
        (AGENT, "agents"),
        (CHECK, "checks"),
        (("person", "Merge it?"), "person"),
        (("blocked", "gave up"), "person"),
        (("step", "publish"), "git"),
    ],
)
def test_each_kind_of_wait_is_named(event, cause):
    assert waits(journal((0, "a", *event), (9, "a", *DONE)), {}, {}) == {cause: 9}


@pytest.mark.parametrize(
    "file, text, cause",
    [
        ("gates/ci.py", "CI to start", "ci"),
        ("pipeline/merge.py", "the forge's merge queue", "ci"),
        ("pipeline/forge_reviews.py", "a review by {name}", "bots"),
        ("pipeline/forge_reviews.py", "the rest of {name}'s review", "bots"),
        ("agents/invoker.py", "{name} is at a usage limit until {when}", "limit"),
        ("temporal/remote_job.py", "no worker on task queue {queue} is free", "slot"),
        ("pipeline/speculative_test.py", QUEUE[1], "checks"),
        ("engine/run_state.py", "an amendment, since", "agents"),
    ],
)
def test_a_wait_is_known_by_the_words_that_its_writer_still_uses(file, text, cause):
    others = (0, "b", *CHECK), (9, "b", *DONE), (0, "plan", *AGENT), (9, "plan", "rest", "")
    events = journal(*others, (0, "a", "waiting", text), (9, "a", *DONE))

    assert f'"{text}' in (Path(autopilot.__file__).parent / file).read_text()
    assert waits(events, {}, {}) == {cause: 9}


def test_only_the_chain_that_ended_last_counts():
    chain = (0, "a", *AGENT), (10, "a", *DONE), (13, "b", *CHECK), (20, "b", *DONE)
    beside = (0, "c", *CI), (18, "c", *DONE)

    found = waits(journal(*chain, *beside), {"b": ["a"]}, {})

    assert list(found.items()) == [("agents", 10), ("checks", 7), ("slot", 3)]


def test_the_merge_queue_is_a_wait_for_whatever_holds_up_the_pr_ahead():
    ahead = (0, "a", *CI), (30, "a", *DONE)
    behind = (0, "b", *AGENT), (5, "b", *QUEUE), (30, "b", *CHECK), (32, "b", *DONE)

    assert waits(journal(*ahead, *behind), {}, {}) == {"ci": 30, "checks": 2}


def test_acceptance_waits_for_every_pr_and_a_job_for_its_slot():
    rows = (0, "a", "step", "implement"), (4, "a", *AGENT, 4), (9, "a", *DONE)

    found = waits(journal(*rows, (9, "plan", *CHECK), (10, "plan", *DONE)), {}, {})

    assert found == {"agents": 5, "slot": 4, "checks": 1}


def test_a_dead_run_waits_for_a_restart_once_its_job_has_ended_but_a_parked_one_for_a_person():
    died = (0, "a", *AGENT), (100, *RESTART), (100, "a", "person", "Merge it?")
    answered = (101, "a", "step", "hand-over"), (150, *RESTART), (150, "a", *DONE)

    found = waits(journal(*died, *answered), {}, {"a-0": 20})

    assert found == {"stopped": 80, "person": 50, "agents": 20}


def test_an_amendment_is_a_wait_for_the_planner_and_not_for_a_pr_that_is_parked():
    stuck = (0, "a", *CHECK), (3, "a", "waiting", "an amendment, since"), (3, "a", "rest", "")
    planner = (3, "plan", *AGENT), (9, "plan", "rest", "")
    hook = (9, "a", "step", "merge"), (10, "", "rest", HOOK_HOLDS), (14, "", "rest", HOOK_LETS_GO)

    events = journal((1, "b", "person", ""), *stuck, *planner, *hook, (15, "a", *DONE))

    assert waits(events, {}, {}) == {"agents": 6, "hooks": 4, "checks": 3, "git": 2}


def test_time_stands_still_where_the_clock_was_set_back():
    rows = (4, "a", *CI), (11, "a", *CHECK), (3, "a", *AGENT), (7, "a", *DONE)

    found = waits([journal(row)[0] for row in rows], {}, {})

    assert found == {"ci": 7}


KINDS = st.sampled_from([AGENT, (*AGENT, 7), CI, DONE, QUEUE, ("rest", ""), ("person", "")])


@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from("abc"), KINDS), min_size=1))
def test_the_waits_of_any_journal_add_up_to_its_length(rows):
    events = journal(*((at, node, *kind) for at, node, kind in rows), (15, *RESTART))
    times = [at for at, _, _ in rows]

    found = waits(events, {"a": ["b"], "b": ["a", "c"]}, {})

    assert sum(found.values()) == pytest.approx(max(times) - min(times))
