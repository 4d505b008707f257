"""The subject of a commit that follows a PR's first: what its step did, in the title's form."""

import re
from collections.abc import Sequence

from autopilot.core.commit_message import WIDTH
from autopilot.core.notes import is_sent_back
from autopilot.core.state import Failure, NodeState
from autopilot.core.text import counted, listed, one_line

LEFT_IN_WORKTREE = "commit the edits left in the worktree"

_TICKET = r"(?:[A-Z][A-Z0-9]+-\d+|#\d+)"
_TITLE = re.compile(
    rf"(?P<tags>(?:\[[^\]]+\]:? *|{_TICKET}(?::| -)? +|:\w+: *|[^\w\x00-\x7f]+ *)*)"
    r"(?:(?P<type>[\w./-]+)(?P<scope>\([^()]*\))?!?: +)?"
    rf"(?P<ticket>(?:\[{_TICKET}\]|{_TICKET}:?) +)?"
    rf"(?P<words>.*?)(?P<end> +[(\[]?{_TICKET}[)\]]?)?"
)
_CONVENTIONAL = (
    "feat",
    "fix",
    "perf",
    "refactor",
    "revert",
    "docs",
    "test",
    "build",
    "ci",
    "style",
)
_BY_KIND = {
    "check": "fix the failing checks",
    "ci": "fix the failure in CI",
    "conflict": "resolve conflicts",
    "hook": "fix what a git hook refused",
    "guard": "take out what must not be pushed",
    "protected": "review the edits to protected files",
    "review": "address the review",
}
# What a failure's summary names, and the phrase for it.
_NAMED = {
    "check": (r"\A(?:[\w-]+: )?(`[^`\n]+`) failed[^\n]*\Z", "make {} pass"),
    "ci": (r"failed[^:]*: (.+)", "fix {} in CI"),
    "conflict": (r".* in (.+)", "resolve conflicts in {}"),
}


def cause_of_repair(record: NodeState) -> str:
    if record.failure:
        return record.failure.summary
    if record.open_findings:
        return f"review found {'; '.join(finding.text for finding in record.open_findings)}"
    return "".join(record.rework[:1]).strip().partition("\n")[0] or "it was sent back"


def repair_phrases(record: NodeState) -> list[str]:
    """What the next repair is for, the most exact first. It is known before the agent starts."""
    if findings := record.findings_to_answer:
        phrase = f"address {counted(len(findings), 'review finding')}"
        files = sorted({finding.file or "" for finding in findings})
        return [f"{phrase} in {listed(files)}", phrase] if all(files) else [phrase]
    if record.failure:
        return _of_failure(record.failure)
    return ["follow the owner's note" if is_sent_back(record) else "make the changes asked for"]


def _of_failure(failure: Failure) -> list[str]:
    pattern, phrase = _NAMED.get(failure.kind, ("(?!)", ""))
    named = re.search(pattern, failure.summary)
    return [*([phrase.format(named[1])] if named else []), _BY_KIND[failure.kind]]


def with_merge(phrases: Sequence[str], branch: str) -> list[str]:
    """For a commit that also brings in the base."""
    endings = [f" and {phrase}" for phrase in phrases] or [" into this branch"]
    return [*(f"merge {branch}{end}" for end in endings), f"merge the base{endings[-1]}", *phrases]


def step_subjects(title: str, phrases: Sequence[str]) -> list[str]:
    """The first phrase that fits, with the title's tickets, scope and case. The best first.

    A step is a `chore`, so that a changelog made from the commits lists the PR once.
    """
    parts = _TITLE.fullmatch(title)
    assert parts, "any one line matches"
    tags, kind, scope, ticket, words, end = parts.groups("")
    found = []
    for name in ["chore", kind] if kind in _CONVENTIONAL else [kind]:
        start = f"{tags}{name and f'{name}{scope}: '}{ticket}"
        capital = words[:1].isupper() and (words[1:2].islower() or not kind)
        cased = (phrase[0].upper() + phrase[1:] if capital else phrase for phrase in phrases)
        whole = (one_line(f"{start}{phrase}{end}", 10 * WIDTH) for phrase in cased)
        found += [subject for subject in whole if _passes_linters(subject)][:1]
    return found


def _passes_linters(subject: str) -> bool:
    """The defaults of commitlint and gitlint. Nor may it tell the forge to skip CI."""
    refused = r"[.?!:,;]$|\bwip\b|\[[^\]]*(skip|no)[ -]|skip\]"
    return len(subject) <= WIDTH and not re.search(refused, subject, re.IGNORECASE)
