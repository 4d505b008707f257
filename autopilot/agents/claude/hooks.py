"""The program that Claude Code runs as a job's hooks, with the event on stdin.

`approve DECLARED...` answers where it would ask a person, and `instruct CHECKOUT` gives a subagent
the repository's instructions, which its parent had in the prompt.
"""

import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from autopilot.agents.json_extract import Json, json_object, text_at
from autopilot.core.ignored_files import is_inside, reaches_into

# With nothing that a shell would expand, so that its words are the files that it changes.
_FILE_COMMAND = re.compile(r"(mkdir|touch|cp|mv|rm|rmdir)(?: -[prRf]+)*((?: \.?[\w/][\w./-]*)+)")
_REFUSAL = (
    "Nobody is here to approve this. A protected file may be changed only if the task lists it, "
    "and then with Write or Edit, or with one plain mkdir, touch, cp, mv or rm."
)


def is_declared_edit(request: Json, declared: Sequence[str], worktree: Path) -> bool:
    """No allow rule opens files like `.npmrc`, so the spec's word has to be given each time."""
    if "permission_suggestions" not in request:  # it comes from an `ask` rule of the user's
        return False
    tool, arguments = text_at(request, "tool_name"), request.get("tool_input")
    if tool in ("Write", "Edit", "NotebookEdit"):
        verb, paths = tool, [text_at(arguments, "file_path") or text_at(arguments, "notebook_path")]
    elif tool == "Bash" and (found := _FILE_COMMAND.fullmatch(text_at(arguments, "command"))):
        verb, paths = found[1], found[2].split()
    else:
        return False

    def allowed(path: str) -> bool:
        file = Path(text_at(request, "cwd"), path).resolve()
        if not file.is_relative_to(worktree) or ".git" in file.relative_to(worktree).parts:
            return False
        name = str(file.relative_to(worktree))
        return is_inside(declared, name) or (verb == "mkdir" and reaches_into(declared, name))

    return all(map(allowed, paths[-1:] if verb == "cp" else paths))


def main(action: str, *arguments: str) -> None:
    event = json_object(sys.stdin.buffer.read()) or {}
    output: Json
    if action == "instruct":
        from autopilot.agents.personas import repository_instructions  # slow to load

        output = {"additionalContext": repository_instructions(Path(arguments[0]))}
    elif is_declared_edit(event, arguments, Path(os.environ["CLAUDE_PROJECT_DIR"]).resolve()):
        output = {"decision": {"behavior": "allow"}}
    else:
        output = {"decision": {"behavior": "deny", "message": _REFUSAL}}
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **output}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
