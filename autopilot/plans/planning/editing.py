"""A proposal as one file for a person to edit, and the proposal that the edited file holds."""

import re
from typing import Any

from pydantic import BaseModel

from autopilot.config.validation_errors import quoted, suggest
from autopilot.config.yaml import Document, parse_yaml
from autopilot.core.problems import Problem
from autopilot.core.text import printable
from autopilot.plans.planning.proposal import Proposal
from autopilot.plans.planning.yaml_text import yaml_text

FILE = "proposal.yaml"

_HEADER = """\
# Change anything, then save and quit. It is checked again, and written only once you accept it.
# Each requirement must be in the `covers` of a PR. Its `check` is optional: a bash command that
# must exit 0 at the root of the base, once all has merged. Keep the indent of text under `|`.

"""


def editable(proposal: Proposal) -> str:
    data = proposal.model_dump(mode="json", exclude_none=True)
    if not proposal.questions:
        del data["questions"]
    for part in (data, *data["requirements"], *data["prs"]):
        for key in part.keys() & {"summary", "text", "check", "spec"}:
            # With a newline it is written under `|`, where nothing needs quoting.
            part[key] = f"{text}\n" if (text := printable(part[key]).strip()) else ""
    return _HEADER + re.sub(r"(?m)(?<!:\n)^(?=- id: |requirements:|prs:)", "\n", yaml_text(data))


def read_edited(text: str, form: type[Proposal]) -> tuple[Proposal, list[Problem]]:
    """The proposal, and warnings. Raises BadInput if the text has not a proposal's shape."""
    document = parse_yaml(text, FILE)
    proposal = document.validate(form)
    _refuse_unknown_keys(proposal, document.data, document)
    warnings = document.finish()
    assert proposal, "a document that does not fit has an error"
    return proposal, warnings


def _refuse_unknown_keys(read: object, typed: Any, document: Document, *keys: str | int) -> None:
    """An agent's extra keys are ignored. A person's are typos, which would lose what they meant."""
    if isinstance(read, BaseModel):
        known = type(read).model_fields
        for key, value in typed.items():
            if key in known:
                _refuse_unknown_keys(getattr(read, key), value, document, *keys, key)
            else:
                document.error(f"unknown key {quoted(key)}; {suggest(key, known)}", *keys, key)
    elif isinstance(read, list) and isinstance(typed, list):
        for n, (item, value) in enumerate(zip(read, typed, strict=True)):
            _refuse_unknown_keys(item, value, document, *keys, n)
