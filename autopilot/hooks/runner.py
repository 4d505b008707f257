"""Fires the hooks of an event, each once, and keeps track of those that are running.

Cancelling a task that awaits a hook leaves the hook's job running, to be adopted.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import cached_property

from autopilot.core.hooks import Hook, HookEvent, Hooks
from autopilot.core.plan import WorkGraph
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.engine.context import RunContext
from autopilot.hooks.lessons import apply_lesson_replies
from autopilot.hooks.model import (
    CREATE_PR,
    HookResult,
    HookRun,
    HookStatus,
    all_hooks,
    condition_error,
)
from autopilot.hooks.store import read_hook_runs, save_hook_run
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder
from autopilot.jobs.journal import HOOK_HOLDS, HOOK_LETS_GO
from autopilot.jobs.spending import HOOKS
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.runs.inbox import item_id
from autopilot.runs.run_spec import Ending, RunOptions
from autopilot.storage.state_paths import folder_name

# Runs a playbook inside the run whose context it is given. Raises AlreadyRunning.
StartPlaybook = Callable[
    [RunContext, PlaybookRun, PlaybookRunConfig, RunOptions], Awaitable[Ending]
]

_COMMAND_SLOTS = 32
_GRACE = 0.5  # seconds, for a quick background command to be reported by the run that started it


class HookRunner:
    def __init__(self, ctx: RunContext, graph: WorkGraph, start_playbook: StartPlaybook) -> None:
        """Hold the run's lock."""
        self.ctx, self.graph, self.start_playbook = ctx, graph, start_playbook
        # A playbook's run stores the chain that started it, since it may be resumed by itself.
        config = ctx.run.config() if isinstance(ctx.run, PlaybookRun) else None
        self.chain = (config.chain or (config.playbook.name,)) if config else ()
        self._started_by_hook = bool(config and config.chain)
        self._hook_runs = {hook_run.id: hook_run for hook_run in read_hook_runs(ctx.run)}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._started_at = str(time.time())
        spent = sum(each.cost_usd or 0 for each in self._hook_runs.values())
        ctx.dispatcher.ledger.note_saved({HOOKS: spent})

    @cached_property
    def commands(self) -> Dispatcher:
        """Commands have slots of their own, so that one in the background holds up no PR."""
        ctx, name = self.ctx, folder_name("hooks", self.ctx.run.name)
        return Dispatcher(name, ctx.repo.home, ctx.runner, ctx.journal, slots=_COMMAND_SLOTS)

    @property
    def declared(self) -> Hooks:
        return all_hooks(self.ctx.settings.hooks, self.graph.hooks, by_hook=self._started_by_hook)

    @property
    def busy(self) -> bool:
        """Whether some hook needs this process. A background command that has started does not."""
        return not all(map(self._is_detached, self._running()))

    async def fire(self, event: HookEvent, *, step: str | None = None) -> None:
        """Returns when the `auto` hooks have ended. Before a start or a merge, raises Halt if one
        has not passed; it is tried again in another `step`, which by default is another run."""
        hooks = self.declared.get(event.name, ())
        for position, hook in enumerate(hooks):
            hook_run = self._hook_run(event, hook, repeat=hooks[:position].count(hook))
            if hook_run.is_gate:
                self._enter_gate(hook_run, step or self._started_at)
            if hook_run.status == "running":
                task = self._start(hook_run)
                if hook_run.hook.mode == "auto":
                    self.ctx.journal.write("", "rest", HOOK_HOLDS)
                    try:
                        await asyncio.shield(task)
                    finally:
                        self.ctx.journal.write("", "rest", HOOK_LETS_GO)
            if stop := hook_run.stop:
                raise Halt.of(stop)

    async def fire_alone(self, event: HookEvent) -> None:
        """For an event outside any run."""
        try:
            await self.fire(event)
            await self.finish()
        except asyncio.CancelledError:  # Ctrl-C
            await self.close(stop_jobs=True)
            raise

    def resume(self) -> None:
        """Resumes the hooks of earlier runs. A gate is resumed by the step that it guards."""
        home = self.ctx.repo.home
        for hook_run in self._hook_runs.values():
            if hook_run.status in ("running", "waiting") and not hook_run.is_gate:
                self._save(hook_run, "running")
                self._start(hook_run)
            elif hook_run.status == "left" and job_folder(home, hook_run.job or "-").exists():
                self._start(hook_run)
        self.poll()
        try:
            apply_lesson_replies(home)  # in case `approve` could not
        except BadInput as error:
            self.ctx.journal.write("", "note", str(error))

    def poll(self) -> None:
        """Asks about each `ask_first` hook, and acts on the replies."""
        for hook_run in [each for each in self._hook_runs.values() if each.status == "asked"]:
            hook = hook_run.hook
            question = f"Run the {hook_run.name}? The work does not wait for this."
            evidence = "\n".join(filter(None, (hook.label, hook.reason, hook.context)))
            about = {"node": hook_run.event.node, "evidence": evidence}
            item = self.ctx.run.question(hook_run.id, "approval", question, **about)
            if not (reply := self.ctx.inbox.ask(item)):
                continue
            if reply.approved:
                self._save(hook_run, "running")
                self._start(hook_run)
            else:
                self._end(hook_run, HookResult("skipped", "rejected by a person"))
            self.ctx.inbox.close(item.id)

    async def finish(self) -> None:
        """The last thing that a run does."""
        self.poll()
        await self._until_idle()
        if tasks := self._unfinished_tasks():
            await asyncio.wait(tasks, timeout=_GRACE)
        await self._until_idle()  # a person may have approved one meanwhile
        for hook_run in self._running():
            self._save(hook_run, "left")

    async def close(self, *, stop_jobs: bool) -> None:
        """A command that `stop_jobs` interrupts is run again when the run resumes."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        statuses = {hook_run.status for hook_run in self._hook_runs.values()}
        if stop_jobs and statuses & {"running", "left"}:
            await self.commands.stop()

    def _is_detached(self, hook_run: HookRun) -> bool:
        """Whether it is a background command that its supervisor will finish without us."""
        if hook_run.hook.mode != "background" or not hook_run.job:
            return False
        return (job_folder(self.ctx.repo.home, hook_run.job) / "work.started").exists()

    def _hook_run(self, event: HookEvent, hook: Hook, *, repeat: int) -> HookRun:
        """The stored one, else a new one."""
        identity = (str(self.ctx.run.folder), event.name, event.node, event.key)
        id = item_id(*identity, hook.model_dump_json(exclude_defaults=True), repeat)
        if id in self._hook_runs:
            return self._hook_runs[id]
        if hook.trigger == CREATE_PR and isinstance(self.ctx.run, PlaybookRun):
            hook = hook.model_copy(update={"mode": "ask_first"})  # a PR is made only when asked for
        hook_run = self._hook_runs[id] = HookRun(
            id=id, event_id=item_id(*identity), event=event, hook=hook, at=time.time()
        )
        records = self.ctx.run.latest_state().nodes if hook.condition else {}
        concerned = [record for node, record in records.items() if event.node in ("", node)]
        if unmet := condition_error(hook.condition, concerned):
            self._end(hook_run, HookResult("skipped", unmet))
        elif hook.mode == "ask_first":
            self._save(hook_run, "asked")
            self.poll()
            self.ctx.journal.write("", "note", f"the {hook_run.name} asks first: inbox item {id}")
        else:
            self._save(hook_run, "running")
        return hook_run

    def _enter_gate(self, hook_run: HookRun, step: str) -> None:
        failed_before = hook_run.status == "failed" and hook_run.step != step
        hook_run.attempt += failed_before
        hook_run.step = step
        if failed_before or hook_run.status == "waiting":
            self._save(hook_run, "running")
        for other in self._hook_runs.values():
            same_gate = other.is_gate and other.event.node == hook_run.event.node
            unfinished = other.status in ("running", "waiting") and other.id not in self._tasks
            if same_gate and unfinished and other.event_id != hook_run.event_id:
                self._end(other, HookResult("skipped", "what it was about has changed"))

    def _start(self, hook_run: HookRun) -> asyncio.Task[None]:
        from autopilot.hooks.executor import execute  # a run without hooks never loads it

        async def run_to_end() -> None:
            self._end(hook_run, await execute(self, hook_run))

        if hook_run.id not in self._tasks or self._tasks[hook_run.id].done():
            self._tasks[hook_run.id] = asyncio.create_task(run_to_end())
        return self._tasks[hook_run.id]

    async def _until_idle(self) -> None:
        while self.busy:
            await asyncio.wait(self._unfinished_tasks(), timeout=0.05)

    def _running(self) -> list[HookRun]:
        for id in [id for id, task in self._tasks.items() if task.done()]:
            self._tasks.pop(id).result()  # an unexpected error ends the run
        return [self._hook_runs[id] for id in self._tasks]

    def _unfinished_tasks(self) -> list[asyncio.Task[None]]:
        return [self._tasks[hook_run.id] for hook_run in self._running()]

    def _end(self, hook_run: HookRun, result: HookResult) -> None:
        detail = self.ctx.secrets.mask(result.detail)
        self._save(hook_run, result.status, detail)
        message = ": ".join(filter(None, (hook_run.name, result.status, detail)))
        self.ctx.journal.write("", "note", message)
        if result.status == "failed" and not hook_run.is_gate:
            self.ctx.notifier.tell(f"hook failed {hook_run.id}", "a hook failed", message)

    def _save(self, hook_run: HookRun, status: HookStatus, detail: str = "") -> None:
        hook_run.status, hook_run.detail = status, detail
        save_hook_run(self.ctx.run, hook_run)
