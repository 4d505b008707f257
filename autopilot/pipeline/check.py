"""The steps that judge a PR's head: guards and criteria, review, and a person's sign-off."""

from collections.abc import Sequence

from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.criteria import VERIFY, Criterion, Verdict, combine, digest
from autopilot.core.state import Draft, Failure, Gate
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, tail
from autopilot.engine.step_context import Turn
from autopilot.gates import guards
from autopilot.gates.greenlight import review_round
from autopilot.gates.sizing import size_of
from autopilot.gates.verifier import SETUP_FAILED, explain
from autopilot.git.diff import Diff, read_diff
from autopilot.pipeline.rebase import replay

_UNTESTED = "no command tested it: set `verify`, or give its spec a test command"


async def check(turn: Turn) -> list[o.Outcome]:
    record = turn.record
    if record.patch is None:
        raise Halt("blocked", f"it no longer changes anything on {turn.target}")
    diff = await read_diff(turn.repo, turn.base, turn.head)
    if failure := await _guard(turn, diff):
        return [*await _off_the_branch(turn), failure] if failure.kind == "guard" else [failure]

    criteria = [criterion for criterion in turn.criteria if criterion.type != "human"]
    if tests_kept := guards.tests_kept(diff, turn.pr.files, criteria):
        criteria.append(tests_kept)
    if record.evidence.judged == record.patch:
        criteria = turn.commands
    verdicts = await turn.shop.verifier.verify(criteria, turn.subject(diff=diff))
    if combine(criteria, verdicts) == "advance":
        passed = o.Passed(digest(turn.criteria), guards.strays(diff, turn.pr.files))
        untested = [] if turn.commands or turn.forge.hosted else [o.Flagged(_UNTESTED)]
        return [o.Judged(verdicts), passed, *untested]

    if base_fault := await fault_of_base(turn, verdicts, turn.base):
        # Somebody may have mended the base since this PR started from it.
        tip = await turn.base_tip()
        if tip == turn.base or record.stacked_on:
            raise base_fault
        return await replay(turn, tip)
    return [o.Judged(verdicts), failure_of(criteria, verdicts, "check")]


async def review(turn: Turn) -> list[o.Outcome]:
    record, agents = turn.record, turn.panel.agents
    if not agents:  # a bot on the forge is the only reviewer, and `watch` awaits it
        return [o.Reviewed(record.findings, None)]
    diff = await read_diff(turn.repo, turn.base, turn.head)
    size = size_of(diff, turn.pr.size)
    subject = turn.subject(diff=diff, strays=guards.strays(diff, turn.pr.files))
    findings = await review_round(
        turn.shop.crew,
        turn.shop.verifier,
        subject,
        size=size,
        agents=agents,
        history=record.findings,
    )
    return [o.Reviewed(findings, size)]


async def sign_off(turn: Turn) -> list[o.Outcome]:
    """Last of the gates, so that no repair voids what a person has approved."""
    evidence = await turn.diff_for_person()

    def ask(criterion: Criterion) -> Verdict:
        reply = turn.approval(criterion.id, criterion.text, evidence)
        return Verdict(id=criterion.id, passed=True, reason=reply.note)

    criteria = [criterion for criterion in turn.criteria if criterion.type == "human"]
    return [o.SignedOff(await turn.shop.verifier.verify(criteria, turn.subject(), ask))]


def failure_of(criteria: Sequence[Criterion], verdicts: Sequence[Verdict], gate: Gate) -> Failure:
    summary, evidence = explain(criteria, verdicts)
    return Failure(kind="check", summary=summary, evidence=evidence, gate=gate)


async def fault_of_base(turn: Turn, verdicts: Sequence[Verdict], base: Sha) -> Halt | None:
    """If `verify` or `setup` failed, whether it fails without this PR too."""
    suspects = {
        v.id for v in verdicts if not v.passed and (v.id == VERIFY or v.reason == SETUP_FAILED)
    }
    for criterion in (c for c in reversed(turn.commands) if c.id in suspects):
        verdict = await turn.shop.verifier.baseline(criterion, turn.subject(base))
        if verdict.reason == SETUP_FAILED or (criterion.id == VERIFY and not verdict.passed):
            what = "setup" if verdict.reason == SETUP_FAILED else VERIFY
            where = f"{turn.target} at {base[:8]}"
            reason = f"the base itself fails `{what}` ({where}). Mend it, then resume"
            said = one_line(tail(verdict.output, 300), 300)
            turn.shop.journal.write(turn.pr.id, "note", said or verdict.reason)
            return Halt("person", reason)
        break
    return None


async def _guard(turn: Turn, diff: Diff) -> Failure | None:
    if failure := guards.unfit_to_commit(diff, turn.project.secrets):
        return failure
    plan_dir = turn.board.target.name
    trespasses = guards.trespasses(diff, turn.pr.files, turn.settings.protected, plan_dir)
    if trespasses:
        summary = f"It edits {', '.join(trespasses)}, which is protected and was not declared"
        if not turn.record.sent_back:
            return Failure(kind="protected", summary=summary)
        # Before publishing, since pushing a workflow is enough to run it.
        evidence = await turn.diff_for_person(trespasses)
        turn.approval("protected", f"{summary}. Allow that?", evidence)
    return None


async def _off_the_branch(turn: Turn) -> list[o.Outcome]:
    """Makes a draft of unpushed commits. With a repair on top, their secret would be pushed too."""
    pushed, holds = turn.record.pushed, turn.repo.holds
    if pushed == turn.head:
        return []
    parents = [pushed] if pushed and await holds(turn.head, pushed) else []
    if not (parents and await holds(parents[0], turn.base)):
        parents.append(turn.base)
    return [o.Drafted(Draft(commit=turn.head, parents=parents, base=turn.base))]
