"""A scripted agent for the runner's tests: its prompt is a shell script.

It prints `doing ...` for progress, `retrying` as noise, `refused` when it is hopeless, and
`final TEXT` as its last word. Exit status 75 is a usage limit.
"""

from autopilot.jobs.agent_protocol import AgentCommand, Unstartable
from autopilot.jobs.job import AgentCall, AgentReport, Command, CommitSpec, Job, Progress


class ScriptTranscript:
    def __init__(self):
        self.hopeless = False
        self.final = None

    def feed(self, line):
        self.hopeless |= line == "refused"
        if line.startswith("final"):
            self.final = line.removeprefix("final").strip()
        return Progress(line) if line.startswith("doing") else None

    def report(self, exit_code, stderr):
        if self.hopeless:
            return AgentReport(outcome="refused")
        if exit_code == 0 or (exit_code is None and self.final is not None):
            return AgentReport(outcome="answered", text=self.final or "")
        return AgentReport(outcome="limit" if exit_code == 75 else "crashed", detail=stderr)


class ScriptHarness:
    def launch(self, call, worktree, folder, inherited):
        if call.agent != "script":
            raise Unstartable(f"There is no agent called {call.agent}")
        argv = ("bash", "-c", call.prompt)
        return AgentCommand(argv, env={"FOLDER": str(folder)}, noise="^retrying", final="^final")

    def transcript(self, call, folder):
        return ScriptTranscript()


def command(script, commit, name="check", **fields):
    fields = {"work": Command(argv=("bash", "-c", script)), "timeout": 120, **fields}
    return Job(id=f"run/pr1/{name}", commit=commit, **fields)


def agent(script, commit, name="implement", *, parents=None, agent="script", **fields):
    call = AgentCall(agent=agent, role="implement", task="pr1", prompt=script, request={})
    keep = CommitSpec(message="Do the work", parents=parents or (commit,))
    fields = {"keep": keep, "timeout": 120, **fields}
    return Job(id=f"run/pr1/{name}", commit=commit, work=call, **fields)


def ignore(progress):
    pass
