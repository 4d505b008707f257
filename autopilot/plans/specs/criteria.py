"""Turns acceptance bullets into criteria. One that is not clearly a command goes to the judge."""

import re
import textwrap

from autopilot.config.markdown import Block, spans
from autopilot.config.validation_errors import quoted
from autopilot.core.criteria import PRINTS_NOTHING, Criterion, shell
from autopilot.core.problems import Problem
from autopilot.plans.specs.command_detection import exit_status_argv, is_search, looks_like_command
from autopilot.plans.specs.expectations import MODAL, NOTHING, PASSES, PLAINLY
from autopilot.plans.specs.labelled_commands import is_test_command, read_test_command

MAX_CRITERIA = 200
_MAX_COMMAND_BULLET = 8000

_CODE = "\0"  # stands for the one piece of code in a bullet
_OPENING = rf"(?:(?:run|running|the command|command:) )?{_CODE}[ ,:—–→-]*(?:and |it )*"
_SUCCEEDS = re.compile(rf"{_OPENING}{MODAL}{PASSES}{PLAINLY}")
_IS_SILENT = re.compile(rf"{_OPENING}{MODAL}{NOTHING}")

_VAGUE = re.compile(
    r"(?:\w+ ){0,3}?(?:(?:should|must|is|are|be|looks?|all) )*"
    r"(?:works?|working|done|completed?|finished|implemented|ok|okay|fine|good|correct|ready"
    r"|clean|better|improved|fixed|robust|nice)"
    r"(?: (?:properly|correctly|well|fine|now|as (?:expected|intended|described)))*"
    r"|no (?:bugs|issues|problems)|tbd|todo|lgtm|n a|完成|正常|可以用|"
)
_MARKER = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s*(?:\[[ xX✓✔~-]?\](?:\s+|$))?")


def is_vague(text: str) -> bool:
    """Like "works" or "the feature is done": it names nothing that could be observed."""
    return "`" not in text and bool(_VAGUE.fullmatch(" ".join(re.findall(r"\w+", text.lower()))))


def read_criteria(
    blocks: list[Block], rows: list[str], file: str
) -> tuple[list[Criterion], list[Problem]]:
    """The criteria of a spec's acceptance sections. `rows` are the lines of the spec."""
    claims, unlisted = _claims(blocks)
    if len(claims) > MAX_CRITERIA:
        message = f"more than {MAX_CRITERIA} acceptance criteria; split the PR"
        return [], [Problem(message, file, claims[MAX_CRITERIA][0].line)]
    criteria = [_criterion(f"c{n}", parts, rows) for n, parts in enumerate(claims, 1)]
    warnings = [
        (b.line, "this is not a bullet, so it is not checked; make it one") for b in unlisted
    ]
    for criterion, parts in zip(criteria, claims, strict=True):
        if criterion.not_run:
            warnings.append((parts[0].line, criterion.not_run_warning))
        elif criterion.type == "programmatic":
            continue
        elif is_vague(criterion.text):
            fix = "is too vague to verify; name a command, or something that can be observed"
            warnings.append((parts[0].line, f"{quoted(criterion.text)} {fix}"))
        elif parts[0].kind == "code":
            message = (
                f"{criterion.id} will be judged, not run; "
                "to have it run, write `Test command:` before it"
            )
            warnings.append((parts[0].line, message))
    return criteria, [Problem(message, file, line, "warning") for line, message in sorted(warnings)]


def _claims(blocks: list[Block]) -> tuple[list[list[Block]], list[Block]]:
    """The blocks of each claim, and the text that follows a list without being part of one."""
    has_list = any(block.is_list for block in blocks)
    claims: list[list[Block]] = []
    unlisted = []
    open_claim = False  # a fence straight after a claim belongs to it, indented or not
    for block in blocks:
        if block.kind == "list":
            claims += [i.children for i in block.children if _has_content(i.children)]
        elif block.kind == "table":
            claims += [[row] for row in block.children[1:]]
        elif block.kind == "html_block" and re.search(r"<li|^\s*[-*+] ", block.text, re.M):
            unlisted.append(block)
        elif block.kind == "code" and open_claim and claims:
            claims[-1] = [*claims[-1], block]
        elif block.kind in ("paragraph", "code", "blockquote"):
            if not has_list or is_test_command(block.flat):
                claims.append([block])
            else:
                if claims and not block.flat.rstrip("*_").endswith((":", "：", "**")):
                    unlisted.append(block)
                open_claim = False
                continue
        open_claim = block.kind != "heading"
    return claims, unlisted


def _has_content(parts: list[Block]) -> bool:
    return any(part.flat or part.children for part in parts)


def _criterion(id: str, parts: list[Block], rows: list[str]) -> Criterion:
    text = _text(parts, rows)
    if labelled := read_test_command(id, text, parts):
        return labelled
    wording, command = _wording(parts) if len(text) <= _MAX_COMMAND_BULLET else ("", "")
    if _IS_SILENT.fullmatch(wording) and is_search(command):
        argv = shell(command)
        return Criterion(id=id, type="programmatic", text=text, argv=argv, expect=PRINTS_NOTHING)
    must_exit_0 = _SUCCEEDS.fullmatch(wording) and looks_like_command(
        command, exits="exit" in wording
    )
    if must_exit_0 and (argv := exit_status_argv(command)):
        return Criterion(id=id, type="programmatic", text=text, argv=argv)
    return Criterion(id=id, type="model_judge", text=text)


def _text(parts: list[Block], rows: list[str]) -> str:
    """The opening paragraph on one line, then whatever else the bullet holds, as written."""
    first, last = parts[0], parts[-1]
    if first.kind == "tr":
        return " | ".join(cell.text for cell in first.children)
    if first.kind != "paragraph":
        return _MARKER.sub("", "\n".join(rows[first.line - 1 : last.end])).strip()
    rest = textwrap.dedent("\n".join(rows[first.end : last.end]))
    return f"{first.flat}\n{rest}".strip()


def _wording(parts: list[Block]) -> tuple[str, str]:
    """A bullet's words in lower case, with a mark where its code was; and that code."""
    pieces: list[tuple[str, bool]] = []
    for part in parts:
        if part.kind not in ("paragraph", "code"):
            return "", ""
        pieces += spans(part.flat) if part.kind == "paragraph" else [(part.text, True)]
        pieces.append((" ", False))
    code = [text.strip().removeprefix("$ ") for text, is_code in pieces if is_code]
    words = "".join(_CODE if is_code else re.sub(r"[*_]", "", text) for text, is_code in pieces)
    if len(code) == 2 and code[1] == "0":  # exits `0`
        words, code = "0".join(words.rsplit(_CODE, 1)), code[:1]
    return " ".join(words.lower().split()).rstrip(".。; "), code[0] if len(code) == 1 else ""
