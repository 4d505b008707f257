"""A hand-off as the body of a commit, where a forge and a later run must take it for plain text."""

import re
import textwrap
from collections.abc import Sequence

from autopilot.core.commit_message import WIDTH
from autopilot.core.handoff import Handoff, Revision
from autopilot.core.plan import TRAILER
from autopilot.core.text import one_line
from autopilot.forges.text import defuse

_TRAILER = re.compile(re.escape(TRAILER), re.IGNORECASE)
_SKIP_CI = re.compile(r"\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]", re.IGNORECASE)
_DIVIDER = re.compile(r"^(?=---)", re.MULTILINE)  # git looks for no trailer below one


def commit_body(handoff: Handoff | None, revisions: Sequence[Revision], cause: str = "") -> str:
    """Empty if the agents said nothing. `cause` is for the commit of one repair."""
    handoff = handoff or Handoff()
    lists = {
        "Deviations from the spec:": handoff.deviations,
        "Left undone:": handoff.left_undone,
        "Repairs:": [str(revision) for revision in revisions if revision.summary],
    }
    paragraphs = [_wrapped(handoff.summary)] if handoff.summary else []
    paragraphs += [_wrapped(f"Why this was needed: {one_line(cause, 400)}")] if cause else []
    paragraphs += [
        "\n".join([heading, *(_wrapped(item, bullet="- ") for item in items)])
        for heading, items in lists.items()
        if items
    ]
    return _DIVIDER.sub(" ", defuse("\n\n".join(paragraphs)))


def _wrapped(text: str, bullet: str = "") -> str:
    text = _SKIP_CI.sub(r"(\1)", _TRAILER.sub(TRAILER.replace("-", " "), defuse(text)))
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,  # a path or a URL stays whole
        break_on_hyphens=False,
    )
