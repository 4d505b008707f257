"""Proposes lessons through the inbox, and adds those that are approved to the lessons file."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import Field

from autopilot.config.paths import inside
from autopilot.core.base import Stored
from autopilot.core.problems import BadInput, Problem
from autopilot.core.secrets import Secrets
from autopilot.core.state import NodeState
from autopilot.core.text import one_line
from autopilot.hooks.recurring_failures import Occurrence, recurring
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import LESSONS, RepoStateDir
from autopilot.storage.stored_json import read_folder, write_stored

_AT_A_TIME = 3
_RECENT_PLANS = 20
_HEADING = "# Lessons\n\nEvery agent that autopilot starts reads this file. Edit it freely.\n\n"


class ProposedLesson(Stored):
    """Never deleted, so that a lesson that was rejected or deleted is not proposed again."""

    version: int = 1
    lesson: str
    occurrence: Occurrence = Field(alias="sighting")
    settled: bool = False


def propose_lessons(run: RunRef, secrets: Secrets) -> list[str]:
    """Asks about what has newly recurred, if a PR of `run` is among it. Returns the inbox ids."""
    known = [proposed.occurrence for proposed in _proposals(run.home).values()]
    others = [other for other in plan_runs(run.home) if other != run][-_RECENT_PLANS:]
    own = _records(run)
    new = [
        group
        for group in recurring(_records(*others) | own)
        if any(each.pr in own for each in group)
        if not any(each.resembles(old) for each in group for old in known)
    ]
    return [_propose(run, group, secrets) for group in new[:_AT_A_TIME]]


def apply_lesson_replies(home: RepoStateDir) -> list[str]:
    """Acts on the answers, and returns their items. Safe to repeat, and needs no run."""
    if not _folder(home).exists():
        return []
    inbox, settled = Inbox(home), []
    with FileLock(_folder(home) / "lock"):
        for id, proposed in _proposals(home).items():
            if proposed.settled or not (reply := inbox.reply_to(id)):
                continue
            if reply.approved:
                _append(home.checkout, one_line(reply.note, 1000) or proposed.lesson)
            _save(home, id, proposed.model_copy(update={"settled": True}))
            inbox.close(id)
            settled.append(id)
    return settled


def _records(*runs: RunRef) -> dict[str, NodeState]:
    records: dict[str, NodeState] = {}
    for each in runs:
        with suppress(BadInput):  # a damaged state is reported when that plan is run
            records |= {f"{each.path.name} {id}": r for id, r in each.latest_state().prs.items()}
    return records


def _propose(run: RunRef, occurrences: list[Occurrence], secrets: Secrets) -> str:
    lesson = secrets.mask(occurrences[0].lesson)
    item = InboxItem(
        id=item_id("lesson", lesson),
        kind="approval",
        target=run.name,
        question=f"Add this lesson to {LESSONS}? To reword it, approve with --note.\n{lesson}",
        evidence=secrets.mask("\n".join(f"{s.pr}: {s.text}" for s in occurrences[:20])),
    )
    # The item first: if only that is written, the next try finds it again by its id.
    Inbox(run.home).ask(item)
    _save(run.home, item.id, ProposedLesson(lesson=lesson, occurrence=occurrences[0]))
    return item.id


def _append(checkout: Path, lesson: str) -> None:
    file = inside(checkout, LESSONS)
    try:
        if file is None:
            raise OSError("it is a link that leaves the repository")
        text = file.read_text("utf-8") if file.exists() else _HEADING
        if f"- {lesson}" not in text.splitlines():
            write_atomically(file, text.removesuffix("\n") + f"\n- {lesson}\n")
    except (OSError, UnicodeError) as error:
        fix = "Make it a plain text file, and the next run adds the lesson"
        raise BadInput(Problem(f"cannot add to it: {error}. {fix}", LESSONS)) from None


def _proposals(home: RepoStateDir) -> dict[str, ProposedLesson]:
    return {file.stem: each for file, each in read_folder(_folder(home), ProposedLesson).items()}


def _save(home: RepoStateDir, id: str, proposed: ProposedLesson) -> None:
    write_stored(_folder(home) / f"{id}.json", proposed)


def _folder(home: RepoStateDir) -> Path:
    return home.folder / "lessons"
