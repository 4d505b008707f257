"""The job: it starts from a commit and gives back an answer, a log and perhaps a new commit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pydantic import Field

from autopilot.core.base import Role, Sha, Stored, Strict
from autopilot.core.cost import Cost
from autopilot.core.criteria import Expect
from autopilot.core.job_refs import JobRefs
from autopilot.core.state import Session

MAX_ANSWER_BYTES = 1_000_000
MAX_OUTPUT_CHARS = 8_000  # of a log, in a result


class Command(Strict):
    kind: Literal["command"] = "command"
    argv: tuple[str, ...]
    stdin: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class AgentCall(Strict):
    kind: Literal["agent"] = "agent"
    agent: str  # a name in the settings of the machine that runs it
    role: Role
    task: str  # the PR's id or the playbook task's name; empty while planning
    prompt: str
    request: dict[str, Any]  # `schema` of the answer, and perhaps `criteria` and `findings`
    model: str | None = None  # a persona's choice, over the agent's own
    resume: Session | None = None
    budget_usd: float | None = None  # what is left to spend
    declared: tuple[str, ...] = ()  # the paths and globs that the spec says it will edit


class CommitSpec(Strict):
    """Commit whatever the worktree holds afterwards, as one commit with these parents."""

    message: str
    parents: tuple[Sha, ...]
    declared: tuple[str, ...] = ()  # by the spec: committed even where git ignores them
    generated: tuple[str, ...] = ()  # files that count as work even where `setup` wrote them


class Job(Stored):
    version: int = 1
    id: str  # RUN/NODE/NAME: unique, and safe as a path and in a ref
    commit: Sha | None  # None: in the user's checkout, with no worktree and no setup
    refs: JobRefs = Field(default_factory=JobRefs)
    work: Command | AgentCall = Field(discriminator="kind")
    keep: CommitSpec | None = None  # None: whatever it changes is thrown away
    setup: Literal["required", "attempted"] = "required"  # a repair may be there to fix `setup`
    git_hooks: bool = False  # the work runs them, so it is given what they need
    timeout: float
    idle_timeout: float | None = None
    expect: Expect | None = None  # what makes a check pass, for whoever reads its log later


class AgentReport(Stored):
    """What an agent's structured events and exit status say."""

    outcome: Literal["answered", "limit", "refused", "crashed"]
    answer: dict[str, Any] | None = None  # not validated yet
    text: str = ""  # its last message
    detail: str = ""  # for the other outcomes: the cause, in a line
    retry_at: float | None = None
    session: Session | None = None
    cost_usd: float | None = None  # of this job alone; None: unknown
    covered_usd: float = 0  # the list price of what a subscription paid for; not in `cost_usd`
    estimated: bool = False  # `cost_usd` was worked out from tokens
    unpriced_models: list[str] = Field(default_factory=list)  # what they used is not in `cost_usd`
    tokens: int = 0
    denied: list[str] = Field(default_factory=list)  # tool calls that the CLI refused, a line each

    @property
    def cost(self) -> Cost:
        is_unpriced = self.cost_usd is None or bool(self.unpriced_models)
        return Cost(self.cost_usd, int(is_unpriced), self.covered_usd, self.estimated)


JobEnding = Literal[
    "exited",  # by itself, with `exit_code`
    "timeout",
    "idle",
    "cancelled",
    "lost",  # its supervisor or its machine died
    "unstartable",  # no such program, agent or sandbox; `output` says which
    "setup_failed",
]


class Refusal(Stored):
    """Why there is no commit, in the tool's own words."""

    by: str  # a git hook's name, or `git`
    exit_code: int | None = None
    words: str = ""


class JobResult(Stored):
    version: int = 1
    ending: JobEnding
    exit_code: int | None = None
    stdout: str = ""  # a command's, cut in the middle beyond MAX_ANSWER_BYTES
    stderr: str = ""  # its end
    output: str = ""  # the end of the log
    report: AgentReport | None = None  # for every agent that started, however it ended
    # With `keep`, however the job ended: the worktree as a commit, pinned at
    # refs/autopilot/<job id>. None only if it holds nothing that its sole parent does not.
    commit: Sha | None = None
    accepted: bool = False  # the agent answered, and `fix` and the user's git hooks passed
    rejection: str = ""  # the output of the `fix` or git hook that did not
    refusal: Refusal | None = None  # unless it was `fix`
    git_hooks: list[str] = Field(default_factory=list)  # that the commit met
    left_out: list[str] = Field(default_factory=list)  # files that it wrote, and `commit` lacks
    checkout_edits: list[str] = Field(default_factory=list)  # by anybody, during the work
    seconds: float = 0  # active time
    worker: str | None = None


@dataclass(frozen=True)
class Progress:
    activity: str = ""  # the last thing it did, in a line
    cost_usd: float | None = None  # so far, where usage is streamed
    worker: str | None = None
    waiting: bool = False  # it is held up, and `activity` says by what
    estimated: bool = False  # `cost_usd` is


OnProgress = Callable[[Progress], None]


class Runner(Protocol):
    async def run(self, job: Job, on_progress: OnProgress) -> JobResult:
        """Starts the job, adopts it if that id is running, or returns its stored result.

        Cancelling the awaiting task leaves the job running, to be adopted. Raises Halt("wait")
        only if the runner itself cannot be reached.
        """

    async def cancel(self, job_id: str) -> None:
        """Tells the job to stop. `run` then returns it as cancelled, with its edits kept."""

    async def close(self) -> None:
        """Removes the worktrees that no job is using. Running jobs are left alone."""
