"""Reads the scripts of GitLab CI, CircleCI, Travis, Woodpecker and Drone."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from autopilot.config.toolchain.files import as_dict, as_env, as_list, as_text, source
from autopilot.config.toolchain.model import UNKNOWN, CiJob, Env, Step
from autopilot.config.yaml import Document

_Keys = tuple[str | int, ...]
_Found = tuple[Any, _Keys]  # a value, and where it is
_NOT_FOR_CHANGES = "it does not run on every change"


def read_gitlab(checkout: Path, document: Document) -> Iterator[CiJob]:
    top = as_dict(document.data)

    def inherited(name: str, seen: tuple[str, ...] = ()) -> list[str]:
        """The job and what it extends, with the one that wins last."""
        parents = map(as_text, as_list(as_dict(top.get(name)).get("extends")))
        fresh = [parent for parent in parents if parent not in (name, *seen)]
        return [*(n for parent in fresh for n in inherited(parent, (name, *seen))), name]

    for name in top:
        layers = [(as_dict(top.get(n)), (n,)) for n in ("default", *inherited(name))]
        job: dict[str, _Found] = {
            key: (value, (*keys, key))
            for layer, keys in [(top, ()), *layers]
            for key, value in layer.items()
        }
        if name.startswith(".") or "script" not in job:
            continue
        values = {key: value for key, (value, _) in job.items()}
        env = as_env(top.get("variables"))
        for layer, _ in layers:
            env |= as_env(layer.get("variables"))
        scripts = [job[key] for key in ("before_script", "script") if key in job]
        yield CiJob(
            name,
            source(document, name),
            _one_shell(document, scripts, env),
            as_text(values.get("stage")),
            _images(values.get("services")),
            _why_not_on_gitlab(values),
        )


def _why_not_on_gitlab(job: dict[str, Any]) -> str:
    if "environment" in job or "release" in job:
        return "it deploys"
    if job.get("allow_failure") == "true":
        return "CI lets it fail"
    rules = [as_dict(rule) for rule in as_list(job.get("rules"))]
    starts = [as_text(r.get("if")) for r in rules if r.get("when") not in ("never", "manual")]
    starts += [str(only) for only in as_list(job.get("only"))]
    rare = all(re.search(r"^tags$|^schedules$|_TAG\s*($|=~)|== *.schedule", s) for s in starts)
    by_hand = job.get("when") == "manual"
    return _NOT_FOR_CHANGES if by_hand or ((rules or starts) and rare) else ""


def read_circleci(checkout: Path, document: Document) -> Iterator[CiJob]:
    top = as_dict(document.data)

    def steps(holder: object, keys: _Keys, env: Env, seen: tuple[str, ...]) -> Iterator[Step]:
        for number, step in enumerate(as_list(as_dict(holder).get("steps"))):
            name = as_text(step) or next(iter(as_dict(step)), "")
            if name == "run":
                run = as_dict(as_dict(step).get("run")) or {"command": as_dict(step).get("run")}
                yield Step(
                    re.sub(
                        r"<< *(parameters|pipeline)\..*?>>", UNKNOWN, as_text(run.get("command"))
                    ),
                    source(document, *keys, "steps", number),
                    as_text(run.get("working_directory")) or ".",
                    env | as_env(run.get("environment")),
                    name=as_text(run.get("name")),
                )
            elif name not in seen and (command := as_dict(top.get("commands")).get(name)):
                yield from steps(command, ("commands", name), env, (*seen, name))

    for name, value in as_dict(top.get("jobs")).items():
        job = as_dict(value)
        yield CiJob(
            name,
            source(document, "jobs", name),
            list(steps(job, ("jobs", name), as_env(job.get("environment")), ())),
            services=_images(as_list(job.get("docker"))[1:]),  # the first is the job's own
            left_out="not on Linux" if "macos" in job else "",
        )


def read_travis(checkout: Path, document: Document) -> Iterator[CiJob]:
    top = as_dict(document.data)
    phases = ("before_install", "install", "before_script", "script")
    # Each phase is a list of lines, and so are the variables: `A=1 B=2`.
    variables = as_list(as_dict(top.get("env")).get("global"))
    exports = [(f"export {line}", ("env",)) for line in variables if isinstance(line, str)]
    steps = _one_shell(document, [*exports, *((top.get(key), (key,)) for key in phases)], {})
    yield CiJob("script", source(document, "script"), steps, services=_images(top.get("services")))


def read_woodpecker(checkout: Path, document: Document) -> Iterator[CiJob]:
    """Drone's files too. Steps share a folder, so together they are one job."""
    top = as_dict(document.data)
    if not _on_changes(top.get("when") or top.get("trigger")):
        return
    key = "steps" if "steps" in top else "pipeline"
    steps = []
    for place, value in _entries(top.get(key)):
        step = as_dict(value)
        variables = as_dict(step.get("environment"))
        secret = "secrets" in step or any(isinstance(v, dict) for v in variables.values())
        if _on_changes(step.get("when")):
            commands: list[_Found] = [(step.get("commands"), (key, place, "commands"))]
            why = "it needs a secret" if secret else ""
            steps += _one_shell(document, commands, as_env(variables), why)
    services = _images([service for _, service in _entries(top.get("services"))])
    yield CiJob("steps", source(document, key), steps, Path(document.file).stem, services)


def _on_changes(when: object) -> bool:
    events = [as_dict(condition).get("event") for condition in as_list(when)]
    return not events or any(
        not e or re.search("push|pull_request|exclude", str(e)) for e in events
    )


def _entries(value: object) -> list[tuple[str | int, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(as_list(value)))


def _one_shell(document: Document, scripts: list[_Found], env: Env, why: str = "") -> list[Step]:
    """Lines that run in one shell, so that a `cd` or an `export` holds for those after it."""
    steps: list[Step] = []
    for value, keys in scripts:
        if isinstance(value, list) and _is_reference(document, value):
            value, keys = document.data[value[0]][value[1]], tuple(value)
        if isinstance(value, list):
            lines = [(line, (*keys, number)) for number, line in enumerate(value)]
            steps += _one_shell(document, lines, env, why)
        elif isinstance(value, str):
            steps.append(Step(value, source(document, *keys), ".", env, why))
    return [replace(step, same_shell=number > 0) for number, step in enumerate(steps)]


def _is_reference(document: Document, value: list[Any]) -> bool:
    """GitLab's `!reference [.job, script]`, whose tag the YAML reader has dropped."""
    names = [as_text(name) for name in value]
    return len(names) == 2 and names[1] in as_dict(as_dict(document.data).get(names[0]))


def _images(services: object) -> list[str]:
    names = (as_dict(s).get("image") or as_dict(s).get("name") or s for s in as_list(services))
    return [name for name in names if isinstance(name, str)]
