"""Picks a PR's reviewers from the configured agents and bots, by its `select` and `gate`."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from autopilot.agents import selection
from autopilot.core.plan import Pr
from autopilot.core.settings import BotSettings, Settings
from autopilot.storage.state_paths import shipped


@dataclass(frozen=True)
class Reviewers:
    agents: tuple[str, ...]  # to fall back through; empty while a bot reviews alone
    bots: dict[str, BotSettings]  # whose findings count
    gate: str | None  # the bot whose verdict is awaited


def reviewers_for(
    pr: Pr,
    settings: Settings,
    *,
    hosted: bool,
    authors: Collection[str] = (),
    lapsed: Collection[str] = (),
) -> Reviewers:
    known = _bots(settings) if hosted and settings.review.enabled else {}
    names = [name for name in _named(pr, settings) if name in known or name in settings.agents]
    bots = {name: known[name] for name in names if name not in settings.agents}
    available = [name for name in names if name not in lapsed]
    gate = next((name for name in available[:1] if name in bots), None)

    chosen = [name for name in available if name not in bots]
    selected = set(pr.select or settings.review.select)
    if selected.isdisjoint(names) or not (chosen or gate):
        others = selection.candidates(settings, "review")
    else:
        others = []
    # Another family's blind spots differ from the author's. A named gate still goes first.
    families = {selection.family(settings, name) for name in authors if name in settings.agents}
    named_gate = pr.gate or settings.review.gate
    agents = sorted(
        dict.fromkeys([*chosen, *others]),
        key=lambda name: (name != named_gate, selection.family(settings, name) in families),
    )
    return Reviewers(tuple(agents), bots, gate)


def stale_names(pr: Pr, settings: Settings, *, hosted: bool) -> list[str]:
    known = {*settings.agents, *(_bots(settings) if hosted else ())}
    return [name for name in _named(pr, settings) if name not in known]


def _named(pr: Pr, settings: Settings) -> list[str]:
    gate = pr.gate or settings.review.gate
    return list(dict.fromkeys(filter(None, [gate, *(pr.select or settings.review.select)])))


def _bots(settings: Settings) -> dict[str, BotSettings]:
    return {**_shipped_bots(), **settings.review.bots}


@cache
def _shipped_bots() -> dict[str, BotSettings]:
    listed = json.loads(shipped("references/review-bots.json").read_bytes())
    return {name: BotSettings.model_validate(bot) for name, bot in listed.items()}
