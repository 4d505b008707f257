"""The tracker's requests, which PyGithub sends. Pauses and failures are those of any request."""

import asyncio
import hashlib
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from json import loads
from pathlib import Path
from typing import Any

import httpx
from github import Github, GithubException
from github.Auth import Auth
from github.Requester import Requester

from autopilot.core.base import Stored
from autopilot.forges.backoff import Clock
from autopilot.forges.github.client import HEADERS, GitHubClient
from autopilot.forges.http import ApiJson, EtagCache
from autopilot.forges.remote import TokenSource
from autopilot.storage.state_paths import modified
from autopilot.storage.stored_json import read_stored, write_stored

_TIMEOUT = 30
_KEPT = 3 * 86400  # an answer that nobody has asked for since


class PyGithubClient(GitHubClient):
    def __init__(
        self, url: str, repo: str, token: TokenSource, poll: float, clock: Clock, folder: Path
    ) -> None:
        super().__init__(url, repo, token, poll, clock)
        self._cache = self._answers = _StoredAnswers(folder)
        self._auth = _CurrentToken()
        # Left to itself it would send a failed POST again, and sleep inside a call.
        self._github = Github(
            auth=self._auth,
            base_url=self._rest,
            timeout=_TIMEOUT,
            user_agent="pr-autopilot",
            retry=None,
            # The authorities that httpx trusts for all other requests.
            verify=os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or True,
            seconds_between_requests=None,
            seconds_between_writes=None,
            api_version=HEADERS["x-github-api-version"],
        )
        self._thread = ThreadPoolExecutor(1)  # its connection is not for two threads at once

    async def change(self, method: str, url: str, call: Callable[[Requester], ApiJson]) -> ApiJson:
        """Makes one write with PyGithub's objects. `method` and `url` name it in an error."""
        await self._pace()
        async with self._sending:
            request = httpx.Request(method, url, extensions={"call": call})
            return dict(self.read(await self._send(request, ())))

    async def login(self) -> str:
        """Remembered for the token, since asking costs quota."""
        token = hashlib.sha256((await self._token()).encode()).hexdigest()
        place = httpx.URL(self._graphql_url, params={"login-of": token})
        if known := self._answers.get(place):
            return known.text
        login = await super().login()
        self._answers.put(place, httpx.Response(200, headers={"etag": ""}, text=login))
        return login

    async def close(self) -> None:
        self._thread.submit(self._github.close)
        self._thread.shutdown(wait=False)
        self._answers.prune()
        await super().close()

    async def _exchange(self, request: httpx.Request, last: int | None) -> httpx.Response:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._call, request)

    def _call(self, request: httpx.Request) -> httpx.Response:
        self._auth.value = request.headers["authorization"].removeprefix("Bearer ")
        requester = self._github.requester
        content: dict[str, Any]
        try:
            if call := request.extensions.get("call"):
                return httpx.Response(200, json=call(requester), request=request)
            # PyGithub's lists cannot be asked for conditionally, so reads use its requester.
            sent = {
                k: request.headers[k] for k in ("accept", "if-none-match") if k in request.headers
            }
            body = loads(request.content) if request.content else None
            status, headers, text = requester.requestJson(
                request.method, str(request.url), headers=sent, input=body
            )
            content = {"text": text}
        except GithubException as error:
            status, headers, content = error.status, error.headers or {}, {"json": error.data}
        except (OSError, RuntimeError, ValueError) as error:  # no answer, a bad redirect, bad JSON
            raise httpx.TransportError(str(error)) from None
        headers.pop("content-encoding", None)  # it has been decoded
        return httpx.Response(status, headers=headers, request=request, **content)


class _CurrentToken(Auth):
    """An App's token changes while the client lives."""

    value = ""

    @property
    def token_type(self) -> str:
        return "Bearer"

    @property
    def token(self) -> str:
        return self.value


class _Answer(Stored):
    headers: dict[str, str]
    text: str


class _StoredAnswers(EtagCache):
    """In files, so that a new process pays no quota for what has not changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, url: httpx.URL) -> httpx.Response | None:
        if not (kept := read_stored(self._file(url), _Answer)):
            return None
        with suppress(OSError):
            self._file(url).touch()
        request = httpx.Request("GET", url)
        return httpx.Response(200, headers=kept.headers, text=kept.text, request=request)

    def put(self, url: httpx.URL, response: httpx.Response) -> None:
        headers = {k: response.headers[k] for k in ("etag", "link") if k in response.headers}
        with suppress(OSError):  # a full disk costs only quota
            write_stored(
                self._file(url), _Answer(headers=headers, text=response.text), durable=False
            )

    def prune(self) -> None:
        for file in self._folder.glob("*"):
            if modified(file) < time.time() - _KEPT:
                file.unlink(missing_ok=True)

    def _file(self, url: httpx.URL) -> Path:
        return self._folder / f"{hashlib.sha256(str(url).encode()).hexdigest()[:24]}.json"
