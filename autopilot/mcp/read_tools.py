"""The four tools that only read. Their docstrings are their descriptions."""

import time
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from pydantic import Field

from autopilot.actions.loading import load
from autopilot.actions.playbooks import validate_playbook
from autopilot.actions.schedules import list_schedules
from autopilot.actions.status import overview_of, overviews
from autopilot.config.validation_errors import quoted, suggest
from autopilot.core.base import parse_duration
from autopilot.core.graph import waves
from autopilot.core.plan import Plan, Pr
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.jobs.journal import read_journal
from autopilot.mcp import results as r
from autopilot.mcp import views
from autopilot.mcp.repository import RepoScope
from autopilot.mcp.truncation import SizeBudget, first_lines
from autopilot.plans.loading import read_plan_of
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import playbook_files, resolve_variables
from autopilot.runs.inbox import Inbox
from autopilot.runs.logs import JobLog, job_logs
from autopilot.runs.report import Overview
from autopilot.scheduler.locks import is_scheduler_running

_LIST_SIZE = 10_000  # characters; a whole result has at most three times as many
_SHORT_EVIDENCE, _LONG_EVIDENCE = 500, 4_000
_MAX_NAMES = 50

PlanName = Annotated[
    str, Field(description="A plan's path, a unique part of its name, a spec, or a playbook's run")
]
Variables = Annotated[dict[str, str] | None, Field(description="For a playbook")]
Offset = Annotated[int, Field(ge=0, description="Skip this many PRs of a large plan")]


@dataclass
class ReadTools:
    repo: RepoScope

    def autopilot_list(
        self,
        matching: Annotated[str, Field(description="Only entries that contain this text")] = "",
    ) -> r.Listing:
        """List this repository's plans, playbooks, playbook runs and schedules."""
        home = self.repo.home
        found, playbooks = _active_first(overviews(home)), playbook_files(home.checkout)
        lists: dict[str, list[Any]] = {
            "schedules": [views.schedule_line(each) for each in list_schedules(home)],
            "playbooks": [
                views.playbook_line(*each, home.checkout) for each in sorted(playbooks.items())
            ],
            "plans": [views.plan_line(o) for o in found if o.run.kind == "plan"],
            "playbook_runs": [views.plan_line(o) for o in found if o.run.kind == "playbook"],
        }
        budget = SizeBudget(**dict.fromkeys(lists, 3 * _LIST_SIZE // len(lists)))
        for name, lines in lists.items():
            lists[name] = budget.take(name, (line for line in lines if _contains(line, matching)))
        return r.Listing(**lists, time_is_kept=is_scheduler_running(), omitted=budget.omitted)

    def autopilot_status(
        self,
        plan: PlanName | None = None,
        since: Annotated[
            str | None, Field(description="Only plans that have changed within this time, like 12h")
        ] = None,
        offset: Offset = 0,
    ) -> r.Status:
        """Show the status of one plan or of all: requirements, PRs, and what waits for a person."""
        home = self.repo.home
        waiting = Inbox(home).waiting()
        if plan is None:
            found = _active_first(overviews(home))
        else:
            found = [overview_of(self.repo.target(plan))]
            waiting = [item for item in waiting if item.run == found[0].run.folder.name]
        if since is not None:
            try:
                cutoff = time.time() - parse_duration(since)
            except ValueError as error:
                raise BadInput(f"`since`: {error}") from None
            found = [each for each in found if each.running or each.moved_at >= cutoff]

        budget = SizeBudget(inbox=_LIST_SIZE, plans=_LIST_SIZE // 2, prs=3 * _LIST_SIZE // 2)
        limit = _LONG_EVIDENCE if plan else _SHORT_EVIDENCE
        inbox = budget.take("inbox", (views.question(item, limit) for item in waiting))
        plans = budget.take("plans", map(views.plan_detail, found))
        for shown, overview in zip(plans, found, strict=False):
            if not offset:
                views.add_delivery(shown, overview, budget)
            ids = list(overview.state.prs)[offset:]
            shown.prs = budget.take("prs", (views.pr_detail(overview, id) for id in ids))
        return r.Status(plans=plans, inbox=inbox, omitted=budget.omitted)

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
        found = self.repo.target(target)
        if pr and pr not in (known := overview_of(found).state.nodes):
            raise BadInput(f"{found.path.name} has no PR {quoted(pr)}; {suggest(pr, known)}")
        events = [
            r.EventLine(at=views.iso_time(e.at), node=e.node, kind=e.kind, text=e.text)
            for e in read_journal(found.folder)
            if e.kind not in ("job", "rest") and (not pr or e.node == pr)
        ]
        logs = job_logs(found, pr or None)
        jobs = [
            r.JobLine(number=n, at=views.iso_time(log.at), node=log.node, label=log.label)
            for n, log in enumerate(logs, 1)
        ]
        budget = SizeBudget(events=_LIST_SIZE, jobs=_LIST_SIZE)
        return r.History(
            events=budget.take("events", reversed(events))[::-1],
            jobs=budget.take("jobs", reversed(jobs))[::-1],
            log=_log(logs, job or len(logs), log_end) if logs or job else None,
            omitted=budget.omitted,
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
        if file := self.repo.playbook(path):
            parsed = validate_playbook(file, self.repo.home.checkout)
            if parsed.playbook and variables is not None:
                with collecting(parsed.problems):
                    resolve_variables(parsed.playbook, variables)
            return _validation(parsed.playbook, parsed.problems, offset)
        if variables:
            raise BadInput(f"`variables` are for playbooks, and {quoted(path)} is not one")
        run = self.repo.target(path)
        try:
            loaded = await load(run)
        except BadInput as error:  # bad settings do not stop the plan from being shown
            return _validation(read_plan_of(run).plan, error.problems, offset)
        plan = loaded.definition if isinstance(loaded.definition, Plan) else None
        return _validation(plan, loaded.warnings, offset)


def _active_first(found: list[Overview]) -> list[Overview]:
    newest = reversed(found)
    return sorted(newest, key=lambda each: (not each.running, each.state.status == "done"))


def _contains(line: Any, text: str) -> bool:
    return any(text.lower() in value.lower() for _, value in line if isinstance(value, str))


def _log(logs: list[JobLog], number: int, end: int | None) -> r.Log:
    if number > len(logs):
        raise BadInput(f"there is no job {number}, only {len(logs)}. Take a number from `jobs`")
    text = logs[number - 1].read()[:end]
    start = max(len(text) - _LIST_SIZE, 0)
    return r.Log(job=number, text=text[start:], start=start)


def _validation(
    parsed: Plan | Playbook | None, problems: list[Problem], offset: int
) -> r.Validation:
    prs = list(parsed.prs.values()) if isinstance(parsed, Plan) else []
    ordered = parsed.prs_for_ordering if isinstance(parsed, Plan) else []
    order = waves(parsed.tasks) if isinstance(parsed, Playbook) else waves(ordered)
    errors_first = sorted(problems, key=lambda problem: problem.level)
    budget = SizeBudget(problems=_LIST_SIZE, waves=_LIST_SIZE // 2, prs=3 * _LIST_SIZE // 2)
    asked = _parsed_requirements(parsed) if isinstance(parsed, Plan) and not offset else []
    requirements = budget.take("prs", asked, most=_LIST_SIZE // 2)
    shown = budget.take("prs", map(_parsed_pr, prs[offset:]))
    return r.Validation(
        ok=parsed is not None and not errors(problems),
        problems=budget.take("problems", (r.ProblemLine(**asdict(each)) for each in errors_first)),
        waves=budget.take("waves", (first_lines(wave, _MAX_NAMES) for wave in order)),
        prs={pr.id: each for pr, each in zip(prs[offset:], shown, strict=False)},
        requirements=requirements,
        omitted=budget.omitted,
    )


def _parsed_requirements(plan: Plan) -> list[r.ParsedRequirement]:
    return [
        r.ParsedRequirement(**dict(each), prs=first_lines(plan.covering(each.id), _MAX_NAMES))
        for each in plan.requirements
    ]


def _parsed_pr(pr: Pr) -> r.ParsedPr:
    budget = SizeBudget(criteria=_LIST_SIZE)
    criteria = (r.CriterionLine(id=c.id, type=c.type, text=c.text) for c in pr.criteria)
    return r.ParsedPr(
        files=None if pr.files is None else first_lines(pr.files, _MAX_NAMES),
        criteria=budget.take("criteria", criteria),
        omitted=budget.omitted,
    )
