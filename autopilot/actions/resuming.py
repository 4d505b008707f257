"""Starts a stopped run again in a process of its own, so that what a person said takes effect."""

import asyncio
from collections.abc import Callable

from autopilot.actions.launching import launch
from autopilot.actions.loading import load
from autopilot.core.problems import BadInput
from autopilot.hooks.store import read_hook_runs
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, InboxItem

_POLL = 0.25


async def resume(run: RunRef) -> str:
    """With the options that it has. Returns what to tell the user, once the run has begun."""
    if run.running:
        return "It is already running."
    if not (spec := run.spec()):
        return f"It has never been run here. Start it with `{run.resume_command}`."
    await load(run)  # or its errors would only reach a log
    options = run.resume_options
    try:
        begun = await launch(run, run.arguments(options))
    except BadInput:
        if not (begun := run.running):  # else the daemon was quicker
            raise
    lifted = "" if options == spec.options else " Its deadline has passed, so it now has none."
    return f"The run is {'resumed' if begun else 'starting'}.{lifted}"


async def go_on(run: RunRef, *, even_if_cancelled: bool = False) -> str:
    """After an answer or a request, which stands whatever becomes of the run."""
    if is_cancelled(run) and not even_if_cancelled:
        return "The run was cancelled, and stays stopped. That takes effect when you resume it."
    try:
        return await resume(run)
    except BadInput as error:
        raise BadInput("that is saved, but the run could not be resumed", *error.problems) from None


async def go_on_if_missed(run: RunRef, is_due: Callable[[], bool]) -> None:
    """A run that was about to end may not have seen what it was told."""
    while run.running and is_due():
        await asyncio.sleep(_POLL)
    spec = run.spec()
    if spec and spec.ending not in ("cancelled", "unfinished") and is_due():
        await resume(run)


def is_cancelled(run: RunRef) -> bool:
    """By a person, or by its deadline."""
    spec = run.spec()
    return spec is not None and spec.ending == "cancelled"


def answer_is_due(run: RunRef, item: InboxItem) -> bool:
    """Whether the run has yet to act on it. The approval of a node stays in the inbox after."""
    if not Inbox(run.home).reply_to(item.id):
        return False
    records = run.latest_state().nodes.values()
    parked_on = [record.stop.item for record in records if record.stop and record.parked]
    asking = [hook.id for hook in read_hook_runs(run) if hook.status == "asked"]
    return item.id in (*parked_on, *asking)


def work_is_due(run: RunRef) -> bool:
    """Whether something is left to start, and no question explains why it has not."""
    state = run.latest_state()
    waiting = [r for r in state.prs.values() if r.status == "pending" and not r.stop]
    if any(record.reopened for record in waiting):
        return True
    return bool(waiting) and not any(record.parked for record in state.nodes.values())
