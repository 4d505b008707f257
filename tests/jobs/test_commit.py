"""What becomes of an agent's edits."""

import os
import shutil
import subprocess

import pytest

from tests.jobs.harness import agent, command
from tests.support.programs import need


def hook(repo, name, script, folder=".git/hooks"):
    repo.write({f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})


@pytest.mark.parametrize(
    "antics",
    [
        "git add -A; git commit -m mine; git commit --allow-empty -m more",
        "git switch -c elsewhere; git add -A; git commit -m mine",
        "git merge --no-commit --no-ff side",
        "git update-index --skip-worktree README.md",
        'cd "$(git rev-parse --git-dir)"; touch index.lock; echo x > index; echo x > HEAD',
        "rm .git",
    ],
)
async def test_the_working_tree_counts_whatever_was_done_with_git(repo, run, antics):
    repo.git("branch", "side", repo.git("commit-tree", "-p", "main", "-m", "Side", "main^{tree}"))
    result = await run(agent(f"touch a; echo new > README.md; {antics}", repo.tip()))
    assert repo.subjects(result.commit) == ["Do the work", "Start"]
    assert repo.files(result.commit) == ["README.md", "a"]
    assert repo.read("README.md", result.commit) == "new"
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", "side"]


async def test_a_merge_has_two_parents_even_with_nothing_new(repo, run):
    first, second = repo.tip(), repo.commit({"b": ""})
    result = await run(agent("true", first, parents=(first, second)))
    assert repo.git("log", "-1", "--format=%P", result.commit) == f"{first} {second}"


async def test_odd_changes_of_kind_and_name(repo, run):
    start = repo.commit({"file": "", "folder/x": "", "linked/x": "", "real/x": "r", "tool": ""})
    script = """
        rm -r file folder linked; mkdir file; touch file/x folder; ln -s real linked; chmod +x tool
        touch -- '-n *' $'caf\\xe9' $'two\\nlines' ':(top)'
    """
    result = await run(agent(script, start))
    changes = repo.git("diff", "--no-renames", "--name-status", start, result.commit)
    assert changes.replace("\t", " ").splitlines() == [
        *("A -n *", "A :(top)", 'A "caf\\351"', "D file", "A file/x", "A folder", "D folder/x"),
        *("A linked", "D linked/x", "M tool", 'A "two\\nlines"'),
    ]


async def test_ignored_files_count_as_git_would_count_them(repo, run):
    start = repo.commit({".gitignore": "*.log\n", "old.log": "", "kept.log": ""})
    script = "touch junk.log forced.log; git add -f forced.log; git rm --cached old.log"
    result = await run(agent(script, start))
    assert repo.files(result.commit) == [".gitignore", "README.md", "forced.log", "kept.log"]


async def test_a_nested_repository_is_committed_as_files(repo, run):
    script = """
        git init new; touch new/a; git init old; touch old/b
        git -C old add b; git -C old commit -m b; git add old
    """
    result = await run(agent(script, repo.tip()))
    assert repo.files(result.commit) == ["README.md", "new/a", "old/b"]


async def test_what_setup_and_copy_brought_is_not_committed(repo, run):
    start = repo.commit({"lock": "1\n", "conf": "1\n", "gone": "", "src/a": ""})
    repo.write({".env": "K=1", "local/x.pem": "", "certs/a/b": "", "conf": "the user's edit"})
    setup = "mkdir deps empty; touch deps/x src/gen; echo 2 | tee -a lock conf; rm gone"
    script = """
        cat .env local/x.pem certs/a/b || exit 1
        touch src/new local/new empty/new deps/y; echo 3 >> conf; git add -A; git commit -m all
    """
    copy = [".env", "**/*.pem", "certs", "conf", "missing", "../*"]
    result = await run(agent(script, start), setup=setup, copy=copy)
    assert result.accepted
    changed = repo.git("diff", "--name-only", start, result.commit).split()
    assert changed == ["conf", "empty/new", "local/new", "src/new"]
    assert repo.read("conf", result.commit) == "1\n2\n3"


async def test_hooks_see_the_whole_change_and_may_edit_the_message(repo, run, tmp_path):
    draft = await run(agent("touch earlier; false", repo.tip(), "first"))
    hook(repo, "pre-commit", f"git diff --cached --name-only > {tmp_path}/seen; touch litter")
    hook(repo, "commit-msg", 'printf "\\nChange-Id: 7\\n" >> "$1"')
    script = "touch a; git add -A; git commit -n -m mine; touch b"
    result = await run(agent(script, draft.commit, parents=(repo.tip(),)))
    assert (tmp_path / "seen").read_text().split() == ["a", "b", "earlier"]
    assert repo.git("log", "-1", "--format=%B", result.commit) == "Do the work\n\nChange-Id: 7"
    assert repo.files(result.commit) == ["README.md", "a", "b", "earlier"]


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg"])
async def test_a_hook_that_refuses_leaves_a_draft(repo, run, tmp_path, name):
    hook(repo, name, f"echo >> {tmp_path}/runs; git reset -q; echo not like this; exit 1")
    result = await run(agent("touch a", repo.tip()))
    assert not result.accepted
    assert "not like this" in result.rejection
    assert "a" in repo.files(result.commit)
    assert (tmp_path / "runs").read_text() == "\n"


async def test_a_hook_that_reformats_gets_one_more_go(repo, run):
    hook(repo, "pre-commit", "git show :a | grep -q tidy || { echo tidy > a; exit 1; }")
    result = await run(agent("echo messy > a", repo.tip()))
    assert (result.accepted, repo.read("a", result.commit)) == (True, "tidy")

    hook(repo, "pre-commit", "echo again >> a; exit 1")
    result = await run(agent("touch a", repo.tip(), "endless"))
    assert (result.accepted, repo.read("a", result.commit)) == (False, "again\nagain")


async def test_hooks_in_an_untracked_folder_of_the_checkout_are_honoured(repo, run):
    hook(repo, "pre-commit", "exit 1", folder=".husky/_")
    repo.git("config", "core.hooksPath", ".husky/_")
    assert not (await run(agent("touch a", repo.tip()))).accepted


async def test_hooks_get_their_untracked_files_and_none_is_committed(repo, run):
    hook(repo, "pre-commit", '. "$(dirname "$0")/helper"; node_modules/lint', folder="hooks")
    repo.git("add", "hooks")
    start = repo.commit({"README.md": "With hooks"})
    repo.write({"hooks/helper": "git add -A\n", "node_modules/lint": "#!/bin/sh\n"})
    repo.git("config", "core.hooksPath", "hooks")
    result = await run(agent("touch a", start))
    assert result.accepted
    assert repo.files(result.commit) == ["README.md", "a", "hooks/pre-commit"]

    later = await run(command("ls -A . hooks", result.commit))
    assert "helper" not in later.stdout and "node_modules" not in later.stdout
    assert (repo.path / "node_modules/lint").exists()


async def test_a_hook_may_make_a_repository_of_its_own(repo, run, tmp_path):
    hook(repo, "pre-commit", f"mkdir {tmp_path}/x; cd {tmp_path}/x; git init; git config a.b c")
    before = (repo.path / ".git/config").read_text()
    assert (await run(agent("touch a", repo.tip()))).accepted
    assert "b = c" in (tmp_path / "x/.git/config").read_text()
    assert (repo.path / ".git/config").read_text() == before


async def test_a_hook_cannot_stage_what_was_copied(repo, run):
    repo.write({".env": "K=1"})
    hook(repo, "pre-commit", "touch stamp; git add -A")
    result = await run(agent("touch a", repo.tip()), copy=".env")
    assert repo.files(result.commit) == ["README.md", "a", "stamp"]


async def test_commits_are_signed_and_drafts_are_not(repo, run, tmp_path):
    keygen, key = need(shutil.which("ssh-keygen"), "ssh-keygen"), tmp_path / "key"
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (tmp_path / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    repo.git("config", "gpg.format", "ssh")
    repo.git("config", "gpg.ssh.allowedSignersFile", tmp_path / "signers")
    repo.git("config", "user.signingKey", key)
    repo.git("config", "commit.gpgSign", "true")
    signed = await run(agent("touch a", repo.tip()))
    draft = await run(agent("touch a; false", repo.tip(), "crash"))
    os.remove(key)
    keyless = await run(agent("touch a", repo.tip(), "keyless"))
    marks = [repo.git("log", "-1", "--format=%G?", r.commit) for r in (signed, draft, keyless)]
    assert marks == ["G", "N", "N"]
    assert (keyless.accepted, bool(keyless.rejection)) == (False, True)
