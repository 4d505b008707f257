"""What differs between two versions of a plan, who may make that change, and what it voids."""

import difflib
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from autopilot.core import outcomes as o
from autopilot.core.delivery import AmendedBy, Amendment
from autopilot.core.plan import PLAN_NODE, Plan, Pr, Requirement, Spec
from autopilot.core.spec_identity import spec_digest, words
from autopilot.core.state import NodeState, State
from autopilot.core.text import one_line, start_of

_MAX_DIFF = 8_000
_KEYS = {
    "source_todo": "source_todo",
    "notes": "notes",
    "hooks": "hooks",
    "budget_usd": "budget_usd",
    "manual_merge": "merge",
}


def compare(old: Plan, new: Plan, by: AmendedBy, cause: str = "", summary: str = "") -> Amendment:
    before, after = ({each.id: each for each in plan.requirements} for plan in (old, new))
    changed = [id for id, pr in new.prs.items() if _gist(old.prs.get(id, pr)) != _gist(pr)]
    return Amendment(
        by=by,
        cause=cause,
        summary=summary,
        added=[id for id in new.prs if id not in old.prs],
        changed=changed,
        diff=start_of("\n".join(_diff_of(id, old, new) for id in changed[:20]), _MAX_DIFF),
        dropped=[id for id in old.prs if id not in new.prs],
        requirements=[id for id in before | after if before.get(id) != after.get(id)],
        keys=[key for name, key in _KEYS.items() if getattr(old, name) != getattr(new, name)],
    )


def errors(
    old: Plan, new: Plan, amendment: Amendment, state: State, waiting: Collection[str] = ()
) -> Iterator[str]:
    """Why an agent may not make this amendment. It must help one of the PRs that are `waiting`."""
    alone, records = amendment.by == "planner", state.prs
    for id in [*amendment.changed, *amendment.dropped]:
        record = records.get(id, NodeState())
        if record.status == "merged" or record.merging or record.claimed:
            yield f"{id} has merged, so it cannot be changed or dropped; add a new PR instead"
        elif record.vetoed and (alone or id in amendment.changed):
            yield f"a person has stopped {id}, and only `retry` brings it back; leave it as it is"
    used = {*records, *(id for earlier in state.amendments for id in earlier.dropped)}
    for id in used.intersection(amendment.added):
        yield f"the id {id} belongs to a PR that was dropped; choose a new one"
    if alone:
        for each in _lost_requirements(old, new):
            yield f"only a person may change or drop the requirement {each.id}; keep it as it is"
        yield from _vetoed_work(old, new, amendment, state)
    helped = [id for id in waiting if id not in new.prs or _is_reworked(id, old, new)]
    if not str(amendment):
        yield "it changes nothing"
    elif waiting and not helped:
        yield f"it leaves {', '.join(waiting)} as before; rewrite the spec, split it or drop it"


def needs_person(
    old: Plan, new: Plan, state: State, protection: Callable[[str], str | None]
) -> Iterator[str]:
    """What an agent's amendment may do only with a person's approval.

    `protection` gives the protected path that a PR could edit by listing this one.
    """
    for pr in new.prs.values():
        listed = old.prs[pr.id].files or () if pr.id in old.prs else ()
        for path in pr.files or ():
            if path not in listed and (protected := protection(path)):
                reach = "" if protected == path else f" and may so edit {protected}"
                yield f"{pr.id} names {path}{reach}, which is protected"
    for pr in old.prs.values():
        record = state.prs.get(pr.id)
        if pr.id not in new.prs and record and record.question:
            yield f"{pr.id} is dropped, and its agent had asked: {one_line(record.question.text)}"
        kept = (
            [c.text for c in new.prs[pr.id].criteria if c.type == "human"]
            if pr.id in new.prs
            else []
        )
        for criterion in pr.criteria:
            if criterion.type == "human" and criterion.text not in kept:
                yield f"{pr.id} loses the human criterion {one_line(criterion.text)!r}"
    for each in _lost_requirements(old, new):
        yield f"the requirement {each.id} is changed or dropped"


def effects(old: Plan, new: Plan, amendment: Amendment, state: State) -> dict[str, list[o.Outcome]]:
    """What it does to each record. Those that it leaves out go on undisturbed."""
    number = len(state.amendments) + 1
    found: dict[str, list[o.Outcome]] = {
        id: [o.Dropped(f"dropped by amendment {number}")] for id in amendment.dropped
    }
    for id in new.prs:
        record = state.prs.get(id)
        if record is None:
            continue
        if record.status == "merged":
            if id in amendment.changed:
                found[id] = [o.Reworded(spec_digest(new.prs[id]))]
        elif record.dropped:
            back = o.Amended("This PR was dropped from the plan, and has been put back.")
            found[id] = [o.Skipped() if record.vetoed else back]
        elif id in old.prs and (
            _is_reworked(id, old, new) or _lost_its_parent(record, new.prs[id])
        ):
            found[id] = [o.Amended(_what_changed(id, old, new, amendment))]
    if old.requirements and _asks_otherwise(amendment):
        found[PLAN_NODE] = [o.Amended(str(amendment))]
    return found


def remarks(old: Plan, new: Plan, amendment: Amendment, state: State) -> Iterator[str]:
    """What was given up, and where it does less than a person might expect."""
    for each in _lost_requirements(old, new):
        verb = "changed" if any(each.id == kept.id for kept in new.requirements) else "dropped"
        yield f"the requirement {each.id} is {verb}; it was: {one_line(each.text, 400)}"
    for id in [*amendment.changed, *amendment.dropped]:
        record, dropped = state.prs.get(id, NodeState()), id not in new.prs
        if record.status == "merged" and dropped:
            yield f"{id} had merged already, and its work stays on the base"
        elif record.status == "merged" and _brief(old.prs[id]) != _brief(new.prs[id]):
            yield f"{id} had merged already, so no agent builds this change; add a PR for it"
        elif dropped and record.url:
            yield f"{id} has left the plan, so close its PR: {record.url}"
        elif record.vetoed and not dropped:
            yield f"{id} stays {record.status} until you retry it"


def unified_diff(name: str, before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), name, name, lineterm="")
    return "\n".join(lines)


def _asks_otherwise(amendment: Amendment) -> bool:
    """A budget, a hold or a hook is nothing to the planner or the judge."""
    ids = amendment.added + amendment.changed + amendment.dropped + amendment.requirements
    return bool(ids or {"notes", "source_todo"}.intersection(amendment.keys))


def _gist(pr: Pr) -> Pr:
    return replace(pr, spec=Spec(words(pr.spec.text)), spec_file="")


def _brief(pr: Pr) -> object:
    """What its agents work from."""
    return words(pr.spec.text), pr.criteria, pr.files


def _is_reworked(id: str, old: Plan, new: Plan) -> bool:
    before, after = old.prs[id], new.prs[id]
    return (
        _brief(before) != _brief(after)
        or not set(after.depends_on) <= set(before.depends_on)
        or not set(_asked_of(id, new)) <= set(_asked_of(id, old))
    )


def _lost_its_parent(record: NodeState, pr: Pr) -> bool:
    return not set(record.parents) <= set(pr.depends_on)


def _asked_of(id: str, plan: Plan) -> list[str]:
    return [each.text for each in plan.requirements if each.id in plan.prs[id].covers]


def _lost_requirements(old: Plan, new: Plan) -> list[Requirement]:
    return [each for each in old.requirements if each not in new.requirements]


def _vetoed_work(old: Plan, new: Plan, amendment: Amendment, state: State) -> Iterator[str]:
    """What a person stopped must not come back under another id."""
    touched = [*amendment.changed, *amendment.dropped]
    moved = {requirement for id in touched for requirement in old.prs[id].covers}
    stopped = {
        requirement: id
        for id, pr in old.prs.items()
        if id in state.prs and state.prs[id].vetoed
        for requirement in pr.covers
    }
    for id in [*amendment.added, *amendment.changed]:
        for requirement in (stopped.keys() - moved) & set(new.prs[id].covers):
            by = stopped[requirement]
            yield f"{id} takes over {requirement} from {by}, which a person has stopped; leave it"


def _diff_of(id: str, old: Plan, new: Plan) -> str:
    def described(plan: Plan) -> str:
        pr = plan.prs[id]
        typed = [f"Criterion: {c.text}" for c in pr.criteria if c not in pr.spec.criteria]
        asked = [f"Requirement: {text}" for text in _asked_of(id, plan)]
        order = f"Depends on: {', '.join(pr.depends_on) or 'nothing'}"
        files = f"Files: {', '.join(pr.files or ()) or 'any'}"
        return "\n".join([pr.spec.text.rstrip(), *typed, *asked, order, files])

    return unified_diff(id, described(old), described(new))


def _what_changed(id: str, old: Plan, new: Plan, amendment: Amendment) -> str:
    who = "The planner" if amendment.by == "planner" else "The owner"
    parts = (
        f"{who} has changed this PR since work on it began. Make the work fit it as it is now.",
        amendment.cause and f"Why: {start_of(amendment.cause, 2000)}",
        amendment.summary,
        start_of(_diff_of(id, old, new), _MAX_DIFF),
    )
    return "\n\n".join(filter(None, parts))
