"""Reading autopilot.yaml."""

import os
from collections.abc import Iterator
from pathlib import Path

from autopilot.config.paths import branch_error, clean, inside, path_error
from autopilot.config.shared_files import shared_errors
from autopilot.config.validation_errors import Keys, quoted, suggest
from autopilot.config.yaml import Document, read_yaml, salvage
from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import Settings
from autopilot.storage.state_paths import SETTINGS

BARE_AGENTS = ("claude", "codex", "gemini", "opencode")  # need no entry under `agents`


def read_settings(checkout: Path, folder: Path | None = None) -> tuple[Settings, list[Problem]]:
    """With any warnings. `folder` holds the file, if the checkout does not. Raises BadInput."""
    if not os.path.lexists(file := (folder or checkout) / SETTINGS):
        if file.with_suffix(".yml").exists():  # ignoring it would merge with no `verify`
            raise BadInput(Problem(f"this file is not read; rename it {SETTINGS}", "autopilot.yml"))
        return Settings(), []
    document = read_yaml(file, SETTINGS)
    for keys, error in shared_errors(document.data):
        document.error(error, *keys)
    settings = document.validate(Settings) or salvage(Settings, document.data)
    for keys, error in (*_agent_errors(settings, document), *_path_errors(settings, checkout)):
        document.error(error, *keys)
    if settings.base is not None and (bad_base := branch_error(settings.base)):
        document.error(bad_base, "base")
    paths = {key: tuple(map(clean, getattr(settings, key))) for key in ("copied", "protected")}
    changed = {key: value for key, value in paths.items() if value != getattr(settings, key)}
    shared = {clean(path): rule.strip() for path, rule in settings.shared.items()}
    if shared != settings.shared:
        settings = settings.model_copy(update={"shared": shared})
    return settings.model_copy(update=changed), document.finish()


def _agent_errors(settings: Settings, document: Document) -> Iterator[tuple[Keys, str]]:
    # From the file itself, so that an agent with an error of its own still counts as declared.
    declared = document.data.get("agents") if isinstance(document.data, dict) else None
    known = [*(declared if isinstance(declared, dict) else ()), *BARE_AGENTS]
    uses: dict[Keys, str | None] = {
        ("subagents", name, "agent"): each.agent for name, each in settings.subagents.items()
    }
    for role, names in settings.roles.items():
        uses |= {("roles", role, n): name for n, name in enumerate(names)}
        if not names:
            yield ("roles", role), f"the role `{role}` has no agent; name one, or remove the line"
    for keys, name in uses.items():
        if name is not None and name not in known:
            yield keys, f"no agent {quoted(name)} is declared in `agents`; {suggest(name, known)}"


def _path_errors(settings: Settings, checkout: Path) -> Iterator[tuple[Keys, str]]:
    for key, paths in (("copy", settings.copied), ("protected", settings.protected)):
        for n, path in enumerate(paths):
            if error := path_error(path):
                yield (key, n), error
    for name, subagent in settings.subagents.items():
        if subagent.prompt is None:
            continue
        keys, file = ("subagents", name, "prompt"), inside(checkout, subagent.prompt)
        if file is None:
            yield keys, f"{quoted(subagent.prompt)} leaves the repository; move the file into it"
        elif not os.path.isfile(file):
            yield keys, f"there is no file {quoted(subagent.prompt)}; `prompt` names a file"
