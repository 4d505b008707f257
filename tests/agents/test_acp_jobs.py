"""A scripted ACP agent in a real job: under the supervisor, and in the sandbox."""

import asyncio
import shutil

import pytest

from autopilot.agents.accounts import billed_accounts
from autopilot.agents.executable import program_name
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.settings import AgentSettings, Settings
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.job import AgentCall
from autopilot.jobs.sandbox import sandbox_error
from tests.support.acp_agent import WAIT, ScriptedAgent, end, say, shell, tool, update
from tests.support.programs import need
from tests.support.waiting import eventually


def need_sandbox():
    need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")


async def test_the_client_imports_nothing_from_the_worktree(ask, repo, tmp_path):
    planted = ("acp.py", "json.py", "sitecustomize.py", "autopilot/__init__.py")
    repo.commit(dict.fromkeys(planted, "raise SystemExit('imported from the worktree')"))
    steps = [tool("a", "pending", title="Write"), shell("echo $MODE > a.txt"), say("{}"), end()]
    env, seen = {"PYTHONPATH": ".", "MODE": "quick"}, []

    agent = ScriptedAgent(tmp_path, session_prompt=steps)
    result = await ask(agent.settings | {"env": env}, "Say ü", seen=seen)

    assert result.accepted, result.output
    assert repo.read("a.txt", result.commit) == "quick"
    assert agent.received[-1]["params"]["prompt"] == [{"type": "text", "text": "Say ü"}]
    assert "Write" in [progress.activity for progress in seen]


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_cancelled_agent_is_told_first_and_its_edits_and_cost_are_kept(
    sandbox, ask, repo, tmp_path
):
    if sandbox:
        need_sandbox()
    cost = update("usage_update", cost={"amount": 0.25, "currency": "USD"})
    begin, seen = [shell("echo 1 > a.txt"), tool("a", "in_progress", title="Test")], []
    agent = ScriptedAgent(tmp_path, session_prompt=[*begin, WAIT, cost, say("{}"), end()])

    job = asyncio.create_task(ask(agent.settings, sandbox=sandbox, seen=seen))
    await eventually(lambda: any(progress.activity == "Test" for progress in seen))
    await ask.cancel()
    result = await job

    assert agent.methods[-1] == "session/cancel"
    assert (result.ending, result.report.outcome, result.accepted) == (
        "cancelled",
        "crashed",
        False,
    )
    assert result.report.cost_usd == 0.25
    assert repo.read("a.txt", result.commit) == "1"


@pytest.mark.slow
async def test_a_tool_call_is_not_idle_but_retries_are_and_a_deaf_agent_is_killed(
    ask, repo, tmp_path
):
    long_call = [tool("a", "pending"), shell("sleep 7; touch a.txt"), tool("a", "completed")]
    retry = [say("[Retry 1/99] 503", "agent_thought_chunk"), shell("echo again >&2; sleep 0.3")]
    agent = ScriptedAgent(tmp_path, session_prompt=[*long_call, *retry * 300])

    result = await ask(agent.settings, idle=6)

    assert (result.ending, result.report.outcome) == ("idle", "crashed")
    assert "a.txt" in repo.files(result.commit)
    assert result.seconds < 60  # its retries would last for 90


@pytest.mark.slow
async def test_silence_from_the_start_of_a_turn_is_taken_for_a_limit(ask, tmp_path):
    steps = [say("[Retry 1/99] 429", "agent_thought_chunk"), WAIT, end("cancelled")]

    result = await ask(ScriptedAgent(tmp_path, session_prompt=steps).settings, idle=6)

    assert (result.ending, result.report.outcome) == ("idle", "limit")


@pytest.mark.slow
async def test_an_agent_that_dies_is_noticed_though_its_child_holds_the_pipe(ask, tmp_path):
    agent = ScriptedAgent(tmp_path, session_prompt=[shell("sleep 100 &"), {"exit": 9}])

    result = await ask(agent.settings)

    assert result.ending == "exited"
    assert result.report.detail == "it ended in the middle of its turn (exit status 9)"


@pytest.mark.parametrize(
    "argv, name",
    [
        ("/opt/bin/qwen --acp", "qwen"),
        ("npx --yes @qwen-code/qwen-code@0.15.10 --acp", "qwen"),
        ("env MODE=1 bunx opencode-ai acp", "opencode"),
        ("claude-agent-acp", "claude"),
        ("uv tool run some-bot==1.2", "some-bot"),
        ("cargo run --bin some-bot", "some-bot"),
        ("python3 tools/mine.py", "mine"),
        ("sh -c ../..", None),
    ],
)
def test_the_name_of_an_agents_program(argv, name):
    assert program_name(AgentSettings(kind="acp", argv=argv.split())) == name


def launch(repo, name, sandbox=False, **agent):
    repo.write({name: "#!/bin/sh\n"})
    agents = {"it": {"kind": "acp", "argv": [f"./{name}"], **agent}}
    settings = Settings(agents=agents, sandbox=sandbox)
    call = AgentCall(agent="it", role="task", task="", prompt="", request={})
    worktree = repo.path.with_name("worktree")
    worktree.mkdir(exist_ok=True)
    return AdapterRegistry(settings, repo.path).launch(call, worktree, repo.path.parent)


def test_the_folders_named_for_an_agent_are_writable_and_any_that_the_settings_add(repo, home):
    first_run = launch(repo, "bot-cli").writable
    (home / ".config/bot").mkdir(parents=True)
    later = launch(repo, "bot-cli", sandbox=True, writable="~/.logins.toml").writable

    assert {home / ".bot", home / ".local/state/bot"} < set(first_run)
    assert later == (home / ".config/bot", home / ".logins.toml")
    assert not (home / ".logins.toml").exists()  # it must not become a folder
    assert launch(repo, "local-agent").writable == ()


def test_opencode_is_not_started_with_a_plugin_that_is_not_the_users(repo):
    plugin = repo.path.with_name("worktree") / ".opencode/plugin/new.js"
    plugin.parent.mkdir(parents=True)
    plugin.touch()

    with pytest.raises(Unstartable, match="plugin"):
        launch(repo, "opencode")


async def test_doctor_knows_the_account_only_of_a_cli_that_has_an_adapter(repo, home):
    repo.write({"gemini": "#!/bin/sh\n", "qwen": "#!/bin/sh\n"})
    agents = {name: {"kind": "acp", "argv": [f"./{name}", "--acp"]} for name in ("gemini", "qwen")}
    env = {"HOME": str(home), "GEMINI_API_KEY": "scripted-login"}

    accounts = await billed_accounts(Settings(agents=agents), repo.path, env)

    assert "GEMINI_API_KEY" in accounts["gemini"].text
    assert "cannot tell" in accounts["qwen"].text


async def test_a_login_that_a_wrapper_may_supply_is_only_a_warning(repo, home):
    repo.write({"gemini": "#!/bin/sh\n", "with-key": "#!/bin/sh\n"})
    agents = {
        "bare": {"kind": "gemini", "argv": ["./gemini"]},
        "script": {"kind": "gemini", "argv": ["./with-key"]},
        "env": {"kind": "acp", "argv": ["env", "GEMINI_API_KEY=scripted", "./gemini", "--acp"]},
    }

    accounts = await billed_accounts(Settings(agents=agents), repo.path, {"HOME": str(home)})

    assert [account.level for account in accounts.values()] == ["error", "warning", "warning"]
