"""The secrets that the forge has found in a push, which agents and specs may go on quoting."""

from collections.abc import Callable

from autopilot.core.secrets import Secrets
from autopilot.engine.step_context import StepContext
from autopilot.gates.refused_secrets import secrets_at

Mask = Callable[[str], str]


async def found_by_the_forge(ctx: StepContext) -> Secrets:
    return await secrets_at(ctx.repo, ctx.record.secrets_at)


async def public_mask(ctx: StepContext) -> Mask:
    """For text that goes to the forge. It hides those, and the secrets that are always known."""
    return Secrets(ctx.secrets.values | (await found_by_the_forge(ctx)).values).mask
