"""ui."""

from autopilot.cli.resolve import here
from autopilot.cli.terminal import say
from autopilot.core.problems import BadInput
from autopilot.engine.project import missing_extra


def ui(*, port: int | None = None) -> None:
    """Serve the dashboard of this repository, to this machine only.

    Example: `autopilot ui --port 8642`

    Args:
        port: Default: any that is free.
    """
    if fault := missing_extra("starlette", "web") or missing_extra("uvicorn", "web"):
        raise BadInput(fault)
    from autopilot.web.server import serve

    serve(here(), port or 0, lambda url: say(f"The dashboard is at {url}", "Ctrl-C stops it."))
