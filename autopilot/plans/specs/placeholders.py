"""The parts of a path that stand for a name or a number which is not known yet."""

import re
from collections.abc import Iterable

from autopilot.config.paths import clean, expand, path_error

_WORD = (
    r"(?i:n+|x+|#+|\d+|id|nr|no|ts|ver|rev|idx|index|serial|counter|epoch|y{2,4}[ymdhs_-]*"
    r"|(?:[a-z]{1,12}[ _-]?)?(?:num(?:ber)?|next|seq(?:uence)?|(?:time)?stamp|date(?:time)?|version"
    r"|revision|digits?|migration)(?:[ _-][a-z]{1,12}){0,2}|n ?\+ ?1)"
)
_BRACKETED = rf"<{_WORD}>|\$?\{{\{{? ?{_WORD}(?::0?\d+d?)? ?\}}\}}?"
# `[id].tsx`, `nn/` and `x_axis.py` are real names, so these count only in a number's place.
_BARE = (
    r"\d*(?:N{3,}|X{3,}|n{3,}|x{3,}|#{2,}|\?{2,})|0\d*(?:N+|X+|n+|x+|\?)"
    r"|YYYY[_-]?MM[_-]?DD(?:[_T-]?HH[_-]?[Mm]{2}(?:[_-]?[Ss]{2})?)?|yyyy[Mm]{2}dd(?:[Hh]{2}mm(?:ss)?)?"
    rf"|(?:NN|XX|TIMESTAMP|NEXT|\[{_WORD}\])(?=[_-])"
)
_NUMBER = re.compile(
    rf"{_BRACKETED}|(?:(?<![^/_.-])|(?<=\b[Vv]))(?:{_BARE})(?![^/_.-])|(?<=\bV)[NXnx?](?=__)"
)
# Among migrations, any wildcard that opens a name is its number.
_WILDCARD = re.compile(r"(?:(?<![^/])|(?<=\bV))(?:\*|<[^<>/]+>)(?=[_-])")
_MIGRATION = re.compile(r"migrat|alembic|\.sql$", re.I)
_GIVEN_NUMBER = re.compile(r"(?<![^/])(?:0\d{2,}(?=[_-])|V\d+(?=__))")


def as_pattern(path: str) -> str:
    """`<name>`, `NNNN` and `.../` become wildcards."""
    path = re.sub(r"\*?(?:<[^<>/]+>)+", "*", _NUMBER.sub("<n>", path))
    return re.sub(r"(?<![^/])(?:\.\.\.|…)(?=/|$)", "**", path)


def series_of(paths: Iterable[str]) -> tuple[str, ...]:
    """Patterns for the files whose number these paths, as they were written, could take too.

    Side by side, `db/<n>_users.sql` and `db/<n>_orders.sql` would both become number 2.
    """
    patterns = filter(None, (_series(clean(path)) for path in paths))
    valid = (pattern for pattern in patterns if not path_error(pattern))
    return tuple(dict.fromkeys(name for pattern in valid for name in expand(pattern)))


def _series(path: str) -> str | None:
    if found := _NUMBER.search(path) or (_MIGRATION.search(path) and _WILDCARD.search(path)):
        number = "[0-9]*"
    elif found := _GIVEN_NUMBER.search(path):
        number = f"{found[0]}[_-]*"
    else:
        return None
    names_a_folder = "/" in path[found.end() :]
    return as_pattern(path[: found.start()]) + number + ("/**" if names_a_folder else "")
