"""How long a git command may take, and what to say when it takes longer."""

from autopilot.core.base import show_duration

LONGEST = 15 * 60  # a checkout may be large, and a pre-push hook may run a whole test suite
_SHORT = {"commit-tree": 2 * 60, "update-ref": 2 * 60}  # these only ever wait for another program
_LEAST = 5  # so that a short limit for agents does not fail git on a busy machine

# Ended half way, these leave a branch or a checkout for a person to put right.
_CHANGE_THE_USERS = {"update-ref", "merge", "branch", "checkout", "reset", "worktree"}
_CANCEL_GRACE = 3
# A run that is cancelled still fetches the edits of its remote jobs.
_TRANSFERS, _TRANSFER_GRACE = {"fetch", "push", "ls-remote", "lfs"}, 6

_LIKELY_CAUSES = {
    "the signing program (commit.gpgSign), which may want a touch or a passphrase": (
        "commit-tree commit tag"
    ),
    "a reference-transaction hook": "update-ref branch",
    "the network, ssh, a credential helper or a hook": "fetch push ls-remote lfs submodule",
    "a hook, a smudge filter or core.fsmonitor": "merge checkout reset worktree",
    "a clean or smudge filter, or core.fsmonitor": (
        "add diff ls-files read-tree restore status update-index"
    ),
    "a merge driver": "merge-tree",
}

_job_timeout: float = LONGEST


def follow_job_timeout(seconds: float) -> None:
    """For the whole process, which works with one repository's settings."""
    global _job_timeout
    _job_timeout = max(seconds, _LEAST)


def deadline(command: str, asked: float | None) -> float:
    return min(asked or _SHORT.get(command, LONGEST), _job_timeout, LONGEST)


def cancel_grace(command: str) -> float:
    return _CANCEL_GRACE if command in _CHANGE_THE_USERS else 0


def stop_grace(command: str) -> float:
    return _TRANSFER_GRACE if command in _TRANSFERS else cancel_grace(command)


def why_unfinished(command: str, timeout: float | None) -> str:
    """With no `timeout`, it was stopped along with its run or job."""
    what = f"it timed out after {show_duration(timeout)}" if timeout else "it was stopped"
    causes = (cause for cause, commands in _LIKELY_CAUSES.items() if command in commands.split())
    return f"{what}, probably waiting for {next(causes, 'a slow disk or network')}"
