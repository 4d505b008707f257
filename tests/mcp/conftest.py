import asyncio

import pytest

from autopilot.actions.runs import steer
from autopilot.runs.control import Request
from tests.mcp.host import still_running


@pytest.fixture
def project(project):
    """Runs that the server starts are detached, so `Project.close` would miss them."""
    project.without_gates()
    yield project
    for target in still_running(project):
        asyncio.run(steer(target, Request(action="cancel")))
