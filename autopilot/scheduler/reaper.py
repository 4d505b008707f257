"""Records how each launch ended, and asks a person about those that keep failing."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from autopilot.core.text import printable, tail
from autopilot.runs.inbox import Inbox, InboxItem, item_id
from autopilot.scheduler.launch import Launch, LaunchRecord, log_file, start_detached, trim_log
from autopilot.scheduler.repo_snapshot import FoundRun, RepoSnapshot
from autopilot.scheduler.restart_policy import BAD_INPUT, closed, needs_a_person
from autopilot.scheduler.schedules import FORGE_IS_DOWN, Schedule, save_schedule, schedule_file

_NEEDS_PERSON = 3  # the exit status
_FORGE_DOWN = "waiting for the forge"
_ONE_OFF_KEPT = 30 * 86400  # seconds for which a one-off schedule is shown after it has run
_EVIDENCE = 1500  # characters from the end of the log


class Reaper:
    """Each step may be repeated, and the launch's own record is written last."""

    def __init__(
        self, repo: RepoSnapshot, schedules: dict[str, Schedule], say: Callable[[str], None]
    ) -> None:
        self._repo, self._schedules, self._say = repo, schedules, say
        self._inbox = Inbox(repo.home)

    def reap(self, now: float) -> None:
        repo = self._repo
        for record, launch in list(repo.launches.items()):
            if record in repo.alive:
                trim_log(log_file(repo.home, launch.command))
            elif launch.ended_at is None:
                self._close(record, launch, now)
            else:
                self._take_answer(record, launch)
        self._delete_stale_records()
        for schedule in list(self._schedules.values()):
            if schedule.home == repo.home:
                self._update_schedule(schedule, now)

    def _close(self, record: LaunchRecord, launch: Launch, now: float) -> None:
        status, ended_at = record.exit() or (None, now)
        if forge_down := status == FORGE_IS_DOWN:  # a wait, which neither we nor `tick` count
            status = 0
        run = self._run_begun(record, launch)
        # Every run writes run.json before it does anything. Without that, nothing has happened,
        # unless this planned todos or issues, which ends with status 0 or with a question.
        questions = self._repo.questions(record.home.run(launch.target).name)
        asking = status == _NEEDS_PERSON and bool(questions)
        begun = run is not None or status == 0 or asking
        died = run is not None and run.spec.ending == "unfinished" and not run.running
        launch = closed(launch, status, ended_at, failed=died or not begun)
        ending = run.spec.ending if run else "parked" if asking else "done"
        outcome = _FORGE_DOWN if forge_down else ending
        schedule = self._schedules.get(launch.schedule or "")
        if launch.failures:
            log = log_file(record.home, launch.command)
            self._say(f"{launch.target} {_how_it_failed(launch)}. See {log}")
        elif _is_news(outcome, launch, schedule):
            self._say(f"{launch.target} is {outcome}")

        if schedule and begun:
            self._save(schedule.ended(outcome))
        elif schedule and launch.due:
            self._save(
                schedule.due_again(launch.due, f"did not start: it {_how_it_failed(launch)}")
            )
        if run and run.record != record:  # from here on it is restarted like any other run
            self._record_end(run.record, launch.model_copy(update={"schedule": None, "due": None}))
            launch = launch.model_copy(update={"failures": 0})
        self._record_end(record, launch)

    def _run_begun(self, record: LaunchRecord, launch: Launch) -> FoundRun | None:
        if launch.schedule:
            run = self._repo.latest_run(launch.target)
        else:
            run = next((run for run in self._repo.runs if run.record == record), None)
        return run if run and run.written_at >= launch.started_at else None

    def _record_end(self, record: LaunchRecord, launch: Launch) -> None:
        if not needs_a_person(launch):
            self._inbox.close(_notice_id(record))
        elif not self._inbox.get(_notice_id(record)):
            self._inbox.ask(_notice(record, launch))
            # Apprise and the settings are too heavy for a process that never ends.
            start_detached(record.home, ["schedule", "tell", _notice_id(record)])
        self._repo.save(record, launch)

    def _take_answer(self, record: LaunchRecord, launch: Launch) -> None:
        notice = self._repo.items.get(_notice_id(record))
        if notice and notice.reply:
            approved = notice.reply.approved
            schedule = self._schedules.get(launch.schedule or "")
            if schedule and launch.due and not approved:
                self._save(schedule.started(launch.due, datetime.now(UTC)).ended("rejected"))
            # The first failure is the one that is tried again at once.
            changes = {"failures": 1 if approved else 0, "given_up": not approved}
            self._repo.save(record, launch.model_copy(update=changes))
            self._inbox.close(notice.id)

    def _delete_stale_records(self) -> None:
        runs = {run.record: run for run in self._repo.runs}
        for record, launch in list(self._repo.launches.items()):
            if launch.ended_at is None:
                continue
            if launch.schedule:
                stale = not schedule_file(launch.schedule).exists()
            else:  # somebody has run, changed or cleaned it since
                stale = record not in runs or runs[record].written_at > launch.ended_at
            if stale:
                self._inbox.close(_notice_id(record))
                record.delete()
                del self._repo.launches[record]

    def _update_schedule(self, schedule: Schedule, now: float) -> None:
        repo, last = self._repo, schedule.last_run
        if last is None or LaunchRecord.of_schedule(repo.home, schedule.id) in repo.alive:
            return
        if schedule.next_run is None and now - last.started.timestamp() > _ONE_OFF_KEPT:
            schedule_file(schedule.id).unlink(missing_ok=True)
            del self._schedules[schedule.id]
        # It may have been resumed since. "running" is left behind by a damaged launch record.
        elif last.outcome in ("unfinished", "parked", "blocked", "running"):
            latest = repo.latest_run(schedule.target)
            if latest and latest.spec.ending != last.outcome:
                self._save(schedule.ended(latest.spec.ending))

    def _save(self, schedule: Schedule) -> None:
        save_schedule(schedule)
        self._schedules[schedule.id] = schedule


def _is_news(outcome: str, launch: Launch, schedule: Schedule | None) -> bool:
    if schedule and schedule.watches:
        return outcome != "done" and outcome != (schedule.last_run and schedule.last_run.outcome)
    return outcome != "parked" or not launch.polls


def _notice_id(record: LaunchRecord) -> str:
    return item_id("keeps failing", record.name)


def _notice(record: LaunchRecord, launch: Launch) -> InboxItem:
    log, evidence = log_file(record.home, launch.command), ""
    with suppress(FileNotFoundError):
        evidence = tail(printable(log.read_text("utf-8", errors="replace")).strip(), _EVIDENCE)
    return InboxItem(
        id=_notice_id(record),
        kind="notice",
        target=launch.target,
        question=f"Its unattended run cannot go on: it {_how_it_failed(launch)}. "
        f"It is retried at growing intervals. Its output is in {log}",
        evidence=evidence,
    )


def _how_it_failed(launch: Launch) -> str:
    status = launch.status
    if status is None or status > 128:
        return "was killed"
    return "was refused as bad input" if status == BAD_INPUT else f"exited with {status}"
