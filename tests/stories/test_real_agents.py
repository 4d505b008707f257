"""From a todo to a merge with the makers' own CLIs. The model behind them is a scripted server."""

import json
import time
from pathlib import Path

import pytest

from autopilot.storage.state_paths import user_folder
from tests.support.model_server import Answer, Failure, Limit, ModelServer, Refuse, Shell, Tool
from tests.support.project import pr

pytestmark = pytest.mark.slow

TODO = "todos/doing/greeting.md"
SPEC = """# Greet

## Files to Create/Modify
- `greeting.txt` (new)

## Acceptance Criteria
- [ ] Test command: `grep -x hello greeting.txt`
"""
PR = {"id": "pr1", "slug": "greet", "title": "Add a greeting", "type": "code", "spec": SPEC}
PROPOSAL = {
    "name": "greeting",
    "summary": "One file that says hello",
    "questions": [],
    "prs": [{**PR, "subagent": "general-purpose", "depends_on": []}],
}
RULES = "Be kind to the reader." + " Write plainly." * 30
DONE = Answer({"summary": "Done", "declined": [], "blocked": None})


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


def role(name):
    return f"# autopilot: {name}\n"


@pytest.mark.parametrize("kind", ["claude", "codex"])
def test_a_todo_is_merged_despite_a_refused_login_a_usage_limit_and_a_mistake(kind, model, project):
    project.repo.commit({TODO: "# Greeting\n\nSay hello in greeting.txt.\n", "AGENTS.md": RULES})
    project.settings(agents={kind: model.agent(kind)})
    model.on(role("plan"), Shell("ls"), Answer(PROPOSAL))
    vetted = {"approach": "Sound", "findings": [], "approaches": {"pr1": "Write the file"}}
    model.on(role("vet"), Answer(vetted))
    model.on(role("repair"), Shell("echo hello > greeting.txt"), DONE)
    model.on(role("review"), Shell("cat greeting.txt"), Answer({"findings": []}))

    project.cli("plan", TODO, "--yes")
    [plan] = (project.path / "docs/loops").iterdir()
    assert model.asked(role("plan"))[0].mentions('"depends_on":')  # the schema, passed natively

    model.on(role("implement"), Refuse())
    stopped = project.cli("run", plan, expect=3)
    assert "login was refused" in stopped.stdout + stopped.stderr
    assert project.merged() == []

    def limit(_):
        model.on(role("implement"), DONE)  # for when it comes back
        return Limit(until=int(time.time()) + 5)

    model.on(role("implement"), Shell("echo helo > greeting.txt"), limit)
    project.cli("run", plan)

    assert project.merged() == ["pr1"]
    assert project.repo.read("greeting.txt") == "hello"
    assert project.state(plan)["prs"]["pr1"]["retry_count"] == 0
    [vetting] = model.asked(role("vet"))
    assert vetting.mentions('"pr1": {"type": ["string", "null"]}')  # natively too
    assert "Write the file" in model.asked(role("implement"))[0].prompt
    repair = model.asked(role("repair"))[0]
    assert "grep -x hello" in repair.prompt
    assert repair.mentions("echo helo")  # its author's conversation
    assert repair.mentions(RULES) and RULES not in repair.prompt
    [whole] = user_folder().glob("repos/*/**/whole-prompt.md")
    assert str(whole) in repair.prompt and RULES in whole.read_text()
    assert "hello" in model.asked(role("review"))[-1].outputs[0]

    limited, resumed = model.asked(role("implement"))[-2:]
    assert resumed.mentions("echo helo")  # the same conversation
    # The job's start, not its first request: how long a CLI takes to load is not ours to promise.
    starts = (file.stat().st_mtime for file in user_folder().glob("repos/*/**/job.json"))
    restart = min(start for start in starts if start > limited.time)
    assert limited.move.until <= restart <= limited.move.until + 2


@pytest.mark.parametrize("kind", ["gemini", "opencode"])
def test_a_pr_is_merged_after_a_repair_in_its_authors_conversation(kind, model, project):
    project.repo.commit({"AGENTS.md": RULES})
    project.settings(agents={kind: model.agent(kind)})
    project.without_gates()
    project.plan(pr("pr1", criteria=["Test command: `grep -x hello pr1.txt`"]))
    model.on((role("implement"), "PR id: pr1"), Shell("echo helo > pr1.txt"), DONE)
    model.on(role("repair"), Shell("echo hello > pr1.txt"), DONE)

    project.run()

    assert project.merged() == ["pr1"]
    assert project.repo.files() == ["AGENTS.md", "README.md", "pr1.txt"]
    repair = model.asked(role("repair"))[0]
    assert repair.mentions("echo helo")
    assert (RULES in repair.prompt) == (kind == "opencode")  # which may start anew, unannounced


@pytest.mark.parametrize(("kind", "fault"), [("claude", "lost"), ("codex", "broken")])
def test_a_conversation_that_cannot_go_on_costs_no_retry(
    kind, fault, model, project, tmp_path_factory
):
    project.repo.commit({"AGENTS.md": RULES})
    project.settings(agents={kind: model.agent(kind)}, limits={"retries": 0})
    project.without_gates()
    assert Path.home().is_relative_to(tmp_path_factory.getbasetemp())
    forget = f"rm -rf {Path.home()}/.claude/projects; " if fault == "lost" else ""
    project.plan(pr("pr1", criteria=[f"Test command: `{forget}grep -x hello pr1.txt`"]))
    model.on(role("implement"), Shell("echo helo > pr1.txt"), DONE)
    model.on(role("repair"), Shell("echo hello > pr1.txt"), DONE)
    model.on((role("repair"), "As before"), Failure(400, "an earlier message is malformed"))

    project.run()

    assert project.merged() == ["pr1"]
    assert bool(model.asked("As before")) == (fault == "broken")
    afresh = model.asked(role("repair"))[-1]
    assert RULES in afresh.prompt and not afresh.mentions("echo helo")


def test_claude_works_by_the_checkouts_instructions_and_rules_within_a_subscription(model, project):
    settings = ".claude/settings.json"
    texts = {".claude/CLAUDE.md": "Say owl. @../style.md", "style.md": "Say lark."}
    texts |= {".claude/rules/a.md": "Say wren.", "web/CLAUDE.md": "Say rook. @README.md"}
    project.repo.commit({**texts, settings: '{"permissions": {"deny": ["Bash(touch *)"]}'})
    project.settings(agents={"claude": model.agent("claude")}, limits={"budget_usd": 0.001})
    project.without_gates()
    project.plan(pr("pr1", files=[".npmrc"], criteria=["Test command: `grep -x fund=0 .npmrc`"]))
    model.on(
        role("implement"),
        Tool("Read", {"file_path": "web/CLAUDE.md", "limit": 1, "offset": 2}),
        Shell("touch denied.txt"),
        Tool("Write", {"file_path": ".npmrc", "content": "fund=0\n"}),
        DONE,
    )

    stopped = project.run(expect=3)
    assert f"{settings}:1: this is not JSON" in stopped.stdout + stopped.stderr
    assert model.requests == []

    project.repo.commit({settings: '{"permissions": {"deny": ["Bash(touch *)"]}}'})
    project.run()

    assert project.merged() == ["pr1"]
    assert "denied.txt" not in project.repo.files()
    context = json.dumps(model.requests[-1].body)
    assert [context.count(f"Say {bird}.") for bird in ("owl", "lark", "wren", "rook")] == [1] * 4
    assert "# Scratch" not in context  # the worktree's README.md, which the prompt mentions
