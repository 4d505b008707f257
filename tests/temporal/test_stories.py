"""Plans run by the real commands, with a scripted agent and workers in clones of their own."""

import pytest

from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.pages import Pages
from tests.jobs.contract import alive
from tests.support.programs import need
from tests.support.project import PLAN, pr
from tests.support.temporal import PROGRAM, DevServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

# Each call says where it runs, and then waits to be let go.
HELD = """
echo "$WORKER $$" > "$DESK/$AUTOPILOT_TASK.$N"
echo "at work on $AUTOPILOT_TASK"
echo "$WORKER" > "$AUTOPILOT_TASK.txt"
reach "$AUTOPILOT_TASK.$N"; await "go-$AUTOPILOT_TASK"
"""


@pytest.fixture
def doomed_server(tmp_path):
    need(PROGRAM, "temporal")
    server = DevServer(tmp_path)
    yield server
    server.kill()


def holder(project, call):
    """The worker that has this call of the agent, and the agent's pid."""
    project.reached(call)
    return (project.desk / call).read_text().split()


def printed(run, words, times=1):
    output = run.log.with_suffix(".out")
    wait_for(lambda: output.read_text().count(words) >= times or run.poll() is not None)
    assert run.poll() is None, output.read_text()


def shown(project, words, *command):
    """What the command prints, once that holds the words."""
    return wait_for(lambda: words in (out := project.cli(*command).stdout) and out)


def test_each_pr_merges_once_though_the_server_the_run_and_a_worker_are_killed(
    project, origin, doomed_server, start_worker
):
    server, agents = doomed_server, {"scripted": project.scripted}
    runner = server.runner(heartbeat_timeout=90)
    # The run names the agent, but only the workers have it.
    project.settings(runner=runner, agents={"scripted": {"kind": "command", "argv": ["absent"]}})
    project.without_gates()
    tested = ["Test command: `env | grep ^WORKER=`"]
    project.plan(pr("a", criteria=tested), pr("b", depends_on=["a"]), pr("c", depends_on=["b"]))
    project.agent("implement", HELD)

    run = project.start("run", PLAN)
    printed(run, "waiting: no worker is on task queue queue-1")
    assert "a Add a: waiting" in shown(project, "now: no worker is on task queue", "status")
    workers = {name: start_worker(name, runner=runner, agents=agents) for name in ("one", "two")}

    name, _ = holder(project, "a.1")
    shown(project, f":{name})", "status")
    dashboard = Pages(RepoStateDir(project.path), "token")
    wait_for(lambda: f":{name}</span>" in dashboard.overview_page())
    shown(project, "at work on a", "logs", PLAN, "a")
    server.kill()
    printed(run, f"waiting: Temporal at {server.address} cannot be reached")
    assert "a Add a: waiting" in shown(project, "cannot be reached", "status")
    server.start()
    project.release("go-a")

    holder(project, "b.1")
    run.kill()
    run.wait()
    project.settings(runner={**runner, "heartbeat_timeout": 4})
    run = project.start("run", PLAN)
    project.release("go-b")

    name, orphan = holder(project, "c.1")
    dead = workers.pop(name)
    dead.kill()
    [survivor] = workers
    assert holder(project, "c.2")[0] == survivor
    assert alive(orphan)
    dead.start()
    dead.said("ended what an earlier worker left running here")
    assert not alive(orphan)
    project.release("go-c")

    project.finish(run)
    assert project.merged() == ["a", "b", "c"]
    assert project.repo.read("c.txt") == survivor
    assert [len(project.calls("implement", id)) for id in "ab"] == [1, 1]
    assert [project.record(id)["retry_count"] for id in "abc"] == [0, 0, 0]
    assert origin.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_run_waits_out_a_limit_and_a_cancel_reaches_the_agent(project, server, start_worker):
    runner = server.runner()
    project.settings(runner=runner, agents={})  # so each worker picks its own
    project.without_gates()
    project.plan(pr("a"))
    limit = 'if [ $N = 1 ]; then answer "{\\"retry_at\\": $(date +%s)}"; exit 75; fi'
    project.agent("implement", f"{limit}\n{HELD}")
    start_worker("one", runner=runner, agents={"theirs": project.scripted})

    run = project.start("run", PLAN)
    _, agent = holder(project, "a.2")
    project.cli("cancel", PLAN)

    assert "usage limit" in project.finish(run, expect=None).stdout
    assert not alive(agent)
    record = project.record("a")
    assert record["retry_count"] == 0
    assert (project.path / record["worktree"] / "a.txt").read_text() == "one\n"
