"""The part of hooks that settings, plans and state.json hold. The rest is in `hooks/`."""

import shlex
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from autopilot.core.base import Stored, Strict

HookEventName = Literal[
    "before_start",
    "after_complete",
    "on_error",
    "plan_written",
    "pr_opened",
    "before_merge",
    "pr_merged",
]


class Hook(Strict):
    run: str | tuple[str, ...] | None = None  # a command line, or an argv
    trigger: str | None = None  # a built-in, a playbook or a skill folder
    mode: Literal["auto", "background", "ask_first"] = "auto"
    condition: str | None = None
    context: str = ""
    reason: str = ""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.run) == bool(self.trigger):
            raise ValueError("a hook needs exactly one of `run` and `trigger`")
        if any("\0" in word for word in self.run or ()):
            raise ValueError("`run` holds a NUL character; remove it")
        return self

    @property
    def label(self) -> str:
        command = self.run if isinstance(self.run, str) else shlex.join(self.run or ())
        return self.trigger or command


Hooks = dict[HookEventName, tuple[Hook, ...]]


class HookEvent(Stored):
    """One occurrence of an event."""

    name: HookEventName = Field(alias="event")
    node: str = ""  # the PR or task; empty for the run as a whole
    key: str = ""  # tells it from other occurrences of this event to this node
    facts: dict[str, Any] = Field(default_factory=dict)  # for the hook's stdin
