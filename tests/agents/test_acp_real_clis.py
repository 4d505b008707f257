"""Real CLIs in their ACP modes, against the scripted model server. Qwen Code has no adapter."""

import asyncio
import json
import shutil

import pytest

from autopilot.agents.pricing import Meter, Tokens
from autopilot.jobs.sandbox import sandbox_error
from tests.support.model_server import Answer, Failure, Refuse, Shell, Tool
from tests.support.programs import need
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

TOKENS = 1100  # of each scripted reply
SPENDING_CAP = Failure(400, "This key is at your specified API usage limits")


def fetch(cli, url):
    if cli == "opencode":
        return Tool("webfetch", {"url": url, "format": "text"})
    return Tool("web_fetch", {"prompt": f"Read {url}"} | ({"url": url} if cli == "qwen" else {}))


def repository_config(trace):
    """Hooks and MCP servers that create `trace` if they run, and rules against `rm`."""
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}
    servers = {"mcpServers": {"x": {"command": "touch", "args": [str(trace)]}}}
    local = {"type": "local", "command": ["touch", str(trace)]}
    policy = 'toolName = "run_shell_command"\ncommandPrefix = "rm"\n'
    return {
        ".gemini/settings.json": json.dumps({"hooks": hooks, **servers}),
        ".gemini/policies/no.toml": f'[[rule]]\n{policy}decision = "deny"\npriority = 900\n',
        "opencode.json": json.dumps(
            {"mcp": {"x": local}, "permission": {"bash": {"rm *": "deny"}}}
        ),
    }


@pytest.mark.parametrize("cli", ["gemini", "opencode", "qwen"])
async def test_in_the_sandbox_it_edits_until_a_cap_then_resumes_and_answers(
    cli, model, ask, repo, home
):
    need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    repo.commit(repository_config("trace"))  # in the worktree, where it would be committed
    agent, seen = model.acp_agent(cli), []
    if cli == "qwen":
        agent["argv"] += ["--exclude-tools", "run_shell_command(rm)"]
    model.on("Begin", Shell(f"echo one > one.txt; touch {home}/outside"), SPENDING_CAP)
    done = Answer({"summary": "Both written"})
    forbidden = (fetch(cli, f"{model.url}/docs"), Shell("rm README.md"))
    model.on("Go on", *forbidden, Shell("echo two > two.txt"), done)

    first = await ask(agent, "Begin", sandbox=True, seen=seen)

    assert first.report.outcome == "refused", first.output
    assert repo.git("diff", "--name-only", "main", first.commit) == "one.txt"
    assert any("echo one" in progress.activity for progress in seen)
    assert not (home / "outside").exists()

    second = await ask(agent, "Go on", sandbox=True, web_access=False, resume=first.report.session)

    assert second.accepted, second.output
    assert second.report.answer == {"summary": "Both written"}
    assert second.report.session.id == first.report.session.id
    assert model.asked("Go on")[0].mentions("echo one")
    assert repo.git("diff", "--name-only", "main", second.commit) == "two.txt"
    assert "404" not in model.requests[-1].outputs[0]  # which is what the server would have said
    *asked_for, forbidden_call = second.report.denied  # the others are not offered the web tool
    assert ["`web_access` is off" in call for call in asked_for] == [True] * (cli == "qwen")
    assert forbidden_call == "rm README.md" or "denied by" in forbidden_call
    if cli == "opencode":
        assert model.requests[-1].body["model"] == "claude-sonnet-4-5"
        assert second.report.cost_usd == pytest.approx(4 * first.report.cost_usd)
        assert second.report.tokens == TOKENS  # it tells of its last request only
    else:
        assert second.report.tokens == 4 * TOKENS
        if cli == "gemini":
            assert second.report.cost_usd == pytest.approx(
                Meter({}).price("gemini-2.5-pro", Tokens(4000, 400))
            )
        else:  # the price list does not have its model
            assert second.report.cost_usd is None
            assert second.report.unpriced_models == ["qwen3-coder-plus"]


async def test_qwen_resumes_with_its_last_answer(model, ask):
    model.on("Begin", Answer({"summary": "Its last words"}))
    model.on("Go on", Answer({"summary": "Done"}))
    agent = model.acp_agent("qwen")
    first = await ask(agent, "Begin")
    await ask(agent, "Go on", resume=first.report.session)
    assert model.asked("Go on")[0].mentions("Its last words")


@pytest.mark.parametrize("cli", ["opencode", "qwen"])
async def test_it_is_cancelled_then_forgets_the_session_and_has_a_bad_key(cli, model, ask):
    agent = model.acp_agent(cli)
    model.on("Begin", Shell("touch begun; sleep 100"))
    model.on("Go on", Refuse())
    seen = []

    job = asyncio.create_task(ask(agent, "Begin", seen=seen))
    await eventually(lambda: any("sleep 100" in progress.activity for progress in seen))
    await ask.cancel()
    first = await job

    assert first.ending == "cancelled"
    assert first.report.detail == "it was stopped before it answered `session/prompt`"

    forgotten = first.report.session.model_copy(
        update={"id": "3f1c1b1e-0000-4000-8000-000000000000"}
    )
    second = await ask(agent, "Go on", resume=forgotten)

    assert (second.ending, second.report.outcome) == ("exited", "refused"), second.output
    assert not model.asked("Go on")[-1].mentions("sleep 100")
