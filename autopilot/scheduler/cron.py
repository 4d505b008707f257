"""Cron expressions, read as cron reads them."""

from collections.abc import Iterator
from datetime import UTC, datetime, tzinfo

from cronsim import CronSim, CronSimError

from autopilot.core.problems import BadInput

_ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = 'Write minute, hour, day, month and weekday in quotes, like "0 2 * * 1-5", or @daily'


def times_after(expression: str, moment: datetime, zone: tzinfo) -> Iterator[datetime]:
    times = CronSim(_fields(expression), moment.astimezone(zone))
    # In the hour that is repeated when DST ends, cronsim may offer a time that has passed.
    return (time for time in times if time.astimezone(UTC) > moment)


def first_time(expression: str, now: datetime, zone: tzinfo) -> datetime:
    """Raises BadInput for an expression that is wrong or never comes due."""
    if (count := len(_fields(expression).split())) != 5:
        cause = "no such alias" if expression.startswith("@") else f"it needs 5 fields, not {count}"
        raise BadInput(f"{expression!r} is not a cron expression: {cause}. {_FORM}")
    try:
        first = next(times_after(expression, now, zone), None)
    except (CronSimError, ValueError) as error:
        cause = str(error).lower()
        raise BadInput(f"{expression!r} is not a cron expression: {cause}. {_FORM}") from None
    if first is None:
        raise BadInput(f"{expression!r} never comes due. {_FORM}")
    return first


def in_words(expression: str) -> str:
    words = CronSim(_fields(expression), datetime.now(UTC)).explain()
    return words[0].lower() + words[1:]


def _fields(expression: str) -> str:
    return _ALIASES.get(expression.strip().lower(), expression)
