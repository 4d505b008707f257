"""The one place that runs git.

asyncio is imported where it is used: `status` cannot afford to load it.
"""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict, Unpack

from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.text import tail
from autopilot.git import deadlines
from autopilot.processes.run import Ended, EnoughOutput, Program, run, run_blocking

# Automatic gc races with worktrees, and the rest keeps the output the same on every machine.
_CONFIG = {"gc.auto": "0", "maintenance.auto": "false", "core.quotePath": "false", "color.ui": "no"}
# git then streams a huge file, and maps packs a part at a time, so that it fits under `ulimit -v`.
_LITTLE_MEMORY = {
    "core.bigFileThreshold": "50m",
    "core.packedGitWindowSize": "32m",
    "core.packedGitLimit": "128m",
}
_RACED_ANOTHER_GIT = re.compile(
    r"\.lock': File exists|could not lock config"
    # Whatever lists the worktrees fails, before it acts, on one being added or removed.
    r"|^fatal: (Invalid path|failed to read|bad object) .*worktrees/",
    re.MULTILINE,
)
_WAITS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # the user and their tools do not take our lock


@dataclass(frozen=True)
class GitResult:
    code: int
    out: str
    err: str


class GitError(InfrastructureError):
    def __init__(self, args: tuple[str, ...], result: GitResult) -> None:
        super().__init__(f"git {_command(args)} failed: {(result.err or result.out).strip()}")
        self.result = result


class GitTimeout(GitError):
    """git was ended before it answered: at its deadline, or because its run or job is stopping."""


def config_environment(config: Mapping[str, str] | None = None) -> dict[str, str]:
    """Settings for one git command and its children, kept out of argv and of every config file."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    pairs = {**_CONFIG, **(config or {})}
    environment = {"GIT_CONFIG_COUNT": str(first + len(pairs))}
    for index, (key, value) in enumerate(pairs.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment


class GitOptions(TypedDict, total=False):
    stdin: str | None
    env: Mapping[str, str] | None
    config: Mapping[str, str] | None
    timeout: float | None  # instead of the command's usual deadline
    allow_timeout: bool  # gives a negative code, not GitTimeout, to one who will see what happened
    on_output: Callable[[bytes], None]  # gets the output in pieces, instead of the result
    max_bytes: int  # of output; the rest is not read


def run_git_blocking(folder: Path, *args: str) -> GitResult:
    """For a quick question, from a command that has no event loop."""
    program = Program(["git", "-C", str(folder), *args], deadlines.deadline(_command(args), None))
    with _needing_git():
        return _result(args, program, run_blocking(program), {})


async def run_git(folder: Path, args: tuple[str, ...], options: GitOptions) -> GitResult:
    """Runs git once."""
    env = {
        **os.environ,
        **config_environment({**_LITTLE_MEMORY, **(options.get("config") or {})}),
        **dict.fromkeys(("LANGUAGE", "LC_ALL"), "C"),  # its messages are read
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        # A worktree that has lost its .git file must not pass for a folder of some other one.
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        **(options.get("env") or {}),
    }
    out = bytearray()

    def keep(data: bytes) -> None:
        out.extend(data)
        if len(out) >= options.get("max_bytes", math.inf):
            raise EnoughOutput

    program = Program(
        ["git", "-C", str(folder), *args],
        timeout=deadlines.deadline(_command(args), options.get("timeout")),
        env=env,
        stdin=(options.get("stdin") or "").encode(errors="surrogateescape"),
        on_output=options.get("on_output", keep),
        cancel_grace=deadlines.cancel_grace(_command(args)),
        stop_grace=deadlines.stop_grace(_command(args)),
    )
    with _needing_git():
        ended = await run(program)
    return _result(args, program, replace(ended, out=bytes(out)), options)


def _result(
    args: tuple[str, ...], program: Program, ended: Ended, options: GitOptions
) -> GitResult:
    out, err = (
        data.decode(errors="surrogateescape").removesuffix("\n") for data in (ended.out, ended.err)
    )
    if not ended.cut_short:
        return GitResult(ended.code, out, err)
    timeout = program.timeout if ended.cut_short == "timeout" else None
    why = deadlines.why_unfinished(_command(args), timeout)
    said = f". It said: {tail(err.strip(), 200)}" if err.strip() else ""
    result = GitResult(ended.code, "", why + said)
    if not options.get("allow_timeout"):
        raise GitTimeout(args, result)
    return result


def _command(args: tuple[str, ...]) -> str:
    return _command(args[2:]) if args[0] == "-c" else args[0]


@contextmanager
def _needing_git() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise BadInput("git is not on PATH. Install git 2.38 or newer") from None


class Git:
    """git in one folder. `defaults` apply to each command that does not give that option."""

    def __init__(self, folder: Path, **defaults: Unpack[GitOptions]) -> None:
        self.folder = folder
        self._defaults = defaults

    async def __call__(self, *args: str, **options: Unpack[GitOptions]) -> str:
        """The command's output, less its last newline. Raises GitError if it fails."""
        result = await self.attempt(*args, **options)
        if result.code:
            raise GitError(args, result)
        return result.out

    async def query(self, *args: str, **options: Unpack[GitOptions]) -> str | None:
        """For a command whose exit status 1 means "no", which gives None. Raises GitError."""
        result = await self.attempt(*args, **options)
        # Some also exit with 1 after an error, as `merge-base` does for a missing parent.
        if result.code not in (0, 1) or (result.code and "error: " in result.err):
            raise GitError(args, result)
        return None if result.code else result.out

    async def attempt(self, *args: str, **options: Unpack[GitOptions]) -> GitResult:
        """Leaves the exit status to the caller. A race with another git is retried.

        Raises GitTimeout, so that no caller can take a timeout for an answer.
        """
        import asyncio

        for wait in (0, *_WAITS):
            await asyncio.sleep(wait)
            result = await run_git(self.folder, args, self._defaults | options)
            if not (result.code and _RACED_ANOTHER_GIT.search(result.err)):
                break
        return result
