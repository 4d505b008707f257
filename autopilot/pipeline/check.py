"""The steps that judge a PR's head: guards and criteria, review, and a person's sign-off."""

from collections.abc import Sequence
from typing import Any

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.criteria import (
    VERIFY,
    Criterion,
    Verdict,
    combine,
    digest,
    left_after,
    passed_in_review,
)
from autopilot.core.flaky import VERIFY_QUICK, flaky_passes
from autopilot.core.state import Failure, Gate
from autopilot.core.stops import Halt, Stop
from autopilot.core.text import one_line, printable, start_of, tail
from autopilot.engine.step_context import StepContext
from autopilot.gates import guards
from autopilot.gates.greenlight import review_round
from autopilot.gates.sizing import size_of
from autopilot.gates.verifier import explain, stand_in, with_results
from autopilot.git.diff import Diff, read_diff
from autopilot.git.interdiff import interdiff
from autopilot.pipeline.adoption import own_edits, paths_as_pushed, require_fit_as_pushed
from autopilot.pipeline.quick_verify import as_checked, to_check
from autopilot.pipeline.rebase import rebase
from autopilot.pipeline.unpushed import unfit_to_draft

_UNTESTED = "no command tested it: set `verify`, or give its spec a test command"
_MAX_INTERDIFF = 20_000  # characters


async def check(ctx: StepContext) -> list[o.Outcome]:
    record = ctx.record
    if record.patch is None:
        reason = f"it no longer changes anything on {ctx.target}"
        return [Stop(kind="blocked", reason=reason, amendable=True)]
    diff = await read_diff(ctx.repo, ctx.base, ctx.head)
    if ctx.node.adopt:
        await require_fit_as_pushed(ctx)
    own = await own_edits(ctx) if ctx.node.adopt else diff
    if failure := await _guard(ctx, own):
        return [*await unfit_to_draft(ctx), failure] if failure.kind == "guard" else [failure]

    criteria = [criterion for criterion in ctx.criteria if criterion.type != "human"]
    if tests_kept := guards.tests_kept(own, ctx.pr.files, criteria):
        criteria.append(tests_kept)
    # Weakened tests are not pushed. The judge who sees to that rules on the rest in the same job.
    left_to_review = not tests_kept and bool(_claims_for_reviewer(ctx, diff))
    rulings = passed_in_review(criteria, record.verdicts)
    if left_to_review or record.evidence.judged == record.patch:
        criteria = ctx.commands
    criteria = left_after(criteria, rulings)
    criteria = to_check(ctx, criteria)
    verdicts = await ctx.verifier.verify(criteria, ctx.gate_context(diff=diff))
    if combine(criteria, verdicts) == "advance":
        passed = o.Passed(
            digest(ctx.criteria), _undeclared_edits(ctx, diff), judged=not left_to_review
        )
        untested = [] if ctx.commands or ctx.forge.hosted else [o.Flagged(_UNTESTED)]
        not_run = [o.Flagged(c.not_run_warning) for c in ctx.criteria if c.not_run]
        return [o.Judged([*verdicts, *rulings]), passed, *untested, *not_run]

    if base_error := await base_failure(ctx, verdicts, ctx.base):
        # Somebody may have fixed the base since this PR started from it.
        tip = await ctx.base_tip()
        if tip == ctx.base or record.stacked_on:
            raise base_error
        return await rebase(ctx, tip)
    return [o.Judged(verdicts), failure_of(criteria, verdicts, "check")]


async def review(ctx: StepContext) -> list[o.Outcome]:
    record, agents = ctx.record, ctx.reviewers.agents
    if not agents:  # a bot on the forge is the only reviewer, and `wait_for_ci` awaits it
        return [o.Reviewed(record.findings, None)]
    diff = await read_diff(ctx.repo, ctx.base, ctx.head)
    size, claims = size_of(diff, ctx.pr.size), _claims_for_reviewer(ctx, diff)
    since = await _since_last_review(ctx)
    gate = ctx.gate_context(diff=diff, strays=_undeclared_edits(ctx, diff), **since)
    ran = await ctx.verifier.passes(await as_checked(ctx, ctx.commands), ctx.head)
    result = await review_round(
        ctx.invoker,
        ctx.verifier,
        with_results(gate, ran),
        size=size,
        agents=agents,
        history=record.findings,
        claims=claims,
    )
    printed = {criterion.id: verdict.output for criterion, verdict in ran}
    verdicts = [v.model_copy(update={"output": printed.get(v.id, "")}) for v in result.verdicts]
    failed = combine(claims, verdicts) == "iterate"
    return [
        o.Judged(verdicts),
        *([failure_of(claims, verdicts, "check")] if failed else []),
        o.Reviewed(result.findings, size, read=(ctx.base, ctx.head)),
    ]


async def sign_off(ctx: StepContext) -> list[o.Outcome]:
    """Last of the gates, so that no repair voids what a person has approved."""
    evidence = await ctx.diff_for_person()

    def ask(criterion: Criterion) -> Verdict:
        reply = ctx.approval(criterion.id, criterion.text, evidence)
        return Verdict(id=criterion.id, passed=True, reason=reply.note)

    criteria = [criterion for criterion in ctx.criteria if criterion.type == "human"]
    return [o.SignedOff(await ctx.verifier.verify(criteria, ctx.gate_context(), ask))]


def failure_of(criteria: Sequence[Criterion], verdicts: Sequence[Verdict], gate: Gate) -> Failure:
    summary, evidence = explain(criteria, verdicts)
    return Failure(kind="check", summary=summary, evidence=evidence, gate=gate)


async def base_failure(ctx: StepContext, verdicts: Sequence[Verdict], base: Sha) -> Halt | None:
    """If `verify` or `setup` failed, whether it fails without this PR too."""
    suites, commands = (VERIFY, VERIFY_QUICK), [*ctx.commands, stand_in(ctx.settings)]
    suspects = {v.id for v in verdicts if not v.passed and (v.id in suites or v.setup_failed)}
    for criterion in (c for c in reversed(commands) if c and c.id in suspects):
        verdict = await ctx.verifier.baseline(criterion, ctx.gate_context(base))
        if flaky := flaky_passes([verdict], "on the base"):
            await ctx.state.update(ctx.id, flaky)
        if verdict.setup_failed or (criterion.id in suites and not verdict.passed):
            what = "setup" if verdict.setup_failed else criterion.id
            where = f"{ctx.target} at {base[:8]}"
            reason = f"the base itself fails `{what}` ({where}). Fix it, then resume"
            said = one_line(tail(verdict.output, 300), 300)
            ctx.journal.write(ctx.id, "note", said or verdict.reason)
            return Halt("person", reason)
        break
    return None


def _claims_for_reviewer(ctx: StepContext, diff: Diff) -> list[Criterion]:
    """The judged criteria, if a review is due and its one reviewer may stand in for the judge."""
    record, settings = ctx.record, ctx.settings
    both_due = record.patch not in (record.evidence.judged, record.evidence.reviewed)
    stands_in = settings.review.enabled and ctx.reviewers.agents and not settings.roles.get("judge")
    if not (both_due and stands_in) or size_of(diff, ctx.pr.size) == "L":
        return []
    return [criterion for criterion in ctx.criteria if criterion.is_for_judge]


async def _since_last_review(ctx: StepContext) -> dict[str, Any]:
    """For the prompt. Empty for a first review."""
    if not (before := ctx.record.last_reviewed):
        return {}
    text = await interdiff(ctx.repo, before, (ctx.base, ctx.head))
    return {"since": text and start_of(printable(ctx.secrets.mask(text)), _MAX_INTERDIFF)}


def _undeclared_edits(ctx: StepContext, diff: Diff) -> list[str]:
    """Any PR may edit a shared file."""
    files = ctx.pr.files
    return guards.undeclared_edits(diff, None if files is None else (*files, *ctx.settings.shared))


async def _guard(ctx: StepContext, diff: Diff) -> Failure | None:
    if failure := await guards.unfit_to_commit(ctx.repo, ctx.base, ctx.head, ctx.secrets):
        return failure
    plan_dir = ctx.run.name
    protected = guards.protected_edits(diff, ctx.pr.files, ctx.settings.protected, plan_dir)
    if protected:
        summary = f"It edits {', '.join(protected)}, which is protected and was not declared"
        # An agent would put back the base's version, and so undo what the PR's author did there.
        authors = set(await paths_as_pushed(ctx)) if ctx.node.adopt else set()
        if not ctx.record.sent_back and authors.isdisjoint(protected):
            return Failure(kind="protected", summary=summary)
        # Before publishing, since pushing a workflow is enough to run it.
        evidence = await ctx.diff_for_person(protected)
        ctx.approval("protected", f"{summary}. Allow that?", evidence)
    return None
