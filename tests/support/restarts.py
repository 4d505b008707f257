"""Ways in which a run comes to be started with nobody there."""

import json
import signal

from tests.support.night import make_due
from tests.support.project import PLAN


def run_by_schedule(project, target=PLAN, expect=3, meanwhile=lambda: None):
    project.cli("schedule", "add", target, "--at", "in 1h")
    meanwhile()
    [schedule] = json.loads(project.cli("schedule", "list", "--json").stdout)
    make_due(schedule["id"])
    project.cli("tick", expect=expect)


def interrupt_a_run(project, *flags, work="usual", meanwhile=lambda: None):
    """By SIGTERM, while its agent is at work. The agent then finishes."""
    project.agent("implement", f"reach working; await go; {work}")
    running = project.start("run", PLAN, *flags)
    project.reached("working")
    meanwhile()
    running.send_signal(signal.SIGTERM)
    project.finish(running, expect=130)
    project.release("go")
