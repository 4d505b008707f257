"""The secrets that the forge has found in a push, which agents and specs may go on quoting."""

from collections.abc import Callable

from autopilot.core.refusals import possible_secrets
from autopilot.core.secrets import Secrets
from autopilot.engine.step_context import StepContext

Mask = Callable[[str], str]


async def found_by_the_forge(ctx: StepContext) -> Secrets:
    """Whatever looks like a key, on the lines where it has found a secret."""
    values = []
    for commit, path, number in ctx.record.secrets_at:
        text = await ctx.repo.resolve(commit) and await ctx.repo.read(commit, path)
        for line in (text or "").split("\n")[number - 1 : number]:
            values += possible_secrets(line)
    return Secrets(frozenset(values))


async def public_mask(ctx: StepContext) -> Mask:
    """For text that goes to the forge. It hides those, and the secrets that are always known."""
    return Secrets(ctx.secrets.values | (await found_by_the_forge(ctx)).values).mask
