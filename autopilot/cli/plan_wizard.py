"""The dialogue of `plan` and `design`: propose, revise or edit, accept, and choose when to run."""

import asyncio
import os
import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

from autopilot.actions.planning import propose, propose_edited, write_plan
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.editor import edited
from autopilot.cli.graph import draw_design, draw_plan
from autopilot.cli.progress import showing_spinner
from autopilot.cli.prompts import ask, pick
from autopilot.cli.run import load_and_run
from autopilot.cli.terminal import Aborted, ExitStatus, is_interactive, say, say_stderr
from autopilot.cli.wizard import abortable, cancelled, needs_person
from autopilot.core.problems import BadInput, Problem, collecting
from autopilot.core.stops import Halt
from autopilot.core.text import counted, one_line
from autopilot.engine.project import open_project
from autopilot.plans.planning.checks import MAX_PROPOSED_PRS
from autopilot.plans.planning.editing import FILE, editable, read_edited
from autopilot.plans.planning.planner import PlanResult, refuse_blockers
from autopilot.plans.planning.request import PlanRequest
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions

_SOON = timedelta(seconds=2)
_UNCHANGED = "The proposal above is unchanged."


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PlanFlags:
    yes: bool = False
    "Accept the plan unseen. With open questions or a blocker, nothing is written."
    note: str = ""
    "Anything else that the planner should know."
    now: bool = False
    "Run the plan as soon as it is written."
    at: str | None = None
    'Schedule it: an ISO time, "2am", "tomorrow 01:30" or "in 2h".'
    no_merge: bool = False
    "Write `merge: manual` into the plan, so that each PR waits for a person to merge it."


class PlanWizard:
    def __init__(self, checkout: Path, flags: PlanFlags) -> None:
        """Raises BadInput with the errors of the flags and of the project together."""
        self.checkout, self.flags = checkout, flags
        problems: list[Problem] = []
        with collecting(problems):
            if flags.now and flags.at is not None:
                raise BadInput("--now and --at are opposites. Give one of them")
            self._at = None if flags.at is None else _read_time(flags.at)
        with collecting(problems):
            asyncio.run(open_project(checkout))
        if problems:
            raise BadInput(*problems)

    def run(self, request: PlanRequest) -> int:
        os.chdir(self.checkout)  # we may be in a worktree that a job is about to reuse
        clear_refused_logins()
        with abortable():
            result = self._propose_until_accepted(request)
        written = asyncio.run(write_plan(result, manual_merge=self.flags.no_merge))
        say("", f"Wrote {written.run.name}", *written.hooks)
        now, at = self.flags.now, self._at
        if not (now or at or self.flags.yes):
            now, at = _ask_when_to_run()
        if now:
            return load_and_run(written.run, RunOptions())
        if at:
            _schedule(written.run, at)
        else:
            say(f"Run it with: autopilot run {shlex.quote(written.run.name)}")
        return ExitStatus.OK

    def _propose_until_accepted(self, request: PlanRequest) -> PlanResult:
        result = self._propose(request)
        if not (result.draft or result.proposal.questions):
            raise Aborted(ExitStatus.OK, "", "There is nothing to do, so no plan was written.")
        if self.flags.yes and result.proposal.questions:
            raise needs_person("Answer the questions with --note, or in a terminal without --yes.")
        if self.flags.yes:
            refuse_blockers(result)
            return result
        if not is_interactive():
            raise needs_person(
                "There is no terminal to ask in; pass --yes to accept a plan unseen."
            )
        while (wish := _ask_what_next(request, result)) != "accept":
            try:
                if isinstance(wish, PlanRequest):
                    request, result = wish, self._propose(wish)
                else:
                    request, result = self._edit(request, result)
            except (BadInput, Halt) as error:  # the last proposal is still valid
                say_stderr(error, _UNCHANGED)
        return result

    def _propose(self, request: PlanRequest) -> PlanResult:
        with showing_spinner() as on_event:
            planning = propose(self.checkout, request, unattended=self.flags.yes, on_event=on_event)
            result = asyncio.run(planning)
        _show(request, result)
        return result

    def _edit(self, request: PlanRequest, result: PlanResult) -> tuple[PlanRequest, PlanResult]:
        """What the person has typed is kept until it is valid, or they discard it."""
        text = original = editable(result.proposal)
        while True:
            try:
                if (text := edited(text, FILE)) != original:
                    return self._take_edit(request, result, text)
                say("Nothing was edited. An editor that opens a window needs its `--wait` flag.")
                break
            except (BadInput, Halt) as error:
                say_stderr(error)
                if text == original or pick("Your edit is kept.", ("edit", "discard")) != "edit":
                    break
        say(_UNCHANGED)
        return request, result

    def _take_edit(
        self, request: PlanRequest, earlier: PlanResult, text: str
    ) -> tuple[PlanRequest, PlanResult]:
        proposal, warnings = read_edited(text, type(earlier.proposal))
        say_stderr(*warnings)
        request = request.edited(earlier.proposal, proposal)
        with showing_spinner() as on_event:
            checking = propose_edited(self.checkout, request, proposal, on_event=on_event)
            result = asyncio.run(checking)
        _show(request, result)
        return request, result


def _show(request: PlanRequest, result: PlanResult) -> None:
    if (draft := result.draft) and request.design:
        drawing = draw_design(draft.plan, draft.snapshot.project.settings, result.trials)
    else:
        drawing = draw_plan(draft.plan) if draft else []
    summary = result.proposal.summary.strip().splitlines()
    for part in (summary, drawing, result.notes, _vetting(result), _questions(result)):
        if part:
            say("", *part)


def _vetting(result: PlanResult) -> list[str]:
    if result.vetting_failure:
        return [f"Vetting could not be done: {one_line(result.vetting_failure, 600)}"]
    if result.findings is None:
        return []
    if not result.findings:
        return ["Vetting: no findings."]
    found = [f"  {one_line(str(finding), 600)}" for finding in result.findings]
    return [f"Vetting: {counted(len(found), 'finding')}", *found]


def _questions(result: PlanResult) -> list[str]:
    asked = [f"  {n}. {one_line(q, 1000)}" for n, q in enumerate(result.proposal.questions, 1)]
    return ["The planner asks:", *asked] if asked else []


def _ask_what_next(
    request: PlanRequest, result: PlanResult
) -> PlanRequest | Literal["accept", "edit"]:
    """A request is what to ask the planner next."""
    proposal = result.proposal
    choices = ["accept", "revise", "edit", "split", "view"] if result.draft else ["revise"]
    reason = _reason_to_confirm(result)
    while True:
        say("")
        match pick("What now?", [*choices, "cancel"]):
            case "accept":
                if not reason or pick(f"{reason}. Accept it?", ("yes", "no")) == "yes":
                    return "accept"
            case "edit":
                return "edit"
            case "revise":
                label = "Your answers" if proposal.questions else "What should change"
                if words := ask(label):
                    return request.revised(proposal, "\n".join([*_questions(result), words]))
            case "split":
                count = ask("How many PRs")
                if count.isdecimal() and len(count) < 9 and 1 <= int(count) <= MAX_PROPOSED_PRS:
                    return request.split(proposal, int(count))
                say(f"Give a number from 1 to {MAX_PROPOSED_PRS}.")
            case "view":
                for pr in proposal.prs:
                    say("", f"── {pr.id} ──", pr.spec.strip())
            case _:
                raise cancelled()


def _reason_to_confirm(result: PlanResult) -> str | None:
    if result.blockers:
        return "It has a blocker"
    if result.vetting_failure:
        return "It has not been vetted"
    return "It has open questions" if result.proposal.questions else None


def _ask_when_to_run() -> tuple[bool, datetime | None]:
    """Whether now, or else at what time. The plan is written, so Ctrl-C means "later"."""
    say("")
    try:
        while (choice := pick("When should it run?", ("now", "schedule", "later"))) == "schedule":
            try:
                return False, _read_time(ask("At what time (2am, tomorrow 01:30, in 2h)"))
            except BadInput as error:
                say_stderr(error)
    except (KeyboardInterrupt, EOFError):
        say("")
        return False, None
    return choice == "now", None


def _read_time(text: str) -> datetime:
    from autopilot.scheduler.time_parsing import parse_when  # slow to import

    return parse_when(text)


def _schedule(run: RunRef, at: datetime) -> None:
    from autopilot.actions.schedules import add_schedule

    if at < (soon := datetime.now(at.tzinfo) + _SOON):
        say("That time has come while planning, so the plan is due at once.")
        at = soon
    added = add_schedule(run.home, run.name, at=at.isoformat())
    say(added.summary, *added.notes)
    say_stderr(*added.warnings)
