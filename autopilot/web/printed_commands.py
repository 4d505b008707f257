"""Adds `-C` to the commands in a piece of a page."""

import re
from pathlib import Path

from markupsafe import Markup, escape

from autopilot.runs.printed_commands import for_repository

_NOT_PROSE = re.compile(r"(<pre\b.*?</pre>|<[^>]*>)", re.DOTALL)  # diffs, output and tags


def html_for_repository(html: str, checkout: Path | None) -> Markup:
    if not checkout:
        return Markup(html)
    parts = _NOT_PROSE.split(str(html))
    parts[::2] = (escape(for_repository(Markup(text).unescape(), checkout)) for text in parts[::2])
    return Markup("".join(parts))
