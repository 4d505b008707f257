"""Greenlight: one round of review by agents, merged with the findings of earlier rounds."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from autopilot.agents.invoker import AgentInvoker
from autopilot.agents.schemas import ReviewWithVerdicts, Ruling
from autopilot.core.base import Size
from autopilot.core.criteria import Criterion, Verdict, digest
from autopilot.core.findings import Finding, merge_findings
from autopilot.gates.gate_context import GateContext
from autopilot.gates.verifier import Verifier

_TOPICS: dict[Size, tuple[str, ...]] = {
    "S": ("correctness",),
    "M": ("correctness",),
    "L": ("correctness", "security", "tests"),
}


@dataclass(frozen=True)
class Round:
    findings: list[Finding]  # every one so far, with its status after this round
    verdicts: list[Verdict]  # on those claims that the reviewer has ruled on


async def review_round(
    invoker: AgentInvoker,
    verifier: Verifier,
    context: GateContext,
    *,
    size: Size,
    agents: Sequence[str],
    history: Sequence[Finding],
    claims: Sequence[Criterion] = (),
) -> Round:
    raised, rulings = await _ask_reviewers(invoker, context, _TOPICS[size], agents, history, claims)
    findings = merge_findings(history, raised)

    if size == "L":
        # The code has changed since a finding was refuted, so it may have become true.
        confirmed = {f.id for f in history if f.status not in ("noted", "refuted")}
        fresh = [f for f in findings if f.blocks_merge and f.id not in confirmed]
        for finding, reason in await _rejected(verifier, context, "skeptic", fresh, _is_real):
            finding.status, finding.reply = "refuted", reason

    # Neither author nor reviewer has the last word on a declined finding that is raised again.
    repeated = [
        finding
        for finding in findings
        if finding.status == "declined"
        and any(again.severity != "minor" and again.repeats(finding) for again in raised)
    ]
    for finding, reason in await _rejected(verifier, context, "arbiter", repeated, _is_fair):
        finding.status, finding.upheld, finding.reply = "open", True, reason
    return Round(findings, _verdicts(claims, rulings))


async def _ask_reviewers(
    invoker: AgentInvoker,
    context: GateContext,
    topics: Iterable[str],
    agents: Sequence[str],
    history: Sequence[Finding],
    claims: Sequence[Criterion],
) -> tuple[list[Finding], list[Ruling]]:
    earlier = [f for f in history if not f.source and f.status not in ("fixed", "noted")]
    listed = {"findings": {finding.id: finding.text for finding in earlier}}
    if claims:
        listed["criteria"] = {claim.id: claim.text for claim in claims}

    async def ask(topic: str) -> tuple[str, ReviewWithVerdicts]:
        request = context.agent_request(
            f"{topic}-{digest(claims)}" if claims else topic,  # a reworded claim needs a new job
            "review",
            "review",
            values={"brief": topic, "earlier": earlier, "claims": claims},
            listed=listed,
            agents=agents,
        )
        return await invoker.ask(request, ReviewWithVerdicts)

    raised, rulings = [], []
    for result in await asyncio.gather(*map(ask, topics), return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        agent, answer = result
        raised += [reported.finding(by=agent) for reported in answer.findings]
        rulings += answer.verdicts
    return raised, rulings


def _verdicts(claims: Sequence[Criterion], rulings: Sequence[Ruling]) -> list[Verdict]:
    """Of two rulings on one claim, the failure counts."""
    given = {each.id: each for each in sorted(rulings, key=lambda each: not each.passed)}
    return [
        Verdict(
            id=claim.id,
            passed=ruling.passed,
            reason=(ruling.reason or "")[:2000],
            by_judge=claim.judged,
            ruled_on=digest([claim]),
        )
        for claim in claims
        if (ruling := given.get(claim.id))
    ]


def _is_real(finding: Finding) -> str:
    return f"This review finding is real. Try to refute it from the code first.\n{finding}"


def _is_fair(finding: Finding) -> str:
    return (
        "The author is right to decline this review finding, and the change is sound without "
        f"acting on it.\n{finding}\nThe author's reason: {finding.reply}"
    )


async def _rejected(
    verifier: Verifier,
    context: GateContext,
    item: str,
    findings: Sequence[Finding],
    claim: Callable[[Finding], str],
) -> list[tuple[Finding, str]]:
    """The findings of which a judge does not accept the claim, with the judge's reason."""
    if not findings:
        return []
    claims = [Criterion(id=f.id, type="model_judge", text=claim(f)) for f in findings]
    verdicts = await verifier.judge(claims, context, item=item)
    return [(f, v.reason) for f, v in zip(findings, verdicts, strict=True) if not v.passed]
