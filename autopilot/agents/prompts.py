"""Fills the templates in references/prompts. A value is inserted once, and stays text."""

import json
from functools import cache

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from autopilot.core.text import fenced
from autopilot.storage.state_paths import shipped


@cache
def _templates() -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(shipped("references/prompts")),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["fenced"] = fenced
    environment.filters["compact_schema"] = _compact_schema
    return environment


def _compact_schema(schema: str) -> str:
    """Without the titles, which only repeat the names. A property called `title` is no string."""

    def untitled(part: dict[str, object]) -> dict[str, object]:
        return {k: v for k, v in part.items() if not (k == "title" and isinstance(v, str))}

    return json.dumps(json.loads(schema, object_hook=untitled), separators=(",", ":"))


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.md").render(values).strip() + "\n"
