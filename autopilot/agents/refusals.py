"""Tells by a provider's words that an account cannot go on, whatever HTTP status came with them."""

import re
from datetime import datetime

from autopilot.agents.adapter import ProviderError

_SPENDING_CAP = re.compile(
    r"API usage limit|out of (extra usage|usage credits)"  # Anthropic, mostly 400
    r"|\bspend(ing)?[ _](cap|limit)|credits are depleted"  # Google's comes as 429
    r"|billing[ _]hard[ _]limit",  # OpenAI
    re.IGNORECASE,
)
_CAP_ENDS = re.compile(r"regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_BAD_LOGIN = re.compile(
    r"API[ _]key[ _](is )?(not valid|invalid|expired|missing)"  # from Google, as 400
    # These fail before any request reaches the model's API.
    r"|invalid_grant|invalid_rapt|token refresh failed"
    r"|could not load (the default )?credentials|GOOGLE_APPLICATION_CREDENTIALS"
    r"|AWS credential provider failed|SSO session",
    re.IGNORECASE,
)


def is_refusal(message: str) -> bool:
    """For a spending cap, or a login that is missing or has expired."""
    return bool(_SPENDING_CAP.search(message) or _BAD_LOGIN.search(message))


def refusal(message: str, ends: float | None = None) -> ProviderError:
    """A cap is only a limit if its end is known: from its words, or else as `ends`."""
    ends = _stated_end(message) or ends
    return ProviderError("limit" if ends else "refused", message, ends)


def _stated_end(message: str) -> float | None:
    found = _CAP_ENDS.search(message)
    try:
        return datetime.fromisoformat(f"{found[1]}T{found[2]}Z").timestamp() if found else None
    except ValueError:
        return None
