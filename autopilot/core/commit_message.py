"""The text of a commit: its trailers, and the forms to try when a git hook refuses it."""

import re
import textwrap
from collections.abc import Iterable

WIDTH = 72
TRAILER_LINE = r"[A-Za-z0-9][A-Za-z0-9 -]*: +\S[^\n]*"


def with_trailers(message: str, trailers: Iterable[str]) -> str:
    """They join the trailers that end the message, if any do."""
    text = message.rstrip()
    if not (added := [each for each in dict.fromkeys(trailers) if each not in text.split("\n")]):
        return f"{text}\n"
    body, _, last = text.rpartition("\n\n")
    joins = body and all(re.fullmatch(TRAILER_LINE, line) for line in last.split("\n"))
    return "\n".join([text, *([] if joins else [""]), *added, ""])


def tidied(message: str) -> str:
    """As `git commit -m` leaves it, less any trailer that a hook has added a second time."""
    lines: list[str] = []
    for line in map(str.rstrip, message.split("\n")):
        if not (line in lines and re.fullmatch(TRAILER_LINE, line)):
            lines.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n") + "\n"


def bodies(body: str) -> list[str]:
    """The best first: as it is, with long paths and URLs broken, and then none at all."""
    return list(dict.fromkeys([body, broken_lines(body), ""]))


def broken_lines(body: str) -> str:
    return "\n".join(
        textwrap.fill(line, WIDTH, break_on_hyphens=False) for line in body.split("\n")
    )


def subjects(subject: str) -> list[str]:
    """For a subject that nobody wrote as one: as it is, and then as a Conventional Commit."""
    return [subject, f"chore: {subject[:1].lower()}{subject[1:]}"[:WIDTH].rstrip(" .…")]
