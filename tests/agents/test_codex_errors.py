"""How the real Codex ends on each of the provider's errors, and which account it bills."""

import base64
import json
import os
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from autopilot.agents.codex.adapter import CodexAdapter
from autopilot.agents.codex.errors import classify, reset_time, too_long
from autopilot.core.settings import AgentSettings
from tests.support.model_api_openai import OpenAi, full_window, http_error, stream_error
from tests.support.model_server import Limit, Raw, Refuse, Shell

slow = pytest.mark.slow

NEXT_WEEK = int(time.time()) // 60 * 60 + 6 * 86400 + 30
CAPPED = {"x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached"}


def impatient(model):
    agent = model.agent("codex")
    for kind in ("request", "stream"):
        agent["argv"] += ["-c", f"model_providers.scripted.{kind}_max_retries=0"]
    return agent


@slow
@pytest.mark.parametrize(
    "move, outcome, reset",
    [
        (
            http_error(429, CAPPED | full_window(NEXT_WEEK), type="usage_limit_reached"),
            "refused",
            None,
        ),
        (http_error(400, code="billing_hard_limit_reached"), "refused", None),
        (Raw(403, {}, "You are blocked, says Cloudflare"), "refused", None),
        (stream_error("flex_unavailable"), "limit", None),
        (http_error(429, type="usage_limit_reached", resets_at=NEXT_WEEK), "limit", NEXT_WEEK + 30),
    ],
    ids=["spend cap", "billing limit", "region", "capacity", "limit without headers"],
)
async def test_a_usage_error_is_no_crash(move, outcome, reset, model, ask):
    model.on("Begin", move)

    report = (await ask(impatient(model), "Begin")).report

    assert (report.outcome, report.retry_at) == (outcome, reset), report.detail
    assert report.session


@slow
async def test_an_outage_does_not_take_the_reset_of_a_full_window(model, ask):
    status, headers, text = OpenAi.respond(Shell("true"), {})
    on_credits = Raw(status, headers | full_window(NEXT_WEEK), text)
    model.on("Begin", on_credits, http_error(503))

    report = (await ask(impatient(model), "Begin")).report

    assert (report.outcome, report.retry_at) == ("limit", None)


@slow
@pytest.mark.parametrize(
    "overflow",
    [stream_error("context_length_exceeded"), stream_error("bad", "Over the context window")],
    ids=["recognised", "worded as an outage"],
)
async def test_a_conversation_that_is_too_long_is_not_resumed_again(overflow, model, ask):
    model.on("Begin", Limit(until=NEXT_WEEK))
    model.on("Go on", overflow)
    first = (await ask(impatient(model), "Begin")).report

    second = (await ask(impatient(model), "Go on", resume=first.session)).report

    assert (second.outcome, second.session) == ("crashed", None), second.detail


def log_in(home, expires):
    claims = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "scripted"}
    payload = json.dumps({"exp": int(expires), "https://api.openai.com/auth": claims})
    token = f"e30.{base64.urlsafe_b64encode(payload.encode()).decode().rstrip('=')}.x"
    tokens = dict.fromkeys(("id_token", "access_token", "refresh_token"), token)
    login = {"tokens": tokens | {"account_id": "scripted"}, "last_refresh": "2026-01-01T00:00:00Z"}
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/auth.json").write_text(json.dumps(login))


@pytest.fixture
def token_server():
    """It answers each refresh with its `reply`, a status and an error code."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(server.reply[0])
            self.end_headers()
            self.wfile.write(json.dumps({"error": {"code": server.reply[1]}}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def on_the_login(model):
    """The scripted server stands in for OpenAI, so Codex sends it the stored login."""
    agent = model.agent("codex")
    provider = f'name="x",base_url="{model.url}/v1",requires_openai_auth=true,stream_max_retries=0'
    agent["argv"] += ["-c", "model_provider=login", "-c", f"model_providers.login={{{provider}}}"]
    agent["argv"] += ["-c", f'chatgpt_base_url="{model.url}"']
    return agent


@slow
@pytest.mark.parametrize(
    "status, code, outcome",
    [
        (401, "refresh_token_expired", "refused"),
        (401, "refresh_token_reused", "refused"),
        (401, "refresh_token_invalidated", "refused"),
        (400, "malformed", "refused"),
        (503, "down", "limit"),
    ],
)
async def test_a_login_that_cannot_be_renewed(
    status, code, outcome, model, ask, home, token_server
):
    log_in(home, expires=time.time() - 60)
    token_server.reply, agent = (status, code), on_the_login(model)
    agent["env"]["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = (
        f"http://127.0.0.1:{token_server.server_port}"
    )
    model.on("Begin", Refuse())

    report = (await ask(agent, "Begin")).report

    assert report.outcome == outcome
    assert "refresh" in report.detail


async def account(agent, **env):
    settings = AgentSettings(**agent)
    return await CodexAdapter.account(settings, settings.argv[:1], os.environ | settings.env | env)


@slow
async def test_the_account_that_would_be_billed(model, home):
    agent, key = on_the_login(model), "sk-scripted-0123456789-ending"

    async def told(**env):
        found = await account(agent, **env)
        assert "sk-" not in found.text and "nding" not in found.text
        return f"{found.level}: {found.text}"

    assert (await told()).startswith("error: Codex is not logged in. Run `codex login`")
    assert "does not use OPENAI_API_KEY" in await told(OPENAI_API_KEY=key)
    assert await told(CODEX_API_KEY=key) == "ok: the account of CODEX_API_KEY"
    log_in(home, expires=time.time() + 86400)
    assert await told(OPENAI_API_KEY=key) == "ok: your ChatGPT plan (plus)"
    outranked = await told(CODEX_API_KEY=key)
    assert outranked.startswith("warning: the account of CODEX_API_KEY, not your ChatGPT plan")
    (home / ".codex/auth.json").write_text(json.dumps({"OPENAI_API_KEY": key}))
    assert await told() == "ok: the API key that Codex has stored"
    (home / ".codex/auth.json").write_text("{")
    assert (await told()).startswith("error: Codex cannot read")
    assert not model.requests


async def test_another_providers_account_comes_from_the_selected_profile(home, repo):
    config = 'model_provider = "azure"\nmodel_providers.azure.env_key = "AZURE_KEY"'
    repo.write({home / ".codex/work.config.toml": config})
    agent = {"kind": "codex", "argv": ["false", "--profile", "work"]}

    assert (await account(agent, AZURE_KEY="k")).text == "provider `azure`, by the key in AZURE_KEY"
    assert (await account(agent)).level == "error"
    assert await account({"kind": "codex", "argv": ["false"]}) is None


@pytest.mark.parametrize(
    "message, outcome, fresh_start",
    [
        ("Your workspace is out of credits.", "refused", False),
        ("You hit the spend cap of your workspace.", "refused", False),
        ("Past your API usage limits; regain access on 2099-02-01 at 00:00 UTC", "limit", False),
        ("shared rollout token budget exhausted", "refused", True),
        ("You’ve hit your usage limit. Never run out of credits", "limit", False),
        ("Error while reading the server response: reset", "limit", False),
        ("Failed to refresh token: error sending request", "limit", False),
        ("rate limit exceeded: Request too large for this model", "crashed", True),
        ("unexpected status 413 Payload Too Large", "crashed", True),
        ("stream disconnected before completion: Incomplete response returned", "crashed", False),
    ],
)
def test_rarer_messages(message, outcome, fresh_start):
    assert (classify(message).outcome, too_long(message)) == (outcome, fresh_start)


@pytest.mark.parametrize("stated, minute", [("12:05 AM", (0, 6)), ("12:59 PM", (13, 0))])
def test_a_stated_time_without_a_date_is_on_the_day_of_the_error(stated, minute):
    message, when = f"You’ve hit your usage limit. Try again at {stated}.", datetime(2026, 3, 4)

    assert reset_time(message, [], when.timestamp()) == datetime(2026, 3, 4, *minute).timestamp()
