"""The one repository that the server serves, and how a tool's arguments become paths inside it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autopilot.actions.lookup import find_run
from autopilot.config.paths import MAX_PATH, inside
from autopilot.config.validation_errors import quoted
from autopilot.core.problems import BadInput
from autopilot.git.locate import find_checkout
from autopilot.plans.reader import PLAN_FILE
from autopilot.playbooks.reader import SUFFIXES, playbook_files
from autopilot.runs.identity import RunRef
from autopilot.scheduler.schedules import ISSUES
from autopilot.storage.state_paths import RepoStateDir


@dataclass
class RepoScope:
    folder: Path

    @cached_property
    def home(self) -> RepoStateDir:
        """Found on first use: a host starts its servers in every folder, in a repository or not."""
        return RepoStateDir(find_checkout(self.folder))

    def path(self, text: str) -> Path:
        if not text.strip() or len(text) > MAX_PATH:
            raise BadInput(f"a name or path must have 1 to {MAX_PATH} characters. Give one")
        checkout = self.home.checkout
        path = inside(checkout, text)
        if path is None or ".git" in str(path.relative_to(checkout)).lower().split("/"):
            raise BadInput(
                f"{quoted(text)} is not among the repository's files. "
                f"Give a path inside {checkout}, or a name from autopilot_list"
            )
        return path

    def target(self, text: str) -> RunRef:
        """A plan, a lone spec, or a playbook's run."""
        self.path(text)
        target = find_run(self.home, text)
        self.path(target.name)  # part of a name can match a symlink to outside the repository
        return target

    def playbook(self, text: str) -> Path | None:
        """The playbook that `text` names, if it names one: by its file, or else by its name."""
        path = self.path(text)
        if path.suffix.lower() in SUFFIXES and path.name != PLAN_FILE:
            return path
        found = None if path.exists() else playbook_files(self.home.checkout).get(text)
        own = found and found.is_relative_to(self.home.checkout / "playbooks")
        return self.path(str(found)) if own else found

    def schedulable(self, text: str) -> RunRef:
        """A plan, a lone spec, a playbook, a folder of todos, or issues:LABEL."""
        if text.startswith(ISSUES):
            return RunRef(self.home, text)
        path = self.playbook(text) or self.path(text)
        return RunRef.at(self.home, path) if path.exists() else self.target(text)
