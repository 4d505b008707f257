"""What the plan and playbook wizards share: the ways to end with nothing written."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from autopilot.cli.terminal import Aborted, ExitStatus, say_stderr
from autopilot.core.stops import Halt

_NOTHING_WRITTEN = "Nothing was written."


def cancelled() -> Aborted:
    return Aborted(ExitStatus.OK, "", f"Cancelled. {_NOTHING_WRITTEN}")


def needs_person(fix: str) -> Aborted:
    return Aborted(ExitStatus.NEEDS_PERSON, "", f"{_NOTHING_WRITTEN} {fix}")


@contextmanager
def abortable() -> Iterator[None]:
    """Raises Aborted if the agent fails or the user interrupts.

    No later run adopts a wizard's agent, so SIGTERM and SIGHUP must stop it, as Ctrl-C does.
    """
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except Halt as halt:
        say_stderr(f"error: {halt}", _NOTHING_WRITTEN)
        blocked = halt.stop.kind == "blocked"
        raise Aborted(ExitStatus.BLOCKED if blocked else ExitStatus.NEEDS_PERSON) from None
    except (KeyboardInterrupt, EOFError):
        raise Aborted(ExitStatus.INTERRUPTED, "", f"Interrupted. {_NOTHING_WRITTEN}") from None
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
