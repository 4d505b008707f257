"""A scratch project, driven through the real CLI, with a scripted `command` agent.

    def test_a_failing_check_is_repaired(project):
        project.plan(pr("a", criteria=["Test command: `test -f fixed`"]))
        project.agent("repair", "touch fixed")
        project.run(expect=0)
        assert project.merged() == ["a"]

Unless told otherwise, the agent implements PR `a` by writing a.txt, changes nothing in a repair,
and passes everything that it is asked to vet, review or judge.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field

import yaml

from tests.support.waiting import wait_for

PLAN = "docs/loops/2026-01-01_story"

# Scripts see $N, which counts the calls of this role for this task from 1, and $DESK.
AGENT = r"""#!/usr/bin/env bash
DESK=$(dirname "$0") KEY=$AUTOPILOT_ROLE.$AUTOPILOT_TASK N=1
until (set -C; : > "$DESK/prompts/$KEY.$N") 2>/dev/null; do N=$((N + 1)); done
echo "$AUTOPILOT_ROLE $AUTOPILOT_TASK" >> "$DESK/calls"
cat > "$DESK/prompts/$KEY.$N"
answer() { printf '%s' "$1" > "$AUTOPILOT_RESULT"; }
finding() {
  answer "{\"approach\": \"-\", \"findings\": [{\"severity\": \"$1\", \"text\": \"$2\"}]}"
}
verdicts() {
  python -I -S -c 'import json, sys; print(json.dumps({"verdicts": [
    {"id": c["id"], "passed": sys.argv[2] == "true", "reason": "scripted"}
    for c in json.load(open(sys.argv[1]))["criteria"]]}))' "$AUTOPILOT_REQUEST" "$1"
}
reach() { touch "$DESK/marks/$1"; }
await() { until [ -e "$DESK/marks/$1" ]; do sleep 0.02; done; }
usual() {
  case $AUTOPILOT_ROLE in
    implement | task) echo "$AUTOPILOT_TASK" > "$AUTOPILOT_TASK.txt" ;;
    vet | review) answer '{"approach": "Write the file", "findings": []}' ;;
    judge | advisor) verdicts true ;;
  esac
}
for script in "$DESK/scripts/$KEY" "$DESK/scripts/$AUTOPILOT_ROLE"; do
  if [ -e "$script" ]; then . "$script"; exit; fi
done
usual
"""


@dataclass
class Pr:
    id: str
    files: list | None
    criteria: list
    keys: dict = field(default_factory=dict)


def pr(id, *, files=..., criteria=(), **keys):
    """`files` defaults to ID.txt. Other keywords, like `depends_on`, go into plan.yaml."""
    return Pr(id, [f"{id}.txt"] if files is ... else files, list(criteria), keys)


class Project:
    def __init__(self, repo, desk, env=None, **settings):
        self.repo, self.desk, self.path = repo, desk, repo.path
        self.env = dict(env or {})
        self._started = []
        for folder in ("prompts", "scripts", "marks"):
            (desk / folder).mkdir(parents=True)
        (desk / "agent").write_text(AGENT)
        (desk / "agent").chmod(0o755)
        self.scripted = {"kind": "command", "argv": [str(desk / "agent")]}
        self._settings = {"agents": {"scripted": self.scripted}}
        self.settings(**settings)

    @classmethod
    def on(cls, host, desk):
        """On one of tests/support/hosts.py, polling quickly."""
        return cls(host.repo, desk, host.env, forge={**host.settings, "poll": 0.05})

    def settings(self, **keys):
        self._settings |= keys
        self.repo.write({"autopilot.yaml": yaml.safe_dump(self._settings)})

    def without_gates(self):
        self.settings(vetting=False, review={"enabled": False})

    def plan(self, *prs, folder=PLAN, **keys):
        entries = []
        for each in prs:
            spec = f"# Add {each.id}\n"
            if each.files is not None:
                spec += "\n## Files to Create/Modify\n" + "".join(f"- `{f}`\n" for f in each.files)
            spec += "\n## Acceptance Criteria\n" + "".join(f"- [ ] {c}\n" for c in each.criteria)
            self.repo.write({f"{folder}/{each.id}.md": spec})
            entry = {"id": each.id, "branch": f"feature/{each.id}", "title": f"Add {each.id}"}
            entries.append({**entry, "spec": f"{each.id}.md", **each.keys})
        plan = {"name": "Story", "prs": entries, **keys}
        self.repo.write({f"{folder}/plan.yaml": yaml.safe_dump(plan, sort_keys=False)})

    def agent(self, role, script, task=None):
        """Bash, with the functions in AGENT at hand. `usual` does what it would have done."""
        (self.desk / "scripts" / (f"{role}.{task}" if task else role)).write_text(script)

    def answers(self, role, task, *answers):
        """Its Nth call gets the Nth answer, and any later one the last."""
        for number, answer in enumerate(answers, 1):
            (self.desk / "scripts" / f"{role}.{task}.{number}.json").write_text(json.dumps(answer))
        script = f'cat "$DESK/scripts/$KEY.$((N > {len(answers)} ? {len(answers)} : N)).json"'
        (self.desk / "scripts" / f"{role}.{task}").write_text(script)

    def start(self, *args, cwd=None):
        return self.start_program([sys.executable, "-m", "autopilot"], *args, cwd=cwd)

    def start_program(self, program, *args, cwd=None, env=None):
        """`program` is the argv of an autopilot. `env`, if given, is its whole environment."""
        log = self.desk / f"output-{len(self._started)}"
        with log.with_suffix(".out").open("w") as out, log.with_suffix(".err").open("w") as err:
            process = subprocess.Popen(
                [*map(str, (*program, *args))],
                cwd=cwd or self.path,
                env=env or {**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        process.log = log
        self._started.append(process)
        return process

    def finish(self, process, expect=0):
        """Waits for it, checks its exit status, and returns what it printed."""
        status = process.wait()
        out, err = (process.log.with_suffix(suffix).read_text() for suffix in (".out", ".err"))
        assert "Traceback" not in err, out + err
        assert expect is None or status == expect, f"exit {status}\n{out}{err}"
        return subprocess.CompletedProcess(process.args, status, out, err)

    def cli(self, *args, expect=0, cwd=None):
        return self.finish(self.start(*args, cwd=cwd), expect)

    def run(self, *flags, expect=0):
        return self.cli("run", PLAN, *flags, expect=expect)

    def state(self, folder=PLAN):
        file = self.path / folder / "state.json"
        return json.loads(file.read_text()) if file.exists() else {"prs": {}}

    def record(self, id):
        return self.state()["prs"].get(id, {})

    def statuses(self):
        return {id: record["status"] for id, record in self.state()["prs"].items()}

    def merged(self, repo=None):
        """The PRs whose commits are on main, oldest first."""
        log = (repo or self.repo).git("log", "--reverse", "--first-parent", "--format=%B", "main")
        return [
            line.split("/")[-1] for line in log.splitlines() if line.startswith("Autopilot-PR:")
        ]

    def calls(self, role=None, task=None):
        """Each call of the agent so far, as (role, task)."""
        file = self.desk / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        calls = [tuple(line.split(" ")) for line in lines]
        return [call for call in calls if role in (None, call[0]) and task in (None, call[1])]

    def prompt(self, role, task, number=1):
        return (self.desk / "prompts" / f"{role}.{task}.{number}").read_text()

    def reached(self, mark):
        """Waits until a script has called `reach MARK`."""
        wait_for((self.desk / "marks" / mark).exists)

    def release(self, mark):
        """Lets a script past `await MARK`."""
        (self.desk / "marks" / mark).touch()

    def inbox(self):
        return json.loads(self.cli("inbox", "--json").stdout)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                process.send_signal(2)  # so that it stops its agents too
                try:
                    process.wait(20)
                except subprocess.TimeoutExpired:
                    process.kill()
