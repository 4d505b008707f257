"""From a brief to an accepted plan: the conversation that `plan` and `design` share."""

import asyncio
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from autopilot.actions import planning
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.abort import (
    EARLY_ENDS,
    NOTHING_WRITTEN,
    Aborted,
    give_up,
    stopping_on_signals,
)
from autopilot.cli.prompts import ask, pick
from autopilot.cli.run import load_and_run
from autopilot.cli.spinner import spinning
from autopilot.cli.terminal import ExitStatus, is_interactive, say, say_stderr
from autopilot.core.problems import BadInput, Problem, collecting
from autopilot.core.stops import Halt
from autopilot.core.text import counted, one_line
from autopilot.engine.project import open_project
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS, ValidatedPlan
from autopilot.plans.planning.planner import PlanResult, refuse_blockers
from autopilot.plans.planning.request import PlanRequest
from autopilot.runs.identity import RunRef
from autopilot.runs.spec import RunOptions
from autopilot.storage.state_paths import RepoStateDir

_SOON = timedelta(seconds=2)


@dataclass(frozen=True)
class Start:
    """When the plan is to run. Neither: ask, if there is anybody to ask."""

    now: bool = False
    at: datetime | None = None


def read_start(now: bool, at: str | None) -> Start:
    if now and at is not None:
        raise BadInput("--now and --at are opposites. Give one of them")
    return Start(now, None if at is None else _read_time(at))


def refuse_bad_input(home: RepoStateDir, *readers: Callable[[], object]) -> None:
    """Raises the faults of every reader and of the project together."""
    readers += (lambda: asyncio.run(open_project(home.checkout)),)
    problems: list[Problem] = []
    for read in readers:
        with collecting(problems):
            read()
    if problems:
        raise BadInput(*problems)


@dataclass(frozen=True)
class PlanWizard:
    home: RepoStateDir
    draw: Callable[[ValidatedPlan, PlanResult], list[str]]
    yes: bool
    start: Start
    no_merge: bool

    def hold(self, request: PlanRequest) -> int:
        os.chdir(self.home.checkout)  # we may be in a worktree that a job is about to take
        clear_refused_logins()
        try:
            with stopping_on_signals():
                offer = self._agree(request)
        except EARLY_ENDS as cause:
            return give_up(cause)
        written = asyncio.run(planning.write_plan(offer, manual_merge=self.no_merge))
        say("", f"Wrote {written.run.name}", *written.hooks)
        return self._begin(written.run)

    def _agree(self, request: PlanRequest) -> PlanResult:
        offer = self._propose(request)
        if not (offer.draft or offer.proposal.questions):
            raise Aborted(ExitStatus.OK, "There is nothing to do, so no plan was written.")
        if self.yes and offer.proposal.questions:
            fix = "Answer the questions with --note, or in a terminal without --yes."
            raise Aborted(ExitStatus.NEEDS_PERSON, f"{NOTHING_WRITTEN} {fix}")
        if self.yes:
            refuse_blockers(offer)
            return offer
        if not is_interactive():
            fix = "There is no terminal to ask in; pass --yes to accept a plan unseen."
            raise Aborted(ExitStatus.NEEDS_PERSON, f"{NOTHING_WRITTEN} {fix}")
        while revised := _revision(request, offer):
            try:
                request, offer = revised, self._propose(revised)
            except (BadInput, Halt) as error:  # the proposal in hand is still good
                say_stderr(error, "The proposal above stands as it was.")
        return offer

    def _propose(self, request: PlanRequest) -> PlanResult:
        with spinning() as on_event:
            offer = asyncio.run(
                planning.propose(
                    self.home.checkout, request, unattended=self.yes, on_event=on_event
                )
            )
        drawing = self.draw(offer.draft, offer) if offer.draft else []
        summary = offer.proposal.summary.strip().splitlines()
        for part in (summary, drawing, offer.notes, _vetting(offer), _questions(offer)):
            say(*(["", *part] if part else []))
        return offer

    def _begin(self, target: RunRef) -> int:
        start = self.start
        if start == Start() and not self.yes:
            start = _ask_for_start()
        if start.now:
            return load_and_run(target, RunOptions())
        if start.at:
            _schedule(target, start.at)
        else:
            say(f"Run it with: autopilot run {shlex.quote(target.name)}")
        return ExitStatus.OK


def _vetting(offer: PlanResult) -> list[str]:
    if offer.vetting_failure:
        return [f"Vetting could not be done: {one_line(offer.vetting_failure, 600)}"]
    if offer.findings is None:
        return []
    if not offer.findings:
        return ["Vetting: no findings."]
    found = [f"  {one_line(str(finding), 600)}" for finding in offer.findings]
    return [f"Vetting: {counted(len(found), 'finding')}", *found]


def _questions(offer: PlanResult) -> list[str]:
    asked = [f"  {n}. {one_line(text, 1000)}" for n, text in enumerate(offer.proposal.questions, 1)]
    return ["The planner asks:", *asked] if asked else []


def _revision(request: PlanRequest, offer: PlanResult) -> PlanRequest | None:
    """What to ask the planner next; None once the offer is accepted."""
    proposal = offer.proposal
    choices = (
        ("accept", "revise", "split", "view", "cancel") if offer.draft else ("revise", "cancel")
    )
    doubt = _doubt(offer)
    while True:
        say("")
        match pick("What now?", choices):
            case "accept":
                if not doubt or pick(f"{doubt}. Accept it?", ("yes", "no")) == "yes":
                    return None
            case "revise":
                label = "Your answers" if proposal.questions else "What should change"
                if words := ask(label):
                    return request.revised(proposal, "\n".join([*_questions(offer), words]))
            case "split":
                count = input("How many PRs? ").strip()
                if count.isdecimal() and len(count) < 9 and 1 <= int(count) <= MAX_PROPOSED_PRS:
                    return request.split(proposal, int(count))
                say(f"Give a number from 1 to {MAX_PROPOSED_PRS}.")
            case "view":
                for pr in proposal.prs:
                    say("", f"── {pr.id} ──", pr.spec.strip())
            case _:
                raise Aborted(ExitStatus.OK, f"Cancelled. {NOTHING_WRITTEN}")


def _doubt(offer: PlanResult) -> str | None:
    if offer.blockers:
        return "It has a blocker"
    if offer.vetting_failure:
        return "It has not been vetted"
    return "It has open questions" if offer.proposal.questions else None


def _ask_for_start() -> Start:
    """The plan is written by now, so walking away means "later"."""
    say("")
    try:
        while (choice := pick("When should it run?", ("now", "schedule", "later"))) == "schedule":
            try:
                return Start(at=_read_time(input("At what time (2am, tomorrow 01:30, in 2h)? ")))
            except BadInput as fault:
                say_stderr(fault)
    except (KeyboardInterrupt, EOFError):
        say("")
        return Start()
    return Start(now=choice == "now")


def _read_time(text: str) -> datetime:
    from autopilot.scheduler.time_parsing import parse_when  # slow to import

    return parse_when(text)


def _schedule(target: RunRef, at: datetime) -> None:
    from autopilot.actions.schedules import add_schedule

    if at < (soon := datetime.now(at.tzinfo) + _SOON):
        say("That time has come while planning, so the plan is due at once.")
        at = soon
    added = add_schedule(target.home, target.name, at=at.isoformat())
    say(added.summary, *added.notes)
    say_stderr(*added.warnings)
