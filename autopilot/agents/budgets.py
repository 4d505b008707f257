"""Whether a budget can stop each agent, as far as can be told without calling a model."""

from collections.abc import Iterator, Mapping

from autopilot.agents.pricing import Meter
from autopilot.agents.registry import adapter_for
from autopilot.agents.selection import in_roles
from autopilot.core.problems import Problem
from autopilot.core.settings import AgentSettings, Settings
from autopilot.jobs.agent_protocol import Unstartable


def budget_warnings(settings: Settings, inherited: Mapping[str, str]) -> Iterator[Problem]:
    if settings.limits.budget_usd is None and settings.limits.daily_budget_usd is None:
        return
    for name in in_roles(settings):
        if (agent := settings.agents.get(name)) and (gap := _gap(agent, settings, inherited)):
            yield Problem(f"{name}: {gap}", level="warning")


def _gap(agent: AgentSettings, settings: Settings, inherited: Mapping[str, str]) -> str | None:
    if agent.kind == "claude":
        return None
    if agent.kind == "command":
        return "a budget can stop it only if it reports `cost_usd`"
    try:
        billing = adapter_for(agent.kind).billing(agent, {**inherited, **agent.env})
    except Unstartable:  # the check of its account says why
        return None
    if billing.subscription:
        return "a subscription pays for it, so no budget can stop it"
    if Meter(settings.prices, agent.model).knows(billing.model):
        return None
    unless = ", unless it reports a cost itself" if agent.kind in ("acp", "opencode") else ""
    if billing.model and not billing.model.startswith("auto"):
        cause = f"there is no price for `{billing.model}`, so no budget can stop it"
        return f"{cause}{unless}. Add the model to `prices`"
    cause = "it picks its own model, and no budget can stop one that has no price"
    return f"{cause}{unless}. Set `model` to have that checked"
