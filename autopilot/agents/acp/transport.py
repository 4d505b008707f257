"""Carries the protocol's messages over an agent's stdin and stdout."""

import asyncio
import sys

from acp.task import MessageSender

from autopilot.agents.json_extract import Json, json_object
from autopilot.core.text import one_line

LONGEST_LINE = 64_000_000
_LONGEST_BANNER = 1000  # lines


class Transport:
    """The SDK's own answers a banner with a parse error and forgets it. This one logs it."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._sender = reader, MessageSender(writer)
        self._banner_lines = 0
        self.spoke = False  # it has sent a message of the protocol
        self.first_words = ""  # the first line that was none
        self.fault = ""  # why we stopped reading, if not for the end of its output

    async def send(self, message: Json) -> None:
        await self._sender.send(message)

    async def receive(self) -> Json | None:
        while line := await self._line():
            # A prompt or an escape sequence may come before a message, with no line break.
            message = json_object(line[max(line.find(b"{"), 0) :])
            if message and "jsonrpc" in message:
                self.spoke = True
                return message
            text = line.decode(errors="replace").rstrip()
            print(text[:10_000], file=sys.stderr, flush=True)
            self.first_words = self.first_words or one_line(text[:1000], 80)
            self._banner_lines += not self.spoke
        return None

    async def close(self) -> None:
        await self._sender.close()

    async def _line(self) -> bytes:
        if self._banner_lines >= _LONGEST_BANNER:
            self.fault = "it keeps printing text"
            return b""
        try:
            return await self._reader.readline()
        except ValueError:
            self.fault = f"it sent a line of over {LONGEST_LINE:,} bytes"
            return b""
