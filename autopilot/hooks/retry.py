"""Retries a hook by the shared policy. At a usage limit it ends as `waiting` and does not sleep."""

import time
from collections.abc import Awaitable, Callable

from autopilot.core.problems import BadInput
from autopilot.core.retry import Tries
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line
from autopilot.engine.context import RunContext
from autopilot.git.command import GitError
from autopilot.hooks.model import HookResult, HookRun
from autopilot.hooks.store import save_hook_run
from autopilot.jobs.retry import with_retries


async def retry_hook(
    ctx: RunContext, hook_run: HookRun, attempt: Callable[[], Awaitable[HookResult]]
) -> HookResult:
    def before_retry(stop: Stop, tries: Tries) -> None:
        hook_run.passed_over = list(dict.fromkeys([*hook_run.passed_over, *tries.passed_over]))
        if (stop.until or 0) > time.time():  # the work that it guards does the waiting
            raise Halt.of(stop)

    async def counted_attempt() -> HookResult:
        try:
            return await attempt()
        except Halt:
            hook_run.attempt += 1  # so that the next has a job id of its own
            save_hook_run(ctx.run, hook_run)
            raise

    hook_run.until = None
    try:
        return await with_retries(counted_attempt, ctx.settings.limits.retry_policy, before_retry)
    except (BadInput, GitError, OSError) as error:
        return HookResult("failed", one_line(str(error), 400))
    except Halt as halt:
        hook_run.until = halt.stop.until
        return HookResult("failed" if halt.stop.kind == "blocked" else "waiting", halt.stop.reason)
