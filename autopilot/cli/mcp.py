"""mcp."""

from pathlib import Path

from autopilot.core.problems import BadInput
from autopilot.engine.project import missing_extra


def mcp(*, repo: Path | None = None) -> None:
    """Serve autopilot's tools to a coding agent, over stdio.

    Example: `autopilot mcp`, as in `claude mcp add autopilot -- autopilot mcp`

    Args:
        repo: The repository to serve. Default: the one that holds the current folder.
    """
    if fault := missing_extra("mcp", "mcp"):
        raise BadInput(fault)
    if repo and not repo.is_dir():
        raise BadInput(f"--repo: {repo} is not a folder. Name your project's folder")
    from autopilot.mcp.server import build_server

    build_server((repo or Path.cwd()).resolve()).run("stdio")
