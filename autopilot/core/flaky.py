"""Which failed commands get a second run, and how a pass at that run is recorded."""

from collections.abc import Iterable

from autopilot.core.criteria import VERIFY, Criterion, Expect, FailedRun, Verdict
from autopilot.core.limits import key_line
from autopilot.core.outcomes import Flaky
from autopilot.core.state import NodeState
from autopilot.core.text import printable, tail

VERIFY_QUICK = "verify_quick"  # the id of the criterion for that setting

_MAX_KEPT = 3
_MAX_OUTPUT = 4000


def worth_a_second_run(criterion: Criterion, failed: Verdict, *suites: str | None) -> bool:
    """A PR's own commands test its new work, where a failure by chance is a fault of that work.

    One that only repeats one of the repository's `suites` is that suite. And after a failed
    `setup`, none has run yet.
    """
    return failed.setup_failed or any(_repeats(criterion, suite) for suite in suites)


def _repeats(criterion: Criterion, suite: str | None) -> bool:
    return criterion.command.strip() == (suite or "").strip() and criterion.expect == Expect()


def failed_run(criterion: Criterion, failed: Verdict, verify: str | None) -> FailedRun:
    output = tail(printable(failed.output).strip(), _MAX_OUTPUT)
    if failed.setup_failed:
        return FailedRun(what="setup", reason="the command was not run", output=output)
    what = VERIFY if _repeats(criterion, verify) else criterion.id
    return FailedRun(what=what, reason=failed.reason, output=output)


def flaky_passes(verdicts: Iterable[Verdict], where: str = "") -> list[Flaky]:
    runs = (verdict.first_failure for verdict in verdicts)
    return [Flaky(run.model_copy(update={"where": where})) for run in runs if run]


def remember(record: NodeState, run: FailedRun) -> None:
    """The output is for the reviewer, and the flag for the report."""
    if run not in record.failed_once:
        record.failed_once = [*record.failed_once, run][-_MAX_KEPT:]
    if not any(flag.startswith(str(run)) for flag in record.flags):
        said = key_line(run.output)
        record.flags.append(f"{run}. It printed: {said}" if said else str(run))
