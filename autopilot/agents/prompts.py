"""Fills the templates in references/prompts. A value is inserted once, and stays text."""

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
    return environment


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.md").render(values).strip() + "\n"
