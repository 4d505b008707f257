"""Makes one command line of several commands, so that the first to go wrong fails it."""

import re
from collections.abc import Sequence

from autopilot.core.criteria import FAILS, Expect, pipeline
from autopilot.plans.specs.command_detection import (
    MAX_COMMAND,
    exit_status_argv,
    is_whole_line,
    unquoted,
)

_CHANGES_THE_SHELL = re.compile(r"(?:cd|export|source|\.) [^;&|#\n]*")


def script_of(block: str) -> tuple[str, bool]:
    """The commands of a fenced block, and whether it also shows their output."""
    block = block.strip()
    if len(block) > MAX_COMMAND:
        return block, False
    lines = [line.strip() for line in block.replace("\\\n", " ").split("\n")]
    lines = [line for line in lines if line and not line.startswith("#")]
    if len(lines) == 1 and not block.startswith("#"):
        return block.removeprefix("$ "), False
    typed = [line[2:] for line in lines if line.startswith("$ ")] if block[:2] == "$ " else lines
    if all(map(is_whole_line, typed)):
        # Not `set -e`, which overlooks a failure in `a && b` and in `! a`.
        grouped = (f"{{ {c}\n}}" if re.search(r"[;#]|\|\||&$", unquoted(c)) else c for c in typed)
        return " && ".join(grouped), len(typed) < len(lines)
    script = re.sub(r"^\$ ", "", block, flags=re.M)
    is_one_command = "\n" not in unquoted(script).replace("\\\n", " ")
    return script if is_one_command else f"set -e\n{script}", False


def in_sequence(steps: Sequence[tuple[str, Expect]]) -> tuple[str, ...]:
    """The argv that exits 0 if each command, in turn, does what is expected of it."""
    return pipeline(" && ".join(_checked(command, expect) for command, expect in steps))


def _checked(command: str, expect: Expect) -> str:
    if _CHANGES_THE_SHELL.fullmatch(command):
        return command
    argv = exit_status_argv(command)
    line = argv[-1] if "pipefail" in argv else f"set +o pipefail; {argv[-1]}"
    run = f"( {line}\n)" if re.search(r"[#\n]", line) else f"( {line} )"
    if expect == Expect():
        return run
    if expect.silent:
        return f'{{ out=$( {run} 2>&1 ); [ $? -le 1 ] && ! grep . <<<"$out"; }}'
    codes = "|".join(map(str, expect.exit_codes or ()))
    cases = "0|126|127) false" if expect == FAILS else f"{codes}) ;; *) false"
    return f'{{ {run}; s=$?; echo "exit status $s"; case $s in {cases};; esac; }}'
