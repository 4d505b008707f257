import os
import re

import pytest

from autopilot.agents.selection import candidates, family, missing_agents, provider, with_agents
from autopilot.core.settings import Settings

PRESENT = {"kind": "command", "argv": ["true"]}
ABSENT = {"kind": "command", "argv": ["./absent"]}


@pytest.fixture
def install(repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{repo.path}/bin:{os.environ['PATH']}")
    return lambda *names: repo.write({f"bin/{name}": "#!/bin/sh\n" for name in names})


def problems(repo, **settings):
    return [(p.level, p.message) for p in missing_agents(Settings(**settings), repo.path)]


def test_agents_on_path_are_used_only_when_none_is_configured(install):
    install("codex", "claude", "gemini")

    assert list(with_agents(Settings()).agents) == ["claude", "codex"]
    assert list(with_agents(Settings(agents={"mine": PRESENT})).agents) == ["mine"]


def test_a_cli_needs_no_entry_to_be_named():
    settings = Settings(
        agents={"claude": PRESENT},
        roles={"plan": ["claude", "codex", "typo"]},
        subagents={"designer": {"agent": "gemini"}},
        review={"select": ["opencode", "coderabbit"]},
    )

    kinds = {name: agent.kind for name, agent in with_agents(settings).agents.items()}

    assert kinds == {"claude": "command", **{cli: cli for cli in ("codex", "gemini", "opencode")}}


@pytest.mark.parametrize(
    "role, subagent, expected",
    [
        ("plan", None, "d"),
        ("implement", None, "i d"),
        ("repair", None, "i d"),
        ("task", None, "i d"),
        ("advisor", None, "j"),
        ("repair", "ios-dev", "d i"),
        ("implement", "plugin:ios-dev", "d i"),
        ("judge", "ios-dev", "j"),
        ("implement", "unknown", "i d"),
    ],
)
def test_who_takes_a_role(role, subagent, expected):
    roles = {"default": "d", "implement": ["i", "d"], "judge": "j"}
    settings = Settings(roles=roles, subagents={"ios-dev": {"agent": "d"}})

    assert candidates(settings, role, subagent) == expected.split()


def test_without_roles_every_agent_is_tried_in_order():
    assert candidates(Settings(agents={"b": PRESENT, "a": PRESENT}), "review") == ["b", "a"]


def test_no_agent_at_all_is_an_error_that_says_what_to_install(repo, install):
    [(level, message)] = problems(repo)
    assert level == "error"
    assert "npm install -g @anthropic-ai/claude-code" in message

    install("codex")
    assert problems(repo) == []


def test_a_missing_agent_is_an_error_only_if_a_role_has_no_other(repo):
    agents = {"here": PRESENT, "gone": ABSENT}

    assert [level for level, _ in problems(repo, agents=agents)] == ["warning"]
    assert [level for level, _ in problems(repo, agents=agents, roles={"vet": "gone"})] == ["error"]


def test_each_fault_has_its_own_fix(repo):
    repo.write({"plain": "echo"})
    agents = {"plain": {"kind": "command", "argv": ["./plain"]}}

    said = [m for _, m in problems(repo, agents=agents, roles={"default": ["plain", "codex", "x"]})]

    assert "chmod +x ./plain" in said[0]
    assert "npm install -g @openai/codex" in said[1]
    assert "there is no agent `x`" in said[2]


@pytest.mark.parametrize(
    "agent, expected",
    [
        ({"kind": "claude"}, "anthropic"),
        ({"kind": "codex", "model": "o3"}, "openai"),
        ({"kind": "opencode", "model": "openrouter/anthropic/claude-opus-4"}, "anthropic"),
        ({"kind": "opencode", "model": "mistral/large"}, "mistral"),
        ({"kind": "claude", "family": "zhipu"}, "zhipu"),
        ({"kind": "acp", "argv": ["npx", "@google/gemini-cli", "--acp"]}, "google"),
        ({"kind": "acp", "argv": ["qwen", "--acp"]}, "qwen"),
        ({"kind": "acp", "argv": ["qwen", "--acp"], "model": "gpt-5"}, "openai"),
        (PRESENT, "it"),
    ],
)
def test_family(agent, expected):
    assert family(Settings(agents={"it": agent}), "it") == expected


def account(name="it", **agent):
    return provider(Settings(agents={name: agent}), name)


def test_agents_on_one_account_pause_together():
    tuned = {"argv": ["/opt/claude", "--effort", "max"], "env": {"MAX_THINKING_TOKENS": "9"}}

    assert account("a", kind="claude") == account("b", kind="claude", model="opus", **tuned)
    assert account("a", **PRESENT) == account("b", **PRESENT)


def test_a_cloud_that_the_shell_chooses_pauses_apart_from_the_subscription(monkeypatch):
    subscription, codex = account(kind="claude"), account(kind="codex")
    monkeypatch.setenv("CLAUDE_CODE_USE_FOUNDRY", "1")
    other_resource = account(kind="claude", env={"ANTHROPIC_FOUNDRY_RESOURCE": "other"})

    assert len({subscription, account(kind="claude"), other_resource}) == 3
    assert account(kind="codex") == codex


def test_other_accounts_pause_apart_and_no_key_shows():
    keys = [
        account(kind="claude"),
        account(kind="claude", env={"ANTHROPIC_API_KEY": "sk-one"}),
        account(kind="claude", env={"ANTHROPIC_API_KEY": "sk-two"}),
        account(kind="claude", env={"CLAUDE_CONFIG_DIR": "/work"}),
        account(kind="claude", argv=["claude-at-work"]),
        account(kind="codex"),
        account(kind="codex", argv=["--profile", "work"]),
        account(kind="opencode", model="anthropic/x"),
        account(kind="opencode", model="openai/x"),
        account(kind="acp", argv=["qwen", "--acp"]),
        account(kind="acp", argv=["qwen", "--acp"], env={"OPENAI_API_KEY": "sk-one"}),
        account(kind="acp", argv=["goose", "acp"], model="anthropic/x"),
        account(kind="acp", argv=["goose", "acp"], model="openai/x"),
        account(**PRESENT),
        account(**PRESENT, env={"MODE": "quick"}),
    ]

    assert len(set(keys)) == len(keys)
    assert all(re.fullmatch(r"[a-z]+(-[0-9a-f]{8})?", key) for key in keys)
