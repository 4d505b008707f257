"""Which checks a base's PRs get, and so how long to wait for more of them. No I/O."""

from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.forges.forge import Check
from autopilot.gates.ci import NOT_STARTED

_SECONDS_TO_REGISTER = 5  # for what a push starts, however soon the known checks pass
_POLLS_FOR_A_MISSING_CHECK = 10
_SHARE_OF_GRACE = 0.1  # that is left once CI is known to be absent


class KnownChecks(Stored):
    """What was seen under one CI configuration."""

    since: float = 0  # when it was first stored
    names: set[str] = Field(default_factory=set)
    occasional: set[str] = Field(default_factory=set)  # those that some PR went without
    complete: bool = False  # a PR had them all and waited in full, and no other has come since
    absent_in: str | None = None  # the run in which a PR waited all of `ci.grace` for none
    seconds: float | None = None  # from the push until all had passed, last time
    heads: dict[Sha, float] = Field(default_factory=dict)  # to read again, and when each went on

    def missing_from(self, names: Set[str]) -> set[str]:
        return self.names - self.occasional - names

    def having_seen(self, names: Set[str]) -> "KnownChecks":
        if not (new := names - self.names):
            return self
        # Where checks vary, a new one is not expected of every PR: its name may hold a number.
        occasional = self.occasional | new if self.occasional else set()
        changes = {"names": self.names | new, "occasional": occasional}
        return self.model_copy(update=changes | {"complete": False, "absent_in": None})

    def having_passed(self, head: Sha, names: Set[str], now: float, grace: float) -> "KnownChecks":
        """Keeps three heads. The latest alone may always be too young to have its late check."""
        earlier = list(self.heads.items())
        young = [(sha, at) for sha, at in earlier[1:] if now - at < grace]
        heads = dict([*earlier[:1], *young[:1], (head, now)])
        occasional = self.occasional | (self.names - names)
        return self.model_copy(update={"occasional": occasional, "heads": heads})


@dataclass(frozen=True)
class Wait:
    """What must still pass before the checks that are there count as all."""

    seconds: float
    on: str
    from_memory: bool = False  # it is shorter than it would be with nothing known


def names_of(checks: Iterable[Check]) -> set[str]:
    """Namesakes are numbered, so that one cannot stand in for another."""
    real = (check for check in checks if not check.placeholder)
    counts = Counter(" / ".join(filter(None, [check.workflow, check.name])) for check in real)
    return {f"{name} #{n + 1}" if n else name for name in counts for n in range(counts[name])}


def wait_when_green(
    known: KnownChecks, names: Set[str], *, age: float, green_for: float, poll: float, grace: float
) -> Wait:
    """`age` counts from the push, and `green_for` from the last change to the checks."""
    settling = Wait(poll - green_for, "CI to stay green")  # checks register at different times
    if missing := known.missing_from(names):
        patience = max(_POLLS_FOR_A_MISSING_CHECK * poll, 2 * (known.seconds or 0))
        on = f"CI to start ({', '.join(sorted(missing))}), as on earlier PRs"
        return Wait(max(poll, min(grace, patience)) - green_for, on)
    if known.complete and known.names <= names and settling.seconds > 0:
        return Wait(min(poll, _SECONDS_TO_REGISTER) - age, settling.on, from_memory=True)
    return settling


def wait_when_absent(
    known: KnownChecks, run: str, *, age: float, waited: float, grace: float
) -> Wait:
    """Only for one run: a CI service can be switched on with no change to any file."""
    if known.absent_in == run and waited < grace:
        return Wait(_SHARE_OF_GRACE * grace - age, NOT_STARTED.on, from_memory=True)
    return Wait(grace - waited, NOT_STARTED.on)
