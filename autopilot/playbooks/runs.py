"""Which run of a playbook is meant, and what it is a run of."""

import itertools
import json
from functools import partial

from pydantic import ValidationError

from autopilot.core.problems import BadInput, Problem
from autopilot.git.repository import Repository
from autopilot.plans.runner import BoardMaker
from autopilot.playbooks.reader import read_playbook, resolve_variables
from autopilot.playbooks.run_config import PlaybookRunConfig
from autopilot.playbooks.steps import RunningBoard
from autopilot.runs.identity import PLAYBOOK, RunInfo, Target
from autopilot.runs.inbox import item_id
from autopilot.storage.atomic_write import write_atomically


async def run_for(repo: Repository, setup: PlaybookRunConfig) -> Target:
    """The unfinished run of this file and variables, else a new one. A hook's call has one."""
    variables = json.dumps(setup.variables, sort_keys=True)
    identity = item_id(setup.summons or (setup.file, variables))
    for number in itertools.count(1):
        target = Target(repo.home, f"{PLAYBOOK}{setup.playbook.name}-{identity}-{number}")
        if target.setup_file.exists():
            info = target.run.info()
            if setup.summons or (info and not info.over):
                break
        elif not await repo.branch_tip(target.branch):  # a branch can outlive the state folder
            break
    return target


def saved_setup(target: Target) -> PlaybookRunConfig:
    try:
        return PlaybookRunConfig.model_validate_json(target.setup_file.read_bytes())
    except (FileNotFoundError, ValidationError):
        fix = "remove its folder, and start afresh with `autopilot playbook run`"
        raise BadInput(Problem(f"it is damaged; {fix}", str(target.setup_file))) from None


def refreshed(target: Target, setup: PlaybookRunConfig) -> tuple[PlaybookRunConfig, list[Problem]]:
    """With the playbook as it now reads, if it is there: the user may be on another branch."""
    checkout = target.home.checkout
    if not (setup.file and (checkout / setup.file).exists()):
        return setup, []
    reading = read_playbook(checkout / setup.file, checkout)
    if (playbook := reading.playbook) is None:
        raise BadInput(*reading.problems)
    if playbook.name != target.playbook:  # the file now holds another playbook
        return setup, []
    given = {name: value for name, value in setup.variables.items() if name in playbook.variables}
    changes = {"playbook": playbook, "variables": resolve_variables(playbook, given)}
    return setup.model_copy(update=changes), reading.problems


def begin(target: Target, setup: PlaybookRunConfig, info: RunInfo) -> None:
    """run.json last: whoever finds it may carry the run on, and needs the setup for that."""
    text = setup.model_dump_json(indent=2)
    if not target.setup_file.exists() or target.setup_file.read_text("utf-8") != text:
        write_atomically(target.setup_file, text)
    target.run.describe(info.model_copy(update={"kind": "playbook", "source": setup.file}))


def board_for(setup: PlaybookRunConfig) -> BoardMaker:
    return partial(RunningBoard, setup=setup)
