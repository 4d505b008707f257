import pytest

from tests.jobs.contract import RunnerContract

pytestmark = pytest.mark.slow


@pytest.fixture
async def make_runner(fleet, origin):
    def make(secrets=None, **settings):
        if not fleet.serving:
            fleet.worker(secrets=secrets, **settings)
        return fleet.runner(secrets)

    yield make
    await fleet.close()
    assert origin.git("for-each-ref", "refs/autopilot") == ""


class TestTemporalRunner(RunnerContract):
    pass
