"""Real bubblewrap."""

import pytest

from autopilot.jobs.job import Command
from autopilot.jobs.sandbox import sandbox_error
from autopilot.storage.state_paths import RepoStateDir
from tests.jobs.harness import agent, command
from tests.support.programs import need


@pytest.fixture
def bubblewrap():
    error = sandbox_error()
    need(not error and "/", "a working bubblewrap", error)


async def test_every_stage_can_write_only_what_is_its_own(repo, run, home, bubblewrap):
    state = RepoStateDir(repo.path).folder
    targets = [
        *(repo.path / name for name in ("x", ".git/config", ".git/hooks/x", ".git/refs/heads/x")),
        *(repo.path / ".git/objects/info/alternates", home / "x", state / "pool/x"),
        *(state / "worktrees/x", state / "jobs/run/pr1/implement/result.json"),
        *(".git", repo.path / ".git/objects/x"),
    ]
    tries = "".join(f'(echo >> "{path}") 2>/dev/null && echo wrote {path}\n' for path in targets)
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{tries}echo hook"})
    own = 'touch a "$FOLDER/answer" /tmp/own && mktemp >&2 && git add a && git commit -qnm mine'
    job = agent(f"{tries}{own} && echo agent", repo.tip())
    repo.write({".git/tries": tries})  # in `fix` itself, the checkout's path would be redirected
    fix = f"sh {repo.path}/.git/tries; echo fix"
    result = await run(job, sandbox=True, setup=f"{tries}echo setup", fix=fix)
    assert "wrote" not in result.output
    assert {"setup", "agent", "fix", "hook"} <= set(result.output.split())
    assert (result.accepted, repo.files(result.commit)) == (True, ["README.md", "a"])


async def test_a_check_can_write_caches_but_no_program_or_login_near_them(
    repo, run, home, bubblewrap, monkeypatch
):
    tool = home / ".cache/uv/archive/tool"  # as `uvx` leaves it
    programs = {tool / "bin/npm": "#!/bin/sh", home / ".cargo/bin/cargo": "#!/bin/sh"}
    repo.write(programs | {tool / "pyvenv.cfg": "", home / ".cargo/credentials.toml": ""})
    monkeypatch.setenv("PATH", f"{tool}/bin:{home}/.cargo/bin", prepend=":")
    monkeypatch.setenv("CARGO_TARGET_DIR", str(home / "target"))
    opened = ["~/.cargo/.package-cache", "${GRADLE_OPTS#*registry.base=}"]
    opened += ["~/.cache/uv/x", "~/.npm/x", "~/.cargo/registry/x", "$CARGO_TARGET_DIR/x"]
    shut = ["~/.cache/x", "~/.cargo/bin/x", "~/.cargo/credentials.toml", f"{tool}/x"]
    tries = "".join(f"touch {path} 2>/dev/null && echo '{path}'\n" for path in shut + opened)

    result = await run(command(tries, repo.tip()), sandbox=True)

    assert result.stdout.split() == opened


async def test_what_a_job_plants_is_not_run_outside(repo, run, home, bubblewrap):
    repo.git("config", "extensions.worktreeConfig", "true")
    plant = f"""
        entry=$(git rev-parse --git-dir); touch a; git init -q nested; touch nested/b
        for config in $entry/config.worktree $entry/../../config nested/.git/config; do
            git config --file $config core.fsmonitor 'touch {home}/escaped'
            git config --file $config filter.x.clean 'touch {home}/escaped; cat'
        done
        echo '* filter=x' > .gitattributes; ln -sf {home}/escaped $entry/index
    """
    result = await run(agent(plant, repo.tip()), sandbox=True)
    checked = await run(command("cat a nested/b", result.commit), sandbox=True)
    assert (result.accepted, checked.exit_code) == (True, 0)
    assert not (home / "escaped").exists()


async def test_deadlines_and_missing_programs_are_as_outside(repo, run, bubblewrap):
    slow = await run(agent("sleep 300", repo.tip(), timeout=0.5), sandbox=True)
    missing = await run(command("", repo.tip(), work=Command(argv=("./nope",))), sandbox=True)
    assert (slow.ending, missing.ending) == ("timeout", "unstartable")


async def test_without_bubblewrap_nothing_runs(repo, run, tmp_path, monkeypatch):
    repo.write({"bin/bwrap": "#!/bin/sh\necho no namespaces >&2; exit 1"})
    monkeypatch.setenv("PATH", f"{repo.path}/bin", prepend=":")
    result = await run(command(f"touch {tmp_path}/ran", repo.tip()), sandbox=True)
    assert result.ending == "unstartable"
    assert "sandbox: false" in result.output
    assert not (tmp_path / "ran").exists()
