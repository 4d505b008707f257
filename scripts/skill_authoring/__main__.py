"""Checks the shipped skills' manifest and worked examples: python -m scripts.skill_authoring"""

import sys
from pathlib import Path

from autopilot.core.problems import BadInput, Problem
from autopilot.skills.check import skill_folders
from autopilot.skills.skill import read_skill
from autopilot.storage.state_paths import shipped
from scripts.skill_authoring.example import example_problems
from scripts.skill_authoring.manifest import check_manifest


def authoring_problems(bundle: Path) -> list[Problem]:
    problems: list[Problem] = []
    try:
        folders = skill_folders(bundle)
        for folder in folders:
            problems += example_problems(read_skill(folder))
        check_manifest(bundle, [folder.name for folder in folders])
    except BadInput as error:
        problems += error.problems
    return problems


if __name__ == "__main__":
    sys.exit("\n".join(map(str, authoring_problems(shipped("references/skills")))) or 0)
