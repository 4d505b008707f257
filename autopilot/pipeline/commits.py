"""The commits that a step makes of a node's work, each under the team's rules."""

from collections.abc import Sequence
from contextlib import suppress

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.commit_message import bodies, broken_lines, subjects
from autopilot.core.plan import Plan, Pr
from autopilot.core.spec_identity import spec_trailer
from autopilot.core.step_subjects import (
    LEFT_IN_WORKTREE,
    cause_of_repair,
    repair_phrases,
    step_subjects,
    with_merge,
)
from autopilot.core.text import listed, printable
from autopilot.engine.commit_body import commit_body
from autopilot.engine.commit_rules import CommitRules, Refused
from autopilot.engine.step_context import StepContext
from autopilot.forges.text import defuse
from autopilot.jobs.job import CommitSpec
from autopilot.pipeline.found_secrets import Mask, public_mask


def rules(ctx: StepContext) -> CommitRules:
    record = ctx.record
    return CommitRules(ctx, ctx.node.branch, record.base, ctx.job_prefix, record.git_hooks)


def messages(ctx: StepContext, body: str = "") -> list[str]:
    """Under the PR's title, the best first."""
    return _messages(ctx, _titles(ctx), bodies(body))


def step_messages(
    ctx: StepContext, parents: Sequence[Sha], base: Sha, did: Sequence[str], body: str = ""
) -> list[str]:
    """For a commit on the branch, the best first. `did` is the step's phrase, the longest first.

    The last of them are under the title, which the hooks passed before any work began.
    """
    titles, own = _titles(ctx), list[str]()
    if isinstance(ctx.node, Pr) and not holds_all_the_work(parents, base):
        phrases = with_merge(did, ctx.target) if base in parents[1:] else did
        masked = [defuse(ctx.secrets.mask(phrase)) for phrase in phrases]
        own = [subject for title in titles for subject in step_subjects(title, masked)]
    # CI may lint these too, when it is too late for another try. So no line is long.
    return _messages(ctx, [*own, *titles], bodies(broken_lines(body)))


async def edit_messages(ctx: StepContext, body: str | None = None) -> list[str]:
    """For the edits of this step. With no `body`, they give its cause."""
    record, start = ctx.record, ctx.starting_point
    if start.finished and not start.answer:
        return step_messages(ctx, start.parents, start.base, [LEFT_IN_WORKTREE])
    if not record.implemented:
        return messages(ctx, broken_lines(body or ""))
    mask = await public_mask(ctx)
    body = commit_body(None, [], repair_cause(ctx, mask)) if body is None else body
    did = list(map(mask, repair_phrases(record)))
    return step_messages(ctx, start.parents, start.base, did, body)


def holds_all_the_work(parents: Sequence[Sha], base: Sha) -> bool:
    return list(parents) == [base]


def repair_cause(ctx: StepContext, mask: Mask) -> str:
    """Control characters go first, or a secret that they split would be joined unmasked."""
    return mask(printable(cause_of_repair(ctx.record))).strip()


async def require_committable(ctx: StepContext, start: Sha) -> None:
    """Before any agent is paid. Raises Halt if the title is refused, or the key cannot sign."""
    await rules(ctx).try_signing(start)
    await rules(ctx).accept(messages(ctx), start, start)


async def edit_spec(ctx: StepContext) -> CommitSpec:
    """For a job that edits, which runs the hooks itself."""
    start, choices = ctx.starting_point, await edit_messages(ctx)
    message = await rules(ctx).before_hooks(choices[0])
    if choices[1:]:
        with suppress(Refused):  # the task may change no file
            message, _ = await rules(ctx).accept(choices, start.commit, start.parents[0])
    return CommitSpec(message=message, parents=tuple(start.parents), declared=declared_files(ctx))


def declared_files(ctx: StepContext) -> tuple[str, ...]:
    return (ctx.node.files if isinstance(ctx.node, Pr) else None) or ()


async def commit_moved(ctx: StepContext, tree: Sha, parents: Sequence[Sha]) -> Sha:
    """The work on other parents: merged with a newer base, or made again as one commit."""
    if parents[0] == ctx.head and parents[1:]:
        choices = step_messages(ctx, parents, parents[1], [])
    else:
        choices = messages(ctx, _whole_body(ctx))
    return await rules(ctx).commit(tree, parents, choices)


async def regenerated_message(ctx: StepContext, files: Sequence[str]) -> str:
    """For the job that makes them, which runs the hooks itself."""
    start, body = ctx.starting_point, ""
    if holds_all_the_work(start.parents, start.base):
        body = _whole_body(ctx)
    did = [f"regenerate {listed(files)}", "regenerate shared files"]
    choices = step_messages(ctx, start.parents, start.base, did, body)
    given, _ = await rules(ctx).accept(choices, start.commit, start.parents[0])
    return given


async def landing_message(ctx: StepContext) -> str:
    """Of the squash or the merge commit. Replayed commits keep theirs, which passed already."""
    choices = messages(ctx, _whole_body(ctx))
    if ctx.settings.merge.method == "rebase":
        return choices[0]
    _, message = await rules(ctx).accept(choices, ctx.head, ctx.base)
    return message


async def save_first(ctx: StepContext, outcomes: Sequence[o.Outcome]) -> None:
    """Before a hook's job follows an agent's, or `cancel` would put that one out of reach."""
    spent = ctx.dispatcher.ledger.book(ctx.id)
    await ctx.state.update(ctx.id, [spent, *outcomes], step_over=True)


def _titles(ctx: StepContext) -> list[str]:
    """A plan's titles are a person's to change; a playbook's and an adopted PR's are derived."""
    title = defuse(ctx.title)
    return [title] if isinstance(ctx.graph, Plan) and not ctx.node.adopt else subjects(title)


def _messages(ctx: StepContext, first_lines: Sequence[str], texts: Sequence[str]) -> list[str]:
    trailers = f"{spec_trailer(ctx.node)}\n{ctx.graph.trailer(ctx.id)}".strip()
    return [
        "\n\n".join(filter(None, (subject, text, trailers)))
        for subject in dict.fromkeys(first_lines)
        for text in texts
    ]


def _whole_body(ctx: StepContext) -> str:
    return commit_body(ctx.record.handoff, ctx.record.revisions)
