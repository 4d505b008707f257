"""validate."""

from pathlib import Path

from autopilot.actions.lookup import find_run
from autopilot.cli.graph import draw_plan, draw_playbook
from autopilot.cli.resolve import here
from autopilot.cli.terminal import ExitStatus, say, say_json, say_stderr
from autopilot.config.settings import read_settings
from autopilot.core.criteria import Criterion
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.core.text import counted, one_line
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
        json: Print the problems, waves, files and criteria as JSON.
    """
    checkout = _checkout_of(Path(path).resolve())
    if names_a_playbook(path, checkout):
        return _validate_playbook(path, checkout, json)
    try:
        reading = _read(path, checkout)
    except BadInput as fault:
        reading = PlanParseResult(None, fault.problems)
    if json:
        say_json(validation_json(reading))
    else:
        say_stderr(*reading.problems)
        if reading.plan:
            say(*_as_read(reading.plan), "", _valid(reading.problems))
    return ExitStatus.OK if reading.plan else ExitStatus.BAD_INPUT


def _checkout_of(path: Path) -> Path:
    try:
        return here(path).checkout
    except BadInput:
        return Path.cwd()  # files can be checked outside any repository


def _validate_playbook(text: str, checkout: Path, json: bool) -> int:
    from autopilot.actions.playbooks import playbook_validation_json, validate_playbook

    try:
        path = find_playbook(text, checkout, Path.cwd())
    except BadInput:
        path = Path(text).absolute()  # reading it will say that it is missing
    if json:
        say_json(document := playbook_validation_json(path, checkout))
        return ExitStatus.OK if document["ok"] else ExitStatus.BAD_INPUT
    reading = validate_playbook(path, checkout)
    say_stderr(*reading.problems)
    if reading.playbook:
        say(*_playbook_as_read(reading.playbook), "", _valid(reading.problems))
    return ExitStatus.OK if reading.playbook else ExitStatus.BAD_INPUT


def _valid(warnings: list[Problem]) -> str:
    return f"Valid, with {counted(len(warnings), 'warning')}."


def _read(text: str, checkout: Path) -> PlanParseResult:
    path = Path(text).resolve()
    if not path.exists():
        path = find_run(here(), text).path
    reading = read_plan(path, checkout)
    problems = list(reading.problems)
    try:
        problems += read_settings(checkout)[1]
    except BadInput as fault:
        problems += fault.problems
    try:
        RunRef.at(RepoStateDir(checkout), path).saved_states()
    except BadInput as fault:
        problems += fault.problems
    return PlanParseResult(None if errors(problems) else reading.plan, problems)


def _as_read(plan: Plan) -> list[str]:
    lines = draw_plan(plan)
    for pr in plan.prs.values():
        files = ", ".join(pr.files) if pr.files else "not listed, so it runs alone"
        lines += ["", f"{pr.id} ({pr.spec_file})", f"  files: {files}"]
        lines += [f"  {criterion.id}  {_how_decided(criterion)}" for criterion in pr.criteria]
    return lines


def _playbook_as_read(playbook: Playbook) -> list[str]:
    lines = draw_playbook(playbook)
    lines += ["", "Variables"] if playbook.variables else []
    for name, default in playbook.variables.items():
        lines.append(f"  {name}: {one_line(default, 110) if default else '(required)'}")
    unfilled = {name: f"<{name}>" for name in playbook.variables}
    for task in playbook.tasks:
        lines += ["", task.name]
        lines += ["  the gates of a PR"] if task.performer == CREATE_PR else []
        for criterion in RenderedTask(task, unfilled).criteria:
            how = f"check: {one_line(criterion.text, 110)}" if criterion.argv else None
            lines.append(f"  {criterion.id}  {how or _how_decided(criterion)}")
    return lines


def _how_decided(criterion: Criterion) -> str:
    if criterion.type != "programmatic":
        who = {"model_judge": "judge", "advisor_judge": "advisor", "human": "person"}
        return f"{who[criterion.type]}: {one_line(criterion.text, 110)}"
    argv = criterion.argv
    command = argv[-1] if argv[0] == "bash" and "-c" in argv else " ".join(argv)
    label = "must print nothing" if criterion.expect.silent else "command"
    return f"{label}: {one_line(command, 110)}"
