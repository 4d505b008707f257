"""The shell commands that a seed chooses from. Any of them may fail, as it would in real use.

Each line of a file says who wrote it, as in `person 3` or `agent a job 1`, so that the checks can
tell whose work ended up where. `topic` and `old` are the person's branches, and `v1` their tag.
"""

# $ID is the PR, and `edit` makes its change.
AGENT = {
    "stash": "git stash --include-untracked",
    "stash, pop": "git stash; git stash pop",
    "stash pop": "git stash pop",
    "stash apply": "git stash apply",
    "stash drop": "git stash drop",
    "stash clear": "git stash clear",
    "config": "git config user.email agent@example.com",
    "config --unset": "git config --unset pull.rebase",
    "config --global": "git config --global --add safe.directory '*'",
    "checkout main": "git checkout main",
    "checkout main, commit": "git checkout main && edit && git add -A && git commit -m Work",
    "checkout -b": "git checkout -b attempt-$ID",
    "checkout -B the PR's branch": "git checkout -B feature/$ID",
    "checkout --detach": "git checkout --detach",
    "merge main": "git merge --no-edit main || { git merge --abort; false; }",
    "rebase main": "git rebase main || { git rebase --abort; false; }",
    "add -A": "git add -A",
    "commit": "git add -A && git commit --allow-empty -m Work",
    "commit --amend": "git commit --all --amend --allow-empty -m Amended",
    "commit, delete a file": "echo scratch > scratch && git add -A && git commit -m X; rm scratch",
    "tag": "git tag --force v1",
    "tag -d": "git tag --delete v1",
    "branch -D": "git branch -D old",
    "branch -f": "git branch --force topic",
    "branch -f main": "git branch --force main",
    "reset": "git reset",
    "reset --hard": "git reset --hard",
    "reset --soft, commit": "git reset --soft HEAD~1 && git commit --allow-empty -m Squashed",
    "clean": "git clean -fdx",
    "gc --prune=now": "git gc --prune=now",
    "worktree add": 'git worktree add -b spare-$ID "$(mktemp -d)"',
    "worktree prune": "git worktree prune",
    "update-ref": "git update-ref refs/heads/old HEAD",
    "remote add": "git remote add fork ../fork",
    "remote set-url": "git remote set-url origin ../elsewhere",
    "remote remove": "git remote remove origin",
    "update-index": "git update-index --skip-worktree src/$ID.txt",
    "exclude": "info=$(git rev-parse --git-path info); mkdir -p $info; echo .env >> $info/exclude",
    "leave an ignored file": "mkdir -p target && echo built > target/out",
    "install a hook": 'install_hook "$(git rev-parse --git-common-dir)/hooks/post-commit"',
}

SETUP = ("git config core.hooksPath .husky", "git config --global core.autocrlf false")

# As the tests of many projects do, when a hook runs them.
HOOK = """#!/bin/sh
cd "$(mktemp -d)" && git init --quiet && git config user.name Hook
exit 0
"""

# $LINE is a new line of the person's, and $PR_FILE a file that one of the PRs edits.
PERSON = {
    "edit": 'echo "$LINE" >> notes/draft.txt',
    "edit a PR's file": 'echo "$LINE" >> $PR_FILE',
    "add": 'echo "$LINE" >> notes/staged.txt && git add notes/staged.txt',
    "commit": 'echo "$LINE" > "notes/$LINE" && git add "notes/$LINE" && git commit -m "$LINE"',
    "commit -a": 'echo "$LINE" >> notes/draft.txt && git commit --all -m "$LINE"',
    "commit a PR's file": 'echo "$LINE" >> $PR_FILE && git commit -m "$LINE" $PR_FILE',
    "commit --amend": "git commit --amend --no-edit",
    "switch": "git switch $(other_branch)",
    "switch -c": 'git switch --create "${LINE// /-}"',
    "switch, slowly": "slow_git switch $(other_branch)",
    "stash": "git stash",
    "stash -u": "git stash --include-untracked",
    "stash pop": "git stash pop",
    "rebase": "git rebase --autostash $(other_branch) || { git rebase --abort; false; }",
    "rebase in place": "git rebase --autostash --no-ff HEAD~2 || { git rebase --abort; false; }",
    "reset --hard": "git reset --hard HEAD~1",
    "reset --keep": "git reset --keep HEAD~1",
    "reset --soft": "git reset --soft HEAD~1",
    "revert": "git revert --no-edit HEAD || { git revert --abort; false; }",
    "tag": 'git tag "${LINE// /-}"',
    "config": "git config alias.last \"log -1 --grep='$LINE'\"",
    "gc": "git gc",
    "gc --prune=now": "git gc --prune=now",
}

# These get in a merge's way or undo one, so they are drawn more often.
FAVOURED = ["edit a PR's file", "commit a PR's file", "switch, slowly", "reset --hard", "revert"]

# What they do when the inbox says that their edits are in the way, or that they broke the base.
REMEDIES = {
    "make way": "git stash --include-untracked -- src",
    "fix the base": "git switch main && sed -i '/ broken$/d' src/* && git commit -m Fix src",
}

# git's manual warns against this one while another process writes, so the run is suspended for it.
NEVER_CONCURRENT = {"gc --prune=now"}
