"""When the approach that vetting the plan gave a PR still holds, so that it needs no other."""

from collections.abc import Collection, Iterable

from autopilot.core import criteria
from autopilot.core.acceptance import text_digest
from autopilot.core.claims import covers
from autopilot.core.plan import Plan, Pr, for_ordering
from autopilot.core.spec_identity import words

MAX_APPROACH = 20_000  # characters


def brief_digest(plan: Plan, pr: Pr) -> str:
    """Of all that the plan asks of this PR."""
    asked = [(each.text, each.check) for each in plan.requirements if each.id in pr.covers]
    spec = words(pr.spec.text), criteria.digest(pr.criteria), pr.files, pr.depends_on
    return text_digest(repr((spec, asked, plan.notes)))


def touched(pr: Pr, changed: Iterable[str], shared: Collection[str]) -> list[str]:
    """The changed paths that it edits, shared files aside. All of them, if it does not say."""
    [own] = for_ordering([pr], shared)
    return [path for path in changed if own.files is None or covers(own.files, path)]
