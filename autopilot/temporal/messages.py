"""All that Temporal carries: ids, hashes, a line of progress and the end of a masked log."""

from dataclasses import dataclass

VERSION = 1  # of these, and of what travels by git
WORKFLOW = "autopilot-job"
ACTIVITY = "autopilot-attempt"


@dataclass(frozen=True)
class JobRef:
    """Asks for a job. The job itself is on the git remote."""

    job_id: str
    order: str  # the commit that holds the job. It tells the job from any other of that id
    timeout: float
    heartbeat_timeout: float
    version: int = VERSION


@dataclass(frozen=True)
class Heartbeat:
    """A worker's heartbeat."""

    worker: str
    attempt: int
    activity: str = ""
    cost_usd: float | None = None  # with that of earlier attempts
    log: str = ""  # its last bytes, with surrogates for those that are not UTF-8
    log_size: int = 0
    version: int = VERSION


@dataclass(frozen=True)
class ResultRef:
    """Names the one result that counts, or says why this worker could give none."""

    worker: str
    delivery: str | None = None  # the commit that holds the result
    fault: str = ""
    version: int = VERSION
