"""Writes the plan folder of a revert."""

import re
import shutil

import yaml

from autopilot.core.plan import Plan
from autopilot.core.revert import REVERT_PR, Revert, Undo
from autopilot.core.text import counted, fenced, one_line
from autopilot.plans.reader import PLAN_FILE
from autopilot.runs.identity import RunRef
from autopilot.runs.reverts import write_revert
from autopilot.storage.atomic_write import write_atomically

SPEC_FILE = "revert.md"

_CONVENTIONAL = re.compile(r"[a-z]+(\(.+?\))?!?: ")
_SPEC = """\
# Revert merged work

The owner has asked to take back {names}.

Take back nothing else. The tests that these PRs added go too, and what they deleted comes back.

{listing}

All other work must survive, above all what has changed the same files since. Where it uses what
is taken back, adapt it to do without. Never put the reverted work back, here or in another file,
to get a check to pass.
"""


def write_folder(run: RunRef, plan: Plan, revert: Revert, *, manual_merge: bool) -> None:
    """It appears whole or not at all."""
    staged, title = run.path.with_name(f".{run.path.name}"), _title(plan, revert.prs)
    entry = {
        "id": REVERT_PR,
        "branch": f"autopilot/{run.path.name}",
        "title": title,
        "spec": SPEC_FILE,
    }
    document = {"name": title, "merge": "manual" if manual_merge else "auto", "prs": [entry]}
    listing = fenced("\n".join(map(_described, revert.prs)))
    names = ", ".join(f"#{pr.number}" if pr.number else pr.id for pr in reversed(revert.prs))
    spec = _SPEC.format(names=names, listing=listing)
    shutil.rmtree(staged, ignore_errors=True)
    write_atomically(staged / PLAN_FILE, yaml.safe_dump(document, sort_keys=False))
    write_atomically(staged / SPEC_FILE, spec)
    write_revert(staged, revert)
    staged.rename(run.path)


def _title(plan: Plan, prs: list[Undo]) -> str:
    """In the style of the titles that the repository's hooks have accepted."""
    first = one_line(prs[-1].title, 150)
    if match := _CONVENTIONAL.match(first):
        what = first[match.end() :] if len(prs) == 1 else counted(len(prs), "pull request")
        return f"revert: {what}"
    if len(prs) == 1:
        return f'Revert "{first}"'
    return f'Revert {counted(len(prs), "PR")} of "{one_line(plan.name, 150)}"'


def _described(pr: Undo) -> str:
    how = f"git diff {pr.change[0][:12]} {pr.change[1][:12]}" if pr.change else "gone already"
    return f"{pr.name} {one_line(pr.title)} (merged as {pr.landed[:12]}; {how})"
