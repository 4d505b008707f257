"""The commands `run` and `resume`."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.loading import LoadedRun, load
from autopilot.actions.lookup import unfinished_run
from autopilot.actions.runs import start_run
from autopilot.actions.status import status_document
from autopilot.cli.graph import draw_plan, draw_playbook
from autopilot.cli.progress import showing_progress
from autopilot.cli.resolve import here, run_named
from autopilot.cli.terminal import ExitStatus, is_interactive, say, say_json, say_stderr
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.hooks.report import overview_with_hooks
from autopilot.hooks.store import started_by_hooks
from autopilot.playbooks.identity import PREFIX
from autopilot.runs.control import AlreadyRunning
from autopilot.runs.identity import RunRef
from autopilot.runs.report import report_lines
from autopilot.runs.run_spec import Ending, RunOptions

EXIT_STATUSES: dict[Ending, ExitStatus] = {
    "done": ExitStatus.OK,
    "blocked": ExitStatus.BLOCKED,
    "parked": ExitStatus.NEEDS_PERSON,
    "cancelled": ExitStatus.INTERRUPTED,
    "unfinished": ExitStatus.INTERRUPTED,
}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CommonFlags:
    dry_run: bool = False
    "Show what would run, and write nothing."
    no_merge: bool = False
    "Stop each PR when it is ready, for you to merge."
    until: str | None = None
    "Stop the agents at this time, like 7am, and keep their edits."
    wait: bool = False
    "Wait for people too, instead of exiting with 3."
    json: bool = False
    "Print the final state.json, and progress on stderr."
    # From the scheduler. A schedule's --until counts from its due time, in its zone.
    unattended: Annotated[bool, Parameter(show=False)] = False
    scheduled_on: Annotated[str | None, Parameter(show=False)] = None
    due: Annotated[str | None, Parameter(show=False)] = None
    tz: Annotated[str | None, Parameter(show=False)] = None

    def options(self) -> RunOptions:
        options = RunOptions(no_merge=self.no_merge)
        if self.until is not None:
            from autopilot.scheduler.time_parsing import parse_deadline

            options.until = parse_deadline(self.until, self.tz, self.due)
        return options


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Flags(CommonFlags):
    waves: bool = False
    "Start each wave only when the one before it has finished."
    stack: bool = False
    "Start a PR before its dependencies have merged."

    def options(self) -> RunOptions:
        if self.waves and self.stack:
            raise BadInput("--waves and --stack are opposites. Give one of them")
        return super().options().combined(RunOptions(waves=self.waves, stack=self.stack))


def run(plan: str, /, *, flags: Flags | None = None) -> int:
    """Run a plan or a lone spec, or resume it.

    Example: `autopilot run docs/loops/2026-03-29_export --stack`

    Args:
        plan: A plan folder, a unique part of its name, or a spec.
    """
    flags = flags or Flags()
    if flags.scheduled_on and not plan.startswith(PREFIX):  # the checkout's branch may lack it
        target = RunRef.at(here(), Path(plan))
    else:
        target = run_named(plan)
    return load_and_run(target, flags.options(), flags)


def resume(plan: str | None = None, /, *, flags: Flags | None = None) -> int:
    """Continue the unfinished plan.

    Example: `autopilot resume`

    Args:
        plan: Needed only if several are unfinished.
    """
    return run(plan or str(unfinished_run(here()).path), flags=flags)


def load_and_run(run: RunRef, options: RunOptions, flags: CommonFlags | None = None) -> int:
    if run.kind == "playbook" and (options.waves or options.stack):
        raise BadInput("--waves and --stack are for plans. Leave them out")
    flags = flags or CommonFlags()
    return run_loaded(asyncio.run(load(run, scheduled_on=flags.scheduled_on)), options, flags)


def run_loaded(loaded: LoadedRun, options: RunOptions, flags: CommonFlags) -> int:
    run = loaded.run
    say_stderr(*map(str, loaded.warnings))
    if flags.dry_run:
        _show_dry_run(loaded, as_json=flags.json)
        return ExitStatus.OK
    try:
        if not (flags.unattended or run.running):
            options = _lift_stored_options(loaded, options)
    except (KeyboardInterrupt, EOFError):
        say("", "Interrupted. Nothing was started.")
        return ExitStatus.INTERRUPTED
    try:
        with showing_progress(run, on_stderr=flags.json) as on_event:
            starting = start_run(
                loaded, options, on_event, unattended=flags.unattended, wait=flags.wait
            )
            ending = asyncio.run(starting)
    except AlreadyRunning:
        say_stderr(f"{run.path.name} is already running. See `autopilot status`")
        return ExitStatus.ALREADY_RUNNING
    overview = overview_with_hooks(run, run.latest_state())
    say_json(status_document(overview)) if flags.json else say("", *report_lines(overview))
    if ending == "cancelled" and (spec := run.spec()) and spec.options.is_overdue(time.time()):
        (say_stderr if flags.json else say)("It stopped because --until has come.")
        return ExitStatus.NEEDS_PERSON
    return EXIT_STATUSES[ending]


def _lift_stored_options(loaded: LoadedRun, typed: RunOptions) -> RunOptions:
    """Typed options replace the stored ones, but never in silence. Lifting a hold asks first."""
    spec = loaded.run.spec()
    if spec is None or not spec.options.flags:
        return typed
    if loaded.open(typed)[1].is_over and not started_by_hooks(loaded.run):
        return typed  # no work is left for them to bear on
    if spec.options.no_merge and not typed.no_merge and is_interactive():
        from autopilot.cli.prompts import pick

        question = "Lift its --no-merge hold?"
        if pick(question, ("yes", "no"), "no") == "no":
            say("The hold stays.")
            typed = typed.combined(RunOptions(no_merge=True))
    lifted = [flag for flag in spec.options.switches if flag not in typed.switches]
    lifted += ["--until"] if spec.options.until and not typed.until else []
    for flag in lifted:
        what = "the hold on merging" if flag == "--no-merge" else "that"
        say_stderr(f"note: it was last started with {flag}; this start lifts {what}")
    return typed


def _show_dry_run(loaded: LoadedRun, *, as_json: bool) -> None:
    run, definition, project = loaded.run, loaded.definition, loaded.project
    state, settings = loaded.open(RunOptions())[1].state, project.settings
    if as_json:
        say_json(status_document(overview_with_hooks(run, state)))
        return
    word, branch = run.words.status, run.outputs().get("branch")
    begun = [f"{id} is {word(r.status)}" for id, r in state.prs.items() if r.status != "pending"]
    say(
        *(
            draw_plan(definition)
            if isinstance(definition, Plan)
            else draw_playbook(definition.playbook)
        ),
        "",
        *(["So far: " + ", ".join(begun)] if begun else []),
        f"Would {f'work on {branch}, from' if branch else 'merge into'} {project.base_branch} "
        f"on the {settings.forge.kind} forge, "
        f"{settings.max_parallel} jobs at a time, with {', '.join(settings.agents)}.",
        f"verify: {settings.verify or 'not set'}",
        "Dry run: nothing was started or written.",
    )
