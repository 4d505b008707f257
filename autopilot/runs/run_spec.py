"""run.json: what a run is of, and what it was told. Whatever restarts the run reads it here."""

import math
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, computed_field, model_validator

from autopilot.core.base import Stored
from autopilot.storage.stored_json import read_stored, set_aside_name, write_stored

RUN_FILE = "run.json"

RunKind = Literal["plan", "playbook"]
# "unfinished" is written at the start, so it is also what a crash leaves.
Ending = Literal["unfinished", "parked", "cancelled", "done", "blocked"]

_SWITCHES = {"waves": "--waves", "stack": "--stack", "no_merge": "--no-merge"}


class RunOptions(Stored):
    waves: bool = False
    stack: bool = False
    no_merge: bool = False
    until: float | None = Field(default=None, ge=0, lt=1e11)  # the deadline, as an epoch

    @property
    def switches(self) -> list[str]:
        return [flag for name, flag in _SWITCHES.items() if getattr(self, name)]

    @property
    def flags(self) -> list[str]:
        """As they are typed."""
        if self.until is None:
            return self.switches
        deadline = datetime.fromtimestamp(math.ceil(self.until)).astimezone()
        precision = "seconds" if deadline.second else "minutes"
        return [*self.switches, "--until", deadline.isoformat(timespec=precision)]

    def is_overdue(self, now: float) -> bool:
        return self.until is not None and self.until <= now

    def resumed(self, now: float) -> Self:
        """For a person who restarts the run. A deadline that has passed has had its effect."""
        return self.model_copy(update={"until": None}) if self.is_overdue(now) else self

    def combined(self, other: "RunOptions") -> "RunOptions":
        """Either's hold, the earlier deadline, and the other's order if it has one."""
        order = other if other.waves or other.stack else self
        return RunOptions(
            waves=order.waves,
            stack=order.stack,
            no_merge=self.no_merge or other.no_merge,
            until=min(filter(None, (self.until, other.until)), default=None),
        )


class Origin(Stored):
    """Where a run began. `runs/origin.py` decides what follows from it."""

    version: int = 1
    base: str | None = None
    began_on: str | None = None  # the checkout's branch, or else its commit
    settings: dict[str, Any] | None = None  # autopilot.yaml, as last taken up

    @property
    def branches(self) -> str:
        """Those on which edits count."""
        return " or ".join(dict.fromkeys(filter(None, (self.began_on, self.base))))


class RunSpec(Origin):
    kind: RunKind = "plan"
    target: str
    source: str | None = None  # a playbook's file
    options: RunOptions = Field(default_factory=RunOptions)
    ending: Ending = "unfinished"

    @model_validator(mode="before")
    @classmethod
    def _from_a_command(cls, data: Any) -> Any:
        """A file with no `options` keeps them as the arguments of `autopilot run`."""
        if not (isinstance(data, dict) and isinstance(command := data.get("command"), list)):
            return data
        options = {name: flag in command for name, flag in _SWITCHES.items()}
        rest = {key: value for key, value in data.items() if key not in ("command", "until")}
        return {"options": options | {"until": data.get("until")}, **rest}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def command(self) -> list[str]:
        """Stored too, for a daemon that has been running since before an upgrade."""
        return ["run", as_argument(self.target), *self.options.switches]

    @property
    def over(self) -> bool:
        return self.ending in ("done", "blocked")

    @property
    def restartable(self) -> bool:
        """Whether the scheduler restarts it without being asked."""
        return self.ending in ("unfinished", "parked")

    def is_of(self, target: str) -> bool:
        return target in (self.target, self.source)

    def unattended_options(self, added: RunOptions, now: float) -> RunOptions:
        """With nobody present, nothing is lifted but a deadline that is spent or replaced."""
        deadline_binds = self.restartable and added.until is None
        return (self.options if deadline_binds else self.options.resumed(now)).combined(added)


class _StateHeader(Stored):
    plan_dir: str


def read_run_spec(folder: Path) -> RunSpec | None:
    """After damage, what the run was told is unknown, so it waits for a person, merges held."""
    file = folder / RUN_FILE
    spec = read_stored(file, RunSpec)
    if spec or not set_aside_name(file).exists():
        return spec
    state = read_stored(folder / "state.json", _StateHeader)
    spec = RunSpec(
        kind="playbook" if (folder / "playbook.json").exists() else "plan",
        target=state.plan_dir if state else "",
        options=RunOptions(no_merge=True),
        ending="cancelled",
    )
    write_stored(file, spec)  # so that the hold outlasts the damaged file
    return spec


def as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
