"""Merges a PR, but only as the tree that was tested, and finds out what became of it."""

import asyncio
import time

from autopilot.core import outcomes as o
from autopilot.core.base import Sha, show_duration
from autopilot.core.criteria import combine
from autopilot.core.lifecycle import Step
from autopilot.core.stops import Halt, Stop
from autopilot.engine.merge_queue import Place
from autopilot.engine.step_context import Turn
from autopilot.forges.forge import Enqueued, Merged, MergeRequest, NotMerged
from autopilot.gates.verifier import explain
from autopilot.hooks.listener import before_merge
from autopilot.pipeline.check import failure_of, fault_of_base
from autopilot.pipeline.publish import ended_by_person, landed
from autopilot.pipeline.rebase import replay
from autopilot.pipeline.speculative_test import Trial, same_tree, try_in_line, until_first
from autopilot.pipeline.wait_for_ci import out_of_draft, still_clear

# A forge that has just merged one PR needs a moment before the next. Giving up the place for
# that would have everything behind it tested again.
_PAUSES = (0.5, 1, 2, 4, 8)
_MOST_LAPS = 20


async def land(turn: Turn) -> list[o.Outcome]:
    record, queue = turn.record, turn.shared.queue
    if turn.shared.manual and not record.merging:
        if changed := await still_clear(turn):
            return changed
        question = f"#{turn.number} is ready. Merge it yourself, or approve to have it merged"
        turn.approval("merge", question, await turn.diff_for_person())
    place = queue.join(turn.pr.id)
    if record.merging:
        return await _settle(turn)
    if turn.settings.pr.draft and (undrafted := await out_of_draft(turn)):
        return undrafted

    pauses = list(_PAUSES)
    while isinstance(result := await _attempt(turn, place), NotMerged):
        if not pauses or (result.needs_person and record.asked):
            return await _refused(turn, result)
        await asyncio.sleep(min(pauses.pop(0), turn.settings.forge.poll))
    return result


async def recheck(turn: Turn) -> list[o.Outcome]:
    """After a tree landed that was not the one tested, tests the base as it now is."""
    tip = await turn.base_tip()
    verdicts = [await turn.shop.verifier.baseline(c, turn.subject(tip)) for c in turn.commands]
    if combine(turn.commands, verdicts) != "advance":
        failed, evidence = explain(turn.commands, verdicts)
        base = turn.project.base
        question = (
            f"{turn.pr.id} landed as a tree that was not tested, and on {base} ({tip[:8]}) "
            f"{failed}. Merging is paused: mend {base} and resume, or approve to go on regardless"
        )
        turn.approval("base", question, evidence)
    return [o.Landed(turn.record.landed or tip, suspect=False)]


async def _attempt(turn: Turn, place: Place) -> list[o.Outcome] | NotMerged:
    while True:
        if must_hold := await _head_must_hold_base(turn):
            await until_first(turn, place)
            if not await turn.repo.holds(turn.head, tip := await turn.base_tip()):
                _lap(turn, place)
                # It keeps its place through CI.
                return await still_clear(turn) or await replay(turn, tip, "merge")
        trial = await try_in_line(turn, place)
        if trial.passed and turn.board.hooks.heeds("before_merge"):
            # A hook must not blame this PR for one that was ahead of it and did not land.
            if not await same_tree(turn, await turn.base_tip(), trial.footing):
                _lap(turn, place)
                continue
            await before_merge(turn, trial.tree, trial.footing)  # it may move the head or the base
        async with turn.shared.merge_lock:
            if changed := await still_clear(turn):
                turn.shared.queue.leave(turn.pr.id)
                return changed
            await _unless_paused(turn)
            tip = await turn.base_tip()  # last, to leave the base the least time to move
            if must_hold and not await turn.repo.holds(turn.head, tip):
                continue
            if not await same_tree(turn, tip, trial.footing):
                _lap(turn, place)
                continue
            if trial.passed:
                return await _merge(turn, trial, tip)
        turn.shared.queue.leave(turn.pr.id)
        return await _send_to_repair(turn, trial, tip)


async def _head_must_hold_base(turn: Turn) -> bool:
    """Whether CI on the head is all the testing that the merged result will get, or must get."""
    if not turn.forge.hosted:
        return False
    if not turn.settings.verify or (await turn.forge.rules(turn.target)).strict:
        return True
    # The forge would bring back whatever the base has dropped since the PR began.
    return not await turn.repo.holds(await turn.base_tip(), turn.base)


def _lap(turn: Turn, place: Place) -> None:
    place.laps += 1
    if place.laps > _MOST_LAPS:
        reason = f"{turn.target} moved {_MOST_LAPS} times while it was tested"
        raise Halt("person", f"{reason}. Resume when it is quiet")


async def _unless_paused(turn: Turn) -> None:
    for id in [id for id, record in turn.board.records.items() if record.suspect]:
        await recheck(Turn(turn.shared, turn.plan.prs[id], Step.RECHECK))


async def _send_to_repair(turn: Turn, trial: Trial, tip: Sha) -> list[o.Outcome]:
    if base_fault := await fault_of_base(turn, trial.verdicts, tip):
        raise base_fault
    replayed = [] if tip == turn.base else await replay(turn, tip, "merge")
    if not trial.verdicts:
        return replayed  # with the conflict
    return [*replayed, failure_of(turn.commands, trial.verdicts, "merge")]


async def _merge(turn: Turn, trial: Trial, tip: Sha) -> list[o.Outcome] | NotMerged:
    if trial.tree == await turn.repo.tree(tip):
        return [o.Flagged(f"its change was already on {turn.project.base}"), o.Landed(tip)]
    request = MergeRequest(
        number=turn.number,
        head=turn.head,
        method=turn.settings.merge.method,
        title=turn.title,
        message=turn.plan.trailer(turn.pr.id),
        onto=tip,
        tree=trial.tree,
    )
    await turn.board.update(turn.pr.id, [o.Merging(trial.tree)])
    try:
        answer = await turn.forge.merge(request)
    except Halt as halt:
        # Only after an outage is the outcome unknown. A refusal must leave `retry` and `skip` open.
        return [halt.stop] if halt.stop.kind == "wait" else [o.Merging(None), halt.stop]
    match answer:
        case Merged(commit):
            return _pointed_out(turn, [await landed(turn, commit, tested=trial.tree)])
        case Enqueued():
            return await _settle(turn, enqueued=True)
        case NotMerged():
            await turn.board.update(turn.pr.id, [o.Merging(None)])
            return answer


async def _refused(turn: Turn, refusal: NotMerged) -> list[o.Outcome]:
    """What to do about a refusal that has outlasted the pauses."""
    if refusal.conflict and not await turn.repo.holds(turn.head, tip := await turn.base_tip()):
        return await replay(turn, tip, "merge")
    reason = f"#{turn.number} cannot be merged: {refusal.reason.rstrip('.')}"
    # Nothing that ends by itself takes longer than CI may.
    now, since = time.time(), turn.record.waiting_since
    if refusal.needs_person or now - (since or now) > turn.settings.ci.timeout:
        return [Stop(kind="person", reason=f"{reason}. Clear that on the forge, then resume")]
    return [Stop(kind="wait", reason=reason, until=now + turn.settings.forge.poll)]


async def _settle(turn: Turn, *, enqueued: bool = False) -> list[o.Outcome]:
    """Finds out what became of a merge request, rather than send another."""
    patience, since = turn.settings.limits.max_wait, time.monotonic()
    with turn.waiting() as awaiting:
        while (pull := await turn.forge.look(turn.number)).queued and pull.state == "open":
            if time.monotonic() - since > patience:
                spent = f"#{turn.number} has spent limits.max_wait ({show_duration(patience)})"
                raise Halt("person", f"{spent} in the forge's merge queue")
            enqueued = True
            awaiting("the forge's merge queue")
            await asyncio.sleep(turn.settings.forge.poll)
    if pull.state == "merged":
        return _pointed_out(turn, await ended_by_person(turn, pull))
    if enqueued and (pull.state, pull.head) == ("open", turn.head):
        return [o.Merging(None), Stop(kind="retry", reason="the forge's merge queue rejected it")]
    return [o.Merging(None)]


def _pointed_out(turn: Turn, outcomes: list[o.Outcome]) -> list[o.Outcome]:
    if any(isinstance(each, o.Landed) and each.suspect for each in outcomes):
        moved = f"{turn.project.base} moved as it merged, so what landed is not the tree tested"
        return [o.Flagged(moved), *outcomes]
    return outcomes
