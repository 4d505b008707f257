"""Fires a run's hooks, each once.

Cancelling a task that awaits a hook leaves the hook's job running, to be adopted. `stop` ends it.
"""

import asyncio
import time
from functools import cached_property
from typing import TYPE_CHECKING

from autopilot.core.hooks import CREATE_PR, Hook, HookEvent, HookEventName, Hooks, in_force
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.engine.context import Workshop
from autopilot.hooks.lessons import settle_lessons
from autopilot.hooks.model import HookResult, HookRun, HookStatus, condition_error
from autopilot.hooks.store import read_hook_runs, save_hook_run
from autopilot.jobs.folder import job_folder
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.runs.identity import Target
from autopilot.runs.inbox import InboxItem, item_id

if TYPE_CHECKING:
    from autopilot.hooks.executor import HookExecutor

_GRACE = 0.5  # for a quick background command to be reported by the run that started it


class HookRunner:
    def __init__(self, shop: Workshop, target: Target, own: Hooks) -> None:
        """`own` are the plan's or playbook's; autopilot.yaml's are added. Hold the run's lock."""
        self._shop, self._target = shop, target
        # A playbook's run keeps what led to it, since it may be carried on by itself.
        setup = (
            PlaybookRunConfig.model_validate_json(target.setup_file.read_bytes())
            if target.playbook
            else None
        )
        self._chain = (setup.chain or (setup.playbook.name,)) if setup else ()
        by_hook = bool(setup and setup.chain)
        self._declared = in_force(shop.outfit.project.settings.hooks, own, by_hook=by_hook)
        self._hook_runs = {hook_run.id: hook_run for hook_run in read_hook_runs(target.run)}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._opened = str(time.time())
        shop.dispatcher.booked_usd += sum(f.cost_usd or 0 for f in self._hook_runs.values())

    def heeds(self, event: HookEventName) -> bool:
        return event in self._declared

    async def fire(self, occasion: HookEvent, *, turn: str | None = None) -> None:
        """Returns when the `auto` hooks have ended. Before a start or a merge, raises Halt if one
        has not passed; it is tried again in another `turn`, which by default is another run."""
        hooks = self._declared.get(occasion.event, ())
        for place, hook in enumerate(hooks):
            hook_run = self._hook_run(occasion, hook, twin=hooks[:place].count(hook))
            if hook_run.is_gate:
                self._enter_gate(hook_run, turn or self._opened)
            if hook_run.status == "running":
                task = self._start(hook_run)
                if hook_run.hook.mode == "auto":
                    await asyncio.shield(task)
            if stop := hook_run.stop:
                raise Halt.of(stop)

    def carry_on(self) -> None:
        """Takes up what earlier runs left. A gate is left to the work that it guards."""
        for hook_run in self._hook_runs.values():
            adoptable = hook_run.job and job_folder(self._target.home, hook_run.job).exists()
            if hook_run.status in ("running", "waiting") and not hook_run.is_gate:
                self._save(hook_run, "running")
                self._start(hook_run)
            elif hook_run.status == "left" and adoptable:
                self._start(hook_run)
            elif hook_run.status == "asked":
                self._ask(hook_run)
        self.take_answers()
        try:
            settle_lessons(self._target.home)  # in case `approve` could not
        except BadInput as fault:
            self._shop.journal.write("", "note", str(fault))

    def take_answers(self) -> None:
        for hook_run in self._hook_runs.values():
            if hook_run.status == "asked" and (reply := self._shop.inbox.reply_to(hook_run.id)):
                if reply.approved:
                    self._save(hook_run, "running")
                    self._start(hook_run)
                else:
                    self._end(hook_run, HookResult("skipped", "rejected by a person"))
                self._shop.inbox.remove(hook_run.id)

    @property
    def busy(self) -> bool:
        """Whether some hook needs this process. A background command that has started does not."""
        return not all(
            hook_run.hook.mode == "background" and self._performer.can_be_left(hook_run)
            for hook_run in self._under_way()
        )

    async def finish(self) -> None:
        """The last thing that a run does."""
        self.take_answers()
        await self._until_idle()
        if tasks := self._unfinished_tasks():
            await asyncio.wait(tasks, timeout=_GRACE)
        await self._until_idle()  # a person may have approved one meanwhile
        for hook_run in self._under_way():
            self._save(hook_run, "left")

    async def stop(self) -> None:
        """For `cancel`. What it cuts short is done again if the run is carried on."""
        await self.close()
        if any(hook_run.status in ("running", "left") for hook_run in self._hook_runs.values()):
            await self._performer.stop_commands()

    async def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    @cached_property
    def _performer(self) -> "HookExecutor":
        from autopilot.hooks.executor import HookExecutor  # a run without hooks never loads it

        return HookExecutor(self._shop, self._target, self._chain)

    def _hook_run(self, occasion: HookEvent, hook: Hook, *, twin: int) -> HookRun:
        """The one on record, else a new one."""
        identity = (str(self._target.run.folder), occasion.event, occasion.node, occasion.key)
        id = item_id(*identity, hook.model_dump_json(exclude_defaults=True), twin)
        if id in self._hook_runs:
            return self._hook_runs[id]
        if hook.trigger == CREATE_PR and self._target.playbook:  # a PR is made only when asked for
            hook = hook.model_copy(update={"mode": "ask_first"})
        hook_run = self._hook_runs[id] = HookRun(
            id=id, event_id=item_id(*identity), occasion=occasion, hook=hook, at=time.time()
        )
        if unmet := self._condition_error(hook_run):
            self._end(hook_run, HookResult("skipped", unmet))
        elif hook.mode == "ask_first":
            self._save(hook_run, "asked")
            self._ask(hook_run)
        else:
            self._save(hook_run, "running")
        return hook_run

    def _condition_error(self, hook_run: HookRun) -> str | None:
        condition, node = hook_run.hook.condition, hook_run.occasion.node
        records = self._target.latest_state().prs if condition else {}
        return condition_error(condition, [r for id, r in records.items() if node in ("", id)])

    def _enter_gate(self, hook_run: HookRun, turn: str) -> None:
        failed_before = hook_run.status == "failed" and hook_run.turn != turn
        hook_run.attempt += failed_before
        hook_run.turn = turn
        if failed_before or hook_run.status == "waiting":
            self._save(hook_run, "running")
        for other in self._hook_runs.values():
            same_gate = other.is_gate and other.occasion.node == hook_run.occasion.node
            unfinished = other.status in ("running", "waiting") and other.id not in self._tasks
            if same_gate and unfinished and other.event_id != hook_run.event_id:
                self._end(other, HookResult("skipped", "what it was about has changed"))

    def _ask(self, hook_run: HookRun) -> None:
        hook, shop = hook_run.hook, self._shop
        item = InboxItem(
            id=hook_run.id,
            kind="approval",
            target=self._target.name,
            run=shop.folder.name,
            node=hook_run.occasion.node,
            question=f"Run the {hook_run.name}? The work does not wait for this.",
            evidence="\n".join(filter(None, (hook.label, hook.reason, hook.context))),
        )
        if shop.inbox.ask(item) is None:
            shop.journal.write("", "note", f"the {hook_run.name} asks first: inbox item {item.id}")
            shop.notifier.tell(f"hook {item.id}", "a hook asks first", item.question)

    def _start(self, hook_run: HookRun) -> asyncio.Task[None]:
        async def see_through() -> None:
            self._end(hook_run, await self._performer.perform(hook_run))

        if hook_run.id not in self._tasks or self._tasks[hook_run.id].done():
            self._tasks[hook_run.id] = asyncio.create_task(see_through())
        return self._tasks[hook_run.id]

    async def _until_idle(self) -> None:
        while self.busy:
            await asyncio.wait(self._unfinished_tasks(), timeout=0.05)

    def _under_way(self) -> list[HookRun]:
        for id in [id for id, task in self._tasks.items() if task.done()]:
            self._tasks.pop(id).result()  # an error that nothing expects ends the run
        return [self._hook_runs[id] for id in self._tasks]

    def _unfinished_tasks(self) -> list[asyncio.Task[None]]:
        return [self._tasks[hook_run.id] for hook_run in self._under_way()]

    def _end(self, hook_run: HookRun, result: HookResult) -> None:
        detail = self._shop.outfit.project.secrets.mask(result.detail)
        self._save(hook_run, result.status, detail)
        news = ": ".join(filter(None, (hook_run.name, result.status, detail)))
        self._shop.journal.write("", "note", news)
        if result.status == "failed" and not hook_run.is_gate:
            self._shop.notifier.tell(f"hook failed {hook_run.id}", "a hook failed", news)

    def _save(self, hook_run: HookRun, status: HookStatus, detail: str = "") -> None:
        hook_run.status, hook_run.detail = status, detail
        save_hook_run(self._target.run, hook_run)
