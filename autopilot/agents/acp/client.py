"""A program that starts an ACP agent, gives it one prompt, and prints what happens as JSON lines.

Its arguments are the agent's command, and its stdin is a Task. It runs in the job's sandbox.
"""

import asyncio
import json
import os
import sys
import time
from asyncio.subprocess import Process
from contextlib import AsyncExitStack, suppress
from importlib.metadata import version
from typing import Any

from acp import (
    CLIENT_METHODS,
    PROTOCOL_VERSION,
    RequestError,
    schema,
    spawn_stdio_transport,
)
from acp.connection import Connection
from pydantic import BaseModel

from autopilot.agents.acp.models import ModelChoice
from autopilot.agents.acp.task import Task
from autopilot.agents.acp.transport import LONGEST_LINE, Transport
from autopilot.agents.acp.turn import Emit, Turn
from autopilot.agents.json_extract import Json, dig, text_at
from autopilot.core.base import show_duration

SET_UP_TIMEOUT = 120.0  # for each request before the prompt; `npx` may have to download the agent
_REPLAY_QUIET = 0.3
_LAST_WORDS = 0.5  # for the output of an agent that has ended, or the end of one that fell silent
_TIME_TO_SAVE = 0.5  # between the end of a turn and the end of the agent's input
_POLL_EVERY = 0.05
_METHOD_NOT_FOUND = RequestError.method_not_found("").code
_NOT_ACP = "Check that `argv` starts its ACP mode"


class Failed(Exception):
    """The conversation cannot go on. The message gives the cause."""


class Client:
    """On the SDK's plain Connection: its typed one drops fields that released agents still use."""

    def __init__(self, task: Task, process: Process, transport: Transport, emit: Emit) -> None:
        self._task, self._process, self._transport, self._emit = task, process, transport, emit
        self._connection = Connection(self._on_message, transport)
        self._turn: Turn | None = None
        self._asking = ""  # the method of the latest request
        self._heard = 0.0  # when the latest update came

    async def run(self) -> None:
        """Ends with one `end` event."""
        async with self._connection:
            talking = asyncio.create_task(self._talk())
            await self._watch(talking)
            response: Json = {}
            ending: Json
            try:
                response = await talking
                ending = {"reason": response.get("stopReason")}
            except RequestError as error:
                ending = {"error": error.to_error_obj()}
            except Failed as failure:
                ending = {"failure": str(failure)}
            except (ConnectionError, asyncio.CancelledError):
                ending = {} if self._stop_asked else await self._lost()
            if self._turn:
                self._turn.finish(response)
            # opencode answers `session/cancel` with `end_turn`, as if it had finished.
            self._emit("end", **({"stopped_at": self._asking} if self._stop_asked else ending))
            await self._let_it_save()

    async def _let_it_save(self) -> None:
        """Qwen Code saves its conversation in the background, and exits when stdin closes."""
        if self._turn:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._process.wait(), _TIME_TO_SAVE)

    @property
    def _stop_asked(self) -> bool:
        return os.path.exists(self._task.stop_file)

    async def _watch(self, talking: asyncio.Task[Json]) -> None:
        pulsed = time.monotonic()
        while not (await asyncio.wait([talking], timeout=_POLL_EVERY))[0]:
            turn = self._turn
            if self._process.returncode is not None:  # a child of its may hold the pipe open
                await asyncio.wait([talking], timeout=_LAST_WORDS)
                talking.cancel()
            elif self._stop_asked and not turn:
                talking.cancel()
            elif self._stop_asked and turn and not turn.cancelled:
                turn.cancelled = True
                cancel = _params(schema.CancelNotification(session_id=turn.session))
                with suppress(ConnectionError):
                    await self._connection.send_notification("session/cancel", cancel)
            elif turn and time.monotonic() - pulsed >= self._task.pulse:
                pulsed = time.monotonic()
                turn.pulse()

    async def _talk(self) -> Json:
        capabilities = await self._initialize()
        id, session = await self._resume(capabilities) or await self._new_session()
        choice = ModelChoice.of(session)
        model = choice.find(self._task.model or choice.current)
        self._emit("session", id=id, cwd=self._task.cwd, model=model)
        if self._task.model:
            await self._choose_model(id, choice, self._task.model)
        self._turn = Turn(id, self._emit, web_access=self._task.web_access)
        text = schema.TextContentBlock(type="text", text=self._task.prompt)
        return await self._ask("session/prompt", schema.PromptRequest(session_id=id, prompt=[text]))

    async def _initialize(self) -> Any:
        # No files and no terminal are offered, so the agent uses its own tools.
        usage = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
        request = schema.InitializeRequest(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(session=usage),
            client_info=schema.Implementation(name="autopilot", version=version("pr-autopilot")),
        )
        try:
            response = await self._ask("initialize", request)
        except RequestError as error:
            if error.code != _METHOD_NOT_FOUND:
                raise
            raise Failed(f"it does not know `initialize`. {_NOT_ACP}") from None
        if (spoken := response.get("protocolVersion")) != PROTOCOL_VERSION:
            raise Failed(f"it speaks version {spoken} of ACP, and autopilot {PROTOCOL_VERSION}")
        return response.get("agentCapabilities")

    async def _resume(self, capabilities: Any) -> tuple[str, Json] | None:
        if not (id := self._task.resume):
            return None
        offered = {
            "session/resume": dig(capabilities, "sessionCapabilities", "resume") is not None,
            "session/load": dig(capabilities, "loadSession"),
        }
        request = schema.LoadSessionRequest(session_id=id, cwd=self._task.cwd, mcp_servers=[])
        for method in filter(offered.get, offered):
            # Any error will do: an unknown session has no common code, and Qwen Code offers
            # `session/resume` without having it.
            with suppress(RequestError):
                session = await self._ask(method, request)
                await self._wait_for_quiet()
                return id, session
        return None

    async def _wait_for_quiet(self) -> None:
        """Some replay a conversation after their response, where it would pass for the answer."""
        self._heard = time.monotonic()
        while (wait := self._heard + _REPLAY_QUIET - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    async def _new_session(self) -> tuple[str, Json]:
        request = schema.NewSessionRequest(cwd=self._task.cwd, mcp_servers=[])
        session = await self._ask("session/new", request)
        if not (id := text_at(session, "sessionId")):
            raise Failed("it answered `session/new` without a session id")
        return id, session

    async def _choose_model(self, session: str, choice: ModelChoice, wanted: str) -> None:
        model = choice.find(wanted)
        if model is None:
            raise Failed(choice.why_not(wanted))
        if model == choice.current:
            return
        if choice.option:
            request = schema.SetSessionConfigOptionSelectRequest(
                session_id=session, config_id=choice.option, value=model
            )
            await self._ask("session/set_config_option", request)
        else:
            await self._ask("session/set_model", {"sessionId": session, "modelId": model})

    async def _ask(self, method: str, request: BaseModel | Json) -> Json:
        self._asking = method
        try:
            async with asyncio.timeout(None if self._turn else SET_UP_TIMEOUT):
                response = await self._connection.send_request(method, _params(request))
        except TimeoutError:
            silence = f"it did not answer `{method}` in {show_duration(SET_UP_TIMEOUT)}"
            raise Failed(silence + self._hint()) from None
        return response if isinstance(response, dict) else {}

    async def _on_message(self, method: str, params: Any, notification: bool) -> Json | None:
        if method == CLIENT_METHODS["session_update"]:
            self._heard = time.monotonic()
            if self._turn and isinstance(update := dig(params, "update"), dict):
                self._turn.update(text_at(params, "sessionId"), update)
        elif method == CLIENT_METHODS["session_request_permission"]:
            return {
                "outcome": self._turn.permit(params) if self._turn else {"outcome": "cancelled"}
            }
        elif not notification:
            raise RequestError.method_not_found(method)
        return None

    async def _lost(self) -> Json:
        if self._transport.fault:
            return {"failure": self._transport.fault + self._hint()}
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), _LAST_WORDS)
        when = "in the middle of its turn" if self._turn else f"before it answered `{self._asking}`"
        if self._process.returncode is None:
            return {"failure": f"it closed its output {when}{self._hint()}"}
        return {"exit_code": self._process.returncode, "when": when, "hint": self._hint()}

    def _hint(self) -> str:
        if self._transport.spoke:
            return ""
        words = self._transport.first_words
        return (f'. It printed "{words}"' if words else "") + f". {_NOT_ACP}"


def _params(request: BaseModel | Json) -> Json:
    if isinstance(request, dict):
        return request
    return request.model_dump(mode="json", by_alias=True, exclude_none=True)


async def run_task(task: Task, argv: list[str], emit: Emit) -> None:
    # Leaving this closes the agent's stdin, and gives it a moment to exit.
    agent = spawn_stdio_transport(*argv, env=os.environ, cwd=task.cwd, limit=LONGEST_LINE)
    async with AsyncExitStack() as stack:
        try:
            reader, writer, process = await stack.enter_async_context(agent)
        except OSError as error:  # it was found, so its interpreter is what is missing
            emit("end", failure=f"{argv[0]} cannot be run ({error.strerror}). Check its #! line")
            return
        await Client(task, process, Transport(reader, writer), emit).run()


def event_line(kind: str, **fields: Any) -> bytes:
    return json.dumps({"acp": kind, **fields}, ensure_ascii=False).encode(errors="replace") + b"\n"


def main() -> None:
    def emit(kind: str, **fields: Any) -> None:
        sys.stdout.buffer.write(event_line(kind, **fields))
        sys.stdout.buffer.flush()

    async def run() -> None:
        await run_task(Task(**json.load(sys.stdin)), sys.argv[1:], emit)
        os._exit(0)  # or asyncio would complain of pipes that the agent's children still hold

    asyncio.run(run())
