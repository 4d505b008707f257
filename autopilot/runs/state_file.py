"""Reading state.json, which a person or another tool may have written."""

import itertools
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autopilot.config.text_files import MIB, read_text
from autopilot.config.validation_errors import Keys, explain, quoted
from autopilot.core.base import Stored
from autopilot.core.problems import BadInput, Problem
from autopilot.core.state import STATE_VERSION, NodeState, ReviewSummary, State

MAX_BYTES = 64 * MIB

_FIX = "correct it, or delete the file to have merged work found again in git"


def read_state(path: Path) -> State:
    file = str(path)
    text = read_text(path, file, MAX_BYTES)
    try:
        data = json.loads(text, object_pairs_hook=_members)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg})" if text.strip() else "the file is empty"
        if text.startswith("<<<<<<<", error.pos):
            cause = "this is an unresolved merge conflict"
        raise BadInput(Problem(f"{cause}; {_FIX}", file, error.lineno)) from None
    except RecursionError:
        raise BadInput(Problem(f"nested too deeply; {_FIX}", file)) from None
    except ValueError as error:
        raise BadInput(Problem(f"{error}; {_FIX}", file)) from None
    if not isinstance(data, dict):
        raise BadInput(Problem(f"this is not a JSON object; {_FIX}", file, 1))
    _refuse_newer(data.get("version"), text, file)
    try:
        return State.model_validate(_modernised(data))
    except ValidationError as error:
        invalid = explain(error, State, data).items()
        raise BadInput(*(Problem(why, file, _line(text, keys)) for keys, why in invalid)) from None


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {quoted(key)} appears twice in one object")
        members[key] = value
    return members


def _refuse_newer(version: object, text: str, file: str) -> None:
    with suppress(TypeError, ValueError):  # not a number: the model will say so
        if float(str(version)) > STATE_VERSION:
            message = f"version {version} is newer than this autopilot reads; upgrade autopilot"
            raise BadInput(Problem(message, file, _line(text, ("version",))))


def _modernised(data: dict[str, Any]) -> dict[str, Any]:
    for key in ("started_at", "completed_at"):
        if isinstance(epoch := data.get(key), int | float):
            with suppress(ValueError, OverflowError, OSError):
                seconds = epoch / 1000 if epoch > 1e11 else epoch
                data[key] = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
    _drop_nulls(data, State)
    records = data.get("prs")
    for record in records.values() if isinstance(records, dict) else ():
        if isinstance(record, dict):
            _drop_nulls(record, NodeState)
            _drop_nulls(record.get("review_summary"), ReviewSummary)
    return data


def _drop_nulls(data: object, model: type[Stored]) -> None:
    """Null in one of our keys means its default. Other tools' keys stay as they are."""
    if isinstance(data, dict):
        ours = {field.alias or name for name, field in model.model_fields.items()}
        for key in [key for key in data if data[key] is None and key in ours]:
            del data[key]


def _line(text: str, keys: Keys) -> int:
    """Where the keys appear one after another: the json module keeps no positions."""
    position = 0
    for key in keys:
        pattern = re.compile(rf'"{re.escape(str(key))}"\s*:')
        if found := pattern.search(text, position):
            position = found.end()
    return text.count("\n", 0, position) + 1


def state_document(state: State) -> dict[str, Any]:
    records = {id: _record_document(record) for id, record in state.prs.items()}
    return {**_head_document(state), "prs": records}


def state_text(state: State, records: Mapping[str, str] | None = None) -> str:
    """`state_document` as JSON. `records` may hold each PR's `record_text`, ready made."""
    head = json.dumps(_head_document(state), indent=2, ensure_ascii=False)
    texts = records.values() if records else itertools.starmap(record_text, state.prs.items())
    return head.removesuffix("\n}") + ',\n  "prs": {\n' + ",\n".join(texts) + "\n  }\n}\n"


def record_text(id: str, record: NodeState) -> str:
    text = f"{json.dumps(id)}: {json.dumps(_record_document(record), indent=2, ensure_ascii=False)}"
    return "    " + text.replace("\n", "\n    ")


def _head_document(state: State) -> dict[str, Any]:
    seldom = ("invalid_edit", "todo", "pending_amendment")
    head = state.model_dump(exclude={"prs", "plan", *(k for k in seldom if not getattr(state, k))})
    return head | ({"plan": _record_document(state.plan)} if state.plan else {})


def _record_document(record: NodeState) -> dict[str, Any]:
    """The finer detail is left out while it has its default, to keep the file readable."""
    always = {"number", "status", "worktree", "error", "retry_count", "review_summary"}
    detail = record.model_dump(exclude=always, exclude_defaults=True)
    return record.model_dump(include=always) | detail
