"""A skill's worked example, in a form that a person can read and a test can replay.

User: How is the export going?
Call: autopilot_status {"plan": "export"}
Result: {"plans": [{"status": "done"}]}
You: It has all merged.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from autopilot.core.problems import BadInput, Problem
from autopilot.skills.skill import Section

_TURN = re.compile(r"^(?:Call: *(?P<tool>[^\s{]+)|Result:)\s*", re.M)


@dataclass(frozen=True)
class Call:
    line: int
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None  # the part of it that the example shows


def read_calls(example: Section, file: str) -> list[Call]:
    calls: list[Call] = []
    problems = []
    for block in (block for block in example.blocks if block.kind == "code"):
        for turn in _TURN.finditer(block.text):
            line = block.line + 1 + block.text.count("\n", 0, turn.start())
            value = _object_at(block.text, turn.end())
            if value is None:
                fix = 'write one like {"plan": "export"}, or {} for none'
                problems.append(Problem(f"no JSON object follows here; {fix}", file, line))
            elif turn["tool"]:
                calls.append(Call(line, turn["tool"], value))
            elif calls:
                calls[-1] = replace(calls[-1], result=value)
    if problems:
        raise BadInput(*problems)
    return calls


def _object_at(text: str, start: int) -> dict[str, Any] | None:
    try:
        value = json.JSONDecoder().raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
