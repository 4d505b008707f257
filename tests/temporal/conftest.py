import asyncio

import pytest

from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.engine.project import Project
from autopilot.git.repository import Repository
from autopilot.jobs import supervisor_client
from autopilot.jobs.local import LocalRunner
from autopilot.temporal import remote_job, worker
from autopilot.temporal.runner import TemporalRunner
from tests.jobs.harness import ScriptHarness
from tests.support.programs import need
from tests.support.temporal import PROGRAM, DevServer, WorkerProcess, clone, share


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    need(PROGRAM, "temporal")
    server = DevServer(tmp_path_factory.mktemp("temporal"))
    yield server
    server.kill()


@pytest.fixture
def origin(repo, tmp_path):
    return share(repo, tmp_path / "origin.git")


@pytest.fixture
def start_worker(origin, tmp_path):
    """Starts the real command in a new clone."""
    started = []

    def start(name, **settings):
        started.append(WorkerProcess(clone(origin, tmp_path / name), settings))
        return started[-1]

    yield start
    for each in started:
        each.close()


class Fleet:
    """Runners and workers in this process, with a real server and a real remote between them."""

    def __init__(self, repo, origin, runner):
        self._repo, self._origin, self.settings = repo, origin, runner
        self._runners, self.serving = [], {}

    def runner(self, secrets=None, **settings):
        self._runners.append(TemporalRunner(self._project(self._repo, secrets, settings)))
        return self._runners[-1]

    def worker(self, name="one", secrets=None, harness=None, **settings):
        here = clone(self._origin, self._repo.path.with_name(name))
        project = self._project(here, secrets, settings)
        harness = harness or ScriptHarness()
        local = LocalRunner(project.repo, project.settings, harness, project.secrets)
        made = worker.Worker(project, local, print)
        made.clone = here
        self.serving[made] = asyncio.create_task(made.serve(4))
        return made

    async def close(self):
        for each in self.serving:
            each.stop()
        await asyncio.gather(*self.serving.values(), *(runner.close() for runner in self._runners))

    def _project(self, repo, secrets, settings):
        settings = Settings(**{"runner": self.settings, **settings})
        return Project(Repository(repo.path), settings, "main", None, secrets or Secrets(), [])


@pytest.fixture
async def fleet(repo, origin, server, monkeypatch):
    monkeypatch.setattr(supervisor_client, "FINAL_GRACE", 0.3)
    monkeypatch.setattr(supervisor_client, "TERM_GRACE", 0.3)
    monkeypatch.setattr(remote_job, "POLL_EVERY", 0.2)
    monkeypatch.setattr(remote_job, "PICK_UP", 0.2)
    monkeypatch.setattr(worker, "HEARTBEAT_EVERY", 0.2)
    fleet = Fleet(repo, origin, server.runner())
    yield fleet
    await fleet.close()
