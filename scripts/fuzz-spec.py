#!/usr/bin/env python3
"""Fuzzes the spec reader with atheris, which is not a dependency of the project.

pip install --target /tmp/atheris atheris
PYTHONPATH=/tmp/atheris .venv/bin/python scripts/fuzz-spec.py -max_total_time=60
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["autopilot.plans", "autopilot.config"]):
    from autopilot.config.paths import path_error
    from autopilot.core.claims import covers
    from autopilot.plans.specs.reader import read_spec

SEEDS = [
    "## Files\nAll under `s/`:\n- `a/{b,c}.py` → d.py (new)\n  - [e](f)\n- x/*.md — do not edit\n",
    "## Files to Read\n| File | Why |\n|-|-|\n| ..\\a.py:1 | b |\n## Scope\n```\n<x>/[y].py\n```\n",
    "## Acceptance\n- [ ] Test command: `a | grep -q 'b'`\n- `cd a && rg -e b c` is empty\n",
    "---\na: b\n---\n## Done when\n1. Test command:\n```\nsh <<E\nx\nE\n```\n`./a` exits `0`\n",
]


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    reading = read_spec(text, "spec.md")
    spec = reading.spec
    assert not any(map(path_error, spec.files or ())), spec.files
    covers(spec.files or (), "src/a.py")
    for criterion in spec.criteria:
        assert bool(criterion.argv) == (criterion.type == "programmatic"), criterion
        assert "\0" not in "".join(criterion.argv), criterion
    for problem in reading.problems:
        assert 1 <= (problem.line or 1) <= len(data.splitlines()) + 1, problem


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed, "utf-8")
        atheris.Setup([*sys.argv, "-timeout=5", corpus], check)
        atheris.Fuzz()
