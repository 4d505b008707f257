"""What must be true of a change, and how verdicts on it add up."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Literal

from autopilot.core.base import Stored, Strict

CriterionType = Literal["programmatic", "model_judge", "advisor_judge", "human"]
Signal = Literal["advance", "iterate", "pending"]

# The ids of the criteria that autopilot adds.
VERIFY = "verify"  # for the `verify` setting
TESTS_KEPT = "tests-kept"  # for undeclared edits to tests


class Expect(Strict):
    """What a command must do to pass."""

    exit_codes: tuple[int, ...] | None = (0,)  # None: any
    contains: str | None = None
    equals: str | None = None  # both sides trimmed
    silent: bool = False  # nothing on stdout or stderr

    def unmet(self, exit_code: int, stdout: str, stderr: str) -> str | None:
        """What the command failed with, like "exit status 1". None if it passed."""
        if self.exit_codes is not None and exit_code not in self.exit_codes:
            codes = " or ".join(map(str, self.exit_codes))
            expected = f", expected {'it to run and fail' if self == FAILS else codes}"
            return f"exit status {exit_code}{'' if self.exit_codes == (0,) else expected}"
        if self.contains is not None and self.contains not in stdout:
            return f"output that does not contain {self.contains!r}"
        if self.equals is not None and stdout.strip() != self.equals.strip():
            return f"output other than {self.equals!r}"
        if self.silent and (stdout + stderr).strip():
            return "output, where it must print nothing"
        return None


# A search exits 1 when it finds nothing, and 2 when it could not search.
PRINTS_NOTHING = Expect(exit_codes=(0, 1), silent=True)
# 126 and 127 are the shell's, for a program that it could not start.
FAILS = Expect(exit_codes=(*range(1, 126), *range(128, 256)))

# `head` stops reading early, which kills the writer before its exit status says anything.
PATIENT_HEAD = 'head() { command head "$@" && cat >/dev/null; }; '


class Criterion(Strict):
    """One claim, whether it came from a spec's bullet, a `verification` list or a playbook."""

    id: str
    type: CriterionType
    text: str
    argv: tuple[str, ...] = ()
    expect: Expect = Expect()
    timeout: float | None = None  # None: limits.job_timeout
    rubric: str = ""  # for a judge: the text that `rubric_ref` names
    judged: bool = False  # its text claims more than its command shows, so a judge rules too
    not_run: str = ""  # why a command that its text gives cannot be run, and the fix

    @property
    def command(self) -> str:
        """The command line as a person would type it."""
        line = self.argv[-1] if self.argv else ""
        typed = self.argv in (shell(line), pipeline(line))
        return line.replace(PATIENT_HEAD, "") if typed else shlex.join(self.argv)

    @property
    def name(self) -> str:
        """Its id, unless that was made up here and so means nothing to a reader, like `c2`."""
        return "" if re.fullmatch(rf"c\d+|{TESTS_KEPT}", self.id) else self.id

    @property
    def is_for_judge(self) -> bool:
        return self.judged or self.type == "model_judge"

    @property
    def not_run_warning(self) -> str:
        return f"{self.id} has a test command that is judged, not run: {self.not_run}"

    def without_judge(self) -> "Criterion":
        return self.model_copy(update={"judged": False}) if self.judged else self


def shell(command: str) -> tuple[str, ...]:
    """The argv of a command line. bash, because people write braces and `[[` in them."""
    return ("bash", "-c", command)


def pipeline(command: str) -> tuple[str, ...]:
    """Like `shell`, but a failure anywhere in a pipe is the command's failure."""
    return ("bash", "-o", "pipefail", "-c", command)


def digest(criteria: Iterable[Criterion]) -> str:
    text = "".join(criterion.model_dump_json(exclude_defaults=True) for criterion in criteria)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class FailedRun(Stored):
    """A run that failed by chance: the next one, on the same tree, passed."""

    what: str  # "verify" or "setup"
    reason: str
    output: str = ""
    where: str = ""  # like "in the merge queue"; empty for the work as it stands

    def __str__(self) -> str:
        flaky = f"`{self.what}` is flaky {self.where}".rstrip()
        return f"{flaky}: it failed once ({self.reason}), then passed on the same files"


class Verdict(Stored):
    id: str
    passed: bool
    reason: str = ""
    output: str = ""  # the end of a command's output; a record keeps only that of a failure
    setup_failed: bool = False  # the `setup` command failed, so this one never ran
    exit_code: int | None = None  # None: no command ended, or only its pass was remembered
    by_judge: bool = False  # its command passed, and this is the ruling on the rest
    first_failure: FailedRun | None = None  # it passed only at its second run
    ruled_on: str | None = None  # the digest of the criterion, if it was the reviewer who ruled


def passed_in_review(criteria: Sequence[Criterion], verdicts: Iterable[Verdict]) -> list[Verdict]:
    """Only those on the criteria as they are worded now."""
    digests = {digest([criterion]) for criterion in criteria}
    return [verdict for verdict in verdicts if verdict.passed and verdict.ruled_on in digests]


def left_after(criteria: Sequence[Criterion], rulings: Iterable[Verdict]) -> list[Criterion]:
    """What these rulings leave to decide. A command must pass whatever was ruled."""
    ruled = {ruling.id for ruling in rulings}
    left = [each for each in criteria if each.id not in ruled or each.type == "programmatic"]
    return [each.without_judge() if each.id in ruled else each for each in left]


def combine(criteria: Sequence[Criterion], verdicts: Iterable[Verdict]) -> Signal:
    """A failure needs no further opinion, so it outranks a verdict that is still missing."""
    wanted = {criterion.id for criterion in criteria}
    given = [verdict for verdict in verdicts if verdict.id in wanted]
    if not all(verdict.passed for verdict in given):
        return "iterate"
    return "advance" if {verdict.id for verdict in given} == wanted else "pending"
