"""Commit statuses, check runs, and the Actions runs that make most of them."""

from dataclasses import dataclass, field

from tests.support.github.wire import REPO, Answer, Refusal, found, invalid, page, route

ACTIONS = 15368  # the id of the GitHub Actions app
PASSING = ("success", "neutral", "skipped")
UNFINISHED = ("queued", "in_progress", "waiting", "requested", "pending")
# How a job ends without a verdict: its conclusion, its step's (None: no steps), its annotation.
MISHAPS = {
    "unpaid": ("failure", None, "The job was not started because the spending limit is reached."),
    "unclaimed": ("cancelled", None, "The job was not acquired by Runner of type hosted"),
    "lost": ("failure", "in_progress", "The hosted runner lost communication with the server."),
    "shut down": ("failure", "cancelled", "The runner has received a shutdown signal."),
    "killed": ("failure", "failure", "The runner has received a shutdown signal."),
    "too slow": ("cancelled", "cancelled", "The job has exceeded the maximum execution time of 5m"),
    "no action": ("failure", "set-up", "Unable to resolve action acme/missing@v1"),
}


def _progress(state):
    if state in UNFINISHED:
        return {"status": state, "conclusion": None}
    return {"status": "completed", "conclusion": state}


@dataclass
class CheckRun:
    """For Actions, this is a job too. `state` is an unfinished status, or a conclusion."""

    id: int
    sha: str
    name: str
    state: str
    suite: int
    app: int = ACTIONS
    attempt: int = 1
    step: str = "Run tests"
    log: str = ""
    mishap: str | None = None
    may_fail: bool = False  # `continue-on-error`


@dataclass
class Run:
    id: int  # its check suite's too
    sha: str
    workflow: str
    event: str
    attempt: int = 1
    forced: str | None = None  # a state that its jobs do not explain
    jobs: dict = field(default_factory=dict)  # the latest attempt of each

    @property
    def state(self):
        states = {job.state for job in self.jobs.values()}
        if self.forced or not states:
            return self.forced or "queued"
        if states & set(UNFINISHED):
            return "in_progress"
        if failed := {job.state for job in self.jobs.values() if not job.may_fail} - set(PASSING):
            return "cancelled" if failed == {"cancelled"} else "failure"
        return "skipped" if states == {"skipped"} else "success"


class Ci:
    def __init__(self, github):
        self.github = github
        self.on_head = lambda sha, branch: None  # each new head of an open PR
        self.on_rerun = lambda job: None  # each job that has been queued again
        self.on_restart = lambda run: None  # each workflow that has been queued again, whole
        self.runs, self.check_runs, self.statuses = {}, {}, []

    def start(self, sha, workflow="CI", *, event="pull_request", state=None):
        """A new run of a workflow, in a check suite of its own."""
        run = Run(self.github.next_id(), sha, workflow, event, forced=state)
        self.runs[run.id] = run
        return run

    def job(self, sha, name, state, *, workflow="CI", log="", step="Run tests", may_fail=False):
        """Adds a job to the workflow's newest run, or moves it on. `state` may be in MISHAPS."""
        with self.github.lock:
            runs = [r for r in self.runs.values() if (r.sha, r.workflow) == (sha, workflow)]
            run = runs[-1] if runs else self.start(sha, workflow)
            job = run.jobs.get(name) or self._queue(run, name)
            job.state, job.log, job.step, job.may_fail = state, log, step, may_fail
            if state in MISHAPS:
                job.mishap, job.state = state, MISHAPS[state][0]
            return job

    def _queue(self, run, name):
        job = CheckRun(self.github.next_id(), run.sha, name, "queued", run.id, attempt=run.attempt)
        run.jobs[name] = self.check_runs[job.id] = job
        return job

    def check(self, sha, name, state, *, app=9001, summary=""):
        """A check run by some other app."""
        with self.github.lock:
            check = CheckRun(self.github.next_id(), sha, name, state, app, app, log=summary)
            self.check_runs[check.id] = check

    def status(self, sha, context, state, description="", *, creator="jenkins"):
        status = {"id": self.github.next_id(), "context": context, "state": state}
        status |= {"description": description, "creator": self.github.access.user(creator)}
        self.statuses.append((sha, status))
        return status

    def statuses_of(self, sha):
        """Newest first, superseded ones too."""
        return [status for commit, status in reversed(self.statuses) if commit == sha]

    def latest(self, sha):
        """GitHub's `filter=latest`, which removes duplicates only within a suite."""
        return list(
            {(c.suite, c.name): c for c in self.check_runs.values() if c.sha == sha}.values()
        )

    def verdicts(self, sha):
        """(name, app or None): passes. A status and a check run of one name both count."""
        verdicts = {(check.name, check.app): check.state in PASSING for check in self.latest(sha)}
        for status in reversed(self.statuses_of(sha)):
            verdicts[status["context"], None] = status["state"] == "success"
        return verdicts

    def rerun(self, run):
        if run.state in UNFINISHED:
            raise Refusal(403, "This workflow is already running")
        failed = [name for name, job in run.jobs.items() if job.state not in PASSING]
        if not failed:
            raise Refusal(403, "This workflow run cannot be retried")
        run.attempt += 1
        for job in [self._queue(run, name) for name in failed]:
            self.on_rerun(job)

    def restart(self, run):
        if run.state != "cancelled" and not run.jobs:
            raise Refusal(403, "This workflow run cannot be retried")
        run.attempt, run.forced, run.jobs = run.attempt + 1, None, {}
        self.on_restart(run)


def _run(github, run):
    return {
        "id": run.id,
        "name": run.workflow,
        "path": f".github/workflows/{run.workflow.lower()}.yml" if run.workflow else "BuildFailed",
        "workflow_id": int.from_bytes(run.workflow.encode()) % 1_000_003,
        "check_suite_id": run.id,
        "head_sha": run.sha,
        "event": run.event,
        "run_attempt": run.attempt,
        "html_url": f"{github.web}/actions/runs/{run.id}",
        **_progress(run.state),
    }


def _shared(github, check):
    url = f"{github.web}/runs/{check.id}"
    named = {"id": check.id, "name": check.name, "head_sha": check.sha, "html_url": url}
    return named | _progress(check.state)


def _steps(job):
    ending = MISHAPS[job.mishap][1] if job.mishap else job.state
    if ending in (None, "set-up"):
        return [("Set up job", "failure")] if ending else []
    return [("Set up job", "success"), *([] if job.state in UNFINISHED else [(job.step, ending)])]


def _annotations(job):
    """What a step prints after `::error::` looks just like what the runner says."""
    lines = (job.log or "").splitlines()
    said = [line.removeprefix("::error::") for line in lines if line.startswith("::error::")]
    if job.mishap:
        said.append(MISHAPS[job.mishap][2])
    if (job.step, "failure") in _steps(job):
        said.append(f"Process completed with exit code {143 if job.mishap else 1}.")
    return [{"path": ".github", "annotation_level": "failure", "message": text} for text in said]


def _job(github, job):
    steps = [
        {"number": number, "name": name, **_progress(state)}
        for number, (name, state) in enumerate(_steps(job), 1)
    ]
    run = {"run_id": job.suite, "workflow_name": github.ci.runs[job.suite].workflow}
    return _shared(github, job) | run | {"run_attempt": job.attempt, "steps": steps}


def _check_run(github, check):
    ours = check.app == ACTIONS
    return _shared(github, check) | {
        "check_suite": {"id": check.suite},
        "app": {"id": check.app, "slug": "github-actions" if ours else f"app-{check.app}"},
        "output": {"title": None, "summary": None if ours else check.log, "text": None},
    }


def _find_job(github, job_id):
    job = found(github.ci.check_runs.get(job_id))
    return found(job if job.app == ACTIONS else None)


@route("GET", REPO + "/commits/{ref}/check-runs", "checks")
def check_runs(github, request, ref):
    listed = [_check_run(github, check) for check in reversed(github.ci.latest(github.commit(ref)))]
    return page(github, request, listed, "check_runs")


@route("GET", REPO + "/check-runs/{check_run_id}", "checks")
def check_run(github, request, check_run_id):
    return _check_run(github, found(github.ci.check_runs.get(check_run_id)))


@route("GET", REPO + "/check-runs/{check_run_id}/annotations", "checks")
def annotations(github, request, check_run_id):
    return page(github, request, _annotations(found(github.ci.check_runs.get(check_run_id))))


@route("GET", REPO + "/commits/{ref}/statuses", "statuses")
def statuses(github, request, ref):
    return page(github, request, github.ci.statuses_of(github.commit(ref)))


@route("POST", REPO + "/statuses/{sha}", "statuses:write")
def create_status(github, request, sha):
    body = request.body
    description = body.get("description") or ""
    if not github.bare.holds(sha, sha):
        raise Refusal(422, f"No commit found for SHA: {sha}")
    if len(description) > 140:
        raise invalid("description is too long (maximum is 140 characters)")
    if any(ord(character) > 0xFFFF for character in description):
        raise invalid("description doesn't accept 4-byte Unicode")
    context, login = body.get("context", "default"), request.token.login
    return Answer(201, github.ci.status(sha, context, body["state"], description, creator=login))


@route("GET", REPO + "/actions/runs", "actions")
def runs(github, request):
    sha = request.query.get("head_sha")
    listed = [_run(github, r) for r in reversed(github.ci.runs.values()) if sha in (None, r.sha)]
    return page(github, request, listed, "workflow_runs")


@route("GET", REPO + "/actions/runs/{run_id}", "actions")
def run(github, request, run_id):
    return _run(github, found(github.ci.runs.get(run_id)))


@route("GET", REPO + "/actions/runs/{run_id}/jobs", "actions")
def jobs(github, request, run_id):
    latest = found(github.ci.runs.get(run_id)).jobs.values()
    return page(github, request, [_job(github, job) for job in latest], "jobs")


@route("POST", REPO + "/actions/runs/{run_id}/rerun-failed-jobs", "actions:write")
def rerun(github, request, run_id):
    github.ci.rerun(found(github.ci.runs.get(run_id)))
    return Answer(201, {})


@route("POST", REPO + "/actions/runs/{run_id}/rerun", "actions:write")
def restart(github, request, run_id):
    github.ci.restart(found(github.ci.runs.get(run_id)))
    return Answer(201, {})


@route("GET", REPO + "/actions/jobs/{job_id}", "actions")
def job(github, request, job_id):
    return _job(github, _find_job(github, job_id))


@route("GET", REPO + "/actions/jobs/{job_id}/logs", "actions")
def logs(github, request, job_id):
    job = _find_job(github, job_id)
    found(_steps(job) or None)
    if job.log is None:
        raise Refusal(410, "Gone")
    lines = ["Current runner version: '2.330.0'", f"##[group]{job.step}", "##[endgroup]"]
    lines += job.log.splitlines()
    if job.state == "failure":
        lines.append("##[error]Process completed with exit code 1.")
    lines += ["Post job cleanup.", *["[command]/usr/bin/git config --local --unset-all"] * 200]
    text = "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)
    return Answer(302, headers={"Location": github.download(text)})
