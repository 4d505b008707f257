"""Finds where a PR starts from, which may be work that an earlier run left."""

import re

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.pipeline.commits import require_committable


async def prepare(ctx: StepContext) -> list[o.Outcome]:
    tip = await ctx.base_tip()
    if landed := await _found_on_base(ctx, tip):
        return [o.Merged(landed)]
    parent = ctx.state.workflow.stack_parent(ctx.id)
    start = (ctx.state.records[parent].published if parent else None) or tip
    existing = await ctx.forge.tip(ctx.node.branch)
    prepared = o.Prepared(start, parent, existing)
    if existing is None or await ctx.repo.is_ancestor(existing, start):
        await require_committable(ctx, start)
        return [prepared]

    change = await describe_change(ctx.repo, await ctx.repo.merge_base(start, existing), existing)
    trailers = await _trailers(ctx, f"{change.base}..{existing}")
    if ctx.record.number is None and ctx.graph.trailer(ctx.id) not in trailers:
        ctx.approval(
            f"branch at {existing}",
            f"the branch {ctx.node.branch} exists, with commits that autopilot did not make. "
            "Approve to take them as this PR's work, or rename the branch in plan.yaml",
            await ctx.repo.git("log", "--format=%h %an: %s", f"{change.base}..{existing}"),
        )
    return [prepared, o.Adopted(change)]


async def confirm(ctx: StepContext) -> list[o.Outcome]:
    """Believes a `merged` in state.json only on evidence from the base branch."""
    record, repo = ctx.record, ctx.repo
    pull = await ctx.forge.find(ctx.node.branch)
    tip = await ctx.base_tip()
    for commit in (record.landed, pull.landed if pull and pull.number == record.number else None):
        if commit and await repo.contains(tip, commit):
            return [o.Merged(commit, record.landed_untested)]
    if record.head and record.patch and await repo.resolve(record.head):
        combined = await repo.merge_tree(record.head, tip)
        if combined.tree == await repo.tree(tip) and not combined.conflicts:
            return [o.Merged(tip, landed_untested=True)]
    if landed := await _found_on_base(ctx, tip) or await _found_by_subject(ctx, tip):
        return [o.Merged(landed)]
    if record.number and not record.head:  # another tool's record, which we cannot fall back on
        question = (
            f"state.json says that #{record.number} merged, but nothing on {ctx.base_branch} "
            "shows it. Approve if it did; otherwise set it to `pending`"
        )
        ctx.approval("merged", question, "")
        return [o.Merged(tip)]
    return [o.Unconfirmed()]


async def _found_on_base(ctx: StepContext, tip: Sha) -> Sha | None:
    known = ctx.trailers
    if not known:
        known.update({"": tip, **await _trailers(ctx, tip)})  # never empty again
    return known.get(ctx.graph.trailer(ctx.id))


async def _trailers(ctx: StepContext, revisions: str) -> dict[str, Sha]:
    """The newest commit with each of this plan's trailers."""
    messages = await ctx.repo.messages(revisions, ctx.graph.trailer(""))
    return {
        line.strip(): commit
        for commit, message in reversed(messages.items())
        for line in message.splitlines()
        if line.startswith(TRAILER)
    }


async def _found_by_subject(ctx: StepContext, tip: Sha) -> Sha | None:
    """A merge by a person or another tool leaves the PR's title or number in its subject."""
    number = ctx.record.number
    signs = [re.escape(ctx.title) + r"( \(#\d+\))?"]
    if number and not ctx.record.head:
        signs += [rf".* \(#{number}\)", rf"Merge pull request #{number} .*"]
    since = f"{ctx.record.base}.." if ctx.record.base else ""
    messages = await ctx.repo.messages(f"{since}{tip}", ctx.title, f"#{number}")
    subjects = {commit: message.partition("\n")[0] for commit, message in messages.items()}
    return next((c for c, text in subjects.items() if re.fullmatch("|".join(signs), text)), None)
