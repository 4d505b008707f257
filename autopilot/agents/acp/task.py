"""What the adapter asks of the client."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Task:
    prompt: str
    cwd: str
    model: str | None
    resume: str | None  # a session's id
    web_access: bool
    pulse: float  # seconds between the events which show that the agent is not idle
    stop_file: str  # once it exists, the turn is cancelled
