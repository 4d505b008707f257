"""Claude Code's own binary, against the scripted model server: rules, tools, limits and costs."""

import json
import os
import shutil
import time
from datetime import UTC, datetime

import pytest

from autopilot.agents.claude.adapter import ClaudeAdapter
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.settings import AgentSettings, Settings
from autopilot.jobs.sandbox import sandbox_error
from tests.support import model_server
from tests.support.model_api_anthropic import Anthropic
from tests.support.model_server import Answer, Failure, Hang, Raw, Say, Shell, Tool
from tests.support.model_server_wire import JSON, ExtraUsage, error_reply
from tests.support.programs import need
from tests.support.repo import Repo
from tests.support.web_page import serve_page

pytestmark = pytest.mark.slow

PRICE = 0.003  # of one scripted reply from Sonnet
NO_FINDINGS = Answer({"findings": []})


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "my (old) code, [v2]")  # all of which mean something in a rule


def claude(model, *flags, **env):
    """With a subscription, unless `env` says otherwise. None removes a variable."""
    agent = model.agent("claude")
    env = {**agent["env"], "CLAUDE_CODE_MAX_RETRIES": "0", **env}
    env = {name: value for name, value in env.items() if value is not None}
    return agent | {"model": "sonnet", "argv": [*agent["argv"], *flags], "env": env}


def rules(**permissions):
    return json.dumps({"permissions": permissions})


def described(name):
    return f"---\nname: {name}\ndescription: About {name}\n---\nThe text of {name}\n"


def read(path):
    return Tool("Read", {"file_path": str(path)})


def write(path):
    return Tool("Write", {"file_path": str(path), "content": "written\n"})


def delegate(name):
    return Tool("Agent", {"subagent_type": name, "description": name, "prompt": "Delegated"})


async def test_the_checkouts_rules_hold_whatever_the_worktree_and_argv_say(model, ask, repo):
    loose = rules(allow=["Bash", "Read", "Edit"])
    repo.commit({".claude/settings.json": loose, "keys/a": "hidden", "web/keys/a": "open"})
    deny = ["Bash(touch *)", "Read(/keys/**)", "Read(.env)", "Edit(.npmrc)", "Agent(deployer)"]
    repo.write(
        {
            ".claude/settings.json": "\ufeff" + rules(deny=deny),
            ".claude/settings.local.json": rules(ask=['Bash(echo "(a), b" *)'], allow=["Bash"]),
            ".claude/agents/ops/a.md": described("deployer"),
            ".env": "hidden",
        }
    )
    denied = {
        "Bash touch a": Shell("touch a"),
        'Bash echo "(a), b" c': Shell('echo "(a), b" c'),
        "Bash cd web && cat ../keys/a": Shell("cd web && cat ../keys/a"),
        "Read keys/a": read("keys/a"),
        f"Read {repo.path}/.env": read(repo.path / ".env"),
        "Write .npmrc": write(".npmrc"),
        "Bash id": Shell("id"),
    }
    others = [delegate("project:deployer"), read("web/keys/a"), Shell('echo "(a), c"')]
    from_below = [Shell("cd web"), read("../keys/a"), Shell("cd ..")]
    model.on(
        "Begin", *denied.values(), *from_below, delegate("general-purpose"), *others, Say("Hm")
    )
    model.on("Delegated", Shell("touch by-a-subagent"), Say("Done"))
    agent = claude(model, "--settings", '{"model": 3}', "--disallowedTools", "Bash(id)")

    result = await ask(agent, "Begin", declared=(".npmrc",))

    assert result.report.outcome == "answered", result.output
    assert result.report.denied[: len(denied)] == list(denied)
    assert "Bash touch by-a-subagent" in result.report.denied
    subagent, allowed, similar = model.requests[-1].outputs[-3:]
    assert "denied" in subagent and "open" in allowed and similar == "(a), c"
    assert not model.requests[-1].mentions("\\thidden")
    assert result.commit is None


async def test_a_stopped_job_still_tells_what_was_denied(model, ask, repo):
    repo.write({".claude/settings.json": rules(deny=["Bash(id)", "Read(README.md)"])})
    model.on("Begin", Shell("id"), read("README.md"), write(".npmrc"), Hang())

    result = await ask(claude(model), "Begin", idle=4)

    assert result.ending == "idle"
    assert result.report.denied == ["Bash id", "Read README.md", "Write .npmrc"]


@pytest.mark.parametrize("sandbox", [False, True])
async def test_it_edits_the_protected_files_that_are_declared(sandbox, model, ask, repo, home):
    if sandbox:
        need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    repo.commit({".bazelrc": "old", "autopilot/__init__.py": "raise SystemExit"})
    Repo(home).write({".claude/settings.json": rules(ask=["Edit(.yarnrc)", "Bash(touch *)"])})
    files = [".cargo/config.toml", ".claude/settings.json", ".devcontainer/devcontainer.json"]
    files += [".husky/pre-push", ".npmrc", ".pre-commit-config.yaml", ".vscode/settings.json"]
    declared = (*files[:3], ".husky/", *files[4:6], ".vscode/*.json", ".bazelrc", ".yarnrc")
    refused = [write(".yarnrc"), Shell("touch .npmrc"), write(".mcp.json"), write(home / "outside")]
    commands = [Shell("mkdir -p .husky"), Shell("rm .bazelrc")]
    model.on("Begin", *commands, *map(write, files), *refused, Answer({}))

    result = await ask(claude(model), "Begin", declared=declared, sandbox=sandbox)

    asks, undeclared = result.report.denied[:2], result.report.denied[2:]
    assert asks == ["Write .yarnrc", "Bash touch .npmrc"]
    assert undeclared == ["Write .mcp.json", f"Write {home}/outside"]
    assert repo.git("diff", "--name-only", "main", result.commit).split() == [".bazelrc", *files]


@pytest.mark.parametrize("role", ["implement", "review"])
async def test_it_has_skills_subagents_the_web_and_the_users_files(role, model, ask, repo, home):
    repo.commit({".claude/skills/lint/SKILL.md": described("changed-by-the-pr")})
    repo.write(
        {
            ".claude/skills/lint/SKILL.md": described("lint"),
            ".claude/skills/lint/more.md": "More on lint",
            ".claude/agents/db/a.md": described("dba"),
            "CLAUDE.md": "Use tabs.",
        }
    )
    (home / "library.py").write_text("a dependency")
    model.on("Delegated", Say("Done as asked"))
    model.on("a loopback page", Say("The page was read"))
    model.on("owl habits", Say("Search results"))

    def beside_the_skill(request):
        folder = json.dumps(request.body).partition("for this skill: ")[2].partition("\\n")[0]
        return read(f"{folder}/more.md")

    with serve_page("a loopback page", home) as (url, certificate):
        model.on(
            "Begin",
            *(Tool("Skill", {"skill": "lint"}), beside_the_skill, delegate("project:dba")),
            Tool("WebFetch", {"url": url, "prompt": "What is on it?"}),
            Tool("WebSearch", {"query": "owl habits"}),
            read(home / "library.py"),
            Shell("mkdir -p ~/.cache/t && echo cached > ~/.cache/t/a && cat ~/.cache/t/a"),
            NO_FINDINGS if role == "review" else Answer({}),
        )
        offline = ("--settings", '{"skipWebFetchPreflight": true}')  # which asks Anthropic
        agent = claude(model, *offline, NODE_EXTRA_CA_CERTS=str(certificate))
        result = await ask(agent, "Begin", role)

    assert (result.report.outcome, result.report.denied) == ("answered", []), result.output
    last, [subagent] = model.requests[-1], model.asked("Delegated")
    expected = ["lint", "More on lint", "Done as asked", "page was read", "Search results"]
    for text, output in zip([*expected, "a dependency", "cached"], last.outputs, strict=True):
        assert text in output
    assert last.mentions("The text of lint") and not last.mentions("changed-by-the-pr")
    assert subagent.mentions("The text of dba") and subagent.mentions("Use tabs.")
    assert (repo.path / ".claude/skills/lint/more.md").exists()  # the job only had a link to it


@pytest.mark.parametrize("role", ["implement", "review"])
async def test_without_web_access_it_has_no_web_tools(role, model, ask, monkeypatch):
    def offline(settings: Settings, checkout):
        return AdapterRegistry(settings.model_copy(update={"web_access": False}), checkout)

    monkeypatch.setitem(ask.__globals__, "AdapterRegistry", offline)
    model.on("Begin", Tool("WebSearch", {"query": "owls"}), Say("Done"))

    await ask(claude(model), "Begin", role)

    assert "No such tool" in model.requests[-1].outputs[0]
    assert not model.requests[0].mentions('"WebFetch"')


async def test_extra_usage_is_real_money_and_no_limit(model, ask):
    extra = ExtraUsage(Shell("true"), until=time.time() + 96 * 3600)
    model.on("Begin", Shell("true"), extra, extra, Failure(529))

    report = (await ask(claude(model), "Begin", budget_usd=PRICE / 2)).report

    assert (report.outcome, report.retry_at) == ("limit", None)
    assert (report.cost_usd, report.covered_usd) == pytest.approx((2 * PRICE, PRICE))


@pytest.mark.parametrize(
    "move, outcome, retry_at",
    [
        (
            Failure(400, "Your specified API usage limits are met. You will regain access on "
                         "2099-02-01 at 00:00 UTC."),
            "limit",
            datetime(2099, 2, 1, tzinfo=UTC).timestamp(),
        ),
        (Failure(400, "You're out of extra usage. Buy some to go on."), "refused", None),
        (
            Raw(*error_reply(401, type="authentication_error", message="OAuth token has expired")),
            "refused",
            None,
        ),
    ],
    ids=["spending cap", "no extra usage", "expired login"],
)  # fmt: skip
async def test_an_account_that_cannot_go_on_is_no_crash(move, outcome, retry_at, model, ask):
    model.on("Begin", move)

    report = (await ask(claude(model), "Begin")).report

    assert (report.outcome, report.retry_at) == (outcome, retry_at), report.detail


async def test_a_key_pays_for_each_job_once_and_a_full_conversation_is_given_up(model, ask):
    agent = claude(model, ANTHROPIC_API_KEY="scripted-key")  # beside the subscription
    model.on("Begin", Shell("true"), Answer({}))
    model.on("Go on", Shell("true"), Failure(400, "prompt is too long: 9 tokens > 8 maximum"))

    first = (await ask(agent, "Begin")).report
    second = (await ask(agent, "Go on", resume=first.session)).report

    assert (first.cost_usd, first.covered_usd) == pytest.approx((2 * PRICE, 0))
    assert (second.outcome, second.session) == ("crashed", None)
    replies = [request for request in model.requests if not isinstance(request.move, Failure)]
    assert first.cost_usd + second.cost_usd == pytest.approx(len(replies) * PRICE)


@pytest.fixture
def cloud(model, monkeypatch):
    """Exports a cloud's variables. With these, the CLI looks for no credentials anywhere."""
    paths = []
    monkeypatch.setattr(model_server, "dialect_for", lambda path: paths.append(path) or Anthropic)

    def export(name):
        variables = {
            f"CLAUDE_CODE_USE_{name}": "1",
            f"CLAUDE_CODE_SKIP_{name}_AUTH": "1",
            f"ANTHROPIC_{name}_BASE_URL": model.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "scripted-login",
            "AWS_SECRET_ACCESS_KEY": "scripted-login",
            "CLOUD_ML_REGION": "us-east5",
            "ANTHROPIC_VERTEX_PROJECT_ID": "scripted",
            "ANTHROPIC_FOUNDRY_API_KEY": "scripted-login",
        }
        for variable, value in variables.items():
            monkeypatch.setenv(variable, value)
        return paths

    return export


@pytest.mark.parametrize("name, path", [("VERTEX", "claude-haiku"), ("FOUNDRY", "/v1/messages")])
async def test_a_cloud_is_reached_from_the_sandbox_and_is_real_money(name, path, cloud, model, ask):
    need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    paths = cloud(name)
    model.on("Begin", Answer({}))

    report = (await ask(claude(model), "Begin", sandbox=True, model="haiku")).report

    assert (report.outcome, report.covered_usd) == ("answered", 0)
    assert report.cost_usd > 0
    assert path in paths[-1]


@pytest.mark.parametrize(
    "status, message, outcome",
    [(403, "The security token is expired", "refused"), (429, "Too many tokens", "limit")],
)
async def test_bedrocks_errors_are_sorted(status, message, outcome, cloud, model, ask):
    paths = cloud("BEDROCK")
    model.on("Begin", Raw(status, JSON, json.dumps({"message": message})))

    report = (await ask(claude(model), "Begin", model="haiku")).report

    assert (report.outcome, report.retry_at) == (outcome, None)
    assert paths[-1].startswith("/model/us.anthropic.claude-haiku")  # a persona's alias


async def test_it_says_which_account_will_be_billed(model, home, cloud):
    async def account(*flags, chosen=None, **exported):
        agent = claude(model, *flags, CLAUDE_CODE_OAUTH_TOKEN=None, **chosen or {})
        agent = AgentSettings(**agent)
        found = await ClaudeAdapter.account(
            agent, agent.argv[:1], {**os.environ, **exported, **agent.env}
        )
        assert "scripted" not in found.text
        return f"{found.level}: {found.text}"

    key = {"ANTHROPIC_API_KEY": "scripted-key"}
    assert (await account()).startswith("error: it has no login")
    assert await account(**key) == "ok: the API key from ANTHROPIC_API_KEY"
    assert await account(CLAUDE_CODE_OAUTH_TOKEN="scripted") == "ok: your Claude subscription"

    login = {"accessToken": "scripted", "scopes": ["user:inference"], "subscriptionType": "max"}
    Repo(home).write({".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    assert await account() == "ok: your Claude subscription (max)"
    assert await account(**key) == (
        "warning: the API key from ANTHROPIC_API_KEY, which outranks your Claude subscription "
        "(max). To use that instead, run `unset ANTHROPIC_API_KEY`"
    )
    assert (await account(ANTHROPIC_AUTH_TOKEN="scripted")).startswith("warning: the account")
    assert await account(chosen=key) == "ok: the API key from ANTHROPIC_API_KEY"
    helper = ("--settings", '{"apiKeyHelper": "echo scripted"}')
    assert await account(*helper) == "ok: the API key from apiKeyHelper"

    cloud("BEDROCK")
    assert await account(**key) == "ok: your Amazon Bedrock account"
    assert model.requests == []


async def test_a_rule_with_brackets_inside_denies_what_it_says_and_no_more(model, ask, repo):
    deny = ['Bash(touch "a(1)" b)', "Bash(eval $(curl *) * x)", "Bash()"]
    repo.write({".claude/settings.json": rules(deny=deny, ask=["Bash"])})
    model.on("Begin", Shell('touch "a(1)" b'), Shell("touch c"), Answer({}))

    result = await ask(claude(model), "Begin")

    assert result.report.denied == ['Bash touch "a(1)" b']
    assert repo.git("diff", "--name-only", "main", result.commit) == "c"
