"""The pool of worktrees that jobs reuse, shared by every run in a repository.

Each has a record in the state folder. The record names the job that owns it, and no lock is
involved in that: ownership has to outlast every process. A worktree whose record is damaged leaves
the pool, so that whatever edits it holds are never reset or removed.
"""

import asyncio
import fcntl
import json
import os
import random
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from autopilot.core.base import Sha, Stored
from autopilot.core.job_refs import JobRefs
from autopilot.core.secrets import Secrets
from autopilot.git.command import GitError
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.git.user_files import UserFiles
from autopilot.git.worktrees import delete, remove_worktree, repair_worktrees
from autopilot.jobs.folder import RESCUED, RESULT, RUNNER_LOCK, job_folder, job_is_running
from autopilot.jobs.job import Job
from autopilot.jobs.output import Masking
from autopilot.jobs.setup_artifacts import SetupArtifacts
from autopilot.jobs.supervisor_client import Stages
from autopilot.storage.async_locks import holding
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.stored_json import read_folder

_PORTS = range(20_000, 32_000)  # below those that the system hands to outgoing connections
_REREAD_AFTER = 5  # seconds for which jobs share one reading of the user's refs
_STORED_BY_ALIAS = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class Lease(Stored):
    """One job's use of a worktree."""

    model_config = _STORED_BY_ALIAS

    job: str
    port: int
    keeps: bool  # whether its edits are work, or are to be thrown away
    declared: list[str] = Field(default_factory=list)  # see `CommitSpec`
    copied: list[str] | None = None  # None until the checkout is whole
    copies_stamp: str = ""  # of the copied files, before `setup`
    artifacts: SetupArtifacts | None = Field(default=None, alias="provisions")  # None until ready


class Slot(Stored):
    """The record of one worktree."""

    model_config = _STORED_BY_ALIAS

    version: int = 1
    name: str
    commit: Sha
    lease: Lease | None = Field(default=None, alias="tenancy")
    spoiled: bool = False  # to be recreated before the next job
    retired: bool = False  # being removed
    dependencies: list[str] = Field(default_factory=list)  # what `setup` made
    setup_stamp: str | None = None  # of what `setup` was given, if it passed
    setup_commit: Sha | None = None  # on which it passed
    setup_seconds: float = 0  # the longest that it has taken here

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """pydantic's own parser refuses the escapes in file names that are not UTF-8."""
        with suppress(ValueError):
            return cls.model_validate(json.loads(json_data))
        return super().model_validate_json(json_data, **options)  # says what is wrong


class Pool:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._records = repo.home.folder / "pool"
        self._user: tuple[float, UserFiles] | None = None
        self._recent_ports: deque[int] = deque(maxlen=1000)

    def owned_by(self, job_id: str) -> Slot | None:
        return next((s for s in self.slots() if s.lease and s.lease.job == job_id), None)

    def claim(self, job: Job, commit: Sha) -> Slot:
        """An idle worktree, at best its conversation's or one on that commit; else a new one."""
        session = job.work.resume if job.work.kind == "agent" else None
        own = Path(session.worktree).name if session and session.worktree else None
        with self._exclusively():
            slots = self.slots()
            idle = [slot for slot in slots if self._is_idle(slot) and not slot.retired]
            idle.sort(key=lambda s: (s.name != own, s.commit != commit, not s.setup_stamp))
            slot = next(iter(idle), None)
            slot = slot or Slot(name=f"job-{os.urandom(4).hex()}", commit=commit)
            port = self._free_port(slots)
            slot.commit = commit
            slot.lease = Lease(job=job.id, port=port, keeps=job.keep is not None)
            slot.lease.declared = list(job.keep.declared) if job.keep else []
            self.save(slot)
            return slot

    def spare_port(self) -> int:
        """For a job that needs no worktree."""
        return self._free_port(self.slots())

    def release(self, job_id: str) -> None:
        """Once its result is stored. Another job may have taken the worktree since then."""
        with self._exclusively():
            if slot := self.owned_by(job_id):
                slot.lease = None
                self.save(slot)

    async def evict(self, job_id: str) -> str | None:
        """Takes its worktree from a dead job. Returns the ref of its edits, if it had any."""
        slot, ref = self.owned_by(job_id), None
        folder = job_folder(self._repo.home, job_id)
        if slot and not self._is_idle(slot) and (tree := await self._edits(slot, folder)):
            commit = await self._repo.scratch_commit(tree, slot.commit, message=job_id)
            name = f"rescued/{job_id}-{commit[:8]}"
            await self._repo.pin_ref(name, commit)
            write_atomically(folder / RESCUED, commit)
            ref = f"refs/autopilot/{name}"
        self.release(job_id)
        return ref

    def save(self, slot: Slot) -> None:
        guards_edits = bool(slot.lease and slot.lease.keeps and slot.lease.artifacts)
        text = json.dumps(slot.model_dump())  # file names need not be UTF-8
        write_atomically(self._records / f"{slot.name}.json", text, durable=guards_edits)

    def slots(self) -> list[Slot]:
        return list(read_folder(self._records, Slot).values())

    async def worktree(
        self, slot: Slot, marker: str | None = None, refs: JobRefs | None = None
    ) -> PooledWorktree:
        """With `marker`, git commands that outlive a killed run can be found."""
        if not self._user or time.monotonic() > self._user[0] + _REREAD_AFTER:
            self._user = time.monotonic(), await UserFiles.read(self._repo)
        path = self._repo.home.worktrees.resolve() / slot.name
        index = self._records.resolve() / f"{slot.name}.index"
        env = {marker: "1"} if marker else {}
        return PooledWorktree(self._repo, self._user[1], path, index, refs or JobRefs(), env)

    async def remove_idle(self) -> None:
        if not self._records.exists():
            return
        with self._exclusively():
            idle = [slot for slot in self.slots() if self._is_idle(slot)]
            for slot in idle:
                slot.retired, slot.lease = True, None
                self.save(slot)
        await asyncio.gather(*map(self._remove, idle))  # each mostly waits for the disk

    async def _remove(self, slot: Slot) -> None:
        await remove_worktree(self._repo, self._repo.home.worktrees / slot.name)
        # The record goes last, so that a kill leaves nothing unaccounted for.
        for file in sorted(self._records.glob(f"{slot.name}.*"), key=lambda f: f.suffix == ".json"):
            await asyncio.to_thread(delete, file)

    async def _edits(self, slot: Slot, folder: Path) -> Sha | None:
        lease, worktree = slot.lease, await self.worktree(slot)
        if not (lease and lease.keeps and lease.artifacts and worktree.is_trusted()):
            return None
        tree = await lease.artifacts.snapshot_work(worktree, slot.commit, folder)
        return None if tree == await self._repo.tree(slot.commit) else tree

    def _free_port(self, slots: list[Slot]) -> int:
        taken = {*self._recent_ports, *(slot.lease.port for slot in slots if slot.lease)}
        for port in random.SystemRandom().sample(_PORTS, 20):
            if port not in taken and _is_free(port):
                break
        self._recent_ports.append(port)
        return port

    def _is_idle(self, slot: Slot) -> bool:
        return not slot.lease or (job_folder(self._repo.home, slot.lease.job) / RESULT).exists()

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Held for a few small reads and writes, and never across an await."""
        self._records.mkdir(exist_ok=True)
        with (self._records / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


async def remove_unused_worktrees(repo: Repository) -> list[str]:
    """Removes every pooled worktree that no running job is in. Returns the refs of saved edits."""
    await repair_worktrees(repo)
    pool, rescued = Pool(repo), []
    for job_id in [slot.lease.job for slot in pool.slots() if slot.lease]:
        if job_is_running(repo.home, job_id):
            continue
        stages = Stages(job_folder(repo.home, job_id), Masking(Secrets()))
        stages.folder.mkdir(parents=True, exist_ok=True)
        async with holding(stages.folder / RUNNER_LOCK):
            await stages.wait_for_earlier_run()
            with suppress(GitError):  # a worktree whose edits cannot be saved stays
                if ref := await pool.evict(job_id):
                    rescued.append(ref)
    await pool.remove_idle()
    return rescued


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", port))
        return True
    return False
