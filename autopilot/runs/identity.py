"""What a run is of, and where its files are. Light to import, since `status` starts here."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autopilot.core.base import Stored
from autopilot.core.problems import BadInput
from autopilot.core.state import State
from autopilot.runs.state_file import read_state
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import PLANS, RepoStateDir, folder_name

# "unfinished" is written at the start, so it is also what a crash leaves.
Ending = Literal["unfinished", "parked", "cancelled", "done", "blocked"]

PLAYBOOK = "playbook:"  # how the name of a playbook's run begins


class RunInfo(Stored):
    """run.json: what a run folder is, and how to carry it on."""

    version: int = 1
    kind: Literal["plan", "playbook"] = "plan"
    target: str
    command: list[str]  # autopilot's arguments, run in the checkout
    until: float | None = None
    ending: Ending = "unfinished"
    source: str | None = None  # a playbook's file

    @property
    def over(self) -> bool:
        return self.ending in ("done", "blocked")

    def is_of(self, target: str) -> bool:
        return target in (self.target, self.source)


@dataclass(frozen=True)
class RunFolder:
    home: RepoStateDir
    folder: Path

    @property
    def lock_file(self) -> Path:
        return self.folder / "run.lock"

    @property
    def running(self) -> bool:
        return is_held(self.lock_file)

    def info(self) -> RunInfo | None:
        with suppress(FileNotFoundError):
            return RunInfo.model_validate_json((self.folder / "run.json").read_bytes())
        return None

    @property
    def flags(self) -> list[str]:
        """Those of `--waves`, `--stack` and `--no-merge` that it was last started with."""
        info = self.info()
        return info.command[2:] if info else []

    def describe(self, info: RunInfo) -> None:
        write_atomically(self.folder / "run.json", info.model_dump_json(indent=2))

    def end(self, ending: Ending) -> None:
        if info := self.info():
            self.describe(info.model_copy(update={"ending": ending}))


def run_folders(home: RepoStateDir) -> Iterator[tuple[RunFolder, RunInfo]]:
    for file in sorted(home.runs.glob("*/run.json")):
        run = RunFolder(home, file.parent)
        if info := run.info():
            yield run, info


@dataclass(frozen=True)
class Target:
    """A plan folder, a lone spec, or one run of a playbook."""

    home: RepoStateDir
    name: str  # its path: relative to the checkout, if it is inside

    @property
    def path(self) -> Path:
        return self.home.checkout / self.name

    @property
    def lone_spec(self) -> bool:
        return self.path.suffix.lower() == ".md" and not self.path.is_dir()

    @property
    def playbook(self) -> str | None:
        """The playbook's name, if this is a run of one: playbook:NAME-VARIABLES-NUMBER."""
        found = re.fullmatch(rf"{PLAYBOOK}([^/]+)-\w+-\d+", self.name)
        return found[1] if found else None

    @property
    def setup_file(self) -> Path:
        return self.run.folder / "playbook.json"

    @property
    def outputs(self) -> Path:
        """The worktree of a playbook's run."""
        folder = self.home.worktrees / "kept" / self.run.folder.name
        return folder / "_run"  # no task can be called that

    @property
    def branch(self) -> str:
        """The branch of a playbook's run."""
        return f"autopilot/{self.name.replace(':', '/')}"

    @property
    def run(self) -> RunFolder:
        return RunFolder(self.home, self.home.run(self.name))

    @property
    def own_state_file(self) -> Path:
        return self.run.folder / "state.json"

    @property
    def visible_state_file(self) -> Path | None:
        """None for a lone spec, and while the user is on a branch that lacks the plan."""
        return self.path / "state.json" if (self.path / "plan.yaml").is_file() else None

    def jobs_name(self, state: State) -> str:
        """How the id of each of its jobs begins."""
        return folder_name(self.path.name, f"{self.name} {state.run_id}")

    def saved_states(self) -> tuple[State | None, State | None]:
        """The plan folder's and the run's own. A damaged one is ignored if the other is whole."""
        states: list[State | None] = []
        faults = []
        for file in (self.visible_state_file, self.own_state_file):
            try:
                states.append(read_state(file) if file and file.exists() else None)
            except BadInput as fault:
                states.append(None)
                faults.append(fault)
        visible, own = states
        if faults and not (visible or own):
            raise faults[0]
        return visible, own

    def latest_state(self) -> State:
        """As saved, for looking at. A hand-written `merged` shows once a run has confirmed it."""
        visible, own = self.saved_states()
        if visible and own and visible.revision == own.revision:
            return visible if _merged(visible) <= _merged(own) else own
        found = filter(None, (visible, own))
        return max(found, key=lambda state: state.revision, default=State(plan_dir=self.name))


def _merged(state: State) -> set[str]:
    return {id for id, record in state.prs.items() if record.status == "merged"}


def all_targets(home: RepoStateDir) -> list[Target]:
    """The checkout's plans, and whatever else has been run in it."""
    names = {f"{PLANS}/{file.parent.name}" for file in (home.checkout / PLANS).glob("*/plan.yaml")}
    names |= {info.target for _, info in run_folders(home) if info.kind == "plan"}
    return [Target(home, name) for name in sorted(names)]


def playbook_runs(home: RepoStateDir) -> list[Target]:
    """Oldest first."""
    runs = [Target(home, info.target) for _, info in run_folders(home) if info.kind == "playbook"]
    begun = [run for run in runs if run.setup_file.exists()]
    return sorted(begun, key=lambda run: run.setup_file.stat().st_mtime)


def target_at(home: RepoStateDir, path: Path) -> Target:
    path = path.resolve()
    if path.name in ("plan.yaml", "state.json"):
        path = path.parent
    inside = path.is_relative_to(home.checkout)
    return Target(home, str(path.relative_to(home.checkout) if inside else path))


def find_target(home: RepoStateDir, text: str, cwd: Path | None = None) -> Target:
    """`text` is a plan folder, its plan.yaml or state.json, a spec, or a unique part of a name.

    A playbook's name or file stands for its unfinished run, or else for its latest.
    """
    for start in filter(None, (cwd, home.checkout)):
        target = target_at(home, start / text)
        known = target.own_state_file.exists() or target.setup_file.exists()
        if known or target.visible_state_file or (target.lone_spec and target.path.exists()):
            return target
    targets = [*all_targets(home), *_current_runs(home)]
    files = {target_at(home, start / text).name for start in (cwd or home.checkout, home.checkout)}
    matches = [t for t in targets if text in (t.path.name, t.playbook) or _source(t) in files] or [
        t for t in targets if text.lower() in t.path.name.lower()
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = ", ".join(target.path.name for target in matches)
        raise BadInput(f"{text!r} matches several plans: {names}. Give more of the name")
    if (home.checkout / text).is_dir():
        raise BadInput(f"{text} holds no plan.yaml. Give a plan folder, or one spec's .md file")
    if _is_a_playbook(text, home):
        raise BadInput(f"that playbook has no run here. Start one: autopilot playbook run {text}")
    choices = ", ".join(target.path.name for target in targets[-10:])
    hint = f"Plans here: {choices}" if choices else "Make one with `autopilot plan TODO`"
    raise BadInput(f"no plan matches {text!r}. {hint}")


def _current_runs(home: RepoStateDir) -> list[Target]:
    """Of each playbook, its unfinished runs; if it has none, its latest."""
    runs = playbook_runs(home)
    unfinished = [run for run in runs if (info := run.run.info()) and not info.over]
    busy = {run.playbook for run in unfinished}
    return [*{run.playbook: run for run in runs if run.playbook not in busy}.values(), *unfinished]


def _source(target: Target) -> str | None:
    info = target.run.info() if target.playbook else None
    return info.source if info else None


def _is_a_playbook(text: str, home: RepoStateDir) -> bool:
    from autopilot.playbooks.reader import names_a_playbook  # slow to import

    return names_a_playbook(text, home.checkout)


def unfinished_target(home: RepoStateDir) -> Target:
    """The one plan that `resume` means when it is given none."""
    targets = (*all_targets(home), *_current_runs(home))
    statuses = {target: target.latest_state().status for target in targets}
    for wanted in (("in_progress",), ("blocked",), ("pending",)):
        found = [target for target, status in statuses.items() if status in wanted]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(target.path.name for target in found)
            raise BadInput(f"several plans are unfinished: {names}. Name one")
    raise BadInput("no plan here is unfinished. Make one with `autopilot plan TODO`")
