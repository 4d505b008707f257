"""Makes the commands in a message work for somebody who stands outside their repository.

They are rewritten as they are shown, since many are part of a stored reason or question.
"""

import re
import shlex
from pathlib import Path

_OF_A_REPOSITORY = (
    "adopt|amend|approve|cancel|clean|design|doctor|inbox|init|logs|plan|playbook|reject|report"
    "|resume|retry|revert|run|schedule|skip|status|ui|validate|worker"
)
# A command follows a backtick or a label, or begins a line.
_COMMAND = re.compile(
    rf"(?:^ *|`|: )(?:autopilot(?= (?:{_OF_A_REPOSITORY})\b(?! --all))"
    r"|git(?= (?:diff [0-9a-f]{12}|remote (?:add|set-head)|worktree prune)\b))"
)
_QUOTED_OUTPUT = re.compile(r" *\| ")


def for_repository(text: str, checkout: Path) -> str:
    """Adds `-C`. Quoted evidence stays as it is."""
    if "autopilot " not in text and "git " not in text:
        return text
    option = f" -C {shlex.quote(str(checkout))}"
    return "".join(
        line if _QUOTED_OUTPUT.match(line) else _COMMAND.sub(lambda found: found[0] + option, line)
        for line in text.splitlines(keepends=True)
    )
