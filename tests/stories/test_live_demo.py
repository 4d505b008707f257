"""`demo --live`, with the real CLIs on the scripted model server, and with scripted agents."""

import json
import re
import shutil
import signal

import pytest
import yaml

from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import shipped
from tests.support.model_server import Answer, ModelServer, Refuse, Shell
from tests.support.programs import need
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

TESTS = Shell("python3 -m unittest")
EDITS = shipped("references/demo/edits")
SPEC = """# Add --top

## Files to Create/Modify
- `tally/**`
- `tests/**`
- `README.md`

## Acceptance Criteria
- [ ] Test command: `python3 -m unittest tests.test_pipe`
"""
PR = {"id": "pr1", "slug": "top", "title": "Add --top", "type": "code", "spec": SPEC}
PROPOSAL = {
    "name": "Top words",
    "summary": "One PR",
    "questions": [],
    "requirements": [{"id": "r1", "text": "--top draws a chart", "check": None}],
    "prs": [{**PR, "subagent": "general-purpose", "depends_on": [], "covers": ["r1"]}],
}
A_TEST = "import unittest\nclass Pipe(unittest.TestCase):\n    def test(self): pass"
ACCEPTED = {"verdicts": [{"id": id, "passed": True, "reason": "Tried"} for id in ("r1", "todo")]}


@pytest.fixture
def model():
    with ModelServer() as server:
        parts = ("pr1/implement", "pr1/repair", "pr2/implement", "pr2/repair", "pr4/implement")
        edit = Shell(" && ".join(f"cp -R '{EDITS / part}/.' ." for part in parts))
        for role, *moves in (
            ("plan", TESTS, Answer(PROPOSAL)),
            ("vet", TESTS, Answer({"approach": "As the spec says", "findings": []})),
            ("implement", edit, TESTS, Answer({"summary": "Done"})),
            ("review", TESTS, Answer({"findings": []})),
            ("judge", Answer(ACCEPTED)),
        ):
            server.on(f"# autopilot: {role}\n", *moves)
        yield server


def table(out):
    """Its rows by role and agent. It is the last thing printed."""
    _, *rows = out[out.rindex("\nRole ") + 1 :].splitlines()
    return {tuple(row[:2]): row[2:] for row in (re.split(r"  +", row) for row in rows)}


def test_real_clis_deliver_the_todo_and_the_table_says_what_each_did(project, model, tmp_path):
    claude = model.agent("claude")
    claude["env"]["ANTHROPIC_API_KEY"] = "scripted-key"
    agents = {"claude": claude, "codex": model.agent("codex")}
    project.settings(agents=agents, roles={"default": "claude", "review": "codex"})
    before, demo = project.repo.git("status", "--short"), Repo(tmp_path / "demo")

    out = project.cli("demo", "--live", demo.path).stdout

    assert "spends money" in out.splitlines()[0] and "1 of 1 requirement met" in out
    assert project.merged(demo) == ["pr1"] and project.repo.git("status", "--short") == before
    rows = table(out)
    abilities = {who: row[:3] for who, row in rows.items() if who[0] != "Total"}
    assert abilities == {
        ("plan", "claude"): ["-", "yes", "yes"],
        ("vet", "claude"): ["-", "yes", "yes"],
        ("implement", "claude"): ["yes", "yes", "yes"],
        ("repair", "claude"): ["-", "-", "-"],
        ("review", "codex"): ["-", "yes", "yes"],
        ("judge", "claude"): ["-", "not seen", "yes"],
    }
    assert float(rows["plan", "claude"][3].removeprefix("$")) > 0
    assert "(estimated)" in " ".join(rows["review", "codex"][3:]) and "unknown" not in out
    assert "judge (claude) was asked to run the tests" in out
    assert "run `python3 -m unittest` once" in model.asked("# autopilot: judge")[0].prompt
    assert "scripted-key" not in out + demo.git("log", "--patch", "--all")
    left = yaml.safe_load((demo.path / "autopilot.yaml").read_text())["limits"]["budget_usd"]
    assert 2 < left < 3  # planning has had its share


def test_a_refused_login_still_ends_with_the_table_and_the_cause(project, model, tmp_path):
    project.settings(agents={"scripted": project.scripted, "mine": model.agent("claude")})
    model.on("# autopilot: plan\n", Refuse())

    out = project.cli("demo", "--live", "--agent", "mine", tmp_path / "demo", expect=3).stdout

    assert table(out)["plan", "mine"][:3] == ["-", "not seen", "no"]
    assert table(out)["implement", "mine"] == ["-", "-", "-", "not called"]
    assert re.search(r"plan \(mine\) did not answer: .*(401|auth)", out) and not project.calls()


def test_an_agent_that_cannot_edit_fails_it_and_the_budget_stops_it(project, tmp_path):
    project.repo.write({"tools/run": f'#!/bin/sh\nexec "{project.desk / "agent"}"\n'})
    (project.path / "tools/run").chmod(0o755)
    project.settings(agents={"mine": {"kind": "command", "argv": ["./tools/run"]}})
    project.agent("plan", f"answer '{json.dumps({**PROPOSAL, 'cost_usd': 0.75})}'")
    project.agent("implement", """python3 -m unittest 2>/dev/null; answer '{"cost_usd": 0.5}'""")

    done = project.cli("demo", "--live", "--budget", "1", tmp_path / "demo", expect=3)

    assert table(done.stdout)["implement", "mine"] == ["no", "yes", "yes", "$0.50"]
    assert "is spent" in done.stdout and len(project.calls("implement")) == 1


def test_each_cell_is_true_in_the_sandbox_and_after_a_hand_over(project, tmp_path):
    need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    (tmp_path / "plan").write_text(json.dumps(PROPOSAL))
    script = f"""python3 -m unittest 2>/dev/null; case $AUTOPILOT_ROLE in
        plan) [ "$AUTOPILOT_TASK" != amend ] && cat "$0" ;;
        vet) echo '{{"approach": "-", "findings": []}}' ;;
        implement) [ $1 = two ] || {{ echo '{A_TEST}' > tests/test_pipe.py; exit 1; }} ;;
        review) echo '{{"findings": "none"}}' ;;
    esac"""
    argv = ["sh", "-c", script, str(tmp_path / "plan")]
    agents = {name: {"kind": "command", "argv": [*argv, name]} for name in ("one", "two")}
    roles = {"default": "two", "implement": ["one", "two"]}
    project.settings(agents=agents, roles=roles, sandbox=True)

    out = project.cli("demo", "--live", tmp_path / "demo", expect=1).stdout

    rows = table(out)
    assert rows["implement", "one"][:3] == ["yes", "yes", "no"]
    assert rows["implement", "two"][:3] == ["no", "yes", "yes"]  # it only got the other's edits
    assert rows["review", "two"][:3] == ["-", "yes", "no"]
    assert "review (two) did not answer: it gave a malformed answer" in out


def test_ctrl_c_in_planning_does_not_hide_the_job(project, tmp_path):
    project.agent("plan", "reach begun; await never")
    demo = project.start("demo", "--live", tmp_path / "demo")
    project.reached("begun")
    demo.send_signal(signal.SIGINT)

    out = project.finish(demo, expect=130).stdout

    assert table(out)["plan", "scripted"][3] == "unknown" and "autopilot report" not in out


def test_in_a_terminal_it_asks_before_it_spends(project, terminal, tmp_path):
    user = terminal("demo", "--live", str(tmp_path / "demo"))
    user.answer("Go on?", "no")

    user.ends(0)
    assert project.calls() == [] and not (tmp_path / "demo").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--agent", "claude"), "Add --live"),
        (
            ("--live", "--agent", "nobody"),
            "there is no agent `nobody`. Use one of scripted, claude",
        ),
        (("--live", "--agent", "gemini"), "npm install -g @google/gemini-cli"),
        (("--live", "--budget", "0"), "no amount to spend"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_made(project, tmp_path, flags, said):
    assert said in project.cli("demo", *flags, tmp_path / "demo", expect=2).stderr
    assert not (tmp_path / "demo").exists()
