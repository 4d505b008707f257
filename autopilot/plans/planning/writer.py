"""Writes a proposal as the files of a plan folder."""

import errno
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autopilot.core.delivery import RequirementState
from autopilot.core.findings import Finding
from autopilot.core.state import NodeState, PlannedApproach, State
from autopilot.core.text import one_line, printable, start_of
from autopilot.plans.planning.base_snapshot import BaseSnapshot, slug
from autopilot.plans.planning.proposal import Design, Proposal, ProposedPr
from autopilot.plans.planning.yaml_text import yaml_text
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.state_file import state_text
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import PLANS

_MAX_NOTE = 20_000  # characters
_KEPT_TODO = "source.todo.md"  # no spec's name has a second dot


@dataclass(frozen=True)
class KeptTodo:
    """A todo that is no file of the checkout, so that the plan's folder must keep its text."""

    text: str
    issue: int | None = None


def stem(id: str, words: str) -> str:
    """`pr1-models`: the name of its spec and its branch. Safe, whatever was proposed."""
    return "-".join(dict.fromkeys(filter(None, (slug(id) or "pr", slug(words)))))


def spec_file(pr: ProposedPr) -> str:
    return f"{stem(pr.id, pr.slug)}.md"


def plan_files(
    proposal: Proposal,
    snapshot: BaseSnapshot,
    key: str,
    source_todo: str | None,
    manual_merge: bool = False,
    *,
    notes: Sequence[str] = (),
    findings: Sequence[Finding] = (),
    kept: KeptTodo | None = None,
    approaches: Mapping[str, PlannedApproach] | None = None,
) -> dict[str, str]:
    """`notes` are the owner's, for acceptance. `findings` are what vetting left to the PRs."""
    name = one_line(proposal.name) or key
    requirements = [proposed.requirement() for proposed in proposal.requirements]
    mask = snapshot.project.secrets.mask
    notes = [start_of(mask(printable(note)).strip(), _MAX_NOTE) for note in notes]
    plan = {
        "version": 1,
        "name": name,
        "source_todo": f"{PLANS}/{key}/{_KEPT_TODO}" if kept else source_todo,
        "issue": kept.issue if kept else None,
        "budget_usd": proposal.budget_usd if isinstance(proposal, Design) else None,
        "merge": "manual" if manual_merge else None,
        "notes": notes if notes and requirements else None,
        "requirements": [each.model_dump(exclude_none=True) for each in requirements] or None,
        "prs": [_entry(pr, snapshot.branch_folder(key)) for pr in proposal.prs],
    }
    state = State(plan_dir=f"{PLANS}/{key}", name=name, plan_findings=list(findings))
    state.prs = {
        pr.id: NodeState(title=one_line(pr.title, 250), planned=(approaches or {}).get(pr.id))
        for pr in proposal.prs
    }
    for each in requirements:
        covering = [pr.id for pr in proposal.prs if each.id in pr.covers]
        state.requirements[each.id] = RequirementState(
            text=each.text, check=each.check, prs=covering
        )
    return {
        PLAN_FILE: yaml_text(_given(plan)),
        "state.json": state_text(state),
        **{spec_file(pr): printable(pr.spec).strip() + "\n" for pr in proposal.prs},
        **({_KEPT_TODO: mask(kept.text)} if kept else {}),
    }


def _entry(pr: ProposedPr, branch_folder: str) -> dict[str, Any]:
    designed = pr.model_dump(
        mode="json", include={"verification", "bound"}, exclude_defaults=True, exclude_none=True
    )
    entry = {
        "id": pr.id,
        "branch": f"{branch_folder}/{stem(pr.id, pr.slug)}",
        "title": one_line(pr.title, 250),
        "type": pr.type,
        "subagent": pr.subagent or None,
        "depends_on": list(pr.depends_on),
        "covers": list(dict.fromkeys(pr.covers)) or None,
        "spec": spec_file(pr),
    }
    return _given(entry) | {key: value for key, value in designed.items() if value}


def _given(keys: Mapping[str, object]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def create_folder(
    proposal: Proposal,
    snapshot: BaseSnapshot,
    source_todo: str | None,
    manual_merge: bool,
    *,
    notes: Sequence[str],
    findings: Sequence[Finding],
    kept: KeptTodo | None = None,
    approaches: Mapping[str, PlannedApproach] | None = None,
) -> str:
    """The folder appears whole or not at all, and never over another. Returns its name."""
    plans = snapshot.project.repo.checkout / PLANS
    plans.mkdir(parents=True, exist_ok=True)
    # One level down, so that a half-written folder is never listed among the plans.
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=plans) as scratch:
        while True:
            key = snapshot.free_key(proposal.name)
            staged = Path(scratch, key)
            files = plan_files(
                proposal,
                snapshot,
                key,
                source_todo,
                manual_merge,
                notes=notes,
                findings=findings,
                kept=kept,
                approaches=approaches,
            )
            for name, text in files.items():
                write_atomically(staged / name, text)
            try:
                staged.rename(plans / key)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:  # no other planner took the name meanwhile
                return key
