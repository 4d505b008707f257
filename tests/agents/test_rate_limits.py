from types import SimpleNamespace

import pytest

from autopilot.agents import rate_limits
from autopilot.storage.state_paths import user_folder


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr(rate_limits, "time", SimpleNamespace(time=lambda: clock.now))
    return clock


def test_a_reset_time_that_stays_in_the_past_is_not_tried_every_second(clock):
    waits = []
    for _ in range(4):
        rate_limits.limited("provider", "quota", retry_at=900)
        waits.append(rate_limits.current("provider").until - clock.now)
        clock.now += waits[-1]

    assert waits == [1, 2, 4, 8]


def test_a_limit_with_no_reset_time_backs_off_until_an_answer_comes(clock):
    def wait_out_a_limit():
        rate_limits.limited("provider", "quota", None)
        rate_limits.limited("provider", "quota", None)  # a second job, side by side
        began, clock.now = clock.now, rate_limits.current("provider").until
        return (clock.now - began) / 60

    assert [wait_out_a_limit() for _ in range(8)] == [1, 2, 4, 8, 16, 32, 60, 60]
    rate_limits.answered("provider")
    assert wait_out_a_limit() == 1


@pytest.mark.parametrize("text", ["", '{"until": 20', '{"until": "soon"}', "[]"])
@pytest.mark.parametrize(
    "read", [lambda: rate_limits.current("one"), rate_limits.clear_refused_logins]
)
def test_a_damaged_pause_is_set_aside_and_the_next_limit_pauses_again(capsys, text, read):
    rate_limits.limited("one", "quota", None)
    file = user_folder() / "pauses/one.json"
    file.write_text(text)

    assert read() is None
    assert str(file) in capsys.readouterr().err
    assert file.with_suffix(".json.damaged").read_text() == text
    rate_limits.limited("one", "again", None)
    assert rate_limits.current("one").reason == "again"


def test_a_person_who_returns_may_have_lifted_a_limit_of_days_but_not_one_of_hours(clock):
    rate_limits.limited("weekly", "cap", clock.now + 96 * 3600)
    rate_limits.limited("session", "quota", clock.now + 5 * 3600)

    rate_limits.clear_refused_logins()

    assert rate_limits.current("weekly") is None
    assert rate_limits.current("session")
