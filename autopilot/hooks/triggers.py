"""A `trigger` that names a playbook, a skill or `create-pr`. Each is run as a playbook."""

import asyncio
import json

from autopilot.core.base import Sha
from autopilot.core.problems import BadInput
from autopilot.engine.context import RunContext
from autopilot.hooks.model import CREATE_PR, HookResult, HookRun, chain_error
from autopilot.hooks.runner import HookRunner
from autopilot.playbooks.from_skill import find_playbook_or_skill
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.loading import resolve_executors, run_for
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, missing_variables, resolve_variables
from autopilot.runs.control import AlreadyRunning
from autopilot.runs.identity import RunRef
from autopilot.runs.origin import checked_out, is_elsewhere
from autopilot.runs.run_spec import Ending, RunOptions

_POLL = 0.5


async def run_playbook(runner: HookRunner, hook_run: HookRun) -> HookResult:
    """Starts or resumes it in this process, until it ends or has to wait."""
    ctx = runner.ctx
    config = playbook_config(hook_run, ctx.run, runner.chain)
    if isinstance(config, HookResult):
        missing_gate = hook_run.is_gate and config.status == "pending"
        if missing_gate and await is_elsewhere(ctx.repo, ctx.origin, await checked_out(ctx.repo)):
            fix = f"Switch to {ctx.origin.branches}, then resume"
            return HookResult("waiting", f"it cannot be run from this branch. {fix}")
        return config
    config.playbook, _ = resolve_executors(config.playbook, "", ctx.settings, ctx.repo.checkout)
    config.start = await _start_commit(ctx, hook_run, config.playbook)
    run = await run_for(ctx.repo, config)
    held = ctx.options.no_merge or runner.graph.manual_merge
    options = RunOptions(no_merge=held, until=ctx.options.until)
    while True:
        try:
            return _result(run, await runner.start_playbook(ctx, run, config, options))
        except AlreadyRunning:  # the daemon or a person has resumed it
            await asyncio.sleep(_POLL)


def playbook_config(
    hook_run: HookRun, caller: RunRef, chain: tuple[str, ...]
) -> PlaybookRunConfig | HookResult:
    """What the hook asks to run, or why nothing is run."""
    name, checkout = hook_run.hook.trigger or "", caller.home.checkout
    if name != CREATE_PR:
        try:
            playbook, file = find_playbook_or_skill(name, checkout)
        except BadInput as error:
            return HookResult("failed", f"it is not valid: {error.problems[0]}")
    elif isinstance(caller, PlaybookRun):
        playbook, file = _create_pr_playbook(caller), None
    else:
        return HookResult("skipped", "a plan's work is in PRs already")
    if playbook is None:
        return HookResult("pending", "no built-in, playbook or skill here has that name")
    if cut := chain_error(chain, playbook.name):
        return HookResult("skipped", cut)
    if missing := missing_variables(playbook, {}):
        return HookResult("pending", f"it has no default for {', '.join(missing)}. Run it by hand")
    return PlaybookRunConfig(
        playbook=playbook,
        file=file_name(file, checkout) if file else None,
        variables=resolve_variables(playbook, {}),
        context=_context(hook_run, caller),
        chain=(*chain, playbook.name),
        request_id=f"{hook_run.id}{hook_run.attempt}",
    )


async def _start_commit(ctx: RunContext, hook_run: HookRun, playbook: Playbook) -> Sha | None:
    """None for the base."""
    if hook_run.event.name == "before_merge" and not playbook.sends_a_pr:
        tree, onto = hook_run.event.facts["tree"], hook_run.event.facts["onto"]
        return await ctx.repo.commit(tree, onto, message="What is about to merge\n")
    if hook_run.hook.trigger == CREATE_PR and isinstance(ctx.run, PlaybookRun):
        return await ctx.repo.branch_tip(ctx.run.branch)
    return None


def _create_pr_playbook(run: PlaybookRun) -> Playbook:
    task = {
        "name": "submit",
        "capability": "implementation",
        "executor": f"custom:{CREATE_PR}",
        "prompt": f"Add the work of the playbook {run.playbook}",
        "success": "The PR has merged",
    }
    description = f"Sends the branch {run.branch} through the gates."
    return Playbook.model_validate({"name": CREATE_PR, "description": description, "tasks": [task]})


def _context(hook_run: HookRun, caller: RunRef) -> str:
    """It goes into prompts, so it holds names and numbers, and no prose that an agent wrote."""
    pr = {k: v for k, v in hook_run.event.facts.get("pr", {}).items() if v and k != "title"}
    event = {"event": hook_run.event.name, "target": caller.name} | ({"pr": pr} if pr else {})
    event |= {"branch": caller.branch} if isinstance(caller, PlaybookRun) else {}
    return f"{hook_run.hook.context}\n\nStarted by: {json.dumps(event)}".strip()


def _result(run: PlaybookRun, ending: Ending) -> HookResult:
    see = f"see `autopilot status {run.handle}`"
    if ending == "done":
        return HookResult("ran", see)
    records = run.latest_state().prs.items()
    causes = [
        f"{id}: {r.error}" for id, r in records if r.error and not (r.skipped_for or r.excused)
    ]
    detail = "; ".join([*causes, see])
    return HookResult("failed" if ending in ("blocked", "cancelled") else "waiting", detail)
