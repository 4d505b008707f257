"""From an interview or an agent's draft to a saved playbook."""

import asyncio
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from autopilot.actions import playbook_authoring as writing
from autopilot.actions.playbooks import validate_playbook
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.abort import (
    EARLY_ENDS,
    NOTHING_WRITTEN,
    Aborted,
    give_up,
    stopping_on_signals,
)
from autopilot.cli.graph import draw_playbook
from autopilot.cli.playbook_interview import ask_name, interview
from autopilot.cli.prompts import pick, required
from autopilot.cli.spinner import spinning
from autopilot.cli.terminal import ExitStatus, is_interactive, say, say_stderr
from autopilot.config.text_files import read_text
from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.playbooks.authoring import UNSAVED
from autopilot.playbooks.model import Playbook
from autopilot.playbooks.reader import file_name, read_playbook
from autopilot.storage.atomic_write import write_atomically


@dataclass
class PlaybookWizard:
    checkout: Path
    yes: bool
    _replacing: Path | None = None  # the file that the user has agreed to write over

    def write(self, sentence: str) -> int:
        if not sentence and (self.yes or not is_interactive()):
            fix = 'Have an agent draft it: autopilot playbook new "SENTENCE" --yes'
            raise BadInput(f"the interview needs a terminal, and no --yes. {fix}")
        try:
            with stopping_on_signals():
                text = self._draft(sentence) if sentence else self._interview()
                path, text = self._agree(text, sentence)
        except EARLY_ENDS as cause:
            return give_up(cause)
        if path.exists():
            say(f"The earlier one is kept as {self._shown(writing.keep_earlier(path))}")
        write_atomically(path, text)
        say(f"Wrote {self._shown(path)}", f"Run it with: autopilot playbook run {path.stem}")
        return ExitStatus.OK

    def _interview(self) -> str:
        path = writing.place_of(name := ask_name(), self.checkout)
        if not path.exists():
            return interview(name)
        if self._wants_to_edit(path):
            return read_text(path)
        return self._as_next_version(interview(name), path)

    def _agree(self, text: str, sentence: str) -> tuple[Path, str]:
        while True:
            playbook = self._preview(text)
            path = writing.place_of(playbook.name, self.checkout) if playbook else None
            if path and path.exists() and path != self._replacing:
                if not self._wants_to_edit(path):
                    text = self._as_next_version(text, path)
                elif sentence:
                    text = self._draft(sentence, read_text(path))
                else:
                    text = read_text(path)
            elif (choice := self._next_move(valid=bool(path))) == "save" and path:
                return path, text
            else:
                text = self._changed(text, choice)

    def _next_move(self, *, valid: bool) -> str:
        if self.yes and valid:
            return "save"
        if self.yes or not is_interactive():
            fix = "Pass --yes to save a draft unseen." if valid else "Fix the faults above."
            raise Aborted(ExitStatus.NEEDS_PERSON, f"{NOTHING_WRITTEN} {fix}")
        choice = pick("What now?", ("save", "edit", "revise", "cancel")[not valid :])
        if choice == "cancel":
            raise Aborted(ExitStatus.OK, f"Cancelled. {NOTHING_WRITTEN}")
        return choice

    def _changed(self, text: str, choice: str) -> str:
        try:
            if choice == "edit":
                return _edited(text)
            return self._draft(required("What should the agent change"), text)
        except (BadInput, Halt) as error:
            say_stderr(error, "It stands as it was.")
            return text

    def _wants_to_edit(self, path: Path) -> bool:
        taken = f"{self._shown(path)} exists"
        if self.yes or not is_interactive():
            fix = "In a terminal, without --yes, you can edit it or make a new version."
            raise Aborted(ExitStatus.NEEDS_PERSON, f"{taken}. {NOTHING_WRITTEN} {fix}")
        say("", f"{taken}:", "", *read_text(path).splitlines(), "")
        self._replacing = path
        return pick("Edit it, or make a new version?", ("edit", "new version")) == "edit"

    def _as_next_version(self, text: str, path: Path) -> str:
        old = read_playbook(path, self.checkout).playbook
        return writing.with_version(text, writing.version_after(old.version if old else "1.0"))

    def _preview(self, text: str) -> Playbook | None:
        reading = validate_playbook(self.checkout / UNSAVED, self.checkout, text)
        say("", *(f"{n:>4}  {line}" for n, line in enumerate(text.splitlines(), 1)), "")
        say(*([*draw_playbook(reading.playbook), ""] if reading.playbook else []))
        say_stderr(*reading.problems)
        return reading.playbook

    def _draft(self, wish: str, earlier: str = "") -> str:
        clear_refused_logins()
        with spinning() as on_event:
            return asyncio.run(writing.draft_playbook(self.checkout, wish, earlier, on_event))

    def _shown(self, path: Path) -> str:
        return file_name(path, self.checkout)


def _edited(text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "playbook.yml")
        file.write_text(text, "utf-8")
        if subprocess.run(["sh", "-c", f'{editor} "$1"', "editor", file]).returncode:
            raise BadInput(f"the editor ({editor}) failed. Set EDITOR to one that works")
        return read_text(file)
