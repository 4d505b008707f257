"""One thing that an agent said or did, whichever CLI reported it."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from autopilot.agents.json_extract import Json, dig, json_object, text_at

# `text` is whatever is no agent's event, exactly as it was printed.
Kind = Literal["text", "prompt", "message", "thought", "command", "edit", "tool", "error"]


@dataclass(eq=False)
class Entry:
    kind: Kind
    text: str = ""  # the words; or of a call, its command, its file or its tool
    id: str = ""  # of a call. A later entry with the same id adds to the first
    change: str = ""  # of an edit, in the lines of a diff
    output: str | None = None  # None until a call has ended
    failure: str = ""  # like "exit 3"; empty if it did not fail
    partial: bool = False  # a piece of a message

    @property
    def is_call(self) -> bool:
        return self.kind in ("command", "edit", "tool")


def call(id: str, tool: str, arguments: Any) -> Entry:
    """The CLIs name their tools differently, but their arguments much alike."""
    path = _first(arguments, "file_path", "filePath")
    old = _first(arguments, "old_string", "oldString")
    new = _first(arguments, "new_string", "newString", "content")
    if tool.lower() in ("bash", "run_shell_command") and (command := text_at(arguments, "command")):
        return Entry("command", command, id)
    if path and (old or new):
        return Entry("edit", path, id, change=change(old, new))
    return Entry("tool", f"{tool} {_in_a_line(arguments or '')}".strip(), id)


def result(id: str, output: str, *, failed: bool = False, exit_code: object = None) -> Entry:
    exited = isinstance(exit_code, int) and exit_code != 0
    failure = f"exit {exit_code}" if exited else "failed" if failed else ""
    return Entry("tool", id=id, output=output, failure=failure)


def change(old: str, new: str) -> str:
    sides = (("-", old), ("+", new))
    return "\n".join(sign + line for sign, text in sides for line in text.splitlines())


def in_words(message: str) -> str:
    """An answer that is one JSON object gets a line for each key, and for each item of a list."""
    lines = []
    for key, value in (json_object(message) or {}).items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(f"- {_in_a_line(item)}" for item in value)]
        else:
            lines.append(f"{key}: {_in_a_line(value) if value not in ('', [], None) else 'none'}")
    return "\n".join(lines) or message


def objects_at(value: Any, *keys: str) -> list[Json]:
    found = dig(value, *keys)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _first(arguments: Any, *keys: str) -> str:
    return next(filter(None, (text_at(arguments, key) for key in keys)), "")


def _in_a_line(value: object) -> str:
    if isinstance(value, dict):
        shown = {k: v if isinstance(v, str) else as_json(v) for k, v in value.items()}
        return ", ".join(f"{key}: {text}" for key, text in shown.items())
    return value if isinstance(value, str) else as_json(value)
