"""Promises 3, 4 and 6, judged from the repository and the scripts' logs once a run has stopped.

Each check yields what is wrong. The person's own belongings are checked as they work, in person.py.
"""

import re

from tests.support.fuzz.checkout import difference
from tests.support.fuzz.scenario import PRS


def landings(checkout):
    """autopilot's moves of the base."""
    return [step for step in checkout.steps("main") if step.by not in ("Person", "Agent")]


def is_in(checkout, id, commit):
    """By content, so a rebase keeps a PR's work and a revert loses it."""
    return bool(_work(id) & checkout.lines(commit))


def untested_trees(checkout, desk):
    passed = (desk / "passed").read_text().split()
    for step in landings(checkout):
        if checkout.git("rev-parse", f"{step.new}^{{tree}}")[0] not in passed:
            yield f"{step.new[:8]} landed, and `verify` never passed on its tree"


def missing_merges(checkout, merged, accepted, seen):
    """For a run that is done. `seen` is the last step of the base that it cannot have missed."""
    steps = checkout.steps("main")
    seen = max([seen, *map(steps.index, landings(checkout))])
    for id, needs in PRS.items():
        excused = id in accepted or (id not in merged and accepted.intersection(needs))
        if not excused and not any(is_in(checkout, id, step.new) for step in steps[seen:]):
            yield f"the run is done, but {id} is not on the base"


def missing_dependencies(checkout, accepted):
    for step in landings(checkout):
        for id, needs in PRS.items():
            if needs and is_in(checkout, id, step.new) and not is_in(checkout, id, step.old):
                for lost in set(needs) - accepted:
                    if not is_in(checkout, lost, step.new):
                        yield f"{id} landed on a base without {lost}, which it depends on"


def foreign_edits(checkout, desk):
    for step in landings(checkout):
        new = checkout.lines(step.new)
        changed = difference(checkout.lines(step.old), new)
        whole = [id for id in PRS if _work(id) <= new]
        if not whole:
            yield f"{step.new[:8]} landed without all of any PR's work: {sorted(changed)}"
        elif extra := min((_not_by(id, changed, desk) for id in whole), key=len):
            yield f"{step.new[:8]} landed with edits that are not its PR's: {extra}"


def _work(id):
    return {(f"src/{id}.txt", f"agent {id} work"), (f"src/{id}-new.txt", f"agent {id} job 1")}


def _not_by(id, changed, desk):
    """What the agent kept when it settled a conflict is its own choice."""
    log = desk / f"settled.{id}"
    kept = log.read_text().splitlines() if log.exists() else []
    return sorted(
        (sign, file, line)
        for sign, file, line in changed
        if not re.fullmatch(rf"agent {id} (work|job \d+)", line) and line not in kept
    )


def moved_branches(checkout):
    for branch in checkout.branches():
        for step in checkout.steps(branch):
            if step.by == "Agent" or (step.by != "Person" and branch != "main"):
                who = "an agent" if step.by == "Agent" else "autopilot"
                yield f"{who} moved {branch} to {step.new[:8]}"


def lost_work(checkout, desk):
    """What landed and was then dropped by the person is not autopilot's loss."""
    kept = ["--branches", "--glob=refs/autopilot/*", *(s.new for s in checkout.steps("main"))]
    added = checkout.git("log", "--patch", "-m", "--format=", *kept, "--", "src")
    for line in (desk / "finished").read_text().splitlines():
        if f"+{line}" not in added:
            yield f"the edit `{line}` is on no branch, and not under refs/autopilot/"


def damage(checkout):
    yield from checkout.git("fsck", "--no-dangling")
