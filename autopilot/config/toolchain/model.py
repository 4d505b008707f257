"""What is read from a CI file, whichever system it is for, and what is guessed from it."""

import shlex
from dataclasses import dataclass, field
from typing import Literal

Env = dict[str, str]  # values are shell words, quoted already

# A reader writes these in place of a value that only CI has. Both read as unset variables.
SECRET = "${CI_SECRET}"
UNKNOWN = "${CI_VALUE}"
WORKTREE = "${WORKTREE}"  # in place of the folder that CI checks out into


@dataclass(frozen=True)
class Step:
    script: str
    source: str  # file:line
    folder: str = "."
    env: Env = field(default_factory=dict)
    left_out: str = ""  # why, if the CI file itself shows it
    name: str = ""
    same_shell: bool = False  # as the step before it


@dataclass(frozen=True)
class CiJob:
    name: str
    source: str
    steps: list[Step]
    workflow: str = ""  # its file's name and its title
    services: list[str] = field(default_factory=list)
    left_out: str = ""
    on_pull_requests: bool = True


@dataclass(frozen=True)
class Note:
    """Something that was left out."""

    source: str
    what: str
    why: str
    tests: str = ""  # its test commands, which the project files may make up for


# `prepare` is there for the checks after it: `cp .env.example .env`, or the build for `ctest`.
Kind = Literal["install", "prepare", "check", "test"]
Guess = tuple[Kind, str, str]  # with a command, and the project file that shows it


@dataclass(frozen=True)
class Command:
    text: str
    kind: Kind
    source: str
    folder: str = "."
    env: Env = field(default_factory=dict)
    needs_venv: bool = False


@dataclass
class Toolchain:
    installs: list[Command] = field(default_factory=list)
    checks: list[Command] = field(default_factory=list)
    left_out: list[Note] = field(default_factory=list)
    services: dict[str, str] = field(default_factory=dict)  # and the source of each

    @property
    def tests(self) -> list[Command]:
        return [command for command in self.checks if command.kind == "test"]

    @property
    def verify(self) -> str | None:
        """The checks on one line, as a hint for the planner."""
        lines = (
            c.text if c.folder == "." else f"(cd {shlex.quote(c.folder)} && {c.text})"
            for c in self.checks
            if "\n" not in c.text
        )
        return " && ".join(lines) or None
