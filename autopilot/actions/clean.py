"""Removes the logs and worktrees that finished runs left, but never unsaved work."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from autopilot.actions.wiring import SCRATCH, ScratchRun, count_killed_planners
from autopilot.core.text import counted
from autopilot.git.command import Git
from autopilot.git.repository import Repository
from autopilot.git.unsaved_work import work_in_other_repositories
from autopilot.git.worktrees import remove_worktree, repair_worktrees, unsaved_tree
from autopilot.hooks.store import finalize_hook_runs
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.jobs.journal import read_journal
from autopilot.jobs.pool import remove_unused_worktrees
from autopilot.jobs.rescue import rescue
from autopilot.playbooks.identity import PlaybookRun
from autopilot.runs.control import AlreadyRunning, take_control
from autopilot.runs.history import remove_large_diffs
from autopilot.runs.identity import RunRef, stored_specs
from autopilot.runs.inbox import Inbox
from autopilot.runs.live_status import LIVE_FILE
from autopilot.runs.run_spec import RUN_FILE
from autopilot.storage.state_paths import RepoStateDir, modified
from autopilot.storage.stored_json import DAMAGED


async def clean(checkout: Path, *, older_than: float = 0, worktrees: bool = False) -> list[str]:
    """What was done, a line each. `worktrees` includes those of blocked and skipped PRs."""
    repo, done = Repository(checkout), []
    if not repo.home.folder.exists():
        return []
    await repair_worktrees(repo)
    await count_killed_planners(checkout)
    done += [
        f"Saved the edits of a dead job at {ref}" for ref in await remove_unused_worktrees(repo)
    ]
    if dead := _remove_dead_scratch_runs(repo.home):
        done.append(f"Removed the logs of {counted(dead, 'killed command')}, such as `plan`")
    for spec in stored_specs(repo.home):
        run = RunRef(repo.home, spec.target)
        if time.time() - modified(run.folder / RUN_FILE) < older_than:
            continue
        with suppress(AlreadyRunning), take_control(run, timeout=0):
            if spec.ending == "done" and not finalize_hook_runs(run):
                done.append(f"Kept the logs of {run.name}: a hook is still to run or to end")
            elif spec.ending == "done":
                _remove_run(run)
                done.append(f"Removed the logs of {run.name}")
                if (worktree := PlaybookRun(repo.home, run.name).worktree).exists():
                    done.append(await _remove_if_saved(repo, worktree))
            elif worktrees:
                kept = (repo.home.worktrees / "kept" / run.folder.name).glob("*")
                done += [await _remove_if_saved(repo, path) for path in kept]
    return done


def _remove_dead_scratch_runs(home: RepoStateDir) -> int:
    removed = 0
    for run in [ScratchRun(home, folder.name) for folder in (home.folder / SCRATCH).glob("*")]:
        jobs = job_folder(home, run.name).glob("*/*")
        busy = any(job_is_running(home, f"{run.name}/{j.parent.name}/{j.name}") for j in jobs)
        if not (busy or run.running):
            run.remove()
            removed += 1
    return removed


def _remove_run(run: RunRef) -> None:
    for name in {event.job.partition("/")[0] for event in read_journal(run.folder) if event.job}:
        shutil.rmtree(job_folder(run.home, name), ignore_errors=True)
    inbox = Inbox(run.home)
    for item in inbox.items():
        if item.run == run.folder.name and item.reply:
            inbox.close(item.id)
    # The small files stay: the state and its markers are what keep a rerun from repeating itself.
    for name in ("journal.jsonl", LIVE_FILE, RUN_FILE + DAMAGED, RUN_FILE):
        (run.folder / name).unlink(missing_ok=True)
    for name in ("plan", "passed", "requests"):
        shutil.rmtree(run.folder / name, ignore_errors=True)
    remove_large_diffs(run)


async def _remove_if_saved(repo: Repository, path: Path) -> str:
    on_a_branch = (await Git(path).attempt("branch", "--show-current")).out  # if in doubt, keep
    if not on_a_branch or await unsaved_tree(repo, path):
        return f"Kept {path}: it holds work that is on no branch"
    if left := await work_in_other_repositories(repo, path):
        return f"Kept {path}: it holds {', '.join(left)}"
    rescued = await rescue(repo, path)
    await remove_worktree(repo, path)
    return "; ".join([f"Removed {path}", f"its work is on the branch {on_a_branch}", *rescued])
