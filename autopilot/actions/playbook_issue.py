"""Gives the `implement-from-issue` playbook the trusted text of the issue that it names."""

import time
from dataclasses import replace

from autopilot.actions.issues import named_issue
from autopilot.actions.loading import LoadedRun
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.stops import Halt
from autopilot.jobs.journal import Event, OnEvent
from autopilot.plans.issues.reference import issue_reference
from autopilot.plans.issues.trust import Untrusted
from autopilot.playbooks.identity import PlaybookRun, PlaybookRunConfig
from autopilot.storage.stored_json import read_stored

_PLAYBOOK = "implement-from-issue"


async def with_issue_text(loaded: LoadedRun, on_event: OnEvent | None) -> LoadedRun:
    """It is read once, as the run begins. The run does not begin if it is not trusted."""
    run, config, project = loaded.run, loaded.definition, loaded.project
    if not (isinstance(run, PlaybookRun) and isinstance(config, PlaybookRunConfig)):
        return loaded
    reference = issue_reference(config.variables.get("issue", ""))
    if not (reference and project.hosted and config.playbook.name == _PLAYBOOK):
        return loaded
    notes: tuple[str, ...] = ()
    if begun := read_stored(run.config_file, PlaybookRunConfig):
        text = begun.issue_text
    else:
        try:
            issue = await named_issue(project, reference)
            text, notes = project.secrets.mask(issue.todo), issue.warnings
        except Untrusted:
            raise
        except (BadInput, Halt) as error:
            if isinstance(error, Halt) and error.stop.kind == "wait":
                raise InfrastructureError(f"the issue could not be read: {error}") from None
            # An agent may still be able to open it, as it may the page of any other tracker.
            text, notes = "", (f"agents get only the issue's address, since {error}",)
    if on_event:
        for note in notes:
            on_event(Event(time.time(), "", "note", note))
    return replace(loaded, definition=config.model_copy(update={"issue_text": text}))
