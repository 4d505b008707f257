"""inbox, approve and reject."""

from typing import Annotated

from cyclopts import Parameter

from autopilot.actions.approvals import answer, home_of_item
from autopilot.actions.repositories import KnownRepository, cannot_be_read
from autopilot.cli.all_plans import every_repository, place
from autopilot.cli.resolve import here, here_if_any
from autopilot.cli.terminal import (
    commands_point_elsewhere,
    point_commands_at,
    say,
    say_json,
    say_stderr,
)
from autopilot.core.problems import BadInput
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.runs.printed_commands import for_repository
from autopilot.storage.state_paths import RepoStateDir

_PREVIEW_LINES = 40  # lines of evidence in the list


def inbox(
    id: str | None = None,
    /,
    *,
    json: bool = False,
    all: bool = False,
    sync: bool = False,
    follow: Annotated[bool, Parameter(show=False)] = False,  # with which the daemon starts it
) -> None:
    """List what waits for a person.

    Example: `autopilot inbox`

    Args:
        id: Show this item with all of its evidence. It may be in any repository.
        json: Print the items as JSON.
        all: Those of every repository that autopilot knows, the oldest first.
        sync: First take the answers in the forge's comments, and show there what waits.
    """
    if all and sync:
        raise BadInput("--sync is for one repository. Give it `-C DIR` in place of --all")
    if all:
        _inbox_of_all(id, json=json)
        return
    if sync:
        import asyncio

        from autopilot.actions.comments import listening

        asyncio.run(listening.sync(here(), say_stderr, follow=follow))
    home = _home_of(id, "inbox") if id else here()
    items = [item for item in Inbox(home).waiting() if id in (None, item.id)]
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
        id: The item's id. It may be in any repository.
        note: The answer to an agent's question, the output of a playbook's human task, or
            a note for the PR's later agents.
    """
    say(_answer(id, approved=True, note=note))


def reject(id: str, /, *, note: str = "") -> None:
    """Say no to an item in the inbox. That blocks its PR.

    Example: `autopilot reject 3f2a9c1e --note "Legal has not signed off"`

    Args:
        id: The item's id. It may be in any repository.
        note: Why. The PR's later agents are told.
    """
    say(_answer(id, approved=False, note=note))


def _answer(id: str, *, approved: bool, note: str) -> str:
    home = _home_of(id, "approve" if approved else "reject")
    outcome = answer(home, id, approved=approved, note=note)
    return f"In {home.checkout}: {outcome}" if commands_point_elsewhere() else outcome


def _home_of(id: str, command: str) -> RepoStateDir:
    current = here_if_any()
    if current and commands_point_elsewhere():  # -C has named it
        return current
    home = home_of_item(id, current, command)
    if home != current:
        point_commands_at(home.checkout)
    return home


def _inbox_of_all(id: str | None, *, json: bool) -> None:
    found: list[tuple[KnownRepository, InboxItem]] = []
    problems = []
    for repository in every_repository():
        if repository.problem:
            problems.append(repository.problem)
            continue
        try:
            waiting = Inbox(repository.home).waiting()
            found += [(repository, item) for item in waiting if id in (None, item.id)]
        except OSError as error:
            problems.append(cannot_be_read(repository.home, error))
    if id and not found:
        raise BadInput(f"nothing with the id {id!r} is waiting. See `autopilot inbox --all`")
    found.sort(key=lambda each: each[1].asked_at)
    if json:
        say_stderr(*problems)
        say_json([item.model_dump(exclude={"reply"}) | place(where) for where, item in found])
        return
    for where, item in found:
        text = "\n".join(_describe(item, whole=id is not None))
        say(f"[{where.name}] {for_repository(text, where.home.checkout)}")
    say(*([] if found else ["Nothing waits for you."]), *problems)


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
