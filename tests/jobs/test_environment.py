"""Nothing in a job's environment leads to the user's checkout."""

import asyncio
import os
import sys

import pytest

from tests.jobs.harness import agent, command, ignore
from tests.support.environment import make_home
from tests.support.venvs import Venv

# What `pip install -e .` comes to.
INSTALL = (
    """echo "$PWD/src" > "$(python -c 'import site; print(site.getsitepackages()[0])')/a.pth" """
)


@pytest.fixture
def commit(repo):
    """Its files say `commit`, and those of the checkout say `checkout`."""

    def files(value):
        tool = f"#!/bin/sh\necho {value}\n"
        return {"src/app/__init__.py": f"VALUE = '{value}'\n", "bin/tool": tool}

    tip = repo.commit({".gitignore": ".venv/\nnode_modules/\n", **files("commit")})
    repo.write(files("checkout"))
    return tip


@pytest.fixture
def activate(monkeypatch):
    def set_variables(venv):
        for name, value in venv.activated.items():
            monkeypatch.setenv(name, value)
        return venv

    return set_variables


@pytest.mark.parametrize("how", ["pth", "finder", "egg-link", "symlink"])
async def test_an_editable_install_leads_to_the_worktree(repo, run, commit, activate, how):
    activate(Venv(repo.path / ".venv").install_editable(repo.path / "src", how))
    result = await run(command("runtests; PYTHONPATH= python -I -m runner", commit))
    assert result.stdout == "commit\ncommit\n"


async def test_so_does_one_that_only_the_command_names(repo, run, commit, home):
    venv = Venv(home / "venv").install_editable(repo.path / "src")
    assert (await run(command(f"{venv.path}/bin/runtests", commit))).stdout == "commit\n"


async def test_so_does_one_of_the_users_other_worktree(repo, run, commit, activate, home):
    repo.git("worktree", "add", "--detach", home / "other")
    (home / "other/src/app/__init__.py").write_text("VALUE = 'other'\n")
    activate(Venv(home / "venv").install_editable(home / "other/src"))
    assert (await run(command("runtests", commit))).stdout == "commit\n"


async def test_worktrees_share_no_cargo_build_folder(run, commit, home, monkeypatch):
    monkeypatch.setenv("CARGO_TARGET_DIR", str(home / "target"))
    result = await run(command('basename "$CARGO_TARGET_DIR" .cargo; basename "$PWD"', commit))
    build_folder, worktree = result.stdout.split()
    assert build_folder == worktree


async def test_so_does_one_in_an_interpreter_that_is_no_venv(repo, run, commit, home, monkeypatch):
    site = home / ".local/lib/python{}.{}/site-packages".format(*sys.version_info)
    site.mkdir(parents=True)
    (site / "app.pth").write_text(f"{repo.path}/src\n")
    (home / "bin").mkdir()
    (home / "bin/python3").symlink_to(os.path.realpath(sys.executable))
    script = home / "bin/runtests"
    script.write_text(f"#!{home}/bin/python3\nimport app\nprint(app.VALUE)\n")
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    result = await run(command("runtests; python3 -c 'import app; print(app.VALUE)'", commit))
    assert result.stdout == "commit\ncommit\n"


async def test_a_copied_venv_and_copied_links_lead_to_the_worktree(repo, run, commit):
    Venv(repo.path / ".venv").install_editable(repo.path / "src", "finder")
    (repo.path / "node_modules").mkdir()
    (repo.path / "node_modules/workspace").symlink_to(repo.path / "bin")
    script = ".venv/bin/runtests; node_modules/workspace/tool; . .venv/bin/activate; runtests"
    result = await run(command(script, commit), copy=".venv, node_modules")
    assert result.stdout == "commit\n" * 3


async def test_setup_installs_into_neither_the_users_venv_nor_another_jobs(
    repo, make_runner, commit, activate, tmp_path
):
    venv = activate(Venv(tmp_path / "outside").install_editable(repo.path / "src"))
    before = sorted(venv.site.glob("*.pth"))
    other = repo.commit({"src/app/__init__.py": "VALUE = 'other'\n"})
    both = 'touch $HOME/at.$$; until [ "$(ls $HOME/at.* | wc -l)" -eq 2 ]; do sleep 0.02; done'
    runner = make_runner(setup=INSTALL)
    jobs = [command(f"{both}; runtests", each, each) for each in (commit, other)]
    results = await asyncio.gather(*(runner.run(job, ignore) for job in jobs))
    assert [result.stdout for result in results] == ["commit\n", "other\n"]
    assert sorted(venv.site.glob("*.pth")) == before


async def test_an_agents_install_helps_no_check(repo, run, commit, activate):
    activate(Venv(repo.path / ".venv"))
    assert "commit" in (await run(agent(f"{INSTALL}; runtests", commit))).output
    assert "No module named 'app'" in (await run(command("runtests", commit))).stderr


async def test_a_venv_that_setup_makes_comes_before_the_users(repo, run, commit, activate):
    activate(Venv(repo.path / ".venv"))
    script = '[ "$VIRTUAL_ENV $(type -p python)" = "$PWD/.venv $PWD/.venv/bin/python" ]'
    result = await run(command(script, commit), setup="python -m venv --without-pip .venv")
    assert result.exit_code == 0


@pytest.mark.parametrize("homes_name", ["", "a name"])
async def test_a_state_folder_with_a_space_works_or_says_why_not(
    repo, run, commit, activate, monkeypatch, home, homes_name
):
    monkeypatch.setenv("HOME", str(make_home(home / homes_name)))
    monkeypatch.setenv("XDG_STATE_HOME", f"{home}/Application Support")
    activate(Venv(repo.path / ".venv").install_editable(repo.path / "src"))
    assert (await run(command("runtests", commit))).stdout == "commit\n"
    absolute = await run(command(f"{repo.path}/bin/tool", commit, "absolute"))
    if homes_name:  # which leaves the worktrees no place without a space
        assert absolute.ending == "unstartable" and "Use a relative path" in absolute.output
    else:
        assert absolute.stdout == "commit\n"


async def test_variables_and_commands_lead_to_the_worktree(repo, run, commit, monkeypatch, home):
    (home / "link").symlink_to(repo.path)
    monkeypatch.setenv("PATH", f"{repo.path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"/nowhere:{home}/link/src")
    monkeypatch.setenv("PROJECT_ROOT", str(repo.path))
    monkeypatch.setenv("OLDPWD", str(repo.path))
    script = f"""
        tool; python -c 'import app; print(app.VALUE)'; $PROJECT_ROOT/bin/tool
        cd - || echo commit; ~/link/bin/tool; cd "{repo.path}" && bin/tool
    """
    assert (await run(command(script, commit))).stdout == "commit\n" * 6


async def test_only_an_agent_may_use_what_only_the_checkout_has(repo, run, commit, monkeypatch):
    repo.write({"node_modules/.bin/built": "#!/bin/sh\n", "login.json": ""})
    monkeypatch.setenv("PATH", f"{repo.path}/node_modules/.bin:{os.environ['PATH']}")
    monkeypatch.setenv("LOGIN", f"{repo.path}/login.json")
    assert (await run(agent("built && cat $LOGIN", commit))).exit_code == 0
    check = await run(command("built || cat $LOGIN", commit))
    assert check.exit_code == 1
    assert f"PATH names {repo.path}/node_modules/.bin" in check.output
