"""The commits of a PR that the forge does not have yet, and replacing them by one."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Draft
from autopilot.engine.step_context import StepContext
from autopilot.gates.guards import unfit_to_commit
from autopilot.git.repository import Repository
from autopilot.pipeline import commits
from autopilot.pipeline.same_work import describe_move


@dataclass(frozen=True)
class Unpushed:
    start: Sha  # the newest commit before them
    own: list[Sha]  # autopilot may replace these
    theirs: list[Sha]  # a person's, and those that a person has built on
    parents: list[Sha]  # for a commit that replaces `own`


async def read_unpushed(ctx: StepContext) -> Unpushed:
    public = await _public(ctx)
    without_trailer = ("--invert-grep", "--fixed-strings", f"--grep={ctx.graph.trailer('')}")
    kept = [*await _after(ctx, public, *without_trailer), *public]
    own = await _after(ctx, kept)
    return Unpushed(
        start=public[0],
        own=own,
        theirs=[commit for commit in await _after(ctx, public) if commit not in own],
        parents=await _newest(ctx.repo, kept),
    )


async def unfit_to_draft(ctx: StepContext) -> list[o.Outcome]:
    """The first commit that a guard refuses, and all after it. A repair on top would push them."""
    kept = await _public(ctx)
    for commit in await _after(ctx, kept, "--topo-order", "--reverse"):
        if await unfit_to_commit(ctx.repo, ctx.base, commit, ctx.secrets):
            draft = Draft(commit=ctx.head, parents=await _newest(ctx.repo, kept), base=ctx.base)
            return [o.DraftSaved(draft)]
        kept.insert(0, commit)
    return []


async def recommit(ctx: StepContext, unpushed: Unpushed) -> o.Rebased:
    """The same files in one new commit, made under today's settings."""
    head = await commits.commit_moved(ctx, await ctx.repo.tree(ctx.head), unpushed.parents)
    return o.Rebased(await describe_move(ctx, ctx.base, await ctx.pin(head)))


async def are_outdated(ctx: StepContext, made: Sequence[Sha]) -> bool:
    """Whether any would now get another title, trailer, name, address or signing key."""
    if not made:
        return False
    repo, trailers = ctx.repo, await commits.rules(ctx).trailers()
    titles = [each.partition("\n")[0] for each in commits.messages(ctx)]
    trial = await repo.commit(await repo.tree(ctx.base), ctx.base, message="Try the identity\n")
    identity = await _identity(repo, trial)
    for commit in made:
        message = await repo.message(commit)
        # A person's commit has a title of its own, and so has that of a playbook's other task.
        titled = any(title in message for title in titles) or not _is_of_this_node(ctx, message)
        complete = titled and all(trailer in message for trailer in trailers)
        if not complete or await _identity(repo, commit) != identity:
            return True
    return False


async def _public(ctx: StepContext) -> list[Sha]:
    pushed = ctx.record.pushed
    in_head = pushed and await ctx.repo.contains(ctx.head, pushed)
    return [pushed, ctx.base] if pushed and in_head else [ctx.base]


async def _after(ctx: StepContext, kept: Sequence[Sha], *options: str) -> list[Sha]:
    listed = await ctx.repo.git("rev-list", *options, ctx.head, "--not", *kept)
    return list(map(Sha, listed.split()))


async def _newest(repo: Repository, commits: Sequence[Sha]) -> list[Sha]:
    """Those that none of the others holds."""
    independent = (await repo.git("merge-base", "--independent", *commits)).split()
    return [commit for commit in dict.fromkeys(commits) if commit in independent]


def _is_of_this_node(ctx: StepContext, message: str) -> bool:
    return ctx.graph.trailer(ctx.id) in message.splitlines()


async def _identity(repo: Repository, commit: Sha) -> tuple[str, bool]:
    # git names an ssh key only if it has a list of signers, which may be empty.
    who = await repo.git(
        *("log", "-1", "--no-show-signature", "--format=%an %ae %cn %ce %GK", commit, "--"),
        config={"gpg.ssh.allowedSignersFile": os.devnull},
    )
    headers = (await repo.git("cat-file", "commit", commit)).partition("\n\n")[0]
    return who, "\ngpgsig" in headers
