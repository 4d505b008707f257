"""What `--strict` requires of a SKILL.md beyond the standard."""

import re
from collections.abc import Iterator, Mapping
from typing import Protocol

from autopilot.config.validation_errors import quoted, suggest
from autopilot.core.problems import Problem
from autopilot.skills.router import stems
from autopilot.skills.skill import Section, Skill, sections

SECTIONS = ("When to use", "Tools chained", "Scopes required", "Side effects", "Worked example")

_SHORTEST, _LONGEST = 60, 480
_TRIGGERS = 4
_VERBS = """add audit break brief cancel check diagnose explain find list plan preview read remove
report retry review run save schedule show skip start stop summarise summarize validate write"""
_MARKUP = re.compile(r"</?[A-Za-z!]|`|\*\*|\]\(")
_FLAGGED = re.compile(r"side effects?: *(?!none)\w", re.I)
_TOOL_NAME = re.compile(r"(?<![A-Za-z0-9])autopilot_[a-z]\w*")


class ServerTool(Protocol):
    @property
    def scope(self) -> str: ...
    @property
    def read_only(self) -> bool: ...


ServerTools = Mapping[str, ServerTool]  # the MCP server's, by name


def strict_problems(skill: Skill, tools: ServerTools) -> list[Problem]:
    found = sections(skill.text, skill.file)
    problems = [_about_description(skill, error) for error in _description_errors(skill)]
    if not skill.header.license.strip():
        problems.append(Problem("there is no `license`; add one, like Apache-2.0", skill.file, 1))
    for title in SECTIONS:
        section = found.get(title.lower())
        if not section or not section.text:
            message = f"the section `## {title}` is missing or empty; write it"
            problems.append(Problem(message, skill.file, section.line if section else None))
    return list(dict.fromkeys([*problems, *_tool_problems(skill, found, tools)]))


def _description_errors(skill: Skill) -> Iterator[str]:
    text = skill.header.description.strip()
    if not _SHORTEST <= len(text) <= _LONGEST:
        yield f"has {len(text)} characters; write {_SHORTEST} to {_LONGEST}"
    if (triggers := len(set(re.findall(r'"([^"]+)"', text)))) < _TRIGGERS:
        yield f"quotes {triggers} triggers; give {_TRIGGERS} requests in double quotes"
    if _MARKUP.search(text):
        yield "holds markup; write plain text"
    if set(stems(text)).isdisjoint(stems(_VERBS)):
        yield "names no action; say what the skill does, with a verb like run, explain or check"


def _tool_problems(
    skill: Skill, found: dict[str, Section], tools: ServerTools
) -> Iterator[Problem]:
    listing = found.get("tools chained", Section(0))
    chained = listing.leading_names()
    if listing.text and not chained:
        message = "no tool is listed; start a bullet with each one's name in backticks"
        yield Problem(message, skill.file, listing.line)
    lines = enumerate(skill.text.split("\n"), 1)
    mentioned = [(name, number) for number, line in lines for name in _TOOL_NAME.findall(line)]
    for name, number in [*mentioned, *chained.items()]:
        if name not in tools:
            yield no_such_tool(skill, name, number, tools)
    yield from _effect_problems(skill, found, {n: tools[n] for n in chained if n in tools})


def _effect_problems(
    skill: Skill, found: dict[str, Section], chained: ServerTools
) -> Iterator[Problem]:
    """A host chooses a skill by its description alone, so that is where a warning must be."""
    if scopes := found.get("scopes required"):
        for name, tool in chained.items():
            if tool.scope not in scopes.leading_names():
                message = f"`{name}` needs the scope `{tool.scope}`; add a bullet for it"
                yield Problem(message, skill.file, scopes.line)
    writing = next((name for name, tool in chained.items() if not tool.read_only), None)
    if writing and not _FLAGGED.search(skill.header.description):
        error = f"does not warn that `{writing}` changes things; add `Side effect: ...`"
        yield _about_description(skill, error)
    effects = found.get("side effects")
    if writing and effects and re.match(r"none\b", effects.text, re.I):
        yield Problem(f"`{writing}` has side effects; list them", skill.file, effects.line)


def no_such_tool(skill: Skill, name: str, line: int, tools: ServerTools) -> Problem:
    message = f"the server has no tool {quoted(name)}; {suggest(name, tools)}"
    return Problem(message, skill.file, line)


def _about_description(skill: Skill, error: str) -> Problem:
    return Problem(f"the description {error}", skill.file, skill.front.line("description"))
