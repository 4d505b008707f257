#!/usr/bin/env python3
"""Writes references/schemas/ from the models. With --check, only says whether it is up to date."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from autopilot.core.settings import Settings
from autopilot.core.state import State
from autopilot.plans.schema import PlanFile
from autopilot.playbooks.model import Playbook

FOLDER = Path(__file__).parents[1] / "references/schemas"
MODELS = {"settings": Settings, "plan": PlanFile, "playbook": Playbook, "state": State}


class Untitled(GenerateJsonSchema):
    """A title that repeats the key tells an editor's user nothing."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_text(model: type[BaseModel]) -> str:
    schema = model.model_json_schema(schema_generator=Untitled)
    return json.dumps({"$schema": Untitled.schema_dialect, **schema}, indent=1) + "\n"


def main() -> int:
    wanted = {FOLDER / f"{name}.json": schema_text(model) for name, model in MODELS.items()}
    stale = [file for file, text in wanted.items() if not file.exists() or file.read_text() != text]
    if "--check" in sys.argv:
        for file in stale:
            print(f"{file.name} is out of date. Run scripts/make-schemas.py")
        return 1 if stale else 0
    for file in stale:
        file.write_text(wanted[file])
    return 0


if __name__ == "__main__":
    sys.exit(main())
