"""Fires a run's hooks, each once.

Cancelling a task that awaits a hook leaves the hook's job running, to be adopted. `stop` ends it.
"""

import asyncio
import time
from functools import cached_property
from typing import TYPE_CHECKING

from autopilot.core.hooks import CREATE_PR, Hook, HookEvent, Hooks, Occasion, in_force
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.engine.context import Workshop
from autopilot.hooks.lessons import settle_lessons
from autopilot.hooks.model import Firing, Result, Status, condition_fault
from autopilot.hooks.store import read_firings, save_firing
from autopilot.jobs.folder import job_folder
from autopilot.playbooks.run_config import Setup
from autopilot.runs.identity import Target
from autopilot.runs.inbox import Item, item_id

if TYPE_CHECKING:
    from autopilot.hooks.executor import Performer

_GRACE = 0.5  # for a quick background command to be reported by the run that started it


class RunHooks:
    def __init__(self, shop: Workshop, target: Target, own: Hooks) -> None:
        """`own` are the plan's or playbook's; autopilot.yaml's are added. Hold the run's lock."""
        self._shop, self._target = shop, target
        # A playbook's run keeps what led to it, since it may be carried on by itself.
        setup = (
            Setup.model_validate_json(target.setup_file.read_bytes()) if target.playbook else None
        )
        self._chain = (setup.chain or (setup.playbook.name,)) if setup else ()
        by_hook = bool(setup and setup.chain)
        self._declared = in_force(shop.outfit.project.settings.hooks, own, by_hook=by_hook)
        self._firings = {firing.id: firing for firing in read_firings(target.run)}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._opened = str(time.time())
        shop.dispatcher.booked_usd += sum(f.cost_usd or 0 for f in self._firings.values())

    def heeds(self, event: HookEvent) -> bool:
        return event in self._declared

    async def fire(self, occasion: Occasion, *, turn: str | None = None) -> None:
        """Returns when the `auto` hooks have ended. Before a start or a merge, raises Halt if one
        has not passed; it is tried again in another `turn`, which by default is another run."""
        hooks = self._declared.get(occasion.event, ())
        for place, hook in enumerate(hooks):
            firing = self._firing(occasion, hook, twin=hooks[:place].count(hook))
            if firing.is_gate:
                self._enter_gate(firing, turn or self._opened)
            if firing.status == "running":
                task = self._start(firing)
                if firing.hook.mode == "auto":
                    await asyncio.shield(task)
            if stop := firing.stop:
                raise Halt.of(stop)

    def carry_on(self) -> None:
        """Takes up what earlier runs left. A gate is left to the work that it guards."""
        for firing in self._firings.values():
            adoptable = firing.job and job_folder(self._target.home, firing.job).exists()
            if firing.status in ("running", "waiting") and not firing.is_gate:
                self._save(firing, "running")
                self._start(firing)
            elif firing.status == "left" and adoptable:
                self._start(firing)
            elif firing.status == "asked":
                self._ask(firing)
        self.take_answers()
        try:
            settle_lessons(self._target.home)  # in case `approve` could not
        except BadInput as fault:
            self._shop.journal.write("", "note", str(fault))

    def take_answers(self) -> None:
        for firing in self._firings.values():
            if firing.status == "asked" and (reply := self._shop.inbox.reply_to(firing.id)):
                if reply.approved:
                    self._save(firing, "running")
                    self._start(firing)
                else:
                    self._end(firing, Result("skipped", "rejected by a person"))
                self._shop.inbox.remove(firing.id)

    @property
    def busy(self) -> bool:
        """Whether some hook needs this process. A background command that has started does not."""
        return not all(
            firing.hook.mode == "background" and self._performer.can_be_left(firing)
            for firing in self._under_way()
        )

    async def finish(self) -> None:
        """The last thing that a run does."""
        self.take_answers()
        await self._until_idle()
        if tasks := self._unfinished_tasks():
            await asyncio.wait(tasks, timeout=_GRACE)
        await self._until_idle()  # a person may have approved one meanwhile
        for firing in self._under_way():
            self._save(firing, "left")

    async def stop(self) -> None:
        """For `cancel`. What it cuts short is done again if the run is carried on."""
        await self.close()
        if any(firing.status in ("running", "left") for firing in self._firings.values()):
            await self._performer.stop_commands()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    @cached_property
    def _performer(self) -> "Performer":
        from autopilot.hooks.executor import Performer  # a run without hooks never loads it

        return Performer(self._shop, self._target, self._chain)

    def _firing(self, occasion: Occasion, hook: Hook, *, twin: int) -> Firing:
        """The one on record, else a new one."""
        identity = (str(self._target.run.folder), occasion.event, occasion.node, occasion.key)
        id = item_id(*identity, hook.model_dump_json(exclude_defaults=True), twin)
        if id in self._firings:
            return self._firings[id]
        if hook.trigger == CREATE_PR and self._target.playbook:  # a PR is made only when asked for
            hook = hook.model_copy(update={"mode": "ask_first"})
        firing = self._firings[id] = Firing(
            id=id, event_id=item_id(*identity), occasion=occasion, hook=hook, at=time.time()
        )
        if unmet := self._condition_fault(firing):
            self._end(firing, Result("skipped", unmet))
        elif hook.mode == "ask_first":
            self._save(firing, "asked")
            self._ask(firing)
        else:
            self._save(firing, "running")
        return firing

    def _condition_fault(self, firing: Firing) -> str | None:
        condition, node = firing.hook.condition, firing.occasion.node
        records = self._target.latest_state().prs if condition else {}
        return condition_fault(condition, [r for id, r in records.items() if node in ("", id)])

    def _enter_gate(self, firing: Firing, turn: str) -> None:
        failed_before = firing.status == "failed" and firing.turn != turn
        firing.attempt += failed_before
        firing.turn = turn
        if failed_before or firing.status == "waiting":
            self._save(firing, "running")
        for other in self._firings.values():
            same_gate = other.is_gate and other.occasion.node == firing.occasion.node
            unfinished = other.status in ("running", "waiting") and other.id not in self._tasks
            if same_gate and unfinished and other.event_id != firing.event_id:
                self._end(other, Result("skipped", "what it was about has changed"))

    def _ask(self, firing: Firing) -> None:
        hook, shop = firing.hook, self._shop
        item = Item(
            id=firing.id,
            kind="approval",
            target=self._target.name,
            run=shop.folder.name,
            node=firing.occasion.node,
            question=f"Run the {firing.name}? The work does not wait for this.",
            evidence="\n".join(filter(None, (hook.label, hook.reason, hook.context))),
        )
        if shop.inbox.ask(item) is None:
            shop.journal.write("", "note", f"the {firing.name} asks first: inbox item {item.id}")
            shop.notifier.tell(f"hook {item.id}", "a hook asks first", item.question)

    def _start(self, firing: Firing) -> asyncio.Task[None]:
        async def see_through() -> None:
            self._end(firing, await self._performer.perform(firing))

        if firing.id not in self._tasks or self._tasks[firing.id].done():
            self._tasks[firing.id] = asyncio.create_task(see_through())
        return self._tasks[firing.id]

    async def _until_idle(self) -> None:
        while self.busy:
            await asyncio.wait(self._unfinished_tasks(), timeout=0.05)

    def _under_way(self) -> list[Firing]:
        for id in [id for id, task in self._tasks.items() if task.done()]:
            self._tasks.pop(id).result()  # an error that nothing expects ends the run
        return [self._firings[id] for id in self._tasks]

    def _unfinished_tasks(self) -> list[asyncio.Task[None]]:
        return [self._tasks[firing.id] for firing in self._under_way()]

    def _end(self, firing: Firing, result: Result) -> None:
        detail = self._shop.outfit.project.secrets.mask(result.detail)
        self._save(firing, result.status, detail)
        news = ": ".join(filter(None, (firing.name, result.status, detail)))
        self._shop.journal.write("", "note", news)
        if result.status == "failed" and not firing.is_gate:
            self._shop.notifier.tell(f"hook failed {firing.id}", "a hook failed", news)

    def _save(self, firing: Firing, status: Status, detail: str = "") -> None:
        firing.status, firing.detail = status, detail
        save_firing(self._target.run, firing)
