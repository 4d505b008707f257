"""Once, at the start of a run: squares the saved state with git, the forge and the plan."""

from contextlib import suppress

from autopilot.core import outcomes as o
from autopilot.core.criteria import digest
from autopilot.core.stops import Halt
from autopilot.engine.step_context import Turn
from autopilot.pipeline.publish import ended_by_person


async def reconcile(turn: Turn) -> list[o.Outcome]:
    record = turn.record
    if record.head is None or record.status == "merged":
        return []
    outcomes: list[o.Outcome] = []
    if record.terms and record.terms != digest(turn.criteria):
        outcomes.append(o.Voided())
    if record.draft and not await turn.repo.resolve(record.draft.commit):
        outcomes.append(o.Drafted(None))
    with suppress(Halt):  # the PR's own steps will meet the outage, and wait it out
        outcomes += await _against_the_forge(turn)
    return outcomes


async def _against_the_forge(turn: Turn) -> list[o.Outcome]:
    record, forge = turn.record, turn.forge
    outcomes: list[o.Outcome] = []
    numbered_here = record.number and not forge.hosted and not record.claimed
    if numbered_here and not await forge.find(turn.pr.branch):
        outcomes.append(o.Unpublished())  # a local PR does not travel with a clone
    elif record.number and record.finished:
        pull = await forge.look(record.number)
        if pull.state == "merged":
            return await ended_by_person(turn, pull)
    if not await turn.repo.resolve(turn.head):
        await forge.tip(turn.pr.branch)
        if not await turn.repo.resolve(turn.head):
            outcomes.append(o.Lost())
    return outcomes
