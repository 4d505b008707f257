"""Real programs that hang, ignore SIGTERM or leave children behind."""

import asyncio
import subprocess

import pytest

from autopilot.git.command import Git, GitTimeout
from autopilot.processes.run import Program, run, run_blocking
from autopilot.processes.startup import leave_git_hook
from tests.support.waiting import eventually, is_gone, wait_for


def test_a_child_that_holds_the_output_is_neither_awaited_nor_harmed(tmp_path):
    child = "until [ -e go ]; do sleep 0.02; done; seq 100000 && echo late >&2 && touch done"

    ended = run_blocking(Program(["sh", "-c", f"cd {tmp_path}; ({child}) & seq 50000"], 60))

    assert (ended.code, len(ended.out.split())) == (0, 50000)
    (tmp_path / "go").touch()
    wait_for((tmp_path / "done").exists)


async def test_cancelling_ends_even_a_child_that_ignores_sigterm(tmp_path):
    file = tmp_path / "pid"
    script = f"sh -c 'trap \"\" TERM; echo $$ > {file}; exec sleep 600' >/dev/null 2>&1 & wait"
    task = asyncio.create_task(run(Program(["sh", "-c", script], 600)))
    pid = await eventually(lambda: file.exists() and file.read_text())

    task.cancel()

    with pytest.raises(asyncio.CancelledError):
        await task
    await eventually(lambda: is_gone(pid))


async def test_git_that_times_out_gives_no_answer_and_leaves_no_lock(repo):
    repo.write({".git/hooks/reference-transaction": "#!/bin/sh\n[ $1 != prepared ] || sleep 600"})
    git = Git(repo.path, timeout=0.5)

    for ask in (git, git.query, git.attempt):
        with pytest.raises(GitTimeout, match=r"git update-ref .* reference-transaction hook"):
            await ask("update-ref", "refs/heads/new", "HEAD")

    assert list(repo.path.glob(".git/**/*.lock")) == []


async def test_a_branch_that_is_being_moved_gets_a_moment_to_finish(repo):
    hook = "#!/bin/sh\ntouch began; until [ -e go ]; do sleep 0.02; done"
    repo.write({".git/hooks/reference-transaction": hook})
    task = asyncio.create_task(Git(repo.path)("update-ref", "refs/heads/new", "HEAD"))
    await eventually((repo.path / "began").exists)

    task.cancel()
    await asyncio.sleep(0)
    (repo.path / "go").touch()

    with pytest.raises(asyncio.CancelledError):
        await task
    assert repo.tip("new") == repo.tip()


def test_of_gits_local_variables_only_a_users_settings_are_kept():
    names = subprocess.check_output(["git", "rev-parse", "--local-env-vars"], text=True).split()
    environ = dict.fromkeys([*names, "GIT_AUTHOR_DATE", "GIT_AUTHOR_NAME", "GIT_SSH_COMMAND"], "1")

    leave_git_hook(environ)

    assert environ.keys() == {"GIT_CONFIG_COUNT", "GIT_SSH_COMMAND"}


def test_an_author_that_is_set_in_a_shell_is_kept():
    shell = {"GIT_AUTHOR_NAME": "Ada", "GIT_AUTHOR_DATE": "2020-01-01T00:00:00"}
    environ = dict(shell)

    leave_git_hook(environ)

    assert environ == shell
