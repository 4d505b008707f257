"""Requirements, amendments and the plan's own node, in the terminal and over MCP."""

import pytest
from rich.console import Console

from autopilot.actions.status import overview_of, status_document
from autopilot.cli.table import table
from autopilot.core.state import NodeState, State
from autopilot.core.stops import Stop
from autopilot.mcp.read_tools import ReadTools
from autopilot.mcp.repository import RepoScope
from autopilot.runs.identity import RunRef
from autopilot.runs.live_status import LiveStatus
from autopilot.runs.report import Overview, report_lines
from autopilot.storage.state_paths import RepoStateDir
from tests.support.delivery_states import MARKUP, saved, short_of_its_todo
from tests.support.project import PLAN, pr


@pytest.fixture
def run(tmp_path):
    return RunRef(RepoStateDir(tmp_path), PLAN)


def test_the_report_of_a_plan_that_is_blocked_on_a_requirement(run):
    assert report_lines(Overview(run, short_of_its_todo())) == [
        "Export: blocked, 2 of 2 merged, 1 dropped, 1 of 2 requirements met, $1.50",
        "  ✗ plan Acceptance and amendments: blocked, $0.50",
        "      reason: r2 is unmet, and the planner has used its 3 amendments",
        f"      logs: autopilot logs {run.handle} plan",
        "  ✓ a #1 Write CSV: merged, $1.00",
        "  - b Write XML: dropped",
        "  ✓ c #2 Add --sort: merged",
        "  Requirements:",
        "    ✗ r2 unmet at c0ffee12: `--sort` orders the rows",
        f"        evidence: The flag is ignored. {MARKUP}",
        "        check: `./export --sort | sort -c` failed: exit status 1",
        "        PRs: a #1, c #2",
        "        | sort: -:2: disorder: apple",
        "    ✓ r1 met at c0ffee12: `export` writes CSV",
        "        evidence: It wrote a header and 3 rows.",
        "        PRs: a #1",
        "    ✓ todo met at c0ffee12: The todo as a whole",
        "        evidence: Nothing else is asked for.",
        "  Worth a second look:",
        "    flag: only a model vouched for the requirement r1: `export` writes CSV",
        "  Amendments:",
        "    1. by the planner: added c; dropped b",
        "        why: r2 is unmet",
        "        summary: Sorting gets a PR of its own.",
        "        flag: b had commits",
        "  Left open when the plan was vetted:",
        "    [major] No PR handles empty input",
        f'  To have the planner add what is missing: autopilot amend {run.handle} "WHAT TO CHANGE"',
        f"  To check again, after a fix of your own: autopilot retry {run.handle} plan --run",
    ]


def test_the_headline_does_not_hide_an_unmet_todo_behind_met_requirements(run):
    state = short_of_its_todo()
    state.requirements["r2"].status, state.todo.status = "met", "unmet"
    state.prs["b"].status = "merged"
    wanted = "3 of 3 merged, 2 of 2 requirements met, the todo as a whole unmet"
    assert wanted in Overview(run, state).headline


def test_what_waits_says_for_whom(run):
    state = short_of_its_todo()
    state.plan = NodeState(stop=Stop(kind="person", reason="Allow it?", item="q1"))
    state.prs["c"] = NodeState(status="implementing", awaits_amendment="no such API")
    state.invalid_edit = "plan.yaml:4: error: a cycle"
    text = "\n".join(report_lines(Overview(run, state)))
    assert "1 needs you" in text and "next: autopilot inbox q1" in text
    assert "c: waiting\n      reason: the planner is to revise it: no such API" in text
    assert "\n    plan.yaml:4: error: a cycle" in text and "autopilot amend" not in text


def test_the_live_table_shows_the_plan_at_work_and_not_before(run):
    def drawn(node, **live):
        state = short_of_its_todo().model_copy(update={"plan": node})
        console = Console(width=160)
        with console.capture() as capture:
            console.print(table(Overview(run, state, True, live), 9))
        return capture.get()

    assert "Acceptance" not in drawn(NodeState())
    at_work = drawn(NodeState(step="accept"), plan=LiveStatus(since=0, activity="tries r2"))
    assert all(word in at_work.splitlines()[-1] for word in ("plan", "accept", "tries r2"))


def test_a_pr_may_be_called_plan_where_there_are_no_requirements(run):
    state = State(name="Old", status="blocked", prs={"plan": NodeState(title="Add it")})
    assert report_lines(Overview(run, state)) == [
        "Old: blocked, 0 of 1 merged",
        "  · plan Add it: pending",
    ]


def test_before_the_first_run_requirements_are_open(project):
    requirements = [{"id": "r1", "text": "It greets", "check": "./greet"}]
    project.plan(pr("a", covers=["r1"]), requirements=requirements)
    overview = overview_of(RunRef(RepoStateDir(project.path), PLAN))
    text = "\n".join(report_lines(overview))
    assert "0 of 1 requirement met" in text
    assert "· r1 open: It greets\n        check: `./greet` has not run\n        PRs: a" in text
    assert status_document(overview)["requirements"]["r1"]["status"] == "open"
    assert "no logs yet" in project.cli("logs", PLAN, "plan").stdout


def test_mcp_gives_unmet_requirements_first_and_leaves_room_for_prs(project):
    state = short_of_its_todo()
    wordy = state.requirements["r1"].model_copy(update={"reason": "x" * 5000})
    state.requirements = {f"m{n}": wordy for n in range(199)} | state.requirements
    state.amendments *= 100
    saved(project, state)
    status = ReadTools(RepoScope(project.path)).autopilot_status(PLAN)
    [plan] = status.plans
    first = plan.requirements[0]
    assert (first.id, first.status, first.prs) == ("r2", "unmet", ["a", "c"])
    assert [each.standing for each in plan.prs] == ["merged", "dropped", "merged"]
    assert (plan.plan_node.status, plan.cost_usd, len(plan.next)) == ("blocked", 1.5, 2)
    assert plan.amendments[0].what == "added c; dropped b" and plan.plan_findings
    assert status.omitted > 200 and len(status.model_dump_json()) < 15_000
