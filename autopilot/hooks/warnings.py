"""Warns, before a run starts, of hooks that will not work as written."""

from collections.abc import Iterator
from pathlib import Path

from autopilot.config.validation_errors import quoted
from autopilot.core.hooks import Hook, HookEventName, Hooks
from autopilot.core.problems import BadInput, Problem
from autopilot.hooks.model import BUILT_IN, CONDITIONS, condition_error
from autopilot.playbooks.from_skill import find_playbook_or_skill
from autopilot.playbooks.reader import missing_variables

_PENDING = "so it will be recorded as pending and hold nothing back"


def hook_warnings(hooks: Hooks, file: str, checkout: Path) -> list[Problem]:
    return [
        Problem(f"hooks.{event}: {warning}", file, level="warning")
        for event, listed in hooks.items()
        for hook in listed
        for warning in _warnings(event, hook, checkout)
    ]


def _warnings(event: HookEventName, hook: Hook, checkout: Path) -> Iterator[str]:
    if hook.condition not in CONDITIONS and (error := condition_error(hook.condition, ())):
        yield error
    if not hook.trigger or hook.trigger in BUILT_IN:
        return
    name = quoted(hook.trigger)
    try:
        playbook, _ = find_playbook_or_skill(hook.trigger, checkout)
    except BadInput as invalid:
        yield f"{name} is not valid, so it will fail: {invalid.problems[0]}"
        return
    if playbook is None:
        yield f"{name} is not a playbook, skill or built-in ({', '.join(BUILT_IN)}), {_PENDING}"
    elif missing := missing_variables(playbook, {}):
        yield f"{name} has no default for {', '.join(missing)}, {_PENDING}"
    elif event == "before_merge" and playbook.sends_a_pr:
        yield f"{name} sends a PR of its own, so it runs on the base, without the PR that waits"
