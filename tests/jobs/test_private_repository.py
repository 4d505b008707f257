"""A job's git state is its own, in every kind of clone."""

import shutil
import subprocess

import pytest

from autopilot.core.job_refs import JobRefs
from autopilot.core.secrets import Secrets
from autopilot.core.settings import Settings
from autopilot.git.repository import Repository
from autopilot.git.worktrees import add_worktree
from autopilot.jobs.local import LocalRunner
from tests.jobs.harness import ScriptHarness, agent, command, ignore
from tests.support.programs import need
from tests.support.repo import Repo

BASE_REFS = ("refs/heads/main", "refs/remotes/origin/main")
CARELESS = """
    git stash; git stash pop; git stash clear; git config user.name X; git config --global a.b c
    git tag -d v1; git tag v2; git branch -D wip; git branch -f main HEAD; git remote remove origin
    git update-ref refs/heads/x HEAD; git worktree prune; git reflog expire --expire=now --all
    git gc -q --prune=now; echo x > "$(git rev-parse --git-path hooks)/post-commit"
    echo '*' >> "$(git rev-parse --git-path info/exclude)"; true
"""


def on_branch(base):
    return {"refs": JobRefs(branch="feature/a", base=base, base_refs=BASE_REFS)}


def changes(repo, start, commit):
    return repo.git("diff", "--name-status", start, commit).replace("\t", " ").splitlines()


def git_state(repo, home):
    files = [home / ".gitconfig", *(repo.path / ".git" / n for n in ("config", "index", "HEAD"))]
    files += [*repo.path.glob(".git/hooks/*"), *repo.path.glob(".git/info/*")]
    refs = repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/remotes")
    return {file: file.read_bytes() for file in files}, refs, repo.git("stash", "list", "--raw")


async def run_in(clone, job):
    runner = LocalRunner(Repository(clone.path), Settings(), ScriptHarness(), Secrets())
    try:
        return await runner.run(job, ignore)
    finally:
        await runner.close()


@pytest.mark.parametrize("stage", ["agent", "setup", "fix", "hook"])
async def test_no_git_command_reaches_the_users_repository(repo, run, home, stage):
    repo.git("tag", "v1")
    repo.git("branch", "wip")
    repo.git("remote", "add", "origin", "../elsewhere")
    repo.write({"README.md": "the user's stash\n"})
    repo.git("stash")
    repo.write({"staged": ""})
    repo.git("add", "staged")
    if stage == "hook":
        init = "(cd $(mktemp -d); git init; git config user.name X)"
        repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{init}\n{CARELESS}"})
    before = git_state(repo, home)
    script = f"{CARELESS if stage == 'agent' else ''}\ntouch a"
    settings = {stage: CARELESS} if stage in ("setup", "fix") else {}
    result = await run(agent(script, repo.tip(), **on_branch(repo.tip())), **settings)
    assert "Deleted tag 'v1'" in result.output
    assert git_state(repo, home) == before
    assert changes(repo, "main", result.commit) == ["A a"]
    assert repo.git("log", "-1", "--format=%an", result.commit) == "Test"


async def test_a_job_is_on_its_branch_with_the_base_and_tags_and_nothing_of_the_last(repo, run):
    base = repo.tip()
    repo.git("tag", "v1")
    work = await run(agent("git config a.b c; git tag v2; touch a; git stash -u; touch b", base))
    repo.commit({"later": ""})
    look = "git branch --show-current; git tag; git stash list; git config a.b"
    look += "; git diff --name-only origin/main; git rev-parse main; git config user.name"
    result = await run(command(look, work.commit, **on_branch(base)))
    assert result.stdout.split() == ["feature/a", "v1", "b", base, "Test"]


async def test_a_job_cannot_push(repo, run, tmp_path):
    repo.git("clone", "--quiet", "--bare", ".", tmp_path / "origin.git")
    repo.git("remote", "add", "origin", tmp_path / "origin.git")
    script = "git fetch -q && touch a && git add a && git commit -qm a; ! git push origin HEAD:main"
    assert (await run(agent(script, repo.tip()))).accepted
    assert Repo(tmp_path / "origin.git").tip() == repo.tip()


async def test_config_that_is_included_for_the_users_folder_holds(repo, run, home):
    (home / "work.inc").write_text("[user]\nemail = work@example.com\n")
    (home / "all.inc").write_text("[some]\nvalue = once\n")
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", "work.inc")
    repo.git("config", "--global", "include.path", "all.inc")
    result = await run(
        command("git config user.email; git config --get-all some.value", repo.tip())
    )
    assert result.stdout.split() == ["work@example.com", "once"]


@pytest.mark.parametrize(
    "move",
    ["git switch wip", "git checkout HEAD~2", "git checkout main", "git reset --hard HEAD~2"],
)
@pytest.mark.parametrize("then", ["true", "git add -A; git commit -m mine"])
async def test_checking_out_other_work_is_no_edit(repo, run, move, then):
    base = repo.commit({"theirs": ""})
    repo.git("switch", "-c", "wip")
    repo.commit({"private": ""})
    repo.git("switch", "--detach", "main")
    start = repo.commit({"earlier": ""})
    result = await run(agent(f"{move}; touch a; {then}", start, **on_branch(base)))
    assert changes(repo, start, result.commit) == ["A a"]
    assert "Only its edits since then are kept" in result.output


async def test_a_reset_within_its_own_branch_is_an_edit(repo, run):
    base, start = repo.tip(), repo.commit({"earlier": ""})
    result = await run(agent("git reset --hard HEAD~; touch a", start, **on_branch(base)))
    assert changes(repo, base, result.commit) == ["A a"]


async def test_what_the_worktree_holds_at_the_end_counts(repo, run):
    script = "git checkout -B feature/a; touch a b; git add -A; git commit -m both; rm b"
    result = await run(agent(script, repo.tip(), **on_branch(repo.tip())))
    assert changes(repo, "main", result.commit) == ["A a"]
    assert repo.subjects(result.commit) == ["Do the work", "Start"]


@pytest.mark.parametrize(
    "aside", ["git stash", "git switch -c try; git commit -m try; git gc; git switch feature/a"]
)
async def test_work_that_a_job_put_aside_is_kept_and_named(repo, run, aside):
    script = f"echo idea > idea; git add idea; {aside}; touch a"
    result = await run(agent(script, repo.tip(), **on_branch(repo.tip())))
    ref = repo.git("for-each-ref", "--format=%(refname)", "refs/autopilot/rescued")
    assert ref in result.output
    assert changes(repo, "main", result.commit) == ["A a"]
    await run(command("true", repo.tip()))
    assert repo.read("idea", ref) == "idea"


async def test_files_that_only_seem_changed_stay_out(repo, run):
    repo.commit({"dos.txt": "a\r\n", "edited.txt": "a\r\n", "tool.txt": "a\r\n"})
    start = repo.commit({".gitattributes": "*.txt text\n"})
    script = "touch *.txt; echo b >> edited.txt; chmod +x tool.txt; git add -A"
    result = await run(agent(script, start))
    assert changes(repo, start, result.commit) == ["M edited.txt", "M tool.txt"]


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none"])
async def test_shallow_and_partial_clones(repo, tmp_path, kind):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit({"a": "old\n"})
    repo.commit({"a": "new\n"})
    repo.git("clone", "--quiet", "--no-checkout", kind, f"file://{repo.path}", tmp_path / "clone")
    clone = Repo(tmp_path / "clone")
    result = await run_in(clone, agent("git log -p > log && git gc -q && cp a b", clone.tip()))
    assert (result.accepted, clone.read("b", result.commit)) == (True, "new")
    assert ("+old" in clone.read("log", result.commit)) == (kind != "--depth=1")


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
async def test_a_sparse_checkout_stays_sparse_but_for_what_the_work_changes(repo, run, index):
    start = repo.commit({"in/a": "", "out/a": "", "out/b": "", "far/a": ""})
    repo.git("sparse-checkout", "set", index, "in")
    files = "find . -type f ! -name .git | sort"
    script = f"{files}; git sparse-checkout set out && echo new > out/a"
    result = await run(agent(script, start, **on_branch(start)))
    assert result.output.split() == ["./README.md", "./in/a"]
    assert changes(repo, start, result.commit) == ["M out/a"]
    checked = await run(command(f"{files}; git status -s", result.commit, **on_branch(start)))
    assert checked.stdout.split() == ["./README.md", "./in/a", "./out/a"]
    assert repo.git("sparse-checkout", "list") == "in"


async def test_a_checkout_that_is_itself_a_linked_worktree(repo, tmp_path):
    repo.git("worktree", "add", "--quiet", "-b", "second", tmp_path / "second")
    result = await run_in(Repo(tmp_path / "second"), agent("git log > a", repo.tip()))
    assert "Start" in repo.read("a", result.commit)


async def test_a_repository_of_sha256_ids(tmp_path):
    subprocess.run(["git", "init", "-q", "--object-format=sha256", tmp_path / "new"], check=True)
    repo = Repo(tmp_path / "new")
    result = await run_in(repo, agent("git log > a", repo.commit({"README.md": ""}, "Start")))
    assert "Start" in repo.read("a", result.commit)


async def test_an_unlocked_git_crypt_repository(repo, run, tmp_path):
    need(shutil.which("git-crypt"), "git-crypt")
    repo.git("crypt", "init")
    repo.commit({".gitattributes": "*.key filter=git-crypt diff=git-crypt\n"})
    start = repo.commit({"a.key": "plain\n"})
    result = await run(
        agent("cp a.key b.key && git add -A && git cat-file --filters :b.key", start)
    )
    assert result.output == "plain\n"
    assert repo.tip(f"{result.commit}:b.key") == repo.tip("main:a.key")
    await add_worktree(Repository(repo.path), tmp_path / "kept", result.commit)
    assert (tmp_path / "kept/b.key").read_text() == "plain\n"
