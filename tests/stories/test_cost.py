"""Every dollar is counted once, and both budgets hold. The agent is scripted."""

import json
import time
from dataclasses import replace

import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.jobs.cost_ledger import DAY, CostLedger
from autopilot.jobs.folder import job_is_running
from autopilot.jobs.spending import Charge, SpendingLog
from autopilot.storage.state_paths import RepoStateDir
from tests.support.night import make_due
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO, proposal, proposed, required
from tests.support.spending import spending
from tests.support.waiting import wait_for

FOLDER = "todos/backlog"


def costs(usd, then="usual"):
    return f"""echo '{{"cost_usd": {usd}}}'; {then}"""


def planner(project, *answers):
    """Each call costs a dollar."""
    for number, answer in enumerate(answers, 1):
        (project.desk / f"answer-{number}").write_text(json.dumps(answer))
    project.agent("plan", costs(1, "cat $DESK/answer-$N"))


def schedule_todos(project, names):
    files = {f"{FOLDER}/{name}.md": f"---\nautopilot: true\n---\n# Add {name}\n" for name in names}
    project.repo.commit(files)
    id = add_schedule(RepoStateDir(project.path), FOLDER, cron="@yearly").schedule.id
    make_due(id)
    return id


def usd(shares):
    return {name: share["cost_usd"] for name, share in shares.items() if share["cost_usd"]}


def let_a_day_pass(project):
    for file in RepoStateDir(project.path).folder.glob("spending/*.jsonl"):
        charges = [json.loads(line) for line in file.read_text().splitlines()]
        file.write_text("".join(json.dumps(c | {"at": c["at"] - DAY}) + "\n" for c in charges))


@pytest.mark.slow
def test_scheduled_todos_are_reported_with_all_that_they_cost(project, home):
    project.settings(hooks={"after_complete": [{"trigger": "code-reviewer"}]})
    needs = {"requirements": [required("r", check="true")]}
    planner(project, *(proposal(proposed(id, covers=["r"]), name=id, **needs) for id in "ab"))
    prices = {"plan": 1, "vet": 0.25, "implement": 2, "review": 0.5, "judge": 0.125}
    for role in prices.keys() - {"plan"}:
        project.agent(role, costs(prices[role]))
    schedule_todos(project, "ab")

    project.cli("tick")

    spent = {role: price * len(project.calls(role)) for role, price in prices.items()}
    whole = json.loads(project.cli("report", "--json", "--html", "~/night.html").stdout)
    assert (whole["cost_usd"], usd(whole["by_role"])) == (sum(spent.values()), spent)
    assert (home / "night.html").exists()
    first = whole["plans"][0]
    assert first["cost_usd"] == whole["cost_usd"] / 2 == sum(usd(first["by_pr"]).values())
    assert list(first["by_pr"]) == ["(planning)", "a", "plan", "(hooks)"]
    assert first["waited_seconds"]["agents"] > 0
    text = project.cli("report").stdout
    assert "it mostly waited for" in text and f"Total cost: ${whole['cost_usd']:.2f}\n" in text

    project.cli("clean")
    assert usd(spending(project)["by_role"]) == spent


@pytest.mark.slow
def test_planning_that_was_killed_or_asked_counts_towards_the_plan_and_its_budget(project):
    project.without_gates()
    project.settings(limits={"budget_usd": 4})
    project.repo.commit({TODO: "# Export\n"})
    project.agent("plan", "reach planning; await go; " + costs(2, "true"))
    log = SpendingLog(home := RepoStateDir(project.path))
    killed = project.start("plan", TODO, "--yes")
    project.reached("planning")
    killed.kill()
    killed.wait()
    project.release("go")
    wait_for(lambda: not job_is_running(home, log.open_charges()[0].job))
    assert spending(project)["unpriced_jobs"] == 1
    planner(project, None, proposal(questions=["Which format?"]), proposal(proposed("a")))

    project.cli("plan", TODO, "--yes", expect=3)
    assert spending(project)["outside_plans"]["cost_usd"] == 3
    planned = project.cli("plan", TODO, "--yes", "--now", expect=3)

    assert "budget of $4.00 is spent" in planned.stdout and not project.calls("implement")
    after = spending(project)
    assert after["cost_usd"] == after["plans"][0]["cost_usd"] == 4 and not after["unpriced_jobs"]


@pytest.mark.slow
def test_the_daily_budget_covers_other_runs_and_waits_for_a_person(project):
    project.without_gates()
    project.settings(limits={"daily_budget_usd": 3})
    project.plan(pr("a"))
    project.plan(pr("b"), folder=(other := "docs/loops/2026-01-02_other"))
    project.agent("implement", costs(2, "await go; usual"), "a")
    project.agent("implement", costs(2, "[ $N != 1 ] || await never; usual"), "b")
    first, log = project.start("run", PLAN), SpendingLog(RepoStateDir(project.path))
    wait_for(lambda: any(each.cost_usd for each in log.open_charges()))
    so_far = spending(project)
    assert (so_far["cost_usd"], so_far["unpriced_jobs"]) == (2, 0)

    assert "daily budget of $3.00 is spent" in project.cli("run", other, expect=3).stdout
    first.kill()  # its job is adopted, and counts once
    first.wait()
    project.release("go")
    project.run()
    assert spending(project)["cost_usd"] == 4

    let_a_day_pass(project)
    project.cli("tick", expect=3)
    assert len(project.calls("implement", "b")) == 1
    project.cli("approve", project.inbox()[0]["id"])
    project.cli("tick")
    assert project.merged() == ["a", "b"]


@pytest.mark.slow
def test_at_the_daily_budget_one_todo_asks_and_the_others_wait_their_turn(project):
    project.settings(limits={"daily_budget_usd": 1})
    planner(project, proposal(), proposal())
    id = schedule_todos(project, "abc")

    project.cli("tick", expect=3)
    (item,) = project.inbox()
    assert "daily budget" in item["question"] and len(project.calls()) == 1

    let_a_day_pass(project)
    make_due(id)
    project.cli("tick", expect=3)
    assert "Add c" in project.prompt("plan", "", 2) and len(project.inbox()) == 1


def test_a_torn_or_repeated_line_changes_no_total_and_an_older_record_still_counts(tmp_path):
    log = SpendingLog(home := RepoStateDir(tmp_path))
    charge = Charge("run/a/1", "todo", "a", "implement", at=time.time(), cost_usd=1)
    log.close(charge)
    with (home.folder / "spending/todo.jsonl").open("a") as file:
        file.write(f'[]\n{json.dumps(vars(charge) | {"job": "x", "cost_usd": "9"})}\n{{"job": "ru')
    log.close(replace(charge, job="run/a/2"))
    log.close(replace(charge, account="plan"))  # as a transfer that was killed leaves it
    assert [each.cost_usd for each in log.since(0)] == [1, 1]
    log.transfer("todo", "plan")

    ledger = CostLedger(home, "plan")
    ledger.budget_usd = 10
    ledger.note_saved({"a": 2, "b": 3})
    assert ledger.remaining_usd == 5


def test_what_a_wrong_clock_dated_far_ahead_does_not_hold_the_daily_budget(tmp_path):
    log = SpendingLog(home := RepoStateDir(tmp_path))
    for job, ahead in (("a", 60), ("b", 365 * DAY)):
        log.close(Charge(job, "plan", "a", "implement", at=time.time() + ahead, cost_usd=1))
    ledger = CostLedger(home, "plan")
    ledger.daily_budget_usd = 2

    assert ledger.remaining_usd == 1
