"""The steps in which an agent works on the PR: vet, implement and repair."""

import asyncio
from dataclasses import replace

from autopilot.agents.invoker import Attempt
from autopilot.agents.schemas import Vetting, Work
from autopilot.core import outcomes as o
from autopilot.core.base import Role
from autopilot.core.lifecycle import Step
from autopilot.core.limits import out_of_time, seconds_left
from autopilot.core.state import Draft, Failure
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import Turn
from autopilot.gates.guards import unfit_to_commit
from autopilot.git.diff import Diff, describe, read_diff
from autopilot.jobs.job import Command, Job, JobResult, Keep


async def vet(turn: Turn) -> list[o.Outcome]:
    earlier = {f"v{n}": finding.text for n, finding in enumerate(turn.record.objections, 1)}
    assignment = turn.subject().assignment(
        "agent", "vet", "vet", listed={"findings": earlier}, subagent=turn.pr.subagent
    )
    agent, answer = await turn.shop.crew.ask(assignment, Vetting)
    findings = [raised.finding(by=agent) for raised in answer.findings]
    return [o.Vetted(answer.approach[:20_000], findings)]


async def edit(turn: Turn) -> list[o.Outcome]:
    record, policy = turn.record, turn.board.policies[turn.pr.id]
    if why := out_of_time(record, policy):
        raise Halt("blocked", why)
    role: Role = "implement" if turn.step == Step.IMPLEMENT else "repair"
    start = starting_point(turn)
    findings = record.findings_to_answer
    subject = turn.subject(start.commit, base=start.base, failure=record.failure, findings=findings)
    listed = {
        "criteria": {criterion.id: criterion.text for criterion in turn.pr.criteria},
        "findings": {finding.id: finding.text for finding in findings},
    }
    assignment = replace(
        subject.assignment("agent", role, role, listed=listed, subagent=turn.pr.subagent),
        keep=keeping(turn, start),
        resume=record.session,
        timeout=seconds_left(record, policy),
    )
    return await came_of(turn, await turn.shop.crew.attempt(assignment, Work))


async def came_of(turn: Turn, attempt: Attempt[Work]) -> list[o.Outcome]:
    answer, result = attempt.answer, attempt.result
    if isinstance(answer, Work) and answer.blocked and answer.blocked.strip():
        answer = Stop(kind="blocked", reason=f"the agent gave up: {one_line(answer.blocked, 400)}")
    if isinstance(answer, Stop):
        # A conversation that crashed or hung would only do so again.
        resumable = result.report and answer.kind != "retry"
        session = result.report.session if result.report and resumable else None
        return [o.Drafted(draft_of(turn, result), attempt.agent, session), answer]
    declined = {item.id: item.reason[:2000] for item in answer.declined if item.reason.strip()}
    return await _accept(turn, result, attempt.agent, declined)


async def commit(turn: Turn, work: Command | None = None) -> list[o.Outcome]:
    """Takes what a person left uncommitted through `fix` and their git hooks, like any edit."""
    start = starting_point(turn)
    job = Job(
        id=turn.subject().job_id("edits"),
        commit=start.commit,
        work=work or Command(argv=("true",)),
        keep=keeping(turn, start),
        setup="attempted",
        timeout=turn.settings.limits.job_timeout,
    )
    finished = await turn.shop.dispatcher.run(job.id, lambda: job)
    if finished.result.ending != "exited":
        raise Halt("resume" if finished.cut_short else "retry", "committing the edits failed")
    outcomes = await _accept(turn, finished.result, None, {})
    return [o.Adopted(each.change) if isinstance(each, o.Edited) else each for each in outcomes]


def draft_of(turn: Turn, result: JobResult) -> Draft | None:
    """The edits of a job whose commit does not go on the branch."""
    if result.commit is None:
        return turn.record.draft if result.ending != "exited" else None
    start = starting_point(turn)
    return Draft(commit=result.commit, parents=start.parents, base=start.base)


def starting_point(turn: Turn) -> Draft:
    return turn.record.draft or Draft(commit=turn.head, parents=[turn.head], base=turn.base)


def keeping(turn: Turn, start: Draft) -> Keep:
    return Keep(message=turn.commit_message, parents=tuple(start.parents))


async def _accept(
    turn: Turn, result: JobResult, agent: str | None, declined: dict[str, str]
) -> list[o.Outcome]:
    start = starting_point(turn)
    head = result.commit or start.parents[0]
    if result.rejection or (result.commit and not result.accepted):
        summary = "`fix` or a git hook refused the commit"
        refused = Failure(kind="hook", summary=summary, evidence=result.rejection)
        return [o.Drafted(draft_of(turn, result), agent), refused]
    diff, change = await asyncio.gather(
        read_diff(turn.repo, start.base, head), describe(turn.repo, start.base, head)
    )
    if unfit := unfit_to_commit(diff, turn.project.secrets, await _sides_in_conflict(turn, start)):
        return [o.Drafted(draft_of(turn, result), agent), unfit]
    return [o.Edited(change, agent, declined)]


async def _sides_in_conflict(turn: Turn, start: Draft) -> list[Diff]:
    """The work that this edit is to reconcile; none if it is no such edit."""
    failure = turn.record.failure
    # A hook's refusal replaces the failure, but the draft is still a merge.
    if start.parents == [turn.head] and not (failure and failure.kind == "conflict"):
        return []
    theirs = [parent for parent in start.parents if parent not in (turn.head, start.base)]
    ranges = [(turn.base, turn.head), *((start.base, parent) for parent in theirs)]
    return [await read_diff(turn.repo, base, head) for base, head in ranges]
