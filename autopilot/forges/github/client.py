"""One repository's REST and GraphQL endpoints, and how to ask them sparingly."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Hashable
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import httpx

from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.backoff import Clock
from autopilot.forges.http import Api
from autopilot.forges.remote import TokenSource

Json = dict[str, Any]
T = TypeVar("T")

GITHUB = "https://github.com"
# Version 2026-03-10 drops `merge_commit_sha`.
_HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}
_POLLS_REMEMBERED = 20


def endpoints(url: str) -> tuple[str, str]:
    """The REST and GraphQL addresses of the GitHub at this web address."""
    host = urlsplit(url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    return f"{url}/api/v3", f"{url}/api/graphql"


def open_api(url: str, token: TokenSource, clock: Clock) -> Api:
    return Api("GitHub", endpoints(url)[0], token, headers=_HEADERS, clock=clock)


class RequestRefused(Halt):
    """GraphQL understood the request and said no, for a reason other than the token."""

    def __init__(self, said: str) -> None:
        super().__init__("person", f"GitHub declined: {said}. Run `autopilot doctor`")
        self.said = said


class Memo(Generic[T]):
    """Answers that cannot be asked for conditionally, kept until they are old or a sign changes."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._kept: dict[Hashable, tuple[float, object, T]] = {}
        self._asking = asyncio.Lock()  # twenty PRs that wake together ask once

    async def get(self, key: Hashable, ask: Callable[[], Awaitable[T]], sign: object = None) -> T:
        async with self._asking:
            now, kept = self._client.clock(), self._kept.get(key)
            if kept is None or now >= kept[0] or sign != kept[1]:
                kept = self._kept[key] = (now + self._client.memory, sign, await ask())
            return kept[2]

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)


class Client:
    def __init__(self, url: str, repo: str, token: TokenSource, poll: float, clock: Clock) -> None:
        self.api = open_api(url, token, clock)
        self.clock = clock
        self.memory = _POLLS_REMEMBERED * poll
        self.owner, _, self.name = repo.partition("/")
        self.root = f"/repos/{repo}"
        self._graphql = endpoints(url)[1]
        self._shown: Memo[bool] = Memo(self)
        self._login: str | None = None
        # github.com asks for a second between writes. Enterprise Server has no limits by default.
        self._write_gap = 0 if self._graphql.startswith(url) else 1
        self._next_write = 0.0

    async def get(self, path: str, **params: str | int) -> Any:
        return await self.api.get(self.root + path, params)

    async def pages(self, path: str, key: str | None = None, **params: str | int) -> list[Any]:
        return await self.api.pages(self.root + path, params, key=key)

    async def probe(self, path: str, *allow: int) -> httpx.Response:
        return await self.api.request("GET", self.root + path, allow=allow)

    async def optional(self, path: str) -> Any:
        """None if it is hidden from this token, or not there."""
        answer = await self.probe(path, 403, 404)
        return self.api.read(answer) if answer.is_success else None

    async def shows(self, topic: str, path: str, **params: str | int) -> bool:
        """Whether the token may read such paths. Remembered, since each refusal costs quota."""

        async def ask() -> bool:
            answer = await self.api.request(
                "GET", self.root + path, params=params, allow=(403, 404)
            )
            return answer.is_success

        return await self._shown.get(topic, ask)

    async def pages_if_shown(
        self, topic: str, path: str, key: str | None = None, **params: str | int
    ) -> list[Any] | None:
        # Asking for just what `pages` will ask for makes the second request a free one.
        shown = await self.shows(topic, path, **params, per_page=100, page=1)
        return await self.pages(path, key, **params) if shown else None

    async def write(
        self, method: str, path: str, body: Json | None = None, allow: Collection[int] = ()
    ) -> httpx.Response:
        await self._pace()
        return await self.api.request(method, self.root + path, json=body, allow=allow)

    async def query(self, text: str, **variables: object) -> Json:
        """For a query about the repository, which it names as $owner and $name."""
        data = await self._ask(text, {"owner": self.owner, "name": self.name, **variables})
        repository: Json = data["repository"]
        return repository

    async def mutate(self, text: str, **variables: object) -> None:
        await self._pace()
        await self._ask(text, variables)

    async def login(self) -> str:
        if self._login is None:  # REST's /user is closed to Apps and to GITHUB_TOKEN
            self._login = str(
                (await self._ask("query { viewer { login } }", {}))["viewer"]["login"]
            )
        return self._login

    async def _pace(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_write)
        self._next_write = turn + self._write_gap
        await asyncio.sleep(turn - now)

    async def _ask(self, text: str, variables: Json) -> Any:
        body = {"query": text, "variables": variables}
        response = await self.api.request("POST", self._graphql, json=body)
        answer = self.api.read(response)
        if errors := answer.get("errors"):  # they come with a 200
            raise self._failure(errors, response.headers)
        return answer["data"]

    def _failure(self, errors: list[Json], headers: httpx.Headers) -> Halt:
        said = one_line("; ".join(str(error.get("message")) for error in errors), 400).rstrip(".")
        kinds = {error.get("type") for error in errors}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
            spent = headers.get("x-ratelimit-remaining") == "0"
            reset = int(headers.get("x-ratelimit-reset", 0)) + 1
            until = reset if spent and reset > self.clock() else None
            return self.api.pause.begin("GitHub's rate limit is reached", at_least=60, until=until)
        if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            return Halt(
                "person", f"GitHub refused: {said}. `autopilot doctor` names the permission"
            )
        if "something went wrong" in said.lower():  # GraphQL's way to say 500
            return self.api.pause.begin(f"GitHub failed: {said}")
        return RequestRefused(said)
