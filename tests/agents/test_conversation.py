"""Logs as conversations. logs/ holds what the real CLIs printed for the scripted model server."""

import json
from pathlib import Path

import pytest

from autopilot.agents.conversation import Conversation
from autopilot.core.secrets import Secrets
from autopilot.runs.log_text import LogText
from autopilot.storage.state_paths import user_folder
from tests.support.model_server import Answer, Shell
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

CLIS = ["claude", "codex", "gemini", "opencode", "acp"]


def recorded(name):
    return (Path(__file__).parent / "logs" / f"{name}.txt").read_text()


def read(log, mask=str):
    return Conversation(mask).read(log)


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


def codex_command(command, output=None):
    item = {"id": "1", "type": "command_execution", "command": command}
    ended = {"aggregated_output": output, "status": "completed"}
    if output is None:
        return {"type": "item.started", "item": item}
    return {"type": "item.completed", "item": item | ended}


@pytest.mark.parametrize("cli", CLIS)
def test_commands_edits_the_answer_and_errors_are_told_apart(cli):
    entries, failed = read(recorded(f"{cli}-works")), read(recorded(f"{cli}-fails"))

    assert [(e.text, e.output, e.failure) for e in entries if e.kind == "command"] == [
        ("echo hel''lo; echo wor''ld", "hello\nworld", ""),
        ("echo bro''ken >&2; exit 3", "broken", "" if cli == "gemini" else "exit 3"),
    ]
    edits = [entry for entry in entries if entry.kind == "edit"]
    assert "n.txt" in edits[-1].text
    assert edits[-1].change == ("" if cli == "codex" else "-one\n+two")
    assert [e.text for e in entries if e.kind == "message"] == ["summary: All written"]
    assert not [e for e in entries if e.kind == "text" and '{"' in e.text]
    [error] = [entry for entry in failed if entry.kind == "error"]
    assert "scripted failure" in error.text


@pytest.mark.parametrize("cli", CLIS)
def test_a_log_reads_the_same_when_it_arrives_in_pieces(cli):
    log, conversation, entries = recorded(f"{cli}-works"), Conversation(str), {}
    for start in range(0, len(log), 37):
        entries |= dict.fromkeys(conversation.read(log[start : start + 37], ended=False))
    entries |= dict.fromkeys(conversation.read(""))

    def said(found):
        return [vars(entry) for entry in found if entry.kind != "text"]

    assert said(entries) == said(read(log))


@pytest.mark.parametrize("cli", CLIS)
def test_unknown_and_torn_lines_stay_as_they_are(cli):
    other = 'warning\n\n{"type": "new", "acp": "new"}\n{"type": ["x"]}\n{"type":"assistant","mess'

    assert read(recorded(f"{cli}-works") + other)[-1].text.endswith(other)


def test_a_log_of_no_agent_is_printed_unchanged():
    log = '{"type": "error", "message": "a test prints this"}\n' + "line\n" * 100 + "no end"

    assert LogText(str, full=False).add(log, ended=True) == log


def test_a_secret_that_came_in_pieces_is_masked_and_escapes_are_dropped():
    piece = {"type": "message", "timestamp": "", "role": "assistant", "delta": True}
    log = lines(piece | {"content": "\x1b[2J\ud800 hunter2"}, piece | {"content": "-hunter2"})

    [message] = read(log, Secrets(frozenset({"hunter2-hunter2"})).mask)

    assert message.text == "? " + Secrets(frozenset({"x"})).mask("x")


def test_an_id_that_is_used_again_loses_no_command():
    log = lines(codex_command("first", "1"), codex_command("second"), codex_command("second", "2"))

    assert [(entry.text, entry.output) for entry in read(log)] == [("first", "1"), ("second", "2")]


def test_logs_follows_a_command_and_folds_its_output(project):
    output = "\n".join(f"row {n}" for n in range(50))
    (project.desk / "begun").write_text(lines(codex_command("make")))
    (project.desk / "ended").write_text(lines(codex_command("make", output)))
    project.without_gates()
    project.plan(pr("a"))
    project.agent("implement", 'cat "$DESK/begun"; reach on; await go; cat "$DESK/ended"; usual')
    run = project.start("run", PLAN)
    project.reached("on")

    follower = project.start("logs", PLAN, "-f")
    wait_for(lambda: "$ make\n" in follower.log.with_suffix(".out").read_text())
    project.release("go")
    project.finish(run)

    folded = "$ make\n  | row 0\n  | row 1\n  | … 44 more lines (see --full)\n  | row 46\n"
    assert folded in project.finish(follower).stdout
    assert "  | row 25\n" in project.cli("logs", PLAN, "--full").stdout
    assert lines(codex_command("make", output)) in project.cli("logs", PLAN, "--raw").stdout


@pytest.mark.slow
@pytest.mark.parametrize("cli", ["claude", "codex", "acp"])
async def test_the_installed_clis_still_print_what_was_recorded(cli, model, ask):
    model.on("Begin", Shell("echo $((6 * 7))"), Answer({"summary": "Done"}))

    await ask(model.acp_agent("opencode") if cli == "acp" else model.agent(cli), "Begin")

    [log] = user_folder().rglob("implement-0/log")
    said = [(e.kind, e.text, e.output) for e in read(log.read_text()) if e.kind != "text"]
    assert said == [("command", "echo $((6 * 7))", "42"), ("message", "summary: Done", None)]
