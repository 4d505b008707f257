"""From the planner's requirements, through vetting, to the plan folder."""

import json
from pathlib import Path

import pytest

from autopilot.actions.planning import plan_todo, save_proposal
from autopilot.core.problems import BadInput
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.planning.request import PlanRequest
from autopilot.plans.reader import read_plan
from tests.support.proposals import TODO, plans, proposal, proposed, required

FIRST = proposal(proposed("a", covers=["r1"]), requirements=[required("r1")])
SECOND = proposal(proposed("b", covers=["r1"]), requirements=[required("r1")])


def folder(project):
    [name] = plans(project.repo)
    return project.path / "docs/loops" / name


def state(project):
    return json.loads((folder(project) / "state.json").read_text())


def vetting(project, *rounds):
    """Each round is the severities of its findings."""
    for n, severities in enumerate(rounds, 1):
        findings = [{"severity": each, "text": f"r1: round {n}"} for each in severities]
        answer = json.dumps({"approach": "-", "findings": findings})
        (project.desk / f"vet-{n}.json").write_text(answer)
    project.agent("vet", 'cat "$DESK/vet-$N.json" || exit 77')


def test_they_are_vetted_shown_and_written_with_the_owners_note(project, cli, planner, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-long-secret")
    two_lines = "cat a.txt |\n\tgrep -q 'a: b'"
    requirements = [required("r1", check=two_lines), required("r2", check="")]
    prs = proposed("a", covers=["r1", "r2"]), proposed("b", covers=["r2"])
    planner(proposal(*prs, requirements=requirements))

    shown = [cli("plan", TODO, "--yes", "--note", "Use tabs.\nThe key is a-long-secret").stdout]

    shown += [cli("validate", "export").stdout, cli("run", "export", "--dry-run").stdout]
    for out in shown:
        assert "r1  It writes r1.txt  (a)\n      check: cat a.txt |\n" in out
        assert "grep -q 'a: b'\n  r2  It writes r2.txt  (a, b)\n      check: none" in out
    assert "Use tabs." in shown[1]
    assert "First, the requirements" in project.prompt("plan", "")
    assert two_lines in project.prompt("vet", "")
    assert "r2, covered by a, b" in project.prompt("vet", "")
    [note] = read_plan(folder(project), project.path).plan.notes
    assert note.startswith("Use tabs.\nThe key is ") and "a-long-secret" not in note
    keys = ("status", "text", "check", "prs")
    assert {id: [r[k] for k in keys] for id, r in state(project)["requirements"].items()} == {
        "r1": ["open", "It writes r1.txt", two_lines, ["a"]],
        "r2": ["open", "It writes r2.txt", None, ["a", "b"]],
    }


async def test_a_plan_without_requirements_gets_none_of_the_keys(project, planner):
    project.settings(vetting=False)
    planner(proposal(proposed("a")))

    await plan_todo(project.path, Path(TODO), note="Use tabs")

    text = (folder(project) / "plan.yaml").read_text()
    assert [key for key in ("notes:", "requirements:", "covers:") if key in text] == []


def test_a_note_that_only_counts_prs_does_not_last():
    earlier = Proposal.model_validate(FIRST)
    request = PlanRequest("Export").split(earlier, 1).revised(earlier, "Make it 2 PRs, with tabs")

    assert request.split(earlier, 3).lasting_notes == ["Make it 2 PRs, with tabs"]


async def test_each_error_names_its_requirement_or_pr(repo):
    requirements = [
        required("r1", text="One\n- id: decoy\nprs:\u2028two"),
        required("2", text="The export works"),
        required("r3", check="if true"),
        required("r4"),
        required("r5", text=" "),
        required("r6", check="echo \0"),
    ]
    prs = proposed("a", covers=["r1", "2", "r3", "r5", "r6"]), proposed("7", covers=["r9"])

    with pytest.raises(BadInput) as refusal:
        answer = Proposal.model_validate(proposal(*prs, requirements=requirements))
        await save_proposal(repo.path, answer)

    told = {problem.file: problem.message for problem in refusal.value.problems}
    expected = {
        "requirement 2": "too vague",
        "requirement r3": "cannot be parsed by bash",
        "requirement r4": "no PR covers",
        "requirement r5": "has no text",
        "requirement r6": "control character",
        "7": "unknown requirement `r9`",
    }
    assert len(refusal.value.problems) == len(expected)
    assert [place for place, words in expected.items() if words not in told[place]] == []


async def test_an_error_of_the_whole_list_names_no_entry(repo):
    many = [required(f"r{n}") for n in range(201)]
    answer = Proposal.model_validate(proposal(proposed("a"), requirements=many))

    with pytest.raises(BadInput, match=r"^error: `requirements` has more than 200"):
        await save_proposal(repo.path, answer)


@pytest.mark.parametrize(
    ("second", "found", "kept", "left"),
    [
        (SECOND, [[]], "b", []),
        (SECOND, [["major", "minor"]], "b", ["r1: round 2"]),
        (SECOND, [["major", "major"]], "a", ["r1: round 1"]),
        (SECOND, [["blocker"]], "a", ["r1: round 1"]),
        (SECOND, [], "a", ["r1: round 1"]),
        (proposal(proposed("b")), [[]], "a", ["r1: round 1"]),
        (proposal(proposed("b", covers=["r9"])), [], "a", ["r1: round 1"]),
        (proposal(questions=["Which?"]), [], "a", ["r1: round 1"]),
    ],
    ids=["mended", "same", "worse", "blocker", "unvetted", "no requirements", "invalid", "asks"],
)
async def test_majors_go_back_once_and_a_usable_plan_is_never_lost(
    project, planner, second, found, kept, left
):
    planner(FIRST, second)
    vetting(project, ["major", "minor"], *found)

    await plan_todo(project.path, Path(TODO))

    again = project.prompt("plan", "", 2)
    assert "[major] r1: round 1" in again and "[minor]" not in again
    assert project.calls().count(("vet", "")) <= 2
    assert list(state(project)["prs"]) == [kept]
    assert [finding["text"] for finding in state(project)["plan_findings"]] == left


async def test_minors_do_not_go_back(project, planner):
    planner(FIRST, SECOND)
    vetting(project, ["minor"])

    await plan_todo(project.path, Path(TODO))

    assert len(project.calls()) == 2 and state(project)["plan_findings"] == []
