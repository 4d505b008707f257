"""Begins a revert, and keeps the plan whose PRs it takes back informed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from autopilot.actions.loading import load
from autopilot.actions.runs import send_request
from autopilot.actions.wiring import connect
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.revert import REVERT_PR, Revert, name_of
from autopilot.core.text import listed, one_line
from autopilot.engine.project import Project
from autopilot.plans.loading import is_in_a_held_plan
from autopilot.plans.revert.survey import Survey, chosen, merged_work, survey
from autopilot.plans.revert.writer import write_folder
from autopilot.runs.control import AlreadyRunning, Request, take_control
from autopilot.runs.identity import REVERTS, RunRef
from autopilot.runs.reverts import is_called_off, read_revert, revert_run, reverts_of
from autopilot.runs.run_spec import RunOptions, RunSpec
from autopilot.storage.async_locks import SharedLock

_MAX_LINES = 40


@dataclass(frozen=True)
class ProposedRevert:
    """Nothing of it is written until `begin`."""

    of: RunRef
    id: str | None  # as it was asked for
    plan: Plan
    project: Project
    survey: Survey
    manual_merge: bool
    no_merge: bool  # the hold with which the plan was last run

    @property
    def run(self) -> RunRef:
        return revert_run(self.of, name_of(self.plan, self.survey.prs))

    @property
    def cancels_the_plan(self) -> bool:
        """Whoever takes back all of a plan does not want the rest of it to merge meanwhile."""
        spec = self.of.spec()
        return self.id is None and (self.of.running or bool(spec and spec.restartable))

    @property
    def held(self) -> bool:
        return self.manual_merge or self.no_merge or self.project.settings.merge.mode == "manual"


def unfinished_revert(plan: RunRef, id: str | None) -> RunRef | None:
    """The one that has landed and still has the plan to tell, or the todo to reopen."""
    for name, revert in reverts_of(plan).items():
        run = revert_run(plan, name)
        if revert.reverted is not None and (id is None or any(id == pr.id for pr in revert.prs)):
            record = run.latest_state().prs.get(REVERT_PR)
            if not (record and record.cleaned):
                return run
    return None


def reverted_already(plan: RunRef, id: str | None) -> bool:
    records = [record for each, record in plan.latest_state().prs.items() if id in (None, each)]
    still_merged = any(record.status == "merged" or record.missing for record in records)
    return any(record.reverted for record in records) and not still_merged


async def propose(run: RunRef, id: str | None) -> ProposedRevert:
    """Raises BadInput, or Halt if the forge cannot be asked."""
    if run.kind != "plan":
        raise BadInput("only a plan's PRs can be reverted. For a playbook's, use `git revert`")
    if run.is_revert:
        again = f"autopilot retry {plan_of(run).handle}"
        raise BadInput(f"that is a revert. To have the work done again: {again}")
    loaded = (await load(run, runs_agents=False)).as_it_last_ran()
    plan, project, spec = loaded.definition, loaded.project, run.spec()
    assert isinstance(plan, Plan)
    if id and id not in plan.prs:
        raise BadInput(f"this plan has no PR {id!r}. Its PRs: {', '.join(plan.prs)}")
    async with connect(project) as (forge, _):
        if not (tip := await forge.tip(project.base_branch)):
            raise BadInput(f"the base branch {project.base_branch} does not exist. Set `base`")
        found = await survey(project.repo, forge, plan, run.latest_state().prs, id, tip)
    manual = plan.manual_merge or is_in_a_held_plan(run, from_own_copy=loaded.from_own_copy)
    no_merge = bool(spec and spec.options.no_merge)
    proposed = ProposedRevert(run, id, plan, project, found, manual, no_merge)
    _refuse_a_second(proposed)
    return proposed


def preview(proposed: ProposedRevert, *, no_merge: bool = False) -> Iterator[str]:
    """What a person is shown before they agree."""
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
    elif proposed.held or no_merge:
        yield "Its PR will wait for you to merge or approve it."
    if proposed.run.path.exists():
        yield f"This continues {proposed.run.handle}, which was begun earlier."


async def begin(proposed: ProposedRevert, *, no_merge: bool) -> RunRef:
    """Stores it as an unfinished run, and stops what depends on its PRs. Safe to repeat."""
    plan, run, project, prs = proposed.of, proposed.run, proposed.project, proposed.survey.prs
    plan.home.create()
    if proposed.cancels_the_plan:
        await send_request(plan, Request(action="cancel"))
    # With the lock, no dependant merges between the last look and the plan being told.
    async with connect(project) as (forge, _), SharedLock(plan.home.folder / "merge.lock"):
        records = plan.latest_state().prs
        merged = await merged_work(forge, proposed.plan, records)
        if chosen(proposed.plan, records, merged, proposed.id) != {pr.id for pr in prs}:
            raise BadInput("more of the plan has merged meanwhile. Run the command again")
        _refuse_a_second(proposed)
        revert = Revert(plan=plan.name, prs=prs)
        if not run.path.exists():
            for commit in {commit for change in revert.changes for commit in change}:
                await project.repo.pin_ref(f"{REVERTS}/{run.path.name}/{commit}", commit)
            write_folder(run, proposed.plan, revert, manual_merge=proposed.manual_merge)
        if run.spec() is None:
            options = RunOptions(no_merge=no_merge or proposed.no_merge)
            run.save(RunSpec(target=run.name, options=options, **project.origin.model_dump()))
        if is_called_off(run):
            await send_request(run, Request(action="retry", node=REVERT_PR))
        await tell_plan(plan)
    return run


async def tell_plan(plan: RunRef) -> None:
    """Whether or not it is running. Returns once its state agrees with its reverts."""
    await send_request(plan, Request(action="revert"))
    with suppress(AlreadyRunning), take_control(plan, timeout=0):
        spec, state = plan.spec(), plan.latest_state()
        # `clean` and the daemon take a run that ended as done to be over for good.
        if spec and spec.ending == "done" and state.status == "blocked":
            plan.end(spec, "blocked")


async def skip(run: RunRef, id: str, seen: str = "") -> str:
    """In any kind of run. Skipping the PR of a revert calls that off."""
    said = await send_request(run, Request(action="skip", node=id, seen=seen))
    if not run.is_revert:
        return said
    await tell_plan(plan_of(run))
    return f"{said} The revert is called off, and its plan may go on. Close its PR, if it has one."


def plan_of(revert: RunRef) -> RunRef:
    return RunRef(revert.home, read_revert(revert).plan)


def reverted_first(plan: RunRef) -> list[str]:
    """The reverted PRs whose `retry` reopens all the others."""
    records = plan.latest_state().prs.items()
    if ids := [id for id, r in records if r.reverted and not (r.skipped_for or r.dropped)]:
        return ids
    raise BadInput(f"nothing is reverted, so name what to retry: autopilot retry {plan.handle} ID")


def _refuse_a_second(proposed: ProposedRevert) -> None:
    ids = {pr.id for pr in proposed.survey.prs}
    for name, other in reverts_of(proposed.of).items():
        shared = sorted(ids.intersection(pr.id for pr in other.prs))
        if shared and other.reverted is None and name != proposed.run.path.name:
            raise BadInput(
                f"{shared[0]} is being reverted already. Finish that with `autopilot run {name}`, "
                f"or call it off with `autopilot skip {name} {REVERT_PR}`"
            )


def _section(heading: str, lines: list[str]) -> Iterator[str]:
    if lines:
        yield f"{heading}:"
    yield from (f"  {one_line(line)}" for line in lines[:_MAX_LINES])
    if len(lines) > _MAX_LINES:
        yield f"  and {len(lines) - _MAX_LINES:,} more"
