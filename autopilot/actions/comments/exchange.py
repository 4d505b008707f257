"""One exchange with the forge: read new comments, act on them, and show what waits now."""

import math
import re
import time
from collections.abc import Callable
from pathlib import Path

from autopilot.actions.comments.effects import carry_out, verdict
from autopilot.actions.comments.rules import (
    answers,
    command_in,
    is_refusal,
    plan_remarked_on,
    reminder,
)
from autopilot.actions.comments.survey import FORGOTTEN_AFTER, Survey, survey
from autopilot.actions.comments.text import acknowledgement, notice_text
from autopilot.core.stops import Halt
from autopilot.engine.project import Project
from autopilot.forges.tracker import Comment, Tracker
from autopilot.plans.issues.trust import is_in_todo
from autopilot.plans.loading import read_plan_of
from autopilot.runs.comment_ledger import Command, Ledger, Notice, read_ledger, write_ledger
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox

_OVERLAP = 60  # seconds. A comment may be listed later than one that was written after it
_BACKLOG = 86400  # seconds of comments that are read after a time in which nothing waited
_MAX_REFUSALS = 5  # of one comment, as on an issue that is locked or deleted


class Exchange:
    """Hold the ledger's lock. Raises Halt if the forge cannot be reached; nothing is then lost."""

    def __init__(self, project: Project, tracker: Tracker, report: Callable[[Halt], None]) -> None:
        self._report = report
        self.is_acting = False
        self._project, self._tracker, self._home = project, tracker, project.repo.home
        self._stored = read_ledger(self._home)
        self.ledger = self._stored.model_copy(deep=True) if self._stored else Ledger()
        self._found = Survey()

    async def run(self, *, read: bool) -> None:
        self._take_stock()
        await self._show()  # a notice that was cut short has no id yet to compare with
        if read and (self._found.plans or self.ledger.is_waiting):
            await self._read()
        # An amendment comes after the comment that may confirm it.
        for command in sorted(self.ledger.commands, key=lambda each: bool(each.confirmation)):
            if command.outcome is None and read:
                await self._act(command)
            if command.outcome is not None:
                await self._acknowledge(command)
        self._add_notices()
        await self._show()

    def _take_stock(self) -> None:
        """Ends the notices of what waits no longer."""
        ledger, self._found, now = self.ledger, survey(self._home), time.time()
        waiting = {(each.identity, each.number) for each in self._found.waiting}
        # After a kill, such a command may have had its effect. It will end the notice, by name.
        cut_short = [each for each in ledger.commands if each.begun and each.outcome is None]
        for notice in ledger.notices:
            about = notice.about
            stands = (about.identity, about.number) in waiting
            stands |= any(answers(command, about) for command in cut_short)
            if not (notice.ending or stands or about.run in self._found.unreadable):
                reply = Inbox(self._home).reply_to(about.id)
                said = verdict(about, reply.approved) if reply else "This waits here no longer"
                notice.ending = f"{said}."
        ledger.notices = [n for n in ledger.notices if now - (n.ended_at or now) < FORGOTTEN_AFTER]
        if not ledger.began:
            ledger.began = ledger.since = math.floor(now)
        elif not ledger.is_waiting and now - ledger.since > 2 * _BACKLOG:
            ledger.since = math.floor(now - _BACKLOG)
        self._save()

    def _add_notices(self) -> None:
        ledger = self.ledger
        shown = {(n.about.identity, n.about.number) for n in ledger.notices if not n.ending}
        for about in self._found.waiting:
            if (about.identity, about.number) not in shown:
                about.text, about.evidence = self._public(about.text), self._public(about.evidence)
                key = f"waiting:{about.id}:{time.time_ns():x}"
                ledger.notices.append(Notice(about=about, key=key))
        ledger.seen = sorted(self._found.stops)
        self._save()

    async def _show(self) -> None:
        ledger, prs = self.ledger, {n for plan in self._found.plans for n in plan.prs.values()}
        for notice in ledger.notices:
            if notice.ended_at or (notice.comment and not notice.ending):
                continue
            text = notice_text(notice, on_its_pr=notice.about.number in prs)
            if written := await self._write(notice, notice.about.number, notice.key, text):
                notice.comment, notice.author = written.id, written.author
                notice.about.evidence = ""
                if written.at < ledger.began and not notice.ending:
                    ledger.began = ledger.since = written.at  # this machine's clock is ahead
            if notice.ending and (written or notice.refusals >= _MAX_REFUSALS):
                notice.ended_at = time.time()
            self._save()

    async def _read(self) -> None:
        ledger = self.ledger
        comments = await self._tracker.comments_since(ledger.since)
        for comment in comments:
            if comment.id in ledger.read or comment.at < ledger.began:
                continue
            if command := command_in(comment, ledger.notices, self._found.plans):
                if await self._tracker.can_write(comment.author):
                    ledger.commands.append(command)
                ledger.read.append(comment.id)  # an outsider's too, or each poll would ask again
            elif plan := plan_remarked_on(comment, self._found.plans):
                await self._remind(comment, RunRef(self._home, plan.run))
                ledger.read.append(comment.id)
        latest = max((each.edited_at or each.at for each in comments), default=0)
        ledger.since = max(ledger.since, latest - _OVERLAP)
        self._save()

    async def _remind(self, comment: Comment, run: RunRef) -> None:
        """Once for each person and plan, so that a discussion is left in peace."""
        who = f"{run.name} {comment.author}"
        if who in self.ledger.reminded or not await self._tracker.can_write(comment.author):
            return
        plan = read_plan_of(run).plan
        if not (plan and is_in_todo(comment, plan.todo_text)):
            self.ledger.reminded.append(who)
            self.ledger.commands.append(reminder(comment))

    async def _act(self, command: Command) -> None:
        ledger, about = self.ledger, command.about
        if about and command.comment not in ledger.replies:
            ledger.replies.append(command.comment)  # before the run can go on, and read it
        self.is_acting = True
        try:
            outcome = await carry_out(command, self._project, self._save)
        finally:
            self.is_acting = False
        command.outcome = outcome and self._public(outcome)
        if outcome and is_refusal(outcome):
            if about:
                ledger.replies.remove(command.comment)
        elif outcome:
            self._end_notices(command)
        self._take_stock()

    def _end_notices(self, command: Command) -> None:
        """Even if the PR has blocked again already, in the same words."""
        for notice in self.ledger.notices:
            if command.about:
                said = verdict(notice.about, command.verb == "approve")
            else:
                said = "Retried" if command.verb == "retry" else "Skipped"
            if answers(command, notice.about) and not notice.ending:
                notice.ending = f"{said} by [{command.author}]({command.url})."

    async def _acknowledge(self, command: Command) -> None:
        if command.confirmation:
            Inbox(self._home).close(command.confirmation.id)
        key, text = f"command:{command.comment}", acknowledgement(command)
        written = await self._write(command, command.number, key, text)
        if written or command.refusals >= _MAX_REFUSALS:
            self.ledger.commands.remove(command)
        self._save()

    async def _write(
        self, record: Notice | Command, number: int, key: str, text: str
    ) -> Comment | None:
        """A comment that the forge refuses must not hold up the others."""
        try:
            if record.refusals < _MAX_REFUSALS:
                return await self._tracker.comment(number, key, text)
        except Halt as halt:
            if halt.stop.kind == "wait":
                raise
            record.refusals += 1
            self._report(halt)
        return None

    def _public(self, text: str) -> str:
        home = self._home
        folders = {home.worktrees: "…", home.folder: "…", home.checkout: ".", Path.home(): "~"}
        text = self._project.secrets.mask(text)
        for folder in sorted(folders, key=lambda each: -len(each.parts)):
            if folder.name:
                path = rf"(?<![\w.-]){re.escape(str(folder))}(?![\w-])"
                text = re.sub(path, folders[folder], text)
        return text

    def _save(self) -> None:
        """Only a change, since each write wakes the daemon."""
        if self.ledger != self._stored:
            write_ledger(self._home, self.ledger)
            self._stored = self.ledger.model_copy(deep=True)
