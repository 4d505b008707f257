"""How long to sleep between two looks at the forge."""

from autopilot.engine.step_context import StepContext

_SHARE = 1 / 8  # of the distance to a likely moment. A result is seen at most that much late


def interval(age: float, expected: float | None, *, shortest: float, longest: float) -> float:
    """Short just after the start and around the `expected` age, and longer away from both."""
    distance = age if expected is None else min(age, abs(age - expected))
    return min(longest, max(shortest, _SHARE * distance))


def next_poll(
    ctx: StepContext, age: float, expected: float | None = None, *, weight: int = 1
) -> float:
    """The PRs that wait share the forge's fastest rate. One read of checks has a `weight` of 1."""
    shortest = ctx.forge.shortest_poll * weight * max(1, len(ctx.state.waiting))
    return interval(age, expected, shortest=shortest, longest=ctx.settings.forge.poll)
