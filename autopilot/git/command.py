"""The one place that runs git.

asyncio and GitPython are imported where they are used: `status` cannot afford to load either.
"""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, Unpack

from autopilot.core.problems import InfrastructureError

# Automatic gc races with worktrees, and the rest keeps the output the same on every machine.
_CONFIG = {"gc.auto": "0", "maintenance.auto": "false", "core.quotePath": "false", "color.ui": "no"}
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
        super().__init__(f"git {args[0]} failed: {(result.err or result.out).strip()}")
        self.result = result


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
    timeout: float | None


def run_git(
    folder: Path, args: tuple[str, ...], options: GitOptions, *, fast_start: bool = False
) -> GitResult:
    """Runs git once, and blocks. `fast_start` does without GitPython, and takes no options."""
    # `-C`, because GitPython falls back to the current folder when its own is missing.
    argv = ["git", "-C", str(folder), *args]
    if fast_start:
        done = subprocess.run(argv, capture_output=True, text=True, errors="surrogateescape")
        return GitResult(done.returncode, done.stdout.removesuffix("\n"), done.stderr)
    import tempfile

    import git

    env = {
        **config_environment(options.get("config")),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        # A worktree that has lost its .git file must not pass for a folder of some other one.
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        **(options.get("env") or {}),
    }
    stdin = options.get("stdin")
    with open(os.devnull, "rb") if stdin is None else tempfile.TemporaryFile() as source:
        if stdin is not None:
            source.write(stdin.encode(errors="surrogateescape"))
            source.seek(0)
        code, out, err = git.Git().execute(
            argv,
            istream=source,
            env=env,
            kill_after_timeout=options.get("timeout"),
            with_extended_output=True,
            with_exceptions=False,
        )
    return GitResult(code, out, err)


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
        """Leaves the exit status to the caller. A race with another git is retried."""
        import asyncio

        for wait in (0, *_WAITS):
            await asyncio.sleep(wait)
            result = await asyncio.to_thread(run_git, self.folder, args, self._defaults | options)
            if not (result.code and _RACED_ANOTHER_GIT.search(result.err)):
                break
        return result
