"""The command `validate`."""

import asyncio
from dataclasses import asdict
from pathlib import Path

from autopilot.actions.lookup import find_run
from autopilot.cli.graph import DECIDED_BY, draw_plan, draw_playbook
from autopilot.cli.resolve import here
from autopilot.cli.terminal import ExitStatus, say, say_json, say_stderr
from autopilot.config.settings import read_settings
from autopilot.core.criteria import FAILS, Criterion
from autopilot.core.graph import waves
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, collecting, errors
from autopilot.core.text import counted, one_line
from autopilot.git.hooks import MESSAGE_HOOKS, HookFinder
from autopilot.git.repository import Repository
from autopilot.plans.reader import PlanParseResult, read_plan, validation_json
from autopilot.playbooks.model import CREATE_PR, Playbook
from autopilot.playbooks.reader import find_playbook, names_a_playbook
from autopilot.playbooks.rendering import RenderedTask
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir


def validate(path: str, /, *, json: bool = False) -> int:
    """Check a plan, a lone spec or a playbook, and show how it was read.

    Example: `autopilot validate docs/loops/2026-03-29_export`

    Args:
        path: A plan folder, a unique part of its name, a spec or a playbook.
        json: Print the problems, waves, requirements, files and criteria as JSON.
    """
    try:
        checkout = here(Path(path).resolve()).checkout
    except BadInput:
        checkout = Path.cwd()  # files can be checked outside any repository
    if names_a_playbook(path, checkout):
        playbook, problems = _read_playbook(path, checkout)
        lines = _describe_playbook(playbook) if playbook else []
        document = {
            "ok": playbook is not None,
            "problems": [asdict(problem) for problem in problems],
            "waves": waves(playbook.tasks) if playbook else [],
        }
    else:
        plan, problems = _read_plan(path, checkout)
        lines = _describe_plan(plan) if plan else []
        document = validation_json(PlanParseResult(plan, problems))
    if json:
        say_json(document)
    else:
        say_stderr(*problems)
        if document["ok"]:
            say(*lines, "", f"Valid, with {counted(len(problems), 'warning')}.")
    return ExitStatus.OK if document["ok"] else ExitStatus.BAD_INPUT


def _read_playbook(text: str, checkout: Path) -> tuple[Playbook | None, list[Problem]]:
    from autopilot.actions.playbooks import validate_playbook

    try:
        path = find_playbook(text, checkout, Path.cwd())
    except BadInput:
        path = Path(text).absolute()  # reading it will say that it is missing
    parsed = validate_playbook(path, checkout)
    return parsed.playbook, parsed.problems


def _read_plan(text: str, checkout: Path) -> tuple[Plan | None, list[Problem]]:
    path = Path(text).resolve()
    try:
        path = path if path.exists() else find_run(here(), text).path
    except BadInput as error:
        return None, error.problems
    parsed = read_plan(path, checkout)
    problems = list(parsed.problems)
    with collecting(problems):
        problems += read_settings(checkout)[1]
    run = RunRef.at(RepoStateDir(checkout), path)
    with collecting(problems):
        run.saved_states()
    if parsed.plan and not errors(problems) and (checkout / ".git").exists():
        problems += asyncio.run(_commit_problems(checkout, run, parsed.plan))
    return None if errors(problems) else parsed.plan, problems


async def _commit_problems(checkout: Path, run: RunRef, plan: Plan) -> list[Problem]:
    repo = Repository(checkout)
    hooks = await HookFinder(repo).in_checkout()
    if set(hooks).isdisjoint(MESSAGE_HOOKS) and not await repo.signs():
        return []
    from autopilot.actions.commit_trial import plan_problems  # slow to import

    try:
        return await plan_problems(checkout, run, plan)
    except BadInput as error:
        return error.problems


def _describe_plan(plan: Plan) -> list[str]:
    lines = draw_plan(plan)
    if plan.notes:
        lines += ["", "Notes", *(f"  {one_line(note, 400)}" for note in plan.notes)]
    for pr in plan.prs.values():
        files = ", ".join(pr.files) if pr.files else "not listed, so it runs alone"
        lines += ["", f"{pr.id} ({pr.spec_file})", f"  files: {files}"]
        lines += [f"  {criterion.id}  {_how_decided(criterion)}" for criterion in pr.criteria]
    return lines


def _describe_playbook(playbook: Playbook) -> list[str]:
    lines = draw_playbook(playbook)
    lines += ["", "Variables"] if playbook.variables else []
    for name, default in playbook.variables.items():
        lines.append(f"  {name}: {one_line(default, 110) if default else '(required)'}")
    unfilled = {name: f"<{name}>" for name in playbook.variables}
    for task in playbook.tasks:
        lines += ["", task.name]
        lines += ["  the gates of a PR"] if task.run_by == CREATE_PR else []
        for criterion in RenderedTask(task, unfilled).criteria:
            how = f"check: {one_line(criterion.text, 110)}" if criterion.argv else None
            lines.append(f"  {criterion.id}  {how or _how_decided(criterion)}")
    return lines


def _how_decided(criterion: Criterion) -> str:
    if criterion.type != "programmatic":
        return f"{DECIDED_BY[criterion.type]}: {one_line(criterion.text, 110)}"
    expect, codes = criterion.expect, criterion.expect.exit_codes
    label = "must print nothing" if expect.silent else "must fail" if expect == FAILS else "command"
    if label == "command" and codes and codes != (0,):
        label = f"must exit {' or '.join(map(str, codes))}"
    label += ", then judge" if criterion.judged else ""
    return f"{label}: {one_line(criterion.command, 110)}"
