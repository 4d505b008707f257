"""Vetting the plan gives each PR its approach, and most are then not vetted again."""

import json
from collections import Counter

import pytest

from autopilot.core.approaches import touched
from autopilot.core.plan import Pr, Spec
from tests.support.proposals import TODO, plans, proposal, proposed, required


@pytest.mark.slow
def test_a_pr_is_vetted_again_only_if_its_approach_may_no_longer_hold(project):
    ids = ["same", "moved", "edited", "none", "unknown"]
    prs = [*map(proposed, ids), proposed("later", depends_on=["same"])]
    approaches = {pr["id"]: f"Begin with {pr['id']}" for pr in prs} | {"none": None}
    project.repo.commit({TODO: "# Export\n"})
    project.settings(review={"enabled": False})
    project.answers("plan", "", proposal(*prs))
    project.answers("vet", "", {"approach": "-", "findings": [], "approaches": approaches})
    project.cli("plan", TODO, "--yes")
    plan = f"docs/loops/{plans(project.repo)[0]}"
    state = project.state(plan)
    state["prs"]["unknown"]["planned"]["base"] = "1" * 40  # a commit that this clone lacks
    (project.path / plan / "state.json").write_text(json.dumps(state))
    spec = project.path / plan / "edited-file.md"
    spec.write_text(spec.read_text().replace("# Add edited\n", "# Add edited\n\nIn French.\n"))
    project.repo.git("add", "--all")
    project.repo.commit({"moved.txt": "somebody's\n", "elsewhere.txt": "too\n"})

    project.cli("run", plan)

    vetted = sorted(task for _, task in project.calls("vet"))
    assert vetted == ["", "edited", "later", "moved", "none", "unknown"]
    assert "Begin with same" in project.prompt("implement", "same")
    assert "changed in moved.txt.\n\nBegin with moved" in project.prompt("vet", "moved")
    assert "Begin with" not in project.prompt("vet", "edited")


@pytest.mark.slow
def test_three_independent_prs_cost_nine_jobs(project):
    project.repo.commit({TODO: "# Export\n"})
    prs = [
        proposed(
            id, criteria=[f"Test command: `test -f {id}.txt`", "It reads well"], covers=[id * 2]
        )
        for id in "abc"
    ]
    requirements = [required(id * 2, check=f"test -f {id}.txt") for id in "abc"]
    project.answers("plan", "", proposal(*prs, requirements=requirements))
    project.answers(
        "vet", "", {"approach": "-", "findings": [], "approaches": dict.fromkeys("abc", "Go")}
    )
    project.agent("review", """verdicts true | sed 's/^{/{"findings": [], /'""")
    project.settings(max_parallel=1)  # so that each but the first starts on a base that has moved

    project.cli("plan", TODO, "--yes", "--now")

    roles = Counter(role for role, _ in project.calls())
    assert roles == {"plan": 1, "vet": 1, "implement": 3, "review": 3, "judge": 1}
    vetting = project.prompt("vet", "")
    assert "c1 runs: test -f a.txt\n" in vetting and vetting.count("It reads well") == len(prs)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (None, ["src/a.py", "NEWS.md"]),
        (("src/",), ["src/a.py"]),
        (("**/*.py",), ["src/a.py"]),
        (("b.py", "NEWS.md"), []),
    ],
)
def test_what_a_pr_touches(files, expected):
    pr = Pr("a", "branch", "title", Spec(""), "a.md", files)
    assert touched(pr, ["src/a.py", "NEWS.md"], shared=["NEWS.md"]) == expected
