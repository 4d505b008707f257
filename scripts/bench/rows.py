"""Rows of the tables in docs/performance.md."""

from collections.abc import Iterator

Rows = Iterator[str]


def row(work: str, figure: str, against: str, met: bool | None, target: str = "") -> str:
    verdict = "" if met is None else f"{target}: {'met' if met else '**missed**'}"
    return f"| {work} | {figure} | {against} | {verdict} |"


def ratio(work: str, took: float, other: str, base: float, target: float | None = None) -> str:
    met = None if target is None else took / base <= target
    against = f"{took / base:.2f} × {other} ({base:.2f} s)"
    return row(work, f"{took:.2f} s", against, met, f"≤ {target}")
