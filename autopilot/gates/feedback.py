"""Turns comments and reviews on the forge into findings, and drops those of untrusted authors."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from autopilot.core.base import Sha
from autopilot.core.findings import Finding, Severity
from autopilot.core.settings import BotSettings
from autopilot.core.text import printable
from autopilot.forges.feedback import Feedback

_HIDDEN = re.compile(r"<!--.*?-->", re.DOTALL)
_PRAISE = re.compile(
    r"([^\w?👎❌🛑⛔🚫]|lgtm|looks good( to me)?|thanks?( you)?|nice|ship it|(?<=\+)1)*+", re.I
)
_BLOCKER = re.compile(r"\bP[01]\b|\bcritical\b", re.IGNORECASE)
_MINOR = re.compile(r"\bP3\b|\bnit(pick)?\b|!\[low\]|\W\s*(minor|trivial)_|^\W*minor\b", re.I)
_NAMED_COMMIT = re.compile(r"reviewed commit\W+([0-9a-f]{7,40})", re.IGNORECASE)


def findings_in(feedback: Sequence[Feedback], bots: Mapping[str, BotSettings]) -> list[Finding]:
    """The requests of people with write access and of the selected bots."""
    findings, verdicts = [], latest_verdicts(feedback)
    for item in feedback:
        bot = next((bot for bot in bots.values() if _is_by(item, bot)), None)
        if not bot and (item.bot or not item.writer):
            continue
        if item.verdict and verdicts.get(item.author, item).verdict == "approved":
            continue  # whatever they objected to, they no longer do
        text = printable(_HIDDEN.sub("", item.text)).strip()
        if item.resolved or item.verdict == "dismissed" or _PRAISE.fullmatch(text):
            continue
        if bot:
            signals = (*bot.clean, *bot.rate_limited, *bot.ignore)
            if item.channel != "inline" and _says(item, signals):
                continue
        elif text in {bot.trigger for bot in bots.values()}:
            continue
        findings.append(
            Finding(
                severity="major" if item.verdict else _severity(text),
                file=item.file,
                line=item.line,
                text=text[:4000],
                by=item.author,
                source=item.id,
            )
        )
    return findings


def gate_answer(
    feedback: Iterable[Feedback], bot: BotSettings, heads: Collection[Sha], asked_at: float
) -> Literal["answered", "rate_limited"] | None:
    """Whether the bot has reviewed this very patch. Its findings are counted separately."""
    answer: Literal["answered", "rate_limited"] | None = None
    for item in feedback:
        if not _is_by(item, bot):
            continue
        named = _NAMED_COMMIT.search(item.text)
        commit = named[1] if named else item.commit
        if item.channel != "inline" and _says(item, bot.rate_limited):
            answer = answer or ("rate_limited" if item.at >= asked_at else None)
            continue
        about_this = any(h.startswith(commit) for h in heads) if commit else item.at >= asked_at
        if about_this and (item.channel != "conversation" or _says(item, bot.clean)):
            answer = "answered"
    return answer


def latest_verdicts(feedback: Iterable[Feedback]) -> dict[str, Feedback]:
    """Each writer's last decisive review. A mere comment clears no objection."""
    return {item.author: item for item in feedback if item.verdict and item.writer and not item.bot}


def approvals_lacking(
    feedback: Sequence[Feedback], needed: int, heads: Collection[Sha]
) -> str | None:
    """What people on the forge must still do. An approval of other work does not count."""
    verdicts = latest_verdicts(feedback)
    if objectors := sorted(
        a for a, item in verdicts.items() if item.verdict == "changes_requested"
    ):
        return f"{', '.join(objectors)} requested changes, and must approve or dismiss that review"
    given = sum(item.verdict == "approved" and item.commit in heads for item in verdicts.values())
    return f"it has {given} of {needed} required approvals on the forge" if given < needed else None


def _is_by(item: Feedback, bot: BotSettings) -> bool:
    # Anyone may register a bot's name as their own, so the account's type or access must agree.
    login = bot.login.removesuffix("[bot]").lower()
    return item.author.lower() == login and (item.bot or item.writer)


def _says(item: Feedback, phrases: Iterable[str]) -> bool:
    text = item.text.lower().replace("’", "'")
    return any(phrase.lower() in text for phrase in phrases)


def _severity(text: str) -> Severity:
    opening = text[:200]  # where the tags are; further on, the same words are just words
    return "blocker" if _BLOCKER.search(opening) else "minor" if _MINOR.search(opening) else "major"
