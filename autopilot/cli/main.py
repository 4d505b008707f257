"""The command line. Each command's module loads only when it is called, to keep start-up short."""

import atexit
import gc
import os
import shutil
import sys
from importlib import import_module

from cyclopts import App, Parameter

from autopilot.cli.terminal import ExitStatus, complain
from autopilot.core.problems import BadInput, InfrastructureError

# By group, in the order of `--help`: the name, then module:function under autopilot.cli.
COMMANDS = {
    "Set up": {
        "demo": "demo:demo",
        "init": "setup:init",
        "doctor": "setup:doctor",
    },
    "Plan": {
        "plan": "plan:plan",
        "design": "design:design",
        "validate": "validate:validate",
    },
    "Run": {
        "run": "run:run",
        "resume": "run:resume",
        "playbook": "playbook:app",
    },
    "Look": {
        "status": "status:status",
        "logs": "status:logs",
        "report": "status:report",
        "ui": "ui:ui",
    },
    "Steer": {
        "retry": "control:retry",
        "skip": "control:skip",
        "cancel": "control:cancel",
        "inbox": "inbox:inbox",
        "approve": "inbox:approve",
        "reject": "inbox:reject",
        "clean": "control:clean",
    },
    "Unattended": {
        "schedule": "schedule:app",
        "daemon": "daemon:daemon",
        "tick": "daemon:tick",
        "service": "service:app",
        "worker": "worker:worker",
    },
    "For coding agents": {
        "mcp": "mcp:mcp",
        "skills": "skills:app",
    },
}


def _version() -> str:
    from importlib.metadata import version

    return version("pr-autopilot")


def build_app() -> App:
    app = App(
        name="autopilot",
        help="Turns a todo into merged pull requests while nobody watches.",
        version=_version,
        default_parameter=Parameter(negative=()),
        help_format="markdown",
        result_action="return_int_as_exit_code_else_zero",
    )
    for group, commands in COMMANDS.items():
        for name, function in commands.items():
            app.command(f"autopilot.cli.{function}", name=name, group=group)
    app.register_install_completion_command(add_to_startup=False)
    return app


def _load(command: str) -> None:
    """With the collector off, since loading makes many objects and no garbage."""
    functions = [group[command] for group in COMMANDS.values() if command in group]
    gc.disable()
    try:
        for function in functions:
            import_module(f"autopilot.cli.{function.partition(':')[0]}")
    finally:
        gc.freeze()
        gc.enable()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # nor is anything worth collecting at exit


def main() -> int:
    try:
        _load("".join(sys.argv[1:2]))
        status: int = build_app()()
    except BadInput as fault:
        complain(*map(str, fault.problems))
        return ExitStatus.BAD_INPUT
    except ImportError:  # GitPython refuses to load without git
        if shutil.which("git"):
            raise
        complain("error: git is not on PATH. Install it, and run the command again")
        return ExitStatus.BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.INTERRUPTED
    except (OSError, InfrastructureError) as error:  # every write is atomic, so nothing is torn
        complain(f"error: {error}. Mend that and run the command again; nothing is lost")
        return ExitStatus.NEEDS_PERSON
    return status
