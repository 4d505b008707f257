"""service install."""

import os
import sys

from cyclopts import App

from autopilot.cli.terminal import say
from autopilot.core.problems import BadInput
from autopilot.scheduler.service import launchd_service, secrets_file, systemd_service
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import user_folder

app = App(name="service", help="Have systemd or launchd keep the daemon running.")


@app.command
def install(*, timer: bool = False) -> None:
    """Write the systemd user unit or the launchd agent, and print how to enable it.

    Example: `autopilot service install`

    Args:
        timer: A systemd timer that calls `tick` every five minutes, instead of the daemon.
    """
    if sys.platform != "darwin":
        service = systemd_service(os.environ, timer=timer)
    elif timer:
        raise BadInput("--timer is for systemd. Leave it out")
    else:
        service = launchd_service(os.environ)
    user_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    for file, text in service.files.items():
        write_atomically(file, text)
        say(f"Wrote {file}")
    say(
        "It has this shell's PATH. Install again when that changes.",
        "",
        "The service gets no token or API key from this shell. Logins that `gh` and the agents",
        "keep on disk work as they are. Put any other, like GITHUB_TOKEN=..., on a line of",
        f"{secrets_file()}, and `chmod 600` that file.",
        "",
        "To enable it:",
        *(f"  {command}" for command in service.commands),
    )
