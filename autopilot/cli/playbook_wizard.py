"""From an interview or an agent's draft to a saved playbook."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from autopilot.actions import playbook_authoring as authoring
from autopilot.actions.playbooks import validate_playbook
from autopilot.agents.rate_limits import clear_refused_logins
from autopilot.cli.editor import edited
from autopilot.cli.graph import draw_playbook
from autopilot.cli.playbook_interview import interview, name_error
from autopilot.cli.progress import showing_spinner
from autopilot.cli.prompts import ask, pick, required
from autopilot.cli.terminal import is_interactive, say, say_stderr
from autopilot.cli.wizard import abortable, cancelled, needs_person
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

    def run(self, sentence: str) -> None:
        if not sentence and (self.yes or not is_interactive()):
            fix = 'Have an agent draft it: autopilot playbook new "SENTENCE" --yes'
            raise BadInput(f"the interview needs a terminal, and no --yes. {fix}")
        with abortable():
            text = self._draft(sentence) if sentence else self._interview()
            path, text = self._revise_until_saved(text, sentence)
        if path.exists():
            say(f"The earlier one is kept as {self._file_name(authoring.back_up(path))}")
        write_atomically(path, text)
        say(f"Wrote {self._file_name(path)}", f"Run it with: autopilot playbook run {path.stem}")

    def _interview(self) -> str:
        name = ask("The playbook's name", name_error)
        path = authoring.playbook_path(name, self.checkout)
        if not path.exists():
            return interview(name)
        if self._wants_to_edit(path):
            return read_text(path)
        return self._as_next_version(interview(name), path)

    def _revise_until_saved(self, text: str, sentence: str) -> tuple[Path, str]:
        while True:
            playbook = self._preview(text)
            path = authoring.playbook_path(playbook.name, self.checkout) if playbook else None
            if path and path.exists() and path != self._replacing:
                if not self._wants_to_edit(path):
                    text = self._as_next_version(text, path)
                elif sentence:
                    text = self._draft(sentence, read_text(path))
                else:
                    text = read_text(path)
            elif (choice := self._ask_what_next(valid=bool(path))) == "save" and path:
                return path, text
            else:
                text = self._changed(text, choice)

    def _ask_what_next(self, *, valid: bool) -> str:
        if self.yes and valid:
            return "save"
        if self.yes or not is_interactive():
            fix = "Pass --yes to save a draft unseen." if valid else "Fix the errors above."
            raise needs_person(fix)
        choice = pick("What now?", [*(["save"] if valid else []), "edit", "revise", "cancel"])
        if choice == "cancel":
            raise cancelled()
        return choice

    def _changed(self, text: str, choice: str) -> str:
        try:
            if choice == "edit":
                return edited(text, "playbook.yml")
            return self._draft(required("What should the agent change"), text)
        except (BadInput, Halt) as error:
            say_stderr(error, "The draft is unchanged.")
            return text

    def _wants_to_edit(self, path: Path) -> bool:
        taken = f"{self._file_name(path)} exists"
        if self.yes or not is_interactive():
            fix = "In a terminal, without --yes, you can edit it or make a new version."
            raise needs_person(f"{taken}. {fix}")
        say("", f"{taken}:", "", *read_text(path).splitlines(), "")
        self._replacing = path
        return pick("Edit it, or make a new version?", ("edit", "new version")) == "edit"

    def _as_next_version(self, text: str, path: Path) -> str:
        old = read_playbook(path, self.checkout).playbook
        return authoring.with_version(text, authoring.version_after(old.version if old else "1.0"))

    def _preview(self, text: str) -> Playbook | None:
        parsed = validate_playbook(self.checkout / UNSAVED, self.checkout, text)
        say("", *(f"{n:>4}  {line}" for n, line in enumerate(text.splitlines(), 1)), "")
        if parsed.playbook:
            say(*draw_playbook(parsed.playbook), "")
        say_stderr(*parsed.problems)
        return parsed.playbook

    def _draft(self, request: str, earlier: str = "") -> str:
        clear_refused_logins()
        with showing_spinner() as on_event:
            return asyncio.run(authoring.draft_playbook(self.checkout, request, earlier, on_event))

    def _file_name(self, path: Path) -> str:
        return file_name(path, self.checkout)
