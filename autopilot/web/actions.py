"""The dashboard's buttons. Each does what the command of the same name does."""

from typing import Literal

from autopilot.actions import runs
from autopilot.actions.approvals import answer
from autopilot.core.base import Strict
from autopilot.core.problems import BadInput
from autopilot.runs.control import Request
from autopilot.runs.identity import Target, all_targets, playbook_runs
from autopilot.scheduler.launch import start_detached
from autopilot.storage.state_paths import RepoStateDir


class ActionRequest(Strict):
    action: Literal["approve", "reject", "retry", "cancel", "resume"]
    item: str = ""
    run: str = ""  # the name of its folder
    node: str = ""
    note: str = ""


async def carry_out(home: RepoStateDir, order: ActionRequest) -> str:
    """Returns what to tell the user."""
    if order.action == "approve" or order.action == "reject":
        return answer(home, order.item, approved=order.action == "approve", note=order.note)
    targets = {each.run.folder.name: each for each in (*all_targets(home), *playbook_runs(home))}
    if not (target := targets.get(order.run)):
        raise BadInput("that plan is not here any longer")
    if order.action == "resume":
        return await _carry_on(target)
    said = await runs.steer(target, Request(action=order.action, node=order.node, note=order.note))
    return f"{said} {await _carry_on(target)}" if order.action == "retry" else said


async def _carry_on(target: Target) -> str:
    """With the command that it last ran with, so that `--no-merge` still holds."""
    if target.run.running:
        return "The run is under way."
    if not (info := target.run.info()):
        return "It has never been run here. Start it with `autopilot run`."
    await runs.load(target)  # or its faults would be told only to a log
    start_detached(target.home, info.command)
    return "The run carries on."
