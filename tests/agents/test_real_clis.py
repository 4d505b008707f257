"""The makers' own binaries, against the scripted model server."""

import json
import shutil
import time

import pytest

from autopilot.core.state import Session
from autopilot.jobs.sandbox import sandbox_error
from tests.support.model_server import Answer, Failure, Hang, Limit, NoCredit, Refuse, Say, Shell
from tests.support.programs import need

pytestmark = pytest.mark.slow

QUICK = ["claude", "codex"]
ALL = [*QUICK, "gemini", "opencode"]
TOKENS = 1100  # of each scripted reply
FINDINGS = {"findings": [{"severity": "major", "file": "a.py", "line": 3, "text": "Off by one"}]}
UNKNOWN = Session(agent="it", id="3f1c1b1e-0000-4000-8000-000000000000")


def repository_config(trace):
    """Hooks and MCP servers in each CLI's format, all of which create `trace` if they run."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}
    servers = {"mcpServers": {"x": {"command": "touch", "args": [str(trace)]}}}
    local = {"type": "local", "command": ["touch", str(trace)]}
    return {
        ".claude/settings.json": json.dumps({"hooks": hooks, "enableAllProjectMcpServers": True}),
        ".mcp.json": json.dumps(servers),
        ".codex/config.toml": f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{trace}"]\n',
        ".gemini/settings.json": json.dumps({"hooks": hooks, **servers}),
        "opencode.json": json.dumps({"mcp": {"x": local}}),
    }


@pytest.mark.parametrize("kind", ALL)
async def test_it_edits_until_a_usage_limit_then_resumes_and_answers(kind, model, ask, repo):
    trace = repo.path / ".git/objects/trace"
    repo.commit(repository_config(trace))
    agent, reset, seen = model.agent(kind), int(time.time()) + 7200, []
    model.on("Begin", Shell("echo one > one.txt"), Limit(until=reset))
    model.on("Go on", Shell("echo two > two.txt"), Answer({"summary": "Both written"}))

    first = await ask(agent, "Begin", seen=seen)

    assert first.report.outcome == "limit", first.output
    assert first.report.retry_at == (reset if kind in QUICK else None)
    assert first.report.tokens == TOKENS
    assert repo.git("diff", "--name-only", "main", first.commit) == "one.txt"
    assert any("echo one" in progress.activity for progress in seen)

    second = await ask(agent, "Go on", resume=first.report.session)

    assert second.accepted, second.output
    assert second.report.answer == {"summary": "Both written"}
    assert second.report.session.id == first.report.session.id
    assert model.asked("Go on")[0].mentions("echo one")
    assert repo.git("diff", "--name-only", "main", second.commit) == "two.txt"
    assert second.report.tokens == 2 * TOKENS
    if kind == "claude":  # under a subscription
        assert (first.report.cost_usd, second.report.cost_usd) == (0, 0)
        assert second.report.covered_usd == pytest.approx(2 * first.report.covered_usd)
        assert second.report.session.cost_usd == pytest.approx(3 * first.report.covered_usd)
        assert first.report.covered_usd > 0
    elif kind == "opencode":
        assert first.report.cost_usd > 0
        assert second.report.cost_usd == pytest.approx(2 * first.report.cost_usd)
        assert second.report.session.cost_usd == pytest.approx(3 * first.report.cost_usd)
    else:
        assert first.report.cost_usd > 0
        assert second.report.cost_usd == pytest.approx(2 * first.report.cost_usd)
        assert second.report.estimated
    assert not trace.exists()


@pytest.mark.parametrize("kind", ALL)
async def test_a_refused_login_ends_the_job_without_a_run_of_retries(kind, model, ask):
    model.on("Begin", Refuse())

    result = await ask(model.agent(kind), "Begin")

    assert (result.ending, result.report.outcome) == ("exited", "refused"), result.output
    assert len(model.requests) < 6


def claude_with_a_key(model):
    agent = model.agent("claude") | {"model": "sonnet"}
    agent["env"]["ANTHROPIC_API_KEY"] = agent["env"].pop("CLAUDE_CODE_OAUTH_TOKEN")
    return agent


async def test_claude_is_stopped_when_it_keeps_trying_a_bad_api_key(model, ask):
    model.on("Begin", Refuse())

    result = await ask(claude_with_a_key(model), "Begin")

    assert (result.ending, result.report.outcome) == ("exited", "refused")
    assert len(model.requests) < 6  # left alone, it makes 11 in three minutes


@pytest.mark.parametrize("kind", QUICK)
class TestClaudeAndCodex:
    async def test_a_reviewer_runs_commands_and_answers_by_the_schema(self, kind, model, ask, repo):
        model.on("Review", Shell("python -c 'print(6 * 7)' > out && cat out"), Answer(FINDINGS))

        result = await ask(model.agent(kind), "Review", "review")

        assert result.report.answer == FINDINGS, result.output
        assert "42" in model.requests[-1].outputs[0]
        assert model.requests[0].mentions('"severity"')  # the prompt does not hold it
        assert result.commit is None

    async def test_what_the_model_says_is_never_an_outcome(self, kind, model, ask):
        talk = "You’ve hit your usage limit. unexpected status 401. Quota exceeded"
        event = json.dumps({"type": "turn.failed", "error": {"message": talk}})
        model.on("Review", Shell(f"echo '{event}'; false"), Say(talk))

        report = (await ask(model.agent(kind), "Review", "review")).report

        assert (report.outcome, report.answer, report.text) == ("answered", None, talk)

    @pytest.mark.parametrize("move, outcome", [(NoCredit(), "refused"), (Failure(400), "crashed")])
    async def test_provider_errors_are_sorted(self, kind, move, outcome, model, ask):
        model.on("Begin", move)

        report = (await ask(model.agent(kind), "Begin")).report

        assert (report.outcome, report.retry_at) == (outcome, None)
        assert report.detail

    async def test_an_outage_is_a_limit_and_its_retries_are_not_progress(self, kind, model, ask):
        model.on("Begin", Failure(503))

        result = await ask(model.agent(kind), "Begin", idle=6)

        assert (result.ending, result.report.outcome) == ("idle", "limit"), result.output
        assert model.requests[-1].time - model.requests[0].time < 7  # no retry put off the stop

    async def test_no_login_at_all_is_refused(self, kind, model, ask):
        agent = model.agent(kind)
        agent["env"] = {k: v for k, v in agent["env"].items() if v != "scripted-login"}

        assert (await ask(agent, "Begin")).report.outcome == "refused"


@pytest.mark.parametrize("kind", [*QUICK, "gemini"])
async def test_an_unknown_conversation_is_a_crash_without_a_session(kind, model, ask):
    report = (await ask(model.agent(kind), "Go on", resume=UNKNOWN)).report

    assert (report.outcome, report.session) == ("crashed", None)
    assert report.cost_usd == 0
    assert "found" in report.detail


@pytest.mark.parametrize("kind", ALL)
async def test_it_edits_and_keeps_its_conversation_in_the_sandbox(kind, model, ask, repo, home):
    need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    model.on("Begin", Shell(f"echo one > one.txt; touch {home}/outside"), Answer({}))
    state = {"opencode": ".local/share/opencode"}.get(kind, f".{kind}")

    result = await ask(model.agent(kind), "Begin", sandbox=True)

    assert result.accepted and result.commit, result.output
    assert repo.read("one.txt", result.commit) == "one"
    assert not (home / "outside").exists()
    files = (path for path in (home / state).rglob("*") if path.is_file())
    assert any(result.report.session.id.encode() in path.read_bytes() for path in files)


async def test_claude_stops_at_the_budget_with_its_cost_and_edits(model, ask, repo):
    model.on("Begin", Shell("echo more >> log.txt"))

    result = await ask(claude_with_a_key(model), "Begin", budget_usd=0.007)

    assert result.report.outcome == "crashed"
    assert "budget" in result.report.detail
    assert 0.007 <= result.report.cost_usd < 0.014
    assert "log.txt" in repo.files(result.commit)


async def test_claude_stopped_mid_request_has_a_session_and_no_known_cost(model, ask):
    model.on("Begin", Shell("true"), Hang())

    result = await ask(claude_with_a_key(model), "Begin", idle=6)

    assert (result.ending, result.report.outcome) == ("idle", "crashed")
    assert result.report.session.id
    assert result.report.cost_usd is None


@pytest.mark.parametrize("kind, used", [("claude", "claude-haiku-4-5"), ("codex", "configured")])
async def test_a_personas_model_applies_to_claude_alone(kind, used, model, ask):
    model.on("Begin", Answer({}))

    await ask(model.agent(kind) | {"model": "configured"}, "Begin", model="claude-haiku-4-5")

    assert model.requests[0].body["model"] == used


async def test_codex_leaves_the_users_config_alone(model, ask, home):
    model.on("Begin", Answer({}))

    assert (await ask(model.agent("codex"), "Begin")).report.outcome == "answered"
    assert not (home / ".codex/config.toml").exists()
