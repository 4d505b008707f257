"""What each outcome does to a PR's record."""

from collections.abc import Iterable
from typing import TypeVar, assert_never

from autopilot.core import blocking, edits, escalation, flaky, notes, reopening, repairs, reviews
from autopilot.core import outcomes as o
from autopilot.core.base import Stored
from autopilot.core.handoff import Reported
from autopilot.core.lifecycle import Policy, is_ready
from autopilot.core.secrets import Secrets
from autopilot.core.state import Evidence, Failure, NodeState
from autopilot.core.stops import Stop

_Text = TypeVar("_Text", bound=Stored)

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
                reviews.vetted(record, self.policy, outcome)
            case o.Attempted(agent, session, interrupted):
                record.session, self.by_editor = session, not interrupted
                self.last_try = escalation.use(record, agent, interrupted=interrupted)
            case o.Edited():
                if stop := edits.edited(record, self.policy, outcome):
                    self._stopped(stop)
            case o.Performed(change, output, agent):
                edits.move_to(record, change)
                edits.add_author(record, agent)
                record.implemented, record.failure, record.output = True, None, output
                record.verdicts, record.evidence = [], Evidence()
                record.results += 1
                record.rework, record.session = [], None
            case Reported():
                edits.reported(record, outcome)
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
                    blocking.block(record, self.policy, reason, amendable=False)
            case o.DraftSaved(draft, agent, session):
                record.draft, record.session = draft, session or record.session
                edits.add_author(record, agent)
            case o.GitHooksSeen(names):
                record.git_hooks = names
            case o.Adopted(change):
                if change.patch != record.patch:
                    reviews.answer_findings(record, {})
                edits.move_to(record, change)
                record.implemented, record.failure = change.patch is not None, None
            case o.Rebased(change):
                edits.move_to(record, change)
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
                reviews.reviewed(record, self.policy, outcome)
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
                    record.flag(notes.MERGED_TOO_SOON)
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
                record.flag(text)
            case o.Spent():
                self._spent(outcome)
            case o.Resumed(note):
                notes.keep(record, note)
                if record.parked:
                    record.waiting_since = None
                record.stop = record.error = None
            case o.Reopened(note):
                reopening.reopened(record, note)
            case o.Skipped(dependency, why, excused):
                lost = dependency and f"it depends on {dependency}, which did not merge"
                record.status, record.skipped_for, record.excused = "skipped", dependency, excused
                record.stop, record.error = None, why or lost or "skipped by hand"
                record.replaced_by, record.skipped_by_hand = None, not (why or lost)
                record.awaits_amendment = None
            case o.Amended(reason):
                reopening.amended(record, reason)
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
                    blocking.block(record, self.policy, bound, outcome.summary, escalable=True)
            case Stop():
                self._stopped(outcome)
            case _:
                assert_never(outcome)

    def _stopped(self, stop: Stop) -> None:
        blocking.stopped(
            self.record,
            self.policy,
            stop,
            self.now,
            by_editor=self.by_editor,
            last_try=self.last_try,
        )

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
