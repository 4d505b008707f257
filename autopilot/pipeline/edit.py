"""The steps in which an agent works on the PR: vet, implement and repair."""

from collections.abc import Sequence
from dataclasses import replace

from autopilot.agents.invoker import AgentAttempt
from autopilot.agents.schemas import Vetting, WorkAnswer
from autopilot.core import outcomes as o
from autopilot.core.approaches import MAX_APPROACH
from autopilot.core.base import Role
from autopilot.core.briefing import Briefing
from autopilot.core.lifecycle import Policy, Step
from autopilot.core.limits import out_of_time, seconds_left
from autopilot.core.state import Draft, DraftAnswer, Failure
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import StepContext
from autopilot.gates.guards import unfit_to_commit
from autopilot.git.diff import Diff, describe_change, read_diff
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.jobs.job import Command, Job, JobResult
from autopilot.pipeline import commits, handoff, left_out, planned_approach, refusals


async def vet(ctx: StepContext) -> list[o.Outcome]:
    outdated = None
    if planned := planned_approach.for_this_spec(ctx):
        if not (outdated := await planned_approach.why_outdated(ctx, planned)):
            ctx.journal.write(ctx.id, "note", "its approach from vetting the plan still holds")
            return [o.Vetted(planned.text, [])]
        ctx.journal.write(ctx.id, "note", f"it is vetted again, since {outdated}")
    earlier = {f"v{n}": finding.text for n, finding in enumerate(ctx.record.objections, 1)}
    start = ctx.starting_point
    request = ctx.gate_context(start.commit, base=start.base, outdated=outdated).agent_request(
        "agent", "vet", "vet", listed={"findings": earlier}, subagent=ctx.node.subagent
    )
    agent, answer = await ctx.invoker.ask(request, Vetting)
    findings = [raised.finding(by=agent) for raised in answer.findings]
    return [o.Vetted(answer.approach[:MAX_APPROACH], findings)]


async def edit(ctx: StepContext) -> list[o.Outcome]:
    record, policy = ctx.record, Policy.of(ctx.node, ctx.settings, hosted=ctx.hosted)
    if why := out_of_time(record, policy):
        return [Stop(kind="blocked", reason=why, amendable=True)]
    role: Role = "implement" if ctx.step == Step.IMPLEMENT else "repair"
    start = ctx.starting_point
    findings = record.findings_to_answer
    gate = ctx.gate_context(
        start.commit, base=start.base, failure=record.failure, findings=findings
    )
    listed = {
        "criteria": {criterion.id: criterion.text for criterion in ctx.node.criteria},
        "findings": {finding.id: finding.text for finding in findings},
    }
    briefing = Briefing(ctx.graph, ctx.state.store.state, ctx.id)
    request = replace(
        gate.agent_request("agent", role, role, listed=listed, subagent=ctx.node.subagent),
        keep=await commits.edit_spec(ctx),
        agents=ctx.settings.roles.get("escalate", ()) if record.escalation == "due" else (),
        resume=record.session,
        background=(ctx.graph.todo_text, ctx.pr.spec.text, briefing.inherited, briefing.prs),
        timeout=seconds_left(record, policy),
    )
    outcomes = await outcomes_of(ctx, await ctx.invoker.attempt(request, WorkAnswer))
    return await handoff.with_commit_body(ctx, outcomes)


async def outcomes_of(
    ctx: StepContext, attempt: AgentAttempt[WorkAnswer], output: str = ""
) -> list[o.Outcome]:
    """`output` is a task's, to be kept with its edits if they cannot be committed yet."""
    answer, result = attempt.answer, attempt.result
    if isinstance(answer, Stop):
        interrupted = answer.kind != "retry"
    else:
        interrupted = answer.question is not None
    said: list[o.Outcome] = [o.Attempted(attempt.agent, attempt.session, interrupted)]
    said += await left_out.outcomes_of(ctx, result)
    said += [await handoff.reported(ctx, answer)] if isinstance(answer, WorkAnswer) else []
    if isinstance(answer, WorkAnswer) and answer.question:
        return [
            *said,
            o.DraftSaved(ctx.draft_of(result), attempt.agent),
            await handoff.asked(ctx, answer),
        ]
    if isinstance(answer, WorkAnswer) and answer.blocked and answer.blocked.strip():
        reason = f"the agent gave up: {one_line(answer.blocked, 400)}"
        answer = Stop(kind="blocked", reason=reason, amendable=True)
    if isinstance(answer, Stop):
        return [*said, o.DraftSaved(ctx.draft_of(result), attempt.agent), answer]
    declined = {item.id: item.reason[:2000] for item in answer.declined if item.reason.strip()}
    kept = DraftAnswer(declined=declined, output=output, rework=ctx.record.rework)
    return await _accept(ctx, result, attempt.agent, kept, said)


async def commit(ctx: StepContext) -> list[o.Outcome]:
    """Commits finished edits: a person's, or an agent's that had to wait for a person."""
    return await handoff.with_commit_body(ctx, await commit_edits(ctx, ctx.starting_point.answer))


async def commit_edits(
    ctx: StepContext, answer: DraftAnswer | None, work: Command | None = None
) -> list[o.Outcome]:
    """Through `fix` and the git hooks, like any edit. With no `answer`, they are a person's."""
    start = ctx.starting_point
    job = Job(
        id=ctx.gate_context().job_id("edits"),
        commit=start.commit,
        refs=ctx.job_refs(start.commit),
        work=work or Command(argv=("true",)),
        keep=await commits.edit_spec(ctx),
        setup="attempted",
        timeout=ctx.settings.limits.job_timeout,
    )
    finished = await ctx.dispatcher.run(job.id, lambda: job)
    if finished.result.ending != "exited":
        raise Halt("resume" if finished.cut_short else "retry", "committing the edits failed")
    outcomes = await _accept(ctx, finished.result, None, answer)
    if answer and answer.rework == ctx.record.rework:  # else a note is still unread
        return outcomes
    return [o.Adopted(each.change) if isinstance(each, o.Edited) else each for each in outcomes]


async def _accept(
    ctx: StepContext,
    result: JobResult,
    agent: str | None,
    answer: DraftAnswer | None,
    said: Sequence[o.Outcome] = (),
) -> list[o.Outcome]:
    start = ctx.starting_point
    head = result.commit or start.parents[0]
    if result.git_hooks != ctx.record.git_hooks:
        said = [*said, o.GitHooksSeen(result.git_hooks)]
    if result.rejection or (result.commit and not result.accepted):
        draft = ctx.draft_of(result)
        if draft and result.refusal:
            finished = draft.model_copy(update={"finished": True, "answer": answer})
            await commits.save_first(ctx, [*said, o.DraftSaved(finished, agent)])
            if for_a_person := await refusals.of_commit(ctx, result.refusal, draft):
                # The agent may have removed what `setup` or `copy` provides, so try a fresh job.
                provided = ctx.settings.setup or ctx.settings.copied
                # And only a hook that sees these edits can say whether it takes another subject.
                others = (await commits.edit_messages(ctx))[1:]
                reworded = result.refusal.by in MESSAGE_HOOKS and others
                again = agent and (provided or reworded) and result.refusal.by != "git"
                return [o.DraftSaved(finished, agent) if again else for_a_person.stop]
            said = []
        summary = "`fix` or a git hook refused the commit"
        refused = Failure(kind="hook", summary=summary, evidence=result.rejection)
        return [*said, o.DraftSaved(draft, agent), refused]
    sides = await _sides_in_conflict(ctx, start)
    if unfit := await unfit_to_commit(ctx.repo, start.base, head, ctx.secrets, sides):
        return [*said, o.DraftSaved(ctx.draft_of(result), agent), unfit]
    change = await describe_change(ctx.repo, start.base, head)
    return [*said, o.Edited(change, agent, answer.declined if answer else {})]


async def _sides_in_conflict(ctx: StepContext, start: Draft) -> list[Diff]:
    """The work that this edit is to reconcile; none if it is no such edit."""
    failure = ctx.record.failure
    # A hook's refusal replaces the failure, but the draft is still a merge.
    if start.parents == [ctx.head] and not (failure and failure.kind == "conflict"):
        return []
    theirs = [parent for parent in start.parents if parent not in (ctx.head, start.base)]
    ranges = [(ctx.base, ctx.head), *((start.base, parent) for parent in theirs)]
    return [await read_diff(ctx.repo, base, head) for base, head in ranges]
