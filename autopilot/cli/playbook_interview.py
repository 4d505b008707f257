"""The interview of `playbook new`: goal, variables, phases, tasks and checks."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import yaml

from autopilot.cli.prompts import ask, pick, required
from autopilot.cli.terminal import say
from autopilot.playbooks.model import BY_CAPABILITY, CHECK_FIELDS, CREATE_PR, EXECUTORS
from autopilot.playbooks.validation import SLUG, VARIABLE, says_nothing

Entry = dict[str, Any]


def interview(name: str) -> str:
    """The YAML. Each answer is checked alone; the preview shows conflicts between them."""
    goal = required("Its goal, in a sentence")
    variables = {
        each: ask("  Its default (Enter: it is required)")
        for each in _ask_names("A variable", _variable_error)
    }
    phases = [
        {"name": each, "description": ask("  What it is for")}
        for each in _ask_names("A phase", name_error)
    ]
    tasks: list[Entry] = []
    while not tasks:
        for each in _ask_names("A task", name_error):
            tasks.append(_task(each, [p["name"] for p in phases], [t["name"] for t in tasks]))
    playbook = {"name": name, "description": goal, "version": "1.0"}
    parts = _without_empty({"variables": variables, "phases": phases, "tasks": tasks})
    return yaml.safe_dump(playbook | parts, sort_keys=False, allow_unicode=True, width=100)


def _task(name: str, phases: list[str], earlier: list[str]) -> Entry:
    phase = pick("  Phase:", phases) if phases else None
    capability = pick("  Capability:", list(BY_CAPABILITY), "implementation")
    usual = dict[str, str](BY_CAPABILITY.items())[capability]
    executor = pick("  Executor:", (*EXECUTORS, CREATE_PR, "subagent"), usual)
    if executor == "subagent":
        executor = "custom:" + required("  The subagent's name")
    task = {
        "name": name,
        "phase": phase,
        "capability": capability,
        "executor": None if executor == usual else executor,
        "depends_on": _dependencies(earlier) if earlier else None,
        "input": _split(ask("  Input files, with commas (Enter: none)")),
        "output": ask("  Output file (Enter: none)"),
        "prompt": required("  Prompt"),
        "success": ask("  It has succeeded when", _success_error),
        "checks": list(_checks()),
    }
    policy = pick("  On failure:", ("stop", "skip", "retry", "fallback"), "stop")
    if policy == "fallback":
        policy += ":" + ask("  The task to run instead", lambda t: name_error(t, [name]))
    return _without_empty(task | {"on_failure": None if policy == "stop" else policy})


def _dependencies(earlier: list[str]) -> list[str]:
    def check(typed: str) -> str | None:
        return None if set(_split(typed)) <= set(earlier) else f"Choose from {', '.join(earlier)}."

    return _split(ask("  Depends on, with commas (Enter: nothing)", check))


def _checks() -> Iterator[Entry]:
    fields = dict[str, tuple[str, ...]](CHECK_FIELDS.items())
    while (kind := pick("  A check:", (*fields, "none"), "none")) != "none":
        yield {"type": kind} | {field: required(f"    {field}") for field in fields[kind]}


def _ask_names(what: str, check: Callable[[str, Collection[str]], str | None]) -> Iterator[str]:
    names: list[str] = []
    say("")
    while name := ask(f"{what}'s name (Enter: no more)", lambda t: t and check(t, names)):
        names.append(name)
        yield name


def name_error(name: str, taken: Collection[str] = ()) -> str | None:
    if not SLUG.fullmatch(name):
        return "Write it in kebab-case, like-this."
    return "That name is taken." if name in taken else None


def _variable_error(name: str, taken: Collection[str]) -> str | None:
    return None if VARIABLE.fullmatch(name) and name not in taken else "Give a new name, like_this."


def _success_error(success: str) -> str | None:
    vague = "Too vague to verify. Name a file, a command or a result that can be seen."
    return vague if says_nothing(success) else None


def _split(typed: str) -> list[str]:
    return [word.strip() for word in typed.split(",") if word.strip()]


def _without_empty(entry: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value}
