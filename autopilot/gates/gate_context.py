"""The task and commit that a gate checks, and the agent requests that it makes about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from autopilot.agents.invoker import AgentRequest
from autopilot.core.base import Role, Sha
from autopilot.core.job_refs import JobRefs


@dataclass(frozen=True)
class GateContext:
    task: str  # a PR's id or a playbook task's name
    commit: Sha
    job_prefix: str  # unique to this step; each of its jobs adds an item of its own
    values: Mapping[str, object] = field(default_factory=dict)  # for prompts
    refs: JobRefs = field(default_factory=JobRefs)
    passed_over: Sequence[str] = ()  # agents that kept failing at this task

    def job_id(self, item: str) -> str:
        return f"{self.job_prefix}-{item}"

    def agent_request(
        self,
        item: str,
        role: Role,
        template: str,
        *,
        values: Mapping[str, object] | None = None,
        listed: Mapping[str, Mapping[str, str]] | None = None,
        agents: Sequence[str] = (),
        subagent: str | None = None,
    ) -> AgentRequest:
        return AgentRequest(
            self.job_id(item),
            role,
            self.task,
            self.commit,
            template,
            {**self.values, **(values or {})},
            listed or {},
            agents=agents,
            subagent=subagent,
            refs=self.refs,
            passed_over=self.passed_over,
        )
