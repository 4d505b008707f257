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
from autopilot.runs.inbox import item_id

_MAX_QUESTION = 4000
_MAX_EVIDENCE = 8000


def reported(ctx: StepContext, answer: WorkAnswer) -> Reported:
    def masked(items: list[str] | None) -> list[str] | None:
        return items and [_masked(ctx, item) for item in items]

    return Reported(
        summary=_masked(ctx, answer.summary or ""),
        deviations=masked(answer.deviations),
        left_undone=masked(answer.left_undone),
        cause=_masked(ctx, _cause(ctx.record)) if ctx.step == Step.REPAIR else None,
    )


def asked(ctx: StepContext, answer: WorkAnswer) -> o.Asked:
    said = [answer.summary or "", f"It cannot go on: {answer.blocked}" if answer.blocked else ""]
    said += [f"Deviation: {item}" for item in answer.deviations or ()]
    said += [f"Left undone: {item}" for item in answer.left_undone or ()]
    text = start_of(_masked(ctx, answer.question or ""), _MAX_QUESTION)
    evidence = start_of(_masked(ctx, "\n".join(filter(None, said))), _MAX_EVIDENCE)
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


async def with_commit_body(ctx: StepContext, edited: o.Edited, said: Reported) -> o.Edited:
    """Under `merge.method: rebase` the branch's own commits land, so each says what it changed."""
    record, repo, change = ctx.record, ctx.repo, edited.change
    handoff, parents = said.handoff(record.handoff), ctx.starting_point.parents
    revisions = [revision] if (revision := said.revision(record.handoff)) else []
    if parents == [change.base]:  # it is the only one
        revisions = [*record.revisions, *revisions]
    elif handoff:
        handoff = handoff.model_copy(update={"summary": ""})
    if change.head in parents or not (body := commit_body(handoff, revisions)):
        return edited
    # As it was committed, since a commit-msg hook may have added to it.
    message = await repo.git("log", "-1", "--no-show-signature", "--format=%B", change.head, "--")
    subject, _, rest = message.partition("\n\n")
    head = await repo.commit(change.tree, *parents, message=f"{subject}\n\n{body}\n\n{rest}\n")
    return replace(edited, change=await describe_change(repo, change.base, await ctx.pin(head)))


def _cause(record: NodeState) -> str:
    if record.failure:
        return record.failure.summary
    if record.open_findings:
        return f"review found {'; '.join(finding.text for finding in record.open_findings)}"
    return "".join(record.rework[:1]).strip().partition("\n")[0] or "it was sent back"


def _masked(ctx: StepContext, text: str) -> str:
    """Control characters go first, or a secret that they split would be joined unmasked."""
    return ctx.secrets.mask(printable(text)).strip()
