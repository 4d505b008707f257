"""Decides the criteria of a PR or a task, by running commands and asking judges and people."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from autopilot.agents.invoker import AgentInvoker
from autopilot.agents.schemas import Judgement
from autopilot.core.base import Role, Sha
from autopilot.core.criteria import (
    VERIFY,
    Criterion,
    CriterionType,
    Verdict,
    digest,
    pipeline,
)
from autopilot.core.flaky import VERIFY_QUICK
from autopilot.core.limits import key_line
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, printable
from autopilot.gates.command_results import for_judge
from autopilot.gates.command_runner import CommandRunner
from autopilot.gates.gate_context import GateContext
from autopilot.git.repository import Repository
from autopilot.jobs.dispatch import Dispatcher

_JUDGES: dict[CriterionType, Role] = {"model_judge": "judge", "advisor_judge": "advisor"}

AskPerson = Callable[[Criterion], Verdict]  # raises Halt while there is no answer


def repository_criteria(settings: Settings) -> tuple[Criterion, ...]:
    """What must pass on what lands. Without `verify`, that is `verify_quick`."""
    if not settings.verify:
        return (_criterion(VERIFY_QUICK, settings.verify_quick),) if settings.verify_quick else ()
    quick = stand_in(settings)
    remark = f" (until the merge queue, `{quick.command}` may stand in for it)" if quick else ""
    return (_criterion(VERIFY, settings.verify, remark),)


def stand_in(settings: Settings) -> Criterion | None:
    """What may be run in place of `verify` until a PR is in the merge queue."""
    quick, full = (settings.verify_quick or "").strip(), (settings.verify or "").strip()
    if not (quick and full) or quick == full:
        return None
    return _criterion(
        VERIFY_QUICK, quick, " (a quick check: the full `verify` comes before merging)"
    )


def _criterion(id: str, command: str, remark: str = "") -> Criterion:
    text = f"`{command}` passes{remark}"
    return Criterion(id=id, type="programmatic", text=text, argv=pipeline(command))


class Verifier:
    def __init__(
        self,
        repo: Repository,
        settings: Settings,
        dispatcher: Dispatcher,
        invoker: AgentInvoker,
        folder: Path,
    ) -> None:
        self._invoker = invoker
        self._commands = CommandRunner(repo, settings, dispatcher, folder)

    async def verify(
        self,
        criteria: Sequence[Criterion],
        context: GateContext,
        ask_person: AskPerson | None = None,
    ) -> list[Verdict]:
        """Commands first; a judge only once they pass, and a person only after that."""
        commands = [criterion for criterion in criteria if criterion.type == "programmatic"]
        verdicts = {each.id: each for each in await self._commands.run(commands, context)}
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
        known = [(each, await self._commands.known_pass(each, commit)) for each in commands]
        return [(command, verdict) for command, verdict in known if verdict]

    async def baseline(self, criterion: Criterion, context: GateContext) -> Verdict:
        """A command's verdict on a base commit. Many PRs ask, so a failure is remembered too."""
        return await self._commands.baseline(criterion, context)

    def forget_failures(self) -> None:
        """A person may have fixed the machine rather than the code."""
        self._commands.forget_failures()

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


def with_results(context: GateContext, ran: Sequence[tuple[Criterion, Verdict]]) -> GateContext:
    """Every judge that is asked in this context is shown what these commands did."""
    return replace(context, values={**context.values, "ran": for_judge(ran)}) if ran else context


def _with_ruling(ran: Verdict | None, ruling: Verdict) -> Verdict:
    update = {"passed": ruling.passed, "reason": ruling.reason, "by_judge": True}
    return ran.model_copy(update=update) if ran else ruling


def explain(criteria: Sequence[Criterion], verdicts: Sequence[Verdict]) -> tuple[str, str]:
    """What failed, a line each, and the evidence for whoever repairs it."""
    by_id = {criterion.id: criterion for criterion in criteria}
    failed = [(by_id[verdict.id], verdict) for verdict in verdicts if not verdict.passed]
    summary = ";\n".join(_describe_failure(*each) for each in failed)
    evidence = "\n".join(
        f"--- {c.name or one_line(c.command)} ---\n{v.output}"
        for c, v in failed
        if v.output.strip()
    )
    return summary, printable(evidence)


def _describe_failure(criterion: Criterion, verdict: Verdict) -> str:
    text, reason = one_line(criterion.text, 300), one_line(verdict.reason, 2000)
    if criterion.type != "programmatic" or verdict.by_judge:
        verdict_on = f"{criterion.name} failed" if criterion.name else "not met"
        return f"{verdict_on}: {text} ({reason})"
    is_setting = criterion.id in (VERIFY, VERIFY_QUICK)
    label = f"{criterion.name}: " if criterion.name and not is_setting else ""
    outcome = f"was not run, because {reason}" if verdict.setup_failed else f"failed with {reason}"
    if is_setting and "\n" in criterion.command.strip():  # too long to say which line
        said = key_line(printable(verdict.output))
        return f"`{criterion.id}` {outcome}{said and f': {said}'}"
    purpose = "" if criterion.command in criterion.text else f" ({text})"
    return f"{label}`{one_line(criterion.command, 300)}` {outcome}{purpose}"
