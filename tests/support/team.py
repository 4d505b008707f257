"""A project whose work comes from labelled issues, and what its people do and see on the forge."""

import json
from pathlib import Path

from tests.support import dying
from tests.support.hosts import SELF, WRITER
from tests.support.proposals import plans, proposal, proposed, required

LABEL = "autopilot"
TARGET = f"issues:{LABEL}"
QUESTION, ANSWER = "Commas or semicolons?", "Semicolons, please"

# The answer follows from the prompt, and not from a count, since a killed planner is called again.
_PLANNER = f"""
said() {{ grep -q "$1" $DESK/prompts/$KEY.$N; }}
if said SLOW; then reach planning; await go; fi
if said IDLE; then cat $DESK/idle.json
elif said VAGUE && ! said '{ANSWER}'; then cat $DESK/question.json
elif said SECOND; then cat $DESK/b.json
else cat $DESK/a.json; fi
"""


class Team:
    """An issue gets the PR `a`, unless its text says SECOND (`b`), VAGUE or IDLE."""

    def __init__(self, project):
        self.project, self.host = project, project.host
        answers = {
            "idle": proposal(summary="It is there already."),
            "question": proposal(questions=[QUESTION]),
            **{
                id: proposal(proposed(id, covers=[id]), name=id, requirements=[required(id)])
                for id in "ab"
            },
        }
        for name, answer in answers.items():
            (project.desk / f"{name}.json").write_text(json.dumps(answer))
        project.agent("plan", _PLANNER)
        project.settings(ci={"expected": False})

    def schedule(self, *flags):
        return self.project.cli("schedule", "add", TARGET, *flags).stdout

    def issue(self, body, *, by=WRITER):
        """One that a writer has labelled."""
        if by == WRITER:
            return self.host.open_issue("Export", body, labels=[LABEL])
        number = self.host.open_issue("Export", body, by=by)
        self.host.label(number, LABEL)
        return number

    def tick(self, expect=0):
        status, output, _ = dying.run(self.project, "tick")
        assert status == expect, f"exit {status}\n{output}\n{self.logs()}"
        return output

    def told(self, number, text=""):
        """autopilot's comments there."""
        comments = self.host.comments(number)
        return [each.text for each in comments if each.author == SELF and text in each.text]

    def plans(self):
        return [name for name in plans(self.project.repo) if not name.startswith(".")]

    def logs(self):
        env = self.project.env
        state = Path(env.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        logs = state.glob("autopilot/repos/*/output/*.log")
        return "\n".join(f"--- {log.name}\n{log.read_text()}" for log in logs)
