"""Tells by a provider's words that only a person can help, whatever HTTP status came with them."""

import re

_SPENDING_CAP = re.compile(
    r"your (specified )?(workspace )?API usage limits|out of extra usage"  # Anthropic, mostly 400
    r"|\bspend(ing)?[ _](cap|limit)|credits are depleted"  # Google's comes as 429
    r"|billing[ _]hard[ _]limit",  # OpenAI
    re.IGNORECASE,
)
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
