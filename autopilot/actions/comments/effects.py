"""Does what a comment asks, through the actions that the command line uses."""

from collections.abc import Callable
from contextlib import suppress

from autopilot.actions.amending import AmendResult, propose_amendment
from autopilot.actions.approvals import answer
from autopilot.actions.comments.rules import not_done
from autopilot.actions.comments.text import quotation
from autopilot.actions.runs import send_request
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.problems import BadInput
from autopilot.core.text import one_line
from autopilot.engine.project import Project
from autopilot.runs.comment_ledger import Command, Waiting, identity_of
from autopilot.runs.control import AlreadyRunning, Request, take_control
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.scheduler.locks import is_scheduler_running
from autopilot.storage.state_paths import RepoStateDir

_MAX_DRAFTS = 3


async def carry_out(command: Command, project: Project, save: Callable[[], None]) -> str | None:
    """Returns the acknowledgement, or None while an amendment waits to be confirmed."""
    home = project.repo.home
    if command.confirmation:
        if not (reply := Inbox(home).ask(command.confirmation)):
            return None
        if not reply.approved:
            return not_done("the amendment was rejected")
    again, command.begun = command.begun, True
    save()
    try:
        if command.about:
            return _answer(home, command, command.about, again=again)
        run = RunRef(home, command.run)
        if command.verb == "amend" and not command.amendment:
            if command.drafts >= _MAX_DRAFTS:
                return not_done(f"the planner was cut short {command.drafts} times. Write it again")
            command.drafts += 1
            save()
            if why := await _draft(run, command, project):
                return why
            save()
            if command.confirmation:
                Inbox(home).ask(command.confirmation)
                return None
        return await _request(run, command)
    except BadInput as refusal:
        return not_done("; ".join(each.message for each in refusal.problems[:3]))
    except OSError:
        raise  # a full disk, say. The next exchange tries again
    except Exception as error:  # or this command would hold up all later ones
        return not_done(one_line(str(error), 600) or type(error).__name__)


def _answer(home: RepoStateDir, command: Command, about: Waiting, *, again: bool) -> str:
    item, approved = Inbox(home).get(about.id), command.verb == "approve"
    item = item if item and identity_of(item) == about.identity else None
    if item and not item.reply:
        answer(home, item.id, approved=approved, note=command.note)
    else:
        # An attempt that died may have given the answer, and the run may have used it up since.
        reply = item.reply if item else None
        ours = reply is None or (reply.approved, reply.note) == (approved, command.note)
        if not (ours and again):
            return not_done("that has been answered already, or waits no longer")
    commit = f" for commit {about.head}" if about.head and about.kind == "approval" else ""
    then = _what_follows(RunRef(home, about.run)) if about.run else ""
    if not (about.run or approved) and about.kind == "question":  # the planner's, about an issue
        then = " To have it planned again, edit the issue's text."
    return f"{verdict(about, approved)}{commit}.{then}"


def verdict(about: Waiting, approved: bool) -> str:
    if not approved:
        return "Rejected"
    return {"question": "Answered", "notice": "Told to try again"}.get(about.kind, "Approved")


async def _draft(run: RunRef, command: Command, project: Project) -> str | None:
    """Puts the planner's amendment into the command. Returns why not, if it has none."""
    where = f"Said on the PR of {command.node}: " if command.node else ""
    clear_refused_logins()
    result = await propose_amendment(run, where + command.note)
    if not result.proposal:
        why = "the planner proposed no change"
        if result.question:
            why = "the planner has a question. Write `/autopilot amend` again, with the answer too"
        return f"{not_done(why)}\n\n{quotation(result.question or result.summary)}"
    command.amendment = result.proposal
    if result.reasons_to_ask or project.settings.amend == "ask":
        command.confirmation = _confirmation(run, command, result)
    return None


def _confirmation(run: RunRef, command: Command, result: AmendResult) -> InboxItem:
    assert result.proposal
    return InboxItem(
        id=item_id("amend", command.url),
        kind="approval",
        target=run.name,
        issue=command.number,
        question=". ".join(
            [f"Amend the plan? ({result.proposal.amendment})", *result.reasons_to_ask]
        ),
        evidence=f"{result.summary}\n\n{result.diff}",
    )


async def _request(run: RunRef, command: Command) -> str:
    details = {"node": command.node, "note": command.note, "amendment": command.amendment}
    request = Request.model_validate({"action": command.verb, **details})
    request.id = f"comment-{command.comment}"
    _lift_spent_deadline(run)
    done = await send_request(run, request) + _what_follows(run)
    summary = command.amendment.amendment.summary if command.amendment else ""
    return f"{done}\n\n{quotation(summary)}".strip()


def _lift_spent_deadline(run: RunRef) -> None:
    """As when a person restarts a run that had ended. It would otherwise stop again at once."""
    with suppress(AlreadyRunning):
        if (spec := run.spec()) and spec.over and spec.options != run.resume_options:
            with take_control(run):
                run.save((run.spec() or spec).model_copy(update={"options": run.resume_options}))


def _what_follows(run: RunRef) -> str:
    spec = run.spec()
    if run.running or spec is None or spec.over:
        return ""
    if spec.ending != "cancelled" and is_scheduler_running():
        return " The run goes on."
    return f" It takes effect when the run is resumed: `{run.resume_command}`"
