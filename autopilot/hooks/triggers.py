"""A `trigger` that names a playbook, a skill or `create-pr`. Each is run as a playbook."""

import json
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.hooks import CREATE_PR, chain_error
from autopilot.core.problems import BadInput, errors
from autopilot.hooks.model import HookResult, HookRun
from autopilot.playbooks.from_skill import find_skill, read_skill
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import missing_variables, playbook_files, read_playbook
from autopilot.runs.identity import Target


@dataclass(frozen=True)
class PlaybookRequest:
    """A hook's call for a run of a playbook."""

    id: str  # the same id means the same run, to be carried on
    playbook: Playbook
    file: Path | None  # None if it was not read from one
    context: str
    chain: tuple[str, ...]  # the playbooks whose hooks led here, and then this one
    start: str | None = None  # the branch whose work it begins with, instead of the base
    landing: tuple[Sha, Sha] | None = None  # or the tree that it is to judge, and that one's base


def find_trigger(name: str, checkout: Path) -> tuple[Playbook, Path | None] | None:
    """Raises BadInput if it is there but not valid."""
    files = playbook_files(checkout)
    file = files.get(name) or next((f for f in files.values() if f == checkout / name), None)
    if file:
        reading = read_playbook(file, checkout)
        if reading.playbook is None:
            raise BadInput(*errors(reading.problems))
        return reading.playbook, file
    skill = find_skill(name, checkout)
    return (read_skill(skill, checkout), None) if skill else None


def playbook_request(
    hook_run: HookRun, target: Target, chain: tuple[str, ...]
) -> PlaybookRequest | HookResult:
    name = hook_run.hook.trigger or ""
    submits = name == CREATE_PR
    if submits and not target.playbook:
        return HookResult("skipped", "a plan's work is in PRs already")
    try:
        found = (_submission(target), None) if submits else find_trigger(name, target.home.checkout)
    except BadInput as fault:
        return HookResult("failed", f"it is not valid: {fault.problems[0]}")
    if found is None:
        return HookResult("pending", "no built-in, playbook or skill here has that name")
    playbook, file = found
    if cut := chain_error(chain, playbook.name):
        return HookResult("skipped", cut)
    if missing := missing_variables(playbook, {}):
        return HookResult("pending", f"it has no default for {', '.join(missing)}. Run it by hand")
    return PlaybookRequest(
        id=f"{hook_run.id}{hook_run.attempt}",
        playbook=playbook,
        file=file,
        context=_context(hook_run, target),
        chain=(*chain, playbook.name),
        start=target.branch if submits else None,
        landing=None if playbook.sends_a_pr else _landing(hook_run),
    )


def _landing(hook_run: HookRun) -> tuple[Sha, Sha] | None:
    facts = hook_run.occasion.facts
    return (facts["tree"], facts["onto"]) if hook_run.occasion.event == "before_merge" else None


def _submission(target: Target) -> Playbook:
    task = {
        "name": "submit",
        "capability": "implementation",
        "executor": f"custom:{CREATE_PR}",
        "prompt": f"Add the work of the playbook {target.playbook}",
        "success": "The PR has merged",
    }
    description = f"Sends the branch {target.branch} through the gates."
    return Playbook.model_validate({"name": CREATE_PR, "description": description, "tasks": [task]})


def _context(hook_run: HookRun, target: Target) -> str:
    """It goes into prompts, so it holds names and numbers, and no prose that an agent wrote."""
    occasion = hook_run.occasion
    pr = {k: v for k, v in occasion.facts.get("pr", {}).items() if v and k != "title"}
    event = {"event": occasion.event, "target": target.name} | ({"pr": pr} if pr else {})
    event |= {"branch": target.branch} if target.playbook else {}
    return f"{hook_run.hook.context}\n\nStarted by: {json.dumps(event)}".strip()
