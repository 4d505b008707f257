"""Runs a job's programs in its folder, environment and sandbox, and follows the main one."""

import asyncio
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.job_refs import BASE_VARIABLE
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.command import config_environment
from autopilot.git.hooks import HookFinder
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.git.worktrees import delete
from autopilot.jobs import git_hooks
from autopilot.jobs.agent_protocol import (
    PRIVATE,
    AgentAdapters,
    AgentCommand,
    Transcript,
    Unstartable,
    WriteAccess,
)
from autopilot.jobs.caches import open_caches, own_gradle_daemons, programs_within
from autopilot.jobs.environment import WorktreeEnvironment
from autopilot.jobs.job import AgentCall, AgentReport, Job, JobResult, OnProgress, Progress
from autopilot.jobs.output import LineFollower, command_stdout, end_of, last_line
from autopilot.jobs.python_overlay import read_overlays
from autopilot.jobs.sandbox import confined
from autopilot.jobs.supervisor import cannot_start
from autopilot.jobs.supervisor_client import StageResult, Stages, StageSpec
from autopilot.storage.state_paths import user_folder

WORK = "work"  # the name of the main stage
_CARGO_FOLDERS = {"CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"}
_POLL_EVERY = 0.2  # for progress. The end of a stage is not waited for this way


@dataclass(frozen=True)
class Workspace:
    """Where the stages of one job run."""

    repo: Repository
    settings: Settings
    secrets: Secrets
    stages: Stages
    port: int
    worktree: PooledWorktree | None  # None: the user's checkout
    base: Sha | None = None  # what the work is compared with

    @property
    def path(self) -> Path:
        return self.worktree.path if self.worktree else self.repo.checkout

    @property
    def overlay_folder(self) -> Path:
        """Beside the worktree's record in the pool, and removed with it."""
        return self.repo.home.folder / "pool" / f"{self.path.name}.python"

    @property
    def _cargo_folder(self) -> Path:
        return self.overlay_folder.with_suffix(".cargo")

    @property
    def inherited(self) -> dict[str, str]:
        return self.secrets.scrub(os.environ)

    def redirection(self) -> WorktreeEnvironment:
        overlays, setup = read_overlays(self.overlay_folder), self.settings.setup or ""
        return WorktreeEnvironment(self.repo.checkout, self.path, overlays, setup)

    async def run_stage(
        self, stage: str, launch: AgentCommand, *, cancellable: bool = True
    ) -> StageResult:
        """A stage before or after the work. One that has run already does not run again."""
        if self.stages.started(stage):
            return self.stages.outcome(stage)
        try:
            if stage in ("setup", "fix"):  # `setup` may mean to take a file from the checkout
                argv = self.redirection().command(launch.argv, only_venvs=stage == "setup")
                launch = replace(launch, argv=argv)
            launch = self.complete(launch)
        except Unstartable as error:
            self.stages.note(str(error))
            return StageResult(ending="unstartable")
        timeout = self.settings.limits.job_timeout
        spec = StageSpec(launch, self.path, timeout, cancellable=cancellable)
        return await self.stages.run(stage, spec)

    async def ready_git_hooks(self) -> dict[str, str]:
        """Gives the worktree what they need, and returns the variable that says where they are."""
        hooks, worktree = HookFinder(self.repo), self.worktree
        assert worktree, "git hooks run on a commit"
        missing = await hooks.missing_files(worktree, packages=not self.settings.setup)
        hooks.provide(worktree, missing)
        return {git_hooks.FOLDER: str(await hooks.folder(worktree))}

    def complete(self, launch: AgentCommand, *, check: bool = False) -> AgentCommand:
        """The command with its whole environment, and in the sandbox if there is one."""
        if not launch.argv:
            raise Unstartable("The command is empty. Name a program to run")
        env = {**self._environment(check=check), **launch.env}
        if check:
            launch = replace(launch, argv=self.redirection().command(launch.argv))
            env["CI"] = "true"  # or a test runner may watch for changes, and never end
        if self.worktree and (self.settings.sandbox or launch.argv_with):
            env |= own_gradle_daemons(env, self.worktree.private.folder / "gradle")
        if self.worktree and launch.argv_with:
            launch = replace(launch, argv=launch.argv_with(self._access(env, self.worktree)))
        if not (self.settings.sandbox and self.worktree):
            return replace(launch, env=env)
        program = launch.argv[0]
        # Afterwards, bubblewrap's failure to start it would look like the program's own.
        if not shutil.which(
            self.path / program if "/" in program else program, path=env.get("PATH")
        ):
            raise Unstartable(cannot_start(program, "No such file or directory"))
        return replace(launch, env=env, argv=self._confined(launch, env, self.worktree))

    def _environment(self, *, check: bool) -> dict[str, str]:
        # git fails on a gap in its numbered settings, so a withheld one is left empty.
        blanks = {name: "" for name in os.environ if name.startswith("GIT_CONFIG_VALUE_")}
        inherited = self.inherited
        if self.worktree:
            inherited = self.redirection().variables(inherited, check=check)
            # cargo goes by files' times, so it would take another worktree's build for this one's.
            for name in inherited.keys() & _CARGO_FOLDERS:
                if not (self.path / inherited[name]).is_relative_to(self.path):
                    inherited[name] = str(self._cargo_folder)
        ours = {"AUTOPILOT_PORT": str(self.port), "PWD": str(self.path)}
        ours[BASE_VARIABLE] = self.base or ""  # never that of a job which started this run
        if self.worktree:  # or `git config --global` would change the user's
            ours["GIT_CONFIG_GLOBAL"] = str(self.worktree.private.global_config)
        return blanks | inherited | config_environment() | ours

    def _access(self, env: dict[str, str], worktree: PooledWorktree) -> WriteAccess:
        own = [self.path, worktree.private.folder, worktree.private.entry]
        own += [overlay.path for overlay in read_overlays(self.overlay_folder)]
        if str(self._cargo_folder) in env.values():
            self._cargo_folder.mkdir(exist_ok=True)
            own.append(self._cargo_folder)
        guarded = (self.repo.checkout, worktree.user.common, user_folder())
        caches = open_caches(env, guarded)
        programs = programs_within(caches, env)
        return WriteAccess((*own, *caches), (*guarded, self.path / ".git", *programs))

    def _confined(
        self, launch: AgentCommand, env: dict[str, str], worktree: PooledWorktree
    ) -> tuple[str, ...]:
        tmp = self.stages.folder / "tmp"
        tmp.mkdir(exist_ok=True)
        overlays, access = read_overlays(self.overlay_folder), self._access(env, worktree)
        return confined(
            launch.argv,
            cwd=self.path,
            tmp=tmp,
            writable=(*access.writable, *launch.writable),
            guarded=access.guarded,
            named=(*launch.argv, *env.values(), *(str(s) for o in overlays for s in o.sites)),
        )


class Work:
    """The stage that a job is for: its command or its agent."""

    def __init__(
        self, job: Job, stages: Stages, adapters: AgentAdapters, on_progress: OnProgress
    ) -> None:
        self._job, self._stages, self._adapters = job, stages, adapters
        self._on_progress = on_progress
        self._folder = stages.folder / "agent"  # all that the adapter and its agent may write to
        self._lines = LineFollower(stages.file(WORK, "stdout"))
        self._transcript: Transcript | None = None
        self._unreadable: Exception | None = None
        self._last_progress = Progress()

    async def run(self, workspace: Workspace) -> StageResult:
        """Raises Unstartable."""
        job, work = self._job, self._job.work
        if isinstance(work, AgentCall):
            self._folder.mkdir(exist_ok=True)
            launch = await asyncio.to_thread(
                self._adapters.launch, work, workspace.path, self._folder, workspace.inherited
            )
            launch = replace(launch, writable=(*launch.writable, self._folder))
        else:
            hooks = await workspace.ready_git_hooks() if job.git_hooks else {}
            launch = AgentCommand(work.argv, work.stdin, work.env | hooks)
        agent = work.kind == "agent"
        check = bool(job.commit) and not (agent or job.keep or job.git_hooks)
        launch = workspace.complete(launch, check=check)
        spec = StageSpec(launch, workspace.path, job.timeout, job.idle_timeout, agent)
        return await self._stages.run(WORK, spec)

    async def follow(self) -> None:
        """Until cancelled, reports progress, and stops an agent that is retrying in vain."""
        while True:
            await asyncio.sleep(_POLL_EVERY)
            try:
                transcript = self._read()
            except Exception as error:
                self._unreadable = error
                return
            with suppress(OSError):  # such as a full disk
                if not transcript or self._stages.ended(WORK):
                    self._publish(Progress(last_line(self._stages.log)))
                elif transcript.hopeless:
                    self._stages.stop_early(WORK)

    def result(self, ended: StageResult) -> JobResult:
        with suppress(OSError):
            delete(self._folder / PRIVATE)
        result = JobResult(ending=ended.ending, exit_code=ended.exit_code)
        if ended.ending == "unstartable":
            return result
        result.stderr = end_of(self._stages.file(WORK, "stderr"))
        if report := self._report(ended.exit_code, result.stderr):
            result.report = AgentReport.model_validate(
                self._stages.masking.mask(report.model_dump())
            )
        elif self._job.work.kind == "command":
            result.stdout = command_stdout(self._stages.file(WORK, "stdout"))
            self._publish(Progress(last_line(self._stages.log)))
        return result

    def _report(self, exit_code: int | None, stderr: str) -> AgentReport | None:
        try:
            if self._unreadable:
                raise self._unreadable
            transcript = self._read(ended=True)
            return transcript.report(exit_code, stderr) if transcript else None
        except Exception as error:
            # Every later run would fail on the same output, and the edits would never be saved.
            return AgentReport(outcome="crashed", detail=f"Its output cannot be read: {error!r}")

    def _read(self, *, ended: bool = False) -> Transcript | None:
        """The transcript of an agent that has started, brought up to date."""
        call = self._job.work
        if not (isinstance(call, AgentCall) and self._stages.started(WORK)):
            return None
        self._transcript = self._transcript or self._adapters.transcript(call, self._folder)
        for line in self._lines.new(ended=ended):
            if progress := self._transcript.feed(line):
                self._publish(progress)
        return self._transcript

    def _publish(self, progress: Progress) -> None:
        if progress != self._last_progress and progress != Progress():
            self._last_progress = progress
            activity = self._stages.masking.mask(progress.activity)
            self._on_progress(replace(progress, activity=activity))
