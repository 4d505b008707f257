"""Splits a shell script into statements, without running or changing any of them."""

import re
import shlex

_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
_TOKEN = re.compile(rf"{_QUOTED}|(?<!\S)#[^\n]*|&&|\|\||[\n;()|]|[^\s;()|&'\"`\\]+|.", re.S)
_OPENS, _CLOSES = ("if", "for", "while", "until", "{", "[["), ("fi", "done", "}")
_BEFORE_A_COMMAND = ("\n", ";", "&&", "||", "|", "(", "then", "do", "else", "{", "!")
# Here a line may depend on one before it, for more than its folder and its exported variables.
_UNSPLITTABLE = re.compile(
    r"(?<!<)<<(?!<)|\$\?|\|\| *\w+=|\b(then|do|else)\s+(export )?\w+=|^\s+(\w+=\S*$|exit 0)"
    r"|^\s*(case\s|function\s|trap\s|set \+e|[\w-]+\s*\(\)|\w+=\"?(\$?\(|`))",
    re.M,
)
ASSIGNMENT = re.compile(rf"""([A-Za-z_]\w*)=((?:{_QUOTED}|\$\([^()]*\)|[^\s'"`\\;&|()])*)(\s+|$)""")


def statements(script: str) -> list[str]:
    """`a && b` is two. A loop, an `if` or `a || b` is one, and so is a script with state."""
    if _UNSPLITTABLE.search(script):
        return [script.strip()]
    found: list[str] = []
    parts, depth, previous = [""], 0, "\n"
    for token in [*_TOKEN.findall(re.sub(r"[ \t]*\\\n[ \t]+|[ \t]+\\\n", " ", script)), "\n"]:
        continued = token == "\n" and previous in ("&&", "||", "|") and not depth
        if token.startswith("#") or continued:
            continue
        at_start = previous in _BEFORE_A_COMMAND
        depth += token == "(" or (at_start and token in _OPENS) or token == "[["
        depth -= token in (")", "]]") or (at_start and token in _CLOSES)
        if not depth and token in ("\n", ";"):
            whole = "&&".join(parts).strip()
            conditional = "||" in unquoted(whole) or re.match(r"\[|test |command ", whole)
            found += [whole] if conditional else parts
            parts = [""]
        elif not depth and token == "&&":
            parts.append("")
        else:
            parts[-1] += token
        previous = token if token.strip(" \t") else previous
    return [text.strip() for text in [*found, "&&".join(parts)] if text.strip()]


def unquoted(statement: str) -> str:
    """With each quoted part blanked, so that what is left is syntax and plain words."""
    return re.sub(_QUOTED, "_", statement, flags=re.S)


def is_simple(statement: str) -> bool:
    """One command or pipe, which can stand on a line with a comment after it."""
    bare = re.sub(r"\$\([^()]*\)|\d?>&\d|&>", "_", unquoted(statement))
    odd = re.search(r"""[;&()'"`\\]|\|\||<<|\s#|^(!|\[\[|exit|exec|eval|trap)\s|\|$""", bare)
    return not odd and "\n" not in statement


def words(statement: str) -> list[str]:
    """Without the variables that are set in front of the program."""
    while found := ASSIGNMENT.match(statement):
        statement = statement[found.end() :]
    try:
        return shlex.split(statement)
    except ValueError:
        return statement.split()


def variables_read(statement: str) -> set[str]:
    """Those that it neither sets itself nor has a default for. Only names in capitals count."""
    used = re.findall(r"\$\{?([A-Z][A-Z0-9_]+)\b(?!:?[-=+]\S*\})", statement)
    return set(used) - set(
        re.findall(r"(?:(?:^|[\s;(])(?=\w+=)|for |read (?:-r )?)(\w+)", statement)
    )
