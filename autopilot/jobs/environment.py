"""Where a job's stages run: the folder, the environment and the sandbox."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.command import config_environment
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.sandbox import confined
from autopilot.jobs.supervisor import cannot_start
from autopilot.jobs.supervisor_client import StageResult, Stages, StageSpec
from autopilot.storage.state_paths import user_folder

# Set when autopilot is started from a git hook. They would point a job at the user's checkout.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


@dataclass(frozen=True)
class Site:
    repo: Repository
    settings: Settings
    secrets: Secrets
    stages: Stages
    port: int
    worktree: PooledWorktree | None  # None: the user's checkout

    @property
    def path(self) -> Path:
        return self.worktree.path if self.worktree else self.repo.checkout

    async def run_stage(
        self, stage: str, launch: AgentCommand, *, cancellable: bool = True
    ) -> StageResult:
        """A stage before or after the work. One that has run already does not run again."""
        if self.stages.started(stage):
            return self.stages.outcome(stage)
        try:
            launch = self.fitted(launch)
        except Unstartable as error:
            self.stages.note(str(error))
            return StageResult(ending="unstartable")
        timeout = self.settings.limits.job_timeout
        start = StageSpec(launch, self.path, timeout, cancellable=cancellable)
        return await self.stages.run(stage, start)

    def fitted(self, launch: AgentCommand) -> AgentCommand:
        """With its whole environment, and in the sandbox if there is one."""
        if not launch.argv:
            raise Unstartable("The command is empty. Name a program to run")
        env = {**self._environment(), **launch.env}
        if not (self.settings.sandbox and self.worktree):
            return replace(launch, env=env)
        program = launch.argv[0]
        # Afterwards, bubblewrap's failure to start it would look like the program's own.
        if not shutil.which(
            self.path / program if "/" in program else program, path=env.get("PATH")
        ):
            raise Unstartable(cannot_start(program, "No such file or directory"))
        return replace(launch, env=env, argv=self._confined(launch, env, self.worktree))

    def _environment(self) -> dict[str, str]:
        # git fails on a gap in its numbered settings, so a withheld one is left empty.
        blanks = {name: "" for name in os.environ if name.startswith("GIT_CONFIG_VALUE_")}
        inherited = {k: v for k, v in self.secrets.scrub(os.environ).items() if k not in _REDIRECTS}
        ours = {"AUTOPILOT_PORT": str(self.port), "PWD": str(self.path)}
        return blanks | inherited | config_environment() | ours

    def _confined(
        self, launch: AgentCommand, env: dict[str, str], worktree: PooledWorktree
    ) -> tuple[str, ...]:
        tmp = self.stages.folder / "tmp"
        tmp.mkdir(exist_ok=True)
        common, entry = worktree.common, worktree.entry
        return confined(
            launch.argv,
            cwd=self.path,
            tmp=tmp,
            writable=(self.path, entry, common / "objects", common / "lfs", *launch.writable),
            guarded=(
                *(self.repo.checkout, common, user_folder(), common / "objects/info"),
                *(self.path / ".git", entry / "gitdir", entry / "commondir"),
            ),
            named=(*launch.argv, *env.values()),
        )
