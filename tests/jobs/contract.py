"""What every Runner must do.

Subclass RunnerContract in a test module that has a fixture `make_runner(secrets=None, **settings)`.
It makes a runner for the `repo` fixture, whose jobs run on this machine through ScriptHarness.
"""

import asyncio
import subprocess
import sys

import psutil
import pytest

from autopilot.core.job_refs import JobRefs
from autopilot.core.secrets import Secrets
from autopilot.jobs.folder import LOG, RESULT, job_folder
from autopilot.jobs.job import MAX_ANSWER_BYTES, MAX_OUTPUT_CHARS, Command, JobResult
from autopilot.jobs.output import end_of
from autopilot.storage.state_paths import RepoStateDir
from tests.jobs.harness import agent, command, ignore
from tests.support.waiting import eventually

TOKEN = "forge-token-0123456789"


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def until(path):
    """Shell that waits for a file."""
    return f"until [ -e {path} ]; do sleep 0.05; done"


class RunnerContract:
    async def test_a_command_runs_on_its_commit(self, repo, make_runner):
        old = repo.commit({"a": "old\n"})
        repo.commit({"a": "new\n"})
        script = 'cat a -; echo "$MODE" >&2; exit 3'
        work = Command(argv=("sh", "-c", script), stdin="fed", env={"MODE": "quick"})
        result = await make_runner().run(command("", old, work=work), ignore)
        assert (result.ending, result.exit_code, result.commit) == ("exited", 3, None)
        assert (result.stdout, result.stderr) == ("old\nfed", "quick\n")
        assert "quick" in result.output
        assert result.seconds > 0

    async def test_a_job_is_told_its_base_and_can_read_it(self, repo, make_runner):
        base = repo.git("commit-tree", "-m", "on no branch", "HEAD^{tree}")
        script = 'git diff --name-only "$AUTOPILOT_BASE" && echo "$AUTOPILOT_BASE"'
        job = command(script, repo.commit({"a": ""}), refs=JobRefs(base=base))
        assert (await make_runner().run(job, ignore)).stdout == f"a\n{base}\n"

    async def test_edits_become_one_pinned_commit(self, repo, make_runner):
        job = agent("echo 1 > a; rm README.md; echo final all done", repo.tip())
        result = await make_runner().run(job, ignore)
        assert (result.accepted, result.report.text) == (True, "all done")
        assert repo.files(result.commit) == ["a"]
        shown = repo.git("log", "-1", "--format=%P %an %s", f"refs/autopilot/{job.id}")
        assert shown == f"{repo.tip()} Test Do the work"
        assert repo.git("status", "--porcelain") == ""

    async def test_no_edits_give_no_commit(self, repo, make_runner):
        result = await make_runner(fix="touch generated").run(agent("true", repo.tip()), ignore)
        assert (result.ending, result.commit) == ("exited", None)

    async def test_a_finished_job_never_runs_again(self, repo, make_runner, tmp_path):
        job = agent(f"echo ran >> {tmp_path}/runs; touch a", repo.tip())
        runner = make_runner()
        first, second = await asyncio.gather(runner.run(job, ignore), runner.run(job, ignore))
        assert first == second == await make_runner().run(job, ignore)
        assert (tmp_path / "runs").read_text() == "ran\n"

    async def test_a_running_job_is_adopted(self, repo, make_runner, tmp_path):
        script = f"echo ran >> {tmp_path}/runs; {until(tmp_path / 'go')}; touch a"
        job, first = agent(script, repo.tip()), make_runner()
        waiting = asyncio.create_task(first.run(job, ignore))
        await eventually((tmp_path / "runs").exists)
        waiting.cancel()
        await asyncio.wait([waiting])
        await first.close()
        (tmp_path / "go").touch()
        result = await make_runner().run(job, ignore)
        assert result.accepted
        assert "a" in repo.files(result.commit)
        assert (tmp_path / "runs").read_text() == "ran\n"

    @pytest.mark.parametrize(("status", "outcome"), [(1, "crashed"), (75, "limit")])
    async def test_an_agent_that_stops_keeps_its_edits(self, repo, make_runner, status, outcome):
        job = agent(f"touch half; exit {status}", repo.tip())
        result = await make_runner(fix="touch generated").run(job, ignore)
        assert (result.report.outcome, result.accepted) == (outcome, False)
        assert repo.files(result.commit) == ["README.md", "half"]

    async def test_a_draft_is_carried_on_to_one_commit(self, repo, make_runner):
        runner = make_runner()
        draft = await runner.run(agent("touch a; exit 1", repo.tip()), ignore)
        job = agent("touch b", draft.commit, "again", parents=(repo.tip(),))
        result = await runner.run(job, ignore)
        assert repo.subjects(result.commit) == ["Do the work", "Start"]
        assert repo.files(result.commit) == ["README.md", "a", "b"]

    async def test_cancel_stops_a_job_and_keeps_its_edits(self, repo, make_runner, tmp_path):
        job = agent(f"touch half {tmp_path}/began; sleep 300", repo.tip())
        waiting = asyncio.create_task(make_runner().run(job, ignore))
        await eventually((tmp_path / "began").exists)
        await make_runner().cancel(job.id)
        result = await waiting
        assert (result.ending, result.accepted) == ("cancelled", False)
        assert "half" in repo.files(result.commit)

    async def test_a_job_cancelled_beforehand_never_starts(self, repo, make_runner, tmp_path):
        job, runner = agent(f"touch {tmp_path}/began", repo.tip()), make_runner()
        await runner.cancel(job.id)
        assert (await runner.run(job, ignore)).ending == "cancelled"
        assert not (tmp_path / "began").exists()

    async def test_a_draft_outlives_a_job_that_never_starts(self, repo, make_runner):
        start, draft, runner = repo.tip(), repo.commit({"half": ""}), make_runner()
        job = agent("true", draft, parents=(start,))
        await runner.cancel(job.id)
        assert "half" in repo.files((await runner.run(job, ignore)).commit)

    async def test_a_busy_job_ends_at_its_timeout(self, repo, make_runner):
        job = agent("touch a; while :; do echo doing; sleep 0.1; done", repo.tip(), timeout=1)
        result = await make_runner().run(job, ignore)
        assert (result.ending, result.exit_code) == ("timeout", None)
        assert "a" in repo.files(result.commit)

    @pytest.mark.parametrize("says", [":", "echo retrying", "echo retrying >&2"])
    async def test_silence_and_noise_end_at_the_idle_limit(self, repo, make_runner, says):
        job = agent(f"while :; do {says}; sleep 0.1; done", repo.tip(), idle_timeout=0.5)
        assert (await make_runner().run(job, ignore)).ending == "idle"

    @pytest.mark.parametrize(
        ("command", "ending"),
        [
            ("os.setsid(); time.sleep(3)", "exited"),  # as the CLIs start theirs
            ("end = time.time() + 3\nwhile time.time() < end: pass", "exited"),
            ("time.sleep(300)", "idle"),  # which may be the agent itself, behind a wrapper
            ("os.fork() and os._exit(0); os.setsid(); time.sleep(300)", "idle"),  # a daemon
        ],
    )
    async def test_an_agent_whose_command_is_running_is_not_idle(
        self, repo, make_runner, command, ending
    ):
        script = f"{sys.executable} -ISc 'import os, time; {command}'"
        script += "; true" if ending == "exited" else "; sleep 300"
        job = agent(script, repo.tip(), idle_timeout=2)
        assert (await make_runner().run(job, ignore)).ending == ending

    async def test_progress_is_passed_on_and_holds_off_the_idle_limit(self, repo, make_runner):
        script = "for n in 1 2 3 4 5; do echo doing $n; sleep 0.5; done"
        seen = []
        result = await make_runner().run(agent(script, repo.tip(), idle_timeout=2), seen.append)
        assert result.ending == "exited"
        assert "doing 3" in [progress.activity for progress in seen]

    async def test_the_log_grows_in_the_job_folder_and_the_result_joins_it(
        self, repo, make_runner, tmp_path
    ):
        job = command(f"echo one; {until(tmp_path / 'go')}; echo two", repo.tip())
        folder = job_folder(RepoStateDir(repo.path), job.id)
        waiting = asyncio.create_task(make_runner().run(job, ignore))
        await eventually(lambda: end_of(folder / LOG) == "one\n")
        (tmp_path / "go").touch()
        result = await waiting
        assert end_of(folder / LOG) == "one\ntwo\n"
        assert JobResult.model_validate_json((folder / RESULT).read_bytes()) == result

    async def test_a_job_without_a_commit_runs_in_the_checkout(self, repo, make_runner):
        result = await make_runner().run(command("pwd", None), ignore)
        assert result.stdout == f"{repo.path}\n"

    async def test_a_parent_that_the_start_does_not_hold_is_kept(self, repo, make_runner):
        other = repo.git("commit-tree", "main^{tree}", "-m", "On no branch")
        job = agent(f"git show --format=%s {other} > a", repo.tip(), parents=(repo.tip(), other))
        result = await make_runner().run(job, ignore)
        assert repo.git("log", "-1", "--format=%P", result.commit) == f"{repo.tip()} {other}"
        assert repo.read("a", result.commit).startswith("On no branch")

    async def test_an_agent_that_lingers_after_its_answer_has_finished(self, repo, make_runner):
        job = agent("touch a; echo final; sleep 300", repo.tip())
        result = await make_runner().run(job, ignore)
        assert (result.ending, result.exit_code, result.accepted) == ("exited", None, True)

    async def test_a_hopeless_agent_is_stopped(self, repo, make_runner):
        result = await make_runner().run(agent("echo refused; sleep 300", repo.tip()), ignore)
        assert (result.ending, result.report.outcome) == ("exited", "refused")

    async def test_no_process_outlives_its_job(self, repo, make_runner, tmp_path):
        child = f"echo $$ >> {tmp_path}/pids; exec sleep 300"
        script = f"""
            sh -c 'trap "" TERM; {child}' &
            python -c 'import os, sys; os.setsid(); os.execvp("sh", sys.argv[1:])' sh -c '{child}' &
            until [ "$(cat {tmp_path}/pids | wc -l)" -eq 2 ]; do sleep 0.05; done
        """
        with subprocess.Popen(["sleep", "300"]) as bystander:
            try:
                result = await make_runner().run(agent(script, repo.tip()), ignore)
                assert bystander.poll() is None
            finally:
                bystander.kill()
        assert result.exit_code == 0
        assert [alive(pid) for pid in (tmp_path / "pids").read_text().split()] == [False, False]

    async def test_what_cannot_start_says_why(self, repo, make_runner):
        runner = make_runner()
        missing = command("", repo.tip(), work=Command(argv=("no-such-program",)))
        unknown = agent("", repo.tip(), agent="nobody")
        for job, cause in ((missing, "no-such-program"), (unknown, "nobody")):
            result = await runner.run(job, ignore)
            assert (result.ending, result.report) == ("unstartable", None)
            assert cause in result.output

    async def test_failed_setup_ends_the_job_unless_only_attempted(self, repo, make_runner):
        runner = make_runner(setup="touch junk; echo no network >&2; false | cat")
        failed = await runner.run(agent("touch a", repo.tip()), ignore)
        assert (failed.ending, failed.commit, failed.report) == ("setup_failed", None, None)
        assert "no network" in failed.output
        repaired = await runner.run(
            agent("touch a", repo.tip(), "repair", setup="attempted"), ignore
        )
        assert repo.files(repaired.commit) == ["README.md", "a"]

    async def test_what_fix_changes_is_committed(self, repo, make_runner):
        result = await make_runner(fix="cp a b").run(agent("touch a", repo.tip()), ignore)
        assert result.accepted
        assert repo.files(result.commit) == ["README.md", "a", "b"]

    async def test_a_failed_fix_leaves_a_draft(self, repo, make_runner):
        runner = make_runner(fix="echo bad syntax; false")
        result = await runner.run(agent("touch a", repo.tip()), ignore)
        assert (result.ending, result.accepted) == ("exited", False)
        assert "bad syntax" in result.rejection
        assert "a" in repo.files(result.commit)

    async def test_tokens_are_withheld_and_secrets_masked(self, repo, make_runner, monkeypatch):
        monkeypatch.setenv("MY_TOKEN", f"Bearer {TOKEN}")
        runner = make_runner(Secrets(frozenset({TOKEN}), frozenset({TOKEN})))
        script = f'echo "[$MY_TOKEN]"; printf {TOKEN[:9]}; sleep 0.1; echo {TOKEN[9:]}'
        checked = await runner.run(command(script, repo.tip()), ignore)
        assert checked.output == "[]\n***\n"
        assert checked.stdout == f"[]\n{TOKEN}\n"  # as the verifier must see it
        answered = await runner.run(agent(f"echo final {TOKEN}", repo.tip()), ignore)
        assert answered.report.text == "***"

    async def test_long_output_keeps_its_start_and_end(self, repo, make_runner):
        result = await make_runner().run(command("seq 1500000", repo.tip()), ignore)
        assert result.stdout.startswith("1\n2\n")
        assert result.stdout.endswith("1499999\n1500000\n")
        assert len(result.stdout.encode()) <= MAX_ANSWER_BYTES
        assert result.output.endswith("1500000\n")
        assert len(result.output) <= MAX_OUTPUT_CHARS

    async def test_jobs_side_by_side_share_no_folder_or_port(self, repo, make_runner, tmp_path):
        script = f"""
            echo >> {tmp_path}/here; echo "$PWD $AUTOPILOT_PORT"
            until [ "$(wc -l < {tmp_path}/here)" -eq 4 ]; do sleep 0.05; done
        """
        runners = [make_runner(), make_runner()] * 2
        results = await asyncio.gather(
            *(r.run(command(script, repo.tip(), f"c{n}"), ignore) for n, r in enumerate(runners))
        )
        assert len({word for result in results for word in result.stdout.split()}) == 8
