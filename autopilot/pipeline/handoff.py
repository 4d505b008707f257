"""Takes down what an editing agent said, and puts its question to a person."""

from dataclasses import replace

from autopilot.agents.schemas import WorkAnswer
from autopilot.core import outcomes as o
from autopilot.core.handoff import Question, Reported
from autopilot.core.lifecycle import Step
from autopilot.core.state import NodeState
from autopilot.core.stops import Stop
from autopilot.core.text import one_line, printable, start_of
from autopilot.engine.commit_body import commit_body
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.pipeline import commits
from autopilot.pipeline.found_secrets import Mask, public_mask
from autopilot.runs.inbox import item_id

_MAX_QUESTION = 4000
_MAX_EVIDENCE = 8000


async def reported(ctx: StepContext, answer: WorkAnswer) -> Reported:
    mask = await public_mask(ctx)

    def masked(items: list[str] | None) -> list[str] | None:
        return items and [_masked(mask, item) for item in items]

    return Reported(
        summary=_masked(mask, answer.summary or ""),
        deviations=masked(answer.deviations),
        left_undone=masked(answer.left_undone),
        cause=commits.repair_cause(ctx, mask) if ctx.step == Step.REPAIR else None,
    )


async def asked(ctx: StepContext, answer: WorkAnswer) -> o.Asked:
    mask = await public_mask(ctx)
    said = [answer.summary or "", f"It cannot go on: {answer.blocked}" if answer.blocked else ""]
    said += [f"Deviation: {item}" for item in answer.deviations or ()]
    said += [f"Left undone: {item}" for item in answer.left_undone or ()]
    text = start_of(_masked(mask, answer.question or ""), _MAX_QUESTION)
    evidence = start_of(_masked(mask, "\n".join(filter(None, said))), _MAX_EVIDENCE)
    return o.Asked(Question(text=text, evidence=evidence))


async def ask(ctx: StepContext) -> list[o.Outcome]:
    """Parks the node on its saved question, at every recheck too. The poller reads the reply."""
    record, question = ctx.record, ctx.record.question
    assert question, "only a node with a question takes this step"
    if question.rejection:
        return [Stop(kind="blocked", reason=question.rejection)]
    id = item_id(ctx.dispatcher.name, ctx.id, "question", len(record.answered), question.text)
    # As an approval, since the reply to one stays in the inbox however the run dies.
    item = ctx.run.question(id, "approval", question.text, node=ctx.id, evidence=question.evidence)
    ctx.inbox.ask(item.model_copy(update={"from_agent": True}))
    return [Stop(kind="person", reason=f"its agent asks: {one_line(question.text, 600)}", item=id)]


async def with_commit_body(ctx: StepContext, outcomes: list[o.Outcome]) -> list[o.Outcome]:
    """Makes the step's commit again with what its agent said, which was not known before."""
    *earlier, edited = outcomes
    if not isinstance(edited, o.Edited):
        return outcomes
    change, parents, rules = edited.change, ctx.starting_point.parents, commits.rules(ctx)
    said = next((each for each in earlier if isinstance(each, Reported)), Reported())
    body = _body(ctx.record, said, only_commit=commits.holds_all_the_work(parents, change.base))
    if change.head in parents or not body:
        return outcomes
    choices = await commits.edit_messages(ctx, body)  # while the record says what the step is for
    seen = (each.names for each in earlier if isinstance(each, o.GitHooksSeen))
    rules = replace(rules, seen=next(seen, rules.seen))
    if has_hooks := await rules.has_hook(*MESSAGE_HOOKS):
        await commits.save_first(ctx, outcomes)
    head = await rules.commit(change.tree, parents, choices)
    change = await describe_change(ctx.repo, change.base, await ctx.pin(head))
    return [o.Rebased(change)] if has_hooks else [*earlier, replace(edited, change=change)]


def _body(record: NodeState, said: Reported, *, only_commit: bool) -> str:
    """Empty if there is nothing to add."""
    if only_commit:
        revisions = [revision] if (revision := said.revision(record.handoff)) else []
        return commit_body(said.handoff(record.handoff), [*record.revisions, *revisions])
    own = said.handoff(None)
    return commit_body(own, [], said.cause or "") if own else ""


def _masked(mask: Mask, text: str) -> str:
    """Control characters go first, or a secret that they split would be joined unmasked."""
    return mask(printable(text)).strip()
