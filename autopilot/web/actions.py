"""The dashboard's buttons. Each does what the command of the same name does."""

from typing import Literal

from autopilot.actions.approvals import answer
from autopilot.actions.loading import load
from autopilot.actions.lookup import all_runs
from autopilot.actions.runs import send_request
from autopilot.core.base import Strict
from autopilot.core.problems import BadInput
from autopilot.runs.control import Request
from autopilot.runs.identity import RunRef
from autopilot.scheduler.launch import start_detached
from autopilot.storage.state_paths import RepoStateDir


class ActionRequest(Strict):
    action: Literal["approve", "reject", "retry", "cancel", "resume"]
    item: str = ""
    run: str = ""  # the name of its folder
    node: str = ""
    note: str = ""


async def perform(home: RepoStateDir, request: ActionRequest) -> str:
    """Returns what to tell the user."""
    action, note = request.action, request.note
    if action == "approve" or action == "reject":
        return answer(home, request.item, approved=action == "approve", note=note)
    if not (run := next((r for r in all_runs(home) if r.folder.name == request.run), None)):
        raise BadInput("that plan is not here any longer")
    if action == "resume":
        return await _resume(run)
    message = await send_request(run, Request(action=action, node=request.node, note=note))
    return f"{message} {await _resume(run)}" if action == "retry" else message


async def _resume(run: RunRef) -> str:
    if run.running:
        return "It is already running."
    if not (spec := run.spec()):
        return "It has never been run here. Start it with `autopilot run`."
    await load(run)  # or its errors would only reach a log
    options = run.resume_options
    start_detached(run.home, run.arguments(options))
    lifted = "" if options == spec.options else " Its deadline has passed, so it now has none."
    return f"The run is resumed.{lifted}"
