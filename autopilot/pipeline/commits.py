"""The commits that a step makes of a node's work, each under the team's rules."""

from collections.abc import Sequence
from contextlib import suppress

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.commit_message import bodies, subjects
from autopilot.core.plan import Plan, Pr
from autopilot.core.spec_identity import spec_trailer
from autopilot.engine.commit_body import commit_body
from autopilot.engine.commit_rules import CommitRules, Refused
from autopilot.engine.step_context import StepContext
from autopilot.forges.text import defuse
from autopilot.jobs.job import CommitSpec


def rules(ctx: StepContext) -> CommitRules:
    record = ctx.record
    return CommitRules(ctx, ctx.node.branch, record.base, ctx.job_prefix, record.git_hooks)


def messages(ctx: StepContext, body: str = "") -> list[str]:
    """The best first. A plan's titles are a person's to change; a playbook has only prompts."""
    title = defuse(ctx.title)
    trailers = f"{spec_trailer(ctx.node)}\n{ctx.graph.trailer(ctx.id)}".strip()
    return [
        "\n\n".join(filter(None, (subject, text, trailers)))
        for subject in ([title] if isinstance(ctx.graph, Plan) else subjects(title))
        for text in bodies(body)
    ]


async def require_committable(ctx: StepContext, start: Sha) -> None:
    """Before any agent is paid. Raises Halt if the title is refused, or the key cannot sign."""
    await rules(ctx).try_signing(start)
    await rules(ctx).accept(messages(ctx), start, start)


async def edit_spec(ctx: StepContext) -> CommitSpec:
    """For a job that edits, which runs the hooks itself."""
    start, choices = ctx.starting_point, messages(ctx)
    message = await rules(ctx).before_hooks(choices[0])
    if choices[1:]:
        with suppress(Refused):  # the task may change no file
            message, _ = await rules(ctx).accept(choices, start.commit, start.parents[0])
    return CommitSpec(message=message, parents=tuple(start.parents), declared=declared_files(ctx))


def declared_files(ctx: StepContext) -> tuple[str, ...]:
    return (ctx.node.files if isinstance(ctx.node, Pr) else None) or ()


async def commit_moved(ctx: StepContext, tree: Sha, parents: Sequence[Sha]) -> Sha:
    """The work on other parents."""
    return await rules(ctx).commit(tree, parents, _messages_for_a_move(ctx))


async def moved_message(ctx: StepContext) -> str:
    """For a job that completes a move, and runs the hooks itself."""
    start = ctx.starting_point
    given, _ = await rules(ctx).accept(_messages_for_a_move(ctx), start.commit, start.parents[0])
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


def _messages_for_a_move(ctx: StepContext) -> list[str]:
    """Under `merge.method: rebase` that commit is the one to land."""
    return messages(ctx, _whole_body(ctx) if ctx.settings.merge.method == "rebase" else "")


def _whole_body(ctx: StepContext) -> str:
    return commit_body(ctx.record.handoff, ctx.record.revisions)
