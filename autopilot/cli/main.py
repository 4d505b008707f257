"""The command line. Each command's module loads only when it is called, to keep start-up short."""

import atexit
import gc
import os
import sys
from importlib import import_module
from pathlib import Path

from cyclopts import App, Group, Parameter

from autopilot.cli.terminal import Aborted, ExitStatus, point_commands_at, say, say_stderr
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.processes.startup import prepare_process

# By group, in the order of use: the name, module:function under autopilot.cli, and the line in
# `autopilot --help`. That line repeats the start of the command's docstring, which cannot be read
# without loading the command. tests/test_help.py checks that the two agree.
COMMANDS = {
    "Set up": {
        "demo": ("demo:demo", "Watch a todo become merged PRs in a scratch repository"),
        "init": ("setup:init", "Write autopilot.yaml from what the repository shows"),
        "doctor": ("setup:doctor", "Check git, the agents, the forge and `verify`"),
    },
    "Plan": {
        "plan": ("plan:plan", "Split a todo into pull requests"),
        "design": ("plan:design", "Turn a rough goal into a plan"),
        "validate": ("validate:validate", "Check a plan, a lone spec or a playbook"),
    },
    "Run now": {
        "run": ("run:run", "Run a plan or a lone spec"),
        "resume": ("run:resume", "Continue the unfinished plan"),
        "adopt": ("adopt:adopt", "Take somebody's open PR through conflicts, CI and review"),
        "playbook": ("playbook:app", "Run and write repeatable workflows"),
    },
    "Run unattended": {
        "schedule": ("schedule:app", "Run a plan, a playbook or a folder of todos at set times"),
        "service": ("service:app", "Have systemd or launchd keep the daemon running"),
        "daemon": ("daemon:daemon", "Start scheduled runs and restart interrupted ones"),
        "tick": ("daemon:tick", "Run what is due, parked or interrupted, wait for it, and exit"),
        "worker": ("worker:worker", "Take jobs from Temporal and run them in this clone"),
    },
    "See the results": {
        "status": ("status:status", "Show the status of one plan, or of all"),
        "report": ("report:report", "Summarise what happened: the morning report"),
        "logs": ("status:logs", "Print the output of a plan's agents and checks"),
        "ui": ("serve:ui", "Serve the dashboard of this repository"),
    },
    "Answer, fix and clean up": {
        "inbox": ("inbox:inbox", "List what waits for a person"),
        "approve": ("inbox:approve", "Say yes to an item in the inbox"),
        "reject": ("inbox:reject", "Say no to an item in the inbox"),
        "retry": ("control:retry", "Reopen a PR and its skipped dependants, with your edits"),
        "skip": ("control:skip", "Leave out a PR and all that depend on it"),
        "revert": ("revert:revert", "Take back a merged PR and its dependants, or a whole plan"),
        "amend": ("amend:amend", "Have the planner revise what has not merged"),
        "cancel": ("control:cancel", "Stop a plan's agents and keep their edits"),
        "clean": ("control:clean", "Remove the logs of finished runs and idle worktrees"),
        "forget": ("status:forget", "Take a repository that has gone off the list of --all"),
    },
    "For coding agents": {
        "mcp": ("serve:mcp", "Serve autopilot's tools to a coding agent"),
        "skills": ("skills:app", "Install or check the skills that teach an agent"),
    },
}


def _version() -> str:
    from importlib.metadata import version

    return version("pr-autopilot")


def build_app(*, overview: bool = False) -> App:
    """`overview` is for listing the commands: it replaces each one's help with its line."""
    app = App(
        name="autopilot",
        help="Turns a todo into merged pull requests while nobody watches.\n\n"
        "With -C DIR, any command runs as if it was started in DIR.",
        version=_version,
        default_parameter=Parameter(negative=()),
        help_format="plaintext" if overview else "markdown",  # Markdown is slow to load
        result_action="return_int_as_exit_code_else_zero",
    )
    for position, (title, commands) in enumerate(COMMANDS.items()):
        group = Group(title, sort_key=position)
        for row, (name, (function, line)) in enumerate(commands.items()):
            path, help = f"autopilot.cli.{function}", line if overview else None
            app.command(path, name=name, group=group, sort_key=row, help=help)
    app.register_install_completion_command(add_to_startup=False)
    options = Group("Options", sort_key=len(COMMANDS))
    for flag in ("--help", "--version", "--install-completion"):
        app[flag].group = options
    return app


def _names_a_command(words: list[str]) -> bool:
    names = {name for commands in COMMANDS.values() for name in commands}
    return not names.isdisjoint(words) or "--install-completion" in words


def _load(command: str) -> None:
    """With the collector off, since loading makes many objects and no garbage."""
    functions = [group[command][0] for group in COMMANDS.values() if command in group]
    gc.disable()
    try:
        for function in functions:
            import_module(f"autopilot.cli.{function.partition(':')[0]}")
    finally:
        gc.freeze()
        gc.enable()
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # nor is anything worth collecting at exit


def _change_folder(arguments: list[str]) -> list[str]:
    """Carries out each `-C DIR`, wherever it stands, and returns the other words."""
    words, rest, moved = iter(arguments), [], False
    for word in words:
        if word != "-C":
            rest += [word, *words] if word == "--" else [word]
        elif (folder := next(words, None)) is None:
            raise BadInput("-C needs a folder, as in `autopilot -C ~/code/shop status`")
        elif folder:  # as in git, an empty one changes nothing
            try:
                os.chdir(os.path.expanduser(folder))
            except OSError as error:
                raise BadInput(f"-C {folder}: {error.strerror}. Name a folder") from None
            os.environ["PWD"], moved = os.getcwd(), True
    # The commands that `demo` prints are for the repository that it makes.
    point_commands_at(Path.cwd() if moved and rest[:1] != ["demo"] else None)
    return rest


def main() -> int:
    prepare_process()
    try:
        words = _change_folder(sys.argv[1:])
        _load("".join(words[:1]))
        status: int = build_app(overview=not _names_a_command(words))(words)
    except Aborted as aborted:
        say(*aborted.args)
        return aborted.status
    except BadInput as error:
        say_stderr(*error.problems)
        return ExitStatus.BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ExitStatus.INTERRUPTED
    except (OSError, InfrastructureError) as error:  # every write is atomic, so none is partial
        say_stderr(f"error: {error}. Fix that and run the command again; nothing is lost")
        return ExitStatus.NEEDS_PERSON
    return status
