"""A skill's worked example, in a form that a person can read and a test can replay.

User: How is the export going?
Call: autopilot_status {"plan": "export"}
Result: {"plans": [{"status": "done"}]}
You: It has all merged.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from autopilot.core.problems import BadInput, Problem
from autopilot.mcp.catalog import TOOLS
from autopilot.skills.skill import Section, Skill, sections
from autopilot.skills.strict import no_such_tool

_MIN_CALLS, _MAX_CALLS = 2, 4
_TURN = re.compile(r"^(?:Call: *(?P<tool>[^\s{]+)|Result:)\s*", re.M)


@dataclass(frozen=True)
class Call:
    line: int
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any] | None = None  # the part of it that the example shows


def example_problems(skill: Skill) -> Iterator[Problem]:
    """`skills check --strict` reports a section that is missing."""
    found = sections(skill.text, skill.file)
    example, listing = found.get("worked example"), found.get("tools chained")
    if not (example and listing):
        return
    try:
        calls = read_calls(example, skill.file)
    except BadInput as error:
        yield from error.problems
        return
    if not _MIN_CALLS <= len(calls) <= _MAX_CALLS:
        fix = f"show {_MIN_CALLS} to {_MAX_CALLS} in a code block, as `Call: TOOL {{JSON}}`"
        yield Problem(f"the example makes {len(calls)} calls; {fix}", skill.file, example.line)
    for call in calls:
        if call.tool not in TOOLS:
            yield no_such_tool(skill, call.tool, call.line, TOOLS)
        elif call.tool not in listing.leading_names():
            message = f"`{call.tool}` is not under `## Tools chained`; add it there"
            yield Problem(message, skill.file, call.line)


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
