#!/usr/bin/env python3
"""Stores an unfinished night, with a scripted agent, as tests/compatibility/NAME.

Run it once when a stored format gets a new version: .venv/bin/python scripts/make-fixture.py v2
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from autopilot.agents import rate_limits
from autopilot.runs.control import Request
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir
from tests.support.environment import isolate
from tests.support.frozen import freeze
from tests.support.night import make_due
from tests.support.project import PLAN, Project, pr
from tests.support.proposals import proposal
from tests.support.repo import Repo

PLAYBOOK = """\
name: notes
description: Write notes, and ask whether they will do.
variables: {topic: ""}
tasks:
  - name: write
    capability: implementation
    prompt: Write about {{ variables.topic }}.
    success: The notes are in write.txt.
    checks: [{type: file_exists, path: write.txt}]
  - name: decide
    capability: decision
    depends_on: [write]
    prompt: Will the notes do?
    success: A person has answered.
"""
TODO = "---\nautopilot: true\n---\n# Export\n"
YEAR_2100 = 4_102_444_800


def night(project: Project) -> None:
    """Leaves PRs merged, asking, blocked and pending, and one of everything else."""
    project.repo.commit({"playbooks/notes.yml": PLAYBOOK, "todos/backlog/export.md": TODO})
    project.settings(vetting=False)
    signed = [{"id": "looks", "type": "human", "prompt": "Does it look right?"}]
    hooks = [{"run": "touch announced", "mode": "ask_first"}, {"trigger": "self-improving-agent"}]
    project.plan(
        pr("merged"),
        pr("asking", verification=signed, depends_on=["merged"]),
        pr("blocked", files=["blocked.txt", "fixed"], criteria=["Test command: `test -f fixed`"]),
        pr("pending", depends_on=["asking"]),
        hooks={"pr_merged": hooks[:1], "after_complete": hooks[1:]},
    )
    project.run(expect=None)
    project.cli("playbook", "run", "notes", "--var", "topic=owls", expect=3)

    project.agent("plan", f"answer '{json.dumps(proposal(questions=['Which format?']))}'")
    project.cli("schedule", "add", "todos/backlog", "--cron", "@yearly")
    [schedule] = json.loads(project.cli("schedule", "list", "--json").stdout)
    make_due(schedule["id"])
    project.cli("tick", expect=None)

    rate_limits.limited("codex", "usage limit", YEAR_2100)
    unserved = RepoStateDir(project.path).run(PLAN) / "requests" / "1-0000.request"
    write_atomically(unserved, Request(action="retry", node="blocked").model_dump_json())


def main() -> None:
    folder = Path(__file__).resolve().parents[1] / "tests" / "compatibility" / sys.argv[1]
    folder.mkdir(parents=True)  # never over an earlier one
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        isolate(scratch)
        project = Project(Repo.create(scratch / "project"), scratch / "desk")
        night(project)
        freeze(project, folder)


if __name__ == "__main__":
    main()
