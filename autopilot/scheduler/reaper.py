"""Deals with launches whose process has ended, and with what people said about failing ones."""

from collections.abc import Callable
from datetime import UTC, datetime

from autopilot.scheduler import failure_notices
from autopilot.scheduler.launch import log_file, trim
from autopilot.scheduler.launches import Launch, LaunchRecord
from autopilot.scheduler.repo_snapshot import FoundRun, RepoSnapshot
from autopilot.scheduler.restart_policy import closed, needs_a_person
from autopilot.scheduler.schedules import Schedule, save_schedule, schedule_file

_NEEDS_PERSON = 3
_SPENT_KEPT = 30 * 86400  # seconds for which a schedule is shown after its one time


class Reaper:
    """Each step may be repeated, and the launch's own record is written last."""

    def __init__(
        self, survey: RepoSnapshot, schedules: dict[str, Schedule], say: Callable[[str], None]
    ) -> None:
        self._survey, self._schedules, self._say = survey, schedules, say

    def settle(self, now: float) -> None:
        survey = self._survey
        for slot, launch in list(survey.launches.items()):
            if slot in survey.alive:
                trim(log_file(slot.home, launch.command))
            elif launch.ended_at is None:
                self._close(slot, launch, now)
            else:
                self._take_answer(slot, launch)
        self._tidy(now)

    def _close(self, slot: LaunchRecord, launch: Launch, now: float) -> None:
        status, ended_at = slot.exit() or (None, now)
        run = self._run_begun(slot, launch)
        # Every run writes run.json before it does anything. Without that, nothing has happened,
        # unless this was a folder of todos, which ends well or with a question.
        asking = status == _NEEDS_PERSON and self._survey.asks(slot.home.run(launch.target).name)
        begun = run is not None or status == 0 or asking
        died = run is not None and run.spec.ending == "unfinished" and not run.running
        launch = closed(launch, status, ended_at, failed=died or not begun)
        outcome = run.spec.ending if run else "parked" if asking else "done"
        if launch.failures:
            outcome_text = failure_notices.how_it_failed(launch)
            self._say(f"{launch.target} {outcome_text}. See {log_file(slot.home, launch.command)}")
        elif outcome != "parked" or not launch.looks:
            self._say(f"{launch.target} is {outcome}")

        schedule = self._schedules.get(launch.schedule or "")
        if schedule and begun:
            self._save(schedule.ended(outcome))
        elif schedule and launch.due:
            excuse = f"did not start: it {failure_notices.how_it_failed(launch)}"
            self._save(schedule.owing(launch.due, excuse))
        if run and run.slot != slot:  # the schedule has done its part; the run's slot takes over
            self._conclude(run.slot, launch.model_copy(update={"schedule": None, "due": None}))
            launch = launch.model_copy(update={"failures": 0})
        self._conclude(slot, launch)

    def _run_begun(self, slot: LaunchRecord, launch: Launch) -> FoundRun | None:
        runs = [
            run
            for run in self._survey.runs
            if run.written_at >= launch.started_at
            and (run.spec.is_of(launch.target) if launch.schedule else run.slot == slot)
        ]
        return max(runs, key=lambda run: run.written_at, default=None)

    def _conclude(self, slot: LaunchRecord, launch: Launch) -> None:
        if needs_a_person(launch):
            failure_notices.report(slot, launch)
        else:
            failure_notices.withdraw(slot)
        self._survey.record(slot, launch)

    def _take_answer(self, slot: LaunchRecord, launch: Launch) -> None:
        notice = self._survey.items.get(failure_notices.notice_id(slot))
        if notice and notice.reply:
            approved = notice.reply.approved
            schedule = self._schedules.get(launch.schedule or "")
            if schedule and launch.due and not approved:
                self._save(schedule.started(launch.due, datetime.now(UTC)).ended("rejected"))
            # The first failure is the one that is tried again at once.
            changes = {"failures": 1 if approved else 0, "given_up": not approved}
            self._survey.record(slot, launch.model_copy(update=changes))
            failure_notices.withdraw(slot)

    def _tidy(self, now: float) -> None:
        """Keeps each schedule's outcome true, and forgets what nothing refers to any more."""
        survey = self._survey
        runs = {run.slot: run for run in survey.runs}
        for slot, launch in list(survey.launches.items()):
            if launch.ended_at is None:
                continue
            if launch.schedule:
                outlived = not schedule_file(launch.schedule).exists()
            else:  # somebody has run, steered or cleaned it since
                outlived = slot not in runs or runs[slot].written_at > launch.ended_at
            if outlived:
                failure_notices.withdraw(slot)
                slot.forget()
                del survey.launches[slot]
        for schedule in list(self._schedules.values()):
            if schedule.home == survey.home:
                self._follow(schedule, now)

    def _follow(self, schedule: Schedule, now: float) -> None:
        survey, last = self._survey, schedule.last_run
        if last is None or LaunchRecord.of_schedule(survey.home, schedule.id) in survey.alive:
            return
        if schedule.next_run is None and now - last.started.timestamp() > _SPENT_KEPT:
            schedule_file(schedule.id).unlink(missing_ok=True)
            del self._schedules[schedule.id]
        # It may have been resumed since. "running" is left behind by a damaged launch record.
        elif last.outcome in ("unfinished", "parked", "blocked", "running"):
            runs = [run for run in survey.runs if run.spec.is_of(schedule.target)]
            latest = max(runs, key=lambda run: run.written_at, default=None)
            if latest and latest.spec.ending != last.outcome:
                self._save(schedule.ended(latest.spec.ending))

    def _save(self, schedule: Schedule) -> None:
        save_schedule(schedule)
        self._schedules[schedule.id] = schedule
