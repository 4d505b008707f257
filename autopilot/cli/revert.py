"""The command `revert`."""

import asyncio
from collections.abc import Iterator

from autopilot.actions import reverting
from autopilot.actions.reverting import ProposedRevert
from autopilot.actions.status import overview_of
from autopilot.cli.prompts import pick
from autopilot.cli.resolve import run_named
from autopilot.cli.run import load_and_run
from autopilot.cli.terminal import ExitStatus, is_interactive, say
from autopilot.cli.wizard import abortable, cancelled, needs_person
from autopilot.core.problems import InfrastructureError
from autopilot.core.stops import Halt
from autopilot.core.text import listed, one_line
from autopilot.runs.report import report_lines
from autopilot.runs.run_spec import RunOptions

_MAX_LINES = 40


def revert(
    plan: str, id: str | None = None, /, *, yes: bool = False, no_merge: bool = False
) -> int:
    """Take back a merged PR and its dependants, or a whole plan, by one PR that passes the checks.

    Example: `autopilot revert export pr2`

    Args:
        plan: A plan folder, or a unique part of its name.
        id: The PR's id. Without it, all of the plan that has merged.
        yes: Do not ask first.
        no_merge: Stop when the revert's PR is ready, for you to merge.
    """
    target = run_named(plan)
    if not (run := reverting.unfinished_revert(target, id)):
        if reverting.reverted_already(target, id):
            say(f"That is reverted already. See: autopilot status {target.handle}")
            return ExitStatus.OK
        with abortable():
            proposed = asyncio.run(reverting.propose(target, id))
            say(*_preview(proposed, held=proposed.held or no_merge), "")
            if not (yes or is_interactive()):
                raise needs_person("There is no terminal to ask in; pass --yes to revert.")
            if not yes and pick("Revert that?", ("yes", "no"), "no") == "no":
                raise cancelled()
        try:
            run = asyncio.run(reverting.begin(proposed, no_merge=no_merge))
        except Halt as halt:
            raise InfrastructureError(str(halt)) from None
    status = load_and_run(run, run.resume_options.combined(RunOptions(no_merge=no_merge)))
    if status == ExitStatus.OK:
        say("", *report_lines(overview_of(target)))
    return status


def _preview(proposed: ProposedRevert, *, held: bool) -> Iterator[str]:
    survey, base = proposed.survey, proposed.project.base_branch
    yield f"To be reverted on {base}, of {one_line(proposed.plan.name)}:"
    for pr in survey.prs:
        commits = listed([commit[:8] for commit in pr.commits])
        why = "" if proposed.id in (None, pr.id) else f"; it depends on {proposed.id}"
        yield f"  {pr.name} {one_line(pr.title)} ({commits or f'gone from {base} already'}{why})"
    files = [f"{p} (conflict, for an agent)" if p in survey.conflicts else p for p in survey.files]
    yield from _section("Files", files)
    yield from _section("Later work on those files, which is to stay", survey.later)
    if survey.waiting:
        yield f"Not merged, and skipped since they depend on that: {listed(survey.waiting)}"
    if proposed.cancels_the_plan:
        yield "The plan has not finished, and will be cancelled. Its agents' edits are kept."
    if not survey.files:
        yield f"None of it is left on {base}, so only the plan changes."
    elif held:
        yield "Its PR will wait for you to merge or approve it."
    if proposed.run.path.exists():
        yield f"This continues {proposed.run.handle}, which was begun earlier."


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"{heading}:"
    yield from (f"  {one_line(line)}" for line in lines[:_MAX_LINES])
    if len(lines) > _MAX_LINES:
        yield f"  and {len(lines) - _MAX_LINES:,} more"
