"""Finds the run that a user means. Light to import."""

from contextlib import suppress
from pathlib import Path

from autopilot.core.problems import BadInput
from autopilot.playbooks.identity import PlaybookRun, playbook_runs
from autopilot.runs.identity import RunRef, plan_runs
from autopilot.runs.reverts import is_called_off
from autopilot.storage.state_paths import RepoStateDir


def all_runs(home: RepoStateDir) -> list[RunRef]:
    return [*plan_runs(home), *playbook_runs(home)]


def find_run(home: RepoStateDir, text: str, cwd: Path | None = None) -> RunRef:
    """`text` is a plan folder, its plan.yaml or state.json, a spec, or a unique part of a name.

    A playbook's name or file stands for its unfinished run, or else for its latest.
    """
    named = [RunRef.at(home, start / text) for start in (cwd or home.checkout, home.checkout)]
    for run in named:
        spec, as_playbook = run.spec(), PlaybookRun(home, run.name)
        if as_playbook.config_file.exists() or (spec and spec.kind == "playbook"):
            return as_playbook
        on_disk = run.visible_state_file or (run.lone_spec and run.path.exists())
        if on_disk or run.own_state_file.exists():
            return run
    runs = [*plan_runs(home), *_current_playbook_runs(home)]
    exact = [r for r in runs if text == r.path.name or _is_of_playbook(r, text, named)]
    matches = exact or [r for r in runs if text.lower() in r.path.name.lower()]
    matches = [r for r in matches if not r.is_revert] or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise BadInput(f"{text!r} matches several plans: {_names(matches)}. Give more of the name")
    if (home.checkout / text).is_dir():
        raise BadInput(f"{text} holds no plan.yaml. Give a plan folder, or one spec's .md file")
    from autopilot.playbooks.reader import names_a_playbook  # slow to import

    if names_a_playbook(text, home.checkout):
        raise BadInput(f"that playbook has no run here. Start one: autopilot playbook run {text}")
    hint = f"Plans here: {_names(runs[-10:])}" if runs else "Make one with `autopilot plan TODO`"
    raise BadInput(f"no plan matches {text!r}. {hint}")


def unfinished_run(home: RepoStateDir) -> RunRef:
    """The one that `resume` means when it is given none."""
    statuses = {}
    for run in (*plan_runs(home), *_current_playbook_runs(home)):
        statuses[run] = "unreadable"  # chosen last, and then resuming it names the damage
        with suppress(BadInput):
            called_off = run.is_revert and is_called_off(run)
            statuses[run] = "called off" if called_off else run.latest_state().status
    for wanted in ("in_progress", "blocked", "pending", "unreadable"):
        found = [run for run, status in statuses.items() if status == wanted]
        found = [run for run in found if run.is_revert] or found  # its plan waits for it
        if len(found) == 1:
            return found[0]
        if found:
            raise BadInput(f"several plans are unfinished: {_names(found)}. Name one")
    raise BadInput("no plan here is unfinished. Make one with `autopilot plan TODO`")


def _current_playbook_runs(home: RepoStateDir) -> list[PlaybookRun]:
    """Of each playbook, its unfinished runs; if it has none, its latest."""
    runs = playbook_runs(home)
    unfinished = [run for run in runs if (spec := run.spec()) and not spec.over]
    busy = {run.playbook for run in unfinished}
    return [*{run.playbook: run for run in runs if run.playbook not in busy}.values(), *unfinished]


def _is_of_playbook(run: RunRef, name: str, files: list[RunRef]) -> bool:
    if not (isinstance(run, PlaybookRun) and (spec := run.spec())):
        return False
    return run.playbook == name or spec.source in [file.name for file in files]


def _names(runs: list[RunRef]) -> str:
    return ", ".join(run.path.name for run in runs)
