"""Sorts the error with which an agent answers a request.

ACP has codes for a login, a quota and an overload. Most agents send "Internal error" all the same,
with their provider's status or words somewhere in it.
"""

import json
import re
from contextlib import suppress
from datetime import datetime

from autopilot.agents.adapter import ErrorClass, ProviderError, classify_status
from autopilot.agents.json_extract import Json, amount, json_object, text_at
from autopilot.agents.refusals import is_refusal, refusal

_CODES: dict[int, ErrorClass] = {-32000: "refused", -32003: "limit", -32004: "limit"}
_STATUS = re.compile(r'(?:^|"|error:? |status\w*\W{1,4}|HTTP )([45]\d\d)\b(?![.,]\d)', re.I)


def _any_of(*phrases: str) -> re.Pattern[str]:
    """Words may also be joined, as in `rate_limit` or `usageLimitExceeded`."""
    return re.compile("|".join(phrases).replace(" ", "[ _-]?"), re.IGNORECASE)


# These outrank a status: no credit may come as 429, and a usage limit as 402.
_CERTAIN: dict[ErrorClass, re.Pattern[str]] = {
    "crashed": _any_of(
        "context (overflow|window|length)", "prompt is too long", "input token count"
    ),
    "refused": _any_of(
        "credit balance",
        "insufficient (quota|balance|credit|funds)",
        "out of credit",
    ),
    "limit": _any_of("(usage|rate|session|weekly) limit", "hit your limit"),
}
_WITHOUT_STATUS: dict[ErrorClass, re.Pattern[str]] = {
    "refused": _any_of(
        "(invalid|incorrect|missing) (x )?api key",
        "token (has )?(expired|been revoked)",
        "authentication (failed|error|required)",
        "unauthori[sz]ed|unauthenticated|not logged in|provider auth|payment required",
    ),
    "limit": _any_of(
        "quota|resource exhausted|too many requests|overloaded",
        "service unavailable|bad gateway|internal server error",
        "connection (error|refused)|fetch failed|(unable to|cannot) connect|request timed out",
        "ECONNRE|ENOTFOUND|ETIMEDOUT",
    ),
}


def classify(error: Json) -> ProviderError:
    code = error.get("code")
    known = _CODES.get(code) if isinstance(code, int) else None
    outcome = known or _from_words(error)
    if outcome == "refused" and is_refusal(_detail(error)):
        return refusal(_detail(error))  # a spending cap may say when it ends
    return ProviderError(outcome, _detail(error), _reset_time(error))


def _from_words(error: Json) -> ErrorClass:
    words = f"{text_at(error, 'message')} {json.dumps(error.get('data'))}"
    if is_refusal(words):
        return "refused"
    written = _STATUS.search(words)
    status = amount(error.get("code")) or (int(written[1]) if written else None)
    by_status = classify_status(status if status and status < 600 else None)
    return (
        _first_match(_CERTAIN, words)
        or (by_status if by_status != "crashed" else None)
        or _first_match(_WITHOUT_STATUS, words)
        or "crashed"
    )


def _first_match(patterns: dict[ErrorClass, re.Pattern[str]], words: str) -> ErrorClass | None:
    return next((outcome for outcome, pattern in patterns.items() if pattern.search(words)), None)


def _detail(error: Json) -> str:
    message = text_at(error, "message")
    message = text_at(json_object(message), "error", "message") or message  # a provider's body
    more = (text_at(error, "data", *path) for path in ((), ("details",), ("message",)))
    said = [re.sub(r"^Internal error(: |$)", "", message), next(filter(None, more), "")]
    return ": ".join(dict.fromkeys(filter(None, said))) or f"error {error.get('code')}"


def _reset_time(error: Json) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text_at(error, "data", "resetsAt")).timestamp()
    return None
