"""The run's side of a supervisor: starts a stage, adopts it, or reads how it ended."""

import asyncio
import marshal
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.text import tail
from autopilot.git.worktrees import delete
from autopilot.jobs import process_tree
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.folder import LOG, STAGE_LOCK, job_marker
from autopilot.jobs.job import JobEnding
from autopilot.jobs.log_files import Tail
from autopilot.jobs.output import (
    AGENT_PART_BYTES,
    COMMAND_PART_BYTES,
    Masking,
    command_stdout,
    end_of,
)
from autopilot.storage.async_locks import holding, take
from autopilot.storage.stored_json import read_stored

LOG_BYTES = 8_000_000
FINAL_GRACE = 3.0  # for an agent to exit after its final line, or once it is asked to
TERM_GRACE = 5.0  # between TERM and KILL

# Imported rather than run as a script, so that its bytecode is cached.
_SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from autopilot.jobs.supervisor import main; main()",
    str(Path(__file__).parents[2]),
)


class StageResult(Stored):
    version: int = 1
    ending: JobEnding
    exit_code: int | None = None
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0

    @property
    def summary(self) -> str:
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
        self.marker = job_marker(folder)
        self.masking = masking
        self._lock = folder / STAGE_LOCK
        self._cancel = folder / "cancel"
        self._wake_fifo = folder / "bell"

    @property
    def cancelled(self) -> bool:
        return self._cancel.exists()

    def file(self, stage: str, kind: str) -> Path:
        return self.folder / f"{stage}.{kind}"

    def started(self, stage: str) -> bool:
        return self.file(stage, "started").exists()

    def ended(self, stage: str) -> StageResult | None:
        """A damaged record, as a power cut can leave, counts as none: the stage was lost."""
        return read_stored(self.file(stage, "ended"), StageResult)

    def seconds(self) -> float:
        endings = (self.ended(file.stem) for file in self.folder.glob("*.ended"))
        return sum(ended.seconds for ended in endings if ended)

    def output_of(self, stage: str, limit: int) -> str:
        stdout = self.masking.reveal(command_stdout(self.file(stage, "stdout")))
        both = self.masking.mask(stdout) + end_of(self.file(stage, "stderr"))
        return tail(both.strip(), limit)

    def note(self, text: str) -> None:
        Tail(str(self.log), LOG_BYTES).write(f"{self.masking.mask(text)}\n".encode())

    def reset(self, stage: str) -> None:
        """Lets a stage that has ended run again."""
        for file in sorted(self.folder.glob(f"{stage}.*"), reverse=True):
            file.unlink()

    async def run(self, stage: str, spec: StageSpec) -> StageResult:
        """Starts the stage and waits for it."""
        if self.cancelled and spec.cancellable:
            return StageResult(ending="cancelled")
        supervisor = await self._spawn(stage, spec)
        async with holding(self._lock):
            supervisor.wait()  # it let go of the lock by ending
            if not self.ended(stage):
                await self.end_orphans()
        return self.outcome(stage)

    def outcome(self, stage: str) -> StageResult:
        """How a stage went whose supervisor is gone."""
        return self.ended(stage) or StageResult(ending="cancelled" if self.cancelled else "lost")

    async def wait_for_earlier_run(self) -> None:
        """Waits for the stage that an earlier run left running, and ends all else that it left."""
        async with holding(self._lock):
            await self.end_orphans()

    async def cancel(self) -> None:
        """Returns once no supervisor is left. The work does not start afterwards."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._cancel.touch()
        self._wake_supervisor()
        async with holding(self._lock):
            pass

    def stop_early(self, stage: str) -> None:
        """Stops this stage as if it had exited."""
        self.file(stage, "enough").touch()
        self._wake_supervisor()

    def remove_scratch_files(self) -> None:
        """Once the log and the result hold all that is needed of them."""
        with suppress(OSError):
            for path in (*self.folder.glob("*.std*"), self.folder / "tmp", self._wake_fifo):
                delete(path)

    async def end_orphans(self) -> None:
        """Ends what outlived a supervisor or a run that was killed."""
        await asyncio.to_thread(process_tree.end, self.marker, TERM_GRACE)

    def _wake_supervisor(self) -> None:
        """Makes the supervisor look for a file that tells it to stop."""
        with suppress(OSError):  # nobody is listening, and whoever starts will look first
            fifo = os.open(self._wake_fifo, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(fifo, b"!")
            finally:
                os.close(fifo)

    async def _spawn(self, stage: str, spec: StageSpec) -> subprocess.Popen[bytes]:
        with suppress(FileExistsError):
            os.mkfifo(self._wake_fifo, 0o600)
        # The lock is taken here and handed over, so at no instant does the stage look dead.
        with await take(self._lock) as lock, tempfile.TemporaryFile(dir=self.folder) as stdin:
            stdin.write(spec.launch.stdin.encode(errors="replace"))
            stdin.seek(0)
            config = {**self._config(stage, spec), "lock": lock.fileno(), "stdin": stdin.fileno()}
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
            pipe.write(marshal.dumps(config))
        return supervisor

    def _config(self, stage: str, spec: StageSpec) -> dict[str, object]:
        """The fields of SupervisorConfig."""
        launch, masking = spec.launch, self.masking
        cancel = {str(self._cancel): "cancelled"} if spec.cancellable else {}
        return {
            "argv": tuple(launch.argv),
            "env": {**launch.env, self.marker: "1"},
            "cwd": str(spec.cwd),
            "marker": self.marker,
            "stage": str(self.folder / stage),
            "log": str(self.log),
            "log_bytes": LOG_BYTES,
            "part_bytes": AGENT_PART_BYTES if spec.agent else COMMAND_PART_BYTES,
            "wake_fifo": str(self._wake_fifo),
            "stops": {**cancel, str(self.file(stage, "enough")): "exited"},
            "timeout": spec.timeout,
            "idle_timeout": spec.idle_timeout,
            "noise": launch.noise,
            "final": launch.final,
            "stop_file": str(launch.stop_file) if launch.stop_file else None,
            "final_grace": FINAL_GRACE,
            "term_grace": TERM_GRACE,
            "masks": masking.masks,
            "stdout_masks": masking.masks if spec.agent else masking.stand_ins,
        }
