"""Whether a piece of code in a spec is a command that can be run as it stands."""

import re
import shlex
from itertools import groupby, pairwise

from autopilot.core.criteria import PATIENT_HEAD, pipeline, shell

# Programs that are a whole command by themselves, or that open one written without backticks.
_RUNNERS = re.compile(
    r"pytest|tox|nox|mypy|pyright|ruff|flake8|pylint|python[\d.]*|uv|poetry|make|just|npm|npx|pnpm"
    r"|yarn|bun|node|deno|jest|vitest|tsc|eslint|cargo|go|mvn|gradle|dotnet|swift|rake|rspec|bundle"
    r"|phpunit|ctest|mix|sbt|bazel|rails|composer|dart|flutter|stack|cabal|zig|xcodebuild|bats"
    r"|bash|sh|true|false|bin/[\w.-]+|\./[\w./-]+|[\w./-]+/[\w.-]+\.sh"
)
_SOURCE_CODE = re.compile(r"(?:import|from|await|new|return|assert|def|class|const|let|var)\b")
_TOOLS = re.compile(r"test|exit|ls|cat|echo|diff|cmp|git|cd|e?grep|rg|find|curl|docker")
_AFTER_COMMAND = re.compile(
    r" \(|, |[—–→]| -+> | - (?=\w)|(?<=[\w'\"])\.(?: |$)"
    r"| (?:pass(?:es)?|succeeds|fails|should|must|and|then|exits|returns|prints|is)(?![\w/-]|\.\w)"
)
_PROSE = re.compile(r" (?:with|in|the|sure|it|that|of|to|by|for)(?: |$)")
_QUOTED = re.compile(r"'[^']*'|\"(?:\\.|[^\"\\])*\"")
# Not the dots of `go test ./...`, `bazel test //...` or `git diff main...HEAD`.
_PLACEHOLDER = re.compile(
    r"(?<![\w/~^])\.\.\.|\w\.\.\.(?![\w@$])|…|<[A-Za-z][\w ./-]*(?<! )>|(?<!\$)\{[A-Z_]+\}"
)
_TYPOGRAPHY = re.compile(r"[“”‘’]|\s[–—]")  # a word processor's, where a shell needs " ' and --
_PLACEHOLDER_PATH = re.compile(r"(?:\.\.\.|…|<[\w-]+>)/|\bpath/to/")
_HEREDOC = re.compile(r"(<<-?\s*(['\"]?)(\w+)\2[^\n]*)\n.*?\n\s*\3$", re.S | re.M)
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.M)
_GOES_ON = re.compile(r"<<(?!<)|['\"]|(?:[|({]|&&)$|\b(?:do|then|in|else)$|^(?:for|while|if|case) ")
_ENDLESS = re.compile(r"\byes\b|/dev/(?:u?random|zero)|\btail -[fF]")
MAX_COMMAND = 8000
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


def starts_with_runner(code: str) -> bool:
    """Whether its program is one that is known to be one."""
    program = re.sub(r"^(?:[A-Z_]+=\S* +|[!(] *)*", "", code).split(maxsplit=1) or [""]
    return bool(_RUNNERS.fullmatch(program[0]) or _TOOLS.fullmatch(program[0]))


def split_bare_command(text: str) -> tuple[str, str]:
    """The command that opens text without backticks, if one does, and the words after it."""
    masked = _QUOTED.sub(lambda quoted: "'" * len(quoted[0]), text[:MAX_COMMAND])
    end = found.start() if (found := _AFTER_COMMAND.search(masked)) else len(text)
    command = text[:end].strip()
    has_syntax = re.match(r"(?!run )[a-z][\w./-]* (?:\S+ )?(?:--?\w|[\w.]*/|&&|\|)", command)
    if (starts_with_runner(command) or has_syntax) and not _PROSE.search(masked[:end]):
        return command, text[end:]
    return "", text


def unquoted(command: str) -> str:
    """Without what the shell takes as text: quoted strings, and the lines of here-documents."""
    return _QUOTED.sub("Q", _HEREDOC.sub(r"\1", command) if "<<" in command else command)


def is_whole_line(line: str) -> bool:
    """Whether a line of a script is a command by itself."""
    return not _GOES_ON.search(_COMMENT.sub("", unquoted(line)).strip())


def why_not_runnable(command: str) -> str:
    """The cause and the fix; empty if it can run as written."""
    if len(command) > MAX_COMMAND:
        return f"it is longer than {MAX_COMMAND:,} characters; move it to a script"
    bare = _COMMENT.sub("", unquoted(command))
    if found := _PLACEHOLDER.search(bare) or _PLACEHOLDER_PATH.search(command):
        return f"`{found[0][:60]}` is a placeholder; write the real value"
    if found := _TYPOGRAPHY.search(bare):
        return f"a shell does not understand `{found[0].strip()}`; use plain quotes and hyphens"
    parts = _simple_commands(command)
    if not parts:
        return "it is incomplete; close its quotes, and use double backticks if it holds one"
    if any(_waits_for_input(operator, words) for operator, words in parts):
        return "its search names no file; add a path"
    return ""


def exit_status_argv(command: str) -> tuple[str, ...]:
    """How to run a command whose exit status is the verdict; empty if it cannot run as written."""
    if why_not_runnable(command):
        return ()
    piped = [words for operator, words in _simple_commands(command) if operator == "|"]
    # A reader that stops early kills the writer, which pipefail would count as a failure.
    if any(words[0] in _GREPS and _has_flag(words, "q", "quiet", "silent") for words in piped):
        return shell(command)
    if any(words[0] == "head" for words in piped):
        return shell(command) if _ENDLESS.search(command) else pipeline(PATIENT_HEAD + command)
    return pipeline(command)


def ends_in_search(command: str, *, counting: bool = False) -> bool:
    """Whether the command may exit 1 merely because nothing was found."""
    parts = _simple_commands(command)
    while len(parts) > 1 and parts[-1][0] == "|" and not _greps(parts[-1][1]):
        counting &= parts.pop()[1][0] != "wc"
    if counting:
        return bool(parts) and _greps(parts[-1][1]) and _has_flag(parts[-1][1], "c", "count")
    return is_search(command) or (bool(parts) and _greps(parts[-1][1]))


def is_search(command: str) -> bool:
    """Whether the command prints something exactly when it finds something."""
    parts = [] if why_not_runnable(command) else _simple_commands(command)
    if len(parts) > 1 and parts[0][1][0] == "cd" and parts[1][0] == "&&":
        parts = [("", parts[1][1]), *parts[2:]]
    return bool(parts) and all(
        operator in ("", "|")
        and (words[0] == "find" or _prints_matches(words))
        and not any(word in (">", ">>", "&>", ">&") for word in words)
        for operator, words in parts
    )


def _greps(words: SimpleCommand) -> bool:
    return words[0] in _GREPS or words[:2] == ["git", "grep"]


def _prints_matches(words: SimpleCommand) -> bool:
    quiet = _has_flag(words, "qc", "quiet", "silent", "count", "count-matches")
    return _greps(words) and not quiet


def _simple_commands(command: str) -> list[tuple[str, SimpleCommand]]:
    """Each simple command, with the operator before it; empty if it is incomplete."""
    if len(command) > MAX_COMMAND:
        return []
    command = _HEREDOC.sub(r"\1", command).replace("\\\n", " ")
    command = re.sub(r"(?<![|&\s])[ \t]*\n", " \n ; ", command)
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
