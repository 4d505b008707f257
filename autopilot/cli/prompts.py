"""Questions in a terminal."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

from autopilot.cli.terminal import say

with suppress(ImportError):
    import readline  # noqa: F401  (gives input() its arrow keys, and lines of any length)

_ANSWER_COLUMNS = 12  # kept free after a prompt


def ask(question: str, check: Callable[[str], str | None] = lambda _: None) -> str:
    """Asks again while `check` returns an error for the answer."""
    while error := check(typed := input(f"{question}: ").strip()):
        say(f"  {error}")
    return typed


def required(question: str) -> str:
    return ask(question, lambda typed: None if typed else "This is required.")


def pick(question: str, choices: Sequence[str], default: str | None = None) -> str:
    """Without a default, Enter alone chooses nothing: it may have been typed ahead."""

    def choice_for(typed: str) -> str | None:
        word = typed.lower() or default
        matching = [choice for choice in choices if word and choice.startswith(word)]
        return word if word in choices else matching[0] if len(matching) == 1 else None

    def marked(choice: str) -> str:
        length = next(n for n in range(1, len(choice) + 1) if choice_for(choice[:n]) == choice)
        return f"[{choice[:length]}]{choice[length:]}"

    prompt = f"{question} {', '.join(map(marked, choices))}"
    prompt += f" (Enter: {default})" if default else ""
    if len(prompt) > shutil.get_terminal_size().columns - _ANSWER_COLUMNS:  # readline would cut it
        say(prompt)
        prompt = "    Which"
    while not (chosen := choice_for(ask(prompt))):
        say("  Choose one of those.")
    return chosen
