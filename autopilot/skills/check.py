"""Checks one skill or a folder of them, and finds every fault at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from autopilot.core.problems import BadInput, Problem, errors
from autopilot.skills import acceptance
from autopilot.skills.manifest import MANIFEST_FILE, check_manifest
from autopilot.skills.router import Router
from autopilot.skills.skill import SKILL_FILE, Skill, read_skill
from autopilot.skills.strict import strict_problems


@dataclass
class Checked:
    skills: list[Skill] = field(default_factory=list)
    trials: dict[str, list[acceptance.Trial]] = field(default_factory=dict)  # if strict
    problems: list[Problem] = field(default_factory=list)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except BadInput as fault:
            self.problems += fault.problems


def check_skills(path: Path, *, strict: bool = False, freeze: bool = False) -> Checked:
    """`freeze` is strict, and if nothing else is wrong, writes the baselines instead of reading."""
    path = path.parent if path.name == SKILL_FILE else path
    alone = (path / SKILL_FILE).exists()
    folders = [path] if alone else skill_folders(path)
    checked = _read(folders)
    if not (strict or freeze):
        return checked

    if not alone:
        with checked.noting_faults():
            check_manifest(path, [folder.name for folder in folders])
    bundle = path.resolve().parent  # a skill competes with its bundle, however it is checked
    in_bundle = alone and (bundle / MANIFEST_FILE).exists()
    rivals = _read(skill_folders(bundle)).skills if in_bundle else checked.skills
    router = Router({skill.name: skill.header.description for skill in rivals})
    for skill in checked.skills:
        with checked.noting_faults():
            checked.problems += strict_problems(skill)
        with checked.noting_faults():
            checked.trials[skill.name] = acceptance.try_cases(skill, router)
            if not freeze:
                acceptance.hold_to_baseline(skill, checked.trials[skill.name])
    if freeze and not errors(checked.problems):
        for skill in checked.skills:
            acceptance.freeze(skill, checked.trials[skill.name])
    return checked


def skill_folders(bundle: Path) -> list[Path]:
    folders = sorted(f for f in bundle.glob("*") if f.is_dir() and not f.name.startswith("."))
    if not any((folder / SKILL_FILE).exists() for folder in folders):
        cause = f"there is no {SKILL_FILE} in it" if bundle.is_dir() else "this is not a folder"
        raise BadInput(Problem(f"{cause}; name a skill's folder, or a folder of them", str(bundle)))
    return folders


def _read(folders: list[Path]) -> Checked:
    checked = Checked()
    for folder in folders:
        with checked.noting_faults():
            checked.skills.append(skill := read_skill(folder))
            checked.problems += skill.front.problems
    return checked
