"""The one way to start a run, and requests to one: retry, skip, cancel and amend."""

import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from autopilot.actions.issue_progress import showing_on_issue
from autopilot.actions.loading import LoadedRun, load
from autopilot.actions.playbook_issue import with_issue_text
from autopilot.actions.wiring import connect
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.state import NodeState
from autopilot.engine.context import RunContext, open_context
from autopilot.engine.loop import Engine
from autopilot.engine.run_state import RunState
from autopilot.engine.workflow import Workflow
from autopilot.forges.forge import Forge
from autopilot.hooks.listener import HookListener
from autopilot.hooks.report import overview_with_hooks
from autopilot.hooks.store import started_by_hooks
from autopilot.jobs.job import Runner
from autopilot.jobs.journal import Event, OnEvent
from autopilot.plans.watcher import PlanWatcher
from autopilot.plans.workflow import PlanWorkflow
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.runs.control import Control, Request, send, take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.report import notification_lines
from autopilot.runs.run_spec import Ending, RunOptions, RunSpec
from autopilot.runs.store import Store
from autopilot.scheduler.sleep_inhibitor import keeping_awake


async def start_run(
    loaded: LoadedRun,
    options: RunOptions,
    on_event: OnEvent | None = None,
    *,
    unattended: bool = False,
    wait: bool = False,
) -> Ending:
    """A person's options replace those that the run has stored. `unattended` ones add to them.

    Raises AlreadyRunning.
    """
    async with (
        connect(loaded.project) as (forge, runner),
        _listening(loaded, forge, on_event),
    ):
        with take_control(loaded.run) as control, control.stopping_on_signals(), keeping_awake():
            if not unattended:
                clear_refused_logins()
            if earlier := loaded.run.spec():
                if unattended:
                    options = earlier.unattended_options(options, time.time())
                elif earlier.options.no_merge and not options.no_merge:
                    _pass_on_lifted_hold(loaded.run)
            ending = await _run(
                loaded,
                forge,
                runner,
                control,
                options,
                on_event,
                wait=wait,
                attended=not unattended,
            )
            await _pass_on_cancel(loaded.run, control)
            return ending


def _listening(
    loaded: LoadedRun, forge: Forge, on_event: OnEvent | None
) -> AbstractAsyncContextManager[None]:
    if not forge.hosted:
        return nullcontext()
    from autopilot.actions.comments.listening import listening  # which sends requests through here

    return listening(loaded.project, forge, loaded.run, on_event)


async def start_for_hook(
    parent: RunContext, run: PlaybookRun, config: PlaybookRunConfig, options: RunOptions
) -> Ending:
    """Inside the process of the run whose hook it is, with that run's base and settings."""

    def on_event(event: Event) -> None:
        if parent.journal.on_event:
            node = "/".join(filter(None, (config.playbook.name, event.node)))
            parent.journal.on_event(replace(event, node=node))

    loaded = LoadedRun(run, config, parent, [])
    with take_control(run, timeout=0) as control:
        control.has_deadline = False  # the parent's stops both, and leaves the hook to be resumed
        if earlier := run.spec():
            options.no_merge |= earlier.options.no_merge
        return await _run(loaded, parent.forge, parent.runner, control, options, on_event)


async def send_request(run: RunRef, request: Request) -> str:
    """Whether or not it is running. Returns what to tell the user."""
    if request.action == "cancel" and not run.running and not run.spec():
        return "It has not been started."

    async def serve_alone(control: Control) -> None:
        loaded = await load(run, runs_agents=False)
        workflow, store = loaded.as_it_last_ran().open(run.resume_options)
        async with (
            connect(loaded.project, offline=True) as (forge, runner),
            open_context(loaded.project, forge, runner, run, run.jobs_name(store.state)) as ctx,
        ):
            state = _state(ctx, workflow, store)
            async with showing_on_issue(ctx, state) as end:
                end.ending = await Engine(ctx, state, control).serve_alone()
        spec = run.spec()
        if spec and spec.ending not in ("cancelled", "done"):  # a request does not undo a `cancel`
            run.end(spec, end.to_store)
        await _pass_on_cancel(run, control)

    return await send(run, request, serve_alone)


async def _run(
    loaded: LoadedRun,
    forge: Forge,
    runner: Runner,
    control: Control,
    options: RunOptions,
    on_event: OnEvent | None,
    *,
    wait: bool = False,
    attended: bool = False,
) -> Ending:
    loaded = await with_issue_text(loaded, on_event)
    run, project, definition = loaded.run, loaded.project, loaded.definition
    workflow, store = loaded.as_it_last_ran().open(options)
    spec = RunSpec(
        kind=run.kind,
        target=run.name,
        source=definition.file if isinstance(definition, PlaybookRunConfig) else None,
        options=options,
        **project.origin.model_dump(),
    )
    if not loaded.from_own_copy:
        workflow.save()
    run.save(spec)  # last: whoever finds it may restart the run, and needs the rest for that
    name = run.jobs_name(store.state)
    async with open_context(project, forge, runner, run, name, on_event, options) as ctx:
        ctx = replace(ctx, attended=attended)
        state = _state(ctx, workflow, store)
        async with showing_on_issue(ctx, state) as end:
            ending = end.ending = await Engine(ctx, state, control).run(wait=wait)
        workflow = state.workflow  # it may have been amended
        if ending == "done":
            workflow.finish(ctx)
        if ending in ("done", "blocked"):
            steps = sum(record.seq for record in store.state.nodes.values())
            summary = "\n".join(notification_lines(overview_with_hooks(run, store.state)))
            ctx.notifier.tell(f"finished {steps}", f"{workflow.graph.name} is {ending}", summary)
    run.end(spec, end.to_store)
    return ending


def _state(ctx: RunContext, workflow: Workflow, store: Store) -> RunState:
    issue = workflow.plan.issue if isinstance(workflow, PlanWorkflow) else None
    ctx.notifier.place_of = lambda id: store.records.get(id, NodeState()).url or issue
    hooks = HookListener(ctx, workflow.graph, start_for_hook, store)
    watcher = PlanWatcher(ctx, workflow, store) if isinstance(workflow, PlanWorkflow) else None
    return RunState(ctx, store, workflow, hooks, watcher)


def _pass_on_lifted_hold(run: RunRef) -> None:
    for started in started_by_hooks(run):
        if spec := started.spec():
            spec.options.no_merge = False
            started.save(spec)


async def _pass_on_cancel(run: RunRef, control: Control) -> None:
    """To the playbooks that its hooks started, which the daemon would otherwise restart."""
    for started in started_by_hooks(run) if control.stopping == "cancel" else ():
        await send_request(started, Request(action="cancel"))
