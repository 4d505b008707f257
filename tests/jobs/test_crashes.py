"""A run is killed with SIGKILL, and the next one asks for the same job."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from autopilot.git.repository import Repository
from autopilot.jobs import local
from autopilot.jobs.folder import job_folder, job_is_running
from autopilot.jobs.pool import remove_unused_worktrees
from autopilot.jobs.supervisor_client import Stages
from autopilot.storage.state_paths import RepoStateDir
from autopilot.storage.stored_json import set_aside
from tests.jobs.contract import alive, until
from tests.jobs.harness import ScriptTranscript, agent, command
from tests.support.waiting import eventually, wait_for

RUN = """
import asyncio, sys
from pathlib import Path
from autopilot.git.repository import Repository
from autopilot.jobs.job import Job
from autopilot.jobs.local import LocalRunner
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from tests.jobs.harness import ScriptHarness, ignore
settings = Settings.model_validate_json(sys.argv[3])
runner = LocalRunner(Repository(Path(sys.argv[1])), settings, ScriptHarness(), Secrets())
asyncio.run(runner.run(Job.model_validate_json(sys.argv[2]), ignore))
"""


@pytest.fixture
def pause(tmp_path):
    """Shell that notes its pid, then waits until the test lets it go."""
    yield f"echo $$ >> {tmp_path}/pids; {until(tmp_path / 'go')}"
    (tmp_path / "go").touch()


@pytest.fixture
def crash(repo, tmp_path):
    """Runs the job in another process up to `pause`, and kills that process."""

    def crash(job, *, also="nothing", **settings):
        argv = [sys.executable, "-c", RUN, repo.path, job.model_dump_json(), json.dumps(settings)]
        with subprocess.Popen(argv, cwd=Path(__file__).parents[2]) as process:
            try:
                wait_for(lambda: (tmp_path / "pids").exists() and pids(tmp_path))
                children = psutil.Process(process.pid).children(recursive=also == "everything")
            finally:
                process.kill()
        for child in children if also != "nothing" else []:
            with suppress(psutil.NoSuchProcess):
                child.kill()
            wait_for(lambda child=child: not alive(child.pid))

    return crash


def pids(tmp_path):
    return (tmp_path / "pids").read_text().split()


async def test_an_agent_that_lives_is_adopted(repo, run, crash, pause, tmp_path):
    job = agent(f"echo doing it; touch a; {pause}; touch b; echo final done", repo.tip())
    crash(job)
    assert job_is_running(RepoStateDir(repo.path), job.id)
    assert (job_folder(RepoStateDir(repo.path), job.id) / "log").exists()
    assert await remove_unused_worktrees(Repository(repo.path)) == []
    (tmp_path / "go").touch()
    result = await run(job)
    assert (result.accepted, result.report.text, len(pids(tmp_path))) == (True, "done", 1)
    assert repo.files(result.commit) == ["README.md", "a", "b"]
    assert not job_is_running(RepoStateDir(repo.path), job.id)


@pytest.mark.parametrize("also", ["supervisor", "everything"])
async def test_a_job_that_died_is_lost_with_its_edits_kept(
    repo, run, make_runner, crash, pause, tmp_path, also
):
    job = agent(f"touch a; {pause}", repo.tip())
    crash(job, also=also, setup="touch made")
    await run(command("test ! -e a", repo.tip(), "another"))
    await make_runner().close()
    result = await run(job, setup="touch made")
    assert (result.ending, result.accepted) == ("lost", False)
    assert repo.files(result.commit) == ["README.md", "a"]
    assert [alive(pid) for pid in pids(tmp_path)] == [False]


@pytest.mark.parametrize(("also", "setups"), [("nothing", 1), ("everything", 2)])
async def test_a_kill_during_setup_loses_nothing(repo, run, crash, pause, tmp_path, also, setups):
    job, setup = agent("cp made a", repo.tip()), f"echo x >> made; {pause}"
    crash(job, also=also, setup=setup)
    (tmp_path / "go").touch()
    result = await run(job, setup=setup)
    assert (result.accepted, len(pids(tmp_path))) == (True, setups)
    assert (repo.files(result.commit), repo.read("a", result.commit)) == (["README.md", "a"], "x")


async def test_a_checkout_cut_short_is_never_committed(repo, run, crash, pause, tmp_path):
    job = agent("touch new", repo.commit({".gitattributes": "b filter=slow", "b": "b", "c": "c"}))
    repo.git("config", "filter.slow.smudge", f"{pause}; cat")
    crash(job)  # git lives on, half way through
    repo.git("config", "--unset", "filter.slow.smudge")
    result = await run(job)
    assert repo.git("diff", "--name-status", "main", result.commit) == "A\tnew"
    assert [alive(pid) for pid in pids(tmp_path)] == [False]


async def test_a_running_hook_is_adopted(repo, run, crash, pause, tmp_path):
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{pause}\n"})
    job = agent("echo once >> a", repo.tip())
    crash(job)
    (tmp_path / "go").touch()
    result = await run(job)
    assert (result.accepted, repo.read("a", result.commit)) == (True, "once")
    assert len(pids(tmp_path)) == 1


@pytest.mark.parametrize("also", ["nothing", "supervisor"])
async def test_a_job_that_nobody_awaits_can_be_cancelled(
    repo, run, make_runner, crash, pause, tmp_path, also
):
    job = agent(f"touch a; {pause}", repo.tip())
    crash(job, also=also)
    await make_runner().cancel(job.id)
    assert [alive(pid) for pid in pids(tmp_path)] == [False]
    result = await run(job)
    assert (result.ending, repo.files(result.commit)) == ("cancelled", ["README.md", "a"])


async def test_sweep_rescues_the_edits_of_a_dead_job(repo, run, crash, pause):
    repo.write({".env": "K=1"})
    job = agent(f"touch a; {pause}", repo.tip())
    crash(job, also="everything", copy=".env")
    [ref] = await remove_unused_worktrees(Repository(repo.path))
    assert ref.startswith(f"refs/autopilot/rescued/{job.id}")
    assert (repo.files(ref), repo.worktrees()) == (["README.md", "a"], [])
    result = await run(job)
    assert (result.ending, repo.files(result.commit)) == ("lost", ["README.md", "a"])


async def test_an_id_that_is_used_again_starts_clean(repo, run, crash, pause):
    job = agent(f"touch a; {pause}", repo.tip())
    crash(job, also="everything")
    shutil.rmtree(job_folder(RepoStateDir(repo.path), job.id))
    result = await run(agent("touch c", repo.commit({"b": ""})))
    assert repo.files(result.commit) == ["README.md", "b", "c"]
    rescued = repo.git("for-each-ref", "--format=%(refname)", "refs/autopilot/rescued")
    assert repo.files(rescued) == ["README.md", "a"]


async def test_output_that_breaks_the_transcript_loses_no_edit(repo, run, monkeypatch):
    monkeypatch.setattr(ScriptTranscript, "feed", lambda self, line: json.loads(line))
    result = await run(agent("touch a; echo nonsense; sleep 0.3", repo.tip()))
    assert (result.report.outcome, repo.files(result.commit)) == ("crashed", ["README.md", "a"])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
async def test_a_supervisor_that_dies_leaves_no_process(repo, run, pause, tmp_path, number):
    waiting = asyncio.create_task(run(agent(f"touch a; {pause}", repo.tip())))
    [pid] = await eventually(lambda: (tmp_path / "pids").exists() and pids(tmp_path))
    os.kill(psutil.Process(int(pid)).ppid(), number)
    result = await waiting
    assert (result.ending, alive(pid)) == ("lost", False)
    assert "a" in repo.files(result.commit)


class Died(Exception):
    pass


async def test_dying_between_any_two_stages_repeats_none(repo, run, monkeypatch, tmp_path):
    """Each try gets one stage further. The last dies with all done but storing the result."""
    note = f"echo {{}} >> {tmp_path}/ran".format
    reformat = f"{note('hook')}; grep -q tidy a || {{ echo tidy > a; exit 1; }}"
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{reformat}\n"})
    job = agent(f"{note('agent')}; touch a", repo.tip())
    settings = {"setup": f"{note('setup')}; touch made", "fix": f"{note('fix')}; touch fixed"}
    run_stage = Stages.run

    async def run_and_die(*args):
        await run_stage(*args)
        raise Died

    def die(*args):
        raise Died

    with monkeypatch.context() as patch:
        patch.setattr(Stages, "run", run_and_die)
        patch.setattr(local, "write_stored", die)
        for _ in range(6):
            with pytest.raises(Died):
                await run(job, **settings)
    result = await run(job, **settings)
    assert (tmp_path / "ran").read_text().split() == ["setup", "agent", "fix", "hook", "hook"]
    assert (result.accepted, repo.files(result.commit)) == (True, ["README.md", "a", "fixed"])


DAMAGE = ["", '{"version": 1, "ending": "exi', '{"ending": 5, "name": []}']


@pytest.mark.parametrize("text", DAMAGE)
async def test_a_damaged_result_is_lost_with_its_edits_kept(repo, run, capsys, tmp_path, text):
    job = agent(f"touch a; echo >> {tmp_path}/runs", repo.tip())
    first = await run(job)
    file = job_folder(RepoStateDir(repo.path), job.id) / "result.json"
    file.write_text(text)
    result = await run(job)
    assert (result.ending, result.accepted, result.commit) == ("lost", False, first.commit)
    assert str(file) in capsys.readouterr().err
    assert file.with_suffix(".json.damaged").read_text() == text
    assert (await run(job), (tmp_path / "runs").read_text()) == (result, "\n")


async def test_a_check_whose_result_another_reader_set_aside_does_not_pass(repo, run):
    job = command("echo 3 tests failed", repo.tip())
    await run(job)
    set_aside(job_folder(RepoStateDir(repo.path), job.id) / "result.json", "it is empty")
    result = await run(job)
    assert (result.ending, result.exit_code) == ("lost", None)


@pytest.mark.parametrize("text", DAMAGE)
async def test_a_damaged_stage_result_is_lost_with_its_edits_kept(
    repo, run, crash, pause, capsys, tmp_path, text
):
    job, home = agent(f"touch a; {pause}", repo.tip()), RepoStateDir(repo.path)
    crash(job)
    (tmp_path / "go").touch()
    wait_for(lambda: not job_is_running(home, job.id))
    (job_folder(home, job.id) / "work.ended").write_text(text)
    result = await run(job)
    assert (result.ending, result.accepted) == ("lost", False)
    assert repo.files(result.commit) == ["README.md", "a"]
    assert "work.ended.damaged" in capsys.readouterr().err


@pytest.mark.parametrize("text", DAMAGE)
async def test_a_worktree_whose_record_is_damaged_keeps_its_edits_and_is_not_reused(
    repo, run, crash, pause, capsys, tmp_path, text
):
    job, home = agent(f"touch a; {pause}", repo.tip()), RepoStateDir(repo.path)
    crash(job)
    (tmp_path / "go").touch()
    [record] = home.folder.glob("pool/*.json")
    record.write_text(text)
    result = await run(job)
    assert (result.ending, result.accepted) == ("lost", False)
    assert str(record) in capsys.readouterr().err
    assert (await run(command("test ! -e a", repo.tip()))).exit_code == 0
    await remove_unused_worktrees(Repository(repo.path))
    assert (home.worktrees / record.stem / "a").exists()


async def test_a_record_with_a_file_name_that_is_not_utf8_is_not_damaged(
    repo, run, crash, pause, tmp_path
):
    job, setup = agent(f"touch a; {pause}", repo.tip()), "touch $'made\\xff'"
    crash(job, setup=setup)
    [record] = RepoStateDir(repo.path).folder.glob("pool/*.json")
    assert json.loads(record.read_text())["tenancy"]["provisions"]["made"] == ["made\udcff"]
    (tmp_path / "go").touch()
    result = await run(job, setup=setup)
    assert (result.accepted, repo.files(result.commit)) == (True, ["README.md", "a"])
