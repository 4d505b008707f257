"""A plan's events, through the real CLI with a scripted agent."""

import asyncio
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import psutil

from autopilot.actions.clean import clean
from autopilot.cli.main import build_app
from autopilot.hooks import runner
from autopilot.hooks.report import overview_with_hooks
from autopilot.hooks.store import read_hook_runs
from autopilot.jobs.journal import read_journal
from autopilot.runs.identity import RunRef
from autopilot.runs.report import report_lines
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, Project, pr
from tests.support.proposals import TODO, proposal, proposed
from tests.support.waiting import wait_for

EVENTS = ("before_start", "pr_opened", "before_merge", "pr_merged", "after_complete", "on_error")


def test_each_event_fires_in_order_and_never_again(project, recorder):
    hostile = "$(touch owned) `touch owned`'; touch owned"
    hooks = {event: [recorder.hook("env > env.seen", context="Tell ops")] for event in EVENTS}
    hooks["pr_merged"] = [recorder.hook("git log -1 --format=%H main >> landed.seen")]
    in_plan = {"after_complete": hooks.pop("after_complete")}
    project.settings(hooks=hooks)
    project.plan(pr("a", title=hostile), pr("b", depends_on=["a"]), hooks=in_plan)

    report = project.run().stdout

    of_a_pr = [f"{event} {id}" for id in "ab" for event in EVENTS[1:4]]
    assert recorder.story() == ["before_start", *of_a_pr, "after_complete"]
    first, opened, *_, last = events = recorder.events()
    assert len({event["id"] for event in events}) == 8
    assert (first["version"], first["target"], first["context"]) == (1, PLAN, "Tell ops")
    assert [each["status"] for each in last["prs"]] == ["merged", "merged"]
    landed = [event["pr"]["landed"] for event in recorder.events("pr_merged")]
    assert (project.path / "landed.seen").read_text().split() == landed
    assert "✓ before_merge b" in report

    assert opened["pr"]["title"] == hostile
    assert not (project.path / "owned").exists()
    environment = (project.path / "env.seen").read_text()
    assert f"AUTOPILOT_EVENT_ID={last['id']}" in environment
    assert f"AUTOPILOT_BASE={landed[-1]}" in environment  # the event has no PR
    assert "owned" not in environment

    # Not for a hook that is new, nor where state.json is all there is, as in a fresh clone.
    project.settings(hooks={event: [recorder.hook("true")] for event in EVENTS})
    shutil.rmtree(RepoStateDir(project.path).folder)
    project.run()
    assert recorder.events() == events


def test_a_plan_that_grows_is_completed_again(project, recorder):
    project.settings(hooks={"after_complete": [recorder.hook()]})
    for ids in ("a", "ab"):
        project.plan(*map(pr, ids))
        project.run()
    assert [len(event["prs"]) for event in recorder.events()] == [1, 2]


def test_a_failure_before_the_start_stops_the_plan_until_it_is_fixed(project, recorder):
    gate = recorder.hook("test -e thawed || { echo frozen; exit 7; }")
    project.settings(hooks={"before_start": [recorder.hook(), gate], "on_error": [recorder.hook()]})
    project.plan(pr("a"))

    report = project.run(expect=1).stdout

    assert project.calls() == []
    assert "failed, exit 7: frozen" in report
    assert "frozen" in recorder.events("on_error")[0]["error"]

    (project.path / "thawed").touch()
    project.run()
    assert project.merged() == ["a"]
    assert recorder.story() == ["before_start", "before_start", "on_error", "before_start"]


def test_a_failure_blocks_before_a_merge_and_is_only_reported_elsewhere(project, recorder):
    failing = {event: [recorder.hook("exit 3")] for event in EVENTS[1:]}
    project.settings(hooks=failing | {"before_merge": [recorder.hook("test -e thawed")]})
    project.plan(pr("a"))

    project.run(expect=1)
    project.run(expect=1)

    assert project.merged() == []
    assert "before_merge hook" in project.record("a")["error"]
    assert recorder.story() == ["pr_opened a", "before_merge a", "on_error a"]

    (project.path / "thawed").touch()
    report = project.cli("retry", PLAN, "a", "--run").stdout
    assert project.merged() == ["a"]
    assert recorder.story()[3:] == ["before_merge a", "pr_merged a", "after_complete"]
    assert report.count("✗") == 4


def test_a_base_that_moves_under_the_hook_is_tested_and_shown_to_it_again(project, recorder):
    moving = "test -e moved || { touch moved; git add moved; git commit -qm Move moved; }"
    tested = project.desk / "tested"
    project.settings(
        hooks={"before_merge": [recorder.hook(moving)]},
        verify=f"git rev-parse HEAD^{{tree}} >> {tested}",
    )
    project.plan(pr("a"))

    project.run()

    tree = project.repo.git("rev-parse", "main^{tree}")
    stale, fresh = recorder.events()
    assert stale["tree"] != fresh["tree"] == tree
    assert tree in tested.read_text()


def test_a_pr_is_not_blamed_for_one_ahead_of_it_that_the_hook_refused(project, recorder):
    tree = f"tail -1 {recorder.file} | grep -o 'tree[^,]*' | cut -d'\"' -f3"
    no_a = recorder.hook(f"reach hook; await go; ! git cat-file -e $({tree}):a.txt")
    project.settings(hooks={"before_merge": [no_a]})
    project.plan(pr("a"), pr("b"))
    project.agent("implement", "await hook; usual", task="b")
    run = project.start("run", PLAN)

    wait_for(lambda: any(e.node == "b" and "its turn" in e.text for e in journal(project)))
    project.release("go")

    project.finish(run, expect=1)
    assert project.statuses() == {"a": "blocked", "b": "merged"}
    assert recorder.story() == ["before_merge a", "before_merge b"]


def test_a_written_plan_is_announced_once_and_stands_though_the_hook_fails(project, recorder):
    listing = recorder.hook("ls docs/loops/*/plan.yaml; exit 5")
    project.settings(hooks={"plan_written": [listing, recorder.hook(mode="ask_first")]})
    project.repo.write({TODO: "# Export\n\nWrite the file.\n"})
    (project.desk / "proposal").write_text(json.dumps(proposal(proposed("a"))))
    project.agent("plan", 'cat "$DESK/proposal"')

    said = project.cli("plan", TODO, "--yes").stdout

    (event,) = recorder.events()
    assert (event["name"], [each["id"] for each in event["prs"]]) == ("Export", ["a"])
    assert f"failed, exit 5: {event['target']}/plan.yaml" in said

    project.cli("approve", project.inbox()[0]["id"])
    project.cli("run", event["target"])
    assert project.merged() == ["a"]
    assert recorder.events() == [event, event]  # one for each hook


def test_a_hook_outlives_a_killed_run_and_holds_back_dependants_until_it_ends(project, recorder):
    project.settings(hooks={"pr_merged": [recorder.hook("reach hook; await go")]})
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent("implement", 'test -e "$DESK/marks/go" && usual', task="b")
    first = project.start("run", PLAN)
    project.reached("hook")
    first.kill()
    first.wait()

    second = project.start("run", PLAN)
    wait_for(lambda: sum(bool(e.job) for e in journal(project) if e.node == "hooks") == 2)
    assert project.statuses()["b"] == "pending"
    project.release("go")
    project.finish(second)

    assert recorder.story() == ["pr_merged a", "pr_merged b"]
    assert project.calls("implement", "b") == [("implement", "b")]


def test_cancel_stops_a_hook_and_the_next_run_sees_it_through(project, recorder):
    hook = recorder.hook("echo $$ > pid; reach hook; await go")
    project.settings(hooks={"after_complete": [hook]})
    project.plan(pr("a"))
    run = project.start("run", PLAN)
    project.reached("hook")

    project.cli("cancel", PLAN)

    project.finish(run, expect=130)
    assert not psutil.pid_exists(int((project.path / "pid").read_text()))
    project.release("go")
    assert "✓ after_complete" in project.run().stdout
    cut_short, whole = recorder.events()
    assert cut_short["id"] == whole["id"]


def test_the_work_and_the_run_end_without_a_background_or_ask_first_hook(project, recorder):
    hooks = {
        "before_start": [recorder.hook("await go; echo too late; exit 4", mode="background")],
        "before_merge": [recorder.hook(mode="ask_first", reason="It pages somebody")],
    }
    project.settings(hooks=hooks, max_parallel=1)
    project.plan(pr("a"))

    report = project.run().stdout

    (item,) = project.inbox()
    assert "running in the background" in report
    assert f"next: autopilot approve {item['id']}" in report
    assert "It pages somebody" in item["evidence"]

    assert "Kept the logs" in asyncio.run(clean(project.path))[0]

    project.release("go")
    run = RunRef(RepoStateDir(project.path), PLAN)
    wait_for(lambda: "failed, exit 4: too late" in "".join(report_lines(overview_with_hooks(run))))
    project.cli("approve", item["id"])
    assert "✓ before_merge a" in project.run().stdout
    assert recorder.story() == ["before_start", "before_merge a"]
    assert "Removed the logs" in asyncio.run(clean(project.path))[0]
    assert "failed, exit 4: too late" in "".join(report_lines(overview_with_hooks(run)))


def test_a_hook_that_is_approved_as_the_run_ends_is_seen_through(project, recorder, monkeypatch):
    asking = recorder.hook("reach asked; await done", mode="ask_first")
    lingering = recorder.hook("reach lingering; await go; exit 4", mode="background")
    project.settings(hooks={"after_complete": [asking, lingering]})
    project.plan(pr("a"))
    monkeypatch.setattr(runner, "_GRACE", 60)  # so the run's last moment lasts until `go`
    monkeypatch.chdir(project.path)

    def approve_in_the_last_moment():
        try:
            project.reached("lingering")
            project.cli("approve", project.inbox()[0]["id"])
            project.reached("asked")
            project.release("go")
            wait_for(lambda: any("exit 4" in entry.text for entry in journal(project)))
        finally:
            project.release("go")
            project.release("done")

    with ThreadPoolExecutor() as person:
        approval = person.submit(approve_in_the_last_moment)
        assert build_app()(["run", PLAN]) == 0
        approval.result()

    hook_runs = read_hook_runs(RunRef(RepoStateDir(project.path), PLAN))
    assert sorted(each.status for each in hook_runs) == ["failed", "ran"]


def test_a_run_without_hooks_neither_loads_nor_writes_anything_for_them(repo, tmp_path):
    project = Project(repo, tmp_path / "desk")  # not forked, so that it does its own imports
    project.without_gates()
    project.plan(pr("a"))
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"

    ran = project.run()

    assert "autopilot.engine.driver" in ran.stderr
    assert "hooks.executor" not in ran.stderr
    assert "Hooks" not in ran.stdout
    assert not list(RepoStateDir(project.path).folder.glob("*/*/hooks"))


def journal(project):
    return read_journal(RepoStateDir(project.path).run(PLAN))
