"""Whether the review bot that gates a PR has reviewed it, or has said that it will not."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from autopilot.core.base import Sha
from autopilot.core.settings import BotSettings
from autopilot.forges.feedback import Feedback
from autopilot.gates.feedback import is_by, listed_items, visible_text

Answer = Literal["answered", "rate_limited", "skipped"]

_NAMED_COMMIT = re.compile(
    r"""(?: reviewed[ ]commit (?:[^\n]{0,300}?/commit/|\W+) | for[ ]commit\W+
          | between[ ][0-9a-f]{7,40}[ ]and[ ] | \|[ ]`(?=[0-9a-f]+`[ ]\|) ) ([0-9a-f]{7,40})\b""",
    re.VERBOSE,
)
# How a notice that the bot's settings do not list may open.
_TROUBLE = re.compile(
    r"""\[!(?:warning|caution)\] | \b(?:trial|credits?|quota|billing|subscription|sunset|disabled
    | paused|skipp\w+|failed|unable|can(?:no|')t|could[ ]?n[o']t(?![ ]find)|went[ ]wrong|an[ ]error
    | limit[ ]reached|try[ ]again)\b""",
    re.VERBOSE,
)
_FRAMED = re.compile(r"^(?:>|#|<!--).*", re.MULTILINE)


def gate_answer(
    feedback: Iterable[Feedback], bot: BotSettings, heads: Collection[Sha], asked_at: float
) -> Answer | None:
    """About this very patch. The bot's findings are counted separately."""
    answers = [_answer(item, bot, heads, asked_at) for item in feedback if is_by(item, bot)]
    return "answered" if "answered" in answers else next(filter(None, reversed(answers)), None)


def _answer(
    item: Feedback, bot: BotSettings, heads: Collection[Sha], asked_at: float
) -> Answer | None:
    if item.reply or not (item.text.strip() or item.verdict):
        return None
    if item.channel == "inline":
        return "answered" if item.commit in heads else None
    text = item.text.lower().replace("’", "'")
    recent = max(item.at, item.edited_at) >= asked_at
    has_items = bool(listed_items(item, bot))
    clean = _position(bot.clean, text)
    shown = visible_text(item).lower().replace("’", "'")
    first_line = shown.partition("\n")[0]
    # Further down, a summary may use a notice's words to say what the PR does.
    notice = "\n".join([shown[:1000] if clean is None else first_line, *_FRAMED.findall(text)])

    # A notice outranks a clean signal, which may be left over from the comment's last version.
    if not (has_items and item.channel == "review"):
        if _position(bot.pending, notice) is not None:
            return None
        unasked = not bot.trigger and item.commit in heads  # it may have been quicker than we were
        if _position(bot.rate_limited, notice) is not None:
            return "rate_limited" if recent or unasked else None
        if _position(bot.skipped, notice) is not None:
            return "skipped" if recent or unasked else None

    says_done = clean is not None or has_items or item.verdict
    if not says_done and (item.channel == "conversation" or _TROUBLE.search(first_line)):
        return None
    if commit := _commit_named(text, near=clean or 0) or item.commit:
        return "answered" if any(head.startswith(commit) for head in heads) else None
    # An edit may leave old items in place, so those alone do not make it a verdict.
    return "answered" if item.at >= asked_at or (recent and clean is not None) else None


def _position(phrases: Iterable[str], text: str) -> int | None:
    return min((text.index(each) for each in map(str.lower, phrases) if each in text), default=None)


def _commit_named(text: str, *, near: int) -> str | None:
    """The first after that position, else the last. One comment may tell of several reviews."""
    named = list(_NAMED_COMMIT.finditer(text))
    return (
        next((found[1] for found in named if found.end() > near), named[-1][1]) if named else None
    )
