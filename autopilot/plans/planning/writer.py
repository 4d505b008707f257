"""Writes a proposal as the files of a plan folder."""

import errno
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from autopilot.core.state import NodeState, State
from autopilot.core.text import one_line, printable
from autopilot.plans.planning.base_snapshot import BaseSnapshot, slug
from autopilot.plans.planning.proposal import Design, Proposal, ProposedPr
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.state_file import state_text
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import PLANS


def _stem(pr: ProposedPr) -> str:
    """`pr1-models`: the name of its spec and its branch. Safe, whatever was proposed."""
    return "-".join(dict.fromkeys(filter(None, (slug(pr.id) or "pr", slug(pr.slug)))))


def spec_file(pr: ProposedPr) -> str:
    return f"{_stem(pr)}.md"


def plan_files(
    proposal: Proposal,
    snapshot: BaseSnapshot,
    key: str,
    source_todo: str | None,
    manual_merge: bool = False,
) -> dict[str, str]:
    name = one_line(proposal.name) or key
    plan = {
        "version": 1,
        "name": name,
        "source_todo": source_todo,
        "budget_usd": proposal.budget_usd if isinstance(proposal, Design) else None,
        "merge": "manual" if manual_merge else None,
        "prs": [_entry(pr, snapshot.branch_folder(key)) for pr in proposal.prs],
    }
    records = {pr.id: NodeState(title=one_line(pr.title, 250)) for pr in proposal.prs}
    return {
        PLAN_FILE: yaml.safe_dump(_given(plan), sort_keys=False, allow_unicode=True, width=1000),
        "state.json": state_text(State(plan_dir=f"{PLANS}/{key}", name=name, prs=records)),
        **{spec_file(pr): printable(pr.spec).strip() + "\n" for pr in proposal.prs},
    }


def _entry(pr: ProposedPr, branch_folder: str) -> dict[str, Any]:
    designed = pr.model_dump(
        mode="json", include={"verification", "bound"}, exclude_defaults=True, exclude_none=True
    )
    entry = {
        "id": pr.id,
        "branch": f"{branch_folder}/{_stem(pr)}",
        "title": one_line(pr.title, 250),
        "type": pr.type,
        "subagent": pr.subagent or None,
        "depends_on": list(pr.depends_on),
        "spec": spec_file(pr),
    }
    return _given(entry) | {key: value for key, value in designed.items() if value}


def _given(keys: Mapping[str, object]) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value is not None}


def create_folder(
    proposal: Proposal, snapshot: BaseSnapshot, source_todo: str | None, manual_merge: bool
) -> str:
    """The folder appears whole or not at all, and never over another. Returns its name."""
    plans = snapshot.project.repo.checkout / PLANS
    plans.mkdir(parents=True, exist_ok=True)
    # One level down, so that a half-written folder is never listed among the plans.
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=plans) as scratch:
        while True:
            key = snapshot.free_key(proposal.name)
            staged = Path(scratch, key)
            files = plan_files(proposal, snapshot, key, source_todo, manual_merge)
            for name, text in files.items():
                write_atomically(staged / name, text)
            try:
                staged.rename(plans / key)
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
            else:  # no other planner took the name meanwhile
                return key
