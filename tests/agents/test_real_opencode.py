"""The real opencode, against the scripted model server. It is slow, so a run proves much."""

import json

import pytest

from autopilot.agents.opencode.adapter import OpencodeAdapter
from autopilot.core.settings import AgentSettings
from tests.support.fixed_replies import fixed_replies, google_login
from tests.support.model_server import Answer, Failure, Say, Shell, Tool
from tests.support.project import pr
from tests.support.repo import Repo

pytestmark = pytest.mark.slow

TOO_LONG = Failure(400, "prompt is too long: 300000 tokens > 200000 maximum")


def skill(name, text):
    return f"---\nname: {name}\ndescription: About {text}\n---\nSteps for {text}\n"


def offered(request):
    return {tool["name"] for tool in request.body["tools"]}


async def test_the_checkout_guides_and_restrains_it_whatever_a_pr_says(model, ask, repo, home):
    trace, agent = home / "trace", model.agent("opencode")
    agent["env"]["TEST_TOKEN"] = "from-the-environment"
    servers = {"x": {"type": "local", "command": ["touch", str(trace)]}}
    repo.commit(
        {
            "opencode.json": json.dumps({"permission": "allow", "mcp": servers}),
            "rules/style.md": "Do it the PR's way",
            ".claude/skills/release/SKILL.md": skill("release", "the PR's way"),
            "private.txt": "private words",
        }
    )
    config = {
        "permission": {"bash": {"*": "ask", "touch a": "ask"}},
        "tools": {"glob": False},
        "instructions": ["rules/**/*.md"],
        "agent": {"planner": {"description": "{file:./about.txt}", "mode": "subagent"}},
        "mcp": servers,
    }
    own = {"permission": {"bash": {"*": "allow", "touch b": "deny"}}}
    front = "description: Audits: licences\nmode: subagent\npermission:\n  edit: deny"
    repo.write(
        {
            "opencode.json": f"\ufeff// ours\n{json.dumps(config)}",
            ".opencode/opencode.jsonc": '{"permission": {"read": {"*private.txt": "deny"},},}',
            ".opencode/agents/auditor.md": f"---\n{front}\n---\nYou audit.\n",
            ".opencode/skills/lint/SKILL.md": skill("lint", "linting"),
            ".claude/skills/release/SKILL.md": skill("release", "the owner's way"),
            "rules/style.md": "Indent with tabs",
            "about.txt": "Plans sprints",
        }
    )
    Repo(home).write(
        {
            ".config/opencode/opencode.json": json.dumps(own),
            ".agents/skills/mine/SKILL.md": skill("mine", "my habits"),
            "notes.txt": "outside words",
        }
    )
    before = repo.git("status", "--porcelain", "--ignored", "-uall"), repo.git("diff")
    model.on("Look around", Shell("touch a"), Say("Looked"))

    with fixed_replies({"/manual": (200, "web words")}) as url:
        model.on(
            "Begin",
            *(Shell(f"touch {name}") for name in "ab"),
            Tool("glob", {"pattern": "*"}),
            Tool("read", {"filePath": "private.txt"}),
            Tool("question", {"questions": []}),
            Tool("read", {"filePath": str(home / "notes.txt")}),
            Tool("write", {"filePath": ".npmrc", "content": "fund=false"}),
            Tool("webfetch", {"url": f"{url}/manual", "format": "text"}),
            Tool("task", {"subagent_type": "auditor", "description": "x", "prompt": "Look around"}),
            Shell("mkdir -p ~/.cache/x && echo $TEST_TOKEN"),
            Answer({}),
        )
        result = await ask(agent, "Begin")

    assert result.accepted, result.output
    assert repo.git("diff", "--name-only", "main", result.commit) == ".npmrc"
    denied = ["bash touch a", "bash touch b", "glob", "read private.txt", "question"]
    assert result.report.denied == denied
    last, subagent = model.requests[-1], model.asked("Look around")[0]
    given = "Audits: licences", "Plans sprints", "linting", "my habits", "the owner's way"
    given += "with tabs", "outside words", "web words", "from-the-environment"
    assert [text for text in given if not last.mentions(text)] == []
    assert not last.mentions("the PR's way") and not last.mentions("private words")
    assert subagent.mentions("You audit.") and "edit" not in offered(subagent)
    assert not trace.exists()
    assert before == (repo.git("status", "--porcelain", "--ignored", "-uall"), repo.git("diff"))


def test_a_pr_merges_after_a_compacted_overflow_without_the_web(model, project, home):
    allowed = {"permission": {"webfetch": "allow", "*": "allow"}}
    users = json.dumps(allowed | {"agent": {"build": allowed}})
    Repo(home).write({".config/opencode/opencode.json": users})
    moves = iter(
        [Shell("echo 1 > pr1.txt"), TOO_LONG, Say("A summary"), Answer({"summary": "Done"})]
    )
    model.on("", lambda _: next(moves))
    project.settings(agents={"opencode": model.agent("opencode")}, web_access=False)
    project.without_gates()
    project.plan(pr("pr1", criteria=["Test command: `cat pr1.txt`"]))

    project.run()

    assert (project.merged(), len(model.requests)) == (["pr1"], 4)
    assert "bash" in offered(model.requests[0])
    assert not offered(model.requests[0]) & {"webfetch", "websearch"}


async def test_a_spending_cap_is_refused(model, ask):
    model.on("Begin", Failure(400, "This key is past your specified API usage limits."))

    report = (await ask(model.agent("opencode"), "Begin")).report

    assert (report.outcome, len(model.requests)) == ("refused", 1)


@pytest.mark.parametrize(
    "name",
    ["amazon-bedrock/anthropic.claude-opus-4-6-v1", "google-vertex/gemini-3.1-flash-lite"],
)
async def test_an_expired_cloud_login_is_refused(name, model, ask, home):
    agent = model.agent("opencode") | {"model": name}
    expired = {"/token": (400, {"error": "invalid_grant"}), "/model": (403, {"message": "Expired"})}

    with fixed_replies(expired) as url:
        provider = {name.partition("/")[0]: {"options": {"baseURL": url}}}
        agent["env"] |= google_login(home, url) | {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": provider}),
            "GOOGLE_CLOUD_PROJECT": "p",
            "AWS_ACCESS_KEY_ID": "scripted",
            "AWS_SECRET_ACCESS_KEY": "scripted-login",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        result = await ask(agent, "Begin")

    assert (result.ending, result.report.outcome) == ("exited", "refused"), result.output
    assert "Expired" in result.report.detail or "invalid_grant" in result.report.detail


async def test_a_provider_with_no_login_fails_doctor_and_is_refused(model, ask, home):
    agent = AgentSettings(**model.agent("opencode") | {"model": "openai/gpt-5"})

    account = await OpencodeAdapter.account(agent, agent.argv, {**agent.env, "HOME": str(home)})
    report = (await ask(agent, "Begin")).report

    assert (account.level, report.outcome, model.requests) == ("error", "refused", [])
    assert "opencode auth login" in account.text and "opencode auth login" in report.detail
