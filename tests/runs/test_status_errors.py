"""A plan that cannot be read shows its error, not "pending, 0 of 0"."""

import json

from tests.support.project import PLAN, pr


def test_each_broken_plan_shows_its_error_beside_the_others(project):
    project.plan(pr("a"))
    project.plan(pr("a", depends_on=["b"]), pr("b", depends_on=["a"]), folder="docs/loops/cycle")
    project.plan(pr("a"), folder="docs/loops/state")
    project.repo.write({"docs/loops/state/state.json": "{", "docs/loops/typo/plan.yaml": "prs: ["})

    shown = project.cli("status").stdout

    assert "0 of 0" not in shown
    assert "Story: pending, 0 of 1 merged" in shown
    assert shown.count("Resume with") == 1
    for name, file in (("cycle", "plan.yaml"), ("state", "state.json"), ("typo", "plan.yaml")):
        assert f"{name}: cannot be read\n  {project.path}/docs/loops/{name}/{file}:" in shown
    documents = json.loads(project.cli("status", "--json").stdout)
    assert ["errors" in each for each in documents] == [False, True, True, True]


def test_a_bad_edit_between_runs_shows_beside_the_progress(project):
    project.without_gates()
    project.plan(pr("a"))
    project.run("--no-merge", expect=3)
    project.repo.write({f"{PLAN}/plan.yaml": "prs: ["})

    shown = project.cli("status", "story").stdout

    assert "0 of 1 merged" in shown
    assert f"{PLAN}/plan.yaml:" in shown
