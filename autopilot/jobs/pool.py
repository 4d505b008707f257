"""The worktrees that jobs take turns in, shared by every run in a repository.

Each has a record in the state folder. The record names the job that owns it, and no lock is
involved in that: ownership has to outlast every process.
"""

import asyncio
import fcntl
import json
import os
import random
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.secrets import Secrets
from autopilot.git.command import GitError
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder, remove_worktree, repair_worktrees
from autopilot.jobs.folder import RESCUED, RESULT, RUNNER_LOCK, job_folder, job_is_running
from autopilot.jobs.job import Job
from autopilot.jobs.masking import Masking
from autopilot.jobs.setup_artifacts import Provisions
from autopilot.jobs.supervisor_client import Stages
from autopilot.storage.async_locks import holding
from autopilot.storage.atomic_write import write_atomically

_PORTS = range(20_000, 32_000)  # below those that the system hands to outgoing connections


class Lease(Stored):
    """One job's use of a worktree."""

    job: str
    port: int
    keeps: bool  # whether its edits are work, or are to be thrown away
    copied: list[str] | None = None  # None until the checkout is whole
    copies_stamp: str = ""  # of the copied files, before `setup`
    provisions: Provisions | None = None  # None until the work may start


class Slot(Stored):
    version: int = 1
    name: str
    commit: Sha
    tenancy: Lease | None = None
    spoiled: bool = False  # to be made anew before the next job
    retired: bool = False  # being removed
    dependencies: list[str] = Field(default_factory=list)  # what `setup` made
    outputs: dict[str, str] = Field(default_factory=dict)  # fingerprints of some of that
    setup_stamp: str | None = None  # of what `setup` was given and what it left, if it passed


class Pool:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._records = repo.home.folder / "pool"
        self._common: Path | None = None
        self._recent_ports: deque[int] = deque(maxlen=1000)

    def owned_by(self, job_id: str) -> Slot | None:
        return next((s for s in self.slots() if s.tenancy and s.tenancy.job == job_id), None)

    def claim(self, job: Job, commit: Sha) -> Slot:
        """An idle worktree, on that commit if there is one, or else a new one."""
        with self._exclusively():
            slots = self.slots()
            idle = [slot for slot in slots if self._is_idle(slot) and not slot.retired]
            slot = min(idle, key=lambda slot: slot.commit != commit, default=None)
            slot = slot or Slot(name=f"job-{os.urandom(4).hex()}", commit=commit)
            port = self._free_port(slots)
            slot.commit = commit
            slot.tenancy = Lease(job=job.id, port=port, keeps=job.keep is not None)
            self.save(slot)
            return slot

    def spare_port(self) -> int:
        """For a job that needs no worktree."""
        return self._free_port(self.slots())

    def release(self, job_id: str) -> None:
        """Once its result is stored. Another job may have taken the worktree since then."""
        with self._exclusively():
            if slot := self.owned_by(job_id):
                slot.tenancy = None
                self.save(slot)

    async def evict(self, job_id: str) -> str | None:
        """Takes its worktree from a dead job. Returns the ref of its edits, if it had any."""
        slot, ref = self.owned_by(job_id), None
        if slot and not self._is_idle(slot):
            folder = job_folder(self._repo.home, job_id)
            if tree := await self._edits(slot, folder):
                commit = await self._repo.scratch_commit(tree, slot.commit, message=job_id)
                name = f"rescued/{job_id}-{commit[:8]}"
                await self._repo.pin_ref(name, commit)
                write_atomically(folder / RESCUED, commit)
                ref = f"refs/autopilot/{name}"
        self.release(job_id)
        return ref

    def save(self, slot: Slot) -> None:
        guards_edits = bool(slot.tenancy and slot.tenancy.keeps and slot.tenancy.provisions)
        text = json.dumps(slot.model_dump())  # file names need not be UTF-8
        write_atomically(self._records / f"{slot.name}.json", text, durable=guards_edits)

    def slots(self) -> list[Slot]:
        slots = []
        for record in sorted(self._records.glob("*.json")):
            with suppress(FileNotFoundError, ValueError):  # just removed, or torn by a power cut
                slots.append(Slot.model_validate(json.loads(record.read_bytes())))
        return slots

    async def worktree(self, slot: Slot, marker: str | None = None) -> PooledWorktree:
        """With `marker`, git commands that outlive a killed run can be found."""
        self._common = self._common or await common_folder(self._repo)
        path = self._repo.home.worktrees.resolve() / slot.name
        index = self._records / f"{slot.name}.index"
        return PooledWorktree(
            self._repo, self._common, path, index, {marker: "1"} if marker else {}
        )

    async def remove_idle(self) -> None:
        if not self._records.exists():
            return
        with self._exclusively():
            idle = [slot for slot in self.slots() if self._is_idle(slot)]
            for slot in idle:
                slot.retired, slot.tenancy = True, None
                self.save(slot)
        await asyncio.gather(*map(self._remove, idle))  # each mostly waits for the disk

    async def _remove(self, slot: Slot) -> None:
        await remove_worktree(self._repo, self._repo.home.worktrees / slot.name)
        for file in self._records.glob(f"{slot.name}.*"):
            file.unlink(missing_ok=True)

    async def _edits(self, slot: Slot, folder: Path) -> Sha | None:
        tenancy, worktree = slot.tenancy, await self.worktree(slot)
        if not (tenancy and tenancy.keeps and tenancy.provisions and worktree.is_trusted()):
            return None
        tree = await tenancy.provisions.work_in(worktree, slot.commit, folder)
        return None if tree == await self._repo.tree(slot.commit) else tree

    def _free_port(self, slots: list[Slot]) -> int:
        taken = {*self._recent_ports, *(slot.tenancy.port for slot in slots if slot.tenancy)}
        for port in random.SystemRandom().sample(_PORTS, 20):
            if port not in taken and _is_free(port):
                break
        self._recent_ports.append(port)
        return port

    def _is_idle(self, slot: Slot) -> bool:
        return not slot.tenancy or (job_folder(self._repo.home, slot.tenancy.job) / RESULT).exists()

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Held for a few small reads and writes, and never across an await."""
        self._records.mkdir(exist_ok=True)
        with (self._records / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


async def sweep(repo: Repository) -> list[str]:
    """Removes every pooled worktree that no running job is in. Returns the refs of saved edits."""
    await repair_worktrees(repo)
    pool, rescued = Pool(repo), []
    for job_id in [slot.tenancy.job for slot in pool.slots() if slot.tenancy]:
        if job_is_running(repo.home, job_id):
            continue
        stages = Stages(job_folder(repo.home, job_id), Masking(Secrets()))
        stages.folder.mkdir(parents=True, exist_ok=True)
        async with holding(stages.folder / RUNNER_LOCK):
            await stages.settle()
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
