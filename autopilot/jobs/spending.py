"""A repository's spending log: one charge for each agent job. Light to import.

Each account, which is a run or the planning of one todo, has an append-only file, so that a plan's
total costs one small read however old the repository is. A job that has not ended has an open
charge in a file of its own: other runs see it, and a kill leaves it behind.
"""

import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path

from autopilot.core.cost import Cost
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import RepoStateDir, folder_name, modified

# In place of a node. No id has brackets.
PLANNING = "(planning)"
HOOKS = "(hooks)"
_HOOK_NODE = re.compile(r"hook-[0-9a-f]{8}")


@dataclass(frozen=True)
class Charge:
    job: str
    account: str
    node: str
    role: str
    agent: str = ""
    at: float = 0  # when the job ended; while it is open, when it was last heard of
    seconds: float = 0
    tokens: int = 0
    cost_usd: float | None = None
    unpriced_jobs: int = 0  # 1 if all or part of its cost is unknown
    covered_usd: float = 0
    estimated: bool = False
    version: int = 1

    @property
    def cost(self) -> Cost:
        return Cost(self.cost_usd, self.unpriced_jobs, self.covered_usd, self.estimated)

    @property
    def payer(self) -> str:
        """Its node, or HOOKS: each hook that runs has a node of its own."""
        return HOOKS if _HOOK_NODE.fullmatch(self.node) else self.node


_KEYS = frozenset(each.name for each in fields(Charge))


class SpendingLog:
    def __init__(self, home: RepoStateDir) -> None:
        self._folder = home.folder / "spending"
        self._read: dict[Path, tuple[bytes, list[Charge]]] = {}

    def closed(self, account: str) -> list[Charge]:
        return _each_once(self._charges_in(self._file(account)))

    def open_charges(self) -> list[Charge]:
        return [each for file in _files(self._folder / "open") for each in _parse(_read(file))]

    def of(self, account: str) -> list[Charge]:
        """With those that are open."""
        still_open = [each for each in self.open_charges() if each.account == account]
        return _each_once([*still_open, *self.closed(account)])

    def since(self, epoch: float) -> list[Charge]:
        """Of every account, with those that are open."""
        charges = self.open_charges()  # first, or one that closes meanwhile would be missed
        for file in _files(self._folder):
            if modified(file) >= epoch:
                charges += self._charges_in(file)
        return [each for each in _each_once(charges) if each.at >= epoch]

    def open(self, charge: Charge) -> None:
        """Notes what a running job has spent so far."""
        write_atomically(self._open_file(charge.job), _line(charge), durable=False)

    def close(self, charge: Charge) -> None:
        """A job counts once, however often its result is seen."""
        with self._locked():
            self._append(charge.account, [charge])
        self.discard(charge.job)

    def discard(self, job: str) -> None:
        self._open_file(job).unlink(missing_ok=True)

    def transfer(self, source: str, account: str) -> None:
        """Moves the charges of a todo's planning to the plan that came of it."""
        if self._file(source).exists():
            with self._locked():
                self._append(account, [replace(c, account=account) for c in self.closed(source)])
                self._file(source).unlink(missing_ok=True)

    def _append(self, account: str, charges: Iterable[Charge]) -> None:
        known = {each.job for each in self.closed(account)}
        if not (text := "".join(_line(each) for each in charges if each.job not in known)):
            return
        with self._file(account).open("a+b") as file:
            size = file.tell()
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write((b"\n" if torn else b"") + text.encode())
            file.flush()
            os.fsync(file.fileno())

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _charges_in(self, file: Path) -> list[Charge]:
        """Each line is parsed once, since a run asks at every job."""
        data, (seen, charges) = _read(file), self._read.get(file, (b"", []))
        if not (data.startswith(seen) and seen.endswith(b"\n")):
            seen, charges = b"", []
        self._read[file] = data, charges + _parse(data[len(seen) :])
        return self._read[file][1]

    def _file(self, account: str) -> Path:
        return self._folder / f"{account}.jsonl"

    def _open_file(self, job: str) -> Path:
        return self._folder / "open" / f"{folder_name('job', job)}.jsonl"


def _files(folder: Path) -> list[Path]:
    try:
        return [folder / name for name in os.listdir(folder) if name.endswith(".jsonl")]
    except OSError:
        return []


def _line(charge: Charge) -> str:
    return json.dumps(vars(charge)) + "\n"


def _read(file: Path) -> bytes:
    with suppress(OSError):
        return file.read_bytes()
    return b""


def _parse(data: bytes) -> list[Charge]:
    charges = []
    for line in data.decode(errors="replace").splitlines():
        try:
            stored = json.loads(line)
            if not stored.keys() <= _KEYS:  # a later release wrote it
                stored = {key: stored[key] for key in _KEYS & stored.keys()}
            if _is_sound(charge := Charge(**stored)):
                charges.append(charge)
        except (ValueError, TypeError, AttributeError):
            continue  # a line torn by a crash, or damaged
    return charges


def _is_sound(c: Charge) -> bool:
    """May raise TypeError."""
    usd = 0 if c.cost_usd is None else c.cost_usd
    amounts = (c.at, c.seconds, c.tokens, usd, c.unpriced_jobs, c.covered_usd)
    names = "".join((c.job, c.account, c.node, c.role, c.agent))
    return bool(names) and min(amounts) >= 0 and sum(amounts) < 1e15


def _each_once(charges: Iterable[Charge]) -> list[Charge]:
    return list({each.job: each for each in charges}.values())
