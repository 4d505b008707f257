"""Puts the head on the forge, and keeps what the PR shows there up to date."""

import time
from contextlib import nullcontext

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.state import Failure
from autopilot.core.stops import Halt
from autopilot.core.text import tail
from autopilot.engine.step_context import Turn
from autopilot.forges.forge import OWN_STATUS_PREFIX, BranchMoved, Proposal, Pull, PushRejected
from autopilot.pipeline import pr_text
from autopilot.pipeline.rebase import adopt, replay


async def publish(turn: Turn) -> list[o.Outcome]:
    record, forge, options = turn.record, turn.forge, turn.settings.pr
    if record.number and record.published:
        pull = await forge.look(record.number)
        if ended := await ended_by_person(turn, pull):
            return ended
        await _mind_target(turn, pull)  # before the push, since the target decides what CI runs
    try:
        await forge.push(turn.pr.branch, turn.head, lease=record.pushed)
    except BranchMoved:
        theirs = await forge.tip(turn.pr.branch)
        return await _meet_push(turn, theirs) if theirs else [o.Pushed(None)]
    except PushRejected as rejection:
        evidence = tail(turn.project.secrets.mask(str(rejection)), 8000)
        summary = "A git hook refused the push"
        return [Failure(kind="hook", summary=summary, evidence=evidence, gate="publish")]
    body = turn.project.secrets.mask(pr_text.body(turn)) if forge.hosted else ""
    async with turn.shared.targeting[turn.target] if record.stacked_on else nullcontext():
        pull = await forge.publish(
            Proposal(
                turn.pr.branch,
                turn.target,
                turn.title,
                body,
                options.reviewers,
                options.labels,
                options.draft,
            )
        )
    # A person may have merged it after a run that died before it had saved the number.
    return [o.Published(pull.number, pull.url), *await ended_by_person(turn, pull)]


async def restack(turn: Turn) -> list[o.Outcome]:
    """Follows a parent that has changed or merged, with whatever people did to this PR first."""
    if turn.record.published:
        pull = await turn.forge.look(turn.number)
        if changed := await changed_by_person(turn, pull):
            return changed
    parent = turn.board.store.state.prs[turn.record.stacked_on or ""]
    if parent.status == "merged":
        return [o.Unstacked(), *await replay(turn, await turn.base_tip())]
    return await replay(turn, parent.published) if parent.published else []


async def show(turn: Turn) -> list[o.Outcome]:
    record, forge, mask = turn.record, turn.forge, turn.project.secrets.mask
    if record.published is None:
        return [o.Shown()]
    await forge.comment(turn.number, "gates", mask(pr_text.comment(turn)))
    if record.published != record.head:
        return [o.Shown()]  # the rest would speak of a commit that the forge does not have yet
    for name, (result, text) in pr_text.statuses(turn).items():
        await forge.set_status(turn.head, OWN_STATUS_PREFIX + name, result, text)
    answered = set()
    for finding in record.findings:
        if finding.source and not finding.answered and finding.status in ("fixed", "declined"):
            fixed = finding.status == "fixed"
            text = f"Addressed in {turn.head}." if fixed else f"Not changed: {finding.reply}"
            await forge.reply(turn.number, finding.source, mask(text), resolve=fixed)
            answered.add(finding.id)
    return [o.Shown(frozenset(answered))]


async def changed_by_person(turn: Turn, pull: Pull) -> list[o.Outcome]:
    """What follows if somebody has merged or closed the PR, or pushed to it. Empty if not."""
    if ended := await ended_by_person(turn, pull):
        return ended
    await _mind_target(turn, pull)
    if pull.head == turn.record.pushed:
        return []
    theirs = await turn.forge.tip(turn.pr.branch)  # the forge's view of a PR lags behind a push
    return await _meet_push(turn, theirs) if theirs and theirs != turn.record.pushed else []


async def ended_by_person(turn: Turn, pull: Pull) -> list[o.Outcome]:
    if pull.state == "closed":
        reason = f"#{pull.number} was closed without merging. Reopen it, or `retry` for a new one"
        raise Halt("blocked", reason)
    if pull.state == "merged":
        # The branch is deleted only if it holds no more than what merged.
        return [o.Pushed(pull.head), await landed(turn, pull.landed, tested=turn.record.merging)]
    return []


async def landed(turn: Turn, commit: Sha | None, tested: Sha | None) -> o.Landed:
    """Merged means seen on the base branch, whatever the forge says."""
    record, repo, tip = turn.record, turn.repo, await turn.base_tip()
    if commit and await repo.holds(tip, commit):
        return o.Landed(commit, suspect=await repo.tree(commit) != tested)
    if record.patch and await repo.resolve(turn.head):
        # Merged into its parent's branch, it reaches the base inside the parent's commit.
        combined = await repo.combine(turn.head, tip, since=turn.base)
        if combined.tree == await repo.tree(tip) and not combined.conflicts:
            return o.Landed(tip, suspect=True)
    reason = f"its PR is merged, but {(commit or turn.head)[:8]} is not on {turn.project.base}"
    if tested and not (record.waiting_since or record.asked):  # git may lag behind the API
        raise Halt("wait", reason, until=time.time() + turn.settings.forge.poll)
    raise Halt("person", f"{reason}. Bring it there, then resume")


async def _mind_target(turn: Turn, pull: Pull) -> None:
    """Follows a parent that has merged. Any other change of target is a person's, and stays."""
    base = turn.project.base
    if pull.target in (turn.target, base):
        return
    if pull.target not in {turn.plan.prs[id].branch for id in turn.pr.depends_on}:
        reason = f"#{pull.number} now targets {pull.target}"
        raise Halt("person", f"{reason}. Aim it at {turn.target} again, or merge it")
    await turn.forge.retarget(pull.number, turn.target)


async def _meet_push(turn: Turn, theirs: Sha) -> list[o.Outcome]:
    """The branch is not where we left it."""
    holds, head, pushed = turn.repo.holds, turn.head, turn.record.pushed
    if theirs in turn.record.twins:  # our own push, which a crash kept unsaved
        return [o.Pushed(theirs)]
    rewound = pushed and await holds(head, pushed) and await holds(pushed, theirs)
    if await holds(head, theirs) and not rewound:  # a repair has settled the conflict with it
        return [o.Pushed(theirs)]
    return await adopt(turn, head, theirs)
