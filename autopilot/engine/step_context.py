"""What a step is given: the run's context, with one node at one moment."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.briefing import Briefing
from autopilot.core.criteria import Criterion
from autopilot.core.job_refs import JobRefs
from autopilot.core.plan import Node, Pr, WorkGraph
from autopilot.core.state import Draft, NodeState
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, start_of
from autopilot.engine.context import RunContext
from autopilot.engine.run_state import RunState
from autopilot.gates.gate_context import GateContext
from autopilot.gates.reviewers import Reviewers, reviewers_for
from autopilot.gates.verifier import repository_criteria
from autopilot.git.diff_text import diff_text
from autopilot.jobs.job import JobResult
from autopilot.runs.inbox import Reply, item_id

_MAX_EVIDENCE = 50_000


@dataclass(frozen=True, kw_only=True)
class StepContext(RunContext):
    state: RunState
    id: str
    step: str

    @property
    def graph(self) -> WorkGraph:
        return self.state.workflow.graph

    @property
    def node(self) -> Node:
        return self.graph.nodes[self.id]

    @property
    def record(self) -> NodeState:
        return self.state.records[self.id]

    @property
    def pr(self) -> Pr:
        assert isinstance(self.node, Pr), "only the steps of a PR ask"
        return self.node

    @property
    def head(self) -> Sha:
        assert self.record.head, "only `prepare` and `confirm` run before there is a head"
        return self.record.head

    @property
    def base(self) -> Sha:
        assert self.record.base, "a head always has a base"
        return self.record.base

    @property
    def number(self) -> int:
        assert self.record.number, "only steps after `publish` ask"
        return self.record.number

    @property
    def target(self) -> str:
        """The branch that the PR is to merge into."""
        parent = self.record.stacked_on or ""
        if parent in self.graph.nodes and not self.state.records[parent].settled:
            return self.graph.nodes[parent].branch
        return self.base_branch

    @property
    def manual_merge(self) -> bool:
        by_settings = self.settings.merge.mode == "manual"
        return self.options.no_merge or self.graph.manual_merge or by_settings

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.node.criteria + repository_criteria(self.settings)

    @property
    def commands(self) -> list[Criterion]:
        return [each.without_judge() for each in self.criteria if each.type == "programmatic"]

    @property
    def reviewers(self) -> Reviewers:
        authors, lapsed, hosted = self.record.authors, self.record.lapsed, self.forge.hosted
        return reviewers_for(self.pr, self.settings, hosted=hosted, authors=authors, lapsed=lapsed)

    @property
    def title(self) -> str:
        return one_line(self.node.title, 250)

    @property
    def job_prefix(self) -> str:
        """Job ids follow from the saved record, so a restarted run asks for the same jobs."""
        return self.dispatcher.job_id(self.id, f"{self.record.seq:03}-{self.step}")

    @property
    def refs(self) -> str:
        """Where under refs/autopilot/ its commits are pinned, its jobs' among them."""
        return f"{self.dispatcher.name}/{self.id}"

    @property
    def worktree(self) -> Path:
        """Where it is handed to a person."""
        return self.repo.home.worktrees / "kept" / self.run.folder.name / self.id

    @property
    def starting_point(self) -> Draft:
        """What its next edit builds on."""
        return self.record.draft or Draft(commit=self.head, parents=[self.head], base=self.base)

    def draft_of(self, result: JobResult) -> Draft | None:
        """The edits of a job whose commit does not go on the branch."""
        if result.commit is None:
            return self.record.draft if result.ending != "exited" else None
        start = self.starting_point
        if start.finished and result.ending != "exited":
            return start  # only its commit was cut short, so it still needs no agent
        return Draft(commit=result.commit, parents=start.parents, base=start.base)

    async def pin(self, commit: Sha) -> Sha:
        await self.repo.pin_ref(f"{self.refs}/kept-{commit[:12]}", commit)
        return commit

    def gate_context(self, commit: Sha | None = None, **values: object) -> GateContext:
        known: dict[str, object] = {"record": self.record, "todo": self.graph.todo_text}
        if node := self.graph.nodes.get(self.id):  # the plan's own node is not among them
            known["briefing"] = Briefing(self.graph, self.state.store.state, self.id)
            known |= {"criteria": self.criteria, "pr" if isinstance(node, Pr) else "node": node}
        commit = commit or self.head
        refs, passed_over = self.job_refs(commit), self.record.passed_over
        return GateContext(self.id, commit, self.job_prefix, known | values, refs, passed_over)

    def job_refs(self, commit: Sha) -> JobRefs:
        node, draft = self.graph.nodes.get(self.id), self.record.draft
        base = draft.base if draft and draft.commit == commit else self.record.base or commit
        return self.refs_on(node.branch if node else self.base_branch, base)

    async def base_tip(self) -> Sha:
        if tip := await self.forge.tip(self.base_branch):
            return tip
        raise Halt("person", f"the base branch {self.base_branch} does not exist. Set `base`")

    async def diff_for_person(self, paths: Sequence[str] = ()) -> str:
        return await diff_text(self.repo, self.base, self.head, *paths)

    def approval(self, topic: str, question: str, evidence: str) -> Reply:
        """A person's yes to this patch. Raises Halt until there is one."""
        patch, evidence = self.record.patch, start_of(self.secrets.mask(evidence), _MAX_EVIDENCE)
        id = item_id(self.dispatcher.name, self.id, topic, question, patch)
        reply = self.inbox.ask(
            self.run.question(
                id, "approval", question, node=self.id, evidence=evidence, patch=patch
            )
        )
        if reply is None:
            raise Halt("person", question, item=id)
        if not reply.approved:
            raise Halt("blocked", f"rejected by a person: {reply.note or question}", item=id)
        return reply.model_copy(update={"note": self.secrets.mask(reply.note)})

    @contextmanager
    def waiting(self) -> Iterator[Callable[[str], None]]:
        """Gives a function to say what is awaited. Meanwhile another node may start."""
        try:
            yield lambda what: self.state.set_waiting(self.id, what)
        finally:
            self.state.waiting.pop(self.id, None)
