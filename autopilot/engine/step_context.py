"""What a step is given: one PR, at one moment of its run."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.core.criteria import Criterion
from autopilot.core.lifecycle import Step
from autopilot.core.plan import Pr
from autopilot.core.state import NodeState
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, start_of
from autopilot.engine.context import Workshop
from autopilot.engine.merge_queue import MergeQueue
from autopilot.engine.run_state import Board
from autopilot.forges.text import defuse
from autopilot.gates.gate_context import GateContext
from autopilot.gates.reviewers import Reviewers, reviewers_for
from autopilot.gates.verifier import repository_criteria
from autopilot.git.diff import diff_text
from autopilot.runs.inbox import InboxItem, Reply, item_id
from autopilot.storage.async_locks import SharedLock

_MAX_EVIDENCE = 50_000


@dataclass(frozen=True)
class Shared:
    """What all the PRs of a run have in common."""

    board: Board
    shop: Workshop
    queue: MergeQueue
    merge_lock: SharedLock
    manual: bool  # a person does the merging
    stack_parent: Callable[[Pr], str | None]
    # The plan's work as found on the base; filled on first use.
    trailers: dict[str, Sha] = field(default_factory=dict)
    # PRs for which no worktree could be made; this run does not try again.
    worktree_failed: set[str] = field(default_factory=set)
    # By branch: held while a PR is aimed at it, and while it is deleted.
    targeting: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))


class StepContext:
    def __init__(self, shared: Shared, pr: Pr, step: Step) -> None:
        self.shared, self.pr, self.step = shared, pr, step
        self.board, self.shop, self.plan = shared.board, shared.shop, shared.board.plan
        self.project, self.forge = self.shop.outfit.project, self.shop.outfit.forge
        self.repo, self.settings = self.project.repo, self.project.settings

    @property
    def record(self) -> NodeState:
        return self.board.records[self.pr.id]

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
        parent = self.record.stacked_on
        if parent in self.plan.prs and self.board.records[parent].status != "merged":
            return self.plan.prs[parent].branch
        return self.project.base

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.pr.criteria + repository_criteria(self.settings)

    @property
    def commands(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.type == "programmatic"]

    @property
    def panel(self) -> Reviewers:
        authors, lapsed = self.record.authors, self.record.lapsed
        hosted = self.forge.hosted
        return reviewers_for(self.pr, self.settings, hosted=hosted, authors=authors, lapsed=lapsed)

    @property
    def title(self) -> str:
        return one_line(self.pr.title, 250)

    @property
    def commit_message(self) -> str:
        """The title for every commit, since a commit-msg hook that accepts one accepts all."""
        return f"{defuse(self.title)}\n\n{self.plan.trailer(self.pr.id)}\n"

    @property
    def refs(self) -> str:
        """Where under refs/autopilot/ its commits are anchored, its jobs' among them."""
        return f"{self.shop.dispatcher.name}/{self.pr.id}"

    @property
    def worktree(self) -> Path:
        """Where it is handed to a person."""
        return self.repo.home.worktrees / "kept" / self.shop.folder.name / self.pr.id

    async def anchor(self, commit: Sha) -> Sha:
        await self.repo.pin_ref(f"{self.refs}/kept-{commit[:12]}", commit)
        return commit

    def subject(self, commit: Sha | None = None, **values: object) -> GateContext:
        """Job ids follow from the saved record, so a restarted run asks for the same jobs."""
        prefix = self.shop.dispatcher.job_id(self.pr.id, f"{self.record.seq:03}-{self.step}")
        known = {
            "pr": self.pr,
            "record": self.record,
            "todo": self.plan.todo_text,
            "criteria": self.criteria,
        }
        return GateContext(self.pr.id, commit or self.head, prefix, known | values)

    async def base_tip(self) -> Sha:
        if tip := await self.forge.tip(self.project.base):
            return tip
        raise Halt("person", f"the base branch {self.project.base} does not exist. Set `base`")

    async def diff_for_person(self, paths: Sequence[str] = ()) -> str:
        return await diff_text(self.repo, self.base, self.head, *paths)

    def approval(self, topic: str, question: str, evidence: str) -> Reply:
        """A person's yes to this patch. Raises Halt until there is one."""
        item = InboxItem(
            id=item_id(self.shop.dispatcher.name, self.pr.id, topic, question, self.record.patch),
            kind="approval",
            target=self.board.target.name,
            run=self.shop.folder.name,
            node=self.pr.id,
            question=question,
            evidence=start_of(self.project.secrets.mask(evidence), _MAX_EVIDENCE),
            patch=self.record.patch,
        )
        reply = self.shop.inbox.ask(item)
        if reply is None:
            raise Halt("person", question, item=item.id)
        if not reply.approved:
            raise Halt("blocked", f"rejected by a person: {reply.note or question}", item=item.id)
        return reply

    @contextmanager
    def waiting(self) -> Iterator[Callable[[str], None]]:
        """Gives a function to say what is awaited. Meanwhile another PR may start."""
        try:
            yield lambda what: self.board.set_waiting(self.pr.id, what)
        finally:
            self.board.set_waiting(self.pr.id, None)
