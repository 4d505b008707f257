import pytest

from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.jobs import supervisor_client
from autopilot.jobs.local import LocalRunner
from tests.jobs.harness import ScriptHarness, ignore


@pytest.fixture
async def make_runner(repo, monkeypatch):
    monkeypatch.setattr(supervisor_client, "FINAL_GRACE", 0.3)
    monkeypatch.setattr(supervisor_client, "TERM_GRACE", 0.3)
    made = []

    def make(secrets=None, **settings):
        parts = Settings(**settings), ScriptHarness(), secrets or Secrets()
        made.append(LocalRunner(Repository(repo.path), *parts))
        return made[-1]

    yield make
    for runner in made:
        await runner.close()


@pytest.fixture
def run(make_runner):
    """Runs one job in a runner of its own, as a new run would."""
    return lambda job, **settings: make_runner(**settings).run(job, ignore)
