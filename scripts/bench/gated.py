"""Scratch projects with the default gates and polling, for this code or for the first release."""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from scripts.bench.work import repository
from tests.support.gitea import GiteaHost
from tests.support.programs import TOOLS
from tests.support.project import PLAN, Project

RELEASE = TOOLS / "release-e78b78f/bin/python"
CURRENT = Path(sys.executable)

JUDGED = "The file's name says what it holds"

# It sleeps for $DESK/seconds/ROLE. With $DESK/marks/object, it objects to a PR until one repair.
_AGENT = r"""#!/usr/bin/env bash
DESK=${0%/*}
prompt=$(cat)
echo "$AUTOPILOT_ROLE $AUTOPILOT_TASK" >> "$DESK/calls"
[ ! -e "$DESK/seconds/$AUTOPILOT_ROLE" ] || sleep "$(< "$DESK/seconds/$AUTOPILOT_ROLE")"
verdicts='' findings='' file=$AUTOPILOT_TASK.txt
for id in $(grep -o '"id": *"[^"]*"' "$AUTOPILOT_REQUEST" | cut -d '"' -f 4); do
  verdicts+="${verdicts:+,}{\"id\": \"$id\", \"passed\": true, \"reason\": \"scripted\"}"
done
if [ -e "$DESK/marks/object" ] && ! grep -qs repaired "$file"; then
  findings='{"severity": "major", "text": "It is not repaired"}'
fi
case $AUTOPILOT_ROLE in
  plan) answer=$(< "$DESK/plans/$(grep -o 'Todo [0-9]' <<< "$prompt" | head -n 1)") ;;
  vet) answer='"approach": "Write the file", "findings": []'
       [ -n "$AUTOPILOT_TASK" ] || answer+=", \"approaches\": $(< "$DESK/plans/approaches")" ;;
  implement) echo written > "$file"; answer='"summary": "Wrote it"' ;;
  repair) echo repaired >> "$file"; answer='"summary": "Repaired it"' ;;
  review) answer="\"findings\": [$findings], \"verdicts\": [$verdicts]" ;;
  judge) answer="\"verdicts\": [$verdicts]" ;;
esac
dollars=$DESK/dollars/$AUTOPILOT_ROLE
[ ! -e "$dollars" ] || answer+=", \"cost_usd\": $(< "$dollars")"
echo "{$answer}"
"""


class GatedProject(Project):
    """`python` is that of the autopilot which is measured."""

    def __init__(
        self, python: Path, folder: Path, host: GiteaHost | None = None, **settings: object
    ) -> None:
        forge = {"forge": host.settings} if host else {}
        repo, env = (host.repo, host.env) if host else (repository(folder), {})
        super().__init__(repo, folder / "agent", env, **forge, **settings)
        (self.desk / "agent").write_text(_AGENT)
        self.python, self.host = python, host
        self.env["XDG_STATE_HOME"] = str(folder / "state")  # so that `tick` sees no other's
        self._approaches: dict[str, str] = {}

    def each_role(self, what: str, **amounts: float) -> None:
        """`what` is `seconds` or `dollars`."""
        (self.desk / what).mkdir(exist_ok=True)
        for role, amount in amounts.items():
            (self.desk / what / role).write_text(str(amount))

    def object_once(self) -> None:
        self.release("object")

    def todo(self, number: int, proposal: dict[str, list[dict[str, str]]]) -> str:
        """Commits a todo that the planner will answer with this proposal, and returns its path."""
        path = f"todos/backlog/todo-{number}.md"
        self.repo.commit({path: f"---\nautopilot: true\n---\n# Todo {number}\n"})
        self._approaches |= {each["id"]: "Write the file" for each in proposal["prs"]}
        (self.desk / "plans").mkdir(exist_ok=True)
        (self.desk / "plans" / f"Todo {number}").write_text(json.dumps(proposal)[1:-1])
        (self.desk / "plans/approaches").write_text(json.dumps(self._approaches))
        return path

    def call(self, *args: str) -> str:
        argv = [str(self.python), "-m", "autopilot", *args]
        env = {**os.environ, **self.env}
        ran = subprocess.run(argv, cwd=self.path, env=env, capture_output=True, text=True, input="")
        if ran.returncode:
            raise SystemExit(f"{argv} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
        return ran.stdout

    def time_run(self, *flags: str) -> float:
        before, start = self._count_merged(), time.perf_counter()
        self.call("run", PLAN, *flags)
        seconds = time.perf_counter() - start
        self.require_merged(before + len(self.statuses()))
        return seconds

    def require_merged(self, count: int) -> None:
        if self._count_merged() != count:
            raise SystemExit(f"not every PR is on the base in {self.path}")

    def _count_merged(self) -> int:
        return len(self.merged(self.host and self.host.mirror()))


@contextlib.contextmanager
def scripted_ci(host: GiteaHost, seconds: float) -> Iterator[None]:
    """Each pushed head gets a pending status at once, and a pass that long after its push."""
    stop, timers = threading.Event(), {}
    branches = host.mirror().path / "refs/heads/feature"

    def watch() -> None:
        while not stop.wait(0.05):
            with contextlib.suppress(FileNotFoundError):  # a branch that has just been deleted
                tips = {f.read_text().strip() for f in branches.iterdir() if f.suffix != ".lock"}
                for tip in tips - timers.keys():
                    timers[tip] = threading.Timer(seconds, host.post_status, (tip, "ci", "passed"))
                    timers[tip].start()
                    host.post_status(tip, "ci", "pending")

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
        for timer in timers.values():
            timer.cancel()
