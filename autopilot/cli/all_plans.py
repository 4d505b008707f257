"""What `status --all` and `report --all` print."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any

from autopilot.actions.all_plans import PlanIn, Survey, Urgency, survey
from autopilot.actions.label_status import label_schedule_lines
from autopilot.actions.repositories import KnownRepository, repositories
from autopilot.actions.status import files_set_aside, status_document
from autopilot.cli.resolve import here_if_any
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.core.text import one_line
from autopilot.runs.delivery_report import invalid_edit_lines, ways_on
from autopilot.runs.printed_commands import for_repository
from autopilot.runs.report import needs_attention, node_heading, situation

_HEADINGS = {
    Urgency.RUNNING: "Running",
    Urgency.DONE: "Done",
    Urgency.NOT_STARTED: "Not started",
    Urgency.DISMISSED: "Dismissed",
}
NO_PLANS = "There are no plans in any repository. In one, make one with `autopilot plan TODO`."


def every_repository(plan: str | None = None) -> list[KnownRepository]:
    if plan:
        raise BadInput(f"--all is for every plan. Leave out either it or {plan!r}")
    return repositories(here_if_any())


def status_of_all(plan: str | None, *, json: bool) -> None:
    found = survey(every_repository(plan), brief=not json)
    present = found.repositories
    for file in (file for each in present for file in files_set_aside(each.home)):
        say_stderr(f"{file}: warning: a damaged file was set aside here; delete it")
    if json:
        say_stderr(*found.problems)
        say_json([status_document(each.overview) | place(each.repository) for each in found.plans])
        return
    labels = [_about(each, [line]) for each in present for line in label_schedule_lines(each.home)]
    lines = [*survey_lines(found, _status_lines), *labels]
    say(*lines or [NO_PLANS], *found.problems)


def place(repository: KnownRepository) -> dict[str, Any]:
    """What `--all` adds to each object of `--json`."""
    return {"repository": str(repository.home.checkout)}


def survey_lines(
    found: Survey, lines_of: Callable[[PlanIn], list[str]], *, all_is_shown: bool = True
) -> Iterator[str]:
    urgent = [each for each in found.plans if each.needs_person]
    if urgent or found.other_items:
        yield "Needs you"
    elif found.plans and all_is_shown:
        yield "Nothing needs you."
    yield from item_lines(found)
    yield from (_about(each.repository, lines_of(each)) for each in urgent)
    for urgency, plans in groupby(found.plans[len(urgent) :], key=lambda each: each.urgency):
        yield from ("", _HEADINGS[urgency])
        yield from (_about(each.repository, lines_of(each)) for each in plans)
        for (repository, kind), count in found.unread.items():
            if kind == urgency:
                yield _about(repository, [f"and {count} more: autopilot status"])


def item_lines(found: Survey) -> Iterator[str]:
    for repository, item in found.other_items:
        subject = " ".join(filter(None, (item.target, item.node)))
        lines = [f"{subject}: {one_line(item.question)}", f"  next: autopilot inbox {item.id}"]
        yield _about(repository, lines)


def _status_lines(plan: PlanIn) -> list[str]:
    """Its headline, and only that part of its report which asks something of a person."""
    overview, state = plan.overview, plan.overview.state
    lines = [overview.headline]
    if not plan.needs_person:
        return lines
    lines += [*(f"  {one_line(each, 800)}" for each in overview.errors), *invalid_edit_lines(state)]
    for id in overview.shown:
        if needs_attention(overview, id):
            lines.append(f"  {node_heading(overview, id)}")
            lines += [f"      {detail}" for detail in situation(overview, id)]
    lines += [f"  {why}: {command}" for why, command in ways_on(state, overview.run.handle).items()]
    return lines + ([f"Resume with: {command}"] if (command := overview.resume_command) else [])


def _about(repository: KnownRepository, lines: Iterable[str]) -> str:
    return f"[{repository.name}] " + for_repository("\n".join(lines), repository.home.checkout)
