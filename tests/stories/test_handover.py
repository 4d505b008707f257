"""An agent that keeps failing hands over to the role's next one. All agents here are scripted."""

import json

import pytest

from tests.support.project import pr

SPEC = "# A\n\n## Files to Create/Modify\n- `a.txt`\n\n## Acceptance Criteria\n- [ ] `true`\n"
VETTED = json.dumps({"approach": "Write it", "findings": []})
A_WEEKS_LIMIT = 'echo "{\\"retry_at\\": $(($(date +%s) + 604800))}" > $AUTOPILOT_RESULT; exit 75'


@pytest.fixture
def broken(project):
    """An agent that does what the script says; the function counts its calls."""
    calls = project.desk / "broken-calls"

    def add(script, name="broken"):
        argv = ["sh", "-c", f'echo {name} "$AUTOPILOT_ROLE" >> "$0"; {script}', str(calls)]
        return {name: {"kind": "command", "argv": argv}}

    add.calls = lambda: calls.read_text().splitlines()
    return add


def test_the_next_agent_goes_on_from_the_edits_of_one_that_keeps_crashing(project, broken):
    agents = {**broken("echo half > half.txt; exit 1"), "scripted": project.scripted}
    project.settings(agents=agents, vetting=False)
    project.plan(pr("a", files=["a.txt", "half.txt"]))

    report = project.run().stdout

    assert broken.calls() == ["broken implement"] * 3  # and it is spared the review
    assert project.merged() == ["a"] and project.repo.read("half.txt") == "half"
    assert "(broken) crashed: exit status 1. It kept failing, so the next agent took over" in report


def test_a_pr_blocks_once_every_agent_has_failed_and_retry_begins_with_the_first(project, broken):
    agents = {**broken("exit 1", "one"), **broken("echo nonsense", "two")}
    roles = {"default": "scripted", "review": ["one", "absent", "two"]}
    absent = {"kind": "command", "argv": ["no-such-program"]}
    project.settings(
        agents={**agents, "absent": absent, "scripted": project.scripted},
        roles=roles,
        limits={"retries": 1},
    )
    project.plan(pr("a"))
    each_twice = ["one review"] * 2 + ["two review"] * 2

    project.run(expect=1)
    assert broken.calls() == each_twice and project.merged() == []
    assert "(two) gave no answer" in project.record("a")["error"]

    project.cli("retry", "story", "a", "--run", expect=1)
    assert broken.calls() == each_twice * 2


def test_a_planner_that_keeps_crashing_hands_over_too(project, broken):
    agents = {**broken("exit 1"), "scripted": project.scripted}
    roles = {"default": "scripted", "plan": ["broken", "scripted"]}
    project.settings(agents=agents, roles=roles, limits={"retries": 0})
    project.repo.commit({"todo.md": "# A\n\nAdd a.txt.\n"})
    entry = {"id": "a", "slug": "a", "title": "Add a", "type": "code", "spec": SPEC}
    proposal = {"name": "a", "summary": "One file", "questions": [], "prs": [entry]}
    project.agent("plan", f"answer '{json.dumps(proposal)}'")

    done = project.cli("plan", "todo.md", "--yes")

    assert broken.calls() == ["broken plan"] and "Wrote docs/loops/" in done.stdout
    assert "the next agent takes over" in done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("unavailable", ["exit 77", A_WEEKS_LIMIT], ids=["refused", "limit"])
def test_an_agent_that_was_passed_over_is_asked_before_a_person_is(project, broken, unavailable):
    second = f"[ $AUTOPILOT_ROLE = vet ] || {{ {unavailable}; }}; echo '{VETTED}'"
    agents = {"scripted": project.scripted, **broken(second, "second")}
    project.settings(agents=agents, roles={"default": list(agents)}, limits={"retries": 0})
    project.plan(pr("a"))
    project.agent("vet", "exit 1")

    project.run()

    assert broken.calls() == ["second vet", "second implement"] and project.merged() == ["a"]


def test_a_hooks_reviewer_hands_over_and_the_report_says_so(project, broken):
    agents = {**broken("exit 1"), "scripted": project.scripted}
    roles = {"default": "scripted", "review": list(agents)}
    hooks = {"before_merge": [{"trigger": "code-reviewer"}]}
    project.settings(agents=agents, roles=roles, hooks=hooks, limits={"retries": 0})
    project.without_gates()
    project.plan(pr("a"))

    report = project.run().stdout

    assert broken.calls() == ["broken review"] and project.merged() == ["a"]
    assert "ran, 0 findings, broken kept failing, so another took over" in report
