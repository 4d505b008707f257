"""Sums up a commit's checks as one CI state. Having no checks yet does not count as passing."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from autopilot.core.base import show_duration
from autopilot.core.settings import CiSettings
from autopilot.forges.forge import OWN_STATUS_PREFIX, Check, Rules


@dataclass(frozen=True)
class Green:
    checks: frozenset[Check]


@dataclass(frozen=True)
class Red:
    failed: tuple[Check, ...]


@dataclass(frozen=True)
class Pending:
    on: str


@dataclass(frozen=True)
class Absent:
    """No check appeared within the grace period, and none is required."""


@dataclass(frozen=True)
class Stalled:
    """Waiting longer will not help."""

    reason: str


CiState = Green | Red | Pending | Absent | Stalled

NOT_STARTED = Pending("CI to start")


def assess(
    checks: Sequence[Check], rules: Rules, settings: CiSettings, *, age: float, waited: float = 0
) -> CiState:
    """`age` is how long CI has had to start; `waited`, how long this attempt has been awaited."""
    checks = that_count(checks, rules, settings)
    required = {name for name in rules.required_checks if not name.startswith(OWN_STATUS_PREFIX)}
    if failed := tuple(check for check in checks if check.result == "failed"):
        return Red(failed)
    if held := next((check for check in checks if check.held), None):
        return Stalled(f"{held.name}: {held.detail}")

    awaited = {check.name for check in checks if check.result == "pending"}
    awaited |= required - {check.name for check in checks}
    if not awaited and (checks or settings.expected is False):
        return Green(frozenset(checks))
    if not awaited and settings.expected == "auto":
        return Absent() if age >= settings.grace else NOT_STARTED
    on = f"CI ({', '.join(sorted(awaited))})" if awaited else NOT_STARTED.on
    if waited >= settings.timeout:
        return Stalled(f"waited ci.timeout ({show_duration(settings.timeout)}) for {on}")
    return Pending(on)


def that_count(checks: Sequence[Check], rules: Rules, settings: CiSettings) -> list[Check]:
    """The others neither hold a PR back nor show that CI has run."""
    return [
        check
        for check in checks
        if not check.name.startswith(OWN_STATUS_PREFIX)
        and (
            check.name in rules.required_checks or not (check.optional or _ignored(check, settings))
        )
    ]


def allowed_failures(checks: Sequence[Check], settings: CiSettings) -> list[str]:
    """The names of failed jobs that their workflow lets fail, for the report."""
    failed = (check for check in checks if check.optional and check.result == "failed")
    return sorted({check.name for check in failed if not _ignored(check, settings)})


def _ignored(check: Check, settings: CiSettings) -> bool:
    names = [check.name, *([f"{check.workflow} / {check.name}"] if check.workflow else [])]
    return any(_matches(glob, name) for glob in settings.ignore for name in names)


def _matches(glob: str, name: str) -> bool:
    """Only `*` and `?` are special, since the names of checks hold brackets."""
    return fnmatchcase(name.lower(), glob.lower().replace("[", "[[]"))
