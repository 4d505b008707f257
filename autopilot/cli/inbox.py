"""inbox, approve and reject."""

from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.approvals import answer
from autopilot.cli.resolve import here
from autopilot.cli.terminal import say, say_json, say_stderr
from autopilot.core.problems import BadInput
from autopilot.runs.inbox import Inbox, InboxItem

_PREVIEW_LINES = 40  # lines of evidence in the list


def inbox(
    id: str | None = None,
    /,
    *,
    json: bool = False,
    sync: bool = False,
    follow: Annotated[bool, Parameter(show=False)] = False,  # with which the daemon starts it
) -> None:
    """List what waits for a person.

    Example: `autopilot inbox`

    Args:
        id: Show this item with all of its evidence.
        json: Print the items as JSON.
        sync: First take the answers in the forge's comments, and show there what waits.
    """
    if sync:
        import asyncio

        from autopilot.actions.comments import listening

        asyncio.run(listening.sync(here(), say_stderr, follow=follow))
    items = [item for item in Inbox(here()).waiting() if id in (None, item.id)]
    if id and not items:
        raise BadInput(f"nothing with the id {id!r} is waiting. See `autopilot inbox`")
    if json:
        say_json([item.model_dump(exclude={"reply"}) for item in items])
    else:
        lines = [line for item in items for line in _describe(item, whole=id is not None)]
        say(*lines or ["Nothing waits for you."])


def approve(id: str, /, *, note: str = "") -> None:
    """Say yes to an item in the inbox.

    Example: `autopilot approve 3f2a9c1e`

    Args:
        id: The item's id.
        note: The answer to an agent's question, the output of a playbook's human task, or
            a note for the PR's later agents.
    """
    say(answer(here(), id, approved=True, note=note))


def reject(id: str, /, *, note: str = "") -> None:
    """Say no to an item in the inbox. That blocks its PR.

    Example: `autopilot reject 3f2a9c1e --note "Legal has not signed off"`

    Args:
        id: The item's id.
        note: Why. The PR's later agents are told.
    """
    say(answer(here(), id, approved=False, note=note))


def _describe(item: InboxItem, *, whole: bool) -> list[str]:
    evidence = item.evidence.splitlines()
    if not whole and len(evidence) > _PREVIEW_LINES:
        evidence[_PREVIEW_LINES:] = [f"… all of it: autopilot inbox {item.id}"]
    return [
        f"{item.id}  {item.target} {item.node}{': its agent asks' if item.from_agent else ''}",
        *(f"  {line}" for line in item.question.splitlines()),
        *(f"  | {line}" for line in evidence),
        f"  {_what_approval_does(item)}; `autopilot reject {item.id}` stops it.",
        "",
    ]


def _what_approval_does(item: InboxItem) -> str:
    command = f"autopilot approve {item.id}"
    if item.from_agent:
        return f"`{command} --note TEXT` answers it, and with no note the agent decides"
    return f"`{command}` {'allows it' if item.kind == 'approval' else 'tries again'}"
