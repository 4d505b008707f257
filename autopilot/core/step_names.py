"""What a step is called for people. Its stored name is in records and JSON, and cannot change."""

from autopilot.core.lifecycle import Step

_NAMES: dict[str, str] = {
    Step.UPDATE_STATUS: "updating its status",
    Step.LEAVE_OPEN: "final check",
    Step.HAND_OVER: "making your worktree",
    Step.TAKE_BACK: "collecting your edits",
}


def step_name(stored: str) -> str:
    """Most stored names are plain enough, and come back as they are."""
    return _NAMES.get(stored, stored)
