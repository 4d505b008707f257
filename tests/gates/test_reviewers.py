from types import SimpleNamespace

import pytest

from autopilot.core.settings import Settings
from autopilot.gates.reviewers import reviewers_for, stale_names

AGENTS = {"claude": {"kind": "claude"}, "codex": {"kind": "codex"}}
BOTH = ("claude", "codex")


def pr(select=(), gate=None):
    return SimpleNamespace(select=select, gate=gate)


def chosen(pr, review=(), hosted=True, **facts):
    found = reviewers_for(pr, Settings(agents=AGENTS, review=dict(review)), hosted=hosted, **facts)
    return found.agents, list(found.bots), found.gate


@pytest.mark.parametrize(
    ("asked", "facts", "wanted"),
    [
        (pr(), {}, (BOTH, [], None)),
        (pr(), {"authors": ["claude"]}, (("codex", "claude"), [], None)),
        (pr(gate="claude"), {"authors": ["claude"]}, (BOTH, [], None)),
        (pr(["codex"]), {}, (("codex",), [], None)),
        (pr(["gone"], "gone"), {}, (BOTH, [], None)),
        (pr(["bugbot"]), {}, ((), ["bugbot"], "bugbot")),
        (pr(gate="bugbot"), {}, (BOTH, ["bugbot"], "bugbot")),
        (pr(["codex", "bugbot"]), {}, (("codex",), ["bugbot"], None)),
        (pr(["codex", "bugbot"], "bugbot"), {}, (("codex",), ["bugbot"], "bugbot")),
        (pr(["bugbot"]), {"hosted": False}, (BOTH, [], None)),
        (pr(["bugbot"]), {"review": {"enabled": False}}, (BOTH, [], None)),
        (pr(), {"review": {"select": ["bugbot"]}}, ((), ["bugbot"], "bugbot")),
        (pr(["codex"]), {"review": {"select": ["bugbot"]}}, (("codex",), [], None)),
    ],
)
def test_who_reviews(asked, facts, wanted):
    assert chosen(asked, **facts) == wanted


def test_a_gate_that_lapses_gives_way_to_the_next_bot_and_then_to_agents():
    bots = ["bugbot", "greptile"]
    assert chosen(pr(bots), lapsed=bots[:1]) == ((), bots, "greptile")
    assert chosen(pr(bots), lapsed=bots) == (BOTH, bots, None)


def test_a_user_adds_bots_and_replaces_those_that_ship():
    settings = Settings(review={"bots": {"mine": {"login": "me"}, "bugbot": {"login": "other"}}})
    bots = reviewers_for(pr(["mine", "bugbot", "coderabbit"]), settings, hosted=True).bots
    assert [bot.login for bot in bots.values()] == ["me", "other", "coderabbitai"]


def test_names_that_mean_nothing_here_are_listed():
    asked, settings = pr(["codex", "bugbot"], "gone"), Settings(agents=AGENTS)
    assert stale_names(asked, settings, hosted=True) == ["gone"]
    assert stale_names(asked, settings, hosted=False) == ["gone", "bugbot"]
