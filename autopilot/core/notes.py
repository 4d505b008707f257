"""How a person's words reach the agents of a PR. These change the record that they are given."""

from autopilot.core.state import NodeState
from autopilot.core.text import printable, start_of, tail

# Flags.
CHANGED_NOTHING = "the agent changed nothing after the note that it was given"
MERGED_TOO_SOON = "it merged before an agent had acted on the latest note, answer or change of spec"

_MAX_NOTE = 20_000
_MAX_EVIDENCE = 12_000
# The first line of a reason for rework may be published as the cause of a repair.
_REOPENED = "The owner sent it back with a note."
_ANSWERED = "The owner replied to a question."


def keep(record: NodeState, note: str) -> None:
    """After the earlier ones, for every later agent."""
    if (note := _bounded(note)) and not is_latest(record, note):
        record.note = f"{record.note}\n\n{note}".strip()


def is_latest(record: NodeState, note: str) -> bool:
    return f"\n\n{record.note}".endswith(f"\n\n{_bounded(note)}")


def answer(record: NodeState, text: str) -> None:
    """Settles the open question, and sends the work back to an agent."""
    if question := record.question:
        question.answer, record.question = _bounded(text), None
        record.answered.append(question)
        record.rework.append(f"{_ANSWERED}\n\nQuestion: {question}")


def send_back(record: NodeState, note: str) -> None:
    """Has an agent act on the note. Call it while the record still says why it stopped."""
    parts = [_REOPENED, _bounded(note)]
    why = record.error or record.awaits_amendment
    if why and not (record.question and record.parked):
        parts.append(f"Why it had stopped: {why}")
    if evidence := "\n".join(filter(None, _evidence(record))):
        parts.append(f"The evidence at that time:\n{start_of(evidence, 2 * _MAX_EVIDENCE)}")
    record.rework.append("\n\n".join(parts))
    record.evidence.reviewed = None


def is_sent_back(record: NodeState) -> bool:
    return any(reason.startswith(_REOPENED) for reason in record.rework)


def _evidence(record: NodeState) -> list[str]:
    found = [str(finding) for finding in record.open_findings]
    if record.approach is None:
        found += map(str, record.objections)
    if failure := record.failure:
        return [failure.summary, tail(failure.evidence, _MAX_EVIDENCE), *found]
    return found


def _bounded(note: str) -> str:
    return start_of(printable(note).strip(), _MAX_NOTE)
