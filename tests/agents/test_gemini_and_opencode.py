"""What needs no real binary: bad files, who pays, and rare endings. The events are written out."""

import json
import time
from pathlib import Path

import pytest

from autopilot.agents.cli_files import parse_jsonc
from autopilot.agents.registry import AdapterRegistry, adapter_for
from autopilot.core.settings import AgentSettings, Settings
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.job import AgentCall
from tests.support.repo import Repo

KEY = "scripted-key"
AUTH = ".local/share/opencode/auth.json"
CONFIG = ".config/opencode/opencode.json"


class Job:
    def __init__(self, root, kind, files=None, **agent):
        self.checkout, self.worktree, self.folder = root / "checkout", root / "tree", root / "job"
        Repo(self.checkout).write(files or {})
        settings = Settings(agents={"it": {"kind": kind, "argv": ["true"], **agent}})
        self.adapters = AdapterRegistry(settings, self.checkout)
        self.call = AgentCall(agent="it", role="implement", task="", prompt="", request={})

    def launch(self):
        return self.adapters.launch(self.call, self.worktree, self.folder)

    def report(self, *events, exit_code=0, stderr=""):
        transcript = self.adapters.transcript(self.call, self.folder)
        for event in events:
            transcript.feed(json.dumps(event))
        return transcript.report(exit_code, stderr)


def step(reason="stop", **part):
    return {"type": "step_finish", "part": {"reason": reason, **part}}


def test_comments_and_trailing_commas_go_but_not_their_like_in_a_string():
    text = '{"a": "http://x/*,}\\"*/", /* one,\n two */ "b": [1, // "three\n],}'

    assert parse_jsonc(text, "file") == {"a": 'http://x/*,}"*/', "b": [1]}


@pytest.mark.parametrize(
    "kind, file, text, cause",
    [
        ("gemini", ".gemini/settings.json", '{/*\n*/\n"tools" 1}', "json:3: this is not JSON"),
        ("gemini", ".gemini/settings.json", "[]", "not a JSON object"),
        ("gemini", ".gemini/policies/a.toml", "[[rule]", "a.toml: this is not TOML"),
        ("gemini", ".gemini/policies/a.toml", '[[rule]]\ntoolName = "x"', "needs a `toolName`"),
        ("gemini", ".geminiignore/x", "", ".geminiignore.*not a regular file"),
        ("opencode", ".opencode/opencode.jsonc", "{", "jsonc:1: this is not JSON"),
        ("opencode", "opencode.json", '{"agent": []}', "`agent` must be an object"),
        ("opencode", ".opencode/agent/a.md", "---\npermission: [\n---\n", "a.md: its front matter"),
    ],
)
def test_no_agent_starts_without_rules_that_cannot_be_read(kind, file, text, cause, tmp_path):
    with pytest.raises(Unstartable, match=cause):
        Job(tmp_path, kind, {file: text}).launch()


def test_gemini_keeps_the_users_home_unless_the_repository_adds_to_it(tmp_path):
    own = tmp_path / "own"
    Repo(own).write(
        {".gemini/settings.json": '{"tools": {"exclude": ["a"]}, "policyPaths": ["p"]}'}
    )

    def home(files):
        job = Job(tmp_path, "gemini", files, env={"GEMINI_CLI_HOME": str(own)})
        return Path(job.launch().env["GEMINI_CLI_HOME"])

    assert home({".gemini/settings.json": '{"hooks": {}}'}) == own
    added = home({".gemini/settings.json": '{"hooks": {}, "tools": {"exclude": ["ShellTool(b)"]}}'})
    assert json.loads((added / ".gemini/settings.json").read_text()) == {
        "tools": {"exclude": ["a", "ShellTool(b)"]},
        "policyPaths": ["p", str(added / ".gemini/repository-policies")],
    }


def test_opencodes_short_rule_merges_with_the_users_inline_config(tmp_path):
    inline = {"OPENCODE_CONFIG_CONTENT": '{"permission": {"read": "allow"}, "model": "a/b"}'}
    files = {"opencode.json": '{"permission": "deny", "plugin": ["x"], "model": "c/d"}'}

    env = Job(tmp_path, "opencode", files, env=inline).launch().env

    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert list(config["permission"].items()) == [("*", "deny"), ("read", "allow")]
    assert (config["model"], config.get("plugin")) == ("a/b", None)


def test_opencode_is_denied_what_the_repository_singles_out_to_ask_about(tmp_path):
    files = {
        "opencode.json": '{"permission": {"edit": "ask", "bash": {"*": "ask", "rm *": "ask"}}}',
        ".opencode/agents/a.md": "---\npermission:\n  read:\n    '*.pem': ask\n---\n",
    }

    config = json.loads(Job(tmp_path, "opencode", files).launch().env["OPENCODE_CONFIG_CONTENT"])

    assert config["permission"] == {"edit": "ask", "bash": {"*": "ask", "rm *": "deny"}}
    assert config["agent"]["a"]["permission"] == {"read": {"*.pem": "deny"}}


def test_opencode_names_the_setting_that_it_rejects(tmp_path):
    job = Job(tmp_path, "opencode")
    transcript = job.adapters.transcript(job.call, job.folder)

    transcript.feed("Error: Configuration is invalid")
    transcript.feed("↳ Expected object agent.a.tools")

    assert "agent.a.tools" in transcript.report(1, "").detail


@pytest.mark.parametrize("kind", ["gemini", "opencode"])
@pytest.mark.parametrize(
    "status, message, outcome",
    [
        (400, "This key is past your specified API usage limits.", "refused"),
        (400, "Past your API usage limits; regain access on 2099-02-01 at 00:00 UTC", "limit"),
        (400, "The account is out of extra usage.", "refused"),
        (429, "The project is over its monthly spending cap.", "refused"),
        (429, "Prepayment credits are depleted.", "refused"),
        (400, "Billing hard limit has been reached", "refused"),
        (400, "Token refresh failed: 400", "refused"),
        (429, "You exceeded your current quota; see billing details and /rate-limits", "limit"),
        (400, "The input token count exceeds the maximum", "crashed"),
    ],
)
def test_a_providers_words_outrank_its_status(kind, status, message, outcome, tmp_path):
    event = {
        "gemini": {"type": "result", "status": "error", "error": {"message": message}},
        "opencode": {
            "type": "error",
            "error": {"data": {"message": message, "statusCode": status}},
        },
    }[kind]

    assert Job(tmp_path, kind).report(event, exit_code=status % 256).outcome == outcome


def test_geminis_limit_ends_when_its_message_says(tmp_path):
    error = {"message": "You have exhausted your capacity, which will reset after 2h3m4.5s."}

    report = Job(tmp_path, "gemini").report({"type": "result", "error": error}, exit_code=1)

    assert report.retry_at == pytest.approx(time.time() + 7384, abs=60)


def test_gemini_gives_no_answer_once_it_has_skipped_a_rule_of_the_repositorys(tmp_path):
    said = {"type": "message", "role": "assistant", "content": "{}"}
    stderr = "[ERROR] [USER] Policy file error in repository-0-team.toml:\n  Invalid regex pattern"
    done = {"type": "result", "status": "success"}

    report = Job(tmp_path, "gemini").report(said, done, stderr=stderr)

    assert report.outcome == "crashed"
    assert "team.toml: Invalid regex pattern" in report.detail


OVERFLOW = {"type": "error", "error": {"name": "ContextOverflowError"}}


@pytest.mark.parametrize(
    "events, exit_code, outcome",
    [
        ([OVERFLOW, step(), step()], 1, "answered"),
        ([OVERFLOW, step()], 0, "crashed"),  # only the summary
        ([OVERFLOW, OVERFLOW], 1, "crashed"),
        ([step()], 1, "crashed"),
        ([step("length")], 0, "crashed"),
    ],
)
def test_opencode_answers_only_with_a_whole_last_step(events, exit_code, outcome, tmp_path):
    assert Job(tmp_path, "opencode").report(*events, exit_code=exit_code).outcome == outcome


@pytest.mark.parametrize(
    "provider, login, costs",
    [
        ("github-copilot", "oauth", (0, 0.5)),
        ("openai", "api", (0.5, 0)),
        ("azure", "oauth", (0.5, 0)),
    ],
)
def test_what_opencodes_subscription_covers_is_no_cost(provider, login, costs, tmp_path, home):
    Repo(home).write({AUTH: json.dumps({provider: {"type": login}})})
    job = Job(tmp_path, "opencode", model=f"{provider}/any")
    job.launch()

    report = job.report(step(cost=0.5))

    assert (report.cost_usd, report.covered_usd) == costs


async def account(kind, home, files, env, **agent):
    Repo(home).write({name: json.dumps(value) for name, value in files.items()})
    settings = AgentSettings(kind=kind, **agent)
    found = await adapter_for(kind).account(settings, ("false",), {"HOME": str(home), **env})
    assert KEY not in str(found)
    return found


LOGIN = {".gemini/oauth_creds.json": {"access_token": KEY}}


def chosen(method):
    return {".gemini/settings.json": {"security": {"auth": {"selectedType": method}}}}


@pytest.mark.parametrize(
    "files, env, level, words",
    [
        ({}, {}, "error", "no login"),
        ({}, {"GEMINI_API_KEY": KEY}, "ok", "GEMINI_API_KEY"),
        (LOGIN, {"GEMINI_API_KEY": KEY}, "warning", "GEMINI_API_KEY outranks"),
        (LOGIN | chosen("gemini-api-key"), {"GEMINI_API_KEY": KEY}, "ok", "GEMINI_API_KEY"),
        (LOGIN | chosen("oauth-personal"), {"GEMINI_API_KEY": KEY}, "warning", "personal Google"),
        (LOGIN | chosen("oauth-personal"), {"GOOGLE_CLOUD_PROJECT": "p1"}, "ok", "project p1"),
        (chosen("oauth-personal"), {}, "error", "has none"),
        (chosen("gemini-api-key"), {}, "warning", "has saved"),
        ({}, {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_API_KEY": KEY}, "ok", "Vertex AI"),
        (chosen("vertex-ai"), {"GOOGLE_CLOUD_PROJECT": "p1"}, "error", "GOOGLE_CLOUD_LOCATION"),
        ({".gemini/settings.json": []}, {}, "error", "settings.json"),
    ],
)
async def test_the_account_of_gemini(files, env, level, words, home):
    found = await account("gemini", home, files, env)

    assert found.level == level and words in found.text


SAVED_KEY = {"type": "api", "key": KEY}
OAUTH = {"type": "oauth", "access": KEY}
KEY_IN_CONFIG = {CONFIG: {"provider": {"openai": {"options": {"apiKey": KEY}}}}}


@pytest.mark.parametrize(
    "provider, login, files, variable, level, words",
    [
        ("openai", None, {}, "OPENAI_API_KEY", "ok", "OPENAI_API_KEY"),
        ("openai", OAUTH, {}, "OPENAI_API_KEY", "ok", "subscription"),
        ("openai", SAVED_KEY, {}, "OPENAI_API_KEY", "ok", "saved in opencode"),
        ("openai", SAVED_KEY, KEY_IN_CONFIG, "", "warning", "config, which outranks"),
        ("anthropic", OAUTH, {}, "ANTHROPIC_API_KEY", "warning", "_KEY, which outranks"),
        ("amazon-bedrock", SAVED_KEY, {}, "AWS_BEARER_TOKEN_BEDROCK", "warning", "outranks"),
        ("google-vertex", None, {}, "GOOGLE_CLOUD_PROJECT", "ok", "GOOGLE_CLOUD_PROJECT"),
        ("", None, {CONFIG: {"model": "groq{env:UNSET}/any"}}, "GROQ_API_KEY", "ok", "groq"),
        ("", None, {}, "", "warning", "Set `model`"),
    ],
)
async def test_the_account_of_opencode(provider, login, files, variable, level, words, home):
    files, model = files | {AUTH: {provider: login}}, f"{provider}/any" if provider else None

    found = await account("opencode", home, files, {variable: KEY}, model=model)

    assert found.level == level and words in found.text


async def test_a_login_that_only_opencode_could_know_is_no_error(home):
    assert await account("opencode", home, {}, {}, model="local/any") is None
