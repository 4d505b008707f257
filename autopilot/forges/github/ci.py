"""Reading a commit's checks, running them again, and finding out why they failed."""

import re
from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.core.text import printable, tail
from autopilot.forges.forge import OWN_STATUS_PREFIX, Check, Result
from autopilot.forges.github import checks, service_faults
from autopilot.forges.github.client import ExpiringCache, GitHubClient
from autopilot.forges.github.rules import RequiredApps
from autopilot.forges.hosted import STATUS_STATES
from autopilot.forges.http import ApiJson
from autopilot.forges.text import as_title

LOG_LIMIT = 8000

_LOG_BYTES_READ = 1_000_000
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_UNREADABLE = Check(
    "check runs",
    "pending",
    detail="the token cannot read them, and neither Actions nor a status has reported",
)


class GitHubCi:
    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self.sees_check_runs = True  # a fine-grained token does not
        self._explained: ExpiringCache[Check] = ExpiringCache(client)

    async def checks(self, commit: Sha, apps: RequiredApps) -> list[Check]:
        client = self._client
        # Workflows first: once one has ended, the check runs read after it are all there.
        query = {"head_sha": commit, "exclude_pull_requests": "true"}
        runs = await client.pages_if_readable("actions", "/actions/runs", "workflow_runs", **query)
        statuses = await client.pages(f"/commits/{commit}/statuses")
        path = f"/commits/{commit}/check-runs"
        check_runs = await client.pages_if_readable("checks", path, "check_runs")
        self.sees_check_runs = check_runs is not None
        found = [
            *checks.from_check_runs(
                await self._jobs(runs) if check_runs is None else check_runs, runs or [], apps
            ),
            *checks.from_statuses(statuses, apps),
        ]
        if check_runs is None and not any(map(_is_sign_of_ci, found)):
            found.append(_UNREADABLE)
        return [await self._with_cause(check, runs or []) for check in found]

    async def _with_cause(self, check: Check, runs: list[ApiJson]) -> Check:
        """A failed job's steps and annotations show whether the service is at fault."""
        kind, _, number = check.id.partition(":")
        if (kind, check.result) != ("job", "failed"):
            return check

        async def explain() -> Check:
            if not (job := await self._client.optional(f"/actions/jobs/{number}")):
                return check
            path = f"/check-runs/{number}/annotations"
            said = self.sees_check_runs and await self._client.pages_if_readable(path, path)
            run: ApiJson = next((run for run in runs if run["id"] == job["run_id"]), {})
            fault = service_faults.of_job(job, said or [], run)
            return replace(check, attempt=job.get("run_attempt", 1), service_fault=fault)

        return await self._explained.get(check.id, explain, version=check)

    async def _jobs(self, runs: list[ApiJson] | None) -> list[ApiJson]:
        """The jobs of Actions, in the shape of check runs."""
        if runs is None:
            raise Halt(
                "person",
                "The token can read neither check runs nor Actions runs, so CI cannot be seen. "
                "Give it the Actions permission, or use a classic token or an App",
            )
        return [
            job | {"app": {"slug": checks.ACTIONS}, "check_suite": {"id": run["check_suite_id"]}}
            for run in checks.current_runs(runs)
            for job in await self._client.pages(f"/actions/runs/{run['id']}/jobs", "jobs")
        ]

    async def rerun(self, check: Check) -> bool:
        kind, _, number = check.id.partition(":")
        if kind == "run" and check.service_fault:
            return await self._rerun_workflow(number.partition(":")[0], check.attempt)
        job = await self._client.optional(f"/actions/jobs/{number}") if kind == "job" else None
        if job is None or (check.attempt > 1 and not check.service_fault):
            return False  # only its own app may ask for any other check again
        path = f"/actions/runs/{job['run_id']}"
        run = await self._client.get(path)
        if run.get("run_attempt", 1) > check.attempt:  # by a lost call, or for a sibling job
            under_way = run["status"] != "completed" or await self._was_replaced(job)
            if under_way or not check.service_fault:
                return under_way
        answer = await self._client.write("POST", f"{path}/rerun-failed-jobs", {}, allow=(403,))
        return answer.is_success

    async def _rerun_workflow(self, id: str, attempt: int) -> bool:
        """For one with no failed job. GitHub refuses if it never started."""
        path = f"/actions/runs/{id}"
        if (await self._client.get(path)).get("run_attempt", 1) > attempt:
            return True
        return (await self._client.write("POST", f"{path}/rerun", {}, allow=(403,))).is_success

    async def _was_replaced(self, job: ApiJson) -> bool:
        """A person may have run some other job again, and left this one as it was."""
        latest = await self._client.pages(f"/actions/runs/{job['run_id']}/jobs", "jobs")
        return all(other["id"] != job["id"] for other in latest)

    async def failure_log(self, check: Check) -> str:
        kind, _, number = check.id.partition(":")
        lines, log = [f"Job: {check.name}", check.detail, check.url or ""], ""
        if kind == "job" and (job := await self._client.optional(f"/actions/jobs/{number}")):
            failed = [step for step in job.get("steps", ()) if checks.result_of(step) == "failed"]
            lines += [f"Step: {step['name']}" for step in failed[:10]]
            path = f"/actions/jobs/{number}/logs"
            whole = await self._client.tail(path, _LOG_BYTES_READ, allow=(403, 404, 410))
            log = "(GitHub has no log for it.)" if whole is None else up_to_the_error(whole)
        elif kind == "check" and (run := await self._client.optional(f"/check-runs/{number}")):
            parts = (run["output"].get(part) for part in ("title", "summary", "text"))
            log = "\n".join(filter(None, parts))[:LOG_LIMIT]
        heading = printable("\n".join(filter(None, lines)))[: LOG_LIMIT // 4]
        return f"{heading}\n\n{tail(printable(log), LOG_LIMIT - len(heading) - 2)}".strip()

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None:
        # GitHub refuses a description with a character of four bytes.
        description = as_title(re.sub("[\U00010000-\U0010ffff]", "", text), 140)
        wanted = {"context": name, "state": STATUS_STATES[result], "description": description}
        history = await self._client.pages(f"/commits/{commit}/statuses")
        latest: ApiJson = next((status for status in history if status["context"] == name), {})
        if any((latest.get(key) or "") != value for key, value in wanted.items()):
            await self._client.write("POST", f"/statuses/{commit}", wanted)


def _is_sign_of_ci(check: Check) -> bool:
    return not (check.name.startswith(OWN_STATUS_PREFIX) or (check.optional and check.held))


def up_to_the_error(log: str) -> str:
    """What follows a job's last error is clean-up, and would crowd out the cause."""
    log = _TIMESTAMP.sub("", log)
    error = log.rfind("##[error]")
    return log if error < 0 else log[:error] + log[error:].partition("\n")[0]
