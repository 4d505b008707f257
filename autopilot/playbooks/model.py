"""A playbook: tasks that depend on one another, to be run repeatedly."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from autopilot.core.base import Names, Strict
from autopilot.core.claims import Claims
from autopilot.core.hooks import Hooks

MAX_TASKS = 500
CREATE_PR = "custom:create-pr"
EXECUTORS = ("main", "explore", "code-review", "security-review", "human")
REFERENCE = re.compile(r"\{\{\s*(variables|input)\.([^\s{}]+)\s*\}\}")

Capability = Literal["research", "implementation", "verification", "review", "decision"]
CheckType = Literal["file_exists", "file_contains", "command", "human", "agent_confirms"]

BY_CAPABILITY: dict[Capability, str] = {
    "research": "explore",
    "implementation": "main",
    "verification": "code-review",
    "review": "code-review",
    "decision": "human",
}
CHECK_FIELDS: dict[CheckType, tuple[str, ...]] = {
    "file_exists": ("path",),
    "file_contains": ("path", "pattern"),
    "command": ("run",),
    "human": ("prompt",),
    "agent_confirms": ("description",),
}

_OPENS_A_PR = re.compile(r"\s*(open|create|submit) (an?|the) (\w+ )?(PR|pull request)\b", re.I)


def _executor(value: str) -> str:
    if value in EXECUTORS or (value.startswith("custom:") and value[7:].strip()):
        return value.replace(": ", ":")
    raise ValueError(
        f"{value!r} is not an executor; choose from {', '.join(EXECUTORS)}, custom:NAME"
    )


def _policy(value: str) -> str:
    if value in ("stop", "skip", "retry") or (value.startswith("fallback:") and value[9:].strip()):
        return value.replace(": ", ":")
    raise ValueError(f"{value!r} is not a policy; choose from stop, skip, retry, fallback:TASK")


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("it is empty; fill it in")
    return value


Text = Annotated[str, AfterValidator(_not_blank)]


class TaskCheck(Strict):
    type: CheckType
    path: str = ""
    pattern: str = ""
    run: str = ""
    expect_exit: int = Field(default=0, ge=0, le=255)
    expect_output: str = ""
    prompt: str = ""
    description: str = ""  # the claim of `agent_confirms`; for the others, a comment

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        needed = CHECK_FIELDS[self.type]
        if missing := [name for name in needed if not getattr(self, name).strip()]:
            raise ValueError(f"a {self.type} check needs `{'` and `'.join(missing)}`; add it")
        optional = ("expect_exit", "expect_output") if self.type == "command" else ()
        for name in sorted(self.model_fields_set - {"type", "description", *needed, *optional}):
            if getattr(self, name):
                raise ValueError(f"`{name}` means nothing to a {self.type} check; remove it")
        return self


class Task(Strict):
    name: Text
    phase: str | None = None
    capability: Capability
    executor: Annotated[str, AfterValidator(_executor)] | None = None
    depends_on: Names = ()
    input: str | tuple[str, ...] | dict[str, str] = ()
    output: str = ""
    prompt: Text
    success: Text
    checks: tuple[TaskCheck, ...] = Field(default=(), max_length=32)
    on_failure: Annotated[str, AfterValidator(_policy)] = "stop"

    @property
    def id(self) -> str:
        return self.name

    @property
    def files(self) -> Claims:
        """A task claims no files: if two conflict, the later one is done again."""
        return ()

    @property
    def run_by(self) -> str:
        """The executor that it names, or else its capability's."""
        return self.executor or BY_CAPABILITY[self.capability]

    @property
    def subagent(self) -> str:
        return self.run_by.removeprefix("custom:")

    @property
    def asks_an_agent_for_a_pr(self) -> bool:
        return self.run_by not in (CREATE_PR, "human") and bool(_OPENS_A_PR.match(self.prompt))

    @property
    def fallback(self) -> str | None:
        return self.on_failure.partition(":")[2].strip() or None

    @property
    def inputs(self) -> list[str]:
        """Whichever shape `input` has, a line for each."""
        if isinstance(self.input, dict):
            return [f"{key}: {value}" for key, value in self.input.items()]
        return [self.input] if isinstance(self.input, str) else list(self.input)

    def depending_on(self, names: Iterable[str]) -> Self:
        return self.model_copy(update={"depends_on": tuple(names)})


class Phase(Strict):
    name: Text
    description: str = ""


class Playbook(Strict):
    name: Text
    description: Text
    version: str = "1.0"  # the author's own numbering
    variables: dict[str, str | None] = Field(default_factory=dict)  # empty: required
    phases: tuple[Phase, ...] = ()
    tasks: tuple[Task, ...] = Field(max_length=MAX_TASKS)
    hooks: Hooks = Field(default_factory=dict)

    @cached_property
    def by_name(self) -> dict[str, Task]:
        return {task.name: task for task in self.tasks}

    @cached_property
    def fallbacks(self) -> dict[str, list[str]]:
        """Each fallback task, and the tasks that fall back on it."""
        found: dict[str, list[str]] = {}
        for task in self.tasks:
            if task.fallback:
                found.setdefault(task.fallback, []).append(task.name)
        return found

    @property
    def sends_a_pr(self) -> bool:
        return any(task.run_by == CREATE_PR for task in self.tasks)

    def fallbacks_of(self, name: str) -> list[str]:
        """The task's fallback, that one's fallback, and so on."""
        found: list[str] = []
        task = self.by_name.get(name)
        while task and task.fallback and task.fallback not in found:
            found.append(task.fallback)
            task = self.by_name.get(task.fallback)
        return found

    def needs(self, task: Task) -> tuple[str, ...]:
        """`depends_on`, without what can never be met: a task and its fallback never both pass."""
        fallbacks = {id for needed in task.depends_on for id in self.fallbacks_of(needed)}
        direct = (id for id in task.depends_on if id not in fallbacks)
        return tuple(id for id in direct if task.name not in self.fallbacks_of(id))
