"""Writes each node's history as the run goes. A failure to do so never stops the work."""

import time
from collections.abc import Sequence
from contextlib import suppress

from autopilot.core.history import BY_AUTHORS, Entry, Range
from autopilot.core.history_rules import entries_for
from autopilot.core.outcomes import Outcome
from autopilot.core.plan import Node
from autopilot.core.state import NodeState, State
from autopilot.engine.context import RunContext
from autopilot.gates.guards import changed_tests
from autopilot.gates.refused_secrets import secrets_at
from autopilot.gates.verifier import repository_criteria, stand_in
from autopilot.git.command import GitError
from autopilot.git.diff import read_diff
from autopilot.git.diff_text import diff_text
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import AgentCall, Job
from autopilot.runs.history import History
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.stored_json import DamagedFile, read_in_place

_BY_JUDGES = ("vetted", "passed", "failed", "reviewed", "assessed")


class HistoryWriter:
    def __init__(self, ctx: RunContext, state: State) -> None:
        self._ctx, self._state = ctx, state
        self._tests_read: dict[str, str | None] = {}  # the patch that each node had then

    def record(
        self,
        id: str,
        node: Node | None,
        before: NodeState,
        after: NodeState,
        outcomes: Sequence[Outcome],
    ) -> None:
        """Before `after` is saved, so that a kill may repeat an entry but never lose one."""
        ctx, history = self._ctx, self._history(id)
        suites = (*repository_criteria(ctx.settings), stand_in(ctx.settings))
        criteria = {each.id: each for each in (*(node.criteria if node else ()), *suites) if each}
        entries = entries_for(before, after, outcomes, criteria)
        with suppress(OSError):
            for entry in entries:
                entry.at, entry.seq = round(time.time(), 3), before.seq
                entry.by = self._agents(id, entry)
                entry = entry.masked(ctx.secrets)
                if not _is_the_same_wait(entry, history):
                    history.append(entry)

    async def catch_up(self, id: str, record: NodeState) -> None:
        """Stores what needs git. Between steps, so before a clean-up lets the commits go."""
        if not (record.base and record.head):
            return
        history = self._history(id)
        wanted = [entry.diff for entry in history.entries() if entry.diff]
        if record.status == "merged" and record.patch:
            wanted.append((record.base, record.head))
        for commits in wanted:
            await self._store_diff(history, commits)
        if self._tests_read.get(id) != record.patch:
            with suppress(GitError, OSError):
                tests = changed_tests(await read_diff(self._ctx.repo, record.base, record.head))
                noted = [entry.items for entry in history.entries() if entry.kind == "tests"]
                if tests != (noted[-1] if noted else []):
                    entry = Entry(kind="tests", seq=record.seq, items=tests)
                    history.append(entry.masked(self._ctx.secrets))
                self._tests_read[id] = record.patch
        if record.secrets_at:  # after every step, since any may quote one again
            with suppress(GitError, OSError):
                history.mask(await secrets_at(self._ctx.repo, record.secrets_at))

    async def _store_diff(self, history: History, commits: Range) -> None:
        with suppress(GitError, OSError):
            if not (file := history.diff_file(commits)).exists():
                text = await diff_text(self._ctx.repo, *commits)
                write_atomically(file, self._ctx.secrets.mask(text), durable=False)

    def _history(self, id: str) -> History:
        return History.of(self._ctx.run, self._state, id)

    def _agents(self, id: str, entry: Entry) -> list[str]:
        """Those that did it, as the jobs of its step show."""
        if entry.kind not in (*BY_AUTHORS, *_BY_JUDGES):
            return []
        folder, agents = job_folder(self._ctx.repo.home, self._ctx.dispatcher.name) / id, set()
        for file in folder.glob(f"{entry.seq:03}-*/job.json"):
            with suppress(DamagedFile):
                job = read_in_place(file, Job)
                edits = entry.kind in BY_AUTHORS
                if job and isinstance(job.work, AgentCall) and bool(job.keep) == edits:
                    agents.add(job.work.agent)
        return sorted(agents)


def _is_the_same_wait(entry: Entry, history: History) -> bool:
    """A parked node is looked at again all night, and parks again each time."""
    latest = history.entries()[-1:] if entry.kind == "parked" else ()
    return any((each.kind, each.text) == (entry.kind, entry.text) for each in latest)
