"""Tells a hook's or a forge's refusal that an edit can fix from one that needs a person."""

import re
from collections.abc import Sequence

from autopilot.core.base import Sha
from autopilot.core.claims import covers
from autopilot.core.state import Location
from autopilot.core.text import printable

_MISSING_PROGRAM = re.compile(
    r"(: (line )?\d+|^\S*sh): \S+: not found$|: command not found$|command not found:"
    r"|Executable `.+` not found|bad interpreter"
    r"|^(/usr/bin/)?env: .*No such file|spawn \S+ ENOENT|without output \(ENOENT\)"
    r"|npx canceled due to missing packages",
    re.MULTILINE,
)
CANNOT_RUN = (126, 127)  # as a shell reports it
_SECRET = re.compile(r"\bGH009\b|Push cannot contain secrets")
# GitHub lists a ruleset's limits on paths and sizes under the same heading as secrets.
_FILE_RULE = re.compile(r"GITHUB PUSH PROTECTION|\bGH001\b|is protected from changing file")
_EXEMPT = "Exempt the branches of PRs from that rule"
# What a server asks of a commit or a branch, and not of its files. The first that matches counts.
_SERVER_RULES = {
    r"added to a merge queue": "Take the PR out of the merge queue, or let it land as it is",
    r"verified signature|un(signed|verified) commit|must be signed(?!.off)": (
        "Set commit.gpgSign in git, with a key that the forge knows as yours"
    ),
    r"signed.off|sign.off": "Set `commit: {signoff: true}`",
    r"commit message": "Change the title, the `commit` setting or the rule",
    r"(author|committer|private) email|email privacy": "Set git's user.email to one that it takes",
    r"branch name|exists; cannot create|directory file conflict": (
        "Change the PR's `branch`, or what the forge objects to"
    ),
    r"creations being restricted|force.push|merge commits": _EXEMPT,
    r"protected branch|repository rule violations": _EXEMPT,
    r"\bGH0\d\d\b": "Do as it says",
}
_UNBLOCK_LINK = re.compile(r"https?://\S+/unblock-secret/\S+")
_LOCATION = re.compile(r"commit: ([0-9a-f]{40,})\s+remote:\s+path: (.+):(\d+) *$", re.MULTILINE)
_LIKE_A_KEY = re.compile(r"(?=[\w+/-]*\d)[\w+/-]{12,}")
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


def is_about_a_secret(output: str) -> bool:
    return bool(_SECRET.search(_said_by_server(output)))


def is_about_files(output: str) -> bool:
    """Whether the forge objects to a file in any commit, even if a later one fixes it."""
    return is_about_a_secret(output) or bool(_FILE_RULE.search(_said_by_server(output)))


def is_server_rule(output: str) -> bool:
    return fix_for_server_rule(output) is not None


def fix_for_server_rule(output: str) -> str | None:
    said = _said_by_server(output)
    return next((fix for rule, fix in _SERVER_RULES.items() if re.search(rule, said, re.I)), None)


def violations(output: str) -> str:
    """The server's own words. GitHub's list of what is wrong comes first, as reasons are cut."""
    lines = (line.removeprefix("remote:").strip() for line in _said_by_server(output).splitlines())
    return "\n".join(sorted(filter(None, lines), key=lambda line: (line[0] == "!", line[0] != "-")))


def unblock_links(output: str) -> list[str]:
    """Each lets a secret through, so they are for the owner alone."""
    return _UNBLOCK_LINK.findall(output)


def without_unblock_links(output: str) -> str:
    return _UNBLOCK_LINK.sub("(the link is in the run's journal)", output)


def secret_locations(output: str) -> list[Location]:
    """GitHub says where each secret is, and not what it is."""
    return [(Sha(commit), path, int(line)) for commit, path, line in _LOCATION.findall(output)]


def possible_secrets(line: str) -> list[str]:
    return _LIKE_A_KEY.findall(line)


def _said_by_server(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if line.startswith(("remote:", "!")))


def _gist(output: str, changed: Sequence[str]) -> list[str]:
    paths = set(changed)
    lines = (" ".join(w for w in line.split() if w not in paths) for line in output.splitlines())
    return [_INCIDENTAL.sub("", line) for line in lines if line]
