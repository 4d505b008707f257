"""Triggers, through the real CLI with a scripted agent."""

import json

from autopilot.storage.state_paths import LESSONS
from tests.playbooks.books import FILE, book, task
from tests.support.project import PLAN, pr
from tests.support.spending import spending

LATER = "docs/loops/2026-01-02_later"


def test_what_recurs_becomes_a_lesson_only_once_approved_and_later_agents_read_it(project):
    after = [{"trigger": "self-improving-agent"}, {"trigger": "session-logger", "context": "Night"}]
    project.settings(vetting=False, hooks={"after_complete": after})
    project.plan(pr("a"), pr("b"))
    project.agent("implement", "usual; echo TRANSCRIPT")
    common = ["Public functions lack docstrings", "Tabs are used for indenting"]
    for id, own in (("a", "The name is vague"), ("b", "A comment is stale")):
        findings = [{"severity": "minor", "text": text} for text in (*common, own)]
        project.agent("review", f"answer '{json.dumps({'findings': findings})}'", task=id)

    project.run()

    log = (project.path / PLAN / "session-log.md").read_text()
    assert "2 of 2 merged" in log
    assert "Night" in log
    assert "TRANSCRIPT" not in log
    docstrings, tabs = project.inbox()
    assert docstrings["evidence"].count(common[0]) == 2
    assert not (project.path / LESSONS).exists()

    project.cli("approve", docstrings["id"], "--note", "Give every function a docstring")
    project.cli("reject", tabs["id"])

    assert (project.path / LESSONS).read_text().endswith("\n\n- Give every function a docstring\n")
    project.plan(pr("c"), folder=LATER)
    project.agent("review", f"finding minor '{common[1]}'")
    assert "there is no lesson" in project.cli("run", LATER).stdout
    assert "Give every function a docstring" in project.prompt("implement", "c")
    assert "Tabs" not in project.prompt("implement", "c")


def test_the_code_reviewer_guards_a_merge_and_reads_the_whole_plan_at_its_end(project, recorder):
    reviewer = {"trigger": "code-reviewer", "context": "Mind the locks"}
    never = [recorder.hook(condition="full_moon"), {"trigger": "deploy-to-mars"}]
    project.settings(hooks={"before_merge": [reviewer], "after_complete": [reviewer, *never]})
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent(
        "review", "case $N in 1) echo nonsense;; 2) finding major Racy;; *) usual; esac", "b"
    )
    project.agent("review", """answer '{"findings": [], "cost_usd": 0.25}'""", task="hooks")

    blocked = project.run(expect=1)

    assert project.merged() == ["a"]
    assert "Racy" in project.record("b")["error"]
    assert "deploy-to-mars" in blocked.stderr

    report = project.cli("retry", PLAN, "b", "--run").stdout
    assert "a.txt\nb.txt" in project.prompt("review", "hooks")
    assert "Mind the locks" in project.prompt("review", "hooks")
    assert "after_complete code-reviewer: ran, 0 findings, $0.25" in report
    assert "2 of 2 merged, $0.25 + unknown" in report
    assert "before_merge a code-reviewer: ran, 0 findings, cost unknown" in report
    assert json.loads(project.cli("status", PLAN, "--json").stdout)["cost_usd"] == 0.25
    assert "deploy-to-mars: pending" in report
    assert "skipped, the condition 'full_moon' is unknown" in report
    assert recorder.events() == []


def test_a_skill_is_run_with_the_context_and_its_own_hooks_follow_until_they_loop(project):
    skills = {
        "draft": "hooks: {after_complete: [{trigger: polish}]}",
        "polish": "metadata: {hooks: {after_complete: [{skill: draft}]}}",
    }
    for name, hooks in skills.items():
        text = f"---\nname: {name}\n{hooks}\n---\nHow to {name} it.\n"
        project.repo.write({f"skills/{name}/SKILL.md": text})
    project.without_gates()
    project.plan(pr("a"), hooks={"after_complete": [{"trigger": "draft", "context": "Be brief"}]})

    said = project.run().stdout

    assert project.calls("task") == [("task", "draft"), ("task", "polish")]
    assert "How to draft it." in project.prompt("task", "draft")
    assert "Be brief" in project.prompt("task", "draft")
    assert "the cycle draft → polish → draft was cut" in said
    assert "✓ after_complete draft" in said


def test_a_playbook_before_a_merge_checks_the_tree_that_would_land(project):
    project.without_gates()
    project.repo.write({FILE: book(task("audit", checks=[{"type": "command", "run": "! ls a.*"}]))})
    project.plan(pr("a"), hooks={"before_merge": [{"trigger": "chore"}]})
    project.agent("task", "true")

    project.run(expect=1)

    assert project.merged() == []
    assert "audit: `! ls a.*` failed with exit status 1" in project.record("a")["error"]
    assert spending(project)["unpriced_jobs"] == len(project.calls())  # the playbook's too
