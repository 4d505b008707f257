"""playbook run and playbook new."""

import asyncio
import os
from pathlib import Path

from cyclopts import App

from autopilot.actions.loading import load_playbook
from autopilot.cli.resolve import VarOption, here, read_variables
from autopilot.cli.run import CommonFlags, run_loaded
from autopilot.cli.terminal import ExitStatus, is_interactive, say, say_stderr
from autopilot.core.problems import BadInput
from autopilot.playbooks.reader import find_playbook, missing_variables, read_playbook

app = App(name="playbook", help="Run and write repeatable workflows.")


@app.command
def run(file: str, /, *, var: VarOption = None, flags: CommonFlags | None = None) -> int:
    """Run a playbook. An unfinished run with the same variables is resumed.

    Example: `autopilot playbook run release-notes --var since=v1.4`

    Args:
        file: A playbook's file, or its name.
        var: A variable, as NAME=VALUE. Give it once for each.
    """
    flags, checkout = flags or CommonFlags(), here().checkout
    given, path = read_variables(var), find_playbook(file, checkout, Path.cwd())
    parsed = read_playbook(path, checkout)
    if (playbook := parsed.playbook) is None:
        raise BadInput(*parsed.problems)
    say_stderr(*parsed.problems)
    if is_interactive() and not (flags.unattended or flags.json):
        from autopilot.cli.prompts import required

        try:
            given |= {name: required(name) for name in missing_variables(playbook, given)}
        except (KeyboardInterrupt, EOFError):
            say("", "Interrupted. Nothing was started.")
            return ExitStatus.INTERRUPTED
    os.chdir(checkout)  # we may be in a worktree that the run is about to reuse
    options = flags.options()
    loading = load_playbook(checkout, path, playbook, given, scheduled_on=flags.scheduled_on)
    return run_loaded(asyncio.run(loading), options, flags)


@app.command
def new(sentence: str = "", /, *, yes: bool = False) -> None:
    """Write a playbook: by interview, or from an agent's draft.

    Example: `autopilot playbook new "each night, fix the flakiest test"`

    Args:
        sentence: What it should do, for an agent to draft. Without it, you are interviewed.
        yes: Save the draft unseen. If its name is taken, nothing is written.
    """
    from autopilot.cli.playbook_wizard import PlaybookWizard

    PlaybookWizard(here().checkout, yes).run(sentence.strip())
