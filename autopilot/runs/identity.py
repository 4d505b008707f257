"""Which run is meant, and where its files are. Light to import, since `status` starts here."""

import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from autopilot.core.problems import BadInput
from autopilot.core.state import State
from autopilot.runs.inbox import InboxItem
from autopilot.runs.run_spec import (
    RUN_FILE,
    Ending,
    RunKind,
    RunOptions,
    RunSpec,
    as_argument,
    read_run_spec,
)
from autopilot.runs.state_changes import apply_changes, read_changes
from autopilot.runs.state_file import read_state
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import PLANS, RepoStateDir, folder_name
from autopilot.storage.stored_json import write_stored

RUN_LOCK = "run.lock"
REVERTS = "reverts"  # in a run's folder: a plan folder for each revert of its PRs


@dataclass(frozen=True)
class Words:
    """What a kind of run calls its nodes, and the statuses that it has its own word for."""

    node: str = "PR"
    statuses: Mapping[str, str] = field(default_factory=dict)

    def status(self, status: str) -> str:
        return self.statuses.get(status, status)


@dataclass(frozen=True)
class RunRef:
    """The run of a plan folder or a lone spec. Other kinds of run extend it."""

    kind: ClassVar[RunKind] = "plan"
    words: ClassVar[Words] = Words()

    home: RepoStateDir
    name: str  # its path: relative to the checkout, if it is inside

    @classmethod
    def at(cls, home: RepoStateDir, path: Path) -> "RunRef":
        path = path.resolve()
        if path.name in ("plan.yaml", "state.json"):
            path = path.parent
        inside = path.is_relative_to(home.checkout)
        return cls(home, str(path.relative_to(home.checkout) if inside else path))

    @property
    def path(self) -> Path:
        return self.home.checkout / self.name

    @cached_property
    def folder(self) -> Path:
        return self.home.run(self.name)

    @property
    def lone_spec(self) -> bool:
        return self.path.suffix.lower() == ".md" and not self.path.is_dir()

    @property
    def enclosing_plan(self) -> Path | None:
        """For a spec that is run alone, the plan folder that it lies in."""
        folders = [f for f in self.path.parents if f.is_relative_to(self.home.checkout)]
        return next((f for f in folders if self.lone_spec and (f / "plan.yaml").exists()), None)

    @property
    def is_revert(self) -> bool:
        inside = self.path.parent.name == REVERTS
        return inside and self.path.resolve().is_relative_to(self.home.runs.resolve())

    @property
    def running(self) -> bool:
        return is_held(self.folder / RUN_LOCK)

    @property
    def handle(self) -> str:
        """What to type for it as PLAN."""
        inside = self.name.startswith(f"{PLANS}/") and not self.lone_spec
        return shlex.quote(self.path.name if inside or self.is_revert else self.name)

    def spec(self) -> RunSpec | None:
        """None if it has never been started here."""
        return read_run_spec(self.folder)

    def save(self, spec: RunSpec) -> None:
        write_stored(self.folder / RUN_FILE, spec)

    def end(self, spec: RunSpec, ending: Ending) -> None:
        self.save(spec.model_copy(update={"ending": ending, "target": self.name}))

    @property
    def resume_options(self) -> RunOptions:
        """What it was last told, for every button, tool and suggestion that restarts it."""
        spec = self.spec()
        return spec.options.resumed(time.time()) if spec else RunOptions()

    @property
    def resume_command(self) -> str:
        return " ".join(["autopilot run", self.handle, *self.resume_options.flags])

    def arguments(self, options: RunOptions) -> list[str]:
        """With which autopilot runs it, in the checkout."""
        return ["run", as_argument(self.name), *options.flags]

    def question(
        self, id: str, kind: Literal["approval", "notice"], text: str, **details: str | None
    ) -> InboxItem:
        about = {"target": self.name, "run": self.folder.name, **details}
        return InboxItem.model_validate({"id": id, "kind": kind, "question": text, **about})

    def outputs(self) -> dict[str, str | None]:
        """Where its work is kept, by label, if not on the base."""
        return {}

    def jobs_name(self, state: State) -> str:
        """How the id of each of its jobs begins."""
        return folder_name(self.path.name, f"{self.name} {state.run_id}")

    @property
    def own_state_file(self) -> Path:
        return self.folder / "state.json"

    @property
    def state_changes_file(self) -> Path:
        return self.folder / "state-changes.jsonl"

    @property
    def own_copy(self) -> Path:
        """Of the plan folder or the spec."""
        return self.folder / "plan" / self.path.name

    @property
    def visible_state_file(self) -> Path | None:
        """None for a lone spec, and while the user is on a branch that lacks the plan."""
        return self.path / "state.json" if (self.path / "plan.yaml").is_file() else None

    def saved_states(self) -> tuple[State | None, State | None, dict[Path, BadInput]]:
        """The plan folder's, the run's own, and the damage. Raises it if neither is whole."""
        states: list[State | None] = []
        damage = {}
        changes = read_changes(self.state_changes_file)  # first: a newer state.json has them all
        for file in (self.visible_state_file, self.own_state_file):
            states.append(None)
            if file and file.exists():
                try:
                    states[-1] = read_state(file)
                except BadInput as error:
                    damage[file] = error
        if damage and not any(states):
            raise next(iter(damage.values()))
        apply_changes(changes, visible=states[0], own=states[1])
        return states[0], states[1], damage

    def latest_state(self) -> State:
        """As saved, for display. A hand-written `merged` shows once a run has confirmed it."""
        if self._copies_agree():  # as they nearly always do, and then one is enough to read
            with suppress(BadInput):
                changes = read_changes(self.state_changes_file)
                state = read_state(self.own_state_file)
                apply_changes(changes, visible=None, own=state)
                return state
        visible, own, _ = self.saved_states()
        if visible and own and visible.revision == own.revision:
            return visible if _merged(visible) <= _merged(own) else own
        found = filter(None, (visible, own))
        return max(found, key=lambda state: state.revision, default=State(plan_dir=self.name))

    def _copies_agree(self) -> bool:
        try:
            return (self.path / "state.json").read_bytes() == self.own_state_file.read_bytes()
        except OSError:
            return False


def _merged(state: State) -> set[str]:
    return {id for id, record in state.prs.items() if record.status == "merged"}


def stored_specs(home: RepoStateDir) -> list[RunSpec]:
    found = map(read_run_spec, sorted(home.runs.glob("*/")))
    return [spec for spec in found if spec and spec.target]


def plan_runs(home: RepoStateDir) -> list[RunRef]:
    """The checkout's plans, and whatever other plan or spec has been run in it."""
    names = {f"{PLANS}/{file.parent.name}" for file in (home.checkout / PLANS).glob("*/plan.yaml")}
    names |= {spec.target for spec in stored_specs(home) if spec.kind == "plan"}
    return [RunRef(home, name) for name in sorted(names)]
