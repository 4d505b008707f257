"""Cron expressions, and times as people type them."""

from datetime import datetime
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest

from autopilot.core.problems import BadInput
from autopilot.scheduler.cron import first_time, times_after
from autopilot.scheduler.time_parsing import find_zone, parse_when

NEW_YORK = ZoneInfo("America/New_York")  # in 2026, clocks change on 8 March and 1 November
FRIDAY = datetime.fromisoformat("2026-03-27T22:10+01:00")  # in Berlin, they change that Sunday


@pytest.mark.parametrize(
    ("expression", "after", "times"),
    [
        ("0 9 * * 0", "01-01T00:00-05:00", ["Sun 04 09:00 EST", "Sun 11 09:00 EST"]),
        ("0 9 * * 7", "01-01T00:00-05:00", ["Sun 04 09:00 EST", "Sun 11 09:00 EST"]),
        ("0 9 * * 1-5", "01-02T00:00-05:00", ["Fri 02 09:00 EST", "Mon 05 09:00 EST"]),
        ("0 9 13 * fri", "01-08T00:00-05:00", ["Fri 09 09:00 EST", "Tue 13 09:00 EST"]),
        ("@daily", "01-01T00:00+09:00", ["Thu 01 00:00 EST", "Fri 02 00:00 EST"]),
        ("@weekly", "01-01T00:00-05:00", ["Sun 04 00:00 EST", "Sun 11 00:00 EST"]),
        # Spring skips 02:30, and the run is not skipped with it.
        ("30 2 * * *", "03-07T12:00-05:00", ["Sun 08 03:00 EDT", "Mon 09 02:30 EDT"]),
        # Autumn has 01:30 twice, and the run comes once, wherever one asks from.
        ("30 1 * * *", "10-31T12:00-04:00", ["Sun 01 01:30 EDT", "Mon 02 01:30 EST"]),
        ("30 1 * * *", "11-01T01:31-04:00", ["Mon 02 01:30 EST"]),
        ("30 1 * * *", "11-01T01:10-05:00", ["Mon 02 01:30 EST"]),
        ("@hourly", "11-01T00:30-04:00", ["Sun 01 01:00 EDT", "Sun 01 01:00 EST"]),
    ],
)
def test_cron_means_what_it_means_to_cron(expression, after, times):
    found = times_after(expression, datetime.fromisoformat(f"2026-{after}"), NEW_YORK)
    assert [f"{time:%a %d %H:%M %Z}" for time in islice(found, len(times))] == times


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "America/Santiago"])
@pytest.mark.parametrize("expression", ["@daily", "30 1 * * *", "30 2 * * *"])
def test_a_daily_schedule_is_due_once_on_each_day_of_the_year(expression, zone):
    eve = datetime(2025, 12, 31, 12, tzinfo=ZoneInfo(zone))
    year = takewhile(lambda time: time.year == 2026, times_after(expression, eve, eve.tzinfo))
    assert [time.timetuple().tm_yday for time in year] == list(range(1, 366))


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("", "5 fields, not 0"),
        ("0 2 * *", "5 fields, not 4"),
        ("0 0 2 * * *", "5 fields, not 6"),
        ("61 2 * * *", "bad minute"),
        ("*/0 2 * * *", "bad minute"),
        ("0 2 * * funday", "bad day-of-week"),
        ("0 0 30 2 *", "bad day-of-month"),
        ("@reboot", "no such alias"),
    ],
)
def test_bad_cron_text_is_refused_with_its_cause(expression, cause):
    with pytest.raises(BadInput, match=cause):
        first_time(expression, FRIDAY, NEW_YORK)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2am", "03-28T02:00+01:00"),
        ("23:00", "03-27T23:00+01:00"),
        ("tomorrow 01:30", "03-28T01:30+01:00"),
        ("tonight at 2am", "03-28T02:00+01:00"),
        ("11pm tonight", "03-27T23:00+01:00"),
        ("friday 11pm", "03-27T23:00+01:00"),
        ("Fri 2am", "04-03T02:00+02:00"),
        ("monday 9am", "03-30T09:00+02:00"),
        ("in 2h", "03-28T00:10+01:00"),
        ("in 1 hour 30 minutes", "03-27T23:40+01:00"),
        ("in 48h", "03-29T23:10+02:00"),
        ("in 48 hours", "03-29T23:10+02:00"),
        ("2026-03-30T02:00Z", "03-30T04:00+02:00"),
        ("2026-03-29T02:30", "03-29T03:30+02:00"),  # which the clocks skip
    ],
)
def test_a_time_is_read_as_it_was_meant(text, meant):
    moment = parse_when(text, "Europe/Berlin", now=FRIDAY)
    assert moment.isoformat(timespec="minutes") == f"2026-{meant}"


def test_in_the_hour_that_autumn_repeats_a_time_of_day_is_still_ahead():
    now = datetime.fromisoformat("2026-11-01T01:10-05:00")
    moment = parse_when("01:30", "America/New_York", now=now)
    assert moment.isoformat() == "2026-11-01T01:30:00-05:00"


@pytest.mark.parametrize("text", ["", "banana", "2", "2.30", "in 2", "25:00", "2026-02-30T02:00"])
def test_what_could_only_be_guessed_is_refused(text):
    with pytest.raises(BadInput, match="is not a time"):
        parse_when(text, "Europe/Berlin", now=FRIDAY)


@pytest.mark.parametrize("text", ["yesterday", "today 9am", "2020-01-01T00:00", "in 0s"])
def test_a_time_in_the_past_is_refused(text):
    with pytest.raises(BadInput, match="is in the past"):
        parse_when(text, "Europe/Berlin", now=FRIDAY)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("berlin", "Did you mean Europe/Berlin"), ("Europe", "Give a name"), ("", "Give a name")],
)
def test_an_unknown_zone_gets_a_hint(name, hint):
    with pytest.raises(BadInput, match=f"there is no time zone.*{hint}"):
        find_zone(name)
