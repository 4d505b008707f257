"""The steps in which a revert differs from any other PR."""

from dataclasses import dataclass, replace

from autopilot.core import outcomes as o
from autopilot.core.plan import Node, Pr
from autopilot.core.state import Draft, Failure
from autopilot.core.stops import Halt
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.gates.sizing import size_of
from autopilot.git.diff import read_diff
from autopilot.git.undo import undo
from autopilot.git.undo_audit import Audit, audit
from autopilot.pipeline import check as usual
from autopilot.plans.revert.survey import later_commits
from autopilot.runs.reverts import read_revert


async def draft(ctx: StepContext) -> list[o.Outcome]:
    """git makes the first draft. Only a conflict goes to an agent."""
    revert, repo = read_revert(ctx.run), ctx.repo
    for commit in (commit for change in revert.changes for commit in change):
        if not await repo.resolve(commit):
            raise Halt("blocked", f"{commit[:8]} is no longer in this clone. Revert it by hand")
    attempt = await undo(repo, revert.changes, ctx.head)
    if attempt.tree == await repo.tree(ctx.head) and not attempt.conflicts:
        gone = f"the work had left {ctx.base_branch} already, so no PR was needed"
        return [o.Flagged(gone), o.Merged(ctx.head)]
    if attempt.conflicts and ctx.record.authors and ctx.record.retry_count and not ctx.record.draft:
        # An agent has settled every conflict by keeping the base, and would do so again.
        kept = f"an agent found nothing left to take out of {listed(attempt.conflicts)}"
        _ask(ctx, "replaced", f"{kept}, so the work would count as reverted with no PR", "")
        return [o.Flagged(f"approved by a person: {kept}"), o.Merged(ctx.head)]
    made = Draft(
        commit=await ctx.pin(await repo.scratch_commit(attempt.tree, ctx.head)),
        parents=[ctx.head],
        base=ctx.base,
        finished=not attempt.conflicts,
    )
    if not attempt.conflicts:
        return [o.DraftSaved(made)]
    saved = o.DraftSaved(ctx.record.draft or made)  # an agent or a person may have begun on it
    later = await later_commits(repo, revert.prs, list(attempt.conflicts), ctx.head)
    evidence = [
        "Take the reverted work out of each file, and keep all of the later work. A file with no "
        "markers is binary, or one side deletes it: it stands as the other side has it.",
        *(["The later commits:", *later] if later else []),
    ]
    summary = f"The revert conflicts with later work in {', '.join(attempt.conflicts)}"
    return [saved, Failure(kind="conflict", summary=summary, evidence="\n".join(evidence))]


@dataclass(frozen=True, kw_only=True)
class _Declaring(StepContext):
    files: tuple[str, ...]

    @property
    def node(self) -> Node:
        pr = self.graph.nodes[self.id]
        assert isinstance(pr, Pr)
        return replace(pr, files=self.files)


async def check(ctx: StepContext) -> list[o.Outcome]:
    """A person has seen what git takes back, so the guards pass that, and only that."""
    if ctx.record.patch is None:
        return await usual.check(ctx)
    found = await audit(ctx.repo, read_revert(ctx.run).changes, ctx.base, ctx.head)
    outcomes = await usual.check(_Declaring(**vars(ctx), files=found.as_git_made_them))
    if not any(isinstance(each, o.Passed) for each in outcomes):
        return outcomes
    outcomes = [
        replace(each, undeclared_edits=_beyond(each.undeclared_edits, found))
        if isinstance(each, o.Passed)
        else each
        for each in outcomes
    ]
    if doubts := _doubts(found):
        _ask(ctx, "audit", doubts, await ctx.diff_for_person())
        outcomes.append(o.Flagged(f"approved by a person: {doubts}"))
    return outcomes


async def review(ctx: StepContext) -> list[o.Outcome]:
    """No agent is paid to read what git alone has made."""
    if ctx.record.authors or not ctx.reviewers.agents:
        return await usual.review(ctx)
    size = size_of(await read_diff(ctx.repo, ctx.base, ctx.head), None)
    return [o.Reviewed(ctx.record.findings, size, new_round=False)]


def _ask(ctx: StepContext, topic: str, doubt: str, evidence: str) -> None:
    """Raises Halt until a person has approved."""
    again = f'`autopilot retry {ctx.run.handle} {ctx.id} --note "..."`'
    question = f"{doubt}. Approve if that is right, or send it back with {again}"
    ctx.approval(topic, question, evidence)


def _beyond(edits: list[str], found: Audit) -> list[str]:
    return [path for path in edits if path not in found.conflicts]


def _doubts(found: Audit) -> str:
    parts = {
        "the work to be reverted seems to be still in": found.work_left,
        "later work seems to be lost from": found.later_work_lost,
    }
    return "; ".join(f"{what} {listed(paths)}" for what, paths in parts.items() if paths)
