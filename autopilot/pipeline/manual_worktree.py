"""Gives a stopped PR to a person as a worktree, takes it back with their edits, and cleans up."""

from contextlib import suppress
from pathlib import Path

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Draft
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.forges.local_branches import Branches
from autopilot.git.checkouts import Checkout
from autopilot.git.command import Git
from autopilot.git.diff import describe_change
from autopilot.git.unsaved_work import work_in_other_repositories
from autopilot.git.worktrees import add_worktree, remove_worktree, unsaved_tree
from autopilot.jobs.rescue import rescue
from autopilot.jobs.setup_artifacts import copy_into_worktree
from autopilot.pipeline.early_start import require_own_work
from autopilot.pipeline.pr_status import update_pr_status
from autopilot.pipeline.publish import confirm_merged, ended_by_person
from autopilot.pipeline.rebase import adopt, base_under


async def hand_over(ctx: StepContext) -> list[o.Outcome]:
    repo, record, path = ctx.repo, ctx.record, ctx.worktree
    await _refuse_if_unsavable(ctx)
    await _discard_worktree(ctx)  # one that a crash left half made, or half removed
    there = await repo.branch_tip(ctx.node.branch)
    ours = there is None or there == record.pushed or await repo.is_ancestor(there, ctx.head)
    free = ours and not (ctx.node.adopt or await repo.checked_out_in(ctx.node.branch))
    await add_worktree(repo, path, ctx.head, branch=ctx.node.branch if free else None)
    if draft := _plain_draft(ctx):
        await Git(path)("read-tree", "--reset", "-u", draft)
        await Git(path)("reset", "--quiet")  # so that it shows as uncommitted edits
    copy_into_worktree(ctx.settings, repo.checkout, path)
    if ctx.forge.hosted:
        with suppress(Halt):  # the worktree matters more than the comment
            await update_pr_status(ctx)
    return [o.WorktreeChanged(str(path))]


async def take_back(ctx: StepContext) -> list[o.Outcome]:
    """Adopts what a person did meanwhile: uncommitted, committed, pushed or merged."""
    record, repo = ctx.record, ctx.repo
    outcomes: list[o.Outcome] = []
    if record.number and record.published:
        pull = await ctx.forge.get_pull(record.number)
        opens_another = record.reopened and not ctx.node.adopt
        if pull.state == "merged" or (pull.state == "closed" and not opens_another):
            return await ended_by_person(ctx, pull)
        if pull.state == "closed":
            outcomes.append(o.Unpublished())

    ours, unsaved = await _local_work(ctx)
    if (
        record.patch
        and not unsaved
        and await repo.is_ancestor(ctx.head, tip := await ctx.base_tip())
    ):
        return [await confirm_merged(ctx, tip, tested=None)]
    await _refuse_if_unsavable(ctx)
    await require_own_work(ctx, ours, unsaved)
    theirs = await ctx.forge.tip(ctx.node.branch)
    if (
        theirs
        and theirs not in (record.pushed, record.head)
        and not await repo.is_ancestor(theirs, ours)
    ):
        await require_own_work(ctx, theirs)
        if unsaved:
            ours = await ctx.pin(await repo.scratch_commit(unsaved, ours))
        outcomes += await adopt(ctx, ours, theirs)
    else:
        base = ctx.base if ours == ctx.head else await base_under(ctx, ours)
        if ours != ctx.head:
            outcomes.append(o.Adopted(await describe_change(repo, base, await ctx.pin(ours))))
        outcomes += [*await _uncommitted(ctx, ours, base, unsaved), o.Pushed(theirs)]

    # Saved first: a half-removed worktree would read as a person's deletions.
    await ctx.state.update(ctx.id, [*outcomes, o.WorktreeChanged(None)])
    await _discard_worktree(ctx)
    if ctx.forge.hosted and not ctx.node.adopt:
        await Branches(repo).delete(ctx.node.branch, ours)
    return []


async def clean_up(ctx: StepContext) -> list[o.Outcome]:
    record, forge = ctx.record, ctx.forge
    if left := await _unsavable(ctx):
        await ctx.state.update(ctx.id, [o.Flagged(f"{ctx.worktree} is kept: it holds {left}")])
    saved = not left and await _discard_worktree(ctx)
    if record.head is None:
        return [o.Cleaned()]
    async with ctx.branch_locks[ctx.node.branch]:
        await _retarget_children(ctx)  # first, since GitHub closes a PR whose target is deleted
        if record.pushed and not ctx.node.adopt:
            await forge.delete_branch(ctx.node.branch, lease=record.pushed)
    for id, child in list(ctx.state.records.items()):
        if child.stacked_on == ctx.id and child.parked:  # perhaps only for being stacked
            await ctx.state.update(id, [o.Resumed()])
    if record.worktree and not ctx.node.adopt:
        await Branches(ctx.repo).delete(ctx.node.branch, ctx.head)
    flag = f"work that did not merge with it is kept under refs/autopilot/{ctx.refs}"
    if left:
        return [o.Cleaned()]
    if saved or record.draft or record.head != record.published or flag in record.flags:
        return [o.Flagged(flag), o.Cleaned()]
    await ctx.repo.unpin_refs(ctx.refs)
    return [o.Cleaned()]


async def _retarget_children(ctx: StepContext) -> None:
    for child in ctx.graph.nodes.values():
        if ctx.id in child.depends_on and ctx.state.records[child.id].patch:
            pull = await ctx.forge.find(child.branch)
            if pull and pull.state == "open" and pull.target == ctx.node.branch:
                await ctx.forge.retarget(pull.number, ctx.base_branch)


def _plain_draft(ctx: StepContext) -> Sha | None:
    """A draft that is mere edits on the head. A person is better off redoing a merge themselves."""
    draft = ctx.record.draft
    return draft.commit if draft and draft.parents == [ctx.head] else None


async def _local_work(ctx: StepContext) -> tuple[Sha, Sha | None]:
    """The commit that the person's worktree is on, and the tree of what is uncommitted there."""
    record, repo = ctx.record, ctx.repo
    if record.worktree and (Path(record.worktree) / ".git").exists():
        path = Path(record.worktree)
        git = Git(path)
        git_dir = Path(await git("rev-parse", "--absolute-git-dir"))
        if operation := Checkout(path, git_dir).unfinished:
            raise Halt("person", f"a {operation} is unfinished in {path}. Finish it, then resume")
        return Sha(await git("rev-parse", "HEAD")), await unsaved_tree(repo, path)
    handed_over = record.worktree and not ctx.node.adopt  # a local branch of that name is theirs
    branch = await repo.branch_tip(ctx.node.branch) if handed_over else None
    if branch and await repo.is_ancestor(ctx.head, branch) and branch != ctx.head:
        return branch, None
    draft = _plain_draft(ctx)
    return ctx.head, await repo.tree(draft) if draft else None


async def _worktree_head(ctx: StepContext) -> Sha | None:
    """None if it has no worktree. One that a crash left half made has no HEAD, and no work."""
    if not (ctx.worktree / ".git").exists():
        return None
    head = await Git(ctx.worktree).attempt("rev-parse", "HEAD")
    return None if head.code else Sha(head.out)


async def _unsavable(ctx: StepContext) -> str:
    if not await _worktree_head(ctx):
        return ""
    return ", ".join(await work_in_other_repositories(ctx.repo, ctx.worktree, ctx.record.base))


async def _refuse_if_unsavable(ctx: StepContext) -> None:
    if left := await _unsavable(ctx):
        raise Halt(
            "person",
            f"{ctx.worktree} holds what the PR cannot: {left}. Push a submodule's work, and move a "
            "nested repository away or delete its .git. Then resume",
        )


async def _uncommitted(
    ctx: StepContext, ours: Sha, base: Sha, unsaved: Sha | None
) -> list[o.Outcome]:
    record, repo = ctx.record, ctx.repo
    handed = _plain_draft(ctx)
    untouched = ours == ctx.head and unsaved == (await repo.tree(handed) if handed else None)
    if untouched and not (record.reopened and record.implemented):
        return []  # the agent continues where it stopped
    if untouched and record.draft and record.draft.answer:
        return []  # the agent had finished, and only the commit is still to be made
    if unsaved is None:
        return [o.DraftSaved(None)]
    commit = await ctx.pin(await repo.scratch_commit(unsaved, ours))
    return [o.DraftSaved(Draft(commit=commit, parents=[ours], base=base, finished=record.reopened))]


async def _discard_worktree(ctx: StepContext) -> bool:
    """True if it held work beyond the head, which is pinned first."""
    path, saved = ctx.worktree, False
    if not path.exists():
        return False
    if commit := await _worktree_head(ctx):
        if tree := await unsaved_tree(ctx.repo, path):
            commit = await ctx.repo.scratch_commit(tree, commit)
        saved = await ctx.pin(commit) != ctx.record.head
        if rescued := await rescue(ctx.repo, path):
            await ctx.state.update(ctx.id, [o.Flagged(line) for line in rescued])
    await remove_worktree(ctx.repo, path)
    return saved
