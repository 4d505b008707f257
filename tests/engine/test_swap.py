"""The engine keeps no copy of the graph, so a running plan can be given another."""

import asyncio

from autopilot.actions.loading import load
from autopilot.actions.runs import start_run
from autopilot.engine.loop import Engine
from autopilot.plans.workflow import PlanWorkflow
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, pr


async def test_a_swap_adds_changes_and_drops_prs_and_leaves_the_rest_at_work(project, monkeypatch):
    project.without_gates()
    project.plan(pr("kept"), pr("changed"), pr("stopped"), pr("dropped", depends_on=["kept"]))
    project.agent("implement", "usual; reach $AUTOPILOT_TASK; await go")
    project.agent("repair", "echo new > changed.txt")
    run, poll = RunRef(RepoStateDir(project.path), PLAN), Engine._poll

    async def swap_once_all_are_at_work(engine, wait):
        if len(list(project.desk.glob("marks/*"))) == 3:
            changed = pr("changed", criteria=["Test command: `grep -q new changed.txt`"])
            project.plan(pr("kept"), changed, pr("added", depends_on=["changed"]))
            edited, store = await load(run), engine._state.store
            await engine.swap(
                PlanWorkflow(run, edited.definition, edited.project, store, RunOptions())
            )
            project.release("go")
        await poll(engine, wait)

    monkeypatch.setattr(Engine, "_poll", swap_once_all_are_at_work)

    assert await asyncio.wait_for(start_run(await load(run), RunOptions()), 120) == "done"

    assert sorted(project.merged()) == ["added", "changed", "kept"]
    assert project.repo.read("changed.txt") == "new"
    assert len(project.calls("implement", "kept")) == 1
    assert "dropped" not in project.statuses()
    assert project.repo.read("stopped.txt", project.record("stopped")["draft"]["commit"])
