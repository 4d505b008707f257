"""A person's answer to an item in the inbox."""

import shlex
from contextlib import suppress

from autopilot.actions.status import overviews
from autopilot.core.problems import BadInput
from autopilot.hooks.lessons import apply_lesson_replies
from autopilot.runs.identity import RUN_LOCK, RunRef
from autopilot.runs.inbox import Inbox
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import LESSONS, RepoStateDir, known_repositories


def home_of_item(id: str, current: RepoStateDir | None, command: str) -> RepoStateDir:
    """The repository in which `id` waits. Two can share an id, and then nothing is guessed.

    One that was ever asked in `current` means that one, so a repeated answer goes nowhere else.
    """
    if current and _waits_in(current, id):
        return current
    holders = [home for home in known_repositories() if _waits_in(home, id)]
    if current and not holders:
        return current
    if not holders:
        raise BadInput(f"nothing with the id {id!r} waits anywhere. See `autopilot inbox --all`")
    if current and _was_asked_in(current, id):
        cause = f"{id} no longer waits in this repository. If you mean another one's"
    elif len(holders) > 1:
        cause = f"{id} waits in {len(holders)} repositories. Say which"
    else:
        return holders[0]
    choices = (f"autopilot -C {shlex.quote(str(home.checkout))} {command} {id}" for home in holders)
    raise BadInput("\n  ".join([f"{cause}:", *choices]))


def _waits_in(home: RepoStateDir, id: str) -> bool:
    with suppress(OSError):
        return any(item.id == id for item in Inbox(home).waiting())
    return False


def _was_asked_in(home: RepoStateDir, id: str) -> bool:
    records = (record for each in overviews(home) for record in each.state.nodes.values())
    kept = any(item.id == id for item in Inbox(home).items())
    return kept or any(record.asked == id for record in records)


def answer(home: RepoStateDir, id: str, *, approved: bool, note: str = "") -> str:
    """Returns what to tell the user."""
    item = Inbox(home).answer(id, approved=approved, note=note)
    home.create()  # the scheduler must find this repository to act on it
    if not item.run and id in apply_lesson_replies(home):
        return f"Added to {LESSONS}." if approved else "Rejected. It will not be proposed again."
    run, verdict = RunRef(home, item.target), "Approved" if approved else "Rejected"
    if item.from_agent and approved:
        verdict = "Answered" if note.strip() else "Left to the agent to decide"
    if item.run and is_held(home.runs / item.run / RUN_LOCK):
        return f"{verdict}. The run applies it now."
    command = f": {run.resume_command}" if item.run and run.spec() else "."
    return f"{verdict}. It takes effect when the run is resumed{command}"
