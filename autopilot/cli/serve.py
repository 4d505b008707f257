"""The commands that start a server: `ui` and `mcp`."""

from pathlib import Path

from autopilot.cli.resolve import here
from autopilot.cli.terminal import say
from autopilot.core.problems import BadInput
from autopilot.engine.project import missing_extra


def ui(*, port: int | None = None, all: bool = False) -> None:
    """Serve the dashboard of this repository, to this machine only.

    Example: `autopilot ui --port 8642`

    Args:
        port: Default: any that is free.
        all: Show every repository that autopilot knows, with what needs you first.
    """
    if error := missing_extra("starlette", "web") or missing_extra("uvicorn", "web"):
        raise BadInput(error)
    from autopilot.web.server import serve

    def announce(url: str) -> None:
        say(f"The dashboard is at {url}", "Ctrl-C stops it.")

    try:
        home = here()
    except BadInput:
        if not all:
            raise
        home = None
    serve(home, port or 0, announce, everywhere=all)


def mcp(*, repo: Path | None = None) -> None:
    """Serve autopilot's tools to a coding agent, over stdio.

    Example: `autopilot mcp`, as in `claude mcp add autopilot -- autopilot mcp`

    Args:
        repo: The repository to serve. Default: the one that holds the current folder.
    """
    if error := missing_extra("mcp", "mcp"):
        raise BadInput(error)
    if repo and not repo.is_dir():
        raise BadInput(f"--repo: {repo} is not a folder. Name your project's folder")
    from autopilot.mcp.server import build_server

    build_server((repo or Path.cwd()).resolve()).run("stdio")
