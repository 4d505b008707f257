"""The paths that a section of a spec names, as opposed to those that it only mentions."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, takewhile

from autopilot.config.markdown import Block
from autopilot.config.paths import clean, expand, path_error
from autopilot.config.validation_errors import quoted
from autopilot.core.claims import covers
from autopilot.core.problems import Problem
from autopilot.plans.specs.exclusions import (
    forbids,
    is_plain_prohibition,
    makes_exception,
    note_excludes,
)
from autopilot.plans.specs.path_extraction import (
    Word,
    edited_in_passing,
    excluded,
    folder_of,
    goes_on_as_sentence,
    other_name,
    targets_of,
    words_of,
)
from autopilot.plans.specs.placeholders import as_pattern, series_of

_PATH_COLUMN = re.compile(r"file|path|檔案|文件|路徑|路径|\b(?:from|to|old|new)\b", re.I)
_LEAD_IN = re.compile(r"[:：][*_]*$|^\*\*[^*`./]+\*\*$")
_STEP = re.compile(r"\W*step \d", re.I)
_LEFT_ALONE = (
    "is read as a file to leave alone, so it is not claimed; if the PR edits it, say what changes, "
    "and if not, move it under `## Files to Read`"
)
_ONLY_MENTIONED = "is read as a mention, so it is not claimed; if the PR edits it, give it a bullet"


@dataclass(frozen=True)
class FileList:
    paths: dict[str, int]  # each with its line
    series: tuple[str, ...]
    problems: list[Problem]
    guesses: list[Problem]  # a warning for each path that was left out on a guess


@dataclass
class _FileListReader:
    file: str
    to_read: bool
    leading_only: bool
    uses_lists: bool
    paths: dict[str, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unlisted: dict[str, int] = field(default_factory=dict)  # paths that open a line beside a list
    dropped: dict[str, tuple[int, str]] = field(default_factory=dict)  # the line, and why
    as_written: list[str] = field(default_factory=list)

    def section(self, blocks: list[Block]) -> None:
        has_list = any(block.is_list for block in blocks)
        root = _root_of(blocks)
        folder, forbidden, doubt = root, False, ""
        for block in blocks:
            if block.is_list and not forbidden:
                (self.bullets if block.kind == "list" else self.table)(block, folder)
            elif block.is_list:
                self.drop_list(block, doubt)
            elif block.kind == "heading":
                words = words_of(block.flat)
                names_file = bool(words) and words[0].is_path and not words[0].text.endswith("/")
                folder, forbidden = root, names_file  # its bullets describe it
                doubt = _ONLY_MENTIONED
                if names_file:
                    self.entry(block.flat, block.line, root)
            elif block.kind == "paragraph" and _LEAD_IN.search(block.flat):
                folder, forbidden = folder_of(block.flat) or root, forbids(block.flat)
                doubt = _doubt_about(block.flat)
            elif block.kind == "paragraph" and "relative to" in block.flat:
                folder = folder_of(block.flat)
            elif block.kind in ("paragraph", "code") and not forbidden:
                self.rows(block, folder, beside_list=has_list)

    def rows(self, block: Block, folder: str, *, beside_list: bool) -> None:
        """Paths one to a line. Where the writer uses bullets, such a line may be only a remark."""
        if self.leading_only or re.search("[├└]", block.text):
            for line, row in enumerate(block.text.split("\n"), block.line + (block.kind == "code")):
                leaves = words_of(row.rpartition("─")[2])[:1] if "─" in row else []
                self.drop([w for w in leaves if not w.text.endswith("/")], line, _ONLY_MENTIONED)
            return
        first = block.line + (block.kind == "code")
        for line, row in enumerate(block.text.split("\n"), first):
            words = words_of(re.sub(r"^(?:Also|Plus)\b", "", row))
            targets = targets_of(words, leading_only=True)
            left_alone = excluded(words, targets) if targets else []
            self.drop([] if beside_list else left_alone, line, _LEFT_ALONE)
            if not (targets := [target for target in targets if target not in left_alone]):
                continue
            if not (beside_list or (self.uses_lists and goes_on_as_sentence(words, targets))):
                self.add(targets + other_name(words, targets), line, folder)
            elif targets[0].is_path and (line == first or len(words) == 1):
                self.unlisted.setdefault(clean(targets[0].text), line)

    def bullets(self, bullets: Block, folder: str) -> None:
        for item in bullets.children:
            text = item.children[0].flat if item.children else ""
            nested = [child for child in item.children if child.kind == "list"]
            words = words_of(text)
            if not nested:
                self.entry(text, item.line, folder)
            elif (under := folder_of(text)) or not any(word.is_path for word in words):
                for child in nested:  # the text is a label for the bullets under it
                    if forbids(text):
                        self.drop_list(child, _doubt_about(text))
                    else:
                        self.bullets(child, under or folder)
            else:
                self.entry(text, item.line, folder)
                for child in nested:
                    self.drop_list(child, _ONLY_MENTIONED)

    def table(self, table: Block, folder: str) -> None:
        header, *rows = table.children
        titles = [cell.text for cell in header.children]
        named = [n for n, t in enumerate(titles) if _PATH_COLUMN.search(t) and len(t.split()) < 3]
        for row in rows:
            cells = [cell.text for cell in row.children]
            left_alone = not self.to_read and any(map(note_excludes, cells, titles))
            left_alone = left_alone and not any(map(makes_exception, cells))
            holding = [n for n, cell in enumerate(cells) if targets_of(words_of(cell), True)]
            for n in [n for n in named if n in holding] or holding[:1] or named[:1] or [0]:
                if left_alone:
                    self.drop(targets_of(words_of(cells[n]), True), row.line, _LEFT_ALONE)
                else:
                    self.entry(cells[n], row.line, folder)

    def entry(self, text: str, line: int, folder: str) -> None:
        text, *more = re.split(r"<br ?/?>", text, flags=re.I)
        words = words_of(text)
        targets = targets_of(words, self.leading_only)
        if not targets:
            if words and not forbids(text):
                message = f"no path found in {quoted(text)}; start the bullet with one"
                self.problems.append(Problem(message, self.file, line, "warning"))
        else:
            left_alone = [] if self.to_read else excluded(words, targets)
            if kept := [target for target in targets if target not in left_alone]:
                self.add(kept + other_name(words, targets), line, folder)
            self.drop(left_alone, line, _LEFT_ALONE)
            self.drop(edited_in_passing(words, targets), line, _ONLY_MENTIONED)
        for row in more:
            if any(word.is_path for word in words_of(row)[:1]):
                self.entry(row, line, folder)

    def add(self, targets: list[Word], line: int, folder: str) -> None:
        for target in targets:
            path = as_pattern(target.text)
            if error := path_error(path):
                self.problems.append(Problem(error, self.file, line))
                continue
            for name in expand(path):
                self.paths.setdefault(_under(folder, name), line)
            self.as_written.append(_under(folder, clean(target.text)))

    def drop_list(self, block: Block, why: str) -> None:
        """The paths that open its items or rows. With no `why`, there is no doubt to warn of."""
        for item in block.children if why else ():
            for part in item.children if block.kind == "table" else item.children[:1]:
                self.drop(targets_of(words_of(part.flat), leading_only=True), item.line, why)

    def drop(self, words: list[Word], line: int, why: str) -> None:
        for word in words:
            if word.is_path or (word.could_be_path and why == _LEFT_ALONE):
                self.dropped.setdefault(clean(word.text), (line, why))


def _under(folder: str, name: str) -> str:
    return name if name.startswith(folder) else folder + name


def _doubt_about(lead_in: str) -> str:
    return "" if is_plain_prohibition(lead_in) else _LEFT_ALONE


def read_paths(
    sections: list[list[Block]],
    file: str,
    *,
    to_read: bool = False,
    leading_only: bool = False,
    left_alone: Sequence[list[Block]] = (),
) -> FileList:
    """`leading_only` refuses paths that are buried in a sentence.

    `left_alone` are parts of the list whose headings seem to forbid their files.
    """
    uses_lists = any(block.is_list for blocks in sections for block in blocks)
    reader = _FileListReader(file, to_read, leading_only or to_read, uses_lists)
    for blocks in sections:
        reader.section(blocks)
    for block in chain(*left_alone):
        reader.drop_list(block, _LEFT_ALONE if block.is_list else "")
    claimed = {*reader.paths, *map(posixpath.basename, reader.paths)}
    for path, line in reader.unlisted.items():
        if path not in claimed:
            message = f"{quoted(path)} is not in the list, so it is not claimed; give it a bullet"
            reader.problems.append(Problem(message, file, line, "warning"))
    guesses = [
        Problem(f"{quoted(path)} {why}", file, line, "warning")
        for path, (line, why) in reader.dropped.items()
        if path not in claimed and not covers(tuple(reader.paths), path)
    ]
    return FileList(reader.paths, series_of(reader.as_written), reader.problems, guesses)


def before_steps(section: list[Block]) -> list[Block]:
    """No heading ends a `**Files:**` label's list, so the task's steps often follow it directly."""
    after_plain = False
    for n, block in enumerate(section):
        if block.kind == "paragraph" and _STEP.match(block.text):
            return section[:n]
        for k, item in enumerate(block.children if block.kind == "list" else ()):
            if item.has_tick_box and _is_step(words_of(item.children[0].flat), after_plain):
                return section[:n] + ([replace(block, children=block.children[:k])] if k else [])
            after_plain = after_plain or not item.has_tick_box
    return section


def _is_step(words: list[Word], after_plain: bool) -> bool:
    """A list of files may have tick boxes too, but then it has them from its first bullet."""
    if after_plain:
        return not (words and words[0].is_path)
    return not (
        targets_of(words, leading_only=True) or (len(words) == 1 and words[0].could_be_path)
    )


def _root_of(section: list[Block]) -> str:
    """A folder that is named ahead of a section's parts, and so holds for them all."""
    root = ""
    for block in takewhile(lambda block: not block.is_list, section):
        leads_in = block.kind == "paragraph" and _LEAD_IN.search(block.flat)
        if root and (block.kind == "heading" or leads_in):
            return root
        if leads_in or (block.kind == "paragraph" and "relative to" in block.flat):
            root = folder_of(block.flat)
    return ""
