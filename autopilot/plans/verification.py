"""Turns the entries of a PR's `verification` list into criteria."""

import os
import re
import shlex
from functools import partial
from pathlib import Path

from autopilot.config.paths import inside
from autopilot.config.text_files import read_text
from autopilot.config.validation_errors import quoted
from autopilot.core.criteria import Criterion, Expect
from autopilot.core.problems import BadInput
from autopilot.plans.schema import OutputCheck, Verification


def to_criterion(entry: Verification, *folders: Path) -> Criterion:
    """`rubric_ref` is looked for in `folders`. Raises BadInput if its file cannot be read."""
    criterion = partial(Criterion, id=entry.id, type=entry.type)
    if entry.type == "programmatic":
        expect, outcome = _expectation(entry.check)
        text = entry.text or f"`{shlex.join(entry.argv)}` {outcome}"
        return criterion(text=text, argv=entry.argv, expect=expect, timeout=entry.timeout_sec)
    if entry.type == "human":
        text = "\n".join(dict.fromkeys(filter(None, (entry.text, entry.prompt))))
        return criterion(text=text or entry.id)
    reference = entry.rubric_ref or ""
    if (rubric := _rubric_file(reference, folders)) is None:
        return criterion(text=entry.text or reference or entry.id, rubric=reference)
    return criterion(
        text=entry.text or f"The change meets the rubric in {reference}", rubric=rubric
    )


def _expectation(check: str | OutputCheck) -> tuple[Expect, str]:
    if isinstance(check, str):
        return Expect(), "exits 0"
    expect = Expect(exit_codes=None, contains=check.stdout_contains, equals=check.stdout_equals)
    if expect.contains is not None:
        return expect, f"prints {expect.contains!r}"
    return expect, f"prints exactly {expect.equals!r}"


def _rubric_file(reference: str, folders: tuple[Path, ...]) -> str | None:
    """The text of the file that `reference` names; None if it is plain words."""
    name = reference.partition("#")[0]
    paths = [path for folder in folders if (path := inside(folder, name))]
    if found := next((path for path in paths if os.path.isfile(path)), None):
        return read_text(found, name)
    if not paths and not re.search(r"\s", name):
        raise BadInput(f"the rubric {quoted(name)} leaves the repository; move the file into it")
    return None


def names_a_file(reference: str) -> bool:
    return re.fullmatch(r"\S+\.(md|txt|rst)(#\S*)?", reference) is not None
