"""An amendment or a revert that a person has asked for, and sees before it applies."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from autopilot.actions import reverting
from autopilot.actions.amending import AmendResult, apply_amendment, propose_amendment
from autopilot.actions.resuming import resume
from autopilot.actions.reverting import ProposedRevert
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.core.base import Stored
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.stops import Halt
from autopilot.runs.control import CHANGED
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import known_repositories
from autopilot.storage.stored_json import read_folder, write_stored

_ASKED = "amendment-asked.json"  # in a run's folder


class _Asked(Stored):
    version: int = 1
    plan: str
    text: str


@dataclass
class Preview:
    """The draft is kept in memory only. The person's own words outlast the server."""

    kind: Literal["amend", "revert"]
    run: RunRef
    text: str = ""  # what should change
    node: str | None = None  # what to revert; None for the whole plan
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    drafting: asyncio.Task[None] | None = None
    error: str = ""
    amendment: AmendResult | None = None
    revert: ProposedRevert | None = None
    lines: list[str] = field(default_factory=list)  # of the revert, as they are shown

    async def draft(self) -> None:
        try:
            if self.kind == "amend":
                clear_refused_logins()
                self.amendment = await propose_amendment(self.run, self.text)
            else:
                self.revert = await reverting.propose(self.run, self.node)
                self.lines = list(reverting.preview(self.revert))
        except (BadInput, Halt, InfrastructureError, OSError) as error:
            self.error = str(error)
        except Exception as error:  # or the page would wait for ever
            self.error = f"error: {error!r}"
            raise

    @property
    def is_drafted(self) -> bool:
        return bool(self.error or self.amendment or self.revert)

    def keep_text(self) -> None:
        if self.kind == "amend":
            self.run.home.create()
            write_stored(self.run.folder / _ASKED, _Asked(plan=self.run.name, text=self.text))

    def discard(self) -> None:
        (self.run.folder / _ASKED).unlink(missing_ok=True)
        if self.drafting:
            self.drafting.cancel()

    async def apply_amendment(self) -> str:
        if not (self.amendment and self.amendment.proposal):
            raise BadInput("there is no change to apply")
        return await apply_amendment(self.run, self.amendment.proposal)

    async def begin_revert(self) -> str:
        """It may have been on the page for hours, so it is worked out again first."""
        proposed = await reverting.propose(self.run, self.node)
        if (lines := list(reverting.preview(proposed))) != self.lines:
            self.lines, self.id = lines, secrets.token_hex(4)
            raise BadInput(CHANGED)
        revert = await reverting.begin(proposed, no_merge=False)
        await resume(revert)
        return f"The revert has begun, as the plan {revert.path.name}."


Previews = dict[RunRef, Preview]


def left_unapplied() -> Previews:
    """The amendments that people had asked an earlier server for."""
    error, found = "`autopilot ui` stopped before this was applied, and its draft is gone.", {}
    for home in known_repositories():
        with suppress(OSError):  # the overview says that it cannot be read
            for asked in read_folder(home.runs, _Asked, f"*/{_ASKED}").values():
                run = RunRef(home, asked.plan)
                found[run] = Preview("amend", run, asked.text, error=error)
    return found
