"""From GitHub's workflow runs, check runs and statuses to one list of checks. No I/O."""

from collections.abc import Iterator
from dataclasses import replace

from autopilot.core.text import one_line
from autopilot.forges.forge import Check, Result
from autopilot.forges.github import service_faults
from autopilot.forges.github.rules import RequiredApps
from autopilot.forges.http import ApiJson

ACTIONS = "github-actions"

_PASSING = {"success", "neutral", "skipped"}  # any other conclusion fails, known or not
_REVIEW_EVENTS = {"pull_request_review", "pull_request_review_comment"}
_STATUS_RESULTS: dict[str, Result] = {"success": "passed", "pending": "pending"}


def result_of(run: ApiJson) -> Result:
    """Of a workflow run, a check run, a job or a step."""
    if run["status"] != "completed":
        return "pending"
    return "passed" if run["conclusion"] in _PASSING else "failed"


def current_runs(runs: list[ApiJson]) -> list[ApiJson]:
    """The newest run of each workflow for each event. One that did nothing replaces no other."""
    ranked = sorted(runs, key=lambda run: (not _did_nothing(run), run["id"]))
    return list({(run["workflow_id"], run["event"]): run for run in ranked}.values())


def _did_nothing(run: ApiJson) -> bool:
    return run["conclusion"] == "skipped" or _held_after_review(run)


def _held_after_review(run: ApiJson) -> bool:
    """GitHub takes Copilot for an outsider, so what its review triggers awaits approval."""
    return run["event"] in _REVIEW_EVENTS and _state(run) == "action_required"


def _state(run: ApiJson) -> str:
    return str(run["conclusion"] or run["status"])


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
    kind = "job" if app.get("slug") == ACTIONS else "check"
    handle, state = f"{kind}:{check_run['id']}", _state(check_run)
    check = Check(name, result_of(check_run), handle, state, check_run.get("html_url"))
    if run:
        workflow = _name(run)
        check = replace(check, detail=f"{workflow}: {state}", workflow=workflow)
    if check.result != "failed":
        return check
    if state == "action_required":  # no repair would help
        return replace(check, result="pending", detail="it asks a person to act", held=True)
    if run and result_of(run) == "pending":
        # Only the end shows whether the job may fail, and GitHub runs nothing again before it.
        detail = f"{check.detail}, and its workflow is still running"
        return replace(check, result="pending", detail=detail)
    may_fail = run is not None and run["conclusion"] == "success"  # `continue-on-error`
    return replace(check, optional=may_fail, service_fault=service_faults.of_check_run(check_run))


def _from_workflow(run: ApiJson) -> Check:
    workflow, attempt = _name(run), run.get("run_attempt", 1)
    check = Check(
        f"{workflow} (workflow)",
        result_of(run),
        f"run:{run['id']}:{attempt}",
        _state(run),
        run["html_url"],
        optional=_held_after_review(run),
        workflow=workflow,
        attempt=attempt,
        placeholder=True,
    )
    if _state(run) == "action_required":
        return replace(check, result="pending", detail="a person must approve the run", held=True)
    if check.result == "failed":
        return replace(check, service_fault=service_faults.of_workflow(run))
    return check


def _name(run: ApiJson) -> str:
    return run.get("name") or "Actions"  # one that is refused for billing has none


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
