"""Picks the most ordinary entry of a job's matrix."""

import itertools
import re
from typing import Any

from autopilot.config.toolchain.classify import looks_like_a_check
from autopilot.config.toolchain.expressions import Context, expand, holds
from autopilot.config.toolchain.files import as_dict, as_list, as_text

_MOST_ENTRIES = 256  # GitHub's own limit
_NOT_LINUX = re.compile(r"windows|mac-?os|\bwin\b|darwin|bsd", re.I)
_UNUSUAL = re.compile(
    r"nightly|beta|alpha|head|pypy|jruby|truffle|graal|lowest|oldest|minim|msrv|-dev|\brc|\d+t\b"
    r"|musl|\barm|aarch|i686|wasm|s390|powerpc|riscv|sanit|experimental=true|\btip\b|canary",
    re.I,
)
# Entries that differ in one of these do different work, not the same work on another version.
_WORK = re.compile(
    r"matrix\.(working-)?(dir|directory|folder|path|package|project|module|workspace|service|app"
    r"|component|crate|task|command|cmd|script|check|(test.)?(suite|group))s?"
)


def linux_entries(job: dict[str, Any], context: Context) -> list[Context]:
    """`context` with one entry added, for each piece of work. Empty if none runs on Linux."""
    runners = as_list(as_dict(job.get("runs-on")).get("labels") or job.get("runs-on"))

    def rank(entry: Context) -> tuple[int, int]:
        values = " ".join(f"{key}={value}" for key, value in entry.items() if value != "false")
        steps = map(as_dict, as_list(job.get("steps")))
        # Often a single entry also runs the linters.
        checks = (step for step in steps if looks_like_a_check(as_text(step.get("run"))))
        running = sum(holds(step.get("if"), context | entry) for step in checks)
        return len(_UNUSUAL.findall(values)), -running

    best: dict[tuple[str, ...], Context] = {}
    for entry in sorted(_entries(as_dict(job.get("strategy")).get("matrix")), key=rank):
        system = [*runners, entry.get("matrix.os")]
        if not any(_NOT_LINUX.search(expand(name, context | entry)) for name in system):
            work = tuple(as_text(entry[key]) for key in sorted(entry) if _WORK.fullmatch(key))
            best.setdefault(work, context | entry)
    return list(best.values())


def _entries(matrix: object) -> list[Context]:
    axes = dict(as_dict(matrix))
    if "${{" in str(matrix if not axes else [v for v in axes.values() if isinstance(v, str)]):
        return [{}]  # computed by another job
    included, excluded = (
        [_flat(entry) for entry in as_list(axes.pop(key, None))] for key in ("include", "exclude")
    )
    products = itertools.product(*map(as_list, axes.values())) if axes else iter(())
    entries = [
        _flat(dict(zip(axes, values, strict=True)))
        for values in itertools.islice(products, _MOST_ENTRIES)
    ]
    entries = [e for e in entries if not any(x.items() <= e.items() for x in excluded)]
    added = []
    for extra in included:
        fixed = {key: value for key, value in extra.items() if key.split(".")[1] in axes}
        matching = [entry for entry in entries if fixed.items() <= entry.items()]
        for entry in matching:
            entry.update(extra)
        added += [] if matching else [extra]
    return [entry | {"matrix.*": ""} for entry in entries + added or [{}]]


def _flat(values: object, prefix: str = "matrix") -> Context:
    flat: Context = {}
    for key, value in as_dict(values).items():
        name = f"{prefix}.{key}"
        flat |= _flat(value, name) if isinstance(value, dict) else {name: as_text(value)}
    return flat
