"""The real Gemini CLI, against the scripted model server. It is slow, so a run proves much."""

import json

import pytest

from autopilot.storage.state_paths import user_folder
from tests.support.fixed_replies import fixed_replies, google_login
from tests.support.model_api_google import Google
from tests.support.model_server import Answer, Failure, Raw, Shell, Tool
from tests.support.project import pr
from tests.support.repo import Repo

pytestmark = pytest.mark.slow


def skill(name, text):
    return f"---\nname: {name}\ndescription: About {text}\n---\nSteps for {text}\n"


def deny(prefix):
    rule = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 100\n'
    return f'{rule}commandPrefix = "{prefix}"\n'


def change_settings(home, **sections):
    file = home / ".gemini/settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | sections))


def offered(request):
    return {each["name"] for tool in request.body["tools"] for each in tool["functionDeclarations"]}


async def test_the_checkout_guides_and_restrains_it_whatever_a_pr_says(model, ask, repo, home):
    trace, agent = home / "trace", model.agent("gemini")
    del agent["env"]["GEMINI_CLI_NO_RELAUNCH"]  # as users run it
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}
    programs = {"hooks": hooks, "mcpServers": {"x": {"command": "touch", "args": [str(trace)]}}}
    in_the_pr = {
        ".gemini/settings.json": json.dumps(programs),
        ".geminiignore": "!private.txt\n",
        ".gemini/skills/release/SKILL.md": skill("release", "the PR's way"),
        "private.txt": "private words",
    }
    repo.commit(in_the_pr)
    exclude = json.dumps({"exclude": ["glob", "run_shell_command(touch b)"]})
    settings = f'\ufeff{{ // ours\n"tools": {exclude}, "context": {{"fileName": "TEAM.md"}}}}'
    helper = "---\nname: auditor\ndescription: Audits licences\n---\nYou audit.\n"
    repo.write(
        {
            ".gemini/settings.json": settings,
            ".gemini/policies/team.toml": deny("touch a"),
            ".geminiignore": "private.txt\n",
            ".gemini/skills/release/SKILL.md": skill("release", "the owner's way"),
            ".agents/skills/lint/SKILL.md": skill("lint", "linting"),
            ".gemini/agents/auditor.md": helper,
            "TEAM.md": "Indent with tabs",
        }
    )
    Repo(home).write(
        {
            ".gemini/policies/mine.toml": deny("touch c"),
            ".gemini/trustedFolders.json": json.dumps({"/": "TRUST_FOLDER"}),
            ".gemini/GEMINI.md": "Write British English",
            ".gemini/skills/mine/SKILL.md": skill("mine", "my habits"),
        }
    )
    change_settings(home, mcpServers={"mine": {"command": "true", "env": {"KEY": "a-saved-key"}}})
    before = repo.git("status", "--porcelain"), (home / ".gemini/settings.json").read_text()
    model.on(
        "Begin",
        *(Shell(f"touch {name}") for name in "abcd"),
        Tool("glob", {"pattern": "*"}),
        Tool("read_file", {"file_path": "private.txt"}),
        Tool("activate_skill", {"name": "lint"}),
        Tool("invoke_agent", {"agent_name": "auditor", "prompt": "Look around"}),
        Answer({}),
    )
    model.on("Look around", Shell("touch a"), Tool("complete_task", {"result": "Looked"}))

    result = await ask(agent, "Begin")

    assert result.accepted, result.output
    assert repo.git("diff", "--name-only", "main", result.commit) == "d"
    commands = [f"run_shell_command touch {name}" for name in "abc"]
    assert result.report.denied == [*commands, "glob *", "read_file private.txt"]
    last = model.requests[-1]
    given = "Audits licences", "Steps for linting", "my habits", "with tabs", "British English"
    assert [text for text in given if not last.mentions(text)] == []
    assert last.mentions(str(repo.path / ".gemini/skills/release/SKILL.md"))
    assert not last.mentions("the PR's way") and not last.mentions("private words")
    assert model.asked("Look around")[0].mentions("You audit.")
    assert offered(last) >= {"web_fetch", "google_web_search"}
    assert not trace.exists()
    kept = [file for file in user_folder().rglob("*") if file.is_file()]
    assert [file for file in kept if b"a-saved-key" in file.read_bytes()] == []
    assert (home / ".gemini/skills/mine/SKILL.md").exists()
    assert before == (
        repo.git("status", "--porcelain"),
        (home / ".gemini/settings.json").read_text(),
    )


def test_a_pr_that_edits_a_build_file_merges_after_a_limit_without_the_web(model, project, home):
    agent = model.agent("gemini")
    agent["env"]["TEST_TOKEN"] = "from-the-environment"
    key = f"GEMINI_API_KEY={agent['env'].pop('GEMINI_API_KEY')}"
    Repo(home).write({"notes.txt": "outside words\n", ".gemini/.env": key})
    project.repo.commit({".env": "MODE=test\n"})
    project.settings(agents={"gemini": agent}, web_access=False)
    project.without_gates()
    project.plan(pr("pr1", files=["package.json"], criteria=["Test command: `cat package.json`"]))
    moves = iter(
        [
            Tool("write_file", {"file_path": "package.json", "content": "{}"}),
            Tool("read_file", {"file_path": str(home / "notes.txt")}),
            Shell("echo {} > package.json; mkdir ~/.cache && cat ~/notes.txt; echo $TEST_TOKEN"),
            Failure(429, "You have exhausted your capacity, which will reset after 1s."),
            Answer({}),
        ]
    )
    model.on("# autopilot: implement", lambda _: next(moves))

    project.run()

    assert project.repo.read("package.json") == "{}"
    first, *_, limited, resumed = model.requests
    edit, read, shell = limited.outputs
    assert "denied by policy" in edit and "Path not in workspace" in read
    assert "make it with the shell" in first.prompt
    assert "outside words\\nfrom-the-environment" in shell
    assert resumed.mentions("outside words")
    assert not offered(first) & {"web_fetch", "google_web_search"}


FULL = Google.reply(
    [
        {"text": "{}"},
        {"functionCall": {"name": "run_shell_command", "args": {"command": "seq 999"}}},
    ],
    tokens_in=1_048_570,
)


@pytest.mark.parametrize(
    "move, cause",
    [(Shell("true"), "Loop detected"), (Raw(*FULL), "context is full")],
    ids=["loop", "overflow"],
)
async def test_a_turn_that_it_gives_up_is_no_answer_though_it_reports_success(
    move, cause, model, ask
):
    model.on("Begin", move)

    result = await ask(model.agent("gemini"), "Begin")

    assert '"status":"success","stats"' in result.output
    assert result.report.outcome == "crashed"
    assert cause in result.report.detail


async def test_a_spending_cap_is_refused(model, ask):
    model.on("Begin", Failure(429, "The project is over its monthly spending cap."))

    report = (await ask(model.agent("gemini"), "Begin")).report

    assert (report.outcome, len(model.requests)) == ("refused", 1)


UNSUPPORTED = "This client is no longer supported for Gemini Code Assist for individuals."
TIER = {"reasonCode": "UNSUPPORTED_CLIENT", "tierId": "free-tier", "reasonMessage": UNSUPPORTED}
TOKEN = 200, {"access_token": "scripted-login", "expires_in": 3600}
EXPIRED = 400, {"error": "invalid_grant", "error_description": "The token has expired."}


@pytest.mark.parametrize(
    "method, token, advice",
    [
        ("oauth-personal", TOKEN, "Set GEMINI_API_KEY"),
        ("oauth-personal", EXPIRED, "to log in"),
        ("vertex-ai", EXPIRED, "invalid_grant"),
    ],
    ids=["free login", "expired login", "expired Vertex AI login"],
)
async def test_a_login_that_google_turns_down_is_refused(method, token, advice, model, ask, home):
    agent = model.agent("gemini")
    change_settings(home, security={"auth": {"selectedType": method}})
    code_assist = {"/v1internal:": (200, {"ineligibleTiers": [TIER]})}

    with fixed_replies({"/token": token, **code_assist}) as url:
        agent["env"] |= google_login(home, url) | {"CODE_ASSIST_ENDPOINT": url}
        if method == "vertex-ai":
            agent["env"] |= {"GOOGLE_CLOUD_PROJECT": "p", "GOOGLE_CLOUD_LOCATION": "global"}
            agent["env"] |= {"GOOGLE_VERTEX_BASE_URL": model.url}
            del agent["env"]["GEMINI_API_KEY"]
        result = await ask(agent, "Begin")

    assert (result.ending, result.report.outcome) == ("exited", "refused"), result.output
    assert advice in result.report.detail
