"""The branches that a job sees, as a person would who had checked out the PR."""

from autopilot.core.base import Sha, Stored

BASE_VARIABLE = "AUTOPILOT_BASE"


class JobRefs(Stored):
    branch: str | None = None  # None: a detached head
    base: Sha | None = None  # what the work is compared with
    base_refs: tuple[str, ...] = ()  # the base branch and its remote-tracking branch

    @property
    def at_base(self) -> dict[str, Sha]:
        return dict.fromkeys(self.base_refs, self.base) if self.base else {}
