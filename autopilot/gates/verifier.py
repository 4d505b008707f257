"""Decides the criteria of a PR or a task, by running commands and asking judges and people."""

import asyncio
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autopilot.agents.invoker import AgentInvoker
from autopilot.agents.schemas import Judgement
from autopilot.core.base import Role, Sha, show_duration
from autopilot.core.criteria import (
    VERIFY,
    Criterion,
    CriterionType,
    Verdict,
    digest,
    pipeline,
)
from autopilot.core.flaky import failed_run, worth_a_second_run
from autopilot.core.limits import key_line
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, printable, tail
from autopilot.gates.command_results import MAX_OUTPUT, for_judge
from autopilot.gates.gate_context import GateContext
from autopilot.git.repository import Repository
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.job import Command, Job, JobResult
from autopilot.storage.stored_json import DamagedFile, read_in_place, read_stored, write_stored

_JUDGES: dict[CriterionType, Role] = {"model_judge": "judge", "advisor_judge": "advisor"}

AskPerson = Callable[[Criterion], Verdict]  # raises Halt while there is no answer


def repository_criteria(settings: Settings) -> tuple[Criterion, ...]:
    if not settings.verify:
        return ()
    text = f"`{settings.verify}` passes"
    return (Criterion(id=VERIFY, type="programmatic", text=text, argv=pipeline(settings.verify)),)


class Verifier:
    def __init__(
        self,
        repo: Repository,
        settings: Settings,
        dispatcher: Dispatcher,
        invoker: AgentInvoker,
        folder: Path,
    ) -> None:
        self._repo, self._settings = repo, settings
        self._dispatcher, self._invoker = dispatcher, invoker
        self._slots = asyncio.Semaphore(settings.verify_parallel or settings.max_parallel)
        self._running: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._passed = folder / "passed"  # the verdict for each tree and command
        self._failed_once = folder / "failed-once"  # the same, until its second run has ended
        self._failed_baselines: dict[str, Verdict] = {}

    async def verify(
        self,
        criteria: Sequence[Criterion],
        context: GateContext,
        ask_person: AskPerson | None = None,
    ) -> list[Verdict]:
        """Commands first; a judge only once they pass, and a person only after that."""
        commands = [criterion for criterion in criteria if criterion.type == "programmatic"]
        verdicts = {c.id: await self._run(c, context) for c in commands}
        context = with_results(context, [(c, verdicts[c.id]) for c in commands])

        def none_failed() -> bool:
            return all(verdict.passed for verdict in verdicts.values())

        for kind, role in _JUDGES.items():
            claims = [c for c in criteria if ("model_judge" if c.judged else c.type) == kind]
            if claims and none_failed():
                for ruling in await self.judge(claims, context, role=role):
                    verdicts[ruling.id] = _with_ruling(verdicts.get(ruling.id), ruling)
        for criterion in [each for each in criteria if each.type == "human"]:
            if ask_person and none_failed():
                verdicts[criterion.id] = ask_person(criterion)
        return list(verdicts.values())

    async def passes(
        self, commands: Sequence[Criterion], commit: Sha
    ) -> list[tuple[Criterion, Verdict]]:
        """Those that are known to pass on this commit's tree. It runs nothing."""
        tree = await self._repo.tree(commit)
        return [(c, found) for c in commands if (found := self._pass_of(c, self._key(c, tree)))]

    async def baseline(self, criterion: Criterion, context: GateContext) -> Verdict:
        """A command's verdict on a base commit. Many PRs ask, so a failure is remembered too."""
        return await self._run(criterion, context, on_base=True)

    def forget_failures(self) -> None:
        """A person may have fixed the machine rather than the code."""
        self._failed_baselines.clear()

    async def judge(
        self,
        claims: Sequence[Criterion],
        context: GateContext,
        *,
        role: Role = "judge",
        item: str = "",
    ) -> list[Verdict]:
        request = context.agent_request(
            f"{item or role}-{digest(claims)}",  # a job from before a claim was reworded is no use
            role,
            "judge",
            values={"claims": claims},
            listed={"criteria": {claim.id: claim.text for claim in claims}},
        )
        agent, answer = await self._invoker.ask(request, Judgement)
        # Of two verdicts on one claim, the failure counts.
        answers = {a.id: a for a in sorted(answer.verdicts, key=lambda each: not each.passed)}
        if missing := [claim.id for claim in claims if claim.id not in answers]:
            raise Halt("retry", f"the {role} ({agent}) gave no verdict on {', '.join(missing)}")
        given = [answers[claim.id] for claim in claims]
        return [Verdict(id=a.id, passed=a.passed, reason=(a.reason or "")[:2000]) for a in given]

    async def _run(
        self, criterion: Criterion, context: GateContext, *, on_base: bool = False
    ) -> Verdict:
        key = self._key(criterion, await self._repo.tree(context.commit))
        async with self._running[key]:
            if remembered := self._pass_of(criterion, key):
                return remembered
            if on_base and key in self._failed_baselines:
                return self._failed_baselines[key].model_copy(update={"id": criterion.id})
            async with self._slots:
                verdict = await self._run_up_to_twice(criterion, context, key, on_base)
            if verdict.passed:
                self._passed.mkdir(exist_ok=True)
                write_stored(self._passed / key, verdict, durable=False)
            elif on_base:
                self._failed_baselines[key] = verdict
            (self._failed_once / key).unlink(missing_ok=True)
            return verdict

    async def _run_up_to_twice(
        self, criterion: Criterion, context: GateContext, key: str, on_base: bool
    ) -> Verdict:
        """The first failure is stored, so that a kill neither repeats that run nor hides it."""
        label = ", on the base" if on_base else ""
        if not (first := read_stored(self._failed_once / key, Verdict)):
            first = await self._run_job(criterion, context, key, label)
            # The base is tried after the PR has failed twice. One more long wait would say nothing.
            hung_base = on_base and first.exit_code is None and not first.setup_failed
            again = worth_a_second_run(criterion, first, self._settings.verify) and not hung_base
            if first.passed or not again:
                return first
            self._failed_once.mkdir(exist_ok=True)
            write_stored(self._failed_once / key, first, durable=False)
        second = await self._run_job(criterion, context, f"{key}-again", f"{label}, once more")
        second.first_failure = failed_run(first) if second.passed else None
        return second

    async def _run_job(
        self, criterion: Criterion, context: GateContext, item: str, label: str
    ) -> Verdict:
        job = Job(
            id=context.job_id(item),
            commit=context.commit,
            refs=context.refs,
            work=Command(argv=criterion.argv),
            timeout=criterion.timeout or self._settings.limits.job_timeout,
        )
        finished = await self._dispatcher.run(job.id, lambda: job, label)
        if finished.cut_short or finished.result.ending == "lost":
            raise Halt("resume" if finished.cut_short else "retry", "a check was killed")
        return _verdict(criterion, finished.result, job.timeout)

    def _key(self, criterion: Criterion, tree: Sha) -> str:
        expected = criterion.expect.model_dump()
        identity = json.dumps([tree, self._settings.setup, criterion.argv, expected])
        return hashlib.sha256(identity.encode()).hexdigest()[:20]

    def _pass_of(self, criterion: Criterion, key: str) -> Verdict | None:
        """That the file exists is the pass. Version 1 left it empty."""
        with suppress(DamagedFile):
            stored = read_in_place(self._passed / key, Verdict)
            return stored and stored.model_copy(update={"id": criterion.id})
        only_0 = criterion.expect.exit_codes == (0,)
        return Verdict(id=criterion.id, passed=True, exit_code=0 if only_0 else None)


def with_results(context: GateContext, ran: Sequence[tuple[Criterion, Verdict]]) -> GateContext:
    """Every judge that is asked in this context is shown what these commands did."""
    return replace(context, values={**context.values, "ran": for_judge(ran)}) if ran else context


def _with_ruling(ran: Verdict | None, ruling: Verdict) -> Verdict:
    update = {"passed": ruling.passed, "reason": ruling.reason, "by_judge": True}
    return ran.model_copy(update=update) if ran else ruling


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


def explain(criteria: Sequence[Criterion], verdicts: Sequence[Verdict]) -> tuple[str, str]:
    """What failed, a line each, and the evidence for whoever repairs it."""
    by_id = {criterion.id: criterion for criterion in criteria}
    failed = [verdict for verdict in verdicts if not verdict.passed]
    summary = ";\n".join(_describe_failure(by_id[v.id], v) for v in failed)
    evidence = "\n".join(f"--- {v.id} ---\n{v.output}" for v in failed if v.output.strip())
    return summary, printable(evidence)


def _describe_failure(criterion: Criterion, verdict: Verdict) -> str:
    text, reason = one_line(criterion.text, 300), one_line(verdict.reason, 2000)
    if criterion.type != "programmatic" or verdict.by_judge:
        return f"{criterion.id} failed: {text} ({reason})"
    label = "" if criterion.id == VERIFY else f"{criterion.id}: "
    outcome = f"was not run, because {reason}" if verdict.setup_failed else f"failed with {reason}"
    if criterion.id == VERIFY and "\n" in criterion.command.strip():  # too long to say which line
        said = key_line(printable(verdict.output))
        return f"`verify` {outcome}{said and f': {said}'}"
    purpose = "" if criterion.command in criterion.text else f" ({text})"
    return f"{label}`{one_line(criterion.command, 300)}` {outcome}{purpose}"
