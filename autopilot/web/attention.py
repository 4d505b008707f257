"""One repository as the templates see it, and all in it that needs a person."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from autopilot.actions.dismissing import Kind, dismissals, key_and_version
from autopilot.actions.status import files_set_aside, overviews
from autopilot.actions.todo_answers import schedule_that_asked
from autopilot.hooks.model import HookRun
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.views import NodeView, RunView

RECENT = 24 * 3600
_MAX_ERRORS = 5  # the plan's own page has them all


@dataclass(frozen=True)
class Concern:
    """Something to deal with that is no question, and so can be dismissed."""

    kind: Kind | Literal["hook"]
    run: RunView
    key: str
    seen: str  # changes when something new happens to it
    dismissed: bool
    node: NodeView | None = None
    hook: HookRun | None = None

    @property
    def lines(self) -> Sequence[str]:
        """What is the matter."""
        if self.node:
            return [self.node.reason]
        if self.hook:
            return [self.hook.detail]
        return self.run.overview.errors[:_MAX_ERRORS] or [self.run.why_stopped]


@dataclass(frozen=True)
class Question:
    """An item of the inbox, with where it is."""

    item: InboxItem
    home: RepoStateDir
    asker: RunView | None

    @property
    def run(self) -> str:
        return self.item.run

    @property
    def node(self) -> str:
        return self.item.node

    @property
    def caveat(self) -> str:
        """For a question that neither a run nor a schedule is there to act on."""
        alone = self.item.run and not (self.asker or schedule_that_asked(self.home, self.item))
        return what_acts_on_answers() if alone else ""


class RepoView:
    def __init__(self, home: RepoStateDir, name: str = "") -> None:
        self.home, self.key, self.name = home, home.folder.name, name or home.checkout.name
        self._since = time.time() - RECENT
        found = reversed(overviews(home))
        latest_first = sorted(found, key=lambda each: (not each.running, -each.moved_at // 60))
        self.runs = {run.key: run for run in map(RunView, latest_first)}
        self.questions = [
            Question(item, home, self.runs.get(item.run)) for item in Inbox(home).waiting()
        ]
        self.set_aside = files_set_aside(home)

    @cached_property
    def recent(self) -> list[RunView]:
        return [r for r in self.runs.values() if r.at_work or r.overview.moved_at > self._since]

    @cached_property
    def concerns(self) -> list[Concern]:
        dismissed, found = dismissals(self.home), []

        def add(kind: Kind, run: RunView, node: NodeView | None = None) -> None:
            key, seen = key_and_version(run.overview, kind, node.id if node else "")
            found.append(Concern(kind, run, key, seen, dismissed.get(key) == seen, node))

        for run in self.runs.values():
            if run.overview.errors:
                add("invalid", run)
            if run.why_stopped:
                add("stopped", run)
            for node in run.nodes.values():
                if node.tone == "blocked":
                    add("blocked", run, node)
        for run in self.recent:
            for hook in run.hooks:
                if hook.status in ("failed", "pending"):
                    key, seen = (
                        item_id("hook", run.key, hook.id),
                        item_id(hook.attempt, hook.detail),
                    )
                    found.append(
                        Concern("hook", run, key, seen, dismissed.get(key) == seen, hook=hook)
                    )
        return found

    @cached_property
    def current(self) -> list[RunView]:
        """Those that changed lately, or that still need attention however old they are."""
        wanted = {run.key for run in self.recent} | {each.run for each in self.questions}
        wanted |= {each.run.key for each in self.concerns if not each.dismissed}
        return [run for run in self.runs.values() if run.key in wanted]

    @property
    def needs_you(self) -> int:
        return len(self.questions) + sum(not each.dismissed for each in self.concerns)


def what_acts_on_answers() -> str:
    """Those to an item that belongs to no run."""
    if is_scheduler_running():
        return "The scheduler acts on the answer."
    return "To have the answer acted on, run `autopilot tick` or start `autopilot daemon`."
