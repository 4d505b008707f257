"""Runs the commands among a PR's criteria, gives some a second run, and remembers each pass."""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from autopilot.core.base import Sha, show_duration
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.flaky import failed_run, worth_a_second_run
from autopilot.core.job_refs import BASE_VARIABLE
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt
from autopilot.core.text import tail
from autopilot.gates.command_results import MAX_OUTPUT
from autopilot.gates.gate_context import GateContext
from autopilot.gates.side_by_side import SideBySide
from autopilot.git.repository import Repository
from autopilot.jobs.dispatch import Dispatcher, Finished
from autopilot.jobs.job import Command, Job, JobResult
from autopilot.storage.stored_json import DamagedFile, read_in_place, read_stored, write_stored

_IN_COMPANY = ", while another command ran beside it"


class _Pass(Verdict):
    bases: list[Sha] | None = None  # the trees of AUTOPILOT_BASE. None: from before there was one

    def holds_for(self, trial: "_Trial") -> bool:
        if self.bases is None or trial.base in self.bases:
            return True
        # Compared with itself, it may have found nothing to test.
        return trial.any_base and any(base != trial.tree for base in self.bases)


@dataclass(frozen=True)
class _Trial:
    """One command on one tree."""

    criterion: Criterion
    context: GateContext
    key: str
    tree: Sha
    base: Sha  # the tree that it is compared with
    any_base: bool  # a pass against another base will do
    on_base: bool

    @property
    def job_id(self) -> str:
        return self.context.job_id(self.key)


class CommandRunner:
    def __init__(
        self, repo: Repository, settings: Settings, dispatcher: Dispatcher, folder: Path
    ) -> None:
        self._repo, self._settings, self._dispatcher = repo, settings, dispatcher
        self._side_by_side = SideBySide(repo, settings)
        self._slots = asyncio.Semaphore(settings.verify_parallel or settings.max_parallel)
        self._running: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._passed = folder / "passed"  # the verdict for each tree and command
        self._failed_once = folder / "failed-once"  # the same, until its second run has ended
        self._clashed = folder / "commands-clash"  # once it exists, commands run in turn
        self._failed_baselines: dict[str, Verdict] = {}

    async def run(self, commands: Sequence[Criterion], context: GateContext) -> list[Verdict]:
        """In their order. Any second run comes after all first runs, and has no company."""
        trials = [await self._trial(command, context) for command in commands]
        distinct = list({trial.key: trial for trial in trials}.values())
        firsts = zip(distinct, await self._first_runs(distinct), strict=True)
        final = {trial.key: await self._final(trial, first) for trial, first in firsts}
        return [final[t.key].model_copy(update={"id": t.criterion.id}) for t in trials]

    async def baseline(self, command: Criterion, context: GateContext) -> Verdict:
        trial = await self._trial(command, context, on_base=True)
        asked = trial.key if trial.any_base else f"{trial.key} against {trial.base}"
        async with self._running[f"baseline {asked}"]:
            verdict = self._pass_for(trial) or self._failed_baselines.get(asked)
            verdict = verdict or await self._final(trial, await self._first_run(trial))
            if not verdict.passed:
                self._failed_baselines[asked] = verdict
        return verdict.model_copy(update={"id": command.id})

    async def known_pass(self, command: Criterion, commit: Sha) -> Verdict | None:
        stored = self._stored_pass(command, self._key(command, await self._repo.tree(commit)))
        return stored and _as_verdict(stored, command)

    def forget_failures(self) -> None:
        self._failed_baselines.clear()

    async def _trial(
        self, criterion: Criterion, context: GateContext, *, on_base: bool = False
    ) -> _Trial:
        tree = await self._repo.tree(context.commit)
        base = await self._repo.tree(context.refs.base or context.commit)
        # Any script may read the variable, so a PR's pass holds for one base only. Of the base
        # itself less is asked, and a tree that is its own base has no change to look for.
        any_base = base == tree or (on_base and BASE_VARIABLE not in criterion.command)
        key = self._key(criterion, tree)
        return _Trial(criterion, context, key, tree, base, any_base, on_base)

    async def _first_runs(self, trials: Sequence[_Trial]) -> list[Verdict]:
        """A Halt is raised once the others have ended. Jobs that a cancel leaves stay open in the
        dispatcher, to be stopped or adopted."""
        tasks: list[asyncio.Task[Verdict]] = []
        try:
            for trial, following in zip_longest(trials, trials[1:]):
                others = [other for other in trials if other is not trial]
                tasks.append(asyncio.create_task(self._first_run(trial, others)))
                if following and self._may_overlap(trial, following):
                    await self._side_by_side.head_start(trial.job_id, tasks[-1])
                else:
                    await asyncio.wait(tasks)
                if any(task.done() and task.exception() for task in tasks):
                    await asyncio.wait(tasks)
                    break
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return [task.result() for task in tasks]

    def _may_overlap(self, one: _Trial, other: _Trial) -> bool:
        allowed = self._side_by_side.allows(one.criterion, other.criterion)
        return allowed and not self._clashed.exists()

    async def _first_run(self, trial: _Trial, others: Sequence[_Trial] = ()) -> Verdict:
        """A failure is stored if a second run is due, so that no kill repeats or hides it."""
        async with self._running[trial.key]:
            failed_once = self._failed_once / trial.key
            if remembered := self._pass_for(trial):
                return remembered
            if (first := read_stored(failed_once, Verdict)) and self._runs_due(trial, first):
                return first
            verdict = await self._run_job(trial)
            if verdict.passed:
                self._remember_pass(trial, verdict)
            elif any(self._side_by_side.overlapped(trial.job_id, each.job_id) for each in others):
                verdict.reason += _IN_COMPANY
            if self._runs_due(trial, verdict):
                self._failed_once.mkdir(exist_ok=True)
                write_stored(failed_once, verdict, durable=False)
            return verdict

    def _runs_due(self, trial: _Trial, first: Verdict) -> tuple[str, ...]:
        """The further runs, by name, that it must all pass to make up for the first."""
        # The base is tried after the PR has failed twice. One more long wait would say nothing.
        hung_base = trial.on_base and first.exit_code is None and not first.setup_failed
        if first.passed or hung_base:
            return ()
        suites = self._settings.verify, self._settings.verify_quick
        if worth_a_second_run(trial.criterion, first, *suites):
            return ("again",)
        # It may share a port or a database with the other. Or it fails by chance, which is the
        # PR's fault: then two passes in a row are less likely than one.
        return ("again", "third") if first.reason.endswith(_IN_COMPANY) else ()

    async def _final(self, trial: _Trial, first: Verdict) -> Verdict:
        if not (runs := self._runs_due(trial, first)):
            return first
        async with self._running[trial.key]:
            if remembered := self._pass_for(trial):  # another PR has the same files
                return remembered
            for name in runs:
                if not (verdict := await self._run_job(trial, name)).passed:
                    break
                if first.reason.endswith(_IN_COMPANY):
                    self._clashed.touch()
            else:
                verdict.first_failure = failed_run(trial.criterion, first, self._settings.verify)
                self._remember_pass(trial, verdict)
            (self._failed_once / trial.key).unlink(missing_ok=True)
            return verdict

    def _remember_pass(self, trial: _Trial, verdict: Verdict) -> None:
        earlier = self._stored_pass(trial.criterion, trial.key)
        bases = [*((earlier and earlier.bases) or ()), trial.base]
        self._passed.mkdir(exist_ok=True)
        stored = _Pass(**verdict.model_dump(), bases=bases)
        write_stored(self._passed / trial.key, stored, durable=False)

    async def _run_job(self, trial: _Trial, again: str = "") -> Verdict:
        criterion, context = trial.criterion, trial.context
        label = (", on the base" if trial.on_base else "") + (", once more" if again else "")
        job = Job(
            id=trial.job_id + (again and f"-{again}"),
            commit=context.commit,
            refs=context.refs,
            work=Command(argv=criterion.argv),
            expect=criterion.expect,
            timeout=criterion.timeout or self._settings.limits.job_timeout,
        )
        async with self._slots:
            finished = await self._dispatcher.run(job.id, lambda: job, label)
            if await self._had_another_base(finished, trial):
                job = job.model_copy(update={"id": f"{job.id}-{trial.base[:8]}"})
                finished = await self._dispatcher.run(job.id, lambda: job, label)
        if finished.cut_short or finished.result.ending == "lost":
            raise Halt("resume" if finished.cut_short else "retry", "a check was killed")
        return _verdict(criterion, finished.result, job.timeout)

    async def _had_another_base(self, finished: Finished, trial: _Trial) -> bool:
        """One step of the merge queue can arrive at one tree, and so one job id, from two bases."""
        if trial.any_base or (base := finished.job.refs.base) == trial.context.refs.base:
            return False
        return not (base and await self._repo.resolve(base)) or (
            await self._repo.tree(base) != trial.base
        )

    def _key(self, criterion: Criterion, tree: Sha) -> str:
        expected = criterion.expect.model_dump()
        identity = json.dumps([tree, self._settings.setup, criterion.argv, expected])
        return hashlib.sha256(identity.encode()).hexdigest()[:20]

    def _pass_for(self, trial: _Trial) -> Verdict | None:
        stored = self._stored_pass(trial.criterion, trial.key)
        return _as_verdict(stored, trial.criterion) if stored and stored.holds_for(trial) else None

    def _stored_pass(self, criterion: Criterion, key: str) -> _Pass | None:
        """That the file exists is the pass. Version 1 left it empty."""
        with suppress(DamagedFile):
            return read_in_place(self._passed / key, _Pass)
        only_0 = criterion.expect.exit_codes == (0,)
        bases: list[Sha] | None = [] if BASE_VARIABLE in criterion.command else None
        return _Pass(id=criterion.id, passed=True, exit_code=0 if only_0 else None, bases=bases)


def _as_verdict(stored: _Pass, criterion: Criterion) -> Verdict:
    return Verdict(**stored.model_dump(exclude={"id", "bases"}), id=criterion.id)


def _verdict(criterion: Criterion, result: JobResult, timeout: float) -> Verdict:
    setup_failed = result.ending == "setup_failed"
    if result.ending == "exited" and result.exit_code is not None:
        reason = criterion.expect.unmet(result.exit_code, result.stdout, result.stderr)
    elif result.ending == "timeout":
        reason = f"a timeout after {show_duration(timeout)}"
    else:
        reason = "`setup` failed" if setup_failed else "an error that kept it from running"
    return Verdict(
        id=criterion.id,
        passed=reason is None,
        reason=reason or "",
        output=result.output if reason else tail(result.output, MAX_OUTPUT),
        exit_code=result.exit_code if result.ending == "exited" else None,
        setup_failed=setup_failed,
    )
