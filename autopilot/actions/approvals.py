"""A person's answer to an item in the inbox."""

from autopilot.hooks.lessons import settle_lessons
from autopilot.runs.identity import RunFolder
from autopilot.runs.inbox import Inbox
from autopilot.storage.state_paths import LESSONS, RepoStateDir


def answer(home: RepoStateDir, id: str, *, approved: bool, note: str = "") -> str:
    """Returns what to tell the user."""
    item = Inbox(home).answer(id, approved=approved, note=note)
    if not item.run and id in settle_lessons(home):
        return f"Added to {LESSONS}." if approved else "Rejected. It will not be proposed again."
    running = item.run and RunFolder(home, home.runs / item.run).running
    when = "The run takes it up now" if running else "It takes effect when the run carries on"
    return f"{'Approved' if approved else 'Rejected'}. {when}."
