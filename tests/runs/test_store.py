"""A large plan's state: what it costs to save, and what a crash leaves."""

import json
from types import SimpleNamespace

import pytest

from autopilot.runs import store as store_module
from autopilot.runs.identity import RunRef
from autopilot.runs.store import Store
from autopilot.storage.state_paths import RepoStateDir


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


async def started(folder, count):
    (folder / "plan").mkdir(parents=True)
    (folder / "plan/plan.yaml").touch()
    run = RunRef(RepoStateDir(folder), "plan")
    nodes = {f"pr{n}": SimpleNamespace(title=f"Add {n}") for n in range(count)}
    store = Store(run)
    store.track(SimpleNamespace(name="Large", nodes=nodes))
    await store.save()
    return run, store


async def change(store, id, **fields):
    store.put(id, store.records[id].model_copy(update=fields))
    await store.save()


def written(run):
    return json.loads(run.visible_state_file.read_text())


async def test_a_pr_of_a_large_plan_costs_no_more_than_twice_one_of_a_small(tmp_path, monkeypatch):
    sizes = []
    for name in ("write_atomically", "append_changes"):

        def counting(path, data, write=getattr(store_module, name)):  # noqa: B008
            sizes.append(len(data))
            write(path, data)

        monkeypatch.setattr(store_module, name, counting)

    async def bytes_for_each_pr(count):
        _, store = await started(tmp_path / str(count), count)
        sizes.clear()
        for number in range(40):
            for seq in range(1, 9):
                await change(store, f"pr{number}", status="review", seq=seq, note="x" * 600)
        await store.flush()
        return sum(sizes) / 40

    assert await bytes_for_each_pr(2000) <= 2 * await bytes_for_each_pr(40)


async def test_a_crash_loses_no_saved_change_and_no_later_edit(tmp_path):
    run, store = await started(tmp_path, 500)
    await change(store, "pr1", status="merged", cost_usd=2.0)
    await change(store, "pr2", status="review", head="h2")
    await change(store, "pr3", status="blocked")
    with run.state_changes_file.open("a") as log:
        log.write('{"run_id": "torn')
    document = written(run)
    assert document["prs"]["pr1"]["status"] == "pending"
    document["prs"]["pr2"]["status"] = "skipped"
    run.visible_state_file.write_text(json.dumps(document))

    for state in (run.latest_state(), Store(run).state):
        statuses = [state.prs[f"pr{n}"].status for n in (1, 2, 3)]
        assert (statuses, state.cost_usd) == (["merged", "skipped", "blocked"], 2.0)
    assert Store(run).state.prs["pr2"].head == "h2"


@pytest.mark.parametrize("lost", ["visible_state_file", "own_state_file"])
async def test_the_log_completes_either_copy(tmp_path, lost):
    run, store = await started(tmp_path, 500)
    await change(store, "pr1", status="review", head="h1")

    getattr(run, lost).unlink()

    assert Store(run).state.prs["pr1"].head == "h1"


async def test_a_log_that_a_crash_left_behind_undoes_nothing(tmp_path):
    run, store = await started(tmp_path, 500)
    await change(store, "pr1", seq=1)
    stale = run.state_changes_file.read_bytes()
    await change(store, "pr1", seq=2)
    await store.flush()

    run.state_changes_file.write_bytes(stale)

    assert written(run)["prs"]["pr1"]["seq"] == Store(run).state.prs["pr1"].seq == 2


async def test_state_json_catches_up_while_the_run_is_idle(tmp_path, monkeypatch):
    run, store = await started(tmp_path, 500)
    await change(store, "pr1", status="review")
    monkeypatch.setattr(store_module, "_REFRESH_RATE", float("inf"))

    await store.refresh()

    assert written(run)["prs"]["pr1"]["status"] == "review"
