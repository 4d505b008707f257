"""Questions in a terminal."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

from autopilot.cli.terminal import say

with suppress(ImportError):
    import readline  # noqa: F401  (gives input() its arrow keys, and lines of any length)

_ROOM_TO_TYPE = 12


def ask(question: str, fault: Callable[[str], str | None] = lambda _: None) -> str:
    """Until `fault` finds none in the answer."""
    while complaint := fault(typed := input(f"{question}: ").strip()):
        say(f"  {complaint}")
    return typed


def required(question: str) -> str:
    return ask(question, lambda typed: None if typed else "This is required.")


def pick(question: str, choices: Sequence[str], default: str | None = None) -> str:
    """Without a default, Enter alone chooses nothing: it may have been typed ahead."""

    def meant(typed: str) -> str | None:
        word = typed.lower() or default
        begun = [choice for choice in choices if word and choice.startswith(word)]
        return word if word in choices else begun[0] if len(begun) == 1 else None

    def marked(choice: str) -> str:
        enough = next(n for n in range(1, len(choice) + 1) if meant(choice[:n]) == choice)
        return f"[{choice[:enough]}]{choice[enough:]}"

    prompt = f"{question} {', '.join(map(marked, choices))}"
    prompt += f" (Enter: {default})" if default else ""
    if len(prompt) > shutil.get_terminal_size().columns - _ROOM_TO_TYPE:  # readline would cut it
        say(prompt)
        prompt = "    Which"
    while not (chosen := meant(ask(prompt))):
        say("  Choose one of those.")
    return chosen
