"""Tells a person that a run keeps failing, and takes their answer."""

from contextlib import suppress

from autopilot.core.text import printable, tail
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.scheduler.launch import log_file, start_detached
from autopilot.scheduler.launches import Launch, LaunchRecord

_EVIDENCE = 1500  # characters from the end of the log


def notice_id(slot: LaunchRecord) -> str:
    return item_id("keeps failing", slot.name)


def how_it_failed(launch: Launch) -> str:
    if launch.status is None or launch.status > 128:
        return "was killed"
    return "was refused as bad input" if launch.status == 2 else f"exited with {launch.status}"


def report(slot: LaunchRecord, launch: Launch) -> None:
    """Once, however often it is called."""
    inbox, log = Inbox(slot.home), log_file(slot.home, launch.command)
    if inbox.get(notice_id(slot)):
        return
    evidence = ""
    with suppress(FileNotFoundError):
        evidence = tail(printable(log.read_text("utf-8", errors="replace")).strip(), _EVIDENCE)
    question = (
        f"Its unattended run cannot go on: it {how_it_failed(launch)}. "
        f"It is tried again, ever less often. Its output is in {log}"
    )
    item = InboxItem(
        id=notice_id(slot),
        kind="notice",
        target=launch.target,
        question=question,
        evidence=evidence,
    )
    inbox.ask(item)
    # Apprise and the settings are too heavy for a process that never ends.
    start_detached(slot.home, ["schedule", "tell", item.id])


def withdraw(slot: LaunchRecord) -> None:
    Inbox(slot.home).close(notice_id(slot))
