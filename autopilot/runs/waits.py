"""What a run waited for: its journal, read backwards along the critical path. Pure."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

from autopilot.core.base import Role
from autopilot.core.lifecycle import Step
from autopilot.core.plan import PLAN_NODE
from autopilot.jobs.journal import HOOK_HOLDS, HOOK_LETS_GO, RUN_STARTS, Event

Cause = Literal[
    "agents", "checks", "ci", "bots", "slot", "limit", "person", "stopped", "hooks", "git"
]
CAUSES: dict[Cause, str] = {  # each completes "waited for"
    "agents": "agents",
    "checks": "checks",
    "ci": "CI",
    "bots": "review bots",
    "slot": "a slot",
    "limit": "a usage limit",
    "person": "a person",
    "stopped": "a restart, with nothing running",
    "hooks": "hooks",
    "git": "git and the forge",
}

_AMENDMENT = "an amendment"
_AGENT_JOB = re.compile(f"({'|'.join(get_args(Role))}) by ")
_WAITS: tuple[tuple[re.Pattern[str], Cause | None], ...] = (
    (re.compile(f"^its turn to merge|^{_AMENDMENT}"), None),
    (re.compile(r"^a review by |'s review$"), "bots"),
    (re.compile(r"usage limit|\) is unavailable"), "limit"),
    (re.compile(r"\bCI\b|merge queue"), "ci"),
    (re.compile(r"worker|slot"), "slot"),
)


@dataclass
class _Span:
    start: float
    end: float
    cause: Cause | None  # None: it waits for another node
    amending: bool = False  # which is the plan's own


def waits(
    events: Sequence[Event],
    needs: Mapping[str, Sequence[str]],
    job_seconds: Mapping[str, float],
    now: float | None = None,
) -> dict[Cause, float]:
    """Seconds, the most first. They add up to the time from its first start to its end, or `now`.

    Only what held up the end counts: an hour of CI beside two hours of an agent is no wait.
    """
    events = list(_in_order(events))
    if not (of_nodes := [event for event in events if event.node]):
        return {}
    start, end = of_nodes[0].at, max(of_nodes[-1].at, now or 0)
    stops, holds = list(_stops(events, job_seconds)), list(_holds(events))
    seconds: dict[Cause, float] = defaultdict(float)
    for span in _critical_path(of_nodes, needs, start, end):
        assert span.cause
        stopped = 0 if span.cause == "person" else _overlap(span, stops)
        held = _overlap(span, holds) if span.cause in ("git", "slot") else 0
        seconds[span.cause] += span.end - span.start - stopped - held
        seconds["hooks"] += held
        seconds["stopped"] += stopped
    ranked = sorted(seconds.items(), key=lambda item: -item[1])
    return {cause: round(amount, 3) for cause, amount in ranked if amount >= 0.001}


def _in_order(events: Sequence[Event]) -> Iterator[Event]:
    """Where the clock was set back, time stands still until it has caught up."""
    latest = 0.0
    for event in events:
        latest = max(latest, event.at)
        yield event if event.at == latest else replace(event, at=latest)


def _overlap(span: _Span, periods: Sequence[tuple[float, float]]) -> float:
    return sum(max(0, min(span.end, until) - max(span.start, at)) for at, until in periods)


def _holds(events: Sequence[Event]) -> Iterator[tuple[float, float]]:
    """While work was waiting for hooks, which shows in no event of its own."""
    holding, since = 0, 0.0
    for event in events:
        if _is_mark(event, HOOK_HOLDS):
            holding, since = holding + 1, since if holding else event.at
        elif _is_mark(event, HOOK_LETS_GO) and holding:
            holding -= 1
            if not holding:
                yield since, event.at
        elif _is_mark(event, RUN_STARTS):
            holding = 0


def _stops(
    events: Sequence[Event], job_seconds: Mapping[str, float]
) -> Iterator[tuple[float, float]]:
    """From the last sign of life of each run to the start of the next. A job outlives its run."""
    alive, begun = None, set()
    for event in events:
        if alive and alive < event.at and _is_mark(event, RUN_STARTS):
            yield alive, event.at
        seconds = job_seconds.get(event.job, 0) if event.job and event.job not in begun else 0
        begun.add(event.job)
        alive = max(alive or 0, event.at + seconds)


def _is_mark(event: Event, text: str) -> bool:
    return (event.node, event.kind, event.text) == ("", "rest", text)


def _critical_path(
    events: Sequence[Event], needs: Mapping[str, Sequence[str]], start: float, end: float
) -> Iterator[_Span]:
    spans = _spans(events, end)
    done = {event.node: event.at for event in events if event.kind == "done"}

    def span_at(node: str, at: float) -> _Span | None:
        """The one that it was in just before then."""
        index = bisect_left(spans[node], at, key=lambda span: span.start)
        return spans[node][index - 1] if index else None

    def busy_until(node: str, at: float) -> float:
        begun = (span for span in reversed(spans[node]) if span.cause and span.start < at)
        return next((min(span.end, at) for span in begun), 0)

    def awaited_by(node: str, span: _Span | None, at: float) -> Sequence[str]:
        if span and span.amending:
            return [PLAN_NODE]
        if span and node != PLAN_NODE:  # in the merge queue or a stack, it was let go by a merge
            return [id for id, merged in done.items() if span.start < merged <= at] or list(spans)
        if node in needs or node != PLAN_NODE:
            return needs.get(node, ())
        # Acceptance or an amendment began because of a PR that had come to rest.
        return [id for id in spans if (last := span_at(id, at + 0.001)) and not last.cause]

    node, at = events[-1].node, end
    while at > start:
        span = span_at(node, at)
        if span and span.cause:
            yield _Span(span.start, at, span.cause)
            at = span.start
            continue
        awaited = awaited_by(node, span, at)
        until, node = max(
            ((busy_until(id, at), id) for id in awaited if id in spans), default=(0, node)
        )
        until = max(until, start)
        yield _Span(until, at, "git" if span or node == PLAN_NODE else "slot")
        at = until


def _spans(events: Sequence[Event], end: float) -> dict[str, list[_Span]]:
    spans: dict[str, list[_Span]] = defaultdict(list)
    steps: dict[str, str] = {}
    for event in events:
        own = spans[event.node]
        if event.kind == "step":
            steps[event.node] = event.text
        step = steps.get(event.node, "")
        # No event marks the end of these steps.
        tidies = event.kind in ("step", "job", "rest") and step in (Step.HAND_OVER, Step.CLEAN_UP)
        still_amending = own and own[-1].amending and event.kind == "rest"
        if event.kind == "note" or (own and tidies) or still_amending:
            continue
        if own:
            own[-1].end = max(own[-1].start, event.at)
            # While another of its jobs was running, the node itself was not kept waiting.
            if event.queued and own[-1].cause not in ("agents", "checks"):
                own[-1].end = max(own[-1].start, event.at - event.queued)
                own.append(_Span(own[-1].end, event.at, "slot"))
        amending = event.kind == "waiting" and event.text.startswith(_AMENDMENT)
        own.append(_Span(own[-1].end if own else event.at, end, _cause(event, step), amending))
    return dict(spans)


def _cause(event: Event, step: str) -> Cause | None:
    usual: Cause = "ci" if step == Step.CI else "git"
    match event.kind:
        case "job":
            return "agents" if _AGENT_JOB.match(event.text) else "checks"
        case "waiting":
            return next((cause for words, cause in _WAITS if words.search(event.text)), usual)
        case "person" | "blocked":
            return "person"
        case "step":
            return usual
    return None
