"""Turns a person's edits, and amendments that are ready, into changes of a running plan.

Either is saved in the state before the run's own copy of the plan changes. So a run that dies in
between comes to the same change again, and knows by its digest that it has had its effect.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from autopilot.core import amendment as rules
from autopilot.core import outcomes as o
from autopilot.core.delivery import Amendment, ProposedAmendment
from autopilot.core.plan import PLAN_NODE, Plan
from autopilot.core.plan_lifecycle import all_landed
from autopilot.core.problems import BadInput, errors
from autopilot.core.spec_identity import reused_ids
from autopilot.engine.context import RunContext
from autopilot.engine.workflow import GraphChange
from autopilot.plans.delivery.asked import todo_as_asked
from autopilot.plans.folder import Files, PlanFolder, digest, digest_of, files_of
from autopilot.plans.loading import plan_problems
from autopilot.plans.workflow import PlanWorkflow
from autopilot.runs.inbox import item_id
from autopilot.runs.store import Store

_QUIET = 0.2  # seconds without a change, after which an editor or git is taken to have finished
_LONGEST_CHANGE = 10


class PlanWatcher:
    def __init__(self, ctx: RunContext, workflow: PlanWorkflow, store: Store) -> None:
        self._ctx, self._workflow, self._store = ctx, workflow, store
        self._folder = PlanFolder(ctx.run, ctx)
        self._started = False
        self._seen: object = None  # the signature of the files as last read
        self._unread = False

    @property
    def holds(self) -> bool:
        state = self._store.state
        return self._unread or bool(state.invalid_edit or state.pending_amendment)

    def look(self) -> None:
        self._unread = self._signature() != self._seen

    async def changes(self) -> AsyncIterator[GraphChange]:
        if not self._started:
            self._folder.remove_unfinished_writes()
        if proposal := self._store.state.pending_amendment or self._ready_amendment():
            try:
                async for change in self._amended(proposal):
                    yield change
            except BadInput as refusal:
                yield self._withdrawn(refusal.problems[0].message)
        self.look()
        if self._unread:
            async for change in self._edited():
                yield change
        if not self._started:
            await self._folder.restore_amended()
            self._started = True
        self._ask_about_invalid_edit()

    async def amend(self, proposal: ProposedAmendment) -> AsyncIterator[GraphChange]:
        if self._store.state.invalid_edit:
            raise BadInput("the plan has an edit that is not valid. See `autopilot inbox`")
        self._folder.begin_copy()  # it may never have run
        async for change in self._amended(proposal):
            yield change

    async def close(self) -> None:
        await self._folder.restore_amended()

    def _ready_amendment(self) -> ProposedAmendment | None:
        record = self._store.records.get(PLAN_NODE)
        round = record and record.amending
        return round.proposal if round and round.stage == "apply" else None

    async def _amended(self, proposal: ProposedAmendment) -> AsyncIterator[GraphChange]:
        """Raises BadInput, having changed nothing, if it no longer fits the plan or its state."""
        state, old = self._store.state, self._workflow.plan
        written = {name: text.encode(errors="replace") for name, text in proposal.files.items()}
        files = self._folder.own() | written
        current, _ = await self._folder.current(running=self._started)
        edited = any(
            digest(current.get(name))
            not in (proposal.replaces.get(name, ""), digest(files.get(name)))
            for name in proposal.replaces | written
        )
        new = await self._parse(files)
        if not self._is_applied(new, files):
            if edited:
                raise BadInput("the plan was edited meanwhile")
            if refusal := next(rules.errors(old, new, proposal.amendment, state), None):
                raise BadInput(refusal)
        self._store.set_pending_amendment(proposal)
        yield self._change(new, files, proposal.amendment)
        if not edited:
            await self._folder.write(written)
        await self._folder.keep(files, written)
        self._store.set_pending_amendment(None)
        await self._store.save()

    def _withdrawn(self, why: str) -> GraphChange:
        """The planner begins again, if the cause still stands."""
        self._ctx.journal.write("", "note", f"an amendment was not applied: {why}")
        self._store.set_pending_amendment(None)
        return GraphChange(
            self._workflow, {PLAN_NODE: [o.Amending(None)]} if self._ready_amendment() else {}
        )

    async def _edited(self) -> AsyncIterator[GraphChange]:
        starting = not self._started
        signature = self._signature() if starting else await self._once_quiet()
        files, kept = await self._folder.current(running=not starting)
        old, own, invalid = self._workflow.plan, self._folder.own(), None
        try:
            new = await self._parse(files) if own and files != own else await self._with_todo(old)
        except BadInput as error:
            invalid = self._ctx.secrets.mask(str(error))
        else:
            amendment = rules.compare(old, new, "edit")
            if not starting and any(self._store.records[id].merging for id in amendment.dropped):
                return  # until it is known how that ended; other merges wait
            if new != old:
                yield self._change(new, files, amendment)
            if own:
                await self._folder.keep(files)
        if not starting and (names := ", ".join(files_of(old).intersection(kept))):
            what = f"{names} in the checkout is missing, or as git or another branch has it"
            self._ctx.journal.write("", "note", f"{what}. That is no edit: the run keeps its own")
        await self._set_invalid_edit(invalid)
        self._seen, self._unread = signature, False

    def _change(self, new: Plan, files: Files, amendment: Amendment) -> GraphChange:
        old, state = self._workflow.plan, self._store.state
        self._workflow = workflow = self._workflow.under(new)
        if str(amendment) and self._is_applied(new, files):
            # This run began under the plan as it was before, which brought back what was dropped.
            dropped = o.Dropped(f"dropped by amendment {len(state.amendments)}")
            return GraphChange(workflow, {id: [dropped] for id in amendment.dropped})
        if not str(amendment):
            # At a start, `reconcile` compares the todo with the one that was judged.
            being_judged = self._started and old.requirements and all_landed(self._store.records)
            again = being_judged and old.todo_text != new.todo_text
            return GraphChange(workflow, {PLAN_NODE: [o.Amended("the todo")]} if again else {})
        effects = rules.effects(old, new, amendment, state)
        begun = any(record.seq or record.status != "pending" for record in state.prs.values())
        if amendment.by == "edit" and not begun:
            return GraphChange(workflow, effects)
        remarks = [*amendment.remarks, *rules.remarks(old, new, amendment, state)]
        done = {"at": time.time(), "digest": digest_of(new, files), "remarks": remarks}
        return GraphChange(workflow, effects, amendment.model_copy(update=done))

    def _is_applied(self, new: Plan, files: Files) -> bool:
        return any(
            last.digest == digest_of(new, files) for last in self._store.state.amendments[-1:]
        )

    async def _parse(self, files: Files) -> Plan:
        parsed = self._folder.parse(files)
        problems = [
            *parsed.problems,
            *(plan_problems(parsed.plan, self._ctx) if parsed.plan else ()),
        ]
        if parsed.plan:
            records, lone = self._store.state.prs, self._ctx.run.lone_spec
            problems += reused_ids(parsed.plan, self._workflow.plan, records, lone=lone)
        if parsed.plan is None or errors(problems):
            raise BadInput(*errors(problems))
        if self._ctx.run.lone_spec:  # its hold comes from the plan that it lies in
            return replace(parsed.plan, manual_merge=self._workflow.plan.manual_merge)
        return await self._with_todo(parsed.plan)

    async def _with_todo(self, plan: Plan) -> Plan:
        if not (plan.requirements and plan.source_todo):
            return plan
        elsewhere = await self._folder.is_on_another_branch()
        return replace(plan, todo_text=await todo_as_asked(self._ctx, plan, elsewhere))

    def _signature(self) -> object:
        """Not of every file: the run's own output may be redirected into the folder."""
        plan, invalid = self._workflow.plan, self._store.state.invalid_edit or ""
        named, todo = files_of(plan), plan.source_todo
        return self._folder.signature(
            lambda name: name in named or name.endswith(".md") or name in invalid,
            *([f"{self._ctx.repo.checkout}/{todo}"] if todo else []),
        )

    async def _once_quiet(self) -> object:
        """git changes the files first and the branch last, and holds the index's lock meanwhile."""
        repo, deadline = self._ctx.repo, time.monotonic() + _LONGEST_CHANGE
        lock = repo.checkout / await repo.git("rev-parse", "--git-path", "index.lock")
        while True:
            before, locked = self._signature(), lock.exists()
            await asyncio.sleep(_QUIET)
            if (before == self._signature() and not locked) or time.monotonic() > deadline:
                return before

    async def _set_invalid_edit(self, errors: str | None) -> None:
        if errors != self._store.state.invalid_edit:
            self._ctx.inbox.close(self._item_id)
            self._store.set_invalid_edit(errors)
            await self._store.save()
            if errors:
                self._ctx.journal.write("", "person", f"the plan's edit is not valid: {errors}")

    def _ask_about_invalid_edit(self) -> None:
        if not (errors := self._store.state.invalid_edit):
            return
        question = (
            "The plan was edited, and is not valid now. Nothing new starts or merges until you "
            f"fix the files or undo the edit.\n{errors}"
        )
        reply = self._ctx.inbox.ask(self._ctx.run.question(self._item_id, "notice", question))
        if reply and reply.approved:
            self._ctx.inbox.close(self._item_id)
            self._seen = None  # try again

    @property
    def _item_id(self) -> str:
        return item_id(self._ctx.dispatcher.name, "edit", self._store.state.invalid_edit)
