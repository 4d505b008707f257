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
    jobs, runners = [], []

    async def ask(agent, prompt="", role="implement", *, idle=60, seen=None, **call):
        chosen = {key: call.pop(key) for key in ("sandbox", "web_access") if key in call}
        settings = Settings(agents={"it": agent}, limits={"idle_timeout": idle}, **chosen)
        harness = AdapterRegistry(settings, repo.path)
        runners.append(LocalRunner(Repository(repo.path), settings, harness, Secrets()))
        edits = role == "implement"
        call.setdefault(
            "request", {"schema": (WorkAnswer if edits else Review).model_json_schema()}
        )
        job = Job(
            id=f"run/pr1/{role}-{len(jobs)}",
            commit=repo.tip(),
            work=AgentCall(agent="it", role=role, task="pr1", prompt=prompt, **call),
            keep=CommitSpec(message="Work", parents=(repo.tip(),)) if edits else None,
            timeout=120,
            idle_timeout=idle,
        )
        jobs.append(job)
        return await runners[-1].run(job, ([] if seen is None else seen).append)

    ask.cancel = lambda: runners[-1].cancel(jobs[-1].id)
    yield ask
    for runner in runners:
        await runner.close()
