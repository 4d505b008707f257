"""Finds where a PR starts from, which may be work that an earlier run left."""

import re

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER, Plan
from autopilot.core.scheduling import Work, stack_tip, unmerged, work_to_start_on
from autopilot.core.spec_identity import is_commit_of
from autopilot.engine.forge_rules import check_forge_rules
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.pipeline.adoption import take_up
from autopilot.pipeline.commits import require_committable
from autopilot.pipeline.early_start import private_merge
from autopilot.pipeline.foreign_pull import refuse_foreign_pull
from autopilot.pipeline.missing_work import mark_missing


async def prepare(ctx: StepContext) -> list[o.Outcome]:
    if ctx.node.adopt:
        return await take_up(ctx, ctx.node.adopt)
    # Before the base is read, or a parent that merges in between would be in neither.
    records, parent = dict(ctx.state.records), ctx.state.workflow.stack_parent(ctx.id)
    tip = await ctx.base_tip()
    if landed := await _found_on_base(ctx, tip):
        return [o.Merged(landed)]
    if ctx.node.depends_on and await mark_missing(ctx, tip):
        return []  # it starts once what it depends on is settled
    if isinstance(ctx.graph, Plan) and not parent and unmerged(ctx.pr, records):
        works = work_to_start_on(ctx.graph.prs.values(), ctx.pr, records)
        return await _start_early(ctx, works, tip) if works else [o.Postponed()]
    start = (stack_tip(records[parent]) if parent else None) or tip
    existing = await ctx.forge.tip(ctx.node.branch)
    if existing:
        await refuse_foreign_pull(ctx)
    prepared = o.Prepared(start, parent, existing)
    if existing is None or await ctx.repo.is_ancestor(existing, start):
        await require_committable(ctx, start)
        await _require_mergeable(ctx)
        return [prepared]

    change = await describe_change(ctx.repo, await ctx.repo.merge_base(start, existing), existing)
    trailers = await _trailers(ctx, f"{change.base}..{existing}")
    own = trailers.get(ctx.graph.trailer(ctx.id), {})
    if ctx.record.number is None and not _newest_for_spec(ctx, own):
        pull = await ctx.forge.find(ctx.node.branch)
        if pull and pull.state == "merged" and pull.head == existing:
            await ctx.repo.pin_ref(f"rescued/{existing}", existing)
            return [prepared]  # the branch is left over from other work, which has merged
    if ctx.record.number is None and not own:
        ctx.approval(
            f"branch at {existing}",
            f"the branch {ctx.node.branch} exists, with commits that autopilot did not make. "
            "Approve to take them as this PR's work, or rename the branch in plan.yaml",
            await ctx.repo.git("log", "--format=%h %an: %s", f"{change.base}..{existing}"),
        )
    adopted: list[o.Outcome] = [prepared, o.Adopted(change)]
    if own and not _newest_for_spec(ctx, own):
        adopted.append(o.Amended("The spec has changed since work on this PR began."))
    return adopted


async def _start_early(ctx: StepContext, works: dict[str, Work], tip: Sha) -> list[o.Outcome]:
    """Not if it has a branch already, since the work there sits on something else."""
    if await ctx.forge.tip(ctx.node.branch) or not (start := await private_merge(ctx, works, tip)):
        return [o.Postponed(no_early_start=True)]
    await require_committable(ctx, start)
    await _require_mergeable(ctx)
    return [o.Prepared(start), o.StartedEarly(tuple(id for id in works if id in ctx.pr.depends_on))]


async def _require_mergeable(ctx: StepContext) -> None:
    """Before any agent is paid. A person may know better, or mean to change the rule in time."""
    found = await check_forge_rules(ctx, ctx.node.branch, manual=ctx.manual_merge)
    if obstacles := ". ".join(each.text for each in found if not each.ok):
        ctx.repo.forget_identity()
        question = f"it could not merge: {obstacles}. Then resume, or approve to start regardless"
        ctx.approval("rules", question, "")


async def confirm(ctx: StepContext) -> list[o.Outcome]:
    """Believes a `merged` in state.json only on evidence from the base branch."""
    record, repo = ctx.record, ctx.repo
    pull = await ctx.forge.find(ctx.node.branch)
    tip = await ctx.base_tip()
    for commit in (record.landed, pull.landed if pull and pull.number == record.number else None):
        if commit and await repo.contains(tip, commit):
            return [o.Merged(commit, record.landed_untested)]
    if record.head and record.patch and await repo.resolve(record.head):
        combined = await repo.merge_tree(record.head, tip, since=record.base)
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
        known.update({"": {}, **await _trailers(ctx, tip)})  # never empty again
    return _newest_for_spec(ctx, known.get(ctx.graph.trailer(ctx.id), {}))


def _newest_for_spec(ctx: StepContext, messages: dict[Sha, str]) -> Sha | None:
    """An id may have been used before: for other work, or for work that was undone."""
    ours = (commit for commit, message in messages.items() if is_commit_of(ctx.pr, message))
    return None if ctx.record.started_over else next(ours, None)


async def _trailers(ctx: StepContext, revisions: str) -> dict[str, dict[Sha, str]]:
    """The commits with each of this plan's trailers, the newest first, and their messages."""
    found: dict[str, dict[Sha, str]] = {}
    for commit, message in (await ctx.repo.messages(revisions, ctx.graph.trailer(""))).items():
        for line in message.splitlines():
            if line.startswith(TRAILER):
                found.setdefault(line.strip(), {})[commit] = message
    return found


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
