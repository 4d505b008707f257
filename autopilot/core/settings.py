"""autopilot.yaml. Every key is optional."""

import re
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from autopilot.core.base import Deadline, Duration, MergeMethod, Names, Role, Strict, Texts
from autopilot.core.commit_message import TRAILER_LINE
from autopilot.core.hooks import Hooks
from autopilot.core.retry import RetryPolicy

AgentKind = Literal["claude", "codex", "gemini", "opencode", "acp", "command"]


class AppSettings(Strict):
    """A GitHub App, used instead of a token."""

    id: int
    installation_id: int | None = None  # default: the installation on this repository
    private_key_file: str


class ForgeSettings(Strict):
    kind: Literal["local", "github", "gitea"] | None = None
    url: str | None = None
    repo: str | None = None
    remote: str = "origin"
    token_env: str | None = None
    app: AppSettings | None = None
    poll: Deadline = 30


class AgentSettings(Strict):
    kind: AgentKind
    model: str | None = None
    argv: tuple[str, ...] = ()  # `acp`, `command`: the program. Others: the CLI, and extra flags
    env: dict[str, str] = Field(default_factory=dict)
    family: str | None = None  # who made the model; default: from `kind`
    writable: Texts = ()  # more files and folders that it may write in the sandbox

    @model_validator(mode="after")
    def _names_a_program(self) -> Self:
        if self.kind == "command" and not self.argv:
            raise ValueError("a `command` agent needs `argv`, like [./my-agent, --fast]")
        if self.kind == "acp" and not self.argv:
            raise ValueError("an `acp` agent needs `argv`, like [qwen, --acp]")
        return self


class SubagentSettings(Strict):
    agent: str | None = None
    prompt: str | None = None  # a file in the repository


class BotSettings(Strict):
    """A review bot on the forge. Signals are phrases, matched in any case."""

    login: str
    other_logins: Names = ()
    trigger: str | None = None  # the comment that asks it to review
    clean: Texts = ()  # a comment says that the review is done
    pending: Texts = ("currently processing", "review in progress")
    rate_limited: Texts = ()
    skipped: Texts = ("review skipped", "unable to review")
    ignore: Texts = ()  # in the title of an item or a collapsed section that is no finding
    wait: Deadline = 20 * 60

    @property
    def logins(self) -> frozenset[str]:
        names = (self.login, *self.other_logins)
        return frozenset(name.removesuffix("[bot]").lower() for name in names)


class ReviewSettings(Strict):
    enabled: bool = True
    max_rounds: PositiveInt | None = None
    select: Names = ()  # agents and bots; a PR's own `select` overrides it
    gate: str | None = None
    bots: dict[str, BotSettings] = Field(default_factory=dict)  # added to those that ship


class CiSettings(Strict):
    expected: bool | Literal["auto"] = "auto"
    grace: Duration = 5 * 60
    timeout: Deadline = 3600
    ignore: Texts = ()  # globs of checks that never count, unless the base requires them


class PrSettings(Strict):
    reviewers: Names = ()
    labels: Names = ()
    draft: bool = False


class MergeSettings(Strict):
    mode: Literal["auto", "manual"] = "auto"
    method: MergeMethod = "squash"


class CommitSettings(Strict):
    signoff: bool = False
    trailers: Texts = ()

    @field_validator("trailers", mode="before")
    @classmethod
    def _as_lines(cls, value: object) -> object:
        """YAML reads `- Team: web`, without quotes, as a mapping."""
        lines: list[Any] = []
        for item in value if isinstance(value, list | tuple) else [value]:
            lines += [f"{k}: {v}" for k, v in item.items()] if isinstance(item, dict) else [item]
        for line in lines:
            if not (isinstance(line, str) and re.fullmatch(TRAILER_LINE, line)):
                raise ValueError(f"{line!r} is no trailer; write one line, like `Team: web`")
        return [line.rstrip() for line in lines]


class Limits(Strict):
    job_timeout: Deadline = 3600
    idle_timeout: Deadline = 15 * 60
    max_wait: Duration = 12 * 3600
    retries: NonNegativeInt = 2
    repairs: NonNegativeInt = 3
    amendments: NonNegativeInt = 3  # by the planner, for one plan
    budget_usd: NonNegativeFloat | None = None
    daily_budget_usd: NonNegativeFloat | None = None  # for the repository, over the last 24 hours

    @property
    def retry_policy(self) -> RetryPolicy:
        return RetryPolicy(self.retries, self.max_wait)


class Price(Strict):
    """Dollars for a million tokens."""

    input: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None  # default: as `input`
    output: NonNegativeFloat


class RunnerSettings(Strict):
    kind: Literal["local", "temporal"] = "local"
    address: str = "127.0.0.1:7233"
    namespace: str = "default"
    task_queue: str = "autopilot"
    tls: bool | None = None  # default: only with an API key
    api_key_env: str | None = None
    remote: str = "origin"
    heartbeat_timeout: Deadline = 20  # a worker that is silent for this long counts as dead


class Settings(Strict):
    version: int = Field(default=1, ge=1, le=1)
    base: str | None = None
    forge: ForgeSettings = ForgeSettings()
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    roles: dict[Literal[Role, "default", "escalate"], Names] = Field(default_factory=dict)
    subagents: dict[str, SubagentSettings] = Field(default_factory=dict)
    prices: dict[str, Price] = Field(default_factory=dict)  # by model
    setup: str | None = None
    setup_inputs: Names = ()  # `setup` runs again in a worktree only when one of these changes
    fix: str | None = None
    copied: Names = Field(default=(), alias="copy")
    verify: str | None = None
    verify_quick: str | None = None  # stands in for `verify` until the PR is in the merge queue
    shared: dict[str, str] = Field(default_factory=dict)  # by path or glob: `union`, or a command
    max_parallel: PositiveInt = 4
    verify_parallel: PositiveInt | None = None
    stack: bool = False
    vetting: bool = True
    amend: Literal["auto", "ask", "never"] = "auto"
    review: ReviewSettings = ReviewSettings()
    ci: CiSettings = CiSettings()
    pr: PrSettings = PrSettings()
    merge: MergeSettings = MergeSettings()
    commit: CommitSettings = CommitSettings()
    limits: Limits = Limits()
    protected: Names = (".github/workflows/**", ".gitea/workflows/**")
    sandbox: bool = False
    web_access: bool = True  # agents may use their tools for fetching and searching the web
    hooks: Hooks = Field(default_factory=dict)
    notify: Texts = ()
    runner: RunnerSettings = RunnerSettings()
