"""Moves a PR's work onto a newer base, or under commits that a person has pushed."""

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Draft, Failure, Gate
from autopilot.engine.step_context import Turn
from autopilot.git.diff import describe
from autopilot.git.repository import Combined


async def replay(turn: Turn, onto: Sha, gate: Gate = "check") -> list[o.Outcome]:
    """The head on top of `onto`, or a conflict to repair."""
    repo = turn.repo
    combined = await repo.combine(turn.head, onto, since=turn.base)
    # A merge commit rewrites nobody's history. It will not do where the old base must drop out
    # (a parent PR that was squashed), or where the forge is to rebase the commits.
    linear = turn.settings.merge.method == "rebase" or not await repo.holds(onto, turn.base)
    parents = [onto] if linear else [turn.head, onto]
    if combined.conflicts:
        return await in_conflict(turn, combined, parents, onto, f"{turn.target} ({onto[:8]})", gate)
    head = await repo.commit(combined.tree, *parents, message=turn.commit_message)
    return [o.Replayed(await describe(repo, onto, await turn.anchor(head)))]


async def adopt(turn: Turn, ours: Sha, theirs: Sha) -> list[o.Outcome]:
    """Takes the branch as a person left it at `theirs`, with whatever of `ours` it lacks on top.

    The lease moves only with the head. After a conflict it stays, so that no push can overwrite
    their commits, whatever becomes of the repair.
    """
    repo, record = turn.repo, turn.record
    await turn.anchor(theirs)
    base = await base_under(turn, theirs)
    if ours == record.pushed or await repo.holds(theirs, ours):
        return [o.Pushed(theirs), o.Adopted(await describe(repo, base, theirs))]

    fork, side = record.pushed, ours
    if fork and not await repo.holds(ours, fork):
        # A replay cut ours loose. Merged from further back, what either side removed would return.
        side = await repo.scratch_commit(await repo.tree(ours), fork)
    combined = await repo.combine(side, theirs, since=fork)
    parents = [theirs]
    if not await repo.holds(theirs, our_base := await base_under(turn, ours)):
        parents, base = [theirs, our_base], our_base
    if combined.conflicts:
        return await in_conflict(
            turn, combined, parents, base, "commits that a person pushed", "check"
        )
    head = await repo.commit(combined.tree, *parents, message=turn.commit_message)
    return [o.Pushed(theirs), o.Adopted(await describe(repo, base, await turn.anchor(head)))]


async def base_under(turn: Turn, head: Sha) -> Sha:
    """What somebody else's head sits on. They may have merged or rebased since we last looked."""
    repo = turn.repo
    parent = turn.board.records.get(turn.record.stacked_on or "")
    tip = parent.published if parent and parent.status != "merged" else None
    common = await repo.merge_base(head, tip or await turn.base_tip())
    still_on_ours = await repo.holds(head, turn.base) and not await repo.holds(common, turn.base)
    return turn.base if still_on_ours else common


async def in_conflict(
    turn: Turn, combined: Combined, parents: list[Sha], base: Sha, other: str, gate: Gate
) -> list[o.Outcome]:
    commit = await turn.anchor(await turn.repo.scratch_commit(combined.tree, *parents))
    summary = f"It conflicts with {other} in {', '.join(combined.conflicts)}"
    return [
        o.Drafted(Draft(commit=commit, parents=parents, base=base)),
        Failure(kind="conflict", summary=summary, gate=gate),
    ]
