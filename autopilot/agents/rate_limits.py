"""Pauses an account that is at a usage limit or whose login was refused, for all of a user's runs.

A damaged pause counts as none: the agent is asked, and pauses the account again if need be.
"""

import time
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.retry import backoff
from autopilot.storage.state_paths import user_folder
from autopilot.storage.stored_json import read_folder, read_stored, write_stored

_MARGIN = 0.5  # past a known reset
_FIRST_BACKOFF, _LONGEST_BACKOFF = 60, 3600
_REFUSAL_PAUSE = 3600  # an unattended run tries a refused login again no sooner than this
_LONG_PAUSE = 24 * 3600  # such as a weekly limit or a monthly spending cap


class ProviderPause(Stored):
    version: int = 1
    until: float
    reason: str
    refused: bool = False  # only a person can end it
    strikes: int = 0  # limits in a row that gave no reset time in the future


def current(provider: str) -> ProviderPause | None:
    pause = read_stored(_file(provider), ProviderPause)
    return pause if pause and pause.until > time.time() else None


def limited(provider: str, reason: str, retry_at: float | None) -> None:
    now, earlier = time.time(), read_stored(_file(provider), ProviderPause)
    if retry_at is not None and retry_at > now:
        pause = ProviderPause(until=retry_at + _MARGIN, reason=reason)
    elif current(provider):
        return  # jobs that ran side by side met the same limit
    else:
        strikes = earlier.strikes if earlier else 0
        # A reset that has passed may be a race, or a wrong clock that will say so all night.
        first = _FIRST_BACKOFF if retry_at is None else 1
        wait = backoff(strikes, first=first, longest=_LONGEST_BACKOFF)
        pause = ProviderPause(until=now + wait, reason=reason, strikes=strikes + 1)
    write_stored(_file(provider), pause)


def refused(provider: str, reason: str) -> None:
    pause = ProviderPause(until=time.time() + _REFUSAL_PAUSE, reason=reason, refused=True)
    write_stored(_file(provider), pause)


def answered(provider: str) -> None:
    """An answer came, so the next limit backs off from the start."""
    if not current(provider):
        _file(provider).unlink(missing_ok=True)


def clear_refused_logins() -> None:
    """A person is here, and may have logged in, or paid to lift a limit that has days to go."""
    for file, pause in read_folder(user_folder() / "pauses", ProviderPause).items():
        if pause.refused or pause.until > time.time() + _LONG_PAUSE:
            file.unlink(missing_ok=True)


def _file(provider: str) -> Path:
    return user_folder() / "pauses" / f"{provider}.json"
