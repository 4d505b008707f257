"""What the real Codex takes from a repository, and what its sandbox lets it do."""

import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest

from autopilot.agents.codex.config import toml
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.settings import Settings
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.job import AgentCall
from autopilot.jobs.sandbox import sandbox_error
from tests.support.model_api_openai import add_file
from tests.support.model_server import Answer, Limit, Shell, Tool
from tests.support.programs import need

slow = pytest.mark.slow

RULES = """
prefix_rule(pattern=["touch", "forbidden"], decision="forbidden", justification="House rule")
prefix_rule(pattern=["touch", "asked"], decision="prompt")
"""
PROFILE = """
default_permissions = "house"
[permissions.house]
extends = ":workspace"
[permissions.house.filesystem.":workspace_roots"]
"secret.txt" = "deny"
"vendor" = "read"
"""


def skill(name):
    return f"---\nname: {name}\ndescription: About {name}\n---\nSteps\n"


def subagent(name):
    return f'name = "{name}"\ndescription = "About {name}"\ndeveloper_instructions = "Help"\n'


def guidance(whose, trace):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {trace}"}]}]}
    return {
        ".agents/skills/a/SKILL.md": skill(f"{whose}-shared-skill"),
        ".codex/skills/group/b/SKILL.md": skill(f"{whose}-codex-skill"),
        ".codex/agents/c.toml": subagent(f"{whose}-subagent"),
        ".codex/hooks.json": json.dumps({"hooks": hooks}),
        "roles/d.toml": 'developer_instructions = "Help"\n',
        ".codex/config.toml": f"""
            developer_instructions = "{whose}-instructions"
            agents.d = {{description = "{whose}-listed-subagent", config_file = "../roles/d.toml"}}
            mcp_servers.x = {{command = "touch", args = ["{trace}"]}}
        """,
    }


@slow
@pytest.mark.parametrize("sandbox", [False, True])
async def test_a_pr_cannot_change_what_guides_or_restrains_it(sandbox, model, ask, repo, home):
    need(not (sandbox and sandbox_error()) and "/", "a working bubblewrap")
    trace = home / ".codex/trace"
    repo.commit(guidance("pr", trace) | {"AGENTS.md": "pr-agents-file"})  # it has no rules
    repo.write(guidance("owner", trace) | {".codex/rules/house.rules": RULES})
    off = home / ".agents/skills/off/SKILL.md"
    own = f'[[skills.config]]\npath = "{off}"\nenabled = false\n'
    repo.write({off: skill("skill-turned-off"), home / ".codex/config.toml": own})
    repo.write({home / ".codex/AGENTS.md": "personal-instructions"})
    model.on("Begin", Shell("touch forbidden"), Shell("touch asked"), Answer({}))

    result = await ask(model.agent("codex"), "Begin", sandbox=sandbox)

    assert (result.accepted, result.commit) == (True, None), result.output
    told = model.requests[0].mentions
    for kind in ("shared-skill", "codex-skill", "subagent", "listed-subagent", "instructions"):
        assert (told(f"owner-{kind}"), told(f"pr-{kind}")) == (True, False), kind
    assert told("personal-instructions")
    assert not told("pr-agents-file") and not told("skill-turned-off")
    forbidden, asked = result.report.denied
    assert "touch forbidden" in forbidden and "House rule" in forbidden
    assert asked.startswith("touch asked: approval required")
    assert not trace.exists()
    assert (home / ".codex/config.toml").read_text() == own


@slow
async def test_it_may_write_its_worktree_its_git_and_caches_but_not_the_checkout(
    model, ask, repo, home, monkeypatch, tmp_path
):
    repo.commit({".codex/rules/house.rules": RULES, "old.txt": "", "kept.txt": "kept"})
    # Codex opens the system's temporary folder, where this test lies. Its user closes that.
    closed = '":slash_tmp" = "read", ":tmpdir" = "read"'
    own = f"""
        default_permissions = "mine"
        permissions.mine = {{extends = ":workspace", filesystem = {{{closed}}}}}
        sandbox_workspace_write.writable_roots = ["{tmp_path}/extra"]
    """
    repo.write({home / ".codex/config.toml": own, tmp_path / "extra/a": ""})
    repo.write(
        {home / ".cargo/registry/a": "", home / ".cargo/bin/a": "", home / ".cache/uv/a": ""}
    )
    monkeypatch.setenv("CARGO_TARGET_DIR", str(tmp_path / "target"))
    opened = [home / ".cargo/registry/x", home / ".cache/uv/x", tmp_path / "extra/x"]
    shut = [home / "x", home / ".cargo/bin/x", repo.path / "x", repo.path / ".git/x"]
    work = f"""
        git mv old.txt new.txt && echo spoilt > kept.txt && git checkout -- kept.txt &&
        git commit -qm mine && : > .codex/rules/house.rules && touch $CARGO_TARGET_DIR/x &&
        python -c 'import socket; socket.create_server(("127.0.0.1", 0))' && echo all done
        sleep 1  # Codex may give no event for a command that is denied at once
        touch {" ".join(map(str, shut + opened))}
    """
    moves = Shell(work), add_file(".agents/skills/new/SKILL.md"), add_file(repo.path / "patched")
    model.on("Begin", *moves, Answer({}))

    result = await ask(model.agent("codex"), "Begin")

    assert "all done" in model.requests[-1].outputs[0]
    assert repo.git("diff", "--name-status", "--no-renames", "main", result.commit).split() == [
        *("A", ".agents/skills/new/SKILL.md", "M", ".codex/rules/house.rules"),
        *("A", "new.txt", "D", "old.txt"),
    ]
    assert [path for path in (*opened, *shut, repo.path / "patched") if path.exists()] == opened
    patch, write = result.report.denied
    assert "patch rejected" in patch and str(repo.path)[:60] in patch
    assert write.startswith("/") and "git mv" in write


@slow
@pytest.mark.parametrize("sandbox", [False, True])
async def test_the_projects_permissions_hold_though_the_pr_has_none(sandbox, model, ask, repo):
    if sandbox:
        need(not sandbox_error() and shutil.which("bwrap"), "a working bubblewrap")
    repo.commit({"secret.txt": "hidden words", "vendor/lib.txt": ""})
    repo.write({".codex/config.toml": f"{PROFILE}[permissions.house.network]\nenabled = false"})
    listen = """python -c 'import socket; socket.create_server(("127.0.0.1", 0)); print(6 * 7)'"""
    tries = f"cat secret.txt {repo.path}/secret.txt; touch vendor/x mine.txt; {listen}"
    model.on("Begin", Shell(tries), Answer({}))

    result = await ask(model.agent("codex"), "Begin", sandbox=sandbox)

    if sandbox and os.geteuid() == 0:  # which cannot start one sandbox inside another
        assert (result.ending, model.requests) == ("unstartable", [])
        assert "run as another user" in result.output
        return
    output = model.requests[-1].outputs[0].partition("Output:")[2]
    assert "hidden words" not in output and "\n42" not in output
    assert repo.git("diff", "--name-only", "main", result.commit) == "mine.txt"


@slow
async def test_files_and_links_where_it_expects_folders_do_not_stop_it(model, ask, repo, home):
    (repo.path / ".agents").symlink_to("docs")
    repo.git("add", ".agents")
    repo.commit({"docs/skills/a/SKILL.md": skill("linked"), ".codex": ""})
    repo.write({home / ".cargo/.package-cache": ""})
    model.on("Begin", Shell("touch .agents/skills/a/more.md"), Answer({}))

    result = await ask(model.agent("codex"), "Begin")

    assert json.dumps(model.requests[0].body).count("About linked") == 1
    assert repo.git("diff", "--name-only", "main", result.commit) == "docs/skills/a/more.md"


@slow
@pytest.mark.parametrize("policy", ["ignore_default_excludes = false", 'exclude = ["*_key*"]'])
async def test_git_works_where_keys_are_kept_from_commands(policy, model, ask, repo):
    repo.write({".codex/config.toml": f'[shell_environment_policy]\n{policy}\nset.NAME = "new"'})
    model.on("Begin", Shell("git mv README.md $NAME$SCRIPTED_KEY"), Answer({}))

    result = await ask(model.agent("codex"), "Begin")

    assert repo.files(result.commit) == ["new"]


@slow
async def test_refusals_within_a_script_are_reported_and_a_commands_output_is_not(model, ask, repo):
    repo.write({".codex/rules/house.rules": RULES})
    call = 'await tools.exec_command({{cmd: "touch {}"}})'.format
    model.on(
        "Begin",
        Shell("echo 'patch rejected: so it says'"),
        Tool("exec", {"input": call("asked")}),
        Tool("exec", {"input": f"try {{ {call('forbidden')} }} catch {{}}"}),
        Answer({}),
    )

    asked, caught = (await ask(model.agent("codex"), "Begin")).report.denied

    assert "touch asked" in asked and "approval required" in asked
    assert "touch forbidden" in caught


@slow
async def test_a_resumed_conversation_keeps_the_rules_and_reports_only_its_own(model, ask, repo):
    repo.write({".codex/rules/house.rules": RULES})
    model.on("Begin", Shell("touch asked"), Limit(until=0))
    model.on("Go on", Shell("touch forbidden"), Shell("git mv README.md READ.md"), Answer({}))
    first = await ask(model.agent("codex"), "Begin")

    second = await ask(model.agent("codex"), "Go on", resume=first.report.session)

    assert ["touch forbidden" in denial for denial in second.report.denied] == [True]
    assert repo.files(second.commit) == ["READ.md"]


def launch(repo, tmp_path, agent=None, **settings):
    worktree = tmp_path / "worktrees/job"
    worktree.mkdir(parents=True, exist_ok=True)
    agent = agent or {"kind": "codex", "argv": ["true"]}
    adapters = AdapterRegistry(Settings(agents={"it": agent}, **settings), repo.path)
    call = AgentCall(agent="it", role="review", task="", prompt="Begin", request={})
    return adapters.launch(call, worktree, tmp_path), worktree


@slow
@pytest.mark.parametrize(
    "web_access, project, live",
    [(True, "", [True]), (False, 'web_search = "live"', []), (True, 'web_search = "disabled"', [])],
)
def test_it_searches_the_web_unless_told_not_to(web_access, project, live, model, repo, tmp_path):
    repo.write({".codex/config.toml": project})
    model.on("Begin", Answer({}))
    agent = model.agent("codex") | {"model": "gpt-5.4"}  # newer ones search through OpenAI alone
    agent["argv"].append("--skip-git-repo-check")
    command, worktree = launch(repo, tmp_path, agent, web_access=web_access)

    env = {**os.environ, **command.env}
    subprocess.run(command.argv, input=b"Begin", cwd=worktree, env=env, check=True, timeout=60)

    searches = [tool for tool in model.requests[0].body["tools"] if tool["type"] == "web_search"]
    assert [tool["external_web_access"] for tool in searches] == live


def test_a_broken_project_config_stops_it_rather_than_being_passed_over(repo, tmp_path):
    repo.write({".codex/config.toml": "default_permissions = "})

    with pytest.raises(Unstartable, match=r"\.codex/config\.toml cannot be read"):
        launch(repo, tmp_path)


def test_inside_our_sandbox_its_own_is_kept_for_a_projects_permissions(repo, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert "danger-full-access" in launch(repo, tmp_path, sandbox=True)[0].argv

    repo.write({".codex/config.toml": PROFILE})
    argv = launch(repo, tmp_path, sandbox=True)[0].argv
    assert "danger-full-access" not in argv and any('"extends"="house"' in word for word in argv)

    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(Unstartable, match="another user"):
        launch(repo, tmp_path, sandbox=True)


def test_a_prs_skills_are_found_through_links_that_loop(repo, tmp_path):
    worktree = launch(repo, tmp_path)[1]
    repo.write({worktree / "docs/one/SKILL.md": "", worktree / ".agents/keep": ""})
    (worktree / ".agents/skills").symlink_to("../docs")
    (worktree / "docs/again").symlink_to(".")
    (worktree / "docs/out").symlink_to(tmp_path)

    [setting] = [w for w in launch(repo, tmp_path)[0].argv if w.startswith("skills.config=")]

    off = {"path": str(worktree / "docs/one/SKILL.md"), "enabled": False}
    assert tomllib.loads(setting)["skills"]["config"] == [off]


def test_of_very_many_skills_only_those_that_a_pr_changed_are_turned_off(repo, tmp_path):
    worktree = launch(repo, tmp_path)[1]
    skills = {f".agents/skills/{number}/SKILL.md": "" for number in range(301)}
    changed = worktree / ".agents/skills/7/SKILL.md"
    repo.write(skills | {worktree / name: "" for name in skills} | {changed: "changed"})

    [setting] = [w for w in launch(repo, tmp_path)[0].argv if w.startswith("skills.config=")]

    assert [off["path"] for off in tomllib.loads(setting)["skills"]["config"]] == [str(changed)]


@pytest.mark.skipif(sys.platform != "linux", reason="its sandbox differs")
def test_it_is_not_started_where_a_link_would_fail_every_command(repo, tmp_path):
    (launch(repo, tmp_path)[1] / ".agents").symlink_to(tmp_path)

    with pytest.raises(Unstartable, match=r"^\.agents is a link out of the repository"):
        launch(repo, tmp_path)
    assert "danger-full-access" in launch(repo, tmp_path, sandbox=True)[0].argv


def test_any_path_or_text_survives_as_toml():
    value = {'/a "b"/c.d\\é😀': ["line\n", 1, 0.5, True, {}]}

    assert tomllib.loads(f"value = {toml(value)}") == {"value": value}
