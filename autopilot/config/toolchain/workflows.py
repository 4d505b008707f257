"""Reads the workflows of GitHub, Gitea and Forgejo, with the local files that they use."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from autopilot.config.toolchain.expressions import Context, expand, holds
from autopilot.config.toolchain.files import as_dict, as_env, as_list, as_text, source
from autopilot.config.toolchain.known_actions import command_of, service_of
from autopilot.config.toolchain.matrix import linux_entries
from autopilot.config.toolchain.model import SECRET, WORKTREE, CiJob, Step
from autopilot.config.yaml import Document, read_yaml
from autopilot.core.problems import BadInput, Problem

FOLDERS = (".forgejo/workflows", ".gitea/workflows", ".github/workflows")

_CHECKING_ACTION = re.compile(r"lint|\btest|clippy|format|typos|spell|shellcheck|phpstan|psalm")


@dataclass(frozen=True)
class _Scope:
    """What a step inherits."""

    checkout: Path
    files: tuple[str, ...]  # that led here, so that a file which uses itself ends
    context: Context
    folder: str = "."
    checked_out_in: str = "."

    def enter(self, holder: dict[str, Any]) -> "_Scope":
        """With the `env` and `defaults` of a workflow, a job or a step."""
        env = {f"env.{k}": expand(v, self.context) for k, v in as_dict(holder.get("env")).items()}
        folder = as_dict(as_dict(holder.get("defaults")).get("run")).get("working-directory")
        return replace(self, context=self.context | env, folder=as_text(folder) or self.folder)

    def call(self, file: str, caller: dict[str, Any]) -> tuple[Document, "_Scope"]:
        """A reusable workflow or a composite action, and its scope."""
        if file in self.files:
            raise BadInput(Problem("it uses itself", file))
        document = read_yaml(self.checkout / file, file)
        top = as_dict(document.data)
        declared = as_dict(as_dict(top.get("on")).get("workflow_call") or top).get("inputs")
        given = {name: as_dict(about).get("default") for name, about in as_dict(declared).items()}
        given |= as_dict(caller.get("with")) | {"*": ""}
        inputs = {f"inputs.{name}": expand(value, self.context) for name, value in given.items()}
        inputs["github.action_path"] = f"{WORKTREE}/{posixpath.dirname(file)}"
        files = (*self.files, file)
        return document, replace(self, files=files, context=self.context | inputs, folder=".")


def read_workflow(checkout: Path, document: Document) -> Iterator[CiJob]:
    """Nothing, unless a pull request or a push to a branch starts it."""
    top = as_dict(document.data)
    if not as_dict(top.get("jobs")):
        raise BadInput(Problem("it has no `jobs`", document.file))
    events = as_dict(top.get("on")) or dict.fromkeys(map(as_text, as_list(top.get("on"))))
    types = as_list(as_dict(events.get("pull_request")).get("types") or "synchronize")
    pulls = "merge_group" in events or ("pull_request" in events and "synchronize" in types)
    push = as_dict(events.get("push"))
    only_tags = "tags" in push and not {"branches", "branches-ignore"} & push.keys()
    if not pulls and ("push" not in events or only_tags):
        return
    context = {
        "github.event_name": "pull_request" if pulls else "push",
        "github.ref": "refs/pull/1/merge" if pulls else "refs/heads/topic",
        "github.sha": "HEAD",
        "github.ref_type": "branch",
        "github.actor": "somebody",
        "github.event.pull_request.user.login": "somebody",
        "github.workspace": WORKTREE,
        "runner.os": "Linux",
        "inputs.*": "",
    }
    title = f"{Path(document.file).stem} {as_text(top.get('name'))}"
    any_branch = any(name in ("*", "**") for name in as_list(push.get("branches") or "*"))
    for job in _jobs(document, _Scope(checkout, (document.file,), context)):
        yield replace(job, workflow=title, on_pull_requests=pulls or any_branch)


def _jobs(document: Document, outer: _Scope) -> Iterator[CiJob]:
    top = as_dict(document.data)
    outer = outer.enter(top)
    for name, value in as_dict(top.get("jobs")).items():
        job, where = as_dict(value), source(document, "jobs", name)
        if not holds(job.get("if"), outer.context):
            continue
        if not (entries := linux_entries(job, outer.context)):
            yield CiJob(name, where, [], left_out="not on Linux")
        for context in entries:
            scope = replace(outer, context=context).enter(job)
            if not (uses := as_text(job.get("uses"))):
                yield _job(document, name, job, scope)
            elif not uses.startswith("./"):
                yield CiJob(name, where, [], left_out="its steps are in another repository")
            else:
                try:
                    for called in _jobs(*scope.call(posixpath.normpath(uses), job)):
                        yield replace(called, name=f"{name}/{called.name}")
                except BadInput as error:
                    yield CiJob(name, where, [], left_out=_unreadable(error))


def _job(document: Document, name: str, job: dict[str, Any], scope: _Scope) -> CiJob:
    steps = [as_dict(step) for step in as_list(job.get("steps"))]
    actions = [_action(step) for step in steps if holds(step.get("if"), scope.context)]
    for step in steps:
        inputs = as_dict(step.get("with"))
        if _action(step) == "actions/checkout" and "repository" not in inputs:
            scope = replace(scope, checked_out_in=expand(inputs.get("path"), scope.context) or ".")
    left_out = ""
    if "environment" in job:
        left_out = "it deploys"
    elif expand(job.get("continue-on-error"), scope.context) == "true":
        left_out = "CI lets it fail"
    services = [*as_dict(job.get("services")), *filter(None, map(service_of, actions))]
    found = list(_steps(document, ("jobs", name, "steps"), steps, scope))
    return CiJob(name, source(document, "jobs", name), found, "", services, left_out)


def _steps(
    document: Document, keys: tuple[str, ...], steps: list[Any], outer: _Scope
) -> Iterator[Step]:
    for number, step in enumerate(map(as_dict, steps)):
        scope = outer.enter(step)
        if not holds(step.get("if"), scope.context):
            continue
        where = source(document, *keys, number, "run" if "run" in step else "uses")
        action = _action(step)
        if action.startswith("./"):
            yield from _composite_action(step, where, scope)
            continue
        inputs = {k: expand(v, scope.context) for k, v in as_dict(step.get("with")).items()}
        if script := expand(step.get("run"), scope.context) or command_of(action, inputs):
            folder = step.get("working-directory") or scope.folder
            if action:  # which `defaults` do not apply to
                folder = inputs.get("working-directory", ".")
            env = {k[4:]: v for k, v in scope.context.items() if k.startswith("env.")}
            why = _why_left_out(step, steps, scope.context)
            earlier = [as_dict(s) for s in steps[:number]]
            actions = [_action(s) for s in earlier if holds(s.get("if"), scope.context)]
            if "actions/download-artifact" in actions:
                why = "it needs the files of another job"
            elif _has_second_checkout(earlier):
                why = "it needs a second checkout"
            folder, name = _in_checkout(folder, scope), as_text(step.get("name"))
            yield Step(script, where, folder, as_env(env), why, name)
        elif _CHECKING_ACTION.search(action) and not re.search("setup|report|result", action):
            yield Step(action, where, left_out="an action whose command is not known")


def _has_second_checkout(steps: list[dict[str, Any]]) -> bool:
    """Another repository or the PR's base is checked out, in a folder of its own."""
    checkouts = (as_dict(s.get("with")) for s in steps if _action(s) == "actions/checkout")
    return any(
        "path" in inputs and ("repository" in inputs or "base" in as_text(inputs.get("ref")))
        for inputs in checkouts
    )


def _composite_action(step: dict[str, Any], where: str, scope: _Scope) -> Iterator[Step]:
    folder = posixpath.normpath(step["uses"])
    file = f"{folder}/action.yaml"
    try:
        exists = os.path.exists(scope.checkout / file)
        document, inner = scope.call(file if exists else f"{folder}/action.yml", step)
    except BadInput as error:
        yield Step(folder, where, left_out=_unreadable(error))
        return
    steps = as_list(as_dict(as_dict(document.data).get("runs")).get("steps"))
    yield from _steps(document, ("runs", "steps"), steps, inner)


def _why_left_out(step: dict[str, Any], steps: list[Any], context: Context) -> str:
    if any(SECRET in expand(value, context) for value in as_dict(step.get("env")).values()):
        return "it needs a secret"
    if re.match(r"python|node|cmd|perl|ruby|Rscript|julia", as_text(step.get("shell"))):
        return "it is not a shell script"
    read_later = f"steps.{step.get('id')}.outcome" in str(steps)
    if expand(step.get("continue-on-error"), context) == "true" and not read_later:
        return "CI lets it fail"
    return ""


def _in_checkout(folder: object, scope: _Scope) -> str:
    path, root = (
        expand(name, scope.context).replace(WORKTREE, ".") or "."
        for name in (folder, scope.checked_out_in)
    )
    return path if path.startswith("/") else posixpath.relpath(path, root)


def _action(step: dict[str, Any]) -> str:
    """Forgejo names an action by its URL."""
    return re.sub(r"^https?://[^/]+/|@.*", "", as_text(step.get("uses"))).lower()


def _unreadable(error: BadInput) -> str:
    problem = error.problems[-1]
    return f"{problem.file}: {problem.message}"
