"""Values in a `command` check. They travel in the environment, so bash never parses one."""

import re
from collections.abc import Iterator

from autopilot.playbooks.model import REFERENCE

_HERE_DOCUMENT = re.compile(
    r"""(?<!<)<<-?[ \t]*(?P<quote>['"\\]?)(?P<end>[A-Za-z_][\w-]*)['"]?[^\n]*"""
    r"(?P<body>\n.*?)^\t*(?P=end)$",
    re.DOTALL | re.MULTILINE,
)
_TOKEN = re.compile(rf"{REFERENCE.pattern}|\$\(|.", re.DOTALL)
# Where bash wants a number or a variable's name, it expands the subscript of `a[$(command)]`.
_MAY_EVALUATE = re.compile(
    r"\(\(|[\w$\[]\[|\$\{|\s-v\s|\b(let|declare|typeset|local|read|unset)\b",
)
_SUBSTITUTION = re.compile(r"\$[({]|`")


def with_variables(line: str) -> tuple[str, dict[str, str]]:
    """The script, and the reference that each of its new variables stands for."""
    script, references = "", dict[str, str]()
    for token, single_quoted in _tokens(line):
        if not token[1]:
            script += token[0]
            continue
        name = f"AUTOPILOT_VALUE_{len(references) + 1}"
        references[name] = token[0]
        # The second form is one word both inside double quotes and outside them.
        script += f"'\"${name}\"'" if single_quoted else f'${{{name}+"${name}"}}'
    return script, references


def could_execute(line: str, value: str) -> bool:
    subscript = value.partition("[")[2]
    return bool(_SUBSTITUTION.search(subscript) and _MAY_EVALUATE.search(line))


def unreachable(line: str) -> list[str]:
    """The references in a quoted here-document, where bash expands nothing."""
    bodies = [found["body"] for found in _HERE_DOCUMENT.finditer(line) if found["quote"]]
    return [found[0] for body in bodies for found in REFERENCE.finditer(body)]


def _tokens(line: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each character or reference, and whether it stands in single quotes."""
    bodies = [
        range(found.start("body") + 1, found.end()) for found in _HERE_DOCUMENT.finditer(line)
    ]
    closers, before = [""], " "
    for token in _TOKEN.finditer(line):
        text, awaited = token[0], closers[-1]
        yield token, awaited == "'"
        if awaited != "'" and any(token.start() in body for body in bodies):
            pass  # a quote there is an ordinary character
        elif before == "\\" and awaited not in ("'", "\n"):
            text = "x"  # and so is one that is escaped
        elif text == awaited:
            closers.pop()
        elif awaited in ("'", "\n"):
            pass
        elif text == "$(" or (text == "(" and awaited != '"'):
            closers.append(")")
        elif text in ("'", '"') and awaited != '"':
            closers.append(text)
        elif text == "#" and awaited != '"' and before.isspace():
            closers.append("\n")
        before = text
