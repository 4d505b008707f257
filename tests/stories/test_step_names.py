"""People read a step's plain name, and programs get the stored one."""

import json

from autopilot.core.state import NodeState
from tests.support.nights import leave_run
from tests.support.project import PLAN, pr
from tests.support.repo import Repo


def test_a_retry_says_that_it_collects_the_edits(project):
    project.plan(pr("a", criteria=["Test command: `ls fix`"]))
    project.run(expect=1)
    Repo(project.record("a")["worktree"]).commit({"fix": ""})
    said = project.cli("retry", PLAN, "a").stdout + project.run().stdout
    assert "a collecting your edits" in said
    assert "take-back" not in said


def test_status_names_a_step_plainly_but_its_json_does_not(project):
    project.plan(pr("a"))
    leave_run(project, PLAN, {"a": NodeState(title="Add a", status="review", step="show")})
    assert "a Add a: updating its status" in project.cli("status", PLAN, expect=None).stdout
    status = json.loads(project.cli("status", PLAN, "--json", expect=None).stdout)
    assert status["prs"]["a"]["step"] == "show"
