"""The planner's loop, with a scripted agent."""

import re
import time
from pathlib import Path

import pytest

from autopilot.actions.planning import NothingToDo, Questions, Written, plan_todo, propose
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.plans.planning.request import PlanRequest
from autopilot.plans.specs.reader import read_spec
from autopilot.storage.state_paths import shipped
from tests.support.proposals import TODO, plans, proposal, proposed

SOUND = proposal(proposed("a"))


def plan(project, **options):
    return plan_todo(project.path, Path(TODO), **options)


def before_answering(project, script):
    usual = (project.desk / "scripts/plan").read_text()
    project.agent("plan", f"{script}\n{usual}")


async def test_errors_go_back_with_the_proposal_that_had_them(project, planner):
    project.settings(vetting=False)
    planner(proposal(proposed("a", reads=["gone.py"])), proposal(proposed("a"), proposed("b")))
    before_answering(project, "touch stray.txt")

    assert isinstance(await plan(project, prs=2), Written)

    again = project.prompt("plan", "", 2)
    assert "is not on the base" in again and "must have exactly 2" in again and "# Add a" in again
    assert project.calls() == [("plan", "")] * 2
    assert project.repo.worktrees() == [] and not (project.path / "stray.txt").exists()


async def test_errors_go_back_twice_at_most(project, planner):
    planner(*[proposal(proposed("a", depends_on=["a"]))] * 3, SOUND)

    with pytest.raises(BadInput, match="cycle"):
        await plan(project)

    assert len(project.calls()) == 3 and plans(project.repo) == []


async def test_a_blocker_goes_back_once_and_lesser_findings_are_passed_on(project, planner):
    planner(SOUND)
    project.agent("vet", "if [ $N = 1 ]; then finding blocker Wrong; else finding major Tight; fi")

    written = await plan(project)

    assert "[blocker] Wrong" in project.prompt("plan", "", 2)
    assert "test -f a.txt" in project.prompt("vet", "", 1)
    assert written.notes == ["Vetting: [major] Tight"]


async def test_a_planner_that_gives_up_has_not_found_nothing_to_do(project, planner):
    planner(proposal(proposed("a", depends_on=["a"])), proposal(), proposal(), SOUND, proposal())
    project.agent("vet", "finding blocker Impossible")

    with pytest.raises(BadInput, match="cycle"):
        await plan(project)
    with pytest.raises(Halt, match="Impossible"):
        await plan(project)


async def test_questions_and_nothing_to_do_are_answers(project, planner):
    planner({"questions": ["CSV?"], "prs": None}, proposal(summary="It exists."))

    assert await plan(project) == Questions(["CSV?"])
    assert await plan(project) == NothingToDo("It exists.")
    assert plans(project.repo) == []


async def test_questions_reach_the_user_though_the_best_guess_stays_invalid(project, planner):
    planner(proposal(proposed("a", reads=["where.py"]), questions=["Where is it?"]))

    offer = await propose(project.path, PlanRequest("Export"), unattended=False)

    assert offer.proposal.questions == ["Where is it?"] and offer.draft is None


async def test_nonsense_and_crashes_are_retried_with_the_cause(project, planner):
    project.settings(vetting=False)
    planner({}, {}, SOUND)
    before_answering(project, "[ $N != 1 ] || exit 9")

    assert isinstance(await plan(project), Written)
    assert "malformed answer (prs" in project.prompt("plan", "", 3)


async def test_a_usage_limit_is_waited_out_uncharged(project, planner):
    project.settings(vetting=False, limits={"retries": 0})
    planner(SOUND)
    reset = time.time() + 1.5
    before_answering(
        project, f"""[ $N != 1 ] || {{ answer '{{"retry_at": {reset}}}'; exit 75; }}"""
    )

    assert isinstance(await plan(project), Written)
    assert time.time() > reset and len(project.calls()) == 2


async def test_a_usage_limit_falls_back_to_the_next_agent(project, planner):
    limited = {"kind": "command", "argv": ["sh", "-c", "exit 75"]}
    agents = {"limited": limited, "scripted": project.scripted}
    project.settings(vetting=False, agents=agents, roles={"plan": ["limited", "scripted"]})
    planner(SOUND)

    assert isinstance(await plan(project), Written)


@pytest.mark.parametrize(("status", "cause"), [(77, "login was refused"), (75, "max_wait")])
async def test_a_refused_login_or_too_long_a_wait_needs_a_person(project, planner, status, cause):
    project.settings(limits={"max_wait": 1})
    project.agent("plan", f"exit {status}")

    with pytest.raises(Halt, match=cause) as halt:
        await plan(project)

    assert halt.value.stop.kind == "person" and len(project.calls()) == 1


async def test_without_a_token_it_plans_on_the_base_as_last_fetched(project, planner):
    repo = project.repo
    repo.git("remote", "add", "origin", "http://127.0.0.1:1/owner/name.git")
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.commit({"unpushed.txt": ""})
    project.settings(vetting=False, base="main", forge={"kind": "gitea"})
    planner(SOUND)
    before_answering(project, "test ! -e unpushed.txt || exit 1")

    assert isinstance(await plan(project), Written)


def test_the_spec_that_the_prompt_teaches_is_read_as_it_says():
    prompt = shipped("references/prompts/plan-specs.md").read_text()
    example = re.search(r"```markdown\n(.*?)```", prompt, re.S)[1]
    inline = re.search(r"``(Test command: `\./tool.*?) ``", prompt)[1]

    reading = read_spec(example.replace("\n## Notes", f"- {inline}\n\n## Notes"), "spec.md")

    spec = reading.spec
    assert reading.problems == [] and spec.reads == ("src/export/json.py",)
    assert spec.files == ("src/export/csv.py", "tests/export/test_csv.py")
    kinds = [criterion.type for criterion in spec.criteria]
    assert kinds == ["programmatic", "programmatic", "model_judge", "programmatic"]
