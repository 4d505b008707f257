"""Compares a revert with git's own attempt: is any of the work left, or later work lost?

Only files that git could not settle, or that somebody has changed since, are looked into.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.git.repository import Repository
from autopilot.git.undo import undo

_FEW_LINES = 5


@dataclass(frozen=True)
class Audit:
    as_git_made_them: tuple[str, ...]  # the files that git reverted, and nobody has touched
    conflicts: tuple[str, ...]
    work_left: tuple[str, ...]  # files that still hold the work
    later_work_lost: tuple[str, ...]


@dataclass(frozen=True)
class _Text:
    lines: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()

    @classmethod
    def of(cls, text: str) -> "_Text":
        lines = (line.strip() for line in text.splitlines() if re.search(r"\w", line))
        return cls(frozenset(lines), frozenset(re.findall(r"\w+", text)))

    def __sub__(self, other: "_Text") -> "_Text":
        return _Text(self.lines - other.lines, self.words - other.words)


async def audit(
    repo: Repository, changes: Sequence[tuple[Sha, Sha]], base: Sha, head: Sha
) -> Audit:
    """`head` is meant to be `base` without the changes, each given as before and after."""
    attempt = await undo(repo, changes, base)
    edited = {*attempt.conflicts, *await repo.changed_paths(attempt.tree, head)}
    changed = set(await repo.changed_paths(base, head))
    due = {*attempt.conflicts, *await repo.changed_paths(base, attempt.tree)}
    brought, as_merged = await _read_changes(repo, changes) if edited else ({}, {})
    all_brought = _union(brought.values())
    left, lost = [], []
    for path in sorted(edited):
        was, now = await _read(repo, base, path), await _read(repo, head, path)
        work = brought.get(path, all_brought)  # it may have been moved here
        if path not in changed:  # rightly so, if later work had replaced all of it
            is_left = not work.words or _most(work.words, now.words)
        else:
            is_left = _most(work.lines, now.lines if path in due else (now - was).lines)
        if path in as_merged:  # by words: a line that both have edited is neither's afterwards
            is_lost = not (was - as_merged[path] - all_brought).words <= now.words
        else:  # a repair may adapt it, but not empty it
            theirs = (was - work).lines
            rewritten = len(theirs) > _FEW_LINES and not _most(theirs, now.lines)
            is_lost = bool(theirs) and (rewritten or not now.lines)
        left += [path] if is_left else []
        lost += [path] if is_lost else []
    return Audit(tuple(sorted(changed - edited)), attempt.conflicts, tuple(left), tuple(lost))


async def _read_changes(
    repo: Repository, changes: Sequence[tuple[Sha, Sha]]
) -> tuple[dict[str, _Text], dict[str, _Text]]:
    """By path: what they brought to the file, and all that it then held."""
    brought: dict[str, _Text] = {}
    held: dict[str, _Text] = {}
    for before, after in changes:
        for path in await repo.changed_paths(before, after):
            old, new = await _read(repo, before, path), await _read(repo, after, path)
            brought[path] = _union([brought.get(path, _Text()), new - old])
            held[path] = _union([held.get(path, _Text()), new])
    return brought, held


async def _read(repo: Repository, commit: Sha, path: str) -> _Text:
    return _Text.of(await repo.read(commit, path) or "")


def _union(texts: Iterable[_Text]) -> _Text:
    lines, words = set[str](), set[str]()
    for each in texts:
        lines |= each.lines
        words |= each.words
    return _Text(frozenset(lines), frozenset(words))


def _most(these: frozenset[str], are_in: frozenset[str]) -> bool:
    return 2 * len(these & are_in) > len(these)
