"""The command `amend`."""

import asyncio

from autopilot.actions.amending import AmendResult, apply_amendment, propose_amendment
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.progress import showing_spinner
from autopilot.cli.prompts import ask, pick
from autopilot.cli.resolve import run_named
from autopilot.cli.terminal import Aborted, ExitStatus, Verbatim, is_interactive, say
from autopilot.cli.wizard import abortable, cancelled, needs_person
from autopilot.core.delivery import ProposedAmendment
from autopilot.core.text import one_line
from autopilot.runs.identity import RunRef


def amend(plan: str, text: str, /, *, yes: bool = False) -> None:
    """Have the planner revise what has not merged, whether or not the plan is running.

    Example: `autopilot amend export "Also write a header row"`

    Args:
        plan: A plan folder, or a unique part of its name.
        text: What should change.
        yes: Apply the change without asking, unless it is one that needs a person.
    """
    run = run_named(plan)
    clear_refused_logins()
    with abortable():
        proposal = _propose_until_accepted(run, text, yes)
    say("", asyncio.run(apply_amendment(run, proposal)))
    if not run.running:
        say(f"Resume with: {run.resume_command}")


def _propose_until_accepted(run: RunRef, text: str, yes: bool) -> ProposedAmendment:
    while True:
        with showing_spinner() as on_event:
            result = asyncio.run(propose_amendment(run, text, on_event))
        _show(result)
        if not (result.proposal or result.question):
            raise Aborted(ExitStatus.BLOCKED, "", "The planner proposed no change.")
        if yes and result.proposal and not result.reasons_to_ask:
            return result.proposal
        if yes and result.question:
            raise needs_person("Ask again, with the answer in your text.")
        if yes:
            raise needs_person("Confirm it in a terminal without --yes, or edit the files.")
        if not is_interactive():
            raise needs_person("There is no terminal to ask in; pass --yes to apply it.")
        choice = pick("What now?", [*(["apply"] if result.proposal else []), "revise", "cancel"])
        if choice == "apply" and result.proposal:
            return result.proposal
        if choice == "cancel":
            raise cancelled()
        text = "\n".join(filter(None, (text, result.question, ask("What else should it know"))))


def _show(result: AmendResult) -> None:
    majors = [f"Vetting: {each}" for each in result.findings if each.severity != "blocker"]
    parts: tuple[list[str], ...] = (
        result.summary.strip().splitlines(),
        [Verbatim(line) for line in result.diff.splitlines()],
        [f"This amendment: {result.proposal.amendment}"] if result.proposal else [],
        [one_line(line, 600) for line in majors],
        [f"Needs you: {one_line(reason, 600)}" for reason in result.reasons_to_ask],
        [f"The planner asks: {result.question}"] if result.question else [],
    )
    for part in filter(None, parts):
        say("", *part)
