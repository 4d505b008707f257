"""One trial of promises 5 and 6: kill a run at a chosen write, rerun it, and check the result."""

import contextlib
import os
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from autopilot.storage.locks import is_held
from tests.support import dying, issue_story
from tests.support.delivery import plan_files
from tests.support.github.host import GitHubHost
from tests.support.hosted import hosted
from tests.support.hosts import LocalHost, comment_kind
from tests.support.kill_scenarios import SCENARIOS
from tests.support.project import PLAN, Project
from tests.support.team import TARGET, Team
from tests.support.waiting import wait_for

ISSUE = "issue"  # the scenario that is a story of many runs: tests/support/issue_story.py
DAMAGE = {
    "none": lambda file, first: None,
    "deleted": lambda file, first: file.unlink(missing_ok=True),
    "truncated": lambda file, first: file.write_text(file.read_text()[:100]),
    "rewound": lambda file, first: file.write_text(first),
}


@dataclass(frozen=True)
class Trial:
    scenario: str
    forge: str  # github for the test server; and local, or for ISSUE gitea
    die_at: int | None
    jobs_too: bool = False
    damage: str = "none"  # to the plan folder's state.json, after the kill
    counting: str = ""  # if given, `die_at` counts only this write, such as "file plan.yaml"


def attempt(trial, folder):
    """Returns the writes that the first run reached. Raises AssertionError on a broken promise."""
    if trial.scenario == ISSUE:
        return _attempt_the_issue(trial, folder)
    host = LocalHost(folder) if trial.forge == "local" else GitHubHost(folder, validate=False)
    with contextlib.closing(host):
        project = Project.on(host, folder / "desk-of-agent")
        project.env["XDG_STATE_HOME"] = str(folder / "state")
        project.settings(ci={"expected": False})
        try:
            return _kill_and_rerun(trial, host, project)
        finally:
            for process in _processes_of(project):
                process.kill()


def _attempt_the_issue(trial, folder):
    """`tick` is called again and again, and people go on as if nothing had happened."""
    outputs, writes = [], []

    def tick():
        kill = {"die_at": trial.die_at, "jobs_too": trial.jobs_too, "counting": trial.counting}
        status, output, writes[:] = dying.run(project, "tick", **kill, count_on=True)
        outputs.append(output)
        return status

    def until(condition):
        def after_a_tick():
            return condition() or (tick(), condition())[1]

        return wait_for(after_a_tick)

    with hosted(trial.forge, folder) as project:
        project.env["XDG_STATE_HOME"] = str(folder / "state")
        team = Team(project)
        number = team.issue("VAGUE")
        # With trials side by side, another thread may read this exit status first.
        project.cli("schedule", "add", TARGET, "--no-merge", expect=None)
        try:
            issue_story.take_part(team, number, until)
            wait_for(lambda: not any(map(is_held, _stored(project, "launches/*.lock"))))
            wait_for(lambda: tick() == 0)  # nothing is left to do
            # An agent that died is called again, and so is a planner whose plan was not written.
            issue_story.check(team, number, killed_calls=0 if trial.die_at is None else 1)
            assert "Traceback" not in "".join(outputs) + team.logs()
        except AssertionError as broken:
            at = writes[trial.die_at - 1 : trial.die_at] if trial.die_at else []
            broken.add_note(f"{trial} at {at}\n{''.join(outputs)}\n{team.logs()}")
            raise
        finally:
            for process in _processes_of(project):
                process.kill()
    return writes


def _kill_and_rerun(trial, host, project):
    scenario, state = SCENARIOS[trial.scenario], project.path / PLAN / "state.json"
    project.repo.write({f"{PLAN}/state.json": '{"status": "pending", "prs": {}}'})
    plan, first = scenario.set_up(project), state.read_text()
    status, output, writes = dying.run(
        project, "run", PLAN, die_at=trial.die_at, jobs_too=trial.jobs_too, counting=trial.counting
    )
    context = f"{trial} at {writes[-1:]}\n{output}"
    assert status in (0, -signal.SIGKILL), context
    if _stored(project, "runs/*/state.json"):  # else a damaged one is rightly bad input
        DAMAGE[trial.damage](state, first)
    results = {file: file.read_bytes() for file in _stored(project, "jobs/*/*/*/result.json")}
    in_flight = len(_stored(project, "jobs/*/*/*/job.json")) - len(results)

    status, output, _ = dying.run(project, "run", PLAN)

    try:
        assert status == 0
        assert all(file.read_bytes() == text for file, text in results.items())
        calls = Counter(project.calls())
        assert calls >= scenario.calls, calls
        assert (calls - scenario.calls).total() <= (in_flight if trial.jobs_too else 0), calls
        _check_work(scenario, host, project)
        _check_plan(scenario, plan, project)
        scenario.check(project)
        wait_for(lambda: not _processes_of(project))
    except AssertionError as broken:
        broken.add_note(f"{context}\n--- the rerun\n{output}")
        raise
    return writes


def _check_work(scenario, host, project):
    main, records = host.mirror(), project.state()["prs"].values()
    assert sorted(project.merged(main)) == scenario.merged
    assert {name: main.read(name) for name in main.files() if name != "README.md"} == scenario.base
    assert all(record["retry_count"] == 0 for record in records)
    assert sorted(record["number"] for record in records) == [1, 2, 3][: len(scenario.merged)]
    if isinstance(host, GitHubHost):
        comments = (host.comments(pull.number) for pull in host.pulls())
        kinds = [[comment_kind(each.text) for each in on] for on in comments]
        assert kinds == [list(scenario.comments)] * len(records), kinds
    assert main.git("branch", "--format=%(refname:short)") == "main"
    pooled = Path(project.env["XDG_STATE_HOME"]).glob("autopilot/repos/*/worktrees/job-*")
    assert [*project.repo.worktrees(), *pooled] == []


def _check_plan(scenario, plan, project):
    state = project.state()
    made = [(each["by"], each["added"], each["changed"]) for each in state.get("amendments", ())]
    assert made == list(scenario.amendments), made
    assert state["status"] == "done" and not state.get("pending_amendment")
    own = {file.name: file.read_text() for file in _stored(project, "runs/*/plan/*/*")}
    assert plan_files(project) == plan, plan_files(project)
    assert own == plan, own
    assert dying.run(project, "inbox", "--json")[1].strip() == "[]"


def _stored(project, pattern):
    return list((project.desk.parent / "state").glob(f"*/repos/*/{pattern}"))


def _processes_of(project):
    """Those that inherited this trial's state folder in their environment."""
    ours = project.env["XDG_STATE_HOME"]
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("XDG_STATE_HOME") == ours
        and process.pid != os.getpid()
    ]
