"""The scripted model's moves, and what the makers' APIs share in spelling them.

The shapes of the errors follow public reports; none was recorded from a live service.
"""

import json
import uuid
from dataclasses import dataclass

TOKENS_IN, TOKENS_OUT = 1000, 100  # of every reply
JSON = {"content-type": "application/json"}
STREAM = {"content-type": "text/event-stream"}


@dataclass
class Shell:
    command: str


@dataclass
class Tool:
    """A call of any tool, by the name that the CLI gives it."""

    name: str
    arguments: dict


@dataclass
class Say:
    text: str


@dataclass
class Answer:
    """Through the CLI's structured output where it asks for that, else as the last message."""

    value: dict


@dataclass
class Limit:
    until: float  # whole seconds since the epoch, as the providers give it


class Refuse:
    """The login is not valid."""


class NoCredit:
    pass


@dataclass
class ExtraUsage:
    """A move made on paid extra usage, with the subscription used up until that time."""

    move: object
    until: float


@dataclass
class Failure:
    status: int
    message: str = "scripted failure"


@dataclass
class Raw:
    """A response just as given."""

    status: int
    headers: dict
    text: str


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def text_of(move):
    return json.dumps(move.value) if isinstance(move, Answer) else move.text


def event_stream(*events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def error_reply(status, headers=None, /, **error):
    return status, JSON | (headers or {}), json.dumps({"type": "error", "error": error})
