"""`autopilot --help`, and the help of each command."""

import os
import re
import subprocess
import sys

import pytest

from autopilot.cli.main import COMMANDS

LINES = {name: line for group in COMMANDS.values() for name, (_, line) in group.items()}


def plain(text):
    return " ".join(text.replace("`", "").split())


@pytest.mark.parametrize("args", [[], ["--help"], ["-h"]], ids=["bare", "--help", "-h"])
def test_each_command_gets_one_line_of_80_columns_in_the_order_of_use(project, args):
    project.env["COLUMNS"] = "80"

    out = project.cli(*args).stdout

    rows = [tuple(row.split(maxsplit=1)) for row in re.findall(r"(?m)^│ (.*?) *│$", out)]
    assert [row for row in rows if not row[0].startswith("-")] == list(LINES.items())
    assert re.findall(r"╭─ (.*?) ─", out) == [*COMMANDS, "Options"]
    quick_start = ["init", "doctor", "plan", "service", "report", "retry"]
    assert [row[0] for row in rows if row[0] in quick_start] == quick_start


def test_the_list_loads_no_command_and_nothing_heavy():
    script = "import sys; from autopilot.cli.main import main; main(); print(*sys.modules)"
    argv = [sys.executable, "-c", script, "--help"]

    out = subprocess.check_output(argv, cwd=os.environ["HOME"], text=True)

    loaded = set(out.splitlines()[-1].split())
    functions = [function for group in COMMANDS.values() for function, _ in group.values()]
    commands = {f"autopilot.cli.{function.partition(':')[0]}" for function in functions}
    assert "autopilot.cli.main" in loaded
    assert loaded & (commands | {"git", "markdown_it", "pydantic"}) == set()


@pytest.mark.parametrize("name", LINES)
def test_a_commands_own_help_opens_with_its_line_in_the_list(project, name):
    description = project.cli(name, "--help").stdout.split("\n\n")[1]

    assert plain(description).startswith(plain(LINES[name]))


@pytest.mark.parametrize("args", [["plan", "--help"], ["--help", "plan"]], ids=" ".join)
def test_a_commands_own_help_has_its_example_and_its_flags(project, args):
    out = plain(project.cli(*args).stdout)

    assert "Example: autopilot plan todos/" in out
    assert "--prs" in out and "exactly this many PRs" in out
