"""Whether a piece of code in a spec is a command that can be run as it stands."""

import re
import shlex
from itertools import groupby, pairwise

from autopilot.core.criteria import pipeline, shell

# Programs that are a whole command by themselves, or that open one written without backticks.
_RUNNERS = re.compile(
    r"pytest|tox|nox|mypy|pyright|ruff|flake8|pylint|python[\d.]*|uv|poetry|make|just|npm|npx|pnpm"
    r"|yarn|bun|node|deno|jest|vitest|tsc|eslint|cargo|go|mvn|gradle|dotnet|swift|rake|rspec|bundle"
    r"|phpunit|ctest|bash|sh|true|false|\./[\w./-]+|[\w./-]+/[\w.-]+\.sh"
)
_SOURCE_CODE = re.compile(r"(?:import|from|await|new|return|assert|def|class|const|let|var)\b")
_PROSE = re.compile(r"[(),—–]|\.$|\b(?:pass(?:es)?|should|must|and|then|with|in|exits?|the|is)\b")
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"")
_PLACEHOLDER = re.compile(r"(?<!\w/)(?<!\./)\.\.\.|…|<[A-Za-z][\w ./-]*(?<! )>|(?<!\$)\{[A-Z_]+\}")
_TYPOGRAPHY = re.compile(r"[“”‘’]|\s[–—]")  # a word processor's, where a shell needs " ' and --
_PLACEHOLDER_PATH = re.compile(r"(?:\.\.\.|…|<[\w-]+>)/|\bpath/to/")
_HEREDOC = re.compile(r"([^\n]*<<-?\s*(['\"]?)(\w+)\2[^\n]*)\n.*\n\3", re.S)
_GREPS = ("grep", "egrep", "fgrep", "rg")
_TAKES_A_VALUE = re.compile(r"-[ABCmgtT]|--(?:include|exclude|exclude-dir|glob|type|max-count)")

SimpleCommand = list[str]  # its words


def looks_like_command(code: str, *, exits: bool) -> bool:
    """`pytest -q` passes, but so do `test_login` and `parse(x)`. Only a program `exits`."""
    program, *arguments = re.sub(r"^(?:[A-Z_]+=\S* +|[!(] *)*", "", code).split() or [""]
    if _RUNNERS.fullmatch(program) or program in ("[", "[["):
        return True
    if _SOURCE_CODE.match(code) or (arguments and re.fullmatch(r"[=!<>]=?=?|is|in", arguments[0])):
        return False
    if re.fullmatch(r"[\w.-]+(?:/[\w.-]+)+", program):  # a script, or a file of tests?
        return exits or (bool(arguments) and not re.search(r"test|spec", program.split("/")[-1]))
    return bool(re.fullmatch(r"[a-z][a-z\d_+-]*", program)) and (exits or bool(arguments))


def is_bare_command(text: str) -> bool:
    """Whether text without backticks is nothing but a command."""
    return bool(_RUNNERS.fullmatch(text.split(" ")[0])) and not _PROSE.search(text)


def exit_status_argv(command: str) -> tuple[str, ...]:
    """How to run a command whose exit status is the verdict; empty if that would mislead."""
    parts = _simple_commands(command)
    if not parts or any(_waits_for_input(operator, words) for operator, words in parts):
        return ()
    piped = [words for operator, words in parts if operator == "|"]
    # A reader that stops early kills the writer, which pipefail would count as a failure.
    if any(words[0] == "head" for words in piped):
        return ()
    if any(words[0] in _GREPS and _has_flag(words, "q", "quiet", "silent") for words in piped):
        return shell(command)
    return pipeline(command)


def is_search(command: str) -> bool:
    """Whether the command prints something exactly when it finds something."""
    parts = _simple_commands(command)
    if len(parts) > 1 and parts[0][1][0] == "cd" and parts[1][0] == "&&":
        parts = [("", parts[1][1]), *parts[2:]]
    return bool(parts) and all(
        operator in ("", "|")
        and (words[0] == "find" or _prints_matches(words))
        and not _waits_for_input(operator, words)
        and not any(word in (">", ">>", "&>", ">&") for word in words)
        for operator, words in parts
    )


def _prints_matches(words: SimpleCommand) -> bool:
    greps = words[0] in _GREPS or words[:2] == ["git", "grep"]
    return greps and not _has_flag(words, "qc", "quiet", "silent", "count", "count-matches")


def _simple_commands(command: str) -> list[tuple[str, SimpleCommand]]:
    """Each simple command, with the operator before it; empty if it cannot run as written."""
    if heredoc := _HEREDOC.fullmatch(command):
        command = heredoc[1]
    command = command.replace("\\\n", " ")
    unquoted = _QUOTED.sub("''", command)
    if "\n" in unquoted or _PLACEHOLDER.search(unquoted) or _PLACEHOLDER_PATH.search(command):
        return []
    if _TYPOGRAPHY.search(unquoted):
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        tokens = list(lexer)
    except ValueError:  # an unclosed quote: often backticks inside the backticks
        return []
    parts, operator = [], ""
    for is_operator, group in groupby(tokens, lambda word: word in ("|", "||", "&&", ";", "&")):
        if is_operator:
            operator = next(group)
        else:
            parts.append((operator, list(group)))
            operator = ""
    return parts if operator in ("", ";") else []


def _has_flag(words: SimpleCommand, letters: str, *names: str) -> bool:
    return any(
        word[2:] in names or (re.fullmatch(r"-[A-Za-z]+\d*", word) and set(word) & set(letters))
        for word in words[1:]
    )


def _waits_for_input(operator: str, words: SimpleCommand) -> bool:
    """A grep with no file and no pipe reads nothing, and so finds nothing."""
    if words[0] not in _GREPS or operator == "|":
        return False
    if words[0] != "rg" and _has_flag(words, "rR", "recursive"):
        return False
    operands = [
        word
        for before, word in pairwise(words)
        if not word.startswith("-") and not _TAKES_A_VALUE.fullmatch(before) and before != "-e"
    ]
    return len(operands) < (1 if "-e" in words else 2)
