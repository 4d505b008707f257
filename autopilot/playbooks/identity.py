"""A run of a playbook: its name, its branch, and what it stores. Light to import."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.problems import BadInput, Problem
from autopilot.playbooks.model import Playbook
from autopilot.runs.identity import RunRef, Words, stored_specs
from autopilot.runs.run_spec import RunKind
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import read_stored

PREFIX = "playbook:"  # a run's name is playbook:NAME-VARIABLES-NUMBER


class PlaybookRunConfig(Stored):
    """playbook.json: the playbook and variables that it runs with."""

    version: int = 1
    playbook: Playbook  # as last read
    file: str | None = None  # None: it is not read again
    variables: dict[str, str] = Field(default_factory=dict)
    context: str = ""  # from the hook that started it
    issue_text: str = ""  # of the issue that it implements, as read when the run began
    chain: tuple[str, ...] = ()  # the playbooks whose hooks led to it
    request_id: str = Field(default="", alias="summons")  # unique to that hook's call
    start: Sha | None = None  # where its branch begins; None: at the base


@dataclass(frozen=True)
class PlaybookRun(RunRef):
    kind: ClassVar[RunKind] = "playbook"
    words: ClassVar[Words] = Words("task", {"merged": "done", "implementing": "running"})

    @property
    def playbook(self) -> str:
        return self.name.removeprefix(PREFIX).rsplit("-", 2)[0]

    @property
    def branch(self) -> str:
        return f"autopilot/{self.name.replace(':', '/')}"

    @property
    def worktree(self) -> Path:
        return self.home.worktrees / "kept" / self.folder.name / "_run"  # no task is called that

    @property
    def config_file(self) -> Path:
        return self.folder / "playbook.json"

    def config(self) -> PlaybookRunConfig:
        if config := read_stored(self.config_file, PlaybookRunConfig):
            return config
        fix = "Start the playbook again with `autopilot playbook run`"
        raise BadInput(Problem(f"the run cannot continue without it. {fix}", str(self.config_file)))

    def outputs(self) -> dict[str, str | None]:
        worktree = str(self.worktree) if self.worktree.exists() else None
        return {"branch": self.branch, "worktree": worktree}


def playbook_runs(home: RepoStateDir) -> list[PlaybookRun]:
    """Oldest first."""
    runs = [
        PlaybookRun(home, spec.target) for spec in stored_specs(home) if spec.kind == "playbook"
    ]
    begun = [run for run in runs if run.config_file.exists()]
    return sorted(begun, key=lambda run: run.config_file.stat().st_mtime)
