"""Puts a run's values into a task. Each is substituted once, and stays text."""

import re
from collections.abc import Mapping

from autopilot.core.criteria import Criterion, Expect, shell
from autopilot.playbooks.model import CREATE_PR, REFERENCE, Task, TaskCheck
from autopilot.playbooks.shell_values import could_execute, with_variables

SUCCESS = "success"  # the id of the criterion of a task that has no checks

_FILE_NAME = re.compile(r"[^\s]*[./][^\s]*[^\s.]")


class RenderedTask:
    """One task, as it reads with these variables."""

    def __init__(self, task: Task, variables: Mapping[str, str]) -> None:
        self._task = task
        self._values = {"variables": dict(variables), "input": {}}
        named = task.input if isinstance(task.input, dict) else {}
        self._values["input"] = {key: self.text(value) for key, value in named.items()}
        self.prompt, self.success = self.text(task.prompt), self.text(task.success).strip()
        self.output = self.text(task.output).strip()
        self.inputs = [self.text(line) for line in task.inputs]

    def text(self, template: str) -> str:
        return REFERENCE.sub(lambda found: self._values[found[1]][found[2]], template)

    @property
    def checked_files(self) -> list[str]:
        return [self.text(check.path) for check in self._task.checks if check.path]

    @property
    def files(self) -> list[str]:
        """What it is expected to write. `output` may also be prose, like "a green build"."""
        named = [self.output] if _FILE_NAME.fullmatch(self.output) else []
        return list(dict.fromkeys([*named, *self.checked_files]))

    @property
    def executable_values(self) -> list[str]:
        """The references whose values one of its commands could run as code."""
        return [
            found[0]
            for check in self._task.checks
            for found in REFERENCE.finditer(check.run)
            if could_execute(check.run, self.text(found[0]))
        ]

    @property
    def criteria(self) -> list[Criterion]:
        checks = [self._criterion(f"c{n}", c) for n, c in enumerate(self._task.checks, 1)]
        if self._task.run_by == CREATE_PR:  # its gates and its merge say more than a judge could
            return checks
        return checks or [Criterion(id=SUCCESS, type="model_judge", text=self.success)]

    def _criterion(self, id: str, check: TaskCheck) -> Criterion:
        path, pattern, expect = self.text(check.path), self.text(check.pattern), Expect()
        match check.type:
            case "human":
                return Criterion(id=id, type="human", text=self.text(check.prompt))
            case "agent_confirms":
                return Criterion(id=id, type="model_judge", text=self.text(check.description))
            case "file_exists":
                text = f"{path} exists and is not empty"
                argv: tuple[str, ...] = ("test", "-s", path)
            case "file_contains":
                text = f"{path} contains {pattern!r}"
                # Not grep, which reads a pattern of several lines as alternatives.
                search = shell('[[ $(cat -- "$FILE"; echo .) == *"$TEXT"*. ]]')
                argv = ("env", f"FILE={path}", f"TEXT={pattern}", *search)
            case "command":
                wanted = self.text(check.expect_output) or None
                expect = Expect(exit_codes=(check.expect_exit,), contains=wanted)
                text = f"`{self.text(check.run).strip()}` exits {check.expect_exit}"
                text += f" and prints {wanted!r}" if wanted else ""
                argv = self._command(check.run)
        return Criterion(id=id, type="programmatic", text=text, argv=argv, expect=expect)

    def _command(self, line: str) -> tuple[str, ...]:
        script, references = with_variables(line)
        settings = [f"{name}={self.text(reference)}" for name, reference in references.items()]
        return ("env", *settings, *shell(script)) if settings else shell(script)
