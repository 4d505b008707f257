"""What waits in a repository, and which PRs and issues belong to its plans. Uses no network."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from autopilot.actions.comments.rules import PlanOnForge
from autopilot.config.yaml import read_yaml
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.comment_ledger import Waiting, identity_of, stops
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.runs.run_spec import RUN_FILE, RunSpec, read_run_spec
from autopilot.storage.state_paths import RepoStateDir, modified

FORGOTTEN_AFTER = 30 * 86400  # seconds for which a run that has stopped is listened for
_ASKS_FOR_A_NOTE = "\nAnswer with --note"  # ends the planner's question about an amendment


@dataclass
class Survey:
    plans: list[PlanOnForge] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    stops: set[str] = field(default_factory=set)
    latest: RunSpec | None = None  # of those plans, for its settings
    unreadable: set[str] = field(default_factory=set)  # runs, whose notices stay as they are


def survey(home: RepoStateDir) -> Survey:
    items, runs = Inbox(home).waiting(), _stored_runs(home)
    found = Survey(stops=stops(items, runs))
    found.waiting += [_of_item(item, item.issue) for item in items if item.issue]
    for spec, written_at in runs:
        run = RunRef(home, spec.target)
        asked = [item for item in items if item.target == run.name and not item.issue]
        recent = spec.ending != "done" and time.time() - written_at < FORGOTTEN_AFTER
        if spec.kind != "plan" or not (asked or recent):
            continue
        try:
            records = {id: r for id, r in run.latest_state().nodes.items() if not r.dropped}
        except BadInput:  # `status` names the damage, which must not stop the other plans
            found.unreadable.add(run.name)
            continue
        # A PR of the local forge has a number too, but no address.
        numbers = {id: record.number if record.url else None for id, record in records.items()}
        plan = PlanOnForge(run.name, _issue_of(run), numbers)
        if plan.issue or any(numbers.values()):
            found.plans.append(plan)
            found.waiting += _waiting_in(plan, records, asked, has_blocked=spec.ending == "blocked")
            found.latest = spec
    return found


def _stored_runs(home: RepoStateDir) -> list[tuple[RunSpec, float]]:
    """The latest comes last."""
    found = [(modified(folder / RUN_FILE), folder) for folder in home.runs.glob("*/")]
    return [(spec, at) for at, folder in sorted(found) if (spec := read_run_spec(folder))]


def _issue_of(run: RunRef) -> int | None:
    for file in (run.own_copy / PLAN_FILE, run.path / PLAN_FILE):
        with suppress(BadInput, TypeError, ValueError):
            if file.is_file() and isinstance(data := read_yaml(file).data, dict):
                return int(data.get("issue") or 0) or None
    return None


def _waiting_in(
    plan: PlanOnForge, records: dict[str, NodeState], items: list[InboxItem], *, has_blocked: bool
) -> list[Waiting]:
    found = []
    for item in items:
        if number := plan.place_of(item.node):
            found.append(_of_item(item, number, plan.run, records.get(item.node)))
    for id, record in records.items():
        # It keeps the issue open, so somebody must be able to bring it back or amend the plan.
        skipped = has_blocked and record.status == "skipped" and record.skipped_by_hand
        number = plan.issue if skipped else plan.place_of(id)
        if number and (skipped or record.status == "blocked"):
            identity = item_id(plan.run, id, record.error, record.head)
            blocked = Waiting(identity=identity, id=identity, kind="blocked", number=number)
            details = {"run": plan.run, "node": id, "text": record.error or "", "skipped": skipped}
            found.append(blocked.model_copy(update=details))
    return found


def _of_item(
    item: InboxItem, number: int, run: str = "", record: NodeState | None = None
) -> Waiting:
    head = record.head if record and item.patch and item.patch == record.patch else None
    is_the_prs_diff = record and head and head == record.published and "diff --git" in item.evidence
    # A notice's evidence is the PR's address, or a log of this machine.
    is_needed = not is_the_prs_diff and (item.kind == "approval" or item.issue)
    return Waiting(
        identity=identity_of(item),
        id=item.id,
        kind=_kind_of(item),
        number=number,
        run=run,
        node=item.node,
        head=head,
        text=item.question.removesuffix(_ASKS_FOR_A_NOTE),
        evidence=item.evidence if is_needed else "",
    )


def _kind_of(item: InboxItem) -> Literal["question", "approval", "notice"]:
    about_a_todo = item.issue and item.kind == "notice"
    asks = item.from_agent or about_a_todo or item.question.endswith(_ASKS_FOR_A_NOTE)
    return "question" if asks else item.kind
