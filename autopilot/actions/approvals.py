"""A person's answer to an item in the inbox."""

from autopilot.hooks.lessons import apply_lesson_replies
from autopilot.runs.identity import RUN_LOCK, RunRef
from autopilot.runs.inbox import Inbox
from autopilot.storage.locks import is_held
from autopilot.storage.state_paths import LESSONS, RepoStateDir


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
