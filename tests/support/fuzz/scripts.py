"""The scripted agent and the `verify` of a scenario. Both log what they do in the desk folder."""

import shlex

from tests.support.fuzz import commands

# `meet JOB` lets the person make the moves that the seed gave them at this job.
MEET = r"""
meet() { if [ -p "$DESK/waits/$1" ]; then echo "$1" > "$DESK/meet"; read < "$DESK/waits/$1"; fi; }
"""

AGENT = r"""
export GIT_COMMITTER_NAME=Agent GIT_EDITOR=true
ID=$AUTOPILOT_TASK JOB=$KEY.$N
try() { eval "$2" >&2; printf 'agent\t%s\t%s\t%s\n' "$JOB" "$1" $? >> "$DESK/commands"; }
install_hook() { mkdir -p "${1%/*}" && printf '#!/bin/sh\n' > "$1" && chmod +x "$1"; }

# It can be repeated, and settles a conflict by keeping both sides.
EDITS=$(grep -cE "^(implement|repair) $ID$" "$DESK/calls")
edit() {
  rm -f scratch
  sed -n -E '/^<{7}/,/^>{7}/p' src/$ID.txt >> "$DESK/settled.$ID"
  sed -i -E '/^[<=>]{7}/d' src/$ID.txt
  grep -q "^agent $ID work" src/$ID.txt || echo "agent $ID work" >> src/$ID.txt
  seq -f "agent $ID job %g" $EDITS > src/$ID-new.txt
  if [ -e "$DESK/broken.$JOB" ]; then echo "agent $ID broken" >> src/$ID-new.txt; fi
}
commands() { if [ -e "$DESK/scripts/$JOB.$1" ]; then . "$DESK/scripts/$JOB.$1"; fi; }

commands before
edit
meet "$JOB"
commands after
edit
if [ $AUTOPILOT_ROLE = review ]; then usual; exit; fi
echo "agent $ID job $EDITS" >> "$DESK/finished"
"""

# It hashes the files that it finds in a repository of its own, whatever git says of the worktree.
VERIFY = r"""
N=1
until (set -C; : > "$DESK/marks/verify.$N") 2>/dev/null; do N=$((N + 1)); done
meet verify.$N
grep -rE '^agent . broken|^<{7}' src && exit 1
export GIT_DIR=$DESK/verify.git GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$DESK/marks/index.$N
git add --all --force && git write-tree >> "$DESK/passed"
"""


def install(project, scenario):
    desk = project.desk
    for role in ("implement", "repair", "review"):
        project.agent(role, MEET + AGENT)
    for job, phases in scenario.agent.items():
        for phase, names in zip(("before", "after"), phases, strict=True):
            lines = [shlex.join(["try", name, commands.AGENT[name]]) + "\n" for name in names]
            (desk / "scripts" / f"{job}.{phase}").write_text("".join(lines))
    for id in scenario.broken:
        (desk / f"broken.implement.{id}.1").touch()
    for log in ("commands", "finished", "passed"):
        (desk / log).touch()
    project.repo.git("init", "--bare", "--template=", desk / "verify.git")
    (desk / "verify").write_text(f"DESK={shlex.quote(str(desk))}{MEET}{VERIFY}")
    project.settings(verify=shlex.join(["bash", str(desk / "verify")]))
