"""Tests a PR in the merge queue: on top of those ahead of it, and side by side with them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.core.criteria import Verdict, combine
from autopilot.engine.merge_queue import Place
from autopilot.engine.step_context import Turn

_IN_LINE = "its turn to merge"


@dataclass(frozen=True)
class Trial:
    """The PR on top of `footing`, and how its commands fared there."""

    footing: Sha
    tree: Sha
    passed: bool
    verdicts: Sequence[Verdict] = ()  # none after a conflict


async def until_first(turn: Turn, place: Place) -> None:
    with turn.waiting() as awaiting:
        while turn.shared.queue.ahead_of(place):
            awaiting(_IN_LINE)
            place.stirred.clear()
            await place.stirred.wait()


async def try_in_line(turn: Turn, place: Place) -> Trial:
    """Returns once those ahead have gone. A failure waits too, since it may be theirs."""
    while True:
        turn.shared.queue.offer(place, None)
        footing = await _footing(turn, place)
        testing = asyncio.create_task(_try_on(turn, place, footing))
        try:
            if await _footing_lasts(turn, place, footing, testing):
                return await testing
        finally:
            await _abandon(turn, testing)


async def same_tree(turn: Turn, one: Sha, other: Sha) -> bool:
    return await turn.repo.tree(one) == await turn.repo.tree(other)


async def _footing(turn: Turn, place: Place) -> Sha:
    with turn.waiting() as awaiting:
        while ahead := turn.shared.queue.ahead_of(place):
            if ahead.offer:
                return ahead.offer
            awaiting(_IN_LINE)
            place.stirred.clear()
            await place.stirred.wait()
    return await turn.base_tip()


async def _try_on(turn: Turn, place: Place, footing: Sha) -> Trial:
    queue = turn.shared.queue
    combined = await turn.repo.combine(turn.head, footing, since=turn.base)
    verdicts: list[Verdict] = []
    if not combined.conflicts:
        candidate = await turn.repo.scratch_commit(combined.tree, footing)
        queue.offer(place, candidate)
        verdicts = await turn.shop.verifier.verify(turn.commands, turn.subject(candidate))
    passed = not combined.conflicts and combine(turn.commands, verdicts) == "advance"
    if not passed:
        queue.offer(place, footing)  # those behind go on without it
    return Trial(footing, combined.tree, passed, verdicts)


async def _footing_lasts(
    turn: Turn, place: Place, footing: Sha, testing: asyncio.Task[Trial]
) -> bool:
    """Waits to be first in line. False as soon as the test is of a tree that cannot land."""
    queue, waited = turn.shared.queue, False
    with turn.waiting() as awaiting:
        while ahead := queue.ahead_of(place):
            place.stirred.clear()
            if ahead.offer and not await same_tree(turn, ahead.offer, footing):
                return False
            if testing.done():
                testing.result()  # a Halt ends the step, and gives up the place
                awaiting(_IN_LINE)
            stirred = asyncio.create_task(place.stirred.wait())
            try:
                busy = [] if testing.done() else [testing]
                await asyncio.wait([stirred, *busy], return_when=asyncio.FIRST_COMPLETED)
            finally:
                stirred.cancel()
            waited = True
    return not waited or testing.done() or await same_tree(turn, await turn.base_tip(), footing)


async def _abandon(turn: Turn, testing: asyncio.Task[Trial]) -> None:
    unfinished = testing.cancel()
    await asyncio.gather(testing, return_exceptions=True)
    this = asyncio.current_task()
    # A run that is told to leave lets its jobs be adopted.
    if unfinished and not (this and this.cancelling()):
        await turn.shop.dispatcher.stop(turn.pr.id)
