"""A skill's trigger cases, how the router does on them, and the baseline that it must keep."""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from autopilot.config.text_files import read_text
from autopilot.config.validation_errors import quoted
from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.base import Strict
from autopilot.core.problems import BadInput, Problem
from autopilot.skills.router import ROUTER, Router, stems
from autopilot.skills.skill import Skill, sections
from autopilot.storage.atomic_write import write_atomically

CASES_FILE = "acceptance/TRIGGER_TESTS.md"
BASELINE_FILE = "acceptance/BASELINE.md"
_MIN_CASES = 4
_REFREEZE = "`autopilot skills check DIR --freeze`"

CaseKind = Literal["positive", "negative"]
KINDS: tuple[CaseKind, ...] = ("positive", "negative")


class Rate(Strict):
    passed: int = Field(ge=0)
    cases: int = Field(gt=0)

    def __str__(self) -> str:
        return f"{self.passed} of {self.cases}"

    def below(self, other: "Rate") -> bool:
        return self.passed * other.cases < other.passed * self.cases


class Baseline(Strict):
    version: int = Field(ge=1, le=1)
    router: str
    positive: Rate
    negative: Rate


@dataclass(frozen=True)
class CaseResult:
    kind: CaseKind
    request: str
    routed_to: str | None
    passed: bool


def rate(results: list[CaseResult], kind: CaseKind) -> Rate:
    """Kept apart by kind: with many skills, a negative case is far easier to pass."""
    outcomes = [result.passed for result in results if result.kind == kind]
    return Rate(passed=sum(outcomes), cases=len(outcomes))


def run_cases(skill: Skill, router: Router) -> list[CaseResult]:
    """A positive case must reach this skill; a negative one may go anywhere else."""
    results = []
    for kind, request in _read_cases(skill):
        chosen = router.route(request)
        passed = (chosen == skill.name) == (kind == "positive")
        results.append(CaseResult(kind, request, chosen, passed))
    return results


def _read_cases(skill: Skill) -> list[tuple[CaseKind, str]]:
    path = skill.folder / CASES_FILE
    file = str(path)
    found = sections(read_text(path), file)
    cases: list[tuple[CaseKind, str]] = []
    problems = []
    for kind in KINDS:
        headed = [section for title, section in found.items() if title.startswith(kind)]
        items = [item for section in headed for item in section.items()]
        matches = ((re.match(r'"([^"]+)"', item.flat), item.line) for item in items)
        requests = {match[1]: line for match, line in matches if match}
        if len(requests) < _MIN_CASES:
            fix = f'list {_MIN_CASES} under `## {kind.title()}`, each as `- "a request"`'
            line = headed[0].line if headed else None
            problems.append(Problem(f"there are {len(requests)} {kind} cases; {fix}", file, line))
        for request, line in requests.items():
            if kind == "positive" and _phrase(request) in _phrase(skill.header.description):
                message = "this case copies the description, so it tests nothing; reword it"
                problems.append(Problem(message, file, line))
        cases += [(kind, request) for request in requests]
    if problems:
        raise BadInput(*problems)
    return cases


def _phrase(text: str) -> str:
    return f" {' '.join(stems(text))} "


def check_baseline(skill: Skill, results: list[CaseResult]) -> None:
    """Raises BadInput if there is no baseline, or if a pass rate has dropped below it."""
    path = skill.folder / BASELINE_FILE
    yaml = split_front_matter(read_text(path))[0] if path.exists() else None
    if yaml is None:
        raise BadInput(Problem(f"no pass rate is frozen here; run {_REFREEZE}", str(path)))
    document = parse_yaml(yaml, str(path), first_line=2)
    baseline = document.validate(Baseline)
    if baseline and baseline.router != ROUTER:
        cause = f"this was measured with {quoted(baseline.router)}, not `{ROUTER}`"
        document.error(f"{cause}; run {_REFREEZE}", "router")
    elif baseline:
        for kind in KINDS:
            now, frozen = rate(results, kind), getattr(baseline, kind)
            if now.below(frozen):
                misses = "; ".join(_miss(t) for t in results if t.kind == kind and not t.passed)
                cause = f"{kind} cases dropped from {frozen} to {now} ({misses})"
                document.error(f"{cause}; fix the description, or accept it with --freeze", kind)
    document.finish()


def freeze(skill: Skill, results: list[CaseResult]) -> None:
    rates = {kind: rate(results, kind) for kind in KINDS}
    misses = [f"- {result.kind}: {_miss(result)}" for result in results if not result.passed]
    lines = [
        "---",
        "version: 1",
        f"router: {ROUTER}",
        *(f"{kind}: {{passed: {r.passed}, cases: {r.cases}}}" for kind, r in rates.items()),
        "---",
        "",
        f"# Baseline of {skill.name}",
        "",
        f"Of the cases in TRIGGER_TESTS.md, {rates['positive']} positive and {rates['negative']} "
        "negative ones pass.",
        "The router picks the description in the bundle with the highest TF-IDF cosine to the",
        "request. It matches words, so this says nothing of how a host's model chooses.",
        f"Written by {_REFREEZE}; `--strict` fails on a lower rate.",
        *(["", "## Misses", "", *misses] if misses else []),
    ]
    write_atomically(skill.folder / BASELINE_FILE, "\n".join(lines) + "\n")


def _miss(result: CaseResult) -> str:
    return f'"{result.request}" goes to {result.routed_to or "no skill"}'
