"""A PR as one poll of the forge shows it."""

from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.forges.feedback import Feedback
from autopilot.forges.forge import Check, Forge, Pull, Rules


@dataclass(frozen=True)
class PrSnapshot:
    pull: Pull
    comments: list[Feedback]
    rules: Rules
    checks: list[Check]


async def observe(forge: Forge, number: int, head: Sha) -> PrSnapshot:
    """All that one poll asks of the forge."""
    pull = await forge.get_pull(number)
    if pull.state != "open":
        return PrSnapshot(pull, [], Rules(), [])
    comments, rules = await forge.feedback(number), await forge.rules(pull.target)
    return PrSnapshot(pull, comments, rules, await forge.checks(head))
