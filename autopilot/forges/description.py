"""Brings autopilot's text in a PR's description up to date, and keeps what anybody else wrote.

The text ends with a hidden marker that holds a short digest of each of its lines. That is the base
of a three-way merge, so no state is needed, on this machine or another.
"""

import base64
import hashlib
import re
from collections import defaultdict
from difflib import SequenceMatcher

from autopilot.forges.text import BODY_LIMIT, as_body, fit

SIGNATURE = "made by autopilot."

_MAX_CHARACTERS = 48_000  # the rest is for the marker, and for people
_MAX_LINES = 1_500
_DIGEST = 4  # characters
_MARKER_START = "<!-- autopilot-lines"
_MARKER = re.compile(rf"{_MARKER_START} ([A-Za-z0-9+/]*) -->")
_SIGNED = rf"^`[^`\n]+` of the (?:plan|playbook) .*, {re.escape(SIGNATURE)}"
# As releases before the marker wrote it.
_OLD_FIRST_LINE = re.compile(rf"{_SIGNED}(?=(?s:.*)^## Spec\s+^```)", re.M)
_OLD_CRITERION = re.compile(r"^- (\[x\] `.*`: passed|\[ \] `.*`: (open|waits for a person))$")
_OLD_BLOCK = re.compile(
    r"^## (?:Spec|What changed, as its agents report it)\n\n(`{3,})\n(.*?)\n\1$", re.M | re.S
)


def is_by_autopilot(description: str) -> bool:
    """By its text alone, which anybody can type."""
    return bool(_MARKER.search(description) or re.search(_SIGNED, description, re.M))


def marked(text: str) -> str:
    """The description of a new PR."""
    text = text.replace(_MARKER_START, _MARKER_START.replace(" ", "\u200b"))
    text = as_body(text, _MAX_CHARACTERS).strip()
    while text.count("\n") > _MAX_LINES:
        text = fit(text, len("\n".join(text.split("\n")[: _MAX_LINES - 5])))
    lines = [*text.split("\n"), ""]
    return "\n".join([*lines, _marker([_digest(line) for line in lines])])


def updated(present: str, text: str) -> str:
    """With `text` for autopilot's lines. A description that is not autopilot's stays as it is."""
    if _MARKER.search(present):
        merged = _merged(present, marked(text))
    elif first_line := _OLD_FIRST_LINE.search(present):
        before, after = present[: first_line.start()], present[first_line.end() :]
        parts = (before, marked(text), _without_old_text(after, text))
        merged = "\n\n".join(filter(None, (part.strip("\r\n") for part in parts)))
    else:
        return present
    return merged if len(merged) <= BODY_LIMIT else present  # nobody's words are cut


def with_line(present: str, start: str, line: str) -> str:
    """With `line` for the last of autopilot's lines that starts so, unless somebody changed it."""
    lines, digests, line = present.split("\n"), _last_written(present), as_body(line)
    for number, old in reversed(list(enumerate(lines))):
        if old.startswith(start) and _digest(old) in digests and old.rstrip() != line:
            lines[number], digests[digests.index(_digest(old))] = line, _digest(line)
            changed = _MARKER.sub(_marker(digests), "\n".join(lines))
            return changed if len(changed) <= BODY_LIMIT else present
    return present


def _merged(present: str, wanted: str) -> str:
    """Each side's removals and additions count. A line that both changed is there twice."""
    *ours, marker = wanted.split("\n")
    base, theirs = _last_written(present), _MARKER.sub(marker, present).split("\n")
    if base == [_digest(line) for line in ours]:
        return present
    # The marker is a line like the others, so that what follows it stays there.
    base, ours = [*base, _digest(marker)], [*ours, marker]
    they_kept, they_added = _compare(base, theirs)
    we_kept, we_added = _compare(base, ours)
    lines: list[str] = []
    for place in range(len(base) + 1):
        # Without the lines around them, those of a code block would be read as Markdown.
        around = [n for n in we_kept if n < place][-1:] + [n for n in we_kept if n >= place][:1]
        new = we_added[place] if place == 0 or any(n in they_kept for n in around) else []
        # What they put before a line stays before the line that replaces it.
        replaced = place in they_kept and place not in we_kept
        lines += [*they_added[place], *new] if replaced else [*new, *they_added[place]]
        if place in they_kept and place in we_kept:
            lines.append(they_kept[place])
    return "\n".join(lines)


def _compare(base: list[str], lines: list[str]) -> tuple[dict[int, str], dict[int, list[str]]]:
    """By place in `base`: the lines that are still there, and the new ones that come before it."""
    kept, added = dict[int, str](), defaultdict[int, list[str]](list)
    matcher = SequenceMatcher(None, base, [_digest(line) for line in lines], autojunk=False)
    for action, start, end, first, last in matcher.get_opcodes():
        if action == "equal":
            kept.update(zip(range(start, end), lines[first:last], strict=True))
        else:
            added[start] += lines[first:last]
    return kept, added


def _without_old_text(description: str, text: str) -> str:
    """A block goes only if the new text says all that it does, since a person may have added."""
    said = _words(as_body(text))

    def unless_repeated(block: re.Match[str]) -> str:
        return "" if all(_words(line) in said for line in block[2].split("\n")) else block[0]

    lines = _OLD_BLOCK.sub(unless_repeated, description.replace("\r\n", "\n")).split("\n")
    left = [line for line in lines if line != "## Criteria" and not _OLD_CRITERION.match(line)]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(left))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text))


def _digest(line: str) -> str:
    """A web editor ends every line with a carriage return, which is no change."""
    digest = hashlib.sha256(line.rstrip().encode(errors="replace")).digest()
    return base64.b64encode(digest).decode()[:_DIGEST]


def _marker(digests: list[str]) -> str:
    return f"{_MARKER_START} {''.join(digests)} -->"


def _last_written(description: str) -> list[str]:
    joined = "".join(_MARKER.findall(description)[-1:])
    return [joined[n : n + _DIGEST] for n in range(0, len(joined), _DIGEST)]
