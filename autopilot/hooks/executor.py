"""Does what one hook says, to its end."""

import time

from autopilot.core.cost import Cost, total
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.context import Workshop
from autopilot.git.command import GitError
from autopilot.hooks.built_ins import BUILT_INS, BuiltInCall
from autopilot.hooks.command import command_job, has_started, result_of
from autopilot.hooks.model import HookResult, HookRun
from autopilot.hooks.store import save_hook_run
from autopilot.hooks.triggers import playbook_request
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder
from autopilot.runs.identity import Target
from autopilot.storage.state_paths import folder_name

_SLOTS = 32


class HookExecutor:
    def __init__(self, shop: Workshop, target: Target, chain: tuple[str, ...]) -> None:
        self._shop, self._target, self._chain = shop, target, chain
        self._project = shop.outfit.project
        # Commands have slots of their own, so that one in the background holds up no PR.
        name = folder_name("hooks", target.name)
        self._commands = Dispatcher(
            name, target.home, shop.outfit.runner, shop.journal, slots=_SLOTS
        )

    async def perform(self, hook_run: HookRun) -> HookResult:
        """Starts it, or adopts what an earlier run started."""
        retries, hook_run.until = self._project.settings.limits.retries, None
        while True:
            try:
                return await (self._command if hook_run.hook.run else self._trigger)(hook_run)
            except (BadInput, GitError, OSError) as error:
                return HookResult("failed", one_line(str(error), 400))
            except Halt as halt:
                stop = halt.stop
            hook_run.attempt += 1
            save_hook_run(self._target.run, hook_run)
            retries -= stop.kind == "retry"
            if stop.kind == "blocked" or retries < 0:
                return HookResult("failed", stop.reason)
            if stop.kind == "person" or (stop.until or 0) > time.time():
                hook_run.until = stop.until
                return HookResult("waiting", stop.reason)

    def can_be_left(self, hook_run: HookRun) -> bool:
        """Whether it is a command that its supervisor will see to the end without us."""
        return bool(hook_run.job and has_started(job_folder(self._target.home, hook_run.job)))

    async def stop_commands(self) -> None:
        await self._commands.stop()

    async def _command(self, hook_run: HookRun) -> HookResult:
        id = hook_run.job = self._commands.job_id("hooks", f"{hook_run.id}-{hook_run.attempt}")
        save_hook_run(self._target.run, hook_run)
        timeout = self._project.settings.limits.job_timeout
        job = command_job(id, hook_run, self._event(hook_run), timeout)
        finished = await self._commands.run(id, lambda: job)
        # Work that was cut short is done again, unless no run was waiting for it.
        if finished.cut_short and hook_run.status != "left":
            raise Halt("resume", "it was cut short")
        return result_of(finished.result)

    async def _trigger(self, hook_run: HookRun) -> HookResult:
        shop, target = self._shop, self._target
        if built_in := BUILT_INS.get(hook_run.hook.trigger or ""):
            node = f"hook-{hook_run.id}"
            job_id = shop.dispatcher.job_id(node, str(hook_run.attempt))
            try:
                return await built_in(BuiltInCall(shop, target, hook_run, job_id))
            finally:
                spent = shop.dispatcher.book(node)
                cost = total([hook_run.cost, Cost(spent.cost_usd, spent.unpriced_jobs)])
                hook_run.cost_usd, hook_run.unpriced_jobs = cost.usd, cost.unpriced_jobs
        summons = playbook_request(hook_run, target, self._chain)
        if isinstance(summons, HookResult):
            return summons
        if shop.outfit.start_playbook is None:
            return HookResult("pending", "this command cannot start a playbook")
        return await shop.outfit.start_playbook(shop.outfit, summons)

    def _event(self, hook_run: HookRun) -> dict[str, object]:
        return {
            "version": 1,
            "id": hook_run.event_id,
            "event": hook_run.occasion.event,
            "target": self._target.name,
            "base": self._project.base,
            "context": hook_run.hook.context,
            **hook_run.occasion.facts,
        }
