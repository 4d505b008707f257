"""Runs git in one folder."""

import asyncio
import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import git

from autopilot.core.problems import InfrastructureError

# Automatic gc races with worktrees, and the rest keeps the output the same on every machine.
_CONFIG = {"gc.auto": "0", "maintenance.auto": "false", "core.quotePath": "false", "color.ui": "no"}
_CROSSED_ANOTHER_GIT = re.compile(
    r"\.lock': File exists|could not lock config"
    # Whatever lists the worktrees dies, before it acts, of one that is just coming or going.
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
    def __init__(self, args: tuple[str, ...], ran: GitResult) -> None:
        super().__init__(f"git {args[0]} failed: {(ran.err or ran.out).strip()}")
        self.ran = ran


def config_environment(config: Mapping[str, str] | None = None) -> dict[str, str]:
    """Settings for one git command and its children, kept out of argv and of every config file."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    pairs = {**_CONFIG, **(config or {})}
    environment = {"GIT_CONFIG_COUNT": str(first + len(pairs))}
    for index, (key, value) in enumerate(pairs.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment


class Git:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    async def __call__(
        self,
        *args: str,
        stdin: str | None = None,
        env: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
    ) -> str:
        """The command's output, less its last newline. Raises GitError if it fails."""
        ran = await self.attempt(*args, stdin=stdin, env=env, config=config)
        if ran.code:
            raise GitError(args, ran)
        return ran.out

    async def attempt(
        self,
        *args: str,
        stdin: str | None = None,
        env: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> GitResult:
        environment = {
            **config_environment(config),
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_TERMINAL_PROMPT": "0",
            # A worktree that has lost its .git file must not pass for a folder of some other one.
            "GIT_CEILING_DIRECTORIES": str(self.folder.parent),
            **(env or {}),
        }
        for wait in (0, *_WAITS):
            await asyncio.sleep(wait)
            ran = await asyncio.to_thread(self._execute, args, stdin, environment, timeout)
            if not (ran.code and _CROSSED_ANOTHER_GIT.search(ran.err)):
                break
        return ran

    def _execute(
        self, args: tuple[str, ...], stdin: str | None, env: dict[str, str], timeout: float | None
    ) -> GitResult:
        with open(os.devnull, "rb") if stdin is None else tempfile.TemporaryFile() as source:
            if stdin is not None:
                source.write(stdin.encode(errors="surrogateescape"))
                source.seek(0)
            # `-C`, because GitPython falls back to the current folder when its own is missing.
            code, out, err = git.Git().execute(
                ["git", "-C", str(self.folder), *args],
                istream=source,
                env=env,
                kill_after_timeout=timeout,
                with_extended_output=True,
                with_exceptions=False,
            )
        return GitResult(code, out, err)
