"""`demo --live`: the demo's todo with the user's own agents, within tight limits."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from autopilot.actions.demo import BASE_SETTINGS, TODO, build_demo
from autopilot.actions.planning import open_planner
from autopilot.actions.role_results import TEST_RUNS, SeenJob, seen_jobs
from autopilot.agents import selection
from autopilot.agents.executable import find_program, split_argv
from autopilot.config.settings import read_settings
from autopilot.core.cost import total
from autopilot.core.problems import BadInput, errors
from autopilot.core.settings import AgentSettings, Settings
from autopilot.jobs.journal import OnEvent
from autopilot.plans.planning.planner import PlanResult
from autopilot.plans.planning.request import todo_request
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import SETTINGS, RepoStateDir

BUDGET_USD = 3.0
# These bound the agents that report no cost, and stop at a usage limit rather than sit it out.
_LIMITS = {
    "job_timeout": "10m",
    "idle_timeout": "5m",
    "max_wait": "2m",
    "retries": 1,
    "repairs": 2,
    "amendments": 1,
}
_NOTE = "This is a short trial of the set-up. Use a single PR, and ask no questions."


def own_agents(checkout: Path, only: str | None) -> Settings:
    """What the checkout's settings say about agents, in a form that works from any folder."""
    declared, problems = read_settings(checkout)
    if errors(problems):
        raise BadInput(*problems)
    if only and only not in (names := dict.fromkeys((*declared.agents, *selection.CLIS))):
        raise BadInput(f"--agent: there is no agent `{only}`. Use one of {', '.join(names)}")
    wanted = Settings(
        agents=declared.agents,
        roles={"default": (only,)} if only else declared.roles,
        prices=declared.prices,
        sandbox=declared.sandbox,
        web_access=declared.web_access,
    )
    settings = selection.with_agents(wanted)
    if missing := errors(selection.missing_agents(settings, checkout)):
        raise BadInput(*missing)
    agents = {
        name: _anchored(settings.agents[name], checkout) for name in selection.in_roles(settings)
    }
    return settings.model_copy(update={"agents": agents})


def _anchored(agent: AgentSettings, checkout: Path) -> AgentSettings:
    program, flags = split_argv(agent)
    argv = (*(find_program(agent, checkout) or program), *flags)
    writable = (*(str(checkout / os.path.expanduser(path)) for path in agent.writable), TEST_RUNS)
    return agent.model_copy(update={"argv": argv, "writable": writable})


@dataclass
class LiveDemo:
    settings: Settings
    budget_usd: float
    checkout: Path
    _planning_jobs: list[SeenJob] = field(default_factory=list)

    @classmethod
    async def build(cls, folder: Path | None, settings: Settings, budget_usd: float) -> "LiveDemo":
        demo = cls(settings, budget_usd, await build_demo(folder, live=True))
        (demo.checkout / TEST_RUNS).touch()  # a sandbox can only open up what exists
        demo._write_settings()
        return demo

    async def plan(self, on_event: OnEvent) -> PlanResult:
        """Raises BadInput or Halt."""
        request = todo_request(self.checkout, self.checkout / TODO, note=_NOTE)
        async with open_planner(self.checkout, request, on_event) as planner:
            try:
                return await planner.plan(request, unattended=True)
            finally:  # their folders go with the planner, and so does what it has spent
                self._planning_jobs = await self.jobs()
                self._write_settings()

    async def jobs(self) -> list[SeenJob]:
        return self._planning_jobs + await seen_jobs(RepoStateDir(self.checkout))

    def _write_settings(self) -> None:
        spent = total(job.cost for job in self._planning_jobs).usd or 0
        limits = {**_LIMITS, "budget_usd": round(max(0, self.budget_usd - spent), 4)}
        agents = self.settings.model_dump(mode="json", exclude_defaults=True)
        settings = {**BASE_SETTINGS, **agents, "limits": limits}
        write_atomically(self.checkout / SETTINGS, yaml.safe_dump(settings, sort_keys=False))
