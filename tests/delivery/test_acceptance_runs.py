"""Acceptance on the base, and what a person can do when it falls short."""

import json

import pytest

from autopilot.core.handoff import Handoff
from autopilot.core.state import NodeState, State
from autopilot.plans.delivery.history import authors_say
from tests.support.delivery import (
    adding,
    amendment,
    commit,
    is_filed,
    plan_with_todo,
    requirement,
    rulings,
    verdicts,
)
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO


def judged(project):
    return len(project.calls("judge", "acceptance"))


def test_the_judge_sees_the_todo_and_each_check_and_rules_once(project):
    project.without_gates()
    requirements = [requirement("ra", "echo printed-$(cat a.txt)"), requirement("rb", None)]
    plan_with_todo(project, requirements=requirements, notes=["Leave out the French"])
    project.settings(hooks={"after_complete": [{"run": f"cp {PLAN}/state.json at-the-end"}]})
    project.agent("judge", 'cp "$AUTOPILOT_REQUEST" $DESK/request; test -f b.txt && usual')

    project.run()
    project.run()

    prompt, state = project.prompt("judge", "acceptance"), project.state()
    asked = json.loads((project.desk / "request").read_text())["criteria"]
    assert [each["id"] for each in asked] == ["ra", "rb", "todo"]
    assert all(text in prompt for text in ("Write the files", "printed-a", "Leave out the French"))
    assert judged(project) == 1 and is_filed(project)
    assert list(state["prs"]) == ["a", "b"]
    assert state["requirements"]["ra"]["commit"] == project.repo.git("rev-parse", "main")
    assert json.loads((project.path / "at-the-end").read_text())["todo"]["status"] == "met"


def test_a_plan_without_requirements_is_neither_accepted_nor_amended(project):
    project.without_gates()
    project.plan(pr("a"), pr("b", criteria=["Test command: `false`"]))
    project.run(expect=1)
    assert not project.calls("plan") and not project.calls("judge")


def test_a_judge_who_wrote_none_of_it_goes_first(project):
    other = project.scripted | {"env": {"WHO": "other"}}
    project.without_gates()
    project.settings(agents={"author": project.scripted, "other": other})
    project.settings(roles={"default": ["author", "other"]})
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.agent("judge", '[ "$WHO" = other ] && usual')
    project.run()


def test_an_unmet_verdict_stands_until_the_base_changes(project):
    project.without_gates()
    project.settings(amend="never", hooks={"on_error": [{"run": "echo x >> errors"}]})
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))

    assert "`amend` is set to never" in project.run(expect=1).stdout
    project.run(expect=1)
    assert verdicts(project) == {"ra": "met", "rc": "unmet"} and "todo" not in project.state()
    assert judged(project) == 1 and not project.calls("plan")
    assert (project.path / "errors").read_text() == "x\n"

    project.repo.write({"c.txt": "by hand"})
    commit(project, "c.txt")
    project.run()
    assert judged(project) == 2 and is_filed(project)


def test_the_bound_on_amendments_outlasts_a_restart_and_a_retry(project):
    project.without_gates()
    project.settings(limits={"amendments": 1})
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    project.answers("plan", "amend", adding("x", "rc"), adding("c", "rc"))
    project.run(expect=1)
    project.cli("retry", PLAN, "plan", "--run", expect=1)
    assert len(project.calls("plan")) == 1

    project.settings(limits={"amendments": 2})
    project.cli("retry", PLAN, "plan", "--note", "It is c.txt that lacks", "--run")
    assert "It is c.txt that lacks" in project.prompt("plan", "amend", 2)
    assert "met already" in project.cli("retry", PLAN, "plan", expect=2).stderr


def test_what_could_not_be_checked_is_tried_again_only_for_a_person(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.answers("judge", "acceptance", rulings(ra=None, todo=True))
    project.run(expect=3)
    project.run("--unattended", expect=3)
    assert judged(project) == 1 and verdicts(project) == {"ra": "unchecked"}
    assert "cannot be skipped" in project.cli("skip", PLAN, "plan", expect=2).stderr

    project.run(expect=3)
    assert judged(project) == 2

    [item] = project.inbox()
    project.repo.write({".env": "API_TOKEN=tok-0123456789abcdef\n", ".git/info/exclude": ".env"})
    project.settings(copy=[".env"])
    project.cli("approve", item["id"], "--note", "Tried it with tok-0123456789abcdef")
    project.run()
    reason = project.state()["requirements"]["ra"]["reason"]
    assert reason == "confirmed by a person: Tried it with ***"
    assert judged(project) == 2 and is_filed(project)


def test_a_line_added_to_the_todo_is_judged_and_a_cleaned_todo_is_remembered(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.agent("judge", "[ $N = 1 ] && { reach judging; await never; }; exit 77")
    run = project.start("run", PLAN)
    project.reached("judging")
    project.repo.write({TODO: "# Export\n\nAnd a manual.\n"})
    project.finish(run, expect=3)

    (project.path / TODO).unlink()
    project.agent("judge", "usual")
    project.run()
    assert "And a manual" in project.prompt("judge", "acceptance", 2)
    assert "And a manual" in project.prompt("judge", "acceptance", 3)


def test_acceptance_and_amendment_count_against_the_budget(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra", "rc"]), budget_usd=1)
    project.agent("judge", """echo '{"cost_usd": 1.5}'; usual""")
    project.answers("plan", "amend", amendment())

    assert "budget of $1.00 is spent" in project.run(expect=3).stdout
    project.run(expect=3)
    assert not project.calls("plan") and project.state()["cost_usd"] == 1.5


def test_what_a_person_has_failed_is_not_passed_by_asking_again(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.answers("judge", "acceptance", rulings(ra=None, todo=True), rulings(ra=True, todo=True))
    project.run(expect=3)
    project.cli("reject", project.inbox()[0]["id"], "--note", "Tried it: broken")
    project.run(expect=1)
    assert "Tried it: broken" in project.run(expect=1).stdout
    assert judged(project) == 1 and verdicts(project) == {"ra": "unmet"}


def test_confirming_one_requirement_revives_no_stale_verdict(project):
    project.without_gates()
    project.settings(amend="never")
    plan_with_todo(project)
    project.answers("judge", "acceptance", rulings(ra=True, rb=None, todo=True))
    project.run(expect=3)
    (project.path / "a.txt").rename(project.path / "moved.txt")
    commit(project, "a.txt", "moved.txt")
    project.cli("approve", project.inbox()[0]["id"])
    project.run(expect=1)
    assert verdicts(project) == {"ra": "unmet", "rb": "unchecked"}


@pytest.mark.parametrize(("file", "times"), [("other.txt", 1), ("a.txt", 2), ("poison", 2)])
def test_a_base_that_moves_meanwhile_is_judged_again_if_that_matters(project, file, times):
    project.without_gates()
    project.settings(amend="never")
    requirements = [requirement("ra", "test ! -e poison")]
    plan_with_todo(project, pr("a", covers=["ra"]), requirements=requirements)
    project.agent("judge", "reach judging; await go; usual")
    run = project.start("run", PLAN)
    project.reached("judging")
    project.repo.write({file: "by hand"})
    commit(project, file)
    project.release("go")
    project.finish(run, expect=1 if file == "poison" else 0)
    assert judged(project) == times


def test_a_todo_that_cannot_be_read_is_not_delivered(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra"]))
    (project.path / TODO).unlink()
    assert f"{TODO} cannot be read" in project.run(expect=3).stdout


def test_a_pr_cannot_rewrite_the_todo_that_it_is_judged_against(project):
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra"], files=["a.txt", TODO]))
    commit(project, TODO)
    project.agent("implement", f"usual; echo '# Export' > {TODO}")
    project.run()
    assert "Write the files" in project.prompt("judge", "acceptance")


def test_a_wordy_pr_crowds_no_other_out_of_the_judges_prompt():
    wordy = Handoff(deviations=[f"{n} {'x' * 590}" for n in range(30)], left_undone=["The manual"])
    prs = {f"p{n}": NodeState(status="merged", handoff=wordy, note=f"No {n}!") for n in range(10)}
    said = authors_say(State(prs=prs))
    assert "No 9!" in said and said.count("The manual") == 10 and len(said) < 41_000
