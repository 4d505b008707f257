"""The stage that a job is for: its command or its agent."""

from dataclasses import replace

from autopilot.jobs.agent_protocol import AgentCommand, Harness, Transcript
from autopilot.jobs.environment import Site
from autopilot.jobs.job import AgentCall, AgentReport, Job, JobResult, OnProgress, Progress
from autopilot.jobs.masking import Masking
from autopilot.jobs.output import Lines, command_stdout, end_of, last_line
from autopilot.jobs.supervisor_client import StageResult, Stages, StageSpec

WORK = "work"


class Work:
    def __init__(
        self, job: Job, stages: Stages, harness: Harness, masking: Masking, tell: OnProgress
    ) -> None:
        self._job = job
        self._stages = stages
        self._harness = harness
        self._masking = masking
        self._tell = tell
        self._folder = stages.folder / "agent"  # all that the harness and its agent may write to
        self._lines = Lines(stages.file(WORK, "stdout"))
        self._transcript: Transcript | None = None
        self._unreadable: Exception | None = None
        self._told = Progress()

    async def run(self, site: Site) -> StageResult:
        """Raises Unstartable."""
        job, work = self._job, self._job.work
        if isinstance(work, AgentCall):
            self._folder.mkdir(exist_ok=True)
            launch = self._harness.launch(work, site.path, self._folder)
            launch = replace(launch, writable=(*launch.writable, self._folder))
        else:
            launch = AgentCommand(work.argv, work.stdin, work.env)
        agent = work.kind == "agent"
        start = StageSpec(site.fitted(launch), site.path, job.timeout, job.idle_timeout, agent)
        return await self._stages.run(WORK, start)

    def look(self) -> None:
        """Passes on what is new, and stops an agent that is retrying in vain."""
        if self._unreadable:
            return
        try:
            transcript = self._read()
        except Exception as error:
            self._unreadable = error
            return
        if not transcript or self._stages.ended(WORK):
            self._pass_on(Progress(last_line(self._stages.log)))
        elif transcript.hopeless:
            self._stages.cut_short(WORK)

    def result(self, ended: StageResult) -> JobResult:
        result = JobResult(ending=ended.ending, exit_code=ended.exit_code)
        if ended.ending == "unstartable":
            return result
        result.stderr = end_of(self._stages.file(WORK, "stderr"))
        if report := self._report(ended.exit_code, result.stderr):
            result.report = AgentReport.model_validate(self._masking.mask(report.model_dump()))
        elif self._job.work.kind == "command":
            result.stdout = command_stdout(self._stages.file(WORK, "stdout"))
            self._pass_on(Progress(last_line(self._stages.log)))
        return result

    def _report(self, exit_code: int | None, stderr: str) -> AgentReport | None:
        try:
            if self._unreadable:
                raise self._unreadable
            transcript = self._read(ended=True)
            return transcript.report(exit_code, stderr) if transcript else None
        except Exception as error:
            # Every later run would fail on the same output, and the edits would never be saved.
            return AgentReport(outcome="crashed", detail=f"Its output cannot be read: {error!r}")

    def _read(self, *, ended: bool = False) -> Transcript | None:
        """The transcript of an agent that has started, brought up to date."""
        call = self._job.work
        if not (isinstance(call, AgentCall) and self._stages.started(WORK)):
            return None
        self._transcript = self._transcript or self._harness.transcript(call, self._folder)
        for line in self._lines.new(ended=ended):
            if progress := self._transcript.feed(line):
                self._pass_on(progress)
        return self._transcript

    def _pass_on(self, progress: Progress) -> None:
        if progress != self._told and progress != Progress():
            self._told = progress
            self._tell(replace(progress, activity=self._masking.mask(progress.activity)))
