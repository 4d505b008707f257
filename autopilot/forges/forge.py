"""The protocol that every forge implements.

Any call may raise Halt: "wait" for an outage or a rate limit, "person" for a refused token or a
missing permission. Every write is safe to call again after one, and never does its work twice.
Callers pass text as it is; the forge keeps it from closing issues or notifying people, and cuts
it to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from autopilot.core.base import MergeMethod, Sha
from autopilot.forges.description import is_by_autopilot
from autopilot.forges.feedback import Feedback
from autopilot.forges.text import as_body

OWN_STATUS_PREFIX = "autopilot/"

Result = Literal["pending", "passed", "failed"]


@dataclass(frozen=True)
class NewPullRequest:
    branch: str
    target: str
    title: str
    body: str
    reviewers: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    draft: bool = False
    base: Sha | None = None  # where its own work starts. A rewritten target no longer shows that


@dataclass(frozen=True)
class Pull:
    number: int
    state: Literal["open", "merged", "closed"]
    head: Sha  # may lag behind a push for a moment
    target: str
    url: str | None = None
    draft: bool = False
    queued: bool = False  # in the forge's own merge queue
    landed: Sha | None = None  # once merged: the commit on the target


@dataclass(frozen=True)
class PullOrigin:
    """Where a PR comes from, and what its author wrote."""

    author: str
    branch: str | None  # None: it is not a branch of this repository, but a fork's
    title: str
    body: str

    @property
    def by_autopilot(self) -> bool:
        """By its text, since autopilot may share its user's account."""
        return is_by_autopilot(self.body)


@dataclass(frozen=True)
class Rules:
    """What a branch's protection and rulesets require, together."""

    required_checks: frozenset[str] = frozenset()
    strict: bool = False  # the head must be up to date with the base
    approvals: int = 0
    merge_queue: bool = False
    resolved_threads: bool = False  # no review thread may be open


@dataclass(frozen=True)
class ServiceFault:
    """Why a failed check says nothing about the code."""

    kind: Literal["billing", "runner", "cancelled", "start"]
    cause: str
    fix: str
    workflow_file: str | None = None  # it is the code's fault after all, if the PR changes this


@dataclass(frozen=True)
class Check:
    """The latest attempt of one check run or commit status. Names need not be unique."""

    name: str
    result: Result
    id: str = ""  # the forge's own handle; it changes when the check runs again
    detail: str = ""
    url: str | None = None
    held: bool = False  # pending until a person acts; `detail` says how
    optional: bool = False  # it counts only if the base requires it, like a job that may fail
    workflow: str = ""
    attempt: int = 1
    service_fault: ServiceFault | None = None
    placeholder: bool = field(
        default=False, compare=False
    )  # for a workflow's jobs, until they come


@dataclass(frozen=True)
class MergeRequest:
    number: int
    head: Sha  # the merge is pinned to it
    method: MergeMethod
    title: str
    message: str
    onto: Sha  # the target's tip as tested; only the local forge can pin it
    tree: Sha  # what was tested
    verbatim: bool = False  # the message is defused but for the team's trailers, which are meant

    @property
    def body(self) -> str:
        return self.message if self.verbatim else as_body(self.message)


@dataclass(frozen=True)
class MergeDone:
    commit: Sha


@dataclass(frozen=True)
class Enqueued:
    """The forge's merge queue has it. It is not merged until `get_pull` says so."""


@dataclass(frozen=True)
class QueueRemoval:
    """A PR has left the forge's merge queue without merging."""

    kind: Literal["by_person", "failed", "timed_out", "conflict", "other"] = "other"
    reason: str = "it gave no reason"
    commit: Sha | None = None  # that the queue tested: the base, those ahead, and this PR
    id: str | None = None


@dataclass(frozen=True)
class NotMerged:
    """Read the PR again, and decide again: the head or base moved, or the forge is not ready."""

    reason: str
    needs_person: bool = False  # if it lasts: a code owner's review, an open thread, who may merge
    conflict: bool = False  # if it lasts: the forge cannot merge what git here can


@dataclass(frozen=True)
class IntendedPull:
    """How a PR is going to be made and merged."""

    base: str
    branch: str
    method: MergeMethod | None  # None: a person merges it
    signed: bool
    author_email: str
    committer_email: str
    force_pushes: bool  # to follow the base. Otherwise that takes a merge commit


@dataclass(frozen=True)
class Diagnosis:
    ok: bool
    text: str  # on failure, with the fix
    warning: bool = False  # it is ok, with a limit that the user should know of


class BranchMoved(Exception):
    """The branch is not at the expected commit: somebody else has pushed."""


class PushRejected(Exception):
    """A git hook, here or on the forge, refused the commits. The message is its output."""


class Forge(Protocol):
    @property
    def hosted(self) -> bool:
        """False for the local forge, which has no CI and no reviewers."""

    @property
    def shortest_poll(self) -> float:
        """The seconds between reads of checks that it can bear from one run, for minutes on end."""

    def since_published(self, branch: str) -> float | None:
        """Seconds since this process last pushed the branch or opened its PR, if it did."""

    async def tip(self, branch: str) -> Sha | None:
        """Fetches the branch, so that the commit is at hand. None if there is no such branch."""

    async def push(self, branch: str, commit: Sha, *, lease: Sha | None) -> None:
        """Moves the branch from `lease` (None: absent) to `commit`, unless it is there already."""

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        """Does nothing if it is gone, or is no longer at `lease`."""

    async def publish(self, new: NewPullRequest) -> Pull:
        """Opens the branch's PR, or brings the open one's body and target up to date."""

    async def edit_description(self, number: int, change: Callable[[str], str]) -> None:
        """Writes what `change` makes of it, as it is, if that differs. See description.py."""

    async def find(self, branch: str) -> Pull | None:
        """The branch's open PR, else its newest."""

    async def get_pull(self, number: int) -> Pull: ...

    async def retarget(self, number: int, target: str) -> None: ...

    async def mark_ready(self, number: int) -> None:
        """Takes a PR out of draft."""

    async def rules(self, branch: str) -> Rules: ...

    async def checks(self, commit: Sha) -> list[Check]:
        """Every check on the commit, autopilot's own statuses among them."""

    async def rerun(self, check: Check) -> bool:
        """Runs a failed check again. True if another attempt is under way.

        Only a service fault gets a third attempt, and the caller bounds those.
        """

    async def failure_log(self, check: Check) -> str:
        """The job, the failed step and a bounded piece of the log, as far as they are known."""

    async def feedback(self, number: int) -> list[Feedback]:
        """All three channels, oldest first."""

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        """Answers the feedback with that id, once, and resolves its thread where that exists.

        With `#` and a name after the id, it is one of several answers, and is posted as it is.
        """

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        """Writes the one comment with this key, or edits it. Returns when it was first written.

        `verbatim` is for a bot's trigger, whose mention is meant.
        """

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None: ...

    async def merge(self, request: MergeRequest) -> MergeDone | Enqueued | NotMerged:
        """Sends at most one merge. An answer that is lost is looked up, never guessed."""

    async def diagnose(self, base: str) -> list[Diagnosis]:
        """For `doctor`. Writes nothing."""

    async def obstacles(self, pull: IntendedPull) -> list[Diagnosis]:
        """The settings and rules that would stop such a PR, and warnings of those that delay it."""

    async def close(self) -> None: ...


@runtime_checkable
class SharedForge(Protocol):
    """What a forge adds if other people open PRs on it."""

    async def origin_of(self, number: int) -> PullOrigin | None:
        """None if no PR has that number."""


@runtime_checkable
class QueueingForge(Protocol):
    """What a forge adds if its `merge` can answer `Enqueued`."""

    async def dequeue(self, number: int) -> None:
        """Does nothing unless the PR is in the queue."""

    async def queue_removal(self, number: int) -> QueueRemoval | None:
        """None if it has not been dropped since it last joined or was pushed to."""
