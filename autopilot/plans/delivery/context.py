"""What the steps of the plan's own node share."""

from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.core.plan import Plan
from autopilot.engine.step_context import StepContext
from autopilot.gates.gate_context import GateContext


def plan_of(ctx: StepContext) -> Plan:
    assert isinstance(ctx.graph, Plan), "only a plan has a node of its own"
    return ctx.graph


def gate_context(ctx: StepContext, task: str, commit: Sha) -> GateContext:
    """`task` is what a `command` agent gets as AUTOPILOT_TASK."""
    gate = ctx.gate_context(commit, plan=plan_of(ctx), state=ctx.state.store.state)
    return replace(gate, task=task)
