"""Whether a spec still asks for the work that a record, or a commit, was made for."""

import difflib
import re
from collections.abc import Iterator, Mapping

from autopilot.core.acceptance import text_digest
from autopilot.core.plan import Node, Plan, Pr
from autopilot.core.problems import Problem
from autopilot.core.state import NodeState

SPEC_TRAILER = "Autopilot-Spec"
_STATUS = re.compile(r"^\W*status\W*:.*", re.IGNORECASE | re.MULTILINE)
_MISSPELT = 0.8  # words that are this alike are one word, corrected


def words(text: str) -> str:
    """Ticking a box, or wrapping a line anew, is no change."""
    return " ".join(re.sub(r"\[[xX]\]", "[ ]", text).split())


def spec_digest(pr: Pr) -> str:
    return text_digest(words(pr.spec.text))


def spec_trailer(node: Node) -> str:
    """The line that tells its commits from those of other work under the same name, if any."""
    return f"{SPEC_TRAILER}: {spec_digest(node)}" if isinstance(node, Pr) else ""


def is_commit_of(pr: Pr, message: str) -> bool:
    """For a commit with the PR's id. One from a release that named no spec goes by its title."""
    if f"{SPEC_TRAILER}: " in message:
        return spec_trailer(pr) in message
    return set(re.findall(r"\w+", pr.title)) <= set(re.findall(r"\w+", message))


def reused_ids(
    plan: Plan, before: Plan | None, records: Mapping[str, NodeState], *, lone: bool
) -> Iterator[Problem]:
    """The merged PRs that now ask for other work. `before` is the plan as it last ran."""
    for id, pr in plan.prs.items():
        record = records.get(id)
        if not (record and (record.status == "merged" or record.claimed)):
            continue
        if not _asks_for_other_work(pr, before.prs.get(id) if before else None, record, lone):
            continue
        if lone:
            cause = f"this file's task has merged as {record.title!r}, and it now holds another"
            fix = "Save the new task under another name, and run that"
        else:
            cause = f"{id} has merged as {record.title!r}, and its spec now asks for other work"
            fix = (
                "Give the new work an id of its own in plan.yaml, or undo the edit. "
                "A new plan needs a folder with a new name, and no state.json"
            )
        yield Problem(f"{cause}. {fix}", pr.spec_file, 1)


def _asks_for_other_work(pr: Pr, before: Pr | None, record: NodeState, lone: bool) -> bool:
    if record.spec_digest == spec_digest(pr):
        return False
    if before is None or record.spec_digest not in (None, spec_digest(before)):
        return record.spec_digest is not None
    if lone:  # nothing else would be built, so any new word is the reason for the run
        return spec_digest(before) != spec_digest(pr)
    return before.spec.files != pr.spec.files or is_rewritten(before.spec.text, pr.spec.text)


def is_rewritten(before: str, after: str) -> bool:
    """Whether words were replaced. To add, cut, format or correct some is not."""
    old, new = (re.findall(r"[^\W_]+", words(_STATUS.sub("", text))) for text in (before, after))
    return any(
        action == "replace" and not _is_correction(" ".join(old[a:b]), " ".join(new[c:d]))
        for action, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes()
    )


def _is_correction(old: str, new: str) -> bool:
    same_numbers = re.findall(r"\d+", old) == re.findall(r"\d+", new)
    short = max(len(old), len(new)) <= 30
    alike = short and difflib.SequenceMatcher(None, old.lower(), new.lower()).ratio() >= _MISSPELT
    return same_numbers and alike
