"""From an issue on the forge to a request for the planner."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from autopilot.core.problems import BadInput
from autopilot.engine.project import Project
from autopilot.forges.factory import open_tracker
from autopilot.forges.tracker import Tracker
from autopilot.plans.issues.reference import IssueReference, issue_reference
from autopilot.plans.issues.trust import TrustedIssue, people_of, trusted_issue
from autopilot.plans.planning.request import PlanRequest
from autopilot.storage.state_paths import SETTINGS


@asynccontextmanager
async def tracker_of(project: Project) -> AsyncIterator[Tracker]:
    """Raises BadInput on the local forge."""
    tracker = open_tracker(project.repo, project.settings.forge, project.token)
    if tracker is None:
        raise BadInput(
            "this repository is on the local forge, which has no issues. Write the todo in a "
            f"file, or set `forge` in {SETTINGS} to GitHub or Gitea"
        )
    try:
        yield tracker
    finally:
        await tracker.close()


async def read_issue(tracker: Tracker, number: int, *, label: str | None = None) -> TrustedIssue:
    """With `label`, a writer must have given it. Raises BadInput if it may not be used, or Halt."""
    issue = await tracker.issue(number)
    if issue is None:
        raise BadInput(f"there is no issue #{number}, or the token may not see it")
    if issue.is_pull:
        raise BadInput(f"#{number} is a PR, not an issue. To finish it: autopilot adopt {number}")
    if issue.state == "closed":
        raise BadInput(f"issue #{number} is closed. Reopen it first")
    history, comments = await tracker.history(number), await tracker.comments(number)
    writers = {who for who in sorted(people_of(history, comments)) if await tracker.can_write(who)}
    return trusted_issue(issue, history, comments, writers, label)


async def named_issue(project: Project, reference: IssueReference) -> TrustedIssue:
    """The one that the user has asked for. Raises BadInput or Halt."""
    forge, number = project.settings.forge, reference.number
    async with tracker_of(project) as tracker:
        if reference.place and reference != issue_reference(
            f"{forge.url}/{forge.repo}/issues/{number}"
        ):
            own = await tracker.issue(number)  # the repository may have been renamed
            if not own or reference != issue_reference(own.url):
                raise BadInput(
                    f"that issue belongs to {reference.place}, and this repository is "
                    f"{forge.repo}. Run the command in a clone of that one"
                )
        return await read_issue(tracker, number)


def request_for(project: Project, issue: TrustedIssue, *, note: str = "") -> PlanRequest:
    mask, notes = project.secrets.mask, (note,) if note.strip() else ()
    return PlanRequest(mask(issue.title), mask(issue.todo), notes=notes, issue=issue.number)


async def issue_request(
    project: Project, tracker: Tracker, number: int, *, label: str | None = None, note: str = ""
) -> PlanRequest:
    """Raises as `read_issue` does, which also gives the digests."""
    return request_for(project, await read_issue(tracker, number, label=label), note=note)
