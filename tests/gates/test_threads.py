"""Which threads autopilot answers and resolves."""

import pytest

from autopilot.core.findings import Finding
from autopilot.gates.threads import open_threads, replies_due
from tests.gates.test_feedback import BOTS, bot_said, said

PLACE = {"channel": "inline", "thread": "1", "file": "a.py", "line": 3}
FIRST = said(**PLACE)
REPLY = PLACE | {"id": "2", "reply": True}


def finding(status, source="1", **more):
    return Finding(
        id=f"f{source}", severity="major", text="It", status=status, source=source, **more
    )


def due(feedback, *findings, must_resolve=True):
    replies = replies_due(feedback, findings, BOTS, must_resolve=must_resolve)
    return [(reply.resolve, reply.final) for reply in replies]


@pytest.mark.parametrize(
    ("status", "must_resolve", "wanted"),
    [
        ("fixed", False, [(True, True)]),
        ("declined", False, [(False, False)]),
        ("noted", False, []),
        ("declined", True, [(True, True)]),
        ("noted", True, [(True, True)]),
        ("open", True, []),
    ],
)
def test_a_reason_or_a_note_resolves_a_thread_only_where_it_must(status, must_resolve, wanted):
    assert due([FIRST], finding(status), must_resolve=must_resolve) == wanted


@pytest.mark.parametrize(
    ("reply", "left_open"),
    [
        (bot_said("Thanks", **REPLY, after_answer=True), None),
        (said("+1", **REPLY), None),
        (said("+1", **REPLY, after_answer=True), "ann replied"),
        (said("Not read yet", **REPLY), "ann replied"),
        (said("+1", **REPLY, author="eve", writer=False), "eve replied"),
        (bot_said(**REPLY, author="unselected"), "unselected replied"),
    ],
)
def test_a_reply_that_autopilot_has_not_answered_keeps_the_thread_open(reply, left_open):
    [thread] = open_threads([FIRST, reply], [finding("declined")], BOTS)
    assert thread.left_open == left_open
    assert due([FIRST, reply], finding("declined")) == [(not left_open, not left_open)]


def test_a_thread_is_resolved_with_the_last_of_its_answers():
    both = [FIRST, said("And this", **REPLY)]
    assert due(both, finding("fixed"), finding("fixed", "2")) == [(False, True), (True, True)]
    assert due(both, finding("fixed"), finding("open", "2")) == [(False, False)]


def test_a_person_who_insists_or_reopens_has_the_last_word():
    insisting = [FIRST, said("I insist", **REPLY, after_answer=True)]
    assert due(insisting, finding("declined"), finding("declined", "2")) == [(False, False)] * 2
    [thread] = open_threads([FIRST], [finding("declined", answered=True)], BOTS)
    assert str(thread) == "ann's on a.py:3 (reopened)"
    assert due([FIRST], finding("declined", answered=True)) == []


def test_a_thread_that_an_earlier_release_declined_and_left_open_is_resolved_once():
    first = said(**PLACE, id="inline:1")
    stored = {"id": "f1", "severity": "major", "text": "It", "source": first.id, "answered": True}
    old = Finding.model_validate(stored | {"status": "declined"})
    assert due([first], old) == [(True, True)]

    old.answered = True
    for reopened in (old.model_dump(), stored | {"status": "fixed"}):
        [thread] = open_threads([first], [Finding.model_validate(reopened)], BOTS)
        assert thread.left_open == "reopened"


def test_a_comment_that_has_no_thread_is_answered_once_and_a_nit_in_it_never():
    assert due([said()], finding("declined")) == [(False, True)]
    assert due([said()], finding("noted")) == []
