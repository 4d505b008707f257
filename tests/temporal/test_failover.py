"""What becomes of a job when its worker, its server or its run's records go away."""

import asyncio
import json
import shutil
import signal

import pytest

from autopilot.core.stops import Halt
from autopilot.jobs.dispatch import Dispatcher
from autopilot.jobs.folder import job_folder
from autopilot.jobs.job import Progress
from autopilot.jobs.journal import Journal
from autopilot.storage.state_paths import RepoStateDir
from autopilot.temporal import remote_job
from tests.jobs.contract import until
from tests.jobs.harness import ScriptHarness, ScriptTranscript, agent, command, ignore
from tests.support.temporal import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow


class Costly(ScriptHarness, ScriptTranscript):
    """Streams its cost, in lines like `spent 1.5`."""

    def transcript(self, call, folder):
        return Costly()

    def feed(self, line):
        if line.startswith("spent"):
            self.cost_usd = float(line.split()[1])
            return Progress(line, self.cost_usd, estimated=True)
        return super().feed(line)

    def report(self, exit_code, stderr):
        return super().report(exit_code, stderr).model_copy(update={"cost_usd": self.cost_usd})


async def test_a_late_result_is_ignored(repo, origin, fleet, start_worker, tmp_path):
    script = f"""
        touch {tmp_path}/began-$WORKER
        {until(f"{tmp_path}/go-$WORKER")}; echo "from ${{WORKER:-two}}"; touch {tmp_path}/ended
    """
    agents = {"any": {"kind": "command", "argv": ["true"]}}
    frozen = start_worker("one", runner=fleet.settings, agents=agents)
    await asyncio.to_thread(frozen.said, "takes jobs")
    runner = fleet.runner(runner={**fleet.settings, "heartbeat_timeout": 3})
    waiting = asyncio.create_task(runner.run(command(script, repo.tip()), ignore))
    await eventually((tmp_path / "began-one").exists)
    frozen.process.send_signal(signal.SIGSTOP)
    (tmp_path / "go-one").touch()
    fleet.worker("two")
    await eventually(lambda: (tmp_path / "ended").exists() and (tmp_path / "began-").exists())
    frozen.process.send_signal(signal.SIGCONT)
    await eventually(lambda: "delivered" in frozen.output)
    assert "from one" in origin.read(
        ".autopilot-parcel.json", "refs/autopilot/fleet/run/pr1/check/attempt-1"
    )
    (tmp_path / "go-").touch()
    assert (await waiting).stdout == "from two\n"


async def test_a_stopping_worker_delivers_its_edits_and_their_cost(repo, fleet):
    script = """
        if [ -e half ]; then touch rest; echo spent 2; else touch half; echo spent 1; sleep 300; fi
    """
    first, seen = fleet.worker("one", harness=Costly()), []
    waiting = asyncio.create_task(fleet.runner().run(agent(script, repo.tip()), seen.append))
    await eventually(lambda: any(progress.cost_usd and progress.estimated for progress in seen))
    first.stop()
    await eventually(lambda: ":one dropped the job" in seen[-1].activity)
    second = fleet.worker("two", harness=Costly())
    result = await waiting
    assert (result.accepted, result.worker, result.report.cost_usd) == (True, second.name, 3)
    assert repo.files(result.commit) == ["README.md", "half", "rest"]
    assert repo.subjects(result.commit) == ["Do the work", "Start"]


async def test_a_job_that_spends_past_the_budget_is_stopped(repo, fleet, tmp_path):
    fleet.worker(harness=Costly())
    dispatcher = Dispatcher(
        "run", RepoStateDir(repo.path), fleet.runner(), Journal(tmp_path), slots=1
    )
    dispatcher.ledger.budget_usd = 1
    job = agent("touch half; echo spent 1.5; sleep 300", repo.tip())
    finished = await dispatcher.run(job.id, lambda: job)
    assert finished.cut_short
    assert "half" in repo.files(finished.result.commit)
    assert dispatcher.ledger.book("pr1").cost_usd == 1.5


@pytest.mark.parametrize("first_ends", [True, False])
async def test_an_id_used_again_never_gets_the_earlier_result(repo, fleet, tmp_path, first_ends):
    """As when a fresh clone resumes from a state.json that is behind."""
    fleet.worker()
    old, new = repo.commit({"a": "old"}), repo.commit({"a": "new"})
    script = f"cat a; touch {tmp_path}/began; {until(tmp_path / 'go')}"
    first = asyncio.create_task(fleet.runner().run(command(script, old), ignore))
    await eventually((tmp_path / "began").exists)
    first.cancel()
    await asyncio.wait([first])
    if first_ends:
        (tmp_path / "go").touch()
        await eventually(lambda: "attempt-1" in repo.git("ls-remote", "origin"))
    shutil.rmtree(job_folder(RepoStateDir(repo.path), "run"))
    assert (await fleet.runner().run(command("cat a", new), ignore)).stdout == "new"


async def test_a_job_that_no_worker_has_taken_can_be_cancelled(repo, origin, fleet):
    runner, job, seen = fleet.runner(), command("true", repo.tip()), []
    waiting = asyncio.create_task(runner.run(job, seen.append))
    await eventually(lambda: seen)
    assert seen[0].waiting
    assert seen[0].activity.startswith("no worker is on task queue")
    await runner.cancel(job.id)
    assert (await waiting).ending == "cancelled"
    await runner.close()
    assert origin.git("for-each-ref", "refs/autopilot") == ""


async def test_a_workers_own_error_is_for_a_person_and_fails_no_check(repo, fleet, tmp_path):
    repo.git("init", "--quiet", "--bare", tmp_path / "other.git")
    fleet.worker().clone.git("remote", "set-url", "origin", tmp_path / "other.git")
    runner, job = fleet.runner(), command("true", repo.tip())
    with pytest.raises(Halt, match=":one: the job is not on its remote `origin`") as halt:
        await runner.run(job, ignore)
    assert halt.value.stop.kind == "person"
    await runner.cancel(job.id)
    assert (await runner.run(job, ignore)).ending == "cancelled"


async def test_an_unreachable_server_is_a_wait(repo, origin, fleet):
    address = f"127.0.0.1:{free_port()}"
    runner = fleet.runner(runner={"kind": "temporal", "address": address})
    with pytest.raises(Halt, match=f"Temporal at {address} cannot be reached") as halt:
        await runner.run(command("true", repo.tip()), ignore)
    assert halt.value.stop.kind == "wait"
    assert halt.value.stop.until
    assert origin.git("for-each-ref", "refs/autopilot") == ""


async def test_a_job_that_no_worker_takes_goes_to_a_person(repo, fleet, monkeypatch):
    monkeypatch.setattr(remote_job, "MIN_WAIT", 0)
    runner = fleet.runner(limits={"max_wait": 1})
    with pytest.raises(Halt, match=r"no worker is on task queue .* limits\.max_wait") as halt:
        await runner.run(command("true", repo.tip()), ignore)
    assert halt.value.stop.kind == "person"


async def test_an_outage_counts_from_when_a_worker_was_last_seen(
    repo, origin, fleet, monkeypatch, tmp_path
):
    monkeypatch.setattr(remote_job, "MIN_WAIT", 0)
    fleet.worker()
    job, seen = command(f"sleep 6; {until(tmp_path / 'go')}", repo.tip()), []
    waiting = asyncio.create_task(fleet.runner(limits={"max_wait": 5}).run(job, seen.append))
    await eventually(lambda: any(progress.worker for progress in seen))
    repo.git("remote", "set-url", "origin", f"http://127.0.0.1:{free_port()}/down.git")
    (tmp_path / "go").touch()
    await eventually(lambda: "could not fetch" in seen[-1].activity or waiting.done())
    repo.git("remote", "set-url", "origin", origin.path)
    assert (await waiting).exit_code == 0


@pytest.mark.parametrize("text", ["", '{"job_id": "run/pr1/implement"}'])
async def test_a_job_whose_reference_is_damaged_is_adopted(repo, fleet, capsys, tmp_path, text):
    fleet.worker()
    job = agent(f"touch a; echo >> {tmp_path}/runs; {until(tmp_path / 'go')}", repo.tip())
    first = asyncio.create_task(fleet.runner().run(job, ignore))
    await eventually((tmp_path / "runs").exists)
    first.cancel()
    await asyncio.wait([first])
    file = job_folder(RepoStateDir(repo.path), job.id) / "ticket.json"
    written = json.loads(file.read_text())
    file.write_text(text)
    (tmp_path / "go").touch()
    result = await fleet.runner().run(job, ignore)
    assert (result.accepted, (tmp_path / "runs").read_text()) == (True, "\n")
    assert str(file) in capsys.readouterr().err
    assert json.loads(file.read_text()) == written


async def test_a_damaged_result_is_lost_with_its_edits_kept(repo, fleet):
    fleet.worker()
    job = agent("touch a", repo.tip())
    first = await fleet.runner().run(job, ignore)
    (job_folder(RepoStateDir(repo.path), job.id) / "result.json").write_text("{")
    result = await fleet.runner().run(job, ignore)
    assert (result.ending, result.accepted, result.commit) == ("lost", False, first.commit)


async def test_a_damaged_pending_delivery_does_not_stop_a_worker(repo, fleet, capsys):
    home = RepoStateDir(fleet.worker().clone.path)  # it starts at the next await
    folder = job_folder(home, "attempts/earlier-1")
    folder.mkdir(parents=True)
    (folder / "debt.json").write_text('{"ticket": ')
    assert (await fleet.runner().run(command("echo ok", repo.tip()), ignore)).stdout == "ok\n"
    assert "debt.json.damaged" in capsys.readouterr().err
    assert (folder / "cancel").exists()
