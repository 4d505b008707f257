"""The plans of every repository, with what needs a person first. Reads files, and keeps none."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from autopilot.actions.dismissing import is_all_dismissed
from autopilot.actions.lookup import all_runs
from autopilot.actions.repositories import KnownRepository, cannot_be_read
from autopilot.actions.status import overview_or_error
from autopilot.core.problems import BadInput
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.runs.report import Overview
from autopilot.storage.state_paths import modified

_RECENT = 24 * 3600
_LATEST = 3  # a repository's done plans, and those not started, that even a brief survey reads
_MOST_DONE = 10  # however recent the others are


class Urgency(IntEnum):
    ASKS = 0
    STOPPED = 1
    RUNNING = 2
    DONE = 3
    NOT_STARTED = 4
    DISMISSED = 5


@dataclass(frozen=True)
class PlanIn:
    repository: KnownRepository
    overview: Overview
    urgency: Urgency

    @property
    def needs_person(self) -> bool:
        return self.urgency <= Urgency.STOPPED


@dataclass
class Survey:
    repositories: list[KnownRepository] = field(default_factory=list)  # those that were read
    plans: list[PlanIn] = field(default_factory=list)  # the most urgent first
    # What waits in an inbox, and is no part of any of those plans' reports.
    other_items: list[tuple[KnownRepository, InboxItem]] = field(default_factory=list)
    unread: Counter[tuple[KnownRepository, Urgency]] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)  # a line for each repository that is missing


def survey(known: Iterable[KnownRepository], *, brief: bool = False) -> Survey:
    """`brief` only counts the older plans that are done or not started."""
    found = Survey()
    for repository in known:
        if repository.problem:
            found.problems.append(repository.problem)
            continue
        try:
            _add(found, repository, brief=brief)
            found.repositories.append(repository)
        except OSError as error:
            found.problems.append(cannot_be_read(repository.home, error))
    found.plans.sort(key=lambda each: (each.urgency, -each.overview.moved_at))
    return found


def urgency_of(overview: Overview) -> Urgency:
    state = overview.state
    if any(record.parked for record in state.nodes.values()):
        return Urgency.ASKS
    if not state.invalid_edit and is_all_dismissed(overview):
        return Urgency.RUNNING if overview.running else Urgency.DISMISSED
    if overview.errors or state.invalid_edit:
        return Urgency.STOPPED
    if state.status == "done":
        return Urgency.DONE
    if overview.running:
        blocked = any(record.status == "blocked" for record in overview.to_merge.values())
        return Urgency.STOPPED if blocked else Urgency.RUNNING
    begun = state.status != "pending" or overview.moved_at
    return Urgency.STOPPED if begun else Urgency.NOT_STARTED


def _add(found: Survey, repository: KnownRepository, *, brief: bool) -> None:
    runs = all_runs(repository.home)
    unread = _not_news(runs) if brief else {}
    overviews = [overview_or_error(run) for run in runs if run not in unread]
    waiting = Inbox(repository.home).waiting()
    found.plans += [PlanIn(repository, each, urgency_of(each)) for each in overviews]
    found.unread.update((repository, urgency) for urgency in unread.values())
    stops = [record.stop for each in overviews for record in each.state.nodes.values()]
    reported = {stop.item for stop in stops if stop and stop.kind == "person"}
    found.other_items += [(repository, item) for item in waiting if item.id not in reported]


def _not_news(runs: list[RunRef]) -> dict[RunRef, Urgency]:
    """Each is looked at just enough to know that it needs nobody."""
    saved = {run: modified(run.own_state_file) for run in runs}
    done = sorted((run for run in runs if _is_done(run)), key=saved.__getitem__)
    new = [run for run in runs if not (saved[run] or modified(run.path / "state.json"))]
    cutoff = time.time() - _RECENT
    return {
        **dict.fromkeys(done[:-_MOST_DONE], Urgency.DONE),
        **{run: Urgency.DONE for run in done[:-_LATEST] if saved[run] < cutoff},
        **{run: Urgency.NOT_STARTED for run in new[:-_LATEST] if _has_a_sound_graph(run)},
    }


def _is_done(run: RunRef) -> bool:
    """By every copy of its state. A clone has only the one that was committed."""
    files = [file for file in (run.own_state_file, run.path / "state.json") if modified(file)]
    try:
        texts = {file.read_bytes() for file in files}
        return bool(texts) and all(json.loads(text)["status"] == "done" for text in texts)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def _has_a_sound_graph(run: RunRef) -> bool:
    """Its specs are not read, since they take most of the time."""
    from autopilot.config.yaml import read_yaml
    from autopilot.plans.schema import PlanFile
    from autopilot.plans.validation import check_dependencies

    try:
        document = read_yaml(run.path / "plan.yaml", "plan.yaml")
    except BadInput:
        return False
    plan = document.validate(PlanFile)
    return bool(plan and check_dependencies(plan.prs, document) and not document.problems)
