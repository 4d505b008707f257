"""Sends a request to the first agent that is not paused, and validates the answer."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from autopilot.agents import rate_limits, resuming, selection
from autopilot.agents.personas import approved_lessons, find_persona, repository_instructions
from autopilot.agents.prompts import render
from autopilot.agents.schemas import Answer
from autopilot.core.base import EDITING_ROLES, Role, Sha, show_duration
from autopilot.core.job_refs import JobRefs
from autopilot.core.settings import Settings
from autopilot.core.state import Session
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line, tail
from autopilot.jobs.dispatch import Dispatcher, Finished
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import AgentCall, CommitSpec, Job, JobResult
from autopilot.storage.state_paths import RepoStateDir

A = TypeVar("A", bound=Answer)


@dataclass(frozen=True)
class AgentRequest:
    job_id: str
    role: Role
    task: str
    commit: Sha
    template: str  # in references/prompts
    values: Mapping[str, object]
    listed: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # criteria, findings
    keep: CommitSpec | None = None
    subagent: str | None = None
    agents: Sequence[str] = ()  # instead of the role's list
    passed_over: Sequence[str] = ()  # agents that kept failing; asked only if there is no other
    resume: Session | None = None
    background: Sequence[str] = ()  # texts in the prompt that one conversation needs only once
    timeout: float | None = None
    refs: JobRefs = field(default_factory=JobRefs)


@dataclass(frozen=True)
class AgentAttempt(Generic[A]):
    agent: str
    result: JobResult
    answer: A | Stop
    session: Session | None = None  # its conversation, if that can go on


class AgentInvoker:
    def __init__(self, settings: Settings, checkout: Path, dispatcher: Dispatcher) -> None:
        self._settings, self._checkout, self._dispatcher = settings, checkout, dispatcher

    async def ask(self, request: AgentRequest, model: type[A]) -> tuple[str, A]:
        """The agent and its valid answer. Anything less raises Halt."""
        attempt = await self.attempt(request, model)
        if isinstance(attempt.answer, Stop):
            raise Halt.of(attempt.answer)
        return attempt.agent, attempt.answer

    async def attempt(self, request: AgentRequest, model: type[A]) -> AgentAttempt[A]:
        """For editing roles, whose work counts however they end. Raises Halt if none can start."""
        finished = await self._dispatcher.run(request.job_id, lambda: self._job(request, model))
        call = finished.job.work
        assert isinstance(call, AgentCall)
        answer = self._stop_for(finished, call, request) or validated(finished.result, call, model)
        if isinstance(answer, str):
            answer = Stop(kind="retry", reason=f"the {call.role} agent ({call.agent}) {answer}")
        if isinstance(answer, Stop) and answer.kind == "retry":
            others = set(self._candidates(request)) - {call.agent, *request.passed_over}
            answer.agent = call.agent if any(map(self._available_soon, others)) else None
        crashed = isinstance(answer, Stop) and answer.kind == "retry"
        # A conversation that crashed or hung would only do so again.
        session = None if crashed else self._session(finished, call, request)
        return AgentAttempt(call.agent, finished.result, answer, session)

    def _session(
        self, finished: Finished, call: AgentCall, request: AgentRequest
    ) -> Session | None:
        report = finished.result.report
        if report is None:  # the agent never started
            return call.resume
        if self._was_not_resumed(finished, call):
            return None
        trims = request.keep and resuming.may_leave_out(self._settings, call.agent)
        background = (self._guidance(), *request.background) if trims else ()
        return resuming.after(call, report, background)

    @cached_property
    def _instructions(self) -> str:
        return repository_instructions(self._checkout)

    def _guidance(self) -> str:
        return f"{self._instructions}\n\n{approved_lessons(self._checkout)}".strip()

    def _job(self, request: AgentRequest, model: type[Answer]) -> Job:
        if stop := self._over_budget() or self._all_paused(request):
            raise Halt.of(stop)
        agent = next(name for name in self._candidates(request) if not self._pause(name))
        name = request.subagent
        persona = find_persona(name, self._settings, self._checkout) if name else None
        schema, instructions = _schema(model), self._guidance()
        prompt = render(
            request.template,
            role=request.role,
            persona=persona.prompt if persona else "",
            instructions=instructions,
            schema=json.dumps(schema),
            **request.values,
        )
        prompt = prompt.encode(errors="replace").decode()  # file names need not be UTF-8
        resume = request.resume if request.resume and request.resume.agent == agent else None
        if resume:
            if not resuming.may_leave_out(self._settings, agent):
                resume = resume.model_copy(update={"holds": []})
            folder = job_folder(RepoStateDir(self._checkout), request.job_id)
            background = (instructions, *request.background)
            prompt = resuming.follow_up(prompt, resume, background, folder)
        listed = {
            key: [{"id": id, "text": text} for id, text in items.items()]
            for key, items in request.listed.items()
        }
        limits = self._settings.limits
        call = AgentCall(
            agent=agent,
            role=request.role,
            task=request.task,
            prompt=prompt,
            request={"schema": schema, **listed},
            # An agent that is asked for by name is wanted for its own model.
            model=persona.model if persona and not request.agents else None,
            resume=resume,
            budget_usd=self._dispatcher.ledger.remaining_usd,
            declared=request.keep.declared if request.keep else (),
        )
        return Job(
            id=request.job_id,
            commit=request.commit,
            refs=request.refs,
            work=call,
            keep=request.keep,
            setup="attempted" if request.role == "repair" else "required",
            timeout=min(limits.job_timeout, request.timeout or limits.job_timeout),
            idle_timeout=limits.idle_timeout,
        )

    def _stop_for(self, finished: Finished, call: AgentCall, request: AgentRequest) -> Stop | None:
        result, report = finished.result, finished.result.report
        who = f"the {call.role} agent ({call.agent})"
        provider = selection.provider(self._settings, call.agent)
        if report and report.outcome in ("limit", "refused"):
            if report.outcome == "limit":
                rate_limits.limited(provider, report.detail, report.retry_at)
            else:
                rate_limits.refused(provider, report.detail)
            fall_back = Stop(kind="wait", reason=f"{who} is unavailable", until=time.time())
            return self._all_paused(request) or fall_back
        if finished.cut_short:
            return Stop(kind="resume", reason=f"{who} was cut short")
        if result.ending in ("unstartable", "setup_failed"):
            what = "`setup` failed" if result.ending == "setup_failed" else f"{who} cannot start"
            cause = one_line(tail(result.output, 300), 300).rstrip(".")
            return Stop(kind="person", reason=f"{what}: {cause}. Fix that, then resume")
        if self._was_not_resumed(finished, call):
            return Stop(kind="resume", reason=f"{who} could not continue its conversation")
        if result.ending == "exited" and report and report.outcome == "answered":
            rate_limits.answered(provider)
            return None
        job = finished.job
        cause = {
            "timeout": f"ran past its time limit ({show_duration(job.timeout)})",
            "idle": f"was silent for {show_duration(job.idle_timeout or 0)}",
            "lost": "was killed",
        }.get(result.ending, f"crashed: {one_line(report.detail if report else result.output)}")
        return self._over_budget() or Stop(kind="retry", reason=f"{who} {cause}")

    def _was_not_resumed(self, finished: Finished, call: AgentCall) -> bool:
        report = finished.result.report
        gave_out = finished.result.ending == "exited" and not self._over_budget()
        return report is not None and resuming.was_not_resumed(call, report, gave_out=gave_out)

    def _over_budget(self) -> Stop | None:
        reason = self._dispatcher.ledger.refusal
        return Stop(kind="person", reason=reason) if reason else None

    def _all_paused(self, request: AgentRequest) -> Stop | None:
        names = self._candidates(request)
        paused = {name: pause for name in names if (pause := self._pause(name))}
        if len(paused) < len(set(names)):
            return None
        if ending := [(pause.until, name) for name, pause in paused.items() if not pause.refused]:
            until, name = min(ending)
            when = f"{datetime.fromtimestamp(until):%a %H:%M}"
            return Stop(kind="wait", reason=f"{name} is at a usage limit until {when}", until=until)
        causes = "; ".join(f"{name}: {one_line(pause.reason)}" for name, pause in paused.items())
        reason = f"the login was refused ({causes}). Log in or add credit, then resume"
        return Stop(kind="person", reason=reason if paused else "no agent is configured")

    def _candidates(self, request: AgentRequest) -> Sequence[str]:
        settings = self._settings
        names = request.agents or selection.candidates(settings, request.role, request.subagent)
        if settings.runner.kind == "local":  # a worker has agents of its own
            names = [n for n in names if selection.usable(settings, n, self._checkout)] or names
        preferred = [name for name in names if name not in request.passed_over]
        return preferred if any(map(self._available_soon, preferred)) else names

    def _available_soon(self, agent: str) -> bool:
        """Whether it can work now, or after a wait that needs no person."""
        pause, latest = self._pause(agent), time.time() + self._settings.limits.max_wait
        return pause is None or (not pause.refused and pause.until <= latest)

    def _pause(self, agent: str) -> rate_limits.ProviderPause | None:
        return rate_limits.current(selection.provider(self._settings, agent))


@cache
def _schema(model: type[Answer]) -> dict[str, Any]:
    return model.model_json_schema()


def validated(result: JobResult, call: AgentCall, model: type[A]) -> A | str:
    """The answer, or what the agent did wrong."""
    answer = result.report.answer if result.report else None
    try:
        if answer is not None or call.role in EDITING_ROLES:
            return model.model_validate(answer or {})
    except ValidationError as error:
        first = error.errors()[0]
        return f"gave a malformed answer ({'.'.join(map(str, first['loc']))}: {first['msg']})"
    return "gave no answer in JSON"
