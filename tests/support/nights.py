"""Writes the files that a long night's run would have left, without running anything."""

import json
import random
import time

from autopilot.core.state import NodeState, State
from autopilot.jobs.journal import Event
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunSpec
from autopilot.runs.state_file import state_text
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import pr

_MINUTES = {"vet": 1, "implement": 9, "check": 2, "publish": 0.2, "review": 3, "ci": 6, "merge": 1}


def leave_run(project, folder, records, events=(), name="Story"):
    target = RunRef(RepoStateDir(project.path), folder)
    state = State(name=name, plan_dir=folder, status="in_progress", revision=1, prs=records)
    target.save(RunSpec(target=folder))
    target.own_state_file.write_text(state_text(state))
    lines = (json.dumps(vars(event)) + "\n" for event in events)
    (target.folder / "journal.jsonl").write_text("".join(lines))
    return target


def long_night(project, folder, size, name="Long night"):
    """Three in four of the PRs have merged, and the one after those is blocked."""
    chance, ids = random.Random(1), [f"pr{n}" for n in range(1, size + 1)]
    wave, merged = round(size**0.5) + 2, size * 3 // 4
    needs = {
        id: chance.sample(ids[max(first - wave - 2, 0) : first], min(first, chance.randint(1, 2)))
        for n, id in enumerate(ids)
        for first in [n - n % wave]
    }
    project.plan(*(pr(id, depends_on=needs[id]) for id in ids), folder=folder)
    records, events = {id: NodeState(title=f"Add {id}") for id in ids}, []
    for n, id in enumerate(ids[: merged + 1]):
        at = time.time() - 10 * 3600 + n * 200
        for step, minutes in _MINUTES.items():
            events.append(Event(at, id, "step", step))
            at += 60 * minutes * chance.uniform(0.5, 1.8)
        record = records[id]
        record.status, record.cost_usd = "merged", 0.5
        if n == merged:
            record.status, record.error = "blocked", "verify still fails after 3 repairs"
        events.append(Event(at, id, "blocked" if record.error else "done", record.error or ""))
    return leave_run(project, folder, records, events, name)
