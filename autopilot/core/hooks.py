"""Lifecycle hooks, as autopilot.yaml, a plan or a playbook declares them."""

import shlex
from collections.abc import Sequence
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

GATES: tuple[HookEventName, ...] = ("before_start", "before_merge")
_OF_A_PR: tuple[HookEventName, ...] = ("pr_opened", "before_merge", "pr_merged")
CREATE_PR = "create-pr"
BUILT_IN = ("session-logger", "code-reviewer", "self-improving-agent", CREATE_PR)
MAX_DEPTH = 3  # of playbooks and skills that start one another


class HookEvent(Stored):
    """One happening of an event."""

    event: HookEventName
    node: str = ""  # the PR or task; empty for the run as a whole
    key: str = ""  # tells it from other happenings of this event to this node
    facts: dict[str, Any] = Field(default_factory=dict)  # for the hook's stdin


def in_force(repository: Hooks, own: Hooks, *, by_hook: bool) -> Hooks:
    """A run that a hook started announces no second start or end. Its merges are still guarded."""
    shared = {e: hooks for e, hooks in repository.items() if e in _OF_A_PR or not by_hook}
    both = {event: shared.get(event, ()) + own.get(event, ()) for event in shared | own}
    return {event: hooks for event, hooks in both.items() if hooks}


def chain_error(chain: Sequence[str], name: str) -> str | None:
    """Why the playbook or skill `name` may not follow those that led to it."""
    path = " → ".join((*chain, name))
    if name in chain:
        return f"the cycle {path} was cut"
    if len(chain) >= MAX_DEPTH:
        return f"the chain {path} was cut: it is more than {MAX_DEPTH} deep"
    return None
