"""Which run of a playbook is meant, and the playbook as it will run in this repository."""

import itertools
import json
from pathlib import Path

from autopilot.agents.personas import find_persona
from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.playbooks.identity import PREFIX, PlaybookRun, PlaybookRunConfig
from autopilot.playbooks.model import BY_CAPABILITY, CREATE_PR, Playbook
from autopilot.playbooks.reader import read_playbook, resolve_variables
from autopilot.runs.inbox import item_id


async def run_for(repo: Repository, config: PlaybookRunConfig) -> PlaybookRun:
    """The unfinished run of this file and variables, else a new one. A hook's call has only one."""
    variables = json.dumps(config.variables, sort_keys=True)
    identity = item_id(config.request_id or (config.file, variables))
    for number in itertools.count(1):
        run = PlaybookRun(repo.home, f"{PREFIX}{config.playbook.name}-{identity}-{number}")
        if (spec := run.spec()) and not spec.over:
            break
        if run.config_file.exists():
            if config.request_id:
                break
        elif not await repo.branch_tip(run.branch):  # a branch can outlive the state folder
            break
    return run


def reread(run: PlaybookRun) -> tuple[PlaybookRunConfig, list[Problem]]:
    """With the playbook as it now reads, if it is there: the user may be on another branch."""
    checkout, config = run.home.checkout, run.config()
    if not (config.file and (checkout / config.file).exists()):
        return config, []
    parsed = read_playbook(checkout / config.file, checkout)
    if (playbook := parsed.playbook) is None:
        raise BadInput(*parsed.problems)
    if playbook.name != run.playbook:  # the file now holds another playbook
        return config, []
    given = {name: value for name, value in config.variables.items() if name in playbook.variables}
    changes = {"playbook": playbook, "variables": resolve_variables(playbook, given)}
    return config.model_copy(update=changes), parsed.problems


def resolve_executors(
    playbook: Playbook, file: str, settings: Settings, checkout: Path
) -> tuple[Playbook, list[Problem]]:
    """Replaces each executor that does not exist here with its capability's default."""
    tasks, warnings = [], []
    for task in playbook.tasks:
        custom = task.run_by.startswith("custom:") and task.run_by != CREATE_PR
        if custom and not find_persona(task.subagent, settings, checkout):
            instead = f"{BY_CAPABILITY[task.capability]} does {task.name}"
            message = f"no subagent is called {task.subagent!r}, so {instead}"
            warnings.append(Problem(message, file, level="warning"))
            task = task.model_copy(update={"executor": None})
        tasks.append(task)
    # Not a copy, which would keep the properties that it has cached.
    fields = {name: getattr(playbook, name) for name in Playbook.model_fields}
    return Playbook.model_validate(fields | {"tasks": tasks}), warnings
