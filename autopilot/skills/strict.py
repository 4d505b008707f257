"""What `--strict` asks of a SKILL.md beyond the standard."""

import re
from collections.abc import Iterator

from autopilot.config.validation_errors import quoted, suggest
from autopilot.core.problems import BadInput, Problem
from autopilot.mcp.catalog import PREFIX, TOOLS
from autopilot.skills.example import read_calls
from autopilot.skills.router import stems
from autopilot.skills.skill import Section, Skill, sections

SECTIONS = ("When to use", "Tools chained", "Scopes required", "Side effects", "Worked example")

_SHORTEST, _LONGEST = 60, 480
_TRIGGERS = 4
_FEWEST_CALLS, _MOST_CALLS = 2, 4
_VERBS = """add audit break brief cancel check diagnose explain find list plan preview read remove
report retry review run save schedule show skip start stop summarise summarize validate write"""
_MARKUP = re.compile(r"</?[A-Za-z!]|`|\*\*|\]\(")
_FLAGGED = re.compile(r"side effects?: *(?!none)\w", re.I)
_TOOL_NAME = re.compile(rf"(?<![A-Za-z0-9]){PREFIX}[a-z]\w*")


def strict_problems(skill: Skill) -> list[Problem]:
    found = sections(skill.text, skill.file)
    problems = [*_header_problems(skill), *_unknown_tools(skill)]
    for title in SECTIONS:
        section = found.get(title.lower())
        if not section or not section.text:
            message = f"the section `## {title}` is missing or empty; write it"
            problems.append(Problem(message, skill.file, section.line if section else None))
    if listing := found.get("tools chained"):
        chained = _leading_names(listing)
        problems += _chain_problems(skill, listing, chained)
        problems += _effect_problems(skill, found, [name for name in chained if name in TOOLS])
        if example := found.get("worked example"):
            problems += _example_problems(skill, example, chained)
    return list(dict.fromkeys(problems))


def _header_problems(skill: Skill) -> Iterator[Problem]:
    if not skill.header.license.strip():
        yield Problem("there is no `license`; add one, like Apache-2.0", skill.file, 1)
    text = skill.header.description.strip()
    triggers = set(re.findall(r'"([^"]+)"', text))
    faults = {
        f"has {len(text)} characters; write {_SHORTEST} to {_LONGEST}": (
            not _SHORTEST <= len(text) <= _LONGEST
        ),
        f"quotes {len(triggers)} triggers; give {_TRIGGERS} requests in double quotes": (
            len(triggers) < _TRIGGERS
        ),
        "holds markup; write plain text": _MARKUP.search(text),
        "names no action; say what the skill does, with a verb like run, explain or check": (
            set(stems(text)).isdisjoint(stems(_VERBS))
        ),
    }
    yield from (_about_description(skill, fault) for fault, holds in faults.items() if holds)


def _unknown_tools(skill: Skill) -> Iterator[Problem]:
    for number, line in enumerate(skill.text.split("\n"), 1):
        for name in _TOOL_NAME.findall(line):
            if name not in TOOLS:
                yield _no_such_tool(skill, name, number)


def _chain_problems(skill: Skill, listing: Section, chained: dict[str, int]) -> Iterator[Problem]:
    if listing.text and not chained:
        message = "no tool is listed; start a bullet with each one's name in backticks"
        yield Problem(message, skill.file, listing.line)
    yield from (_no_such_tool(skill, name, n) for name, n in chained.items() if name not in TOOLS)


def _effect_problems(
    skill: Skill, found: dict[str, Section], tools: list[str]
) -> Iterator[Problem]:
    """A host chooses a skill by its description alone, so that is where a warning must be."""
    if scopes := found.get("scopes required"):
        listed = _leading_names(scopes)
        for name in (name for name in tools if TOOLS[name].scope not in listed):
            message = f"`{name}` needs the scope `{TOOLS[name].scope}`; add a bullet for it"
            yield Problem(message, skill.file, scopes.line)
    acting = next((name for name in tools if not TOOLS[name].read_only), None)
    if acting and not _FLAGGED.search(skill.header.description):
        fault = f"does not warn that `{acting}` changes things; add `Side effect: ...`"
        yield _about_description(skill, fault)
    effects = found.get("side effects")
    if acting and effects and re.match(r"none\b", effects.text, re.I):
        yield Problem(f"`{acting}` has side effects; list them", skill.file, effects.line)


def _example_problems(skill: Skill, example: Section, chained: dict[str, int]) -> Iterator[Problem]:
    try:
        calls = read_calls(example, skill.file)
    except BadInput as fault:
        yield from fault.problems
        return
    if not _FEWEST_CALLS <= len(calls) <= _MOST_CALLS:
        fix = f"show {_FEWEST_CALLS} to {_MOST_CALLS} in a code block, as `Call: TOOL {{JSON}}`"
        yield Problem(f"the example makes {len(calls)} calls; {fix}", skill.file, example.line)
    for call in calls:
        if call.tool not in TOOLS:
            yield _no_such_tool(skill, call.tool, call.line)
        elif call.tool not in chained:
            message = f"`{call.tool}` is not under `## Tools chained`; add it there"
            yield Problem(message, skill.file, call.line)


def _leading_names(section: Section) -> dict[str, int]:
    """What each bullet opens with in backticks, and its line."""
    matches = ((re.match(r"`([^`]+)`", item.flat), item.line) for item in section.items())
    return {match[1]: line for match, line in matches if match}


def _no_such_tool(skill: Skill, name: str, line: int) -> Problem:
    message = f"the server has no tool {quoted(name)}; {suggest(name, TOOLS)}"
    return Problem(message, skill.file, line)


def _about_description(skill: Skill, fault: str) -> Problem:
    return Problem(f"the description {fault}", skill.file, skill.front.line("description"))
