import asyncio

import pytest

from autopilot.actions.runs import send_request
from autopilot.runs.control import Request
from tests.mcp.host import still_running


@pytest.fixture
def project(project):
    """Runs that the server starts are detached, so `Project.close` would miss them."""
    project.without_gates()
    yield project
    for target in still_running(project):
        asyncio.run(send_request(target, Request(action="cancel")))
