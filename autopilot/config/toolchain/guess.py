"""Chooses among CI's jobs, and fills in from the project files what they leave open."""

import re
from pathlib import Path

from autopilot.config.toolchain import other_ci, workflows
from autopilot.config.toolchain.classify import CHANGES_DEPENDENCIES, REWRITES_FILES
from autopilot.config.toolchain.model import CiJob, Command, Note, Toolchain
from autopilot.config.toolchain.project_files import Project, find_projects
from autopilot.config.toolchain.shell import words
from autopilot.config.toolchain.sorting import sort_job
from autopilot.config.yaml import read_yaml
from autopilot.core.problems import BadInput

_READERS = {f"{folder}/*.y*ml": workflows.read_workflow for folder in workflows.FOLDERS} | {
    ".gitlab-ci.yml": other_ci.read_gitlab,
    ".circleci/config.yml": other_ci.read_circleci,
    ".woodpecker.y*ml": other_ci.read_woodpecker,
    ".woodpecker/*.y*ml": other_ci.read_woodpecker,
    ".drone.yml": other_ci.read_woodpecker,
    ".travis.yml": other_ci.read_travis,
}


def _names(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({pattern})(?![a-z])", re.I)


_CHECKS = _names(r"\w*tests?|testing|lint\w*|ci|checks?")
_SHIPS = _names(r"releases?|deploy\w*|publish\w*|pages|docs?|documentation|wheels?|sdist|cd")
_BOTS = _names(
    r"codeql|zizmor|scorecards?|stale|label\w*|dependabot|renovate|autofix|automerge|bench\w*"
    r"|\w*fuzz\w*|codspeed|audit|security|sonar\w*|changelog|preview"
)
_VARIANTS = _names(
    r"nightly|beta|msrv|miri|cross|wasm\w*|\w*sanitiz\w+|[atm]san|valgrind|cov|coverage|codecov|e2e"
    r"|playwright|cypress|oldest|lowest|min|minimal|minimum|downstream|external|android|ios|pypy"
    r"|\w*bsd|semver|mutation|mutants|graal\w*|native.image|reproducib\w+"
)


def guess_toolchain(checkout: Path) -> Toolchain:
    found = Toolchain()
    for pattern, reader in _READERS.items():
        jobs: list[CiJob] = []
        for path in sorted(checkout.glob(pattern)):
            file = path.relative_to(checkout).as_posix()
            try:
                jobs += list(reader(checkout, read_yaml(path, file)))
            except (BadInput, RecursionError) as error:
                found.left_out.append(_broken(file, error))
        _add_jobs(found, jobs, checkout)
        if found.tests:  # a second CI system would only repeat the first, or be out of date
            break
    _add_projects(found, checkout)
    return found


def _broken(file: str, error: BadInput | RecursionError) -> Note:
    if isinstance(error, RecursionError):
        return Note(file, "the whole file", "a part of it refers to itself")
    problem = error.problems[-1]
    return Note(f"{file}:{problem.line or 1}", "the whole file", problem.message)


def _add_jobs(found: Toolchain, jobs: list[CiJob], checkout: Path) -> None:
    candidates = [(job, sort_job(job, checkout)) for job in jobs]
    # Of jobs that run the same command the first counts, so those that need least go first.
    candidates.sort(key=lambda pair: bool(pair[0].services) or _alters_project(pair[1]))
    usual = [
        tools
        for job, tools in candidates
        if job.on_pull_requests and not _why_unwanted(job) and not _VARIANTS.search(_title(job))
    ]
    tested = any(tools.tests for tools in usual)
    unaltered = [test for tools in usual if not _alters_project(tools) for test in tools.tests]
    for job, tools in candidates:
        why = _why_unwanted(job)
        if tested and not why and not job.on_pull_requests:
            why = "it does not run on pull requests"
        elif tested and not why and _VARIANTS.search(_title(job)):
            why = "a special build, beside the usual tests"
        elif not why and _repeats(tools, [*unaltered, *found.tests]):
            why = "it repeats the tests on an altered project"
        if why:
            if tools.checks or job.left_out:
                special = _VARIANTS.search(re.sub(r"(?i)\w*cov\w*", "", _title(job)))
                tests = "" if special else "\n".join(test.text for test in tools.tests)
                found.left_out.append(Note(job.source, f"job {job.name}", why, tests))
            continue
        found.left_out += tools.left_out
        before = len(found.checks)
        if tools.checks:
            _extend(found.installs, tools.installs)
            _extend(found.checks, tools.checks)
        if len(found.checks) > before or any(note.tests for note in tools.left_out):
            found.services = tools.services | found.services


def _title(job: CiJob) -> str:
    return f"{job.workflow} {job.name}"


def _why_unwanted(job: CiJob) -> str:
    if job.left_out:
        return job.left_out
    if _BOTS.search(job.name) or (_BOTS.search(job.workflow) and not _CHECKS.search(_title(job))):
        return "a scan, a benchmark or a bot"
    if any(_SHIPS.search(name) and not _CHECKS.search(name) for name in (job.name, _title(job))):
        return "for a release, a deployment or the docs"
    return ""


def _alters_project(job: Toolchain) -> bool:
    return any(note.why in (CHANGES_DEPENDENCIES, REWRITES_FILES) for note in job.left_out)


def _repeats(job: Toolchain, others: list[Command]) -> bool:
    """It tries other versions or settings, and without them would only run the tests again."""

    def programs(tests: list[Command]) -> set[tuple[str, ...]]:
        return {(test.folder, *words(test.text)[:3]) for test in tests}

    return _alters_project(job) and bool(job.tests) and programs(job.tests) <= programs(others)


def _extend(commands: list[Command], more: list[Command]) -> None:
    """A command that an earlier job ran is not repeated, unless the build has been set up anew."""

    def identity(command: Command) -> tuple[str, ...]:
        own = f"{command.text.split()[0].upper()}_"  # BUNDLE_WITH changes what `bundle` does
        settings = (f"{k}={v}" for k, v in sorted(command.env.items()) if k.startswith(own))
        return command.folder, command.text, *settings

    seen = set(map(identity, commands))
    before = len(commands)
    for command in more:
        looks_for_changes = len(commands) > before and "git diff" in command.text
        if identity(command) not in seen or looks_for_changes:
            commands.append(command)
            if command.text.startswith(("cmake", "meson", "./configure")):
                seen.clear()


def _add_projects(found: Toolchain, checkout: Path) -> None:
    """Adds the tests that were not copied from CI, and the installs that its checks lack."""
    checks, installs, tests = found.checks[:], found.installs[:], found.tests
    projects = find_projects(checkout)
    lost = [Command(note.tests, "test", note.source) for note in found.left_out if note.tests]
    wanted = [project for project in projects if _may_test(lost, project)]
    for project in projects:
        own = [command for command in project.commands if command.kind != "install"]
        adding = bool(own) and (project in wanted if wanted else not tests)
        adding = adding and not _may_test(tests, project)
        if adding:
            linted = _use(checks, project.tools)
            _extend(found.checks, [c for c in own if c.kind != "check" or not linted])
        for install in (command for command in project.commands if command.kind == "install"):
            if _would_hide_the_project(install, installs):
                _extend(found.installs, [install])
                continue
            here = [command for command in checks if command.folder == install.folder]
            if install.needs_venv and _use(here, "uvx?|hatch"):  # these install what they need
                here = []
            program = project.tools if not adding else re.escape(install.text.split()[0])
            missing = not _use(installs, f"{program}|make")
            if install.needs_venv:
                missing = adding or (missing and not any(c.needs_venv for c in installs))
            rebuilds = "--reinstall-package" in install.text
            if (adding or _use(here, project.tools)) and (missing or rebuilds):
                _extend(found.installs, [install])


def _would_hide_the_project(install: Command, installs: list[Command]) -> bool:
    """A `.venv` with only CI's tools in it comes before the user's, and fails a spec's tests."""
    in_venv = [each for each in installs if each.needs_venv and each.folder == install.folder]
    return " -e " in install.text and bool(in_venv) and not any(" -e" in c.text for c in in_venv)


def _may_test(tests: list[Command], project: Project) -> bool:
    """A test that make or a script runs may be in any language."""
    return _use(tests, rf"{project.tools}|make|just|\S+\.sh|^\S+/\S+")


def _use(commands: list[Command], programs: str) -> bool:
    return any(re.search(rf"(?<![\w.-])({programs})\b", command.text) for command in commands)
