"""Who may use the dashboard. Any page in the user's browser can send requests to loopback."""

import secrets
from dataclasses import dataclass

_LOOPBACK = ("127.0.0.1", "localhost")


@dataclass(frozen=True)
class Refusal:
    status: int
    text: str


def refusal(token: str, *, given: str, host: str, origin: str | None) -> Refusal | None:
    """The token travels in each URL, since a cookie would also go to every other local port."""
    # Any port will do, so that a forwarded one works. A rebound name gives itself away.
    name, _, port = host.partition(":")
    if name not in _LOOPBACK or (port and not port.isdecimal()):
        return Refusal(403, "The dashboard answers only to 127.0.0.1 and localhost.")
    if origin not in (None, f"http://{host}"):
        return Refusal(403, "The dashboard takes no requests from other sites.")
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return Refusal(401, "Open the whole address that `autopilot ui` printed, with its token.")
    return None
