"""How a conversation ends with nothing written, for plans and playbooks alike."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from autopilot.cli.terminal import ExitStatus, say, say_stderr
from autopilot.core.stops import Halt

NOTHING_WRITTEN = "Nothing was written."


class Aborted(Exception):
    """Ends the conversation, with its last words."""

    def __init__(self, status: ExitStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


EARLY_ENDS = (Aborted, Halt, KeyboardInterrupt, EOFError)


def give_up(cause: BaseException) -> ExitStatus:
    """Tells the user of one of the `EARLY_ENDS`."""
    if isinstance(cause, Aborted):
        say("", str(cause))
        return cause.status
    if isinstance(cause, Halt):
        say_stderr(f"error: {cause}", NOTHING_WRITTEN)
        return ExitStatus.BLOCKED if cause.stop.kind == "blocked" else ExitStatus.NEEDS_PERSON
    say("", f"Interrupted. {NOTHING_WRITTEN}")
    return ExitStatus.INTERRUPTED


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """No later run adopts a planner, so any way of ending us must stop it, as Ctrl-C does."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
