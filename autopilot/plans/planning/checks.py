"""Validates a proposal: by the rules for any plan, and by stricter ones for a planner's."""

import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.config.validation_errors import quoted
from autopilot.core.claims import overlap
from autopilot.core.criteria import Criterion
from autopilot.core.graph import ancestors, find_cycle, unordered_overlaps
from autopilot.core.plan import Plan, Pr, for_ordering
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.text import one_line
from autopilot.gates.guards import by_name
from autopilot.plans.loading import plan_problems
from autopilot.plans.planning.base_snapshot import BaseSnapshot
from autopilot.plans.planning.proposal import (
    Design,
    DesignedPr,
    Proposal,
    ProposedPr,
    ProposedRequirement,
)
from autopilot.plans.planning.writer import plan_files, spec_file
from autopilot.plans.reader import PLAN_FILE, PlanParseResult, read_plan
from autopilot.plans.specs.criteria import is_vague
from autopilot.plans.specs.reader import read_spec
from autopilot.storage.state_paths import SETTINGS

MAX_PROPOSED_PRS = 200

_SLUG = re.compile(r"(\w+([ .-]\w+)*)?")


@dataclass(frozen=True)
class ValidatedPlan:
    """A proposal that may be written, and the plan that it reads as."""

    proposal: Proposal
    plan: Plan
    snapshot: BaseSnapshot
    source_todo: str | None
    notes: list[str]  # for the user: the dependencies that were added, and warnings


def check(
    proposal: Proposal,
    snapshot: BaseSnapshot,
    *,
    source_todo: str | None = None,
    count: int | None = None,
    owner_notes: Sequence[str] = (),
) -> ValidatedPlan:
    """`count` is the number of PRs that the user asked for. Raises BadInput with every error."""
    if not 1 <= len(proposal.prs) <= MAX_PROPOSED_PRS:
        raise BadInput(f"{len(proposal.prs)} PRs are proposed; a plan has 1 to {MAX_PROPOSED_PRS}")
    nodes = [_as_node(pr) for pr in proposal.prs]
    notes = _order_overlaps(nodes, snapshot.project.settings.shared)
    prs = [
        pr.model_copy(update={"depends_on": node.depends_on})
        for pr, node in zip(proposal.prs, nodes, strict=True)
    ]
    proposal = proposal.model_copy(update={"prs": prs})
    limit = snapshot.project.settings.limits.budget_usd
    if isinstance(proposal, Design) and limit is not None and (proposal.budget_usd or 0) > limit:
        # A plan's budget replaces the user's, and no model may raise that.
        proposal = proposal.model_copy(update={"budget_usd": limit})
        notes.append("The proposed budget was lowered to `limits.budget_usd`.")

    parsed = _read_staged(proposal, snapshot, source_todo, owner_notes)
    problems = [*_protected_warnings(nodes, snapshot.project.settings.protected), *parsed.problems]
    if count is not None and len(prs) != count:
        problems.append(Problem(f"the split has {len(prs)} PRs, and must have exactly {count}"))
    problems += vague_requirements(proposal.requirements)
    for pr, node in zip(prs, nodes, strict=True):
        if not _SLUG.fullmatch(pr.slug):
            cause = f"the slug {quoted(pr.slug)} cannot name a branch"
            problems.append(Problem(f"{cause}; use a few words like csv-writer", node.spec_file))
        problems += spec_errors(node, nodes, snapshot, source_todo)
    if parsed.plan:
        problems += plan_problems(parsed.plan, snapshot.project)
    if errors(problems) or not parsed.plan:
        raise BadInput(*errors(problems))
    return ValidatedPlan(
        proposal, parsed.plan, snapshot, source_todo, [*notes, *map(str, problems)]
    )


def _as_node(pr: ProposedPr) -> Pr:
    """Enough of it for the graph's checks, which must also run when the plan is not valid."""
    spec, needs = read_spec(pr.spec, spec_file(pr)).spec, tuple(pr.depends_on)
    typed = [
        Criterion(id=each.id, type=each.type, text=each.text or each.rubric_ref or "")
        for each in (pr.verification if isinstance(pr, DesignedPr) else ())
    ]
    files, criteria = spec.files or (), (*spec.criteria, *typed)
    node = Pr(pr.id, "", pr.title, spec, spec_file(pr), files, criteria=criteria, depends_on=needs)
    return replace(node, series=spec.series)


def _order_overlaps(nodes: list[Pr], shared_files: Collection[str]) -> list[str]:
    """Adds dependencies until no two PRs that share a file are unordered. Returns the reasons."""
    position = {node.id: n for n, node in enumerate(nodes)}
    if len(position) < len(nodes) or find_cycle(nodes):
        return []  # reading the plan reports these errors
    notes = []
    while overlaps := unordered_overlaps(for_ordering(nodes, shared_files)):
        earlier, later, shared = overlaps[0]  # one at a time, since each may order other pairs too
        node = nodes[position[later]]
        nodes[position[later]] = replace(node, depends_on=(*node.depends_on, earlier))
        notes.append(f"{later} now waits for {earlier}, because they overlap on {shared}.")
    return notes


def _protected_warnings(nodes: Sequence[Pr], protected: Sequence[str]) -> Iterator[Problem]:
    """A PR may edit a protected path that it lists, so whoever accepts the plan should know."""
    for node in nodes:
        for path in by_name(node.files):
            if overlap((path,), (SETTINGS, *protected)):
                message = f"{node.id} lists {path}, so it may edit protected files without approval"
                yield Problem(message, level="warning")


def _read_staged(
    proposal: Proposal, snapshot: BaseSnapshot, source_todo: str | None, notes: Sequence[str]
) -> PlanParseResult:
    key = snapshot.free_key(proposal.name)
    with tempfile.TemporaryDirectory(prefix="autopilot-plan-") as folder:
        for name, text in plan_files(proposal, snapshot, key, source_todo, notes=notes).items():
            Path(folder, name).write_text(text, "utf-8", "replace")
        parsed = read_plan(Path(folder), snapshot.project.repo.checkout, folder_name=key)
        rows = Path(folder, PLAN_FILE).read_text("utf-8").split("\n")
    problems = [_by_entry(problem, rows, proposal) for problem in parsed.problems]
    return PlanParseResult(parsed.plan, problems)


def _by_entry(problem: Problem, rows: Sequence[str], proposal: Proposal) -> Problem:
    """Nobody has seen the staged plan.yaml, so name the PR or requirement instead of the line."""
    if problem.file != PLAN_FILE:
        return problem
    names = {
        "prs:": [pr.id for pr in proposal.prs],
        "requirements:": [f"requirement {each.id}" for each in proposal.requirements],
    }
    entries, name = iter(list[str]()), ""
    for row in rows[: problem.line or 0]:
        if row.startswith("- "):
            name = next(entries, "")
        elif row[:1].isalpha():  # a key of the plan itself
            entries, name = iter(names.get(row, [])), ""
    return replace(problem, file=one_line(name, 80) or None, line=None)


def vague_requirements(requirements: Sequence[ProposedRequirement]) -> Iterator[Problem]:
    for each in requirements:
        if one_line(each.text) and is_vague(each.text):  # reading the plan reports an empty one
            message = f"{quoted(each.text)} is too vague to verify; say what a user could observe"
            yield Problem(message, one_line(f"requirement {each.id}", 80))


def spec_errors(
    pr: Pr, prs: Sequence[Pr], snapshot: BaseSnapshot, source_todo: str | None
) -> list[Problem]:
    """What is only a warning in a person's spec."""
    missing = [path for path in pr.spec.reads if path != source_todo and not snapshot.has(path)]
    messages = [*_criteria_errors(pr), *_read_errors(pr, missing, prs)]
    return [Problem(message, pr.spec_file) for message in messages]


def _criteria_errors(pr: Pr) -> Iterator[str]:
    if not pr.criteria:
        yield "there are no acceptance criteria; add bullets under `## Acceptance Criteria`"
    for criterion in pr.criteria:
        if criterion.not_run:
            yield f"the test command of {criterion.id} cannot be run: {criterion.not_run}"
    for claim in filter(is_vague, (c.text for c in pr.criteria if c.type.endswith("judge"))):
        yield (
            f"the criterion {quoted(claim)} is too vague to verify; "
            "name a command, or something that can be observed"
        )


def _read_errors(pr: Pr, paths: Sequence[str], prs: Sequence[Pr]) -> Iterator[str]:
    before = ancestors(prs, pr.id)
    provided = tuple(file for other in prs if other.id in before for file in other.files or ())
    for path in paths:
        if not overlap(provided, (path,)):
            yield (
                f"the File to Read {quoted(path)} is not on the base, and no dependency of "
                f"{pr.id} lists it; correct the path, or depend on the PR that creates it"
            )
