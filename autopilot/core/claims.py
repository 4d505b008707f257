"""The files, folders and patterns that a piece of work says it will change."""

import re
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath

Claims = tuple[str, ...] | None  # None claims everything

EVERYTHING = "**"
_WILD = re.compile(r"[*?\[\]{}]")


def covers(claims: tuple[str, ...], path: str) -> bool:
    """Whether the file `path` is named, lies in a named folder, or matches a pattern."""
    return any(_covers(claim, path) for claim in _normalized(claims))


def overlap(a: Claims, b: Claims) -> str | None:
    """A path or pattern that both claim. Two patterns overlap unless they plainly cannot."""
    if a is None or b is None:
        return next(iter(a or b or ()), EVERYTHING)
    index = ClaimIndex()
    index.add(a)
    return next((shared for shared, _ in index.clashes(b)), None)


def is_pattern(claim: str) -> bool:
    return _WILD.search(claim) is not None


class ClaimIndex:
    """Who claims what, indexed by path prefix, so that a look-up compares only nearby claims.

    Owners are small numbers, and a set of owners is an int with their bits set. A thousand PRs
    that all claim the changelog thus cost one comparison each.
    """

    def __init__(self) -> None:
        self._everyone = 0
        self._unbounded = 0  # those who claim everything
        self._owners: dict[str, int] = {}
        self._by_prefix: dict[str, list[str]] = {}
        self._prefixes: list[str] = []  # sorted

    def add(self, claims: Claims, owner: int = 0) -> None:
        self._everyone |= 1 << owner
        if claims is None:
            self._unbounded |= 1 << owner
        for claim in _normalized(claims or ()):
            if _prefix(claim) not in self._by_prefix:
                insort(self._prefixes, _prefix(claim))
            if claim not in self._owners:
                self._by_prefix.setdefault(_prefix(claim), []).append(claim)
            self._owners[claim] = self._owners.get(claim, 0) | 1 << owner

    def clashes(self, claims: Claims) -> Iterator[tuple[str, int]]:
        """Each thing that `claims` shares with others, and the set of those others."""
        if others := self._everyone if claims is None else self._unbounded:
            yield EVERYTHING, others
        for claim in _normalized(claims or ()):
            for other in self._neighbours(_prefix(claim)):
                if shared := _shared(claim, other):
                    yield shared, self._owners[other]

    def overlapping_owners(self, claims: Claims) -> int:
        found = 0
        for _, owners in self.clashes(claims):
            found |= owners
        return found

    def _neighbours(self, prefix: str) -> Iterator[str]:
        """The claims whose prefix begins this one, or begins with it."""
        for length in range(len(prefix)):
            yield from self._by_prefix.get(prefix[:length], ())
        for n in range(bisect_left(self._prefixes, prefix), len(self._prefixes)):
            if not self._prefixes[n].startswith(prefix):
                break
            yield from self._by_prefix[self._prefixes[n]]


def _normalized(claims: tuple[str, ...]) -> list[str]:
    return [EVERYTHING if claim in (".", "./") else claim.removeprefix("./") for claim in claims]


@lru_cache(maxsize=8192)
def _prefix(claim: str) -> str:
    """What every path that it covers begins with, if one ends that path with a slash."""
    return _WILD.split(claim.rstrip("/") + "/", maxsplit=1)[0]


@lru_cache(maxsize=8192)
def _ending(claim: str) -> str:
    """`.py` for `src/*.py`. Empty with no extension: it may be a folder, and hold anything."""
    ending = _WILD.split(claim)[-1].rpartition("/")[2]
    return ending if is_pattern(claim) and "." in ending else ""


@lru_cache(maxsize=8192)
def _matcher(pattern: str) -> Callable[[str], bool]:
    from wcmatch import glob  # most plans have no pattern, and need not load it

    pattern += "**" if pattern.endswith("/") else ""
    return glob.compile(pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE).match


def _covers(claim: str, path: str) -> bool:
    if f"{path}/".startswith(claim.rstrip("/") + "/"):  # also `app/[id].tsx`, a real name
        return True
    return is_pattern(claim) and _matcher(claim)(path)


def _shared(a: str, b: str) -> str | None:
    """For two claims of which one starts as the other does."""
    if not (_ending(a).endswith(_ending(b)) or _ending(b).endswith(_ending(a))):
        return None
    if _covers(a, b):
        return b
    if _covers(b, a):
        return a
    if is_pattern(a) and is_pattern(b):
        return max(a, b, key=lambda claim: len(_prefix(claim)))
    name, pattern = sorted((a, b), key=is_pattern)
    return name if _may_reach_into(pattern, name) else None


def _may_reach_into(pattern: str, name: str) -> bool:
    if not name.endswith("/") and PurePosixPath(name).suffix:
        return False  # a file
    return "**" in pattern or pattern.count("/") > name.rstrip("/").count("/")
