"""Runs the commands that make shared files, such as a lock file, after a conflict in them."""

from autopilot.core import outcomes as o
from autopilot.core.base import Sha, show_duration
from autopilot.core.criteria import pipeline
from autopilot.core.refusals import CANNOT_RUN
from autopilot.core.shared_files import UNION, rule_for
from autopilot.core.state import Draft, Failure
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, tail
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.jobs.job import Command, CommitSpec, Job, JobResult
from autopilot.pipeline import commits
from autopilot.pipeline.same_work import describe_move


async def regenerate(ctx: StepContext) -> list[o.Outcome]:
    """The files stay due after a failure, so the commands run again once it is repaired."""
    start, rules = ctx.starting_point, _commands(ctx)
    files, commands = ", ".join(ctx.record.to_regenerate), list(dict.fromkeys(rules.values()))
    what = f"`{one_line(' && '.join(commands), 300)}`, which makes the shared {files},"
    result = await _run(ctx, start, commands, tuple(rules))
    if result.exit_code in CANNOT_RUN or result.ending == "unstartable":
        said = one_line(tail(result.output, 300), 300)
        raise Halt("person", f"{what} cannot run: {said}. Fix that or `shared`, then resume")
    if result.exit_code != 0:
        timeout = f"a timeout after {show_duration(ctx.settings.limits.job_timeout)}"
        why = f"exit status {result.exit_code}" if result.ending == "exited" else timeout
        return [Failure(kind="check", summary=f"{what} failed with {why}", evidence=result.output)]
    if result.commit and not result.accepted:
        # `fix` and the hooks may need `setup`, which may pass only now. So they get another go.
        draft = Draft(commit=result.commit, parents=start.parents, base=start.base, finished=True)
        return [o.Regenerated(), o.DraftSaved(draft)]
    change = await _describe(ctx, start, result.commit or start.parents[0], tuple(rules))
    if change.patch is None and ctx.record.patch:
        lost = f"Nothing is left of this PR after {what} ran on the base's version. Redo its change"
        return [Failure(kind="check", summary=lost)]
    return [o.Regenerated(), o.Rebased(change)]


def _commands(ctx: StepContext) -> dict[str, str]:
    """By file. The settings may have changed since the conflict."""
    rules = {path: rule_for(ctx.settings.shared, path) for path in ctx.record.to_regenerate}
    return {path: rule for path, rule in rules.items() if rule and rule != UNION}


async def _run(
    ctx: StepContext, start: Draft, commands: list[str], files: tuple[str, ...]
) -> JobResult:
    script = commands[0] if len(commands) == 1 else " && ".join(f"({c}\n)" for c in commands)
    message = await commits.regenerated_message(ctx, files)
    job = Job(
        id=ctx.gate_context().job_id("shared"),
        commit=start.commit,
        refs=ctx.job_refs(start.commit),
        work=Command(argv=pipeline(script), env={"AUTOPILOT_FILES": "\n".join(files)}),
        keep=CommitSpec(message=message, parents=tuple(start.parents), generated=files),
        setup="attempted",  # it may refuse a lock file that is out of date
        timeout=ctx.settings.limits.job_timeout,
    )
    finished = await ctx.dispatcher.run(job.id, lambda: job)
    if finished.cut_short or finished.result.ending == "lost":
        raise Halt("resume" if finished.cut_short else "retry", "a `shared` command was killed")
    return finished.result


async def _describe(ctx: StepContext, start: Draft, head: Sha, files: tuple[str, ...]) -> o.Change:
    if set(start.parents) <= {ctx.head, start.base}:
        return await describe_move(ctx, start.base, head, files)
    return await describe_change(ctx.repo, start.base, head)  # it holds a person's commits too
