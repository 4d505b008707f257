"""Claude Code's rules, hooks and costs, without the binary. The events here are written out."""

import asyncio
import json
import os

import pytest

from autopilot.agents.claude.hooks import is_declared_edit
from autopilot.agents.claude.project import deny_rules
from autopilot.agents.claude.usage import Usage
from autopilot.agents.registry import AdapterRegistry
from autopilot.config.secrets import known_secrets
from autopilot.core.settings import Settings
from autopilot.core.state import Session
from autopilot.git.repository import Repository
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.job import AgentCall, Job
from autopilot.jobs.local import LocalRunner
from tests.agents.test_adapters import Cli

INIT = {"type": "system", "subtype": "init", "session_id": "s", "apiKeySource": "none"}
USED_UP = {"status": "rejected", "resetsAt": 9000}
EXTRA = USED_UP | {"isUsingOverage": True, "overageStatus": "allowed", "overageResetsAt": 50}
CAP = "You have reached your workspace API usage limits."


def write_settings(checkout, text, encoding="utf-8"):
    (checkout / ".claude").mkdir(parents=True)
    (checkout / ".claude/settings.json").write_text(text, encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_saved_on_windows_keep_their_rules(tmp_path, encoding):
    write_settings(tmp_path, '{"permissions": {"deny": ["WebFetch"]}, "model": 3}', encoding)

    assert deny_rules(tmp_path) == ["WebFetch"]


@pytest.mark.parametrize(
    "text, rules",
    [
        ('{ // ours\n"permissions": {"deny": ["Bash(rm *)",], "ask": null}}', ["Bash(rm *)"]),
        ('{"permissions": {"deny": "WebFetch"}}', ["WebFetch"]),
        ('{"permissions": {"deny": ["", "Bash()", "Bash rm", "Bash(rm", "mcp__*"]}}', ["mcp__*"]),
        (
            '{"permissions": {"ask": ["Bash", "Bash(*)", "Edit(./**)", "Bash(rm:*)", "mcp__a"]}}',
            ["Bash(rm:*)", "mcp__a"],
        ),
    ],
    ids=["comments", "no list", "malformed rules", "asking for a whole tool"],
)
def test_untidy_settings_neither_stop_it_nor_deny_it_everything(tmp_path, text, rules):
    write_settings(tmp_path, text)
    (tmp_path / ".claude/settings.local.json").symlink_to("gone")

    assert deny_rules(tmp_path) == rules


@pytest.mark.parametrize("text", ["{", "[]", '{"permissions": ["Bash"]}'])
def test_settings_that_cannot_be_read_stop_it_from_starting(tmp_path, text):
    cli = Cli(tmp_path, "claude")
    write_settings(cli.checkout, text)

    with pytest.raises(Unstartable, match=r"\.claude/settings\.json"):
        cli.argv()


@pytest.mark.parametrize(
    "rule, also",
    [
        ("Read(./.env)", "Read(/HOME/code/**/.env)"),
        ("Edit(/db/**)", "Edit(/HOME/code/db/**)"),
        ("Read(../keys/*)", "Read(/HOME/keys/*)"),
        ("Read(~/code/keys/**)", "Read(/keys/**)"),
        ("Read(/HOME/code/a)", "Read(/a)"),
        ("Task(deployer)", "Task(project:deployer)"),
        ("Read(~/.ssh/**)", None),
        ("Bash(cat /a)", None),
    ],
)
def test_a_rule_holds_in_both_the_worktree_and_the_checkout(rule, also, home):
    rules = [each.replace("HOME", str(home)) for each in (rule, also) if each]
    write_settings(home / "code", json.dumps({"permissions": {"ask": rules[:1]}}))

    assert deny_rules(home / "code") == rules


def test_a_relative_settings_file_in_argv_is_the_checkouts(tmp_path):
    cli = Cli(tmp_path, "claude", "--settings=a.json", "--mcp-config", "{}", "b.json", "-n", "c")

    files = (f"--settings={cli.checkout}/a.json", "--mcp-config", "{}", f"{cli.checkout}/b.json")
    assert cli.argv()[-6:] == (*files, "-n", "c")


@pytest.mark.parametrize(
    "tool, subject, approved",
    [
        ("Edit", ".npmrc", True),
        ("Write", ".husky/pre-push", True),
        ("Write", ".vscode/tasks.json", False),
        ("Write", ".husky/../.yarnrc", False),
        ("Write", "../.npmrc", False),
        ("Write", ".git/config", False),
        ("Read", ".npmrc", False),
        ("Bash", "rm -f .npmrc", True),
        ("Bash", "mkdir -p .vscode", True),
        ("Bash", "cp examples/npmrc .npmrc", True),
        ("Bash", "rm -r .vscode", False),
        ("Bash", "mv .yarnrc .npmrc", False),
        ("Bash", "rm .npmrc && git push", False),
        ("Bash", "rm .husky/$(id)", False),
    ],
)
def test_only_an_edit_of_declared_files_is_approved(tool, subject, approved, tmp_path):
    declared = [".npmrc", ".husky/", ".vscode/settings.json", ".git/config", "**"]
    arguments = {"command" if tool == "Bash" else "file_path": subject}
    request = {"tool_name": tool, "tool_input": arguments, "cwd": str(tmp_path)}
    request["permission_suggestions"] = []

    assert is_declared_edit(request, declared, tmp_path) == approved


@pytest.mark.parametrize(
    "limits, name, status, detail, outcome, retry_at",
    [
        (USED_UP, "rate_limit", 429, "", "limit", 9000),
        (USED_UP, "overloaded", 529, "", "limit", None),
        (EXTRA, "rate_limit", 429, "", "limit", None),
        ({"status": "allowed", "resetsAt": 9000}, "rate_limit", 429, "", "limit", None),
        (USED_UP | {"overageStatus": "rejected", "overageResetsAt": 50}, "rate_limit", 429, "",
         "limit", 50),
        (EXTRA, "unknown", 400, "You're out of extra usage.", "limit", 9000),
        ({}, "unknown", 400, CAP, "refused", None),
        ({}, "unknown", 400, f"{CAP} regain access on 2030-13-01 at 00:00 UTC", "refused", None),
        ({}, "rate_limit", 429, f"{CAP} regain access on 1970-01-02 at 00:00 UTC", "limit", 86400),
        ({}, "cloud_credential_error", None, "", "refused", None),
        ({}, "account_on_hold", 400, "", "refused", None),
        (USED_UP, "unknown", 400, "messages: field required", "crashed", None),
    ],
)  # fmt: skip
def test_a_reset_time_belongs_to_its_own_limit(limits, name, status, detail, outcome, retry_at):
    error = Usage(limits=limits).error(name, status, detail)

    assert (error.outcome, error.retry_at) == (outcome, retry_at)


def test_cloud_credentials_that_do_not_load_are_no_outage(tmp_path):
    retry = {"type": "system", "subtype": "api_retry", "error": "cloud_credential_error"}

    transcript = Cli(tmp_path, "claude").hear(retry | {"attempt": 2, "error_status": None})

    assert (transcript.report(None, "").outcome, transcript.hopeless) == ("refused", True)


def test_what_a_stopped_job_used_of_a_subscription_is_not_charged_to_the_next(tmp_path):
    allowed = {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed"}}
    stopped = Cli(tmp_path, "claude").hear(INIT, allowed).report(None, "")
    session = Session.model_validate_json(stopped.session.model_dump_json())
    outage = {"type": "result", "is_error": True, "api_error_status": 529, "total_cost_usd": 7}

    resumed = Cli(tmp_path, "claude", resume=session).hear(INIT, outage).report(1, "")

    assert (stopped.cost_usd, resumed.cost_usd, resumed.covered_usd) == (0, 0, 7)


@pytest.mark.parametrize(
    "name", ["ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AZURE_CLIENT_SECRET", "AWS_BEARER_TOKEN_BEDROCK"]
)
def test_a_clouds_secret_reaches_the_job_and_is_masked(name, tmp_path):
    environ = {name: "a-scripted-secret"}

    secrets = known_secrets(Settings(), tmp_path, environ)

    assert (secrets.scrub(environ), secrets.mask("a-scripted-secret")) == (environ, "***")


async def test_asking_who_pays_holds_up_no_other_job_and_shows_no_forge_token(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("GITHUB_TOKEN", "a-scripted-token")
    asked, go, program = tmp_path / "asked", tmp_path / "go", tmp_path / "claude"
    program.write_text(f"""#!/bin/sh
        case "$*" in *"auth status"*) ;; *) exit ;; esac
        echo "token=$GITHUB_TOKEN" > {asked}
        until [ -e {go} ]; do sleep 0.02; done
        echo released >> {asked}
    """)
    program.chmod(0o755)
    settings = Settings(agents={"it": {"kind": "claude", "argv": [str(program)]}})
    secrets = known_secrets(settings, repo.path, os.environ)
    runner = LocalRunner(
        Repository(repo.path), settings, AdapterRegistry(settings, repo.path), secrets
    )
    call = AgentCall(agent="it", role="review", task="", prompt="", request={}, budget_usd=1)

    job = Job(id="run/pr1/review", commit=repo.tip(), work=call, timeout=60)
    running = asyncio.create_task(runner.run(job, [].append))
    while not (asked.exists() or running.done()):
        await asyncio.sleep(0.01)
    go.touch()
    await running
    await runner.close()

    assert asked.read_text().split() == ["token=", "released"]
