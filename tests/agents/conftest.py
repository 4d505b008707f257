import itertools

import pytest

from autopilot.agents.registry import AdapterRegistry
from autopilot.agents.schemas import Review, WorkAnswer
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.jobs.job import AgentCall, CommitSpec, Job
from autopilot.jobs.local import LocalRunner
from tests.support.model_server import ModelServer


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
async def ask(repo):
    """Runs one job on that agent, through the local runner. `implement` keeps its edits."""
    numbers, runners = itertools.count(), []

    async def ask(agent, prompt="", role="implement", *, sandbox=False, idle=60, seen=None, **call):
        settings = Settings(agents={"it": agent}, sandbox=sandbox)
        harness = AdapterRegistry(settings, repo.path)
        runners.append(LocalRunner(Repository(repo.path), settings, harness, Secrets()))
        edits = role == "implement"
        call.setdefault(
            "request", {"schema": (WorkAnswer if edits else Review).model_json_schema()}
        )
        job = Job(
            id=f"run/pr1/{role}-{next(numbers)}",
            commit=repo.tip(),
            work=AgentCall(agent="it", role=role, task="pr1", prompt=prompt, **call),
            keep=CommitSpec(message="Work", parents=(repo.tip(),)) if edits else None,
            timeout=120,
            idle_timeout=idle,
        )
        return await runners[-1].run(job, ([] if seen is None else seen).append)

    yield ask
    for runner in runners:
        await runner.close()
