"""Times as people type them."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from autopilot.core.base import parse_duration
from autopilot.core.problems import BadInput

_LONGEST = 100  # characters; dateparser is slow on prose
_EXAMPLES = 'Write it like 2am, "tomorrow 01:30", "in 2h" or 2030-03-29T02:00'
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_CLOCK = re.compile(r"(?:at\s+)?(\d\d?(:\d\d){1,2}|\d\d?(:\d\d)?\s*[ap]\.?m\.?|noon|midnight)")
_TONIGHT = re.compile(r"\s*\btonight\b\s*")  # tonight's 2am is on tomorrow's date
_UNIT = re.compile(r"(?<=\d)\s*(?:(h)(?:ou)?r|(m)in(?:ute)?|(s)ec(?:ond)?)s?\b")
# A month, an hour or a minute that does not exist, or a stray letter. dateparser would guess.
_IMPOSSIBLE = re.compile(
    r"^\d{4}-(1[3-9]|[2-9]\d)|(?<![\d:])(2[4-9]|[3-9]\d):|:[6-9]\d"
    r"|(?<![\d:])(1[3-9]|[2-9]\d)\s*[ap]m|^\D{,2}$"
)


def find_zone(name: str | None) -> tzinfo:
    """This machine's zone, unless one is named."""
    if name is None:
        from tzlocal import get_localzone

        try:
            return get_localzone()
        except (KeyError, ValueError):
            setting = os.environ.get("TZ", "")
            fix = "Set TZ to a name like Europe/Berlin"
            raise BadInput(f"this machine's time zone {setting!r} is unknown. {fix}") from None
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    from difflib import get_close_matches

    names = {key.lower().rpartition("/")[2]: key for key in sorted(available_timezones())}
    close = get_close_matches(name.lower().rpartition("/")[2][:_LONGEST], names, 1, 0.75)
    hint = f"Did you mean {names[close[0]]}?" if close else "Give a name like Europe/Berlin or UTC"
    raise BadInput(f"there is no time zone {name!r}. {hint}")


def parse_when(text: str, tz: str | None = None, *, now: datetime | None = None) -> datetime:
    """A moment in the future. A time of day alone is the next one."""
    now = now or datetime.now(UTC)
    moment = _parse(text, tz, now)
    if moment.timestamp() <= now.timestamp():
        raise BadInput(f"{text!r} is in the past: {show_time(moment)}. Give a later time")
    return moment


def parse_deadline(text: str, tz: str | None, due: str | None) -> float:
    """A schedule's counts from its due time, so a late start may find that it has passed."""
    moment = _parse(text, tz, datetime.fromisoformat(due)) if due else parse_when(text, tz)
    return moment.timestamp()


def seconds_in(text: str) -> float | None:
    """In a duration like `8h` or `in 90 minutes`. None for any other text."""
    with suppress(ValueError):
        words = _UNIT.sub(r"\1\2\3", text.strip().lower().removeprefix("in "))
        return 1 if words == "now" else parse_duration(words)
    return None


def _parse(text: str, tz: str | None, now: datetime) -> datetime:
    zone = find_zone(tz)
    with suppress(OverflowError, ValueError):
        if len(text) <= _LONGEST and (moment := _read(text.strip(), now.astimezone(zone))):
            # By way of UTC, so that a time which the clocks skip becomes one that exists.
            return moment.astimezone(UTC).astimezone(zone)
    raise BadInput(f"{text[:_LONGEST]!r} is not a time. {_EXAMPLES}")


def show_time(moment: datetime) -> str:
    return f"{moment:%a %Y-%m-%d %H:%M}{f':{moment:%S}' if moment.second else ''} {moment:%Z}"


def _read(text: str, now: datetime) -> datetime | None:
    if re.fullmatch(r"(in )?\d+(\.\d+)?", text):  # an hour, a day or a number of seconds?
        return None
    with suppress(ValueError):
        return _with_zone(datetime.fromisoformat(text), now)
    if (seconds := seconds_in(text)) is not None:  # elapsed time, whatever the clocks do meanwhile
        return now.astimezone(UTC) + timedelta(seconds=seconds)
    text = text.lower()
    if _IMPOSSIBLE.search(text):
        return None
    day, _, rest = text.partition(" ")
    # dateparser takes "friday 11pm", said on a Friday morning, for the week after.
    weekly = len(day) >= 3 and _WEEKDAYS[now.weekday()].startswith(day)
    if clock := _CLOCK.fullmatch(rest if weekly else _TONIGHT.sub("", text)):
        today = _natural_language(f"today {clock[1]}", now)
        return today if today is None or today > now else today + timedelta(7 if weekly else 1)
    return _natural_language(text, now)


def _natural_language(text: str, now: datetime) -> datetime | None:
    import dateparser

    moment = dateparser.parse(
        text,
        languages=["en"],
        settings={"RELATIVE_BASE": now.replace(tzinfo=None), "PREFER_DATES_FROM": "future"},
    )
    return moment and _with_zone(moment, now)


def _with_zone(moment: datetime, now: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=now.tzinfo, fold=now.fold)
