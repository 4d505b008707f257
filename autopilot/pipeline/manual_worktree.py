"""Gives a stopped PR to a person as a worktree, takes it back with their edits, and cleans up."""

from contextlib import suppress
from pathlib import Path

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Draft
from autopilot.core.stops import Halt
from autopilot.engine.step_context import Turn
from autopilot.forges.local_branches import Branches
from autopilot.git.command import Git
from autopilot.git.diff import describe
from autopilot.git.worktrees import add_worktree, remove_worktree, unsaved_tree
from autopilot.jobs.setup_artifacts import bring_copies
from autopilot.pipeline.publish import ended_by_person, landed, show
from autopilot.pipeline.rebase import adopt, base_under


async def hand_over(turn: Turn) -> list[o.Outcome]:
    repo, record, path = turn.repo, turn.record, turn.worktree
    await _discard_worktree(turn)  # one that a crash left half made, or half removed
    there = await repo.branch_tip(turn.pr.branch)
    ours = there is None or there == record.pushed or await repo.holds(turn.head, there)
    free = ours and not await repo.checked_out_in(turn.pr.branch)
    await add_worktree(repo, path, turn.head, branch=turn.pr.branch if free else None)
    if draft := _plain_draft(turn):
        await Git(path)("read-tree", "--reset", "-u", draft)
        await Git(path)("reset", "--quiet")  # so that it shows as uncommitted edits
    bring_copies(turn.settings, repo.checkout, path)
    if turn.forge.hosted:
        with suppress(Halt):  # the worktree matters more than the comment
            await show(turn)
    return [o.HandedOver(str(path))]


async def take_back(turn: Turn) -> list[o.Outcome]:
    """Adopts what a person did meanwhile: uncommitted, committed, pushed or merged."""
    record, repo = turn.record, turn.repo
    outcomes: list[o.Outcome] = []
    if record.number and record.published:
        pull = await turn.forge.look(record.number)
        if pull.state == "merged":
            return await ended_by_person(turn, pull)
        if pull.state == "closed":
            outcomes.append(o.Unpublished())

    ours, unsaved = await _local_work(turn)
    if record.patch and not unsaved and await repo.holds(tip := await turn.base_tip(), turn.head):
        return [await landed(turn, tip, tested=None)]
    theirs = await turn.forge.tip(turn.pr.branch)
    if theirs and theirs not in (record.pushed, record.head) and not await repo.holds(ours, theirs):
        if unsaved:
            ours = await turn.anchor(await repo.scratch_commit(unsaved, ours))
        outcomes += await adopt(turn, ours, theirs)
    else:
        base = turn.base if ours == turn.head else await base_under(turn, ours)
        if ours != turn.head:
            outcomes.append(o.Adopted(await describe(repo, base, await turn.anchor(ours))))
        outcomes += [*await _uncommitted(turn, ours, base, unsaved), o.Pushed(theirs)]

    # Saved first: a half-removed worktree would read as a person's deletions.
    await turn.board.update(turn.pr.id, [*outcomes, o.HandedOver(None)])
    await _discard_worktree(turn)
    if turn.forge.hosted:
        await Branches(repo).delete(turn.pr.branch, ours)
    return []


async def clean_up(turn: Turn) -> list[o.Outcome]:
    record, forge = turn.record, turn.forge
    saved = await _discard_worktree(turn)
    if record.head is None:
        return [o.Cleaned()]
    async with turn.shared.targeting[turn.pr.branch]:
        await _retarget_children(turn)  # first, since GitHub closes a PR whose target is deleted
        if record.pushed:
            await forge.delete_branch(turn.pr.branch, lease=record.pushed)
    for id, child in list(turn.board.records.items()):
        if child.stacked_on == turn.pr.id and child.parked:  # perhaps only for being stacked
            await turn.board.update(id, [o.Woke()])
    if record.worktree:
        await Branches(turn.repo).delete(turn.pr.branch, turn.head)
    if saved or record.draft or record.head != record.published:
        flag = f"work that did not merge with it is kept under refs/autopilot/{turn.refs}"
        return [o.Flagged(flag), o.Cleaned()]
    await turn.repo.forget(turn.refs)
    return [o.Cleaned()]


async def _retarget_children(turn: Turn) -> None:
    for child in turn.plan.prs.values():
        if turn.pr.id in child.depends_on and turn.board.records[child.id].patch:
            pull = await turn.forge.find(child.branch)
            if pull and pull.state == "open" and pull.target == turn.pr.branch:
                await turn.forge.retarget(pull.number, turn.project.base)


def _plain_draft(turn: Turn) -> Sha | None:
    """A draft that is mere edits on the head. A person is better off redoing a merge themselves."""
    draft = turn.record.draft
    return draft.commit if draft and draft.parents == [turn.head] else None


async def _local_work(turn: Turn) -> tuple[Sha, Sha | None]:
    """The commit that the person's worktree is on, and the tree of what is uncommitted there."""
    record, repo = turn.record, turn.repo
    if record.worktree and (Path(record.worktree) / ".git").exists():
        path = Path(record.worktree)
        git = Git(path)
        if _is_mid_operation(Path(await git("rev-parse", "--absolute-git-dir"))):
            raise Halt(
                "person", f"a merge or rebase is unfinished in {path}. Finish it, then resume"
            )
        return Sha(await git("rev-parse", "HEAD")), await unsaved_tree(repo, path)
    branch = await repo.branch_tip(turn.pr.branch) if record.worktree else None
    if branch and await repo.holds(branch, turn.head) and branch != turn.head:
        return branch, None
    draft = _plain_draft(turn)
    return turn.head, await repo.tree(draft) if draft else None


def _is_mid_operation(git_dir: Path) -> bool:
    return any((git_dir / name).exists() for name in ("MERGE_HEAD", "rebase-merge", "rebase-apply"))


async def _uncommitted(turn: Turn, ours: Sha, base: Sha, unsaved: Sha | None) -> list[o.Outcome]:
    record, repo = turn.record, turn.repo
    handed = _plain_draft(turn)
    untouched = ours == turn.head and unsaved == (await repo.tree(handed) if handed else None)
    if untouched and not (record.reopened and record.implemented):
        return []  # the agent carries on where it stopped
    if unsaved is None:
        return [o.Drafted(None)]
    commit = await turn.anchor(await repo.scratch_commit(unsaved, ours))
    return [o.Drafted(Draft(commit=commit, parents=[ours], base=base, finished=record.reopened))]


async def _discard_worktree(turn: Turn) -> bool:
    """True if it held work beyond the head, which is anchored first."""
    path, saved = turn.worktree, False
    if not path.exists():
        return False
    if (path / ".git").exists() and (ran := await Git(path).attempt("rev-parse", "HEAD")).code == 0:
        commit = Sha(ran.out)
        if tree := await unsaved_tree(turn.repo, path):
            commit = await turn.repo.scratch_commit(tree, commit)
        saved = await turn.anchor(commit) != turn.record.head
    await remove_worktree(turn.repo, path)
    return saved
