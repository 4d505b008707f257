"""`plan '#12'`: the todo is an issue on the forge."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autopilot.actions.issues import named_issue, request_for
from autopilot.cli.plan_wizard import PlanFlags, PlanWizard
from autopilot.cli.terminal import say, say_stderr
from autopilot.cli.wizard import abortable
from autopilot.core.problems import BadInput
from autopilot.engine.project import open_project
from autopilot.plans.issues.reference import IssueReference
from autopilot.plans.loading import read_plan_of
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS
from autopilot.plans.planning.request import PlanRequest
from autopilot.runs.identity import plan_runs
from autopilot.storage.state_paths import RepoStateDir


def plan_issue(
    home: RepoStateDir, reference: IssueReference, prs: int | None, flags: PlanFlags
) -> int:
    if prs is not None and not 1 <= prs <= MAX_PROPOSED_PRS:
        raise BadInput(f"a plan cannot have {prs} PRs. Ask for 1 to {MAX_PROPOSED_PRS}")
    wizard = PlanWizard(home.checkout, flags)
    with abortable():
        request = asyncio.run(_request(home.checkout, reference, flags.note))
    for earlier in plan_runs(home):
        plan = read_plan_of(earlier).plan
        with suppress(BadInput):  # another plan's damaged state must not stop this one
            if plan and plan.issue == request.issue and earlier.latest_state().status != "done":
                say_stderr(f"warning: #{plan.issue} already has an unfinished plan, {earlier.name}")
    return wizard.run(replace(request, count=prs))


async def _request(checkout: Path, reference: IssueReference, note: str) -> PlanRequest:
    project = await open_project(checkout)
    issue = await named_issue(project, reference)
    say(f"Planning from issue #{issue.number}: {issue.title}")
    say_stderr(*(f"warning: {warning}" for warning in issue.warnings))
    return request_for(project, issue, note=note)
