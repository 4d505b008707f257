"""Amends a plan for a host, unless that takes a person's word."""

import shlex

from autopilot.actions.amending import (
    AmendResult,
    apply_amendment,
    check_amendment,
    propose_amendment,
)
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.mcp import approval_guards, views
from autopilot.mcp import results as r
from autopilot.plans.delivery.answer import AmendmentAnswer
from autopilot.runs.identity import RunRef

_MAX_QUOTED = 300  # characters; a longer command could be cut short in a refusal


async def amend_by_planner(run: RunRef, text: str) -> r.Amended:
    command = _command(run, text)
    approval_guards.refuse_amending_parked(run, [], command)  # before the planner costs anything
    try:
        result = await propose_amendment(run, text)
    except Halt as halt:
        raise BadInput(f"nothing was changed: {halt}") from None
    return await _apply(run, result, command)


async def amend_as_given(run: RunRef, answer: AmendmentAnswer) -> r.Amended:
    return await _apply(run, await check_amendment(run, answer), _command(run, answer.summary))


async def _apply(run: RunRef, result: AmendResult, command: str) -> r.Amended:
    if proposal := result.proposal:
        touched = [*proposal.amendment.changed, *proposal.amendment.dropped]
        approval_guards.refuse_amending_parked(run, touched, command)
    approval_guards.refuse_what_needs_a_person(result, command)
    if not proposal:
        raise BadInput(f"the planner proposed no change: {result.summary or 'it gave no reason'}")
    await apply_amendment(run, proposal)
    [*_, applied] = run.latest_state().amendments or [proposal.amendment]  # with its remarks
    return views.amended(applied, result.diff)


def _command(run: RunRef, text: str) -> str:
    """What the user can type instead."""
    text = one_line(text, _MAX_QUOTED + 1)
    whole = text and len(shlex.quote(text)) <= _MAX_QUOTED and not text.startswith("-")
    return f"autopilot amend {run.handle} {shlex.quote(text if whole else 'WHAT TO CHANGE')}"
