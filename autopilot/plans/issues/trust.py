"""Which of an issue's text may reach an agent. Pure.

An issue's text leads to commands being run, so somebody with write access must stand behind every
word: they wrote it, or they could read it when they gave the label.
"""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from autopilot.core.problems import BadInput
from autopilot.core.text import one_line
from autopilot.forges.text import comment_key
from autopilot.forges.tracker import Comment, Issue, IssueHistory, Labelling, Revision
from autopilot.forges.visible_text import QUOTATION_LEFT_OUT, visible_characters, visible_text

_COMMENT_BY = "## Comment by "
_ORIGIN = re.compile(r"\n\nFrom issue .*")
_COMMAND = re.compile(r"^[ \t]*/autopilot\b.*", re.IGNORECASE | re.MULTILINE | re.DOTALL)


class Untrusted(BadInput):
    """No writer is known to stand behind the issue's text."""


@dataclass(frozen=True)
class TrustedIssue:
    number: int
    title: str
    opening: str  # the title and the body
    comments: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # for the person who asked

    @property
    def todo(self) -> str:
        return "\n\n".join((self.opening, *self.comments)) + "\n"

    @property
    def digest(self) -> str:
        """It changes only when a writer changes something."""
        return hashlib.sha256(self.todo.encode()).hexdigest()[:16]

    @property
    def opening_digest(self) -> str:
        """As `digest`, and a comment leaves it as it is."""
        return hashlib.sha256(self.opening.encode()).hexdigest()[:16]


def asks_the_same(todo: str, opening: str) -> bool:
    """Whether an earlier `todo` began with this title and body, whoever stood behind them."""
    old, new = (_ORIGIN.sub("", text, count=1).strip() for text in (todo, opening))
    return old == new or old.startswith(f"{new}\n\n{_COMMENT_BY}")


def is_in_todo(comment: Comment, todo: str) -> bool:
    """Whether the planner was given its author's own words."""
    text = visible_text(comment.text, by_writer=True, may_quote=lambda _: False)
    return all(part.strip() in todo for part in text.split(QUOTATION_LEFT_OUT))


def people_of(history: IssueHistory, comments: Sequence[Comment]) -> set[str]:
    """Those whose access matters."""
    acted = {each.by for each in (*history.titles, *history.bodies)}
    acted |= {each.by for each in history.labellings}
    return (acted | {each.author for each in comments if _by_a_person(each)}) - {""}


def trusted_issue(
    issue: Issue,
    history: IssueHistory,
    comments: Sequence[Comment],
    writers: Collection[str],
    label: str | None,
) -> TrustedIssue:
    """Without `label`, the user has asked for this issue by its number. Raises Untrusted."""
    name, author = f"issue #{issue.number}", history.titles[0].by
    by_writer, warnings = author in writers, []
    origin = f"From {name}, opened by {one_line(issue.author)}"
    if labelling := _approval(issue, history, writers, label):
        title = _as_approved(history.titles, labelling, writers, f"the title of {name}")
        body = _as_approved(history.bodies, labelling, writers, f"the text of {name}")
        if (title, body) != (history.titles[-1].text, history.bodies[-1].text):
            warnings.append(
                f"{name} has been edited since it was labelled, and not by a known writer, so the "
                f"edit is left out. To take it in, {_label_again(labelling)}"
            )
    else:
        title, body = issue.title, issue.body
        if not by_writer:
            origin += ", who has no write access"
            warnings.append(
                f"{name} was opened by {issue.author}, who has no write access, and no writer has "
                "labelled it. Its text is used as it is now, so read it before you accept the plan"
            )
    title = one_line(visible_characters(title), 256)
    opening = f"# {title}\n\n{origin}.\n\n{visible_text(body, by_writer=by_writer)}".strip()
    said = _comments(opening, [c for c in comments if _by_a_person(c) and c.author in writers])
    return TrustedIssue(issue.number, title, opening, said, tuple(warnings))


def _approval(
    issue: Issue, history: IssueHistory, writers: Collection[str], label: str | None
) -> Labelling | None:
    """The latest labelling by a writer that still stands."""
    last = {each.label.casefold(): each for each in history.labellings}
    standing = [last[name] for name in map(str.casefold, issue.labels) if name in last]
    if label is None:
        approvals = (each for each in standing if each.by in writers)
        return max(approvals, key=lambda each: each.at, default=None)
    if label.casefold() not in map(str.casefold, issue.labels):
        raise Untrusted(f"issue #{issue.number} does not have the label `{label}`")
    given = last.get(label.casefold())
    if given and given.by in writers:
        return given
    who = given.by or "a bot" if given else "somebody"
    raise Untrusted(
        f"issue #{issue.number} got the label `{label}` from {who}, who is not known to have write "
        "access. Somebody who has must read the issue, remove the label and add it again"
    )


def _as_approved(
    revisions: Sequence[Revision], labelling: Labelling, writers: Collection[str], what: str
) -> str:
    # Nobody can have read an edit that was made in the very second of the label.
    first, *edits = revisions
    text = [first, *(each for each in edits if each.at < labelling.at)][-1].text
    unread: list[str | None] = []
    approved, carries_unread = text, False
    for edit in (each for each in edits if each.at >= labelling.at):
        if edit.by not in writers:
            unread.append(edit.text)
            continue
        # A writer who ticks a box saves all that others have slipped in before.
        text = edit.text
        carries_unread = any(_carries(text, other, approved) for other in unread)
        if not carries_unread:
            approved, unread = text, []
    if text is None:
        cause = f"the forge cannot show {what} as it was when it was labelled"
    elif carries_unread:
        cause = f"{what} holds an edit that somebody without write access made after the label"
    else:
        return text
    raise Untrusted(f"{cause}. Read the issue as it is now, then {_label_again(labelling)}")


def _carries(text: str | None, other: str | None, approved: str | None) -> bool:
    """Whether `text` may keep some of what `other` changed in `approved`."""
    if text is None or other is None:
        return True
    return bool((_phrases(other) - _phrases(approved or "")) & _phrases(text))


def _phrases(text: str) -> set[tuple[str, str, str]]:
    words = ["", *text.split(), ""]
    return set(zip(words, words[1:], words[2:], strict=False))


def _label_again(labelling: Labelling) -> str:
    return f"remove the label `{one_line(labelling.label)}` and add it again"


def _by_a_person(comment: Comment) -> bool:
    """Any autopilot's comments are left out, also those of a teammate's."""
    return not comment.bot and comment_key(comment.text) is None


def _comments(opening: str, comments: Sequence[Comment]) -> tuple[str, ...]:
    kept: list[str] = []

    def is_trusted(quoted: str) -> bool:
        return " ".join(quoted.split()) in " ".join(" ".join((opening, *kept)).split())

    for comment in comments:
        text = visible_text(comment.text, by_writer=True, may_quote=is_trusted)
        text = _COMMAND.sub("", text).strip()
        if text.replace(QUOTATION_LEFT_OUT, "").strip():
            kept.append(f"{_COMMENT_BY}{comment.author}\n\n{text}")
    return tuple(kept)
