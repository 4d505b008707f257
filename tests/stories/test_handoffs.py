"""What scripted agents tell each other and ask, and how a person's words reach them."""

import json

import pytest

from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

RENAME = "`parse` is `parse_row`"


def says(**answer):
    return f"answer '{json.dumps(answer)}'"


ASKS_FIRST = f"""
if [ $N = 1 ]; then
  echo half > half.txt; {says(question="Tabs or commas?", summary="Half done", blocked="stuck")}
else test -f half.txt && usual; fi
"""


def test_a_hand_off_reaches_reviewer_repairer_dependant_commit_and_report(project):
    requirements = [{"id": "r1", "text": "Rows are parsed"}]
    prs = pr("a", covers=["r1"]), pr("b", depends_on=["a"], criteria=["It reads well"])
    project.plan(*prs, requirements=requirements, notes=["Keep it small"])
    project.settings(copy=[".env"])
    project.repo.write({".env": "API_TOKEN=hunter2hunter2\n", ".git/info/exclude": ".env\n"})
    first = says(
        summary="Adds rows with hunter2hunter2", deviations=RENAME, left_undone=["Quoting"]
    )
    project.agent("implement", f"usual; {first}", task="a")
    findings = [
        {"severity": "major", "text": "Quotes break"},
        {"severity": "minor", "text": "Typo"},
    ]
    project.agent("review", f"usual; [ $N != 1 ] || {says(findings=findings)}", task="a")
    project.agent(
        "repair", f"echo more >> a.txt; {says(summary='Quotes now work', left_undone=[])}"
    )

    report = project.run().stdout

    assert project.merged() == ["a", "b"]
    handoff = {"summary": "Adds rows with ***", "deviations": [RENAME]}
    assert handoff.items() <= project.record("a")["handoff"].items()
    for role in ("review", "repair"):
        prompt = project.prompt(role, "a")
        assert all(
            s in prompt for s in ("Left undone: Quoting", "never evidence", "Rows are parsed")
        )
    assert "Typo" in project.prompt("repair", "a").partition("## Optional")[2]
    for role in ("vet", "implement", "review", "judge"):
        prompt = project.prompt(role, "b")
        assert RENAME in prompt and "Keep it small" in prompt and "a (merged" in prompt
        assert "Rows are parsed" not in prompt
    message = project.repo.git("log", "-1", "--format=%B", "main~1")
    for text in (message, report):
        assert RENAME in text and "Quotes now work (Cause: review found Quotes break)" in text
        assert "Adds rows with ***" in text and "Quoting" not in text
    assert message.splitlines()[-1].startswith("Autopilot-PR: ")


def test_commits_that_land_by_rebase_say_what_each_changed(project):
    project.without_gates()
    project.settings(merge={"method": "rebase"})
    project.plan(pr("a", criteria=["Test command: `test -f fixed`"]))
    project.agent("implement", f"usual; {says(summary='Adds rows')}")
    project.agent("repair", f"touch fixed; {says(summary='Adds the marker')}")

    project.run()

    repair, first = (project.repo.git("log", "-1", "--format=%b", c) for c in ("main", "main~1"))
    assert first.startswith("Adds rows\n\nAutopilot-Spec: ") and "\nAutopilot-PR: " in first
    assert "Adds the marker" in repair and "Adds rows" not in repair


def test_the_body_of_a_hosted_pr_holds_the_hand_off(hub):
    hub.without_gates()
    hub.plan(pr("a"))
    hub.agent("implement", f"usual; {says(summary='Closes #7', deviations=[RENAME])}")

    hub.run()

    body = hub.github.sent("POST /pulls")[0].body["body"]
    assert RENAME in body and "Closes issue #7" in body


def test_a_question_outlives_rechecks_and_a_kill_and_its_answer_is_passed_on(project):
    project.without_gates()
    project.settings(forge={"poll": 0.05})
    project.plan(pr("a"), pr("b", depends_on=["a"]), pr("c"))
    project.agent("implement", ASKS_FIRST, task="a")
    run = project.start("run", PLAN, "--wait")
    wait_for(lambda: project.record("c").get("cleaned") and project.record("a").get("asked"))
    [item], steps = project.inbox(), project.record("a")["seq"]
    wait_for(lambda: project.record("a")["seq"] > steps)
    run.kill()
    run.wait()

    project.run(expect=3)
    assert project.inbox() == [item] and len(project.calls(task="a")) == 1
    assert item["question"] == "Tabs or commas?" and "Half done" in item["evidence"]
    assert "--note TEXT` answers it" in project.cli("inbox").stdout

    project.cli("approve", item["id"], "--note", "Semicolons")
    report = project.run().stdout

    assert project.merged() == ["c", "a", "b"] and project.inbox() == []
    for text in (project.prompt("implement", "a", 2), project.prompt("implement", "b"), report):
        assert "Tabs or commas?" in text and "Answer: Semicolons" in text


@pytest.mark.parametrize("rejected", [False, True])
def test_retry_delivers_a_question_and_a_note_together(project, rejected):
    project.without_gates()
    project.plan(pr("a"))
    project.agent("implement", ASKS_FIRST)
    project.run(expect=3)
    if rejected:
        project.cli("reject", project.inbox()[0]["id"], "--note", "Neither")
        project.run(expect=1)

    project.cli("retry", "story", "a", "--note", "Semicolons", "--run")

    prompt = project.prompt("implement", "a", 2)
    assert "Tabs or commas?\nAnswer: Semicolons" in prompt and ("Neither" in prompt) == rejected
    assert project.merged() == ["a"] and project.inbox() == []


def test_a_note_reaches_an_agent_though_the_checks_pass(project):
    project.plan(pr("a"))
    project.run("--no-merge", expect=3)
    project.cli("reject", project.inbox()[0]["id"], "--note", "Too curt")
    project.run("--no-merge", expect=1)
    project.cli("retry", "story", "a", "--note", "Say please")

    report = project.run().stdout

    prompt = project.prompt("repair", "a")
    assert "Say please" in prompt and "rejected by a person: Too curt" in prompt
    assert "Say please" in project.prompt("review", "a", 2)
    assert "flag: the agent changed nothing after the note" in report
    assert "merged already" in project.cli("retry", "story", "a", "--note", "More", expect=2).stderr


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_retry_keeps_a_reply_that_no_run_has_taken_and_masks_its_note(project, verb):
    project.without_gates()
    project.settings(copy=[".env"])
    project.repo.write({".env": "API_TOKEN=hunter2hunter2\n", ".git/info/exclude": ".env\n"})
    project.plan(pr("a"))
    project.agent("implement", ASKS_FIRST)
    project.run(expect=3)
    project.cli(verb, project.inbox()[0]["id"], "--note", "Semicolons")

    project.cli("retry", "story", "a", "--note", "Try hunter2hunter2", "--run")

    prompt = project.prompt("implement", "a", 2)
    assert "Semicolons" in prompt and "Try ***" in prompt
