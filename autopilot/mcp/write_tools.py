"""The four tools that change something. Their docstrings are their descriptions."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from autopilot.actions import runs
from autopilot.actions.launching import launch
from autopilot.actions.loading import load, load_playbook
from autopilot.actions.planning import save_proposal
from autopilot.actions.playbooks import check_playbook
from autopilot.actions.schedules import add_schedule, list_schedules, remove_schedule
from autopilot.config.validation_errors import quoted
from autopilot.core.problems import BadInput
from autopilot.mcp import approval_guards, views
from autopilot.mcp import results as r
from autopilot.mcp.amending import amend_as_given, amend_by_planner
from autopilot.mcp.read_tools import PlanName, Variables
from autopilot.mcp.repository import RepoScope
from autopilot.mcp.truncation import first_lines
from autopilot.plans.delivery.answer import AmendedPr, AmendmentAnswer
from autopilot.plans.loading import read_plan_of
from autopilot.plans.planning.proposal import Proposal, ProposedPr, ProposedRequirement
from autopilot.plans.reader import validation_json
from autopilot.runs.control import Request
from autopilot.runs.identity import RunRef
from autopilot.runs.store import Store
from autopilot.scheduler.schedules import ISSUES

_MAX_NOTES = 20

Order = Literal["default", "waves", "stack"]


class StrictPr(ProposedPr, extra="forbid"):
    """One pull request."""  # a dropped `depends` or `verification` would lose an order or a gate


class StrictRequirement(ProposedRequirement, extra="forbid"):
    """One thing that the user asks for."""


@dataclass
class WriteTools:
    repo: RepoScope
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)  # hosts make calls concurrently

    async def autopilot_save_plan(
        self,
        name: Annotated[str, Field(description="Two to four words, for the plan or the amendment")],
        prs: list[StrictPr],
        summary: str = "",
        source_todo: Annotated[
            str | None, Field(description="The todo that it implements; moved once all has merged")
        ] = None,
        requirements: Annotated[
            list[StrictRequirement] | None,
            Field(description="Every ask and constraint. Each must be in some PR's `covers`"),
        ] = None,
        amends: Annotated[
            str | None, Field(description="A plan to change, in place of saving a new one")
        ] = None,
        drop: Annotated[
            list[str] | None, Field(description="With `amends`: the ids of unmerged PRs to drop")
        ] = None,
    ) -> r.Saved:
        """Check a plan that you propose, and save it as a new folder in docs/loops. Starts no run.

        Each spec is Markdown with a `## Files to Create/Modify` list of paths in backticks, and
        `## Acceptance Criteria` bullets. A bullet like "Test command: `pytest -q`" is run; others
        go to a judge. PRs that share a file are put in order. A refusal lists every error and
        writes nothing. Saving fires the `plan_written` hooks of the user's settings, if any.

        With `requirements`, the plan is done only once the merged base meets them all. A `check`
        runs in bash at the root of that base, and only a person can change it later.

        With `amends`, give only what changes: a new id adds a PR or a requirement, and the id of an
        unmerged PR replaces its title, its spec and any other key that you give. A running plan
        builds and merges the change at once. What needs a person is refused.
        """
        if amends is not None:
            if source_todo:
                raise BadInput("an amendment keeps the plan's todo. Leave `source_todo` out")
            answer = AmendmentAnswer(
                summary=": ".join(filter(None, (name, summary))),
                requirements=requirements or (),
                prs=[AmendedPr(**pr.model_dump(exclude_unset=True)) for pr in prs],
                drop=drop or (),
            )
            return await _save_amendment(self.repo.target(amends), answer)
        if drop:
            raise BadInput("`drop` is for an amendment. Name its plan in `amends`")
        todo = str(self.repo.path(source_todo)) if source_todo else None
        proposal = Proposal(name=name, summary=summary, requirements=requirements or (), prs=prs)
        written = await save_proposal(self.repo.home.checkout, proposal, source_todo=todo)
        return r.Saved(
            plan=written.run.name,
            waves=validation_json(read_plan_of(written.run))["waves"],
            notes=first_lines([*written.notes, *written.hooks], _MAX_NOTES),
        )

    async def autopilot_start(
        self,
        target: Annotated[str, Field(description="A plan, a lone spec or a playbook; or its name")],
        no_merge: Annotated[
            bool | None,
            Field(description="Leave each merge to a person. Only the user can undo this"),
        ] = None,
        order: Annotated[
            Order | None,
            Field(description="`waves`: one wave at a time. `stack`: build on unmerged PRs"),
        ] = None,
        variables: Variables = None,
    ) -> r.Started:
        """Start or resume a run, as a process of its own, and return once it has begun.

        Its agents edit, push and merge. `no_merge`, `order` and any deadline stay as in its last
        run, unless you give them.
        """
        playbook = self.repo.playbook(target)
        found = playbook or self.repo.target(target)
        if variables and not playbook:
            raise BadInput(f"`variables` are for a playbook, and {quoted(target)} is not one")
        if (no_merge or order) and not (isinstance(found, RunRef) and found.kind == "plan"):
            raise BadInput("`no_merge` and `order` are for plans. Leave them out")
        async with self._starting:
            if isinstance(found, RunRef):
                return await _start(found, no_merge, order)
            return await self._start_playbook(found, variables or {}, no_merge)

    def autopilot_schedule(
        self,
        action: Literal["add", "remove"],
        target: Annotated[
            str | None, Field(description="To add: a plan, playbook, todo folder or issues:LABEL")
        ] = None,
        at: Annotated[str | None, Field(description="Once, like `2am` or `friday 18:00`")] = None,
        cron: Annotated[str | None, Field(description="Or repeatedly, like `0 2 * * *`")] = None,
        tz: Annotated[str | None, Field(description="Like Europe/Berlin. Default: local")] = None,
        max: Annotated[int | None, Field(ge=1, description="The most todos at each time")] = None,
        variables: Variables = None,
        id: Annotated[str | None, Field(description="To remove: from autopilot_list")] = None,
    ) -> r.Scheduled:
        """Add a schedule, whose runs edit, push and merge unattended; or remove one for good.

        A plan's scheduled run keeps the hold on merging, and the order, of its last run.
        """
        if action == "remove":
            if id is None or any((target, at, cron, tz, max, variables)):
                raise BadInput("to remove a schedule, give its `id` and nothing else")
            return self._unschedule(id)
        watches = target and target.startswith(ISSUES) and at is None  # it needs no time
        if target is None or id is not None or ((at is None) == (cron is None) and not watches):
            raise BadInput(
                "to add a schedule, give `target` and either `at` or `cron`, and no `id`"
            )
        found = self.repo.schedulable(target)
        approval_guards.refuse_spec_of_a_plan(found)
        added = add_schedule(
            self.repo.home, found.name, at=at, cron=cron, tz=tz, max=max, variables=variables
        )
        notes = first_lines([*added.notes, *added.warnings], _MAX_NOTES)
        return r.Scheduled(schedule=views.schedule_line(added.schedule), notes=notes)

    async def autopilot_steer(
        self,
        plan: PlanName,
        action: Literal["retry", "skip", "amend", "cancel"],
        pr: Annotated[
            str | None,
            Field(description="The PR or task to retry or skip. Retry `plan` to redo acceptance"),
        ] = None,
        note: Annotated[
            str, Field(description="To retry: guidance for the agents. To amend: what to change")
        ] = "",
    ) -> r.Steered:
        """Retry or skip one PR, amend a plan, or cancel a whole run. Work is always kept.

        `retry` reopens a PR and its skipped dependants, and resets its limits. `skip` leaves out a
        PR and its dependants. `cancel` stops the agents. None answers what waits for a person.

        `amend` has the planner revise what has not merged, and applies that. It can take minutes;
        autopilot_save_plan with `amends` is quick, if you can write the change yourself.
        """
        if action == "amend":
            if pr or not note.strip():
                raise BadInput("`amend` takes a `note` that says what should change, and no `pr`")
            target = self.repo.target(plan)
            amended = await amend_by_planner(target, note)
            message = f"Amended: {amended.what}."
            return r.Steered(message=message, running=target.running, amended=amended)
        if action == "cancel" and pr:
            raise BadInput("`cancel` stops the whole run. Leave `pr` out, or `skip` that PR")
        if action != "cancel" and not pr:
            raise BadInput(f"`{action}` needs `pr`. Take an id from autopilot_status")
        if note and action != "retry":
            raise BadInput("only `retry` and `amend` take a `note`. Leave it out")
        target = self.repo.target(plan)
        if pr and action == "retry":
            approval_guards.refuse_retry_of_parked(target, pr)
        message = await runs.send_request(target, Request(action=action, node=pr or "", note=note))
        return r.Steered(message=message, running=target.running)

    async def _start_playbook(
        self, path: Path, variables: dict[str, str], no_merge: bool | None
    ) -> r.Started:
        home = self.repo.home
        playbook = check_playbook(path, home.checkout, variables)
        run = (await load_playbook(home.checkout, path, playbook, variables)).run
        if run.spec():
            return await _start(run, no_merge, None)
        pairs = [f"--var={key}={value}" for key, value in variables.items()]
        began = await launch(run, ["playbook", "run", str(path), *pairs])
        return r.Started(target=run.name, outcome="started" if began else "starting")

    def _unschedule(self, id: str) -> r.Scheduled:
        """Ids are the user's, across repositories; this server may change only its own."""
        ours = {each.id: each for each in list_schedules(self.repo.home, spent=True)}
        if id not in ours:
            raise BadInput(f"this repository has no schedule {quoted(id)}. See autopilot_list")
        remove_schedule(id)
        return r.Scheduled(schedule=views.schedule_line(ours[id]), notes=[])


async def _save_amendment(target: RunRef, answer: AmendmentAnswer) -> r.Saved:
    amended = await amend_as_given(target, answer)
    return r.Saved(
        plan=target.name,
        waves=validation_json(read_plan_of(target))["waves"],
        notes=[] if target.running else ["It is not running. autopilot_start continues it"],
        amended=amended,
    )


def _still_stopped(store: Store) -> Iterator[str]:
    """What a start alone does not reopen."""
    for id, record in store.records.items():
        if record.status not in ("blocked", "skipped") or record.skipped_for or record.excused:
            continue
        if record is store.state.plan:
            yield (
                "the todo is not delivered, and is judged again only if the base or the todo has "
                f"changed. Otherwise use autopilot_steer to amend the plan, or to retry `{id}`"
            )
        else:
            yield f"{id} stays {record.status} until it is retried with autopilot_steer"


async def _start(target: RunRef, no_merge: bool | None, order: Order | None) -> r.Started:
    """What the host leaves out keeps the run's stored value."""
    earlier = target.resume_options
    options = earlier.model_copy(update={} if no_merge is None else {"no_merge": no_merge})
    if order:
        options.waves, options.stack = order == "waves", order == "stack"
    approval_guards.refuse_spec_of_a_plan(target)
    approval_guards.refuse_lifting_hold(target, options)
    if target.running:
        if options != earlier:
            raise BadInput(
                f"{target.path.name} is running with other flags, which cannot change. "
                "Cancel it with autopilot_steer, then start it again"
            )
        return r.Started(target=target.name, outcome="already running", flags=options.flags)
    loaded, spec = await load(target), target.spec()
    store = loaded.open(options)[1]
    if store.is_over or (target.kind == "playbook" and (spec is None or spec.ending == "done")):
        return r.Started(target=target.name, outcome="already done", flags=earlier.flags)
    notes = list(_still_stopped(store))
    if spec and spec.options.until != options.until:
        notes.append("its deadline has passed, so it now has none")
    began = await launch(target, target.arguments(options))
    return r.Started(
        target=target.name,
        outcome="started" if began else "starting",
        flags=options.flags,
        notes=first_lines([*notes, *loaded.warnings], _MAX_NOTES),
    )
