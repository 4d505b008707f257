"""What Codex's error messages mean. Its events hold a message and nothing else."""

import re
from collections.abc import Sequence
from datetime import datetime

from autopilot.agents.adapter import ErrorClass, ProviderError, classify_status
from autopilot.agents.json_extract import Json, amount, dig, total
from autopilot.agents.refusals import is_refusal, refusal

_USAGE_LIMIT = re.compile(r"hit your usage limit")
_TOO_LONG = re.compile(
    r"context[ _](window|length)|status 413|Request too large|rollout token budget", re.IGNORECASE
)
_STATUS = re.compile(r"(?:unexpected status|last status:|\(status|refresh token:) (\d{3})")
_REFUSED = re.compile(
    r"Quota exceeded|^Missing environment variable|(sign|log)(ing)? in again|upgrade to Plus:"
    r"|out of credits|rollout token budget|refresh token: 400"
    r'|"(billing_\w+|insufficient_quota|\w+_(spend|usage)_limit_exceeded)"'
)
_LIMIT = re.compile(
    r"[Rr]ate limit|high demand|capacity|overloaded|waiting for network|Connection failed"
    r"|stream disconnected(?!.*Incomplete response)|timed out|error sending request"
    r"|Error while reading the server response"
)
_TRY_AGAIN = re.compile(r"again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+):(\d\d) ([AP])M")


def classify(message: str) -> ProviderError:
    if _USAGE_LIMIT.search(message):  # an advertisement may follow
        return ProviderError("limit", message)
    if is_refusal(message) or _REFUSED.search(message):
        return refusal(message)
    return ProviderError(_limit_or_crash(message), message)


def _limit_or_crash(message: str) -> ErrorClass:
    if too_long(message):  # it may come wrapped in the words of an outage
        return "crashed"
    if status := _STATUS.search(message):
        return classify_status(int(status[1]))
    return "limit" if _LIMIT.search(message) else "crashed"


def too_long(message: str) -> bool:
    """Whether resuming the conversation would only meet this error again."""
    return bool(_TOO_LONG.search(message))


def reset_time(message: str, counts: Sequence[Json], when: float) -> float | None:
    """Only a usage limit has one. An account that runs on credits has a full window all week."""
    if not _USAGE_LIMIT.search(message):
        return None
    windows = [
        dig(count, "rate_limits", w) for count in counts[-1:] for w in ("primary", "secondary")
    ]
    resets = (amount(dig(w, "resets_at")) for w in windows if total(w, "used_percent") >= 100)
    return max(filter(None, resets), default=None) or _stated_time(message, when)


def _stated_time(message: str, when: float) -> float | None:
    """It gives local time, cut to the minute, and no date if that is the day of the error."""
    if not (stated := _TRY_AGAIN.search(message)):
        return None
    date, year, hour, minute, half = stated.groups()
    day = datetime.strptime(f"{date} {year}", "%b %d %Y") if date else datetime.fromtimestamp(when)
    hour = int(hour) % 12 + (12 if half == "P" else 0)
    return datetime(day.year, day.month, day.day, hour, int(minute)).timestamp() + 60
