"""What differs for an adopted PR: how it starts, which edits are ours, and how it lands."""

import re

from autopilot.core import notes
from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.commit_message import bodies
from autopilot.core.plan import TRAILER, Adoption
from autopilot.core.spec_identity import spec_trailer
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, printable, start_of
from autopilot.engine.commit_body import commit_body
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import PullOrigin, SharedForge
from autopilot.gates.guards import unfit_to_commit
from autopilot.git.diff import Diff, describe_change, read_diff
from autopilot.pipeline import commits
from autopilot.pipeline.pr_snapshot import observe
from autopilot.pipeline.publish import check_target, ended_by_person
from autopilot.pipeline.rebase import rebase
from autopilot.pipeline.shared_merge import merge_shared
from autopilot.pipeline.wait_for_ci import left_to_people

_MAX_HISTORY = 20_000  # characters of their commit messages, in a squash
_CREDIT = re.compile(r"^(?:Co-authored-by|Signed-off-by): \S.*$", re.IGNORECASE | re.MULTILINE)


async def take_up(ctx: StepContext, adoption: Adoption) -> list[o.Outcome]:
    """Starts from the PR as it stands. Once begun, it only measures it against a new target."""
    record, repo, number = ctx.record, ctx.repo, adoption.number
    if (await _origin(ctx, number)).branch != ctx.node.branch:
        raise Halt("blocked", f"#{number} is not from the branch {ctx.node.branch}. Fix plan.yaml")
    if adoption.target != ctx.base_branch:
        reason = f"this run began for {ctx.base_branch}, and #{number} now targets another branch"
        raise Halt("person", f"{reason}. Cancel the run, then resume")
    pull = await ctx.forge.get_pull(number)
    linked = o.Linked(number, pull.url, adoption.target)
    if record.started_over and pull.state == "merged":
        raise Halt("blocked", f"#{number} cannot merge twice. Open a new PR, and adopt that")
    if ended := await ended_by_person(ctx, pull):
        return [linked, *ended]
    await check_target(ctx, pull)
    tip, head = await ctx.base_tip(), record.head or await ctx.forge.tip(ctx.node.branch)
    if head is None:
        raise Halt("blocked", f"the branch of #{number} is gone. Restore it, then `retry`")
    change = await describe_change(repo, await repo.merge_base(head, tip), await ctx.pin(head))
    if record.head:
        # A draft was made against the old target, and so was the failure that it answers.
        moved = o.Adopted(change) if record.draft else o.Rebased(change)
        return [linked, moved, o.Cleared(holds=False)]
    if change.patch is None:
        raise Halt("blocked", f"#{number} changes nothing on {ctx.base_branch}")

    await commits.require_committable(ctx, head)
    await ctx.state.update(ctx.id, [linked])  # by itself, or it would count as `pr_opened`
    started: list[o.Outcome] = [o.Prepared(change.base), o.Adopted(change)]
    await ctx.state.update(ctx.id, [*started, o.Published(number, pull.url)])
    await require_fit_as_pushed(ctx)
    # Conflicts come first, since CI may not start and a review would have to be repeated.
    combined = await merge_shared(ctx, head, tip, change.base)
    return await rebase(ctx, tip) if combined.conflicts or combined.settled else []


async def require_fit_as_pushed(ctx: StepContext) -> None:
    """Raises Halt for what only rewriting their commits would mend, such as a secret in one."""
    failure = await unfit_to_commit(ctx.repo, *await _as_pushed(ctx), ctx.secrets)
    if failure and failure.kind == "guard":
        cause = f"a guard refuses what was pushed to #{ctx.number}, and autopilot rewrites none"
        raise Halt("blocked", f"{cause} of it. {failure.summary.rstrip('.')}, then `retry`")


async def paths_as_pushed(ctx: StepContext) -> list[str]:
    return await ctx.repo.changed_paths(*await _as_pushed(ctx))


async def own_edits(ctx: StepContext) -> Diff:
    """What the head adds to the base and the pushed branch. Their author's edits need no leave."""
    _, pushed = await _as_pushed(ctx)
    together = await merge_shared(ctx, pushed, ctx.base, None)
    start = await ctx.repo.scratch_commit(together.tree, ctx.base)
    return await read_diff(ctx.repo, start, ctx.head)


def approve_without_the_change(ctx: StepContext) -> None:
    """For a note that changed nothing. Raises Halt until a person lets it merge anyway."""
    record = ctx.record
    said = commit_body(record.handoff, record.revisions) or "Nothing."
    question = f"{notes.CHANGED_NOTHING}. Merge #{ctx.number} as it is?"
    ctx.approval("note", question, f"The notes:\n{record.note}\n\nAgents said:\n{said}")


async def way_on(ctx: StepContext) -> str:
    """For the person who finds it ready."""
    lacking = left_to_people(ctx, await observe(ctx.forge, ctx.number, ctx.head))
    merge = f"Merge it on the forge, or run: autopilot adopt {ctx.number} --merge"
    return f"{lacking.removesuffix(', then resume')}. {merge}" if lacking else merge


async def their_landing_message(ctx: StepContext) -> str:
    """Their title as it now is, what their commits say, and everybody who made one."""
    title = one_line((await _origin(ctx, ctx.number)).title, 250)
    said, credits = await _their_commits(ctx, title)
    ours = commit_body(ctx.record.handoff, ctx.record.revisions)
    body = "\n\n".join(filter(None, (start_of("\n\n".join(said), _MAX_HISTORY), ours)))
    trailers = [*credits, spec_trailer(ctx.node), ctx.graph.trailer(ctx.id)]
    choices = [
        "\n\n".join(filter(None, (title, text, "\n".join(trailers)))) for text in bodies(body)
    ]
    if ctx.settings.merge.method == "rebase":  # their commits land as they are
        return choices[0]
    _, message = await commits.rules(ctx).accept(choices, ctx.head, ctx.base)
    return message


async def _their_commits(ctx: StepContext, title: str) -> tuple[list[str], list[str]]:
    """Their messages, oldest first, and the trailers that give credit for them."""
    log = await ctx.repo.git(
        *("log", "-z", "--reverse", "--no-merges", "--no-show-signature", "--format=%an <%ae>%n%B"),
        *(
            "--invert-grep",
            "--basic-regexp",
            f"--grep=^{TRAILER}: ",
            f"{ctx.base}..{ctx.head}",
            "--",
        ),
    )
    said, credits = [], []
    for entry in filter(None, log.split("\0")):
        author, _, message = printable(entry).partition("\n")
        credits += [f"Co-authored-by: {author}", *_CREDIT.findall(message)]
        said.append(_CREDIT.sub("", message).removeprefix(f"{title}\n").strip())
    return list(filter(None, said)), list(dict.fromkeys(credits))


async def _as_pushed(ctx: StepContext) -> tuple[Sha, Sha]:
    """The base and the tip of the branch, as last seen on the forge."""
    pushed = ctx.record.pushed or ctx.head
    return await ctx.repo.merge_base(pushed, ctx.base), pushed


async def _origin(ctx: StepContext, number: int) -> PullOrigin:
    if not isinstance(ctx.forge, SharedForge):
        raise Halt("blocked", "the local forge has no PRs of other people. Set `forge`")
    if origin := await ctx.forge.origin_of(number):
        return origin
    raise Halt("blocked", f"the forge has no PR #{number}. Fix plan.yaml")
