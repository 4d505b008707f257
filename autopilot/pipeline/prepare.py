"""Finds where a PR starts from, which may be work that an earlier run left."""

import re

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.plan import TRAILER
from autopilot.engine.step_context import Turn
from autopilot.git.diff import describe


async def prepare(turn: Turn) -> list[o.Outcome]:
    tip = await turn.base_tip()
    if landed := await _found_on_base(turn, tip):
        return [o.Landed(landed)]
    parent = turn.shared.stack_parent(turn.pr)
    start = (turn.board.records[parent].published if parent else None) or tip
    existing = await turn.forge.tip(turn.pr.branch)
    prepared = o.Prepared(start, parent, existing)
    if existing is None or await turn.repo.holds(start, existing):
        return [prepared]

    change = await describe(turn.repo, await turn.repo.merge_base(start, existing), existing)
    trailers = await _trailers(turn, f"{change.base}..{existing}")
    if turn.record.number is None and turn.plan.trailer(turn.pr.id) not in trailers:
        turn.approval(
            f"branch at {existing}",
            f"the branch {turn.pr.branch} exists, with commits that autopilot did not make. "
            "Approve to take them as this PR's work, or rename the branch in plan.yaml",
            await turn.repo.git("log", "--format=%h %an: %s", f"{change.base}..{existing}"),
        )
    return [prepared, o.Adopted(change)]


async def confirm(turn: Turn) -> list[o.Outcome]:
    """Believes a `merged` in state.json only on evidence from the base branch."""
    record, repo = turn.record, turn.repo
    pull = await turn.forge.find(turn.pr.branch)
    tip = await turn.base_tip()
    for commit in (record.landed, pull.landed if pull and pull.number == record.number else None):
        if commit and await repo.holds(tip, commit):
            return [o.Landed(commit, record.suspect)]
    if record.head and record.patch and await repo.resolve(record.head):
        combined = await repo.combine(record.head, tip)
        if combined.tree == await repo.tree(tip) and not combined.conflicts:
            return [o.Landed(tip, suspect=True)]
    if landed := await _found_on_base(turn, tip) or await _found_by_subject(turn, tip):
        return [o.Landed(landed)]
    if record.number and not record.head:  # another tool's record, which we cannot fall back on
        question = (
            f"state.json says that #{record.number} merged, but nothing on {turn.project.base} "
            "shows it. Approve if it did; otherwise set it to `pending`"
        )
        turn.approval("merged", question, "")
        return [o.Landed(tip)]
    return [o.Unconfirmed()]


async def _found_on_base(turn: Turn, tip: Sha) -> Sha | None:
    known = turn.shared.trailers
    if not known:
        known.update({"": tip, **await _trailers(turn, tip)})  # never empty again
    return known.get(turn.plan.trailer(turn.pr.id))


async def _trailers(turn: Turn, revisions: str) -> dict[str, Sha]:
    """The newest commit with each of this plan's trailers."""
    messages = await turn.repo.messages(revisions, turn.plan.trailer(""))
    return {
        line.strip(): commit
        for commit, message in reversed(messages.items())
        for line in message.splitlines()
        if line.startswith(TRAILER)
    }


async def _found_by_subject(turn: Turn, tip: Sha) -> Sha | None:
    """A merge by a person or another tool leaves the PR's title or number in its subject."""
    number = turn.record.number
    signs = [re.escape(turn.title) + r"( \(#\d+\))?"]
    if number and not turn.record.head:
        signs += [rf".* \(#{number}\)", rf"Merge pull request #{number} .*"]
    since = f"{turn.record.base}.." if turn.record.base else ""
    messages = await turn.repo.messages(f"{since}{tip}", turn.title, f"#{number}")
    subjects = {commit: message.partition("\n")[0] for commit, message in messages.items()}
    return next((c for c, text in subjects.items() if re.fullmatch("|".join(signs), text)), None)
