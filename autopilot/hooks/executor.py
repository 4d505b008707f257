"""Does what one hook says, to its end."""

import time

from autopilot.core.cost import Cost, total
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.engine.context import Workshop
from autopilot.git.command import GitError
from autopilot.hooks.built_ins import BUILT_INS, Call
from autopilot.hooks.command import command_job, has_started, result_of
from autopilot.hooks.model import Firing, Result
from autopilot.hooks.store import save_firing
from autopilot.hooks.triggers import summon
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder
from autopilot.runs.identity import Target
from autopilot.storage.state_paths import folder_name

_SLOTS = 32


class Performer:
    def __init__(self, shop: Workshop, target: Target, chain: tuple[str, ...]) -> None:
        self._shop, self._target, self._chain = shop, target, chain
        self._project = shop.outfit.project
        # Commands have slots of their own, so that one in the background holds up no PR.
        name = folder_name("hooks", target.name)
        self._commands = Dispatcher(
            name, target.home, shop.outfit.runner, shop.journal, slots=_SLOTS
        )

    async def perform(self, firing: Firing) -> Result:
        """Starts it, or adopts what an earlier run started."""
        retries, firing.until = self._project.settings.limits.retries, None
        while True:
            try:
                return await (self._command if firing.hook.run else self._trigger)(firing)
            except (BadInput, GitError, OSError) as error:
                return Result("failed", one_line(str(error), 400))
            except Halt as halt:
                stop = halt.stop
            firing.attempt += 1
            save_firing(self._target.run, firing)
            retries -= stop.kind == "retry"
            if stop.kind == "blocked" or retries < 0:
                return Result("failed", stop.reason)
            if stop.kind == "person" or (stop.until or 0) > time.time():
                firing.until = stop.until
                return Result("waiting", stop.reason)

    def can_be_left(self, firing: Firing) -> bool:
        """Whether it is a command that its supervisor will see to the end without us."""
        return bool(firing.job and has_started(job_folder(self._target.home, firing.job)))

    async def stop_commands(self) -> None:
        await self._commands.stop()

    async def _command(self, firing: Firing) -> Result:
        id = firing.job = self._commands.job_id("hooks", f"{firing.id}-{firing.attempt}")
        save_firing(self._target.run, firing)
        timeout = self._project.settings.limits.job_timeout
        job = command_job(id, firing, self._event(firing), timeout)
        finished = await self._commands.run(id, lambda: job)
        # Work that was cut short is done again, unless no run was waiting for it.
        if finished.cut_short and firing.status != "left":
            raise Halt("resume", "it was cut short")
        return result_of(finished.result)

    async def _trigger(self, firing: Firing) -> Result:
        shop, target = self._shop, self._target
        if built_in := BUILT_INS.get(firing.hook.trigger or ""):
            node = f"hook-{firing.id}"
            job_id = shop.dispatcher.job_id(node, str(firing.attempt))
            try:
                return await built_in(Call(shop, target, firing, job_id))
            finally:
                spent = shop.dispatcher.book(node)
                cost = total([firing.cost, Cost(spent.cost_usd, spent.unpriced_jobs)])
                firing.cost_usd, firing.unpriced_jobs = cost.usd, cost.unpriced_jobs
        summons = summon(firing, target, self._chain)
        if isinstance(summons, Result):
            return summons
        if shop.outfit.start_playbook is None:
            return Result("pending", "this command cannot start a playbook")
        return await shop.outfit.start_playbook(shop.outfit, summons)

    def _event(self, firing: Firing) -> dict[str, object]:
        return {
            "version": 1,
            "id": firing.event_id,
            "event": firing.occasion.event,
            "target": self._target.name,
            "base": self._project.base,
            "context": firing.hook.context,
            **firing.occasion.facts,
        }
