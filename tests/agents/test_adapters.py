"""What is too slow or too rare to get from the real binaries. The events here are written out."""

import json
import re

import pytest

from autopilot.agents import schemas
from autopilot.agents.claude.adapter import ClaudeAdapter
from autopilot.agents.codex.adapter import CodexAdapter
from autopilot.agents.registry import AdapterRegistry
from autopilot.agents.strict_schema import strict_schema
from autopilot.core.settings import Settings
from autopilot.core.state import Session
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.job import AgentCall
from tests.support.model_api_openai import OpenAi

CLIS = ["claude", "codex", "gemini", "opencode"]


class Cli:
    def __init__(self, root, kind, *flags, **call):
        self.checkout, self.worktree, self.folder = root / "checkout", root / "tree", root / "job"
        settings = Settings(agents={"it": {"kind": kind, "argv": ["true", *flags]}})
        self.harness = AdapterRegistry(settings, self.checkout)
        self.call = AgentCall(agent="it", role="review", task="", prompt="", request={}, **call)

    def argv(self):
        return self.harness.launch(self.call, self.worktree, self.folder).argv

    def hear(self, *events):
        transcript = self.harness.transcript(self.call, self.folder)
        for event in events:
            transcript.feed(json.dumps(event))
        return transcript


@pytest.mark.parametrize("kind", CLIS)
def test_exiting_cleanly_without_a_result_is_a_crash(kind, tmp_path):
    kinds = ("assistant", "result", "item.completed", "tool_use", "step_finish", "error")
    odd = [{"type": name, "message": 1, "part": [], "item": None} for name in kinds]

    report = Cli(tmp_path, kind).hear([], "text", {}, *odd).report(0, "")

    assert (report.outcome, report.answer, report.cost_usd) == ("crashed", None, None)


@pytest.mark.parametrize("kind", CLIS)
def test_a_job_stopped_before_its_first_event_keeps_its_conversation(kind, tmp_path):
    session = Session(agent="it", id="earlier")

    assert Cli(tmp_path, kind, resume=session).hear().report(None, "").session == session


def test_the_users_flag_replaces_ours(tmp_path):
    argv = Cli(tmp_path, "codex", "-s", "read-only").argv()

    assert "--sandbox" not in argv
    assert argv[-3:] == ("-s", "read-only", "-")


def test_only_claudes_own_result_is_its_final_line():
    assert re.search(ClaudeAdapter.FINAL, '{"duration_api_ms":74,"is_error":false,"type":"result"}')
    assert re.search(ClaudeAdapter.FINAL, '{"type":"result","subtype":"error_during_execution"}')
    assert not re.search(ClaudeAdapter.FINAL, '{"type":"assistant","input":{"type":"result"}}')


def test_codex_is_not_left_waiting_for_the_network(tmp_path):
    waiting = {
        "type": "error",
        "message": "Reconnecting... waiting for network (Connection failed)",
    }
    progress = {"type": "item.started", "item": {"type": "command_execution"}}
    cli = Cli(tmp_path, "codex")

    assert not cli.hear(waiting, waiting, progress, waiting).hopeless
    assert cli.hear(waiting, waiting, waiting).hopeless
    assert cli.hear(waiting).report(None, "").outcome == "limit"
    assert re.search(CodexAdapter.NOISE, json.dumps(waiting, separators=(",", ":")))


@pytest.mark.parametrize(
    "code, message, outcome",
    [
        (503 % 256, "[API Error: Unavailable]", "limit"),
        (402 % 256, "[API Error: Payment required]", "refused"),
        (400 % 256, "[API Error: API key not valid. Please pass a valid API key.]", "refused"),
        (400 % 256, "[API Error: The input is too long]", "crashed"),
    ],
)
def test_geminis_exit_status_is_the_providers(code, message, outcome, tmp_path):
    result = {"type": "result", "status": "error", "error": {"message": message}}

    assert Cli(tmp_path, "gemini").hear(result).report(code, "").outcome == outcome


def test_opencode_without_a_price_has_an_unknown_cost(tmp_path):
    step = {"type": "step_finish", "part": {"reason": "stop", "cost": 0, "tokens": {"input": 9}}}

    report = Cli(tmp_path, "opencode").hear(step).report(0, "")

    assert (report.outcome, report.cost_usd, report.tokens) == ("answered", None, 9)


@pytest.mark.parametrize(
    "error, outcome, hopeless",
    [
        ("Overloaded", "limit", False),
        ("The usage limit has been reached", "limit", True),
        ("You exceeded your current quota, please check your billing details", "refused", True),
    ],
)
def test_opencodes_log_tells_what_it_is_silently_retrying(error, outcome, hopeless, tmp_path):
    transcript = Cli(tmp_path, "opencode").hear()

    transcript.feed(
        'timestamp=0 level=ERROR run=1 message="stream error" providerID=p session.id=ses_1 '
        f'small=false agent=build mode=primary error.error="AI_APICallError: {error}"'
    )

    assert (transcript.report(None, "").outcome, transcript.hopeless) == (outcome, hopeless)


def test_opencode_resumes_only_in_the_worktree_where_it_began(tmp_path):
    def resumes(worktree):
        session = Session(agent="it", id="ses_1", worktree=str(worktree))
        return "ses_1" in Cli(tmp_path, "opencode", resume=session).argv()

    assert resumes(tmp_path / "tree")
    assert not resumes(tmp_path / "another")


@pytest.mark.parametrize("file", [".opencode/plugin/a.ts", "opencode.jsonc"])
def test_opencode_does_not_start_on_a_plugin_that_the_user_does_not_have(file, tmp_path):
    cli = Cli(tmp_path, "opencode")

    def add(root):
        (root / file).parent.mkdir(parents=True)
        (root / file).write_text('{"plugin": ["./a.js"]}')

    add(cli.worktree)
    with pytest.raises(Unstartable, match=file):
        cli.argv()

    add(cli.checkout)
    assert cli.argv()


@pytest.mark.parametrize(
    "form", [schemas.WorkAnswer, schemas.Review, schemas.Vetting, schemas.Judgement]
)
def test_every_answer_has_a_strict_form(form):
    schema = form.model_json_schema()

    assert OpenAi.not_strict(schema)
    assert not OpenAi.not_strict(strict_schema(schema))
    assert strict_schema(schema)["required"] == list(form.model_fields)


def test_a_property_may_be_named_like_a_keyword():
    properties = {"default": {"type": "string", "default": ""}, "title": {"type": "string"}}

    strict = strict_schema({"type": "object", "properties": properties})

    assert strict["properties"] == {"default": {"type": "string"}, "title": {"type": "string"}}


@pytest.mark.parametrize("free", [{}, {"type": "object"}, {"type": "array"}, True])
def test_a_schema_that_allows_anything_has_no_strict_form(free):
    assert strict_schema({"type": "object", "properties": {"value": free}}) is None
