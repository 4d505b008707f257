"""From GitHub's workflow runs, check runs and statuses to one list of checks. No I/O."""

from collections.abc import Iterator

from autopilot.core.text import one_line
from autopilot.forges.forge import Check, Result
from autopilot.forges.github.rules import RequiredApps
from autopilot.forges.http import ApiJson

ACTIONS = "github-actions"

_PASSING = {"success", "neutral", "skipped"}  # any other conclusion fails, known or not
_STATUS_RESULTS: dict[str, Result] = {"success": "passed", "pending": "pending"}


def result_of(run: ApiJson) -> Result:
    """Of a workflow run, a check run, a job or a step."""
    if run["status"] != "completed":
        return "pending"
    return "passed" if run["conclusion"] in _PASSING else "failed"


def current_runs(runs: list[ApiJson]) -> list[ApiJson]:
    """The newest run of each workflow for each event. One that did nothing replaces no other."""
    ranked = sorted(runs, key=lambda run: (run["conclusion"] != "skipped", run["id"]))
    return list({(run["workflow_id"], run["event"]): run for run in ranked}.values())


def from_check_runs(
    check_runs: list[ApiJson], runs: list[ApiJson], apps: RequiredApps
) -> Iterator[Check]:
    current = {run.get("check_suite_id"): run for run in current_runs(runs)}
    superseded = {run.get("check_suite_id") for run in runs} - current.keys()
    latest: dict[object, ApiJson] = {}
    for check_run in sorted(check_runs, key=lambda check_run: check_run["id"]):
        if _suite(check_run) not in superseded:
            latest[_identity(check_run)] = check_run
    reported: dict[object, set[Result]] = {}
    for check_run in latest.values():
        check = _from_check_run(check_run, current.get(_suite(check_run)), apps)
        reported.setdefault(_suite(check_run), set()).add(check.result)
        yield check
    for suite, run in current.items():
        # Jobs appear only once they can start, and a workflow that cannot start never has any.
        if (result := result_of(run)) != "passed" and result not in reported.get(suite, ()):
            yield _from_workflow(run)


def _suite(check_run: ApiJson) -> object:
    return (check_run.get("check_suite") or {}).get("id", 0)


def _identity(check_run: ApiJson) -> object:
    app = check_run.get("app") or {}
    workflow = _suite(check_run) if app.get("slug") == ACTIONS else None
    return app.get("id"), workflow, check_run["name"]


def _from_check_run(check_run: ApiJson, run: ApiJson | None, apps: RequiredApps) -> Check:
    app, name = check_run.get("app") or {}, check_run["name"]
    if name in apps and "id" in app and app["id"] not in apps[name]:
        name = _from_wrong_source(name, app.get("slug") or app["id"])
    result, state = result_of(check_run), check_run["conclusion"] or check_run["status"]
    if result == "failed" and run and run["status"] in ("queued", "in_progress"):
        # GitHub runs nothing again before the workflow ends, or it is doing so already.
        result, state = "pending", f"{state}, and its workflow is still running"
    kind = "job" if app.get("slug") == ACTIONS else "check"
    detail = f"{run.get('name')}: {state}" if run else state
    return Check(name, result, f"{kind}:{check_run['id']}", detail, check_run.get("html_url"))


def _from_workflow(run: ApiJson) -> Check:
    name, state = f"{run.get('name')} (workflow)", run["conclusion"] or run["status"]
    handle = f"run:{run['id']}:{run.get('run_attempt', 1)}"
    if state == "action_required":  # no repair would help
        detail = "a person must approve the run"
        return Check(name, "pending", handle, detail, run["html_url"], held=True)
    return Check(name, result_of(run), handle, state, run["html_url"])


def from_statuses(statuses: list[ApiJson], apps: RequiredApps) -> Iterator[Check]:
    """`statuses` is the whole history, newest first."""
    for status in {status["context"].lower(): status for status in reversed(statuses)}.values():
        name, creator = status["context"], status.get("creator") or {}
        # A status does not give its app's id, so GitHub itself is left to tell bots apart.
        if name in apps and creator.get("type") == "User":
            name = _from_wrong_source(name, creator["login"])
        result = _STATUS_RESULTS.get(status["state"], "failed")
        detail = one_line(status.get("description") or "")
        yield Check(name, result, f"status:{status['id']}", detail, status.get("target_url"))


def _from_wrong_source(name: str, source: object) -> str:
    """Renamed, so that it counts as a check but not as the required one."""
    return f"{name} (from {source})"
