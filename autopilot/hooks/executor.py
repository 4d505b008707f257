"""Does what one hook says: runs its command, its built-in, or its playbook."""

import json

from autopilot.core.criteria import pipeline
from autopilot.core.job_refs import JobRefs
from autopilot.core.stops import Halt
from autopilot.hooks.built_ins import BUILT_INS
from autopilot.hooks.model import HookResult, HookRun
from autopilot.hooks.retry import retry_hook
from autopilot.hooks.runner import HookRunner
from autopilot.hooks.store import result_of, save_hook_run
from autopilot.hooks.triggers import run_playbook
from autopilot.jobs.job import Command, Job


async def execute(runner: HookRunner, hook_run: HookRun) -> HookResult:
    """Starts it, or adopts what an earlier run started."""

    async def attempt() -> HookResult:
        if hook_run.hook.run:
            return await _run_command(runner, hook_run, hook_run.hook.run)
        if built_in := BUILT_INS.get(hook_run.hook.trigger or ""):
            return await built_in(runner.ctx, hook_run)
        return await run_playbook(runner, hook_run)

    return await retry_hook(runner.ctx, hook_run, attempt)


async def _run_command(
    runner: HookRunner, hook_run: HookRun, line: str | tuple[str, ...]
) -> HookResult:
    """A job in the user's checkout. The event is its stdin, and never in its command line."""
    ctx, event = runner.ctx, hook_run.event
    id = hook_run.job = runner.commands.job_id("hooks", f"{hook_run.id}-{hook_run.attempt}")
    save_hook_run(ctx.run, hook_run)
    header = {"version": 1, "id": hook_run.event_id, "event": event.name}
    about = {"target": ctx.run.name, "base": ctx.base_branch, "context": hook_run.hook.context}
    work = Command(
        argv=pipeline(line) if isinstance(line, str) else line,
        stdin=json.dumps(header | about | event.facts) + "\n",
        env={"AUTOPILOT_EVENT": event.name, "AUTOPILOT_EVENT_ID": hook_run.event_id},
    )
    base = (event.facts.get("pr") or {}).get("base") or await ctx.repo.resolve("HEAD")
    job = Job(
        id=id,
        commit=None,
        refs=JobRefs(base=base),
        work=work,
        timeout=ctx.settings.limits.job_timeout,
    )
    finished = await runner.commands.run(id, lambda: job)
    # An interrupted command is run again, unless no run was waiting for it.
    if finished.cut_short and hook_run.status != "left":
        raise Halt("resume", "it was cut short")
    return result_of(finished.result)
