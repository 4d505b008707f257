"""Reads a `Test command:` bullet. Its commands are run; what else it claims is for a judge."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from autopilot.config.markdown import Block, spans
from autopilot.core.criteria import Criterion, Expect, shell
from autopilot.plans.specs.command_detection import (
    exit_status_argv,
    looks_like_command,
    split_bare_command,
    starts_with_runner,
    why_not_runnable,
)
from autopilot.plans.specs.expectations import MODAL, PASSES, expectation
from autopilot.plans.specs.scripts import in_sequence, script_of

_LABEL = re.compile(r"[*_]*test commands?(?: \([^()`]{1,60}\))?[*_]* ?[:：](?:[*_]+(?= |$))?", re.I)
_MAX_WORDS = 2000  # characters after a command that are read for what they expect
_MAX_PIECES = 50
_TOO_MANY = f"it holds more than {_MAX_PIECES} pieces of code; split the bullet"
_NO_COMMAND = "it names no command; put one in backticks after the label"

_OPENS = re.compile(r"\s*(?:run|running|execute)?:?\s*")
_JOINS = re.compile(
    r"(?:[,;+&→\n.]| /|\b(?:and|then|also|plus|followed by|as well as))(?: run)?[ :]*$"
)
_STATUS = re.compile(r"(?:exit (?:code |status )?)?\d+")  # exits `2`: code that is words
_RULES = re.compile(rf" *{MODAL}(?:{PASSES}|exits?|fails?)\b")


@dataclass
class _Piece:
    """A piece of code, and the words up to the next."""

    code: str
    words: str = ""
    fenced: bool = False


def is_test_command(text: str) -> bool:
    return bool(_LABEL.match(text))


def read_test_command(id: str, text: str, parts: Sequence[Block]) -> Criterion | None:
    """None unless the bullet, or one that is nested in it, begins with the label."""
    leaves = list(_leaves(parts))
    start = next((n for n, leaf in enumerate(leaves) if _is_labelled(leaf)), None)
    if start is None:
        return None
    pieces = _pieces(leaves[start:])
    commands, judged = _commands(pieces[: _MAX_PIECES + 1])
    faults = [why_not_runnable(command.code) for command in commands] or [_NO_COMMAND]
    not_run = next(filter(None, faults), _TOO_MANY if pieces[_MAX_PIECES + 1 :] else "")
    steps = []
    for command, fault in zip(commands, faults, strict=False):
        if not fault:
            expect, more = expectation(command.code, command.words[:_MAX_WORDS])
            steps.append((command.code, expect))
            judged |= more or len(command.words) > _MAX_WORDS
    if not steps:
        return Criterion(id=id, type="model_judge", text=text, not_run=not_run)
    argv, expect = _as_one(steps)
    judged |= start > 0 or bool(not_run)
    return Criterion(
        id=id,
        type="programmatic",
        text=text,
        argv=argv,
        expect=expect,
        judged=judged,
        not_run=not_run,
    )


def _as_one(steps: Sequence[tuple[str, Expect]]) -> tuple[tuple[str, ...], Expect]:
    """One job, since a command may need what the one before it built."""
    if len(steps) > 1:
        return in_sequence(steps), Expect()
    [(command, expect)] = steps
    return shell(command) if expect.silent else exit_status_argv(command), expect


def _leaves(parts: Sequence[Block]) -> Iterator[Block]:
    for part in parts:
        if part.kind in ("paragraph", "code") or not part.children:
            yield part
        else:
            yield from _leaves(part.children)


def _is_labelled(leaf: Block) -> bool:
    return leaf.kind != "code" and is_test_command(leaf.flat)


def _pieces(leaves: Sequence[Block]) -> list[_Piece]:
    """The first has no code: it holds the words between the label and the first code."""
    pieces = [_Piece("")]
    for leaf in leaves:
        if leaf.kind == "code":
            script, shows_output = script_of(leaf.text)
            pieces.append(_Piece(script, "prints as shown" * shows_output, fenced=True))
        else:
            for text, is_code in _spans(leaf):
                if is_code and not (len(pieces) > 1 and _STATUS.fullmatch(text.strip())):
                    pieces.append(_Piece(text.strip().removeprefix("$ ")))
                else:
                    pieces[-1].words += re.sub(r"[*_]", "", text).lower()
        pieces[-1].words += "\n"
    return pieces


def _spans(leaf: Block) -> list[tuple[str, bool]]:
    if not (label := _LABEL.match(leaf.flat)):
        return list(spans(leaf.flat))
    found = list(spans(leaf.flat[label.end() :].strip()))
    if found and not found[0][1]:
        command, words = split_bare_command(found[0][0])
        if command and (words or len(found) == 1):
            return [(command, True), (words, False), *found[1:]]
    return found


def _commands(pieces: Sequence[_Piece]) -> tuple[list[_Piece], bool]:
    """The code that is to be run, and whether the bullet has words that belong to none of it.

    Other code, like the output that is expected, counts among the words of its command.
    """
    commands: list[_Piece] = []
    stray = not _OPENS.fullmatch(pieces[0].words)
    for before, piece in pairwise(pieces):
        if not commands:
            is_command = not stray or piece.fenced or looks_like_command(piece.code, exits=False)
        else:
            is_command = _is_next(commands[-1], before, piece)
        if is_command and piece.code:
            if commands:
                commands[-1].words = _JOINS.sub("", commands[-1].words)
            commands.append(_Piece(piece.code, piece.words))
        elif commands:
            commands[-1].words += f"`…`{piece.words}"
    return commands, stray


def _is_next(last: _Piece, before: _Piece, piece: _Piece) -> bool:
    """Whether code is a further command, as in "`a` passes, then `b`", and not "prints `b`"."""
    joined = _JOINS.search(before.words[-40:])
    if not (joined or before.words.isspace()):
        return False
    if _RULES.match(piece.words):
        return looks_like_command(piece.code, exits="exit" in piece.words)
    words = _JOINS.sub("", last.words[:_MAX_WORDS])
    if not expectation(last.code, words)[1]:
        known = starts_with_runner(piece.code)
        return known or (not piece.fenced and looks_like_command(piece.code, exits=False))
    announced = re.search(r"(?:print|output|show|say|contain)\w*\W*$", words)
    return starts_with_runner(piece.code) and " " in piece.code and not announced
