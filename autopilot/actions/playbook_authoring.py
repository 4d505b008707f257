"""Drafting and saving a playbook."""

import itertools
import re
from pathlib import Path

import yaml

from autopilot.actions.wiring import scratch_context
from autopilot.engine.project import open_project
from autopilot.jobs.journal import OnEvent
from autopilot.plans.planning.base_snapshot import snapshot_base
from autopilot.playbooks.authoring import draft
from autopilot.playbooks.reader import FOLDER, playbook_files
from autopilot.storage.state_paths import folder_name


async def draft_playbook(checkout: Path, request: str, earlier: str, on_event: OnEvent) -> str:
    """Raises BadInput or Halt."""
    project = await open_project(checkout)
    commit = (await snapshot_base(project)).commit
    async with scratch_context(project, on_event, account=folder_name("playbook", request)) as ctx:
        return await draft(ctx, commit, request, earlier)


def playbook_path(name: str, checkout: Path) -> Path:
    """The repository's own file of that name, whether or not it exists yet."""
    known = playbook_files(checkout).get(name)
    folder = checkout / FOLDER
    return known if known and known.parent == folder else folder / f"{name}.yml"


def version_after(version: str) -> str:
    major = re.search(r"\d{1,9}", version)
    return f"{int(major[0]) + 1 if major else 2}.0"


def with_version(text: str, version: str) -> str:
    """Changes one value of a valid playbook, and leaves its comments and layout alone."""
    root = yaml.compose(text, yaml.SafeLoader)
    assert isinstance(root, yaml.MappingNode), "a valid playbook is a mapping"
    entry = f'version: "{version}"'
    for key, value in root.value:
        if key.value == "version":
            return text[: key.start_mark.index] + entry + text[value.end_mark.index :]
    first = root.value[0][0].start_mark
    gap = ", " if root.flow_style else "\n" + " " * first.column
    return text[: first.index] + entry + gap + text[first.index :]


def back_up(path: Path) -> Path:
    """Copies a playbook that is about to be replaced to where no run will look for it."""
    copies = (path.parent / "earlier" / f"{path.stem}.{n}{path.suffix}" for n in itertools.count(1))
    copy = next(each for each in copies if not each.exists())
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(path.read_bytes())
    return copy
