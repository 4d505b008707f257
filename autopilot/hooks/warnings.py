"""Hooks that will not do what their author expects, said before the night rather than after."""

from collections.abc import Iterator
from pathlib import Path

from autopilot.config.validation_errors import quoted
from autopilot.core.hooks import BUILT_IN, Hook, HookEventName, Hooks
from autopilot.core.problems import BadInput, Problem
from autopilot.hooks.model import CONDITIONS, condition_error
from autopilot.hooks.triggers import find_trigger
from autopilot.playbooks.reader import missing_variables

_PENDING = "so it will be recorded as pending and hold nothing back"


def hook_warnings(hooks: Hooks, file: str, checkout: Path) -> list[Problem]:
    return [
        Problem(f"hooks.{event}: {doubt}", file, level="warning")
        for event, listed in hooks.items()
        for hook in listed
        for doubt in _doubts(event, hook, checkout)
    ]


def _doubts(event: HookEventName, hook: Hook, checkout: Path) -> Iterator[str]:
    if hook.condition not in CONDITIONS and (fault := condition_error(hook.condition, ())):
        yield fault
    if not hook.trigger or hook.trigger in BUILT_IN:
        return
    name = quoted(hook.trigger)
    try:
        found = find_trigger(hook.trigger, checkout)
    except BadInput as invalid:
        yield f"{name} is not valid, so it will fail: {invalid.problems[0]}"
        return
    if found is None:
        yield f"{name} is no playbook, skill or built-in ({', '.join(BUILT_IN)}), {_PENDING}"
    elif missing := missing_variables(found[0], {}):
        yield f"{name} has no default for {', '.join(missing)}, {_PENDING}"
    elif event == "before_merge" and found[0].sends_a_pr:
        yield f"{name} sends a PR of its own, so it runs on the base, without the PR that waits"
