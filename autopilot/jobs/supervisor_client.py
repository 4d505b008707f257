"""The run's side of a supervisor: starts a stage, adopts it, or reads how it ended."""

import asyncio
import hashlib
import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.text import tail
from autopilot.jobs import process_tree
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.folder import LOG, STAGE_LOCK
from autopilot.jobs.job import Ending
from autopilot.jobs.log_files import Tail
from autopilot.jobs.masking import Masking
from autopilot.jobs.output import AGENT_REEL_BYTES, COMMAND_REEL_BYTES, command_stdout, end_of
from autopilot.storage.async_locks import holding, take

LOG_BYTES = 8_000_000
FINAL_GRACE = 3.0  # for an agent to exit after its final line
TERM_GRACE = 5.0  # between TERM and KILL
_LOOK_EVERY = 0.2  # at a stage's output. Its end is not waited for this way

# Imported rather than run as a script, so that its bytecode is cached.
_SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from autopilot.jobs.supervisor import main; main()",
    str(Path(__file__).parents[2]),
)


class StageResult(Stored):
    version: int = 1
    ending: Ending
    exit_code: int | None = None
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0

    @property
    def how(self) -> str:
        return f"exit status {self.exit_code}" if self.ending == "exited" else self.ending


@dataclass(frozen=True)
class StageSpec:
    launch: AgentCommand  # with its whole environment, and wrapped in the sandbox if there is one
    cwd: Path
    timeout: float
    idle_timeout: float | None = None
    agent: bool = False
    cancellable: bool = True


class Stages:
    """The stages of one job, which run one at a time."""

    def __init__(self, folder: Path, masking: Masking) -> None:
        self.folder = folder
        self.log = folder / LOG
        # The mark is in the name, so that a job within a job bears both.
        self.marker = "AUTOPILOT_JOB_" + hashlib.sha256(bytes(folder)).hexdigest()[:16]
        self._masking = masking
        self._lock = folder / STAGE_LOCK
        self._cancel = folder / "cancel"
        self._bell = folder / "bell"

    @property
    def cancelled(self) -> bool:
        return self._cancel.exists()

    def file(self, stage: str, kind: str) -> Path:
        return self.folder / f"{stage}.{kind}"

    def started(self, stage: str) -> bool:
        return self.file(stage, "started").exists()

    def ended(self, stage: str) -> StageResult | None:
        with suppress(FileNotFoundError, ValueError):  # a power cut can leave it empty
            return StageResult.model_validate_json(self.file(stage, "ended").read_bytes())
        return None

    def seconds(self) -> float:
        endings = (self.ended(file.stem) for file in self.folder.glob("*.ended"))
        return sum(ended.seconds for ended in endings if ended)

    def printed(self, stage: str, limit: int) -> str:
        stdout = self._masking.reveal(command_stdout(self.file(stage, "stdout")))
        both = self._masking.mask(stdout) + end_of(self.file(stage, "stderr"))
        return tail(both.strip(), limit)

    def note(self, text: str) -> None:
        Tail(str(self.log), LOG_BYTES).write(f"{self._masking.mask(text)}\n".encode())

    def forget(self, stage: str) -> None:
        """Lets a stage that has ended run again."""
        for file in sorted(self.folder.glob(f"{stage}.*"), reverse=True):
            file.unlink()

    async def run(self, stage: str, start: StageSpec) -> StageResult:
        """Starts the stage and waits for it."""
        if self.cancelled and start.cancellable:
            return StageResult(ending="cancelled")
        supervisor = await self._spawn(stage, start)
        async with holding(self._lock):
            supervisor.wait()  # it let go of the lock by ending
            if not self.ended(stage):
                await self.end_orphans()
        return self.outcome(stage)

    def outcome(self, stage: str) -> StageResult:
        """How a stage went whose supervisor is gone."""
        return self.ended(stage) or StageResult(ending="cancelled" if self.cancelled else "lost")

    async def settle(self) -> None:
        """Waits for the stage that an earlier run left running, and ends all else that it left."""
        async with holding(self._lock):
            await self.end_orphans()

    async def cancel(self) -> None:
        """Returns once no supervisor is left. The work does not start afterwards."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._cancel.touch()
        self._ring()
        async with holding(self._lock):
            pass

    def cut_short(self, stage: str) -> None:
        """Stops this stage as if it had exited."""
        self.file(stage, "enough").touch()
        self._ring()

    async def end_orphans(self) -> None:
        """Ends what outlived a supervisor or a run that was killed."""
        await asyncio.to_thread(process_tree.end, self.marker, TERM_GRACE)

    def _ring(self) -> None:
        with suppress(OSError):  # nobody is listening, and whoever starts will look first
            bell = os.open(self._bell, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(bell, b"!")
            finally:
                os.close(bell)

    async def _spawn(self, stage: str, start: StageSpec) -> subprocess.Popen[bytes]:
        with suppress(FileExistsError):
            os.mkfifo(self._bell, 0o600)
        # The lock is taken here and handed over, so at no instant does the stage look dead.
        with await take(self._lock) as lock, tempfile.TemporaryFile(dir=self.folder) as stdin:
            stdin.write(start.launch.stdin.encode(errors="replace"))
            stdin.seek(0)
            orders = {**self._orders(stage, start), "lock": lock.fileno(), "stdin": stdin.fileno()}
            with self.log.open("ab") as log:
                supervisor = subprocess.Popen(
                    _SUPERVISOR,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    cwd="/",
                    env={k: v for k, v in os.environ.items() if k.startswith(("LD_", "DYLD_"))},
                    pass_fds=(lock.fileno(), stdin.fileno()),
                    start_new_session=True,
                )
        assert supervisor.stdin
        with suppress(BrokenPipeError), supervisor.stdin as pipe:
            pipe.write(marshal.dumps(orders))
        return supervisor

    def _orders(self, stage: str, start: StageSpec) -> Mapping[str, object]:
        launch, masking = start.launch, self._masking
        cancel = {str(self._cancel): "cancelled"} if start.cancellable else {}
        return {
            "argv": tuple(launch.argv),
            "env": {**launch.env, self.marker: "1"},
            "cwd": str(start.cwd),
            "marker": self.marker,
            "stage": str(self.folder / stage),
            "log": str(self.log),
            "log_bytes": LOG_BYTES,
            "reel_bytes": AGENT_REEL_BYTES if start.agent else COMMAND_REEL_BYTES,
            "bell": str(self._bell),
            "stops": {**cancel, str(self.file(stage, "enough")): "exited"},
            "timeout": start.timeout,
            "idle_timeout": start.idle_timeout,
            "noise": launch.noise,
            "final": launch.final,
            "final_grace": FINAL_GRACE,
            "term_grace": TERM_GRACE,
            "masks": masking.masks,
            "stdout_masks": masking.masks if start.agent else masking.stand_ins,
        }


@contextmanager
def watching(look: Callable[[], None]) -> Iterator[None]:
    """Calls `look` a few times a second for as long as the block lasts."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def again() -> None:
        nonlocal timer
        timer = loop.call_later(_LOOK_EVERY, again)
        look()

    timer = loop.call_later(_LOOK_EVERY, again)
    try:
        yield
    finally:
        timer.cancel()
