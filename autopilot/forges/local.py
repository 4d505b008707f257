"""The forge that needs no server: a PR is one of the repository's own branches and a number."""

import time
from collections.abc import Callable

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges import local_history
from autopilot.forges.feedback import Feedback
from autopilot.forges.forge import (
    Check,
    Diagnosis,
    IntendedPull,
    MergeDone,
    MergeRequest,
    NewPullRequest,
    NotMerged,
    Pull,
    Result,
    Rules,
)
from autopilot.forges.local_branches import Branch, Branches
from autopilot.forges.local_pulls import LocalPull, LocalPulls
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from autopilot.storage.async_locks import SharedLock


class LocalForge:
    hosted = False
    shortest_poll = 0.1

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._branches = Branches(repo)
        self._records = LocalPulls(repo.home)
        self._landing = SharedLock(repo.home.folder / "landing.lock")
        self._seen_open: dict[int, tuple[Sha, Sha]] = {}  # at this head, and this tip of the target

    async def tip(self, branch: str) -> Sha | None:
        return await self._repo.branch_tip(branch)

    async def push(self, branch: str, commit: Sha, *, lease: Sha | None) -> None:
        await self._branches.move(branch, commit, lease)
        if (record := self._records.newest(branch)) and not record.landed:
            await self._records.change(record, head=commit)

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        await self._branches.delete(branch, lease)

    async def publish(self, new: NewPullRequest) -> Pull:
        if (record := self._records.newest(new.branch)) and not record.landed:
            await self._records.change(record, base=new.base)
        pull = await self.find(new.branch)
        if pull and pull.state == "open":
            await self.retarget(pull.number, new.target)
            return await self.get_pull(pull.number)
        branch, target = await self._branches.read(new.branch, new.target)
        if pull and pull.state == "merged" and (not branch or branch.tip == pull.head):
            return pull  # there is nothing new to propose
        if not (branch and target):
            missing = new.target if branch else new.branch
            raise Halt("person", f"There is no branch {missing}. Create it again")
        record = await self._records.open(new, branch.tip)
        return Pull(record.number, "open", branch.tip, record.target, draft=record.draft)

    async def edit_description(self, number: int, change: Callable[[str], str]) -> None:
        """Its PRs have none."""

    async def find(self, branch: str) -> Pull | None:
        record = self._records.newest(branch)
        return await self.get_pull(record.number) if record else None

    async def get_pull(self, number: int) -> Pull:
        record = self._record(number)
        if record.landed:
            return _merged(record)
        return await self._refresh(record, *await self._branches.read(record.branch, record.target))

    async def _refresh(
        self, record: LocalPull, branch: Branch | None, target: Branch | None
    ) -> Pull:
        """Brings the record up to date with the branches, which a person may have changed."""
        repo, head = self._repo, branch.tip if branch else record.head
        if target and not (branch and self._seen_open.get(record.number) == (head, target.tip)):
            # gc may have removed a commit that never landed, or the head of a deleted branch.
            landing = await repo.resolve(record.landing) if record.landing else None
            if landing and await repo.is_ancestor(landing, target.tip):
                return _merged(await self._records.change(record, landed=landing))
            landed = None
            if branch or await repo.resolve(head):
                landed = await local_history.landed_by_hand(
                    repo, head, target.tip, target.tree, base=record.base, thorough=not branch
                )
            if not landed:
                await self._records.change(record, head=head)
            # A branch that was reset to the target is on it too, without its work.
            elif head == record.head or not await local_history.was_dropped(
                repo, record.head, head
            ):
                return _merged(await self._records.change(record, head=head, landed=landed))
            self._seen_open[record.number] = (head, target.tip)
        return Pull(
            record.number, "open" if branch else "closed", head, record.target, draft=record.draft
        )

    async def retarget(self, number: int, target: str) -> None:
        if not (record := self._record(number)).landed:
            await self._records.change(record, target=target)

    def since_published(self, branch: str) -> float | None:
        return None  # no CI's clock runs

    async def mark_ready(self, number: int) -> None:
        await self._records.change(self._record(number), draft=False)

    async def merge(self, request: MergeRequest) -> MergeDone | NotMerged:
        async with self._landing:
            record = self._record(request.number)
            if record.landed:
                return MergeDone(record.landed)
            branch, target = await self._branches.read(record.branch, record.target)
            obstacle = _obstacle(request, record, branch, target)
            # Only in these cases can it have merged already, by hand or just before a crash.
            maybe_merged = obstacle or record.landing or (target and target.tree == request.tree)
            if maybe_merged and (landed := (await self._refresh(record, branch, target)).landed):
                return MergeDone(landed)
            return NotMerged(obstacle) if obstacle else await self._land(request, record)

    async def _land(self, request: MergeRequest, record: LocalPull) -> MergeDone | NotMerged:
        try:
            commit = await local_history.build(self._repo, request)
        except GitError as error:
            raise Halt(
                "person",
                f"{one_line(str(error), 400)}. Check git's user.name, user.email and signing key",
            ) from None
        if isinstance(commit, NotMerged):
            return commit
        record = await self._records.change(record, head=request.head, landing=commit)
        if not await self._branches.advance(record.target, request.onto, commit):
            return NotMerged(f"{record.target} has moved")
        await self._records.change(record, landed=commit)
        return MergeDone(commit)

    def _record(self, number: int) -> LocalPull:
        if record := self._records.get(number):
            return record
        raise Halt(
            "person",
            f"The local forge has no PR {number}: its file was damaged, or it was opened in "
            "another clone. Start the run again to open a new one",
        )

    async def diagnose(self, base: str) -> list[Diagnosis]:
        if await self.tip(base):
            return [Diagnosis(True, f"PRs merge into the local branch {base}; nothing is pushed")]
        return [Diagnosis(False, f"There is no local branch {base}. Create it, or set `base`")]

    # There are no rules, no CI and no readers here.

    async def obstacles(self, pull: IntendedPull) -> list[Diagnosis]:
        return []

    async def rules(self, branch: str) -> Rules:
        return Rules()

    async def checks(self, commit: Sha) -> list[Check]:
        return []

    async def rerun(self, check: Check) -> bool:
        return False

    async def failure_log(self, check: Check) -> str:
        return ""

    async def feedback(self, number: int) -> list[Feedback]:
        return []

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        pass

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        return time.time()

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None:
        pass

    async def close(self) -> None:
        pass


def _merged(record: LocalPull) -> Pull:
    return Pull(record.number, "merged", record.head, record.target, landed=record.landed)


def _obstacle(
    request: MergeRequest, record: LocalPull, branch: Branch | None, target: Branch | None
) -> str | None:
    if not branch or branch.tip != request.head:
        return f"{record.branch} has moved or is gone"
    if not target or target.tip != request.onto:
        return f"{record.target} has moved"
    return "the PR is a draft" if record.draft else None
