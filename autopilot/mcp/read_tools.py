"""The four tools that only look. Their docstrings are their descriptions."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from autopilot.actions import playbooks
from autopilot.actions.loading import load
from autopilot.actions.schedules import list_schedules
from autopilot.actions.status import overview_of, overviews
from autopilot.config.validation_errors import quoted, suggest
from autopilot.core.base import parse_duration
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.jobs.journal import read_journal
from autopilot.mcp import results as r
from autopilot.mcp import views
from autopilot.mcp.repository import RepoScope
from autopilot.mcp.truncation import SizeBudget, first_lines
from autopilot.plans.loading import read_plan_of
from autopilot.plans.reader import PlanParseResult, validation_json
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox
from autopilot.runs.logs import JobLog, job_logs
from autopilot.runs.report import Overview
from autopilot.scheduler.locks import is_scheduler_running

_ROOM = 10_000  # a result has three such shares at most
_EVIDENCE_IN_BRIEF, _EVIDENCE = 500, 4_000
_MOST_NAMES = 50

PlanName = Annotated[
    str, Field(description="A plan's path, a unique part of its name, a spec, or a playbook's run")
]
Variables = Annotated[dict[str, str] | None, Field(description="For a playbook")]
Offset = Annotated[int, Field(ge=0, description="Pass over this many PRs of a large plan")]


@dataclass
class ReadTools:
    served: RepoScope

    def autopilot_list(
        self,
        matching: Annotated[str, Field(description="Only entries that hold this text")] = "",
    ) -> r.Listing:
        """List this repository's plans, playbooks, playbook runs and schedules."""
        home = self.served.home
        found = _most_pressing_first(overviews(home))
        lists: dict[str, list[Any]] = {
            "schedules": [views.schedule_line(each) for each in list_schedules(home)],
            "playbooks": [
                r.PlaybookLine(**vars(each) | {"path": self.served.shown(each.path)})
                for each in playbooks.list_playbooks(home.checkout)
            ],
            "plans": [views.plan_line(each) for each in found if each.run.kind == "plan"],
            "playbook_runs": [
                views.plan_line(each) for each in found if each.run.kind == "playbook"
            ],
        }
        omitted = 0
        for name, lines in lists.items():
            room = SizeBudget(3 * _ROOM // len(lists))
            lists[name] = room.take(line for line in lines if _holds(line, matching))
            omitted += room.omitted
        return r.Listing(**lists, time_is_kept=is_scheduler_running(), omitted=omitted)

    def autopilot_status(
        self,
        plan: PlanName | None = None,
        since: Annotated[
            str | None, Field(description="Only plans that have moved in this long, like 12h")
        ] = None,
        offset: Offset = 0,
    ) -> r.Status:
        """Show how a plan stands, or all of them, PR by PR, and what waits for a person."""
        home = self.served.home
        waiting = Inbox(home).waiting()
        if plan is None:
            found = _most_pressing_first(overviews(home))
        else:
            found = [overview_of(self.served.target(plan))]
            waiting = [item for item in waiting if item.run == found[0].run.folder.name]
        if since is not None:
            cutoff = time.time() - _duration(since)
            found = [each for each in found if each.running or each.moved_at >= cutoff]

        for_inbox, for_plans, for_prs = (
            SizeBudget(_ROOM),
            SizeBudget(_ROOM // 2),
            SizeBudget(3 * _ROOM // 2),
        )
        limit = _EVIDENCE if plan else _EVIDENCE_IN_BRIEF
        inbox = for_inbox.take(views.question(item, limit) for item in waiting)
        plans = for_plans.take(map(views.plan_standing, found))
        for shown, overview in zip(plans, found, strict=False):
            ids = list(overview.state.prs)[offset:]
            shown.prs = for_prs.take(views.pr_standing(overview, id) for id in ids)
        omitted = for_inbox.omitted + for_plans.omitted + for_prs.omitted
        return r.Status(plans=plans, inbox=inbox, omitted=omitted)

    def autopilot_history(
        self,
        target: PlanName,
        pr: Annotated[str | None, Field(description="Only this PR or task")] = None,
        job: Annotated[
            int | None, Field(ge=1, description="Whose log to show. Default: the latest")
        ] = None,
        log_end: Annotated[
            int | None, Field(ge=0, description="Show the log up to this character")
        ] = None,
    ) -> r.History:
        """Read a run's timeline, its numbered jobs (agents and checks), and the end of one's log.

        Job numbers count within the chosen `pr`, so pass the same one when you ask for a job.
        """
        found = self.served.target(target)
        if pr and pr not in (known := overview_of(found).state.prs):
            raise BadInput(f"{found.path.name} has no PR {quoted(pr)}; {suggest(pr, known)}")
        events = [
            r.EventLine(at=views.moment(e.at), node=e.node, kind=e.kind, text=e.text)
            for e in read_journal(found.folder)
            if e.kind not in ("job", "rest") and (not pr or e.node == pr)
        ]
        logs = job_logs(found, pr or None)
        jobs = [
            r.JobLine(number=n, at=views.moment(log.at), node=log.node, label=log.label)
            for n, log in enumerate(logs, 1)
        ]
        for_events, for_jobs = SizeBudget(_ROOM), SizeBudget(_ROOM)
        return r.History(
            events=for_events.take(reversed(events))[::-1],
            jobs=for_jobs.take(reversed(jobs))[::-1],
            log=_log(logs, job or len(logs), log_end) if logs or job else None,
            omitted=for_events.omitted + for_jobs.omitted,
        )

    async def autopilot_validate(
        self,
        path: Annotated[str, Field(description="A plan, a lone spec or a playbook; or its name")],
        variables: Variables = None,
        offset: Offset = 0,
    ) -> r.Validation:
        """Check a plan, spec or playbook, and show how it was read. Runs none of its commands.

        A plan is also checked against the settings and this machine, as a run would check it.
        """
        if playbook := self.served.playbook(path):
            document = _playbook_document(playbook, self.served.home.checkout, variables)
        elif variables:
            raise BadInput(f"`variables` are for playbooks, and {quoted(path)} is not one")
        else:
            document = await _plan_document(self.served.target(path))
        return _validation(document, offset)


def _most_pressing_first(found: list[Overview]) -> list[Overview]:
    newest = reversed(found)
    return sorted(newest, key=lambda each: (not each.running, each.state.status == "done"))


def _holds(line: Any, text: str) -> bool:
    return any(text.lower() in value.lower() for _, value in line if isinstance(value, str))


def _duration(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise BadInput(f"`since`: {error}") from None


def _log(logs: list[JobLog], number: int, end: int | None) -> r.Log:
    if number > len(logs):
        raise BadInput(f"there is no job {number}, only {len(logs)}. Take a number from `jobs`")
    text = logs[number - 1].read()[:end]
    start = max(len(text) - _ROOM, 0)
    return r.Log(job=number, text=text[start:], start=start)


async def _plan_document(target: RunRef) -> dict[str, Any]:
    try:
        loaded = await load(target)
    except BadInput as fault:
        # Faulty settings do not stop the plan from being shown as it was read.
        return validation_json(PlanParseResult(read_plan_of(target).plan, fault.problems)) | {
            "ok": False
        }
    plan = loaded.definition if isinstance(loaded.definition, Plan) else None
    return validation_json(PlanParseResult(plan, loaded.warnings))


def _playbook_document(
    path: Path, checkout: Path, variables: dict[str, str] | None
) -> dict[str, Any]:
    document = playbooks.playbook_validation_json(path, checkout)
    if document["ok"] and variables is not None:
        try:
            playbooks.check_playbook(path, checkout, variables)
        except BadInput as fault:
            document["ok"] = False
            document["problems"] += map(asdict, fault.problems)
    return document


def _validation(document: dict[str, Any], offset: int) -> r.Validation:
    faults = sorted((r.Fault(**each) for each in document["problems"]), key=lambda f: f.level)
    ids = list(document.get("prs", {}))[offset:]
    for_faults, for_waves, for_prs = (
        SizeBudget(_ROOM),
        SizeBudget(_ROOM // 2),
        SizeBudget(3 * _ROOM // 2),
    )
    readings = for_prs.take(_pr_reading(**document["prs"][id]) for id in ids)
    waves = for_waves.take(r.Wave(first_lines(wave, _MOST_NAMES)) for wave in document["waves"])
    return r.Validation(
        ok=document["ok"],
        problems=for_faults.take(faults),
        waves=[wave.root for wave in waves],
        prs=dict(zip(ids, readings, strict=False)),
        omitted=for_faults.omitted + for_waves.omitted + for_prs.omitted,
    )


def _pr_reading(files: list[str] | None, criteria: list[dict[str, Any]]) -> r.PrReading:
    room = SizeBudget(_ROOM)
    return r.PrReading(
        files=files and first_lines(files, _MOST_NAMES),
        criteria=room.take(r.CriterionLine(**each) for each in criteria),
        omitted=room.omitted,
    )
