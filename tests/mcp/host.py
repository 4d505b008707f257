"""The SDK's client, in the place of a coding agent."""

import os
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

from autopilot.actions.lookup import all_runs, find_run
from autopilot.mcp.server import build_server
from autopilot.storage.state_paths import RepoStateDir
from tests.support.waiting import eventually


class Host:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        """The client holds each result to the tool's output schema."""
        result = await self.client.call_tool(f"autopilot_{tool}", arguments)
        assert not result.is_error, result.content[0].text
        return result.structured_content

    async def refusal(self, tool, /, **arguments):
        result = await self.client.call_tool(f"autopilot_{tool}", arguments)
        assert result.is_error, result.structured_content
        return result.content[0].text


@asynccontextmanager
async def over_stdio(folder):
    arguments = ["-P", "-m", "autopilot", "mcp"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, cwd=folder, env=dict(os.environ)
    )
    async with Client(server) as client:
        yield Host(client)


@asynccontextmanager
async def in_process(folder):
    """The same server, without the seconds that it takes to start one."""
    async with Client(build_server(folder)) as client:
        yield Host(client)


async def ended(project, plan):
    run = find_run(RepoStateDir(project.path), plan)
    await eventually(lambda: not run.running)


def still_running(project):
    home = RepoStateDir(project.path)
    return [target for target in all_runs(home) if target.running]
