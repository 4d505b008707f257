"""What agents have cost. Not every CLI reports it, and an unknown cost is never nothing."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    usd: float | None = None  # None: none of it is known
    unpriced_jobs: int = 0  # those that are missing from `usd`
    covered_usd: float = 0  # the list price of what a subscription paid for; not in `usd`
    estimated: bool = False  # some of `usd` was worked out from tokens and a price list

    def __str__(self) -> str:
        return f"cost {self.figure}" if self.usd is None and self.unpriced_jobs else self.figure

    @property
    def figure(self) -> str:
        """For where a heading already says that it is a cost."""
        mark = " (estimated)" if self.estimated else ""
        known = [] if self.usd is None else [f"{_dollars(self.usd)}{mark}"]
        billed = " + ".join([*known, "unknown"] if self.unpriced_jobs else known)
        return billed + (
            f" ({_dollars(self.covered_usd)} on a subscription)" if self.covered_usd else ""
        )


def _dollars(usd: float) -> str:
    """What cost something never reads as free."""
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:.2f}"


def total(costs: Iterable[Cost]) -> Cost:
    parts = list(costs)
    known = [part.usd for part in parts if part.usd is not None]
    unpriced = sum(part.unpriced_jobs for part in parts)
    covered = round(sum(part.covered_usd for part in parts), 6)
    # A job that cost nothing, such as one that was turned down, must not make the unknown 0.
    is_known = known and (any(known) or covered or not unpriced)
    usd = round(sum(known), 6) if is_known else None
    return Cost(usd, unpriced, covered, any(part.estimated for part in parts))
