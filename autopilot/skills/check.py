"""Checks one skill or a folder of them, and reports every error at once."""

from dataclasses import dataclass, field
from pathlib import Path

from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.skills import triggers
from autopilot.skills.router import Router
from autopilot.skills.skill import SKILL_FILE, Skill, read_skill
from autopilot.skills.strict import ServerTools, strict_problems

MANIFEST_FILE = "manifest.json"  # marks a folder of skills as one bundle


@dataclass
class SkillsReport:
    skills: list[Skill] = field(default_factory=list)
    results: dict[str, list[triggers.CaseResult]] = field(default_factory=dict)  # if strict
    problems: list[Problem] = field(default_factory=list)


def check_skills(
    path: Path, tools: ServerTools, *, strict: bool = False, freeze: bool = False
) -> SkillsReport:
    """`freeze` is strict, and if nothing else is wrong, writes the baselines instead of reading."""
    path = path.parent if path.name == SKILL_FILE else path
    alone = (path / SKILL_FILE).exists()
    folders = [path] if alone else skill_folders(path)
    report = _read(folders)
    if not (strict or freeze):
        return report

    bundle = path.resolve().parent  # a skill competes with its bundle, even when checked alone
    in_bundle = alone and (bundle / MANIFEST_FILE).exists()
    competing = _read(skill_folders(bundle)).skills if in_bundle else report.skills
    router = Router({skill.name: skill.header.description for skill in competing})
    for skill in report.skills:
        with collecting(report.problems):
            report.problems += strict_problems(skill, tools)
        with collecting(report.problems):
            report.results[skill.name] = triggers.run_cases(skill, router)
            if not freeze:
                triggers.check_baseline(skill, report.results[skill.name])
    if freeze and not errors(report.problems):
        for skill in report.skills:
            triggers.freeze(skill, report.results[skill.name])
    return report


def skill_folders(bundle: Path) -> list[Path]:
    folders = sorted(f for f in bundle.glob("*") if f.is_dir() and not f.name.startswith("."))
    if not any((folder / SKILL_FILE).exists() for folder in folders):
        cause = f"there is no {SKILL_FILE} in it" if bundle.is_dir() else "this is not a folder"
        raise BadInput(Problem(f"{cause}; name a skill's folder, or a folder of them", str(bundle)))
    return folders


def _read(folders: list[Path]) -> SkillsReport:
    report = SkillsReport()
    for folder in folders:
        with collecting(report.problems):
            report.skills.append(skill := read_skill(folder))
            report.problems += skill.front.problems
    return report
