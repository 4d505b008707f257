"""What agents have cost. Not every CLI reports it, and an unknown cost is never nothing."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    usd: float | None = None  # None: no job has reported any
    unpriced_jobs: int = 0  # those that are missing from `usd`

    def __str__(self) -> str:
        return f"cost {self.figure}" if self.usd is None and self.unpriced_jobs else self.figure

    @property
    def figure(self) -> str:
        """For where a heading already says that it is a cost."""
        known = [] if self.usd is None else [f"${self.usd:.2f}"]
        return " + ".join([*known, "unknown"] if self.unpriced_jobs else known)


def total(costs: Iterable[Cost]) -> Cost:
    parts = list(costs)
    known = [part.usd for part in parts if part.usd is not None]
    return Cost(round(sum(known), 6) if known else None, sum(p.unpriced_jobs for p in parts))
