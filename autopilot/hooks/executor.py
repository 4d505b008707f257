"""Does what one hook says: runs its command, its built-in, or its playbook."""

import json

from autopilot.core.cost import Cost, total
from autopilot.core.criteria import pipeline
from autopilot.core.stops import Halt
from autopilot.hooks.built_ins import BUILT_INS
from autopilot.hooks.model import HookResult, HookRun
from autopilot.hooks.retry import retry_hook
from autopilot.hooks.runner import HookRunner
from autopilot.hooks.store import result_of, save_hook_run
from autopilot.hooks.triggers import run_playbook
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import Command, Job
from autopilot.storage.state_paths import folder_name

_SLOTS = 32


class HookExecutor:
    def __init__(self, runner: HookRunner) -> None:
        self._runner, self._ctx = runner, (ctx := runner.ctx)
        # Commands have slots of their own, so that one in the background holds up no PR.
        name = folder_name("hooks", ctx.run.name)
        self.commands = Dispatcher(name, ctx.repo.home, ctx.runner, ctx.journal, slots=_SLOTS)

    async def execute(self, hook_run: HookRun) -> HookResult:
        """Starts it, or adopts what an earlier run started."""
        attempt = self._command if hook_run.hook.run else self._trigger
        return await retry_hook(self._ctx, hook_run, attempt)

    def can_be_left(self, hook_run: HookRun) -> bool:
        """Whether it is a command that its supervisor will see to the end without us."""
        job = hook_run.job
        return bool(job and (job_folder(self._ctx.repo.home, job) / "work.started").exists())

    async def _command(self, hook_run: HookRun) -> HookResult:
        """A job in the user's checkout. The event is its stdin, and never in its command line."""
        ctx, line, event = self._ctx, hook_run.hook.run or (), hook_run.event
        id = hook_run.job = self.commands.job_id("hooks", f"{hook_run.id}-{hook_run.attempt}")
        save_hook_run(ctx.run, hook_run)
        header = {"version": 1, "id": hook_run.event_id, "event": event.name}
        about = {"target": ctx.run.name, "base": ctx.base_branch, "context": hook_run.hook.context}
        work = Command(
            argv=pipeline(line) if isinstance(line, str) else line,
            stdin=json.dumps(header | about | event.facts) + "\n",
            env={"AUTOPILOT_EVENT": event.name, "AUTOPILOT_EVENT_ID": hook_run.event_id},
        )
        job = Job(id=id, commit=None, work=work, timeout=ctx.settings.limits.job_timeout)
        finished = await self.commands.run(id, lambda: job)
        # Work that was cut short is done again, unless no run was waiting for it.
        if finished.cut_short and hook_run.status != "left":
            raise Halt("resume", "it was cut short")
        return result_of(finished.result)

    async def _trigger(self, hook_run: HookRun) -> HookResult:
        if not (built_in := BUILT_INS.get(hook_run.hook.trigger or "")):
            return await run_playbook(self._runner, hook_run)
        ctx, node = self._ctx, f"hook-{hook_run.id}"
        try:
            return await built_in(ctx, hook_run, ctx.dispatcher.job_id(node, str(hook_run.attempt)))
        finally:
            spent = ctx.dispatcher.ledger.book(node)
            cost = total([hook_run.cost, Cost(spent.cost_usd, spent.unpriced_jobs)])
            hook_run.cost_usd, hook_run.unpriced_jobs = cost.usd, cost.unpriced_jobs
