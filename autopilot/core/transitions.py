"""What each outcome does to a PR's record."""

from collections.abc import Iterable
from typing import TypeVar, assert_never

from autopilot.core import escalation, flaky, limits, notes, repairs
from autopilot.core import outcomes as o
from autopilot.core.base import Stored
from autopilot.core.handoff import Reported
from autopilot.core.lifecycle import Policy, is_ready
from autopilot.core.retry import Tries
from autopilot.core.secrets import Secrets
from autopilot.core.state import Evidence, Failure, NodeState, ReviewSummary
from autopilot.core.stops import Stop
from autopilot.core.text import one_line

_Text = TypeVar("_Text", bound=Stored)

_MERGED_TOO_SOON = (
    "it merged before an agent had acted on the latest note, answer or change of spec"
)
_MAX_REVISIONS = 20
_MAX_DENIED = 10
_OUTLAST_THE_WORK = (
    *("title", "seq", "asked", "flags", "note", "answered", "pending_hooks"),
    *("cost_usd", "unpriced_jobs", "covered_usd", "estimated", "tokens"),
)


def apply(
    record: NodeState, outcomes: Iterable[o.Outcome], policy: Policy, now: float
) -> NodeState:
    """The next record. The one given is left as it was."""
    change = _Transition(record.model_copy(deep=True), policy, now)
    for outcome in outcomes:
        change.take(outcome)
        if change.record.left_open and not _may_stay_open(change.record, policy):
            change.record.left_open = None
    return change.record


def _may_stay_open(record: NodeState, policy: Policy) -> bool:
    return policy.stays_open and record.status == "review" and is_ready(record, policy)


def _masked(text: _Text, secrets: Secrets) -> _Text:
    return text.model_validate_json(secrets.mask(text.model_dump_json()))


class _Transition:
    def __init__(self, record: NodeState, policy: Policy, now: float) -> None:
        self.record, self.policy, self.now = record, policy, now
        self.by_editor = False  # a stop from here on is the failure of an editing agent
        self.last_try = False  # and that agent was the one to which the PR was escalated

    def take(self, outcome: o.Outcome) -> None:
        record = self.record
        remark = o.Flagged | o.LeftOut | o.SecretsFound | o.RemovalSeen | o.Attempted
        if not isinstance(
            outcome, Stop | o.Resumed | o.Spent | o.DraftSaved | o.MergeRequested | remark
        ):
            record.waiting_since = None
        match outcome:
            case o.Prepared(base, stacked_on, pushed):
                record.base = record.head = base
                record.stacked_on, record.pushed = stacked_on, pushed
                record.status, record.reopened, record.behind = "implementing", False, False
            case o.Vetted():
                self._vetted(outcome)
            case o.Attempted(agent, session, interrupted):
                record.session, self.by_editor = session, not interrupted
                self.last_try = escalation.use(record, agent, interrupted=interrupted)
            case o.Edited():
                self._edited(outcome)
            case o.Performed(change, output, agent):
                self._move_to(change)
                self._add_author(agent)
                record.implemented, record.failure, record.output = True, None, output
                record.verdicts, record.evidence = [], Evidence()
                record.results += 1
                record.rework, record.session = [], None
            case Reported():
                self._reported(outcome)
            case o.LeftOut(paths):
                record.left_out = paths
            case o.Asked(question):
                record.question = question.model_copy()
            case o.Answered(text):
                notes.answer(record, text)
                self.take(o.Resumed())
            case o.Rejected(reason, note):
                notes.keep(record, note)
                if record.question:
                    record.question.rejection = reason
                    self.take(o.Resumed())
                else:
                    self._block(reason, amendable=False)
            case o.DraftSaved(draft, agent, session):
                record.draft, record.session = draft, session or record.session
                self._add_author(agent)
            case o.GitHooksSeen(names):
                record.git_hooks = names
            case o.Adopted(change):
                if change.patch != record.patch:
                    self._answer_findings({})
                self._move_to(change)
                record.implemented, record.failure = change.patch is not None, None
            case o.Rebased(change):
                self._move_to(change)
            case o.ToRegenerate(paths):
                record.to_regenerate = sorted({*record.to_regenerate, *paths})
            case o.Regenerated():
                record.to_regenerate = []
            case o.Unstacked():
                record.stacked_on = record.evidence.cleared = None
            case o.Pushed(tip):
                record.pushed = tip
            case o.PushRefused(secrets_at):
                record.rewrite_due = True
                record.secrets_at = list(dict.fromkeys([*record.secrets_at, *secrets_at]))
            case o.SecretsFound(secrets):
                record.handoff = record.handoff and _masked(record.handoff, secrets)
                record.revisions = [_masked(each, secrets) for each in record.revisions]
                record.failed_once = [_masked(each, secrets) for each in record.failed_once]
            case o.Judged(verdicts):
                for each in flaky.flaky_passes(verdicts):
                    self.take(each)
                brief = {"output": "", "first_failure": None}
                verdicts = [v.model_copy(update=brief) if v.passed else v for v in verdicts]
                record.verdicts = list({v.id: v for v in [*record.verdicts, *verdicts]}.values())
            case o.Flaky(run):
                flaky.remember(record, run)
            case o.Passed(criteria_digest, undeclared_edits, judged):
                record.evidence.checked = record.head
                record.evidence.left_to_review = None if judged else record.patch
                record.criteria_digest, record.undeclared_edits = criteria_digest, undeclared_edits
                if judged and record.evidence.judged != record.patch:
                    record.evidence.judged = record.patch
                    record.forge_stale |= record.published == record.head
                repairs.gate_passed(
                    record, "publish" if record.published == record.head else "check"
                )
            case o.Voided():
                record.evidence = Evidence(reviewed=record.evidence.reviewed)
                record.verdicts, record.criteria_digest = [], None
                record.forge_stale |= record.published is not None
            case o.Lost():
                record.base = record.head = record.patch = record.draft = record.failure = None
                record.pushed = record.published = record.stacked_on = record.worktree = None
                record.implemented, record.session = False, None
                record.status = "pending" if record.active and not record.claimed else record.status
            case o.Published(number, url):
                record.number, record.url, record.status = number, url, "review"
                record.published = record.pushed = record.head
                record.forge_stale, record.rewrite_due = True, False
                repairs.gate_passed(record, "publish")
            case o.Linked(number, url, target):
                record.number, record.url, record.target = number, url, target
            case o.LeftOpen(way_on):
                record.left_open = way_on
            case o.Unpublished():
                record.number = record.url = record.published = record.evidence.cleared = None
            case o.Reviewed():
                self._reviewed(outcome)
            case o.GateLapsed(bot):
                record.lapsed.append(bot)
                record.forge_stale = True
                if record.size is None:  # it stood in for the agents, who must now review
                    record.evidence.reviewed = None
            case o.StatusUpdated(answered):
                record.forge_stale = False
                for finding in record.findings:
                    finding.answered |= finding.id in answered
            case o.Cleared(holds):
                record.evidence.cleared = record.head if holds else None
                if holds:
                    record.forge_stale = True
                    repairs.gate_passed(record, "ci")
            case o.SignedOff(verdicts):
                self.take(o.Judged(verdicts))
                record.evidence.approved, record.forge_stale = record.patch, True
            case o.MergeRequested(tree):
                record.merging = tree
            case o.RemovalSeen(id):
                record.old_removal = id
            case o.Merged(commit, landed_untested):
                record.status, record.landed = "merged", commit
                record.landed_untested, record.missing = landed_untested, False
                record.merging = record.claimed = record.failure = record.stop = record.error = None
                if record.rework:
                    self.take(o.Flagged(_MERGED_TOO_SOON))
                record.rework, record.awaits_amendment, record.question = [], None, None
            case o.Missing():
                record.status, record.missing, record.landed_untested = "review", True, False
                record.stop = record.error = None
                record.reopened = False
            case o.StartedOver():
                kept = {name: getattr(record, name) for name in _OUTLAST_THE_WORK}
                self.record = NodeState(started_over=True).model_copy(update=kept)
            case o.Reverting(run):
                record.reverting = run
            case o.TakenBack(reverted, dependency):
                self.take(o.StartedOver())
                self.take(o.Skipped(dependency))
                self.record.reverted, self.record.error = reverted, str(reverted)
            case o.Reworded(spec_digest):
                record.spec_digest = spec_digest
            case o.Unconfirmed() if record.missing:
                record.claimed = None
            case o.Unconfirmed():
                record.status, record.claimed = record.claimed or "pending", None
                record.landed, record.cleaned = None, False
                record.reopened = record.status == "pending" and record.head is not None
                self.take(o.Flagged("was marked as merged by hand when it was not on the base"))
                if record.finished:
                    record.stop = Stop(kind="blocked", reason=record.error or "not merged")
            case o.Cleaned():
                record.cleaned, record.worktree = True, None
            case o.WorktreeChanged(worktree):
                record.worktree, record.reopened = worktree, False
                if record.status == "pending":
                    record.status = "review" if record.number else "implementing"
            case o.Flagged(text):
                if text not in record.flags:
                    record.flags.append(text)
            case o.Spent():
                self._spent(outcome)
            case o.Resumed(note):
                notes.keep(record, note)
                if record.parked:
                    record.waiting_since = None
                record.stop = record.error = None
            case o.Reopened(note):
                self._reopened(note)
            case o.Skipped(dependency, why, excused):
                lost = dependency and f"it depends on {dependency}, which did not merge"
                record.status, record.skipped_for, record.excused = "skipped", dependency, excused
                record.stop, record.error = None, why or lost or "skipped by hand"
                record.replaced_by, record.skipped_by_hand = None, not (why or lost)
                record.awaits_amendment = None
            case o.Amended(reason):
                self._amended(reason)
            case o.CaughtUp(stacked_on):
                record.stacked_on, record.behind = stacked_on, False
                record.status = "review" if record.number else "implementing"
            case o.Dropped(why):
                record.dropped = True
                if record.status != "merged":
                    by_hand = record.vetoed
                    self.take(o.Skipped(why=why, excused=True))
                    record.skipped_by_hand = by_hand
            case o.Assessed(acceptance):
                record.acceptance, record.retry_count = acceptance, 0
            case o.Amending(round):
                record.amending, record.retry_count = round, 0
            case Failure():
                if bound := repairs.charge(record, outcome, self.policy):
                    self._block(bound, outcome.summary, escalable=True)
            case Stop():
                self._stopped(outcome)
            case _:
                assert_never(outcome)

    def _vetted(self, vetted: o.Vetted) -> None:
        record = self.record
        blockers = [finding for finding in vetted.findings if finding.severity == "blocker"]
        refused_before = any(finding.severity == "blocker" for finding in record.objections)
        record.objections, record.planned = vetted.findings, None
        if not blockers:
            record.approach = vetted.approach
        elif self.policy.amendable:
            self._block("tech-vetting refused its spec", blockers[0].text)
        elif refused_before:
            self._block("tech-vetting refused it twice", blockers[0].text)

    def _reported(self, reported: Reported) -> None:
        record = self.record
        if revision := reported.revision(record.handoff):
            record.revisions = [*record.revisions, revision][-_MAX_REVISIONS:]
        record.handoff = reported.handoff(record.handoff)
        for finding in record.optional_findings if reported.cause else ():
            finding.offered = True

    def _edited(self, edited: o.Edited) -> None:
        record, change = self.record, edited.change
        failure, moved = record.failure, change.head != record.head
        given_findings = record.findings_to_answer
        stale = change.tree in record.trees_seen or not moved
        if record.draft and change.base != record.base:
            stale = False  # a conflict may rightly be settled by keeping our side whole
        all_declined = all(f.id in edited.declined and not f.upheld for f in record.open_findings)
        excused = failure.kind == "protected" if failure else all_declined
        excused |= bool(record.rework)  # it may rightly find that nothing needs to change
        subject = failure.summary if failure else next(map(str, record.open_findings), "")
        if notes.is_sent_back(record) and record.patch and change.patch == record.patch:
            self.take(o.Flagged(notes.CHANGED_NOTHING))
        if failure and failure.kind == "conflict" and not stale:
            voided = record.evidence.reviewed == record.patch != change.patch
            repairs.conflict_settled(record, review_voided=voided)

        self._add_author(edited.agent)
        self._move_to(change)
        if not record.implemented:
            record.implemented, record.failure = change.patch is not None, None
            if change.patch is None:
                self._stopped(Stop(kind="retry", reason="the agent changed nothing"))
        elif stale and not excused:
            self._block("no progress: the repair changed nothing new", subject, escalable=True)
        else:
            if given_findings:
                self._answer_findings(edited.declined)
                record.evidence.reviewed = None  # so that the reviewer hears the reasons
            record.failure = None
        if change.patch is not None:
            record.trees_seen.append(change.tree)
            record.rework = []

    def _answer_findings(self, declined: dict[str, str]) -> None:
        for finding in self.record.open_findings:
            if finding.id in declined and not finding.upheld:
                finding.status, finding.reply = "declined", declined[finding.id]
            else:
                # Nobody is asked again about a comment on the forge; the reply invites them to.
                finding.status = "fixed" if finding.source else "addressed"
        if self.record.findings:
            self.record.forge_stale = True
            self._summarise_review()

    def _move_to(self, change: o.Change) -> None:
        record = self.record
        if change.patch != record.patch:
            record.equivalent_heads, record.verdicts = [], []
        if change.head not in record.equivalent_heads:
            record.equivalent_heads.append(change.head)
        record.base, record.head, record.patch = change.base, change.head, change.patch
        record.draft = None

    def _reviewed(self, reviewed: o.Reviewed) -> None:
        record = self.record
        record.findings = [finding.model_copy() for finding in reviewed.findings]
        record.size, record.last_reviewed = reviewed.size, reviewed.read or record.last_reviewed
        record.evidence.reviewed, record.forge_stale = record.patch, True
        self._summarise_review(reviewed.new_round)
        if record.failed_in_review:
            return  # a failed verdict is charged as a repair, and not as a round too
        record.rounds += reviewed.new_round
        if record.open_findings and (why := limits.out_of_rounds(record, self.policy)):
            self._block(why, str(record.open_findings[0]), escalable=True)

    def _summarise_review(self, new_round: bool = False) -> None:
        summary = self.record.review_summary or ReviewSummary()
        statuses = [finding.status for finding in self.record.findings]
        summary.rounds += new_round
        summary.fixed = statuses.count("fixed")
        summary.pushed_back = statuses.count("declined") + statuses.count("refuted")
        self.record.review_summary = summary

    def _stopped(self, stop: Stop) -> None:
        record = self.record
        if stop.kind == "retry" and (why := limits.out_of_time(record, self.policy)):
            self._block(why, stop.reason)
            return
        if stop.kind == "retry" and self.last_try:
            self._block("the escalation failed too", stop.reason)
            return
        used = Tries(record.retry_count, record.waiting_since, tuple(record.passed_over))
        stop, used = self.policy.decide(stop, used, self.now)
        if list(used.passed_over) != record.passed_over:
            record.passed_over = list(used.passed_over)
            self.take(o.Flagged(f"{stop.reason}. It kept failing, so the next agent took over"))
        record.retry_count, record.waiting_since = used.failures, used.waiting_since
        if stop.kind == "blocked":
            self._block(stop.reason, amendable=stop.amendable, escalable=self.by_editor)
        elif stop.kind in ("wait", "person"):
            record.stop = stop
            record.error = stop.reason if record.parked else None

    def _block(
        self, why: str, detail: str = "", *, amendable: bool = True, escalable: bool = False
    ) -> None:
        record = self.record
        reason = f"{why}: {one_line(detail, 400)}" if detail else why
        if amendable and escalable and escalation.begin(record, reason, self.policy):
            return
        record.session = None  # whoever takes it up again starts afresh
        if amendable and self.policy.amendable and record.active and not record.awaits_amendment:
            record.awaits_amendment = reason
            return
        record.error, record.awaits_amendment = reason, None
        if record.status == "merged":  # nothing undoes a merge, so what is left is a person's
            record.stop = Stop(kind="person", reason=record.error)
        else:
            record.status, record.claimed = "blocked", None
            record.stop = Stop(kind="blocked", reason=record.error, amendable=amendable)

    def _amended(self, reason: str) -> None:
        record = self.record
        if record.status == "merged":
            return
        if not (record.vetoed or record.merging):
            record.status = "pending"  # it may have new dependencies and claims
            self._reset_bounds()
        record.evidence, record.verdicts, record.criteria_digest = Evidence(), [], None
        record.approach = "" if record.implemented and record.approach else None
        record.objections, record.session, record.planned = [], None, None
        record.behind = record.head is not None
        record.forge_stale |= record.published is not None
        if record.patch or record.draft or record.worktree:
            record.rework.append(reason)

    def _reopened(self, note: str) -> None:
        record, note = self.record, note.strip()
        notes.keep(record, note)
        if note and record.status == "merged":
            self.take(o.Flagged(_MERGED_TOO_SOON))
        elif note:
            notes.send_back(record, note)
        # The question of one that was only skipped is asked again.
        if note or record.status != "skipped":
            notes.answer(record, note)
        if record.status != "merged":
            # Even one with commits waits to be scheduled, since its claims were released.
            record.status, record.reopened, record.reverted = "pending", True, None
        self._reset_bounds()

    def _reset_bounds(self) -> None:
        record = self.record
        record.retried = record.excused = record.skipped_by_hand = False
        record.replaced_by = record.awaits_amendment = None
        record.stop = record.error = record.skipped_for = record.failure = record.stuck_at = None
        record.retry_count = record.repairs = record.conflicts = record.rounds = 0
        record.active_seconds = 0
        record.failures_seen, record.trees_seen, record.lapsed = [], [], []
        record.passed_over = []
        escalation.reset(record)
        if record.approach is None:
            record.objections = []
        record.evidence = Evidence(
            judged=record.evidence.judged,
            reviewed=None if record.open_findings else record.evidence.reviewed,
            approved=record.evidence.approved,
        )
        for finding in record.open_findings:
            finding.status = "open" if finding.source else "addressed"

    def _spent(self, spent: o.Spent) -> None:
        record = self.record
        record.active_seconds = round(record.active_seconds + spent.seconds, 3)
        record.unpriced_jobs += spent.unpriced_jobs
        record.covered_usd = round(record.covered_usd + spent.covered_usd, 6)
        record.estimated |= spent.estimated
        record.tokens += spent.tokens
        record.denied = list(dict.fromkeys([*record.denied, *spent.denied]))[-_MAX_DENIED:]
        if spent.cost_usd is not None:
            record.cost_usd = round((record.cost_usd or 0) + spent.cost_usd, 6)

    def _add_author(self, agent: str | None) -> None:
        if agent and agent not in self.record.authors:
            self.record.authors.append(agent)
