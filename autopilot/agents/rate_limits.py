"""Providers that are not to be asked for now. Shared by every run of the user."""

import time
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import user_folder

_MARGIN = 0.5  # past a known reset
_FIRST_BACK_OFF, _LAST_BACK_OFF = 60, 3600
_REFUSAL = 3600  # an unattended run tries a refused login again no sooner than this


class ProviderPause(Stored):
    version: int = 1
    until: float
    reason: str
    refused: bool = False  # only a person can end it
    strikes: int = 0  # limits in a row that gave no reset time in the future


def current(provider: str) -> ProviderPause | None:
    pause = _read(_file(provider))
    return pause if pause and pause.until > time.time() else None


def limited(provider: str, reason: str, retry_at: float | None) -> None:
    now, earlier = time.time(), _read(_file(provider))
    if retry_at is not None and retry_at > now:
        pause = ProviderPause(until=retry_at + _MARGIN, reason=reason)
    elif current(provider):
        return  # jobs that ran side by side met the same limit
    else:
        strikes = earlier.strikes if earlier else 0
        # A reset that has passed may be a race, or a wrong clock that will say so all night.
        first = _FIRST_BACK_OFF if retry_at is None else 1
        wait = min(first * 2**strikes, _LAST_BACK_OFF)
        pause = ProviderPause(until=now + wait, reason=reason, strikes=strikes + 1)
    write_atomically(_file(provider), pause.model_dump_json())


def refused(provider: str, reason: str) -> None:
    pause = ProviderPause(until=time.time() + _REFUSAL, reason=reason, refused=True)
    write_atomically(_file(provider), pause.model_dump_json())


def served(provider: str) -> None:
    """An answer came, so the next limit backs off from the start."""
    if not current(provider):
        _file(provider).unlink(missing_ok=True)


def clear_refused_logins() -> None:
    """A person is here, and may have logged in."""
    for file in (user_folder() / "pauses").glob("*.json"):
        if (pause := _read(file)) and pause.refused:
            file.unlink(missing_ok=True)


def _file(provider: str) -> Path:
    return user_folder() / "pauses" / f"{provider}.json"


def _read(file: Path) -> ProviderPause | None:
    try:
        return ProviderPause.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
