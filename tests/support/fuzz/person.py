"""The person: works in the checkout, and notices when anybody else has changed what is theirs."""

import os
import subprocess
import time

from tests.support.fuzz import commands
from tests.support.fuzz.checkout import difference

# The name shows in the reflogs, which is how their moves of a branch are told from autopilot's.
IDENTITY = {"GIT_COMMITTER_NAME": "Person", "GIT_EDITOR": "true"}

REPOSITORY = r"""
set -e
mkdir -p src notes
echo target/ > .gitignore
for file in src/{a,b,c}.txt notes/{draft,staged,stashed}.txt; do echo "start $file" > $file; done
git add --all && git commit -m Start
git tag v1 && git branch old
# Enough history that no `reset` or `rebase` reaches back to before the plan.
for n in {1..14}; do git commit --allow-empty -m "Earlier $n"; done
git remote add origin ../origin && git update-ref refs/remotes/origin/main HEAD
git config pull.rebase true
git switch --create topic
echo "person on a branch" > notes/topic.txt && git add notes && git commit -m Topic
git switch $BRANCH
echo "person stashed" >> notes/stashed.txt && git stash
echo "person staged" >> notes/staged.txt && git add notes
echo "person unstaged" >> notes/draft.txt
echo "person untracked" > notes/untracked.txt
"""

SHELL = r"""
other_branch() { [ "$(git branch --show-current)" = main ] && echo topic || echo main; }
slow_git() {
  git -c core.attributesFile="$HOME/slow" -c filter.slow.smudge='sleep 0.15; cat' "$@"
}
eval "$1"
status=$?
# They give up on a conflict. A merge may hold the index's lock just then.
while [ -n "$(git ls-files --unmerged)" ]; do git reset --hard || sleep 0.05; done
exit $status
"""

MERGE_SECONDS = 10  # that a merge may take to update the files, the index and the branch


class Person:
    def __init__(self, checkout, desk, env, broke):
        self.checkout, self._desk, self._broke = checkout, desk, broke
        self._env = {**os.environ, **env, **IDENTITY}
        self._moves = 0
        self._explained = set()  # lines of others that may be uncommitted
        self._left = {}

    def set_up(self, scenario):
        made = self._shell(REPOSITORY, BRANCH=scenario.branch)
        assert made.returncode == 0, made.stderr
        (self.checkout.home / "slow").write_text("*.txt filter=slow\n")
        if scenario.hook:
            hook = self.checkout.path / ".git/hooks/pre-commit"
            hook.parent.mkdir(exist_ok=True)
            hook.write_text(commands.HOOK)
            hook.chmod(0o755)
        self._left = self._belongings()

    def make(self, move, job, release=lambda: None):
        """`release` lets the job go on, just before a concurrent move."""
        self.look()
        if move.delay is not None:
            release()
            time.sleep(move.delay)
        self._moves += 1
        script = (commands.PERSON | commands.REMEDIES)[move.command]
        ran = self._shell(SHELL, script, LINE=f"person {self._moves}", PR_FILE=f"src/{move.pr}.txt")
        when = job if move.delay is None else f"{move.delay} s after {job}"
        self.log(when, move.command, ran.returncode)
        if move.command == "reset --soft" and not ran.returncode:  # it stages the commit it undoes
            step = [step for step in self.checkout.steps("HEAD") if step.by == "Person"][-1]
            undone = difference(self.checkout.lines(step.new), self.checkout.lines(step.old))
            self._explained |= {line for *_, line in undone}
        self._left = self._belongings()

    def log(self, when, command, status):
        with (self._desk / "commands").open("a") as log:
            log.write(f"person\t{when}\t{command}\t{status}\n")

    def look(self):
        """Is everything as their last command left it?"""
        left, self._left = self._left, self._belongings()
        for part, now in self._left.items():
            if now != left[part]:
                lost, gained = sorted(left[part] - now), sorted(now - left[part])
                self._broke(6, f"the person's {part} changed: lost {lost}, gained {gained}")

    def _belongings(self):
        """Waits out a merge, during which a PR's lines look like uncommitted edits."""
        deadline = time.monotonic() + MERGE_SECONDS
        while strange := self._not_theirs(found := self.checkout.belongings()):
            if time.monotonic() > deadline:
                self._broke(6, f"the checkout has edits that the person never made: {strange}")
                self._explained |= {line for *_, line in strange}
            time.sleep(0.1)
        return found

    def _not_theirs(self, belongings):
        return [
            (part, sign, file, line)
            for part in ("staged edits", "unstaged edits")
            for sign, file, line in sorted(belongings[part])
            if not line.startswith("person ") and line not in self._explained
        ]

    def _shell(self, script, *args, **env):
        return subprocess.run(
            ["bash", "-c", script, "person", *args],
            cwd=self.checkout.path,
            env=self._env | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
