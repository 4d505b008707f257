"""Gitea's JSON as the protocol's values."""

import re
from datetime import datetime
from typing import Any, Literal

from autopilot.forges.forge import Check, Feedback, Pull, Result, Rules

Json = dict[str, Any]

_RESULTS: dict[str, Result] = {
    "pending": "pending",
    "success": "passed",
    "warning": "passed",
    "skipped": "passed",
}
_VERDICTS: dict[str, Literal["approved", "changes_requested"]] = {
    "APPROVED": "approved",
    "REQUEST_CHANGES": "changes_requested",
}
_ACTIONS_USER = -2
_PATTERN = re.compile(r"[*?\[{]")


def pull(answer: Json) -> Pull:
    merged = answer["merged"]
    return Pull(
        number=answer["number"],
        state="merged" if merged else answer["state"],
        head=answer["head"]["sha"],
        target=answer["base"]["ref"],
        url=answer["html_url"],
        draft=bool(answer.get("draft")),
        landed=answer["merge_commit_sha"] if merged else None,
    )


def is_from(answer: Json, branch: str) -> bool:
    """Not from a fork's branch of that name. `ref` changes when the branch is deleted."""
    head = answer["head"] or {}
    return bool(head.get("label") == branch and head["repo_id"] == answer["base"]["repo_id"])


def check(status: Json) -> Check:
    return Check(
        name=status["context"],
        result=_RESULTS.get(status["status"], "failed"),
        id=str(status["id"]),
        detail=status["description"],
        url=status["target_url"] or None,
    )


def rules(branch: Json, *, strict: bool) -> Rules:
    wanted = branch["status_check_contexts"] if branch["enable_status_check"] else None
    # No check will ever bear a pattern as its name. Gitea still enforces those when asked to merge.
    names = frozenset(name for name in wanted or () if not _PATTERN.search(name))
    return Rules(required_checks=names, strict=strict, approvals=branch["required_approvals"])


def login(written: Json) -> str:
    return str((written.get("user") or {}).get("login", "Ghost"))


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def comment(answer: Json) -> Feedback:
    return Feedback(
        id=f"comment:{answer['id']}",
        channel="conversation",
        author=login(answer),
        text=answer["body"],
        at=moment(answer["created_at"]),
        bot=_by_bot(answer),
    )


def review(answer: Json) -> Feedback:
    verdict = _VERDICTS.get(answer["state"])
    return Feedback(
        id=f"review:{answer['id']}",
        channel="review",
        author=login(answer),
        text=answer["body"],
        at=moment(answer["submitted_at"]),
        bot=_by_bot(answer),
        commit=answer["commit_id"] or None,
        verdict="dismissed" if verdict and answer["dismissed"] else verdict,
    )


def inline(answer: Json, of_review: Json) -> Feedback:
    return Feedback(
        id=f"inline:{answer['id']}",
        channel="inline",
        author=login(answer),
        text=answer["body"],
        at=moment(answer["created_at"]),
        bot=_by_bot(answer),
        commit=of_review["commit_id"] or None,  # its own `commit_id` is the line's last change
        file=answer["path"],
        line=answer["position"] or answer["original_position"] or None,
        resolved=bool(answer["resolver"]),
    )


def _by_bot(written: Json) -> bool:
    """Other bots are ordinary users in Gitea's answers."""
    return bool((written.get("user") or {}).get("id") == _ACTIONS_USER)
