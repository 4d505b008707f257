"""A plan that has merged everything and is blocked on a requirement, as saved files."""

from autopilot.core.delivery import Amendment, RequirementState
from autopilot.core.findings import Finding
from autopilot.core.state import NodeState, State
from autopilot.core.stops import Stop
from autopilot.runs.identity import RunRef
from autopilot.runs.state_file import state_text
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, pr

COMMIT = "c0ffee12" * 5
MARKUP = "<img src=x onerror=alert(1)>"


def short_of_its_todo():
    why = "r2 is unmet, and the planner has used its 3 amendments"
    return State(
        name="Export",
        status="blocked",
        prs={
            "a": NodeState(title="Write CSV", status="merged", number=1, cost_usd=1),
            "b": NodeState(title="Write XML", status="skipped", dropped=True, excused=True),
            "c": NodeState(title="Add --sort", status="merged", number=2),
        },
        plan=NodeState(
            status="blocked", error=why, stop=Stop(kind="blocked", reason=why), cost_usd=0.5
        ),
        requirements={
            "r1": RequirementState(
                status="met",
                text="`export` writes CSV",
                reason="It wrote a header and 3 rows.",
                prs=["a"],
                commit=COMMIT,
            ),
            "r2": RequirementState(
                status="unmet",
                text="`--sort` orders the rows",
                reason=f"The flag is ignored. \x1b[2J{MARKUP}",
                prs=["a", "c"],
                check="./export --sort | sort -c",
                check_result="exit status 1",
                output="sort: -:2: disorder: apple\n",
                commit=COMMIT,
            ),
        },
        todo=RequirementState(status="met", reason="Nothing else is asked for.", commit=COMMIT),
        amendments=[
            Amendment(
                by="planner",
                cause="r2 is unmet",
                summary="Sorting gets a PR of its own.",
                added=["c"],
                dropped=["b"],
                remarks=["b had commits"],
            )
        ],
        plan_findings=[Finding(severity="major", text="No PR handles empty input")],
    )


def saved(project, state):
    project.plan(pr("a"), pr("c", depends_on=["a"]))
    project.repo.write({f"{PLAN}/state.json": state_text(state)})
    return RunRef(RepoStateDir(project.path), PLAN)
