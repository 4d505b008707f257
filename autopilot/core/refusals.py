"""Tells a git hook's refusal that an edit of files can fix from one that needs a person."""

import re
from collections.abc import Sequence

from autopilot.core.claims import covers
from autopilot.core.text import printable

_MISSING_PROGRAM = re.compile(
    r"(: (line )?\d+|^\S*sh): \S+: not found$|: command not found$|command not found:"
    r"|Executable `.+` not found|bad interpreter"
    r"|^(/usr/bin/)?env: .*No such file|spawn \S+ ENOENT|without output \(ENOENT\)"
    r"|npx canceled due to missing packages",
    re.MULTILINE,
)
CANNOT_RUN = (126, 127)  # as a shell reports it
# What a server asks of a commit or a branch, and not of its files.
_SERVER_RULE = re.compile(
    r"verified signature|un(signed|verified) commit|must be signed|signed.off|sign.off"
    r"|commit message|(author|committer|private) email|branch name|protected branch"
    r"|creations being restricted",
    re.IGNORECASE,
)
_RELEASE_NOTE = re.compile(r"change(log|set)", re.IGNORECASE)
# Commit ids, counts and timings, and the folder of a job.
_INCIDENTAL = re.compile(r"/(tmp|worktrees|jobs)/\S+|\b[0-9a-f]{7,}\b|\d+")


def lacks_a_program(exit_code: int | None, output: str, changed: Sequence[str]) -> bool:
    """False if the complaint names a changed file: the change may have broken or removed it."""
    lines = [line for line in printable(output).splitlines() if _MISSING_PROGRAM.search(line)]
    if not (lines or exit_code in CANNOT_RUN):
        return False
    complaint = "\n".join(lines) or output
    return not any(path in complaint for path in changed)


def is_same_complaint(output: str, untouched: str, changed: Sequence[str]) -> bool:
    """Whether a hook said of the change all that it says, in failing, of no change at all.

    Failing is not enough: some hooks do so only because they were given no files.
    """
    ours, theirs = _gist(output, changed), _gist(untouched, changed)
    return ours[-1:] == theirs[-1:] and set(theirs) <= set(ours)


def asks_for_an_edit(output: str, claims: tuple[str, ...]) -> bool:
    """Like "add a line to CHANGELOG.md", which a hook says of no change at all too."""
    words = (word.rstrip(".") for word in re.findall(r"[\w./-]+", printable(output)))
    return any(covers(claims, word) or _RELEASE_NOTE.search(word) for word in words)


def is_server_rule(output: str) -> bool:
    return any(
        _SERVER_RULE.search(line)
        for line in output.splitlines()
        if line.startswith(("remote:", "!"))
    )


def _gist(output: str, changed: Sequence[str]) -> list[str]:
    paths = set(changed)
    lines = (" ".join(w for w in line.split() if w not in paths) for line in output.splitlines())
    return [_INCIDENTAL.sub("", line) for line in lines if line]
