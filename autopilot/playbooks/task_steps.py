"""Runs a task, step by step. The steps of a `create-pr` task after `start` are in pipeline/."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from autopilot.agents.schemas import WorkAnswer
from autopilot.config.paths import path_error
from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.criteria import Criterion, Verdict, combine, digest
from autopilot.core.lifecycle import Step
from autopilot.core.state import DraftAnswer
from autopilot.core.stops import Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import StepContext
from autopilot.engine.workflow import StepFunction
from autopilot.forges.local_branches import Branches
from autopilot.gates.verifier import explain
from autopilot.git.diff import describe_change, read_diff
from autopilot.jobs.job import Command
from autopilot.pipeline import commits, edit
from autopilot.pipeline.rebase import in_conflict
from autopilot.pipeline.same_work import describe_move
from autopilot.pipeline.shared_merge import merge_shared
from autopilot.pipeline.steps import STEPS as PR_STEPS
from autopilot.playbooks import prompts
from autopilot.playbooks.lifecycle import TaskStep, unmet
from autopilot.playbooks.model import CREATE_PR

if TYPE_CHECKING:
    from autopilot.playbooks.workflow import PlaybookWorkflow

_MAX_OUTPUT = 20_000
_READ_ONLY = ("explore", "code-review", "security-review")
_NO_PR_OPENED = f"autopilot opened no PR for it; that takes `executor: {CREATE_PR}`"
_WRITE_IF_NEW = '[ -e "./$1" ] || { mkdir -p "$(dirname "./$1")" && cat > "./$1"; }'


async def start(ctx: StepContext) -> list[o.Outcome]:
    branch = _workflow(ctx).branch(ctx)
    async with branch.lock:
        tip = await (branch.with_edits() if ctx.record.reopened else branch.tip())
    if _workflow(ctx).tasks[ctx.id].run_by != CREATE_PR:
        return [o.Prepared(tip)]
    repo, base = ctx.repo, await ctx.base_tip()
    combined = await repo.merge_tree(tip, base)
    if not combined.conflicts and combined.tree == await repo.tree(base):
        return [o.Flagged(f"no PR was needed: nothing is new to {ctx.target}"), o.Merged(base)]
    change = await describe_change(repo, await repo.merge_base(base, tip), await ctx.pin(tip))
    return [o.Prepared(change.base), o.Adopted(change)]


async def work(ctx: StepContext) -> list[o.Outcome]:
    workflow, name, origin = _workflow(ctx), ctx.id, ctx.starting_point
    gate = ctx.gate_context(origin.commit, base=origin.base, **prompts.for_agent(workflow, name))
    listed = {"criteria": {criterion.id: criterion.text for criterion in ctx.node.criteria}}
    request = gate.agent_request("agent", "task", "task", listed=listed, subagent=ctx.node.subagent)
    attempt = await ctx.invoker.attempt(
        replace(request, keep=await commits.edit_spec(ctx), resume=ctx.record.session),
        WorkAnswer,
    )
    answer, report = attempt.answer, attempt.result.report
    summary = answer.summary if isinstance(answer, WorkAnswer) else ""
    output = _bounded(ctx, summary or (report.text if report and report.answer is None else ""))
    return await _as_task(ctx, await edit.outcomes_of(ctx, attempt, output), output)


async def commit(ctx: StepContext) -> list[o.Outcome]:
    answer = ctx.starting_point.answer
    if not answer or _workflow(ctx).tasks[ctx.id].run_by == CREATE_PR:
        return await edit.commit(ctx)
    return await _as_task(ctx, await edit.commit_edits(ctx, answer), answer.output)


async def _as_task(ctx: StepContext, outcomes: list[o.Outcome], output: str) -> list[o.Outcome]:
    *said, edited = outcomes
    if not isinstance(edited, o.Edited):
        return outcomes
    return [
        *said,
        _performed(ctx, edited.change, output, edited.agent),
        *await _unexpected_edits(ctx, edited.change),
        *(
            [o.Flagged(_NO_PR_OPENED)]
            if _workflow(ctx).tasks[ctx.id].asks_an_agent_for_a_pr
            else []
        ),
    ]


async def ask(ctx: StepContext) -> list[o.Outcome]:
    """The reply is the output. What the person edited in the run's worktree goes with it."""
    workflow, name, branch = _workflow(ctx), ctx.id, _workflow(ctx).branch(ctx)
    rendered, evidence = workflow.rendered(name), await prompts.for_person(workflow, ctx)
    note = ctx.approval(f"reply {ctx.record.results}", rendered.prompt.strip(), evidence).note
    async with branch.lock:
        tip = await branch.with_edits()
    file = next((path for path in rendered.files if not path_error(path)), None)
    if not (file and note.strip()):
        return [_performed(ctx, await describe_change(ctx.repo, tip, tip), note or "Approved.")]
    await ctx.state.update(name, [o.Prepared(tip), o.DraftSaved(None)])
    writing = Command(argv=("sh", "-c", _WRITE_IF_NEW, "reply", file), stdin=note.rstrip() + "\n")
    reply = DraftAnswer(output=_bounded(ctx, note), rework=ctx.record.rework)
    return await _as_task(ctx, await edit.commit_edits(ctx, reply, writing), reply.output)


async def verify(ctx: StepContext) -> list[o.Outcome]:
    criteria = [c for c in unmet(ctx.node.criteria, ctx.record) if c.type != "human"]
    values = {"background": prompts.for_judge(_workflow(ctx), ctx.id)}
    verdicts = await ctx.verifier.verify(criteria, replace(ctx.gate_context(), values=values))
    if combine(criteria, verdicts) == "advance":
        return [o.Judged(verdicts), o.Passed(digest(ctx.criteria))]
    summary, _ = explain(criteria, verdicts)
    return [o.Judged(verdicts), Stop(kind="blocked", reason=summary)]


async def approve(ctx: StepContext) -> list[o.Outcome]:
    record = ctx.record
    evidence = "\n\n".join(filter(None, (record.output, await ctx.diff_for_person())))

    def ask_person(criterion: Criterion) -> Verdict:
        reply = ctx.approval(f"{criterion.id} {record.results}", criterion.text, evidence)
        return Verdict(id=criterion.id, passed=True, reason=reply.note)

    criteria = [criterion for criterion in ctx.node.criteria if criterion.type == "human"]
    return [o.Judged(await ctx.verifier.verify(criteria, ctx.gate_context(), ask_person))]


async def keep(ctx: StepContext) -> list[o.Outcome]:
    """Holds the lock while it checks again, or parallel tasks would outdate each other's checks."""
    name, repo, branch = ctx.id, ctx.repo, _workflow(ctx).branch(ctx)
    async with branch.lock:
        tip = await branch.tip()
        if not await repo.is_ancestor(ctx.head, tip):
            if tip != ctx.base:
                await ctx.state.update(name, await _rebased(ctx, tip), step_over=True)
            if ctx.state.next_step(name) == TaskStep.VERIFY:
                await ctx.state.update(name, await verify(ctx), step_over=True)
            passed = ctx.state.next_step(name) == TaskStep.KEEP
            if not (passed and await branch.advance(tip, ctx.head)):
                return []
    if ctx.record.pushed:  # the branch on which it was once handed to a person
        await Branches(repo).delete(ctx.node.branch, ctx.record.pushed)
    await repo.unpin_refs(ctx.refs)
    return [o.Merged(ctx.head)]


STEPS: dict[str, StepFunction] = PR_STEPS | {
    TaskStep.START: start,
    TaskStep.WORK: work,
    Step.COMMIT: commit,
    TaskStep.ASK: ask,
    TaskStep.VERIFY: verify,
    TaskStep.APPROVE: approve,
    TaskStep.KEEP: keep,
}


async def _rebased(ctx: StepContext, tip: Sha) -> list[o.Outcome]:
    combined = await merge_shared(ctx, ctx.head, tip, ctx.base)
    if not combined.complete:
        return await in_conflict(ctx, combined, [tip], tip, "the work of another task", "check")
    head = await commits.commit_moved(ctx, combined.tree, [tip])
    return [o.Rebased(await describe_move(ctx, tip, await ctx.pin(head)))]


async def _unexpected_edits(ctx: StepContext, change: o.Change) -> list[o.Outcome]:
    """A read-only task may add its notes, and should change no other file."""
    workflow = _workflow(ctx)
    if workflow.tasks[ctx.id].run_by not in _READ_ONLY or change.patch is None:
        return []
    diff, own = await read_diff(ctx.repo, change.base, change.head), workflow.rendered(ctx.id).files
    changed = ", ".join(f.path for f in diff.files if f.status != "A" and f.path not in own)
    return [o.Flagged(f"it is read-only, but changed {one_line(changed)}")] if changed else []


def _performed(
    ctx: StepContext, change: o.Change, output: str, agent: str | None = None
) -> o.Performed:
    return o.Performed(change, _bounded(ctx, output), agent)


def _bounded(ctx: StepContext, output: str) -> str:
    return ctx.secrets.mask(output.strip())[:_MAX_OUTPUT]


def _workflow(ctx: StepContext) -> "PlaybookWorkflow":
    return cast("PlaybookWorkflow", ctx.state.workflow)  # no other has these steps
