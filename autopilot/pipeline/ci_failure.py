"""Whose fault a failed check is, and what an agent or a person is told about it."""

from collections.abc import Sequence
from dataclasses import replace

from autopilot.core.state import Failure, Gate
from autopilot.core.text import listed
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import Check

_LOGS_SHOWN = 3


async def split_by_fault(
    ctx: StepContext, failed: Sequence[Check]
) -> tuple[list[Check], list[Check]]:
    """The failures of the code, and those of the service."""
    code, service = [], []
    for check in failed:
        if not (fault := check.service_fault):
            code.append(check)
        elif fault.workflow_file and (edited := await _edits_to(ctx, fault.workflow_file)):
            detail = f"{check.detail}: {fault.cause}. This PR changes {listed(edited)}"
            code.append(replace(check, detail=detail, service_fault=None))
        else:
            service.append(check)
    return code, service


async def failure_to_repair(
    ctx: StepContext, code: Sequence[Check], summary: str, gate: Gate
) -> Failure:
    logs = [await ctx.forge.failure_log(check) for check in code[:_LOGS_SHOWN]]
    summary = f"{summary}: {', '.join(sorted(check.name for check in code))}"
    mask = ctx.secrets.mask
    return Failure(kind="ci", summary=mask(summary), evidence=mask("\n\n".join(logs)), gate=gate)


def cause_and_fix(service: Sequence[Check]) -> str:
    """Of the fault that a person can do most about. It reads the same after each attempt."""
    faults = [check.service_fault for check in service if check.service_fault]
    fault = min(faults, key=lambda f: (f.kind != "billing", f.kind == "cancelled", f.cause))
    names = sorted({check.name for check in service if check.service_fault == fault})
    return f"CI gave no verdict on the code ({listed(names, 3)}): {fault.cause}. {fault.fix}"


async def _edits_to(ctx: StepContext, workflow_file: str) -> list[str]:
    """The PR's changes to that workflow, and to those that it calls."""
    text = await ctx.repo.read(ctx.head, workflow_file) or ""
    return [
        path
        for path in await ctx.repo.changed_paths(ctx.base, ctx.head)
        if path == workflow_file or (path.startswith(".github/workflows/") and path in text)
    ]
