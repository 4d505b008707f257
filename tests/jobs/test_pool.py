"""Worktrees pass from job to job, and nothing else does."""

import asyncio
import json

import pytest

from autopilot.core.secrets import Secrets
from autopilot.jobs import supervisor_client
from autopilot.jobs.folder import job_folder
from autopilot.storage.state_paths import RepoStateDir
from tests.jobs.harness import agent, command, ignore

FILES = "find . -name .git -prune -o -type f -print | sort | cut -c3-"


async def test_reuse_leaks_nothing(repo, run):
    repo.git("switch", "-c", "side")
    repo.commit({"a": "side\n"})
    repo.git("switch", "main")
    start = repo.commit({".gitignore": "*.log\nnode_modules/\n", "a": "a\n", "vendor/v": "v\n"})
    mess = """
        pwd; git merge side >&2; mkdir -p node_modules/x target locked/in; git init -q nested
        touch node_modules/x/y target/t pass.log vendor/new locked/in/f; chmod a-w locked/in
        git update-index --skip-worktree README.md; git update-index --assume-unchanged vendor/v
        echo w > vendor/v; echo > README.md; touch "$(git rev-parse --git-dir)/index.lock"
    """
    first = await run(command(mess, start, "mess"))
    look = f"pwd; {FILES}; cat README.md a vendor/v; git ls-files -v | grep -v ^H"
    look += "; git status --short; git rev-parse -q --verify MERGE_HEAD; git add -A"
    second = await run(command(look, start))
    assert second.exit_code == 0
    assert second.stdout.splitlines() == [
        first.stdout.strip(),
        *(".gitignore", "README.md", "a", "vendor/v", "# Scratch", "a", "v"),
    ]


@pytest.mark.parametrize(
    "damage",
    [
        'rm -rf "$PWD"',
        'rm -rf "$(git rev-parse --git-dir)"',
        "echo '* eol=crlf' > .gitattributes; rm README.md",
        "rm README.md; chmod a-w .",
    ],
)
async def test_a_wrecked_worktree_does_the_next_job_no_harm(repo, run, damage):
    await run(command(damage, repo.tip(), "damage"))
    result = await run(command("git status --short; cat README.md", repo.tip()))
    assert result.stdout == "# Scratch\n"
    assert len(repo.worktrees()) == 1


async def test_setup_is_skipped_only_while_it_still_holds(repo, run, tmp_path):
    setup = f"echo >> {tmp_path}/runs; mkdir -p deps; echo ok | tee deps/x generated"
    repo.write({".env": "1"})
    names = iter(range(99))

    async def runs_after(script="true", setup=setup):
        job = command(f"cat deps/x generated && {script}", repo.tip(), f"c{next(names)}")
        assert (await run(job, setup=setup, copy=".env")).stdout == "ok\nok\n"
        return len((tmp_path / "runs").read_text())

    assert await runs_after() == 1
    repo.git("commit", "--allow-empty", "-m", "Same tree")
    assert await runs_after("echo no > deps/x") == 1
    assert await runs_after("rm generated") == 2
    assert await runs_after() == 3
    repo.commit({"a": ""})
    assert await runs_after() == 4
    repo.write({".env": "22"})
    assert await runs_after() == 5
    assert await runs_after(setup=f"{setup}; true") == 6


@pytest.mark.parametrize(
    ("setup", "check"),
    [
        ("echo set >> README.md", "grep set README.md"),
        ("echo set >> .env", "grep set .env"),
        ("mkdir out", "test -d out"),
    ],
)
async def test_setup_runs_again_when_a_checkout_undoes_it(repo, run, setup, check):
    repo.write({".env": ""})
    for name in ("one", "two"):
        result = await run(command(check, repo.tip(), name), setup=setup, copy=".env")
        assert result.exit_code == 0


async def test_a_folder_that_setup_made_stays_until_a_job_writes_in_it(repo, run):
    setup = "mkdir -p gen; echo ran >> gen/runs"
    await run(command("true", repo.tip(), "first"), setup=setup)
    edit = await run(agent("cat gen/runs; touch gen/cheat a", repo.commit({"b": ""})), setup=setup)
    assert edit.output.startswith("ran\nran\nNot committed") and edit.left_out == ["gen/cheat"]
    assert (await run(command("ls gen", edit.commit), setup=setup)).stdout == "runs\n"


async def test_copy_does_not_follow_a_committed_link(repo, run, tmp_path):
    (tmp_path / "outside").mkdir()
    linked = await run(agent(f"ln -s {tmp_path}/outside conf", repo.tip()))
    repo.write({"conf/.env": "K=1"})
    await run(command("true", linked.commit), copy="conf/.env")
    assert list((tmp_path / "outside").iterdir()) == []


async def test_a_worktree_on_the_commit_is_preferred_and_close_removes_all(repo, make_runner):
    runner, commits = make_runner(), [repo.tip(), repo.commit({"a": ""})]
    jobs = (command("pwd; sleep 0.3", commit, commit) for commit in commits)
    first = await asyncio.gather(*(runner.run(job, ignore) for job in jobs))
    for commit, earlier in zip(commits, first, strict=True):
        again = await runner.run(command("pwd", commit, f"again-{commit}"), ignore)
        assert again.stdout == earlier.stdout
    assert len(repo.worktrees()) == 2
    await runner.close()
    assert list(RepoStateDir(repo.path).worktrees.iterdir()) == []
    assert list(RepoStateDir(repo.path).folder.glob("pool/job-*")) == []


async def test_a_job_without_a_commit_runs_in_the_checkout(repo, run):
    result = await run(command("pwd; touch made", None), setup="false", sandbox=True)
    assert (result.stdout, repo.worktrees()) == (f"{repo.path}\n", [])
    assert (repo.path / "made").exists()


async def test_a_commit_that_is_not_there_is_unstartable(run):
    result = await run(agent("true", "1" * 40))
    assert (result.ending, result.commit) == ("unstartable", None)
    assert "1" * 40 in result.output


async def test_the_log_is_bounded_and_no_file_holds_a_secret(repo, run, monkeypatch):
    monkeypatch.setattr(supervisor_client, "LOG_BYTES", 100_000)
    secret = 'hunter2"hunter2'
    monkeypatch.setenv("PLAIN", secret)
    monkeypatch.setenv("ESCAPED", json.dumps(secret))
    job = command('seq 100000; echo "$PLAIN"', repo.tip())
    secrets = Secrets(frozenset({secret}))
    await run(job, secrets=secrets, setup='echo "$PLAIN" >&2')
    await run(agent('echo "final $ESCAPED"', repo.tip()), secrets=secrets, fix="echo $PLAIN; false")
    log = job_folder(RepoStateDir(repo.path), job.id) / "log"
    assert log.stat().st_size <= 100_000
    assert log.read_text().endswith("100000\n***\n")
    files = [file for file in RepoStateDir(repo.path).folder.rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == []
    assert (await run(job, secrets=secrets)).stdout.endswith(f"{secret}\n")
