"""`autopilot design`, with a scripted agent."""

import os

import pytest

from autopilot.actions.planning import propose
from autopilot.git.command import GitError
from autopilot.plans.planning.request import design_request
from autopilot.plans.reader import read_plan
from tests.support.proposals import TODO, plans, proposal, proposed
from tests.support.spending import spending


def written(project):
    [name] = plans(project.repo)
    return read_plan(project.path / "docs/loops" / name, project.path).plan


def test_a_goal_becomes_a_plan_with_typed_criteria_bounds_and_a_budget(project, cli, planner):
    says = {"stdout_contains": "Scratch", "stdout_equals": None}
    verification = [
        {"id": "title", "type": "programmatic", "argv": ["cat", "README.md"], "check": says},
        {"id": "legal", "type": "human", "prompt": "Approved?", "argv": None, "timeout_sec": None},
    ]
    bound = {"max_attempts": 5, "max_wall_seconds": 7200}
    planner(proposal(proposed("a", verification=verification, bound=bound), budget_usd=12))

    out = cli("design", "export things", "--yes").stdout

    assert "export things" in project.prompt("plan", "")
    assert out.index("on the base: fails") < out.index("on the base: already passes")
    assert "5 repairs in a row, 2h00m of work" in out and "$12.00" in out and "gate" in out
    assert "warning" not in out
    plan = written(project)
    assert [criterion.id for criterion in plan.prs["a"].criteria] == ["c1", "title", "legal"]
    assert plan.prs["a"].criteria[1].expect.contains == "Scratch"
    assert (plan.prs["a"].bound.max_attempts, plan.budget_usd) == (5, 12)
    assert plan.source_todo is None  # so the todo, which it is not about, stays where it is
    assert spending(project)["plans"][0]["by_pr"]["(planning)"]["unpriced_jobs"] == len(
        project.calls()
    )


def test_without_a_goal_it_starts_from_the_work_in_hand(project, cli, planner):
    project.repo.write({"README.md": "# Half done\n", "todos/old.md": "Stale"})
    project.repo.write({"todos/done/x.md": "Finished", "todos/empty.md": ""})
    os.utime(project.path / "todos/old.md", (0, 0))
    passing = proposed("a", criteria=["Test command: `test -f README.md`"])
    planner(proposal(passing, finishes_todo=True))

    out = cli("design", "--yes").stdout

    prompt = project.prompt("plan", "")
    assert "+# Half done" in prompt and "Write the files." in prompt
    assert "Stale" not in prompt and "Finished" not in prompt
    assert "every command of a already passes on the base" in out
    assert written(project).source_todo == TODO


async def test_invalid_criteria_and_bounds_go_back_to_the_designer(project, planner):
    project.settings(vetting=False)
    verification = [{"id": "x", "type": "programmatic"}, {"id": "y", "type": "model_judge"}]
    invalid = proposed("a", verification=verification, bound={"max_attempts": 0})
    planner(proposal(invalid), proposal(proposed("a")))

    offer = await propose(project.path, await design_request(project.path, "x"), unattended=True)

    again = project.prompt("plan", "", 2).partition("checks refused it")[2]
    assert "needs `argv`" in again and "max_attempts" in again and "too vague" in again
    assert [verdict.passed for verdict in offer.trials["a"]] == [False]


async def test_a_design_starts_on_a_branch_with_no_commit(repo):
    repo.git("checkout", "--orphan", "fresh")

    request = await design_request(repo.path, "x")

    assert "README.md" in request.design.status and request.design.diff == ""


async def test_a_diff_that_git_cannot_make_is_not_taken_for_no_changes(repo):
    blob = repo.git("rev-parse", "HEAD:README.md")
    repo.write({"README.md": "Changed, and to another length\n"})
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()

    with pytest.raises(GitError, match="git diff failed"):
        await design_request(repo.path, "x")
