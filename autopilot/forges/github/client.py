"""One repository's REST and GraphQL endpoints, with caching and pacing to spare the quota."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Collection, Hashable, Mapping
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import httpx

from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.backoff import Clock
from autopilot.forges.http import Api, ApiJson
from autopilot.forges.remote import TokenSource

T = TypeVar("T")

# Version 2026-03-10 drops `merge_commit_sha`.
HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}
_POLLS_CACHED = 20


def endpoints(url: str) -> tuple[str, str]:
    """The REST and GraphQL addresses of the GitHub at this web address."""
    host = urlsplit(url).netloc
    if host == "github.com" or host.endswith(".ghe.com"):
        return f"https://api.{host}", f"https://api.{host}/graphql"
    return f"{url}/api/v3", f"{url}/api/graphql"


def redirected_to(response: httpx.Response) -> int | None:
    """The id of the repository, if it was asked for by a name that it no longer has."""
    by_id = re.match(r"(?:/api/v3)?/repositories/(\d+)", response.url.path)
    return int(by_id[1]) if by_id else None


class RequestRefused(Halt):
    """GraphQL understood the request and said no, for a reason other than the token."""

    def __init__(self, message: str) -> None:
        super().__init__("person", f"GitHub declined: {message}. Run `autopilot doctor`")
        self.message = message


class ExpiringCache(Generic[T]):
    """For answers that have no ETag. Each is kept until it is old or its `version` changes."""

    def __init__(self, client: "GitHubClient") -> None:
        self._client = client
        self._entries: dict[Hashable, tuple[float, object, T]] = {}
        self._fetching = asyncio.Lock()  # twenty PRs that wake together ask once

    async def get(
        self, key: Hashable, fetch: Callable[[], Awaitable[T]], version: object = None
    ) -> T:
        async with self._fetching:
            now, entry = self._client.clock(), self._entries.get(key)
            if entry is None or now >= entry[0] or version != entry[1]:
                expires = now + self._client.cache_seconds
                entry = self._entries[key] = (expires, version, await fetch())
            return entry[2]

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)


class GitHubClient(Api):
    def __init__(self, url: str, repo: str, token: TokenSource, poll: float, clock: Clock) -> None:
        rest, self._graphql_url = endpoints(url)
        super().__init__("GitHub", f"{rest}/repos/{repo}", token, headers=HEADERS, clock=clock)
        self._rest = rest
        self.cache_seconds = _POLLS_CACHED * poll
        self.given_name = repo
        self.owner, _, self.name = repo.partition("/")  # after a rename or a transfer, the new ones
        self._readable: ExpiringCache[bool] = ExpiringCache(self)
        self._login: str | None = None
        # github.com asks for a second between writes. Enterprise Server has no limits by default.
        self._write_gap = 0 if rest.startswith(url) else 1
        self._next_write = 0.0

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
        allow: Collection[int] = (),
    ) -> httpx.Response:
        response = await super().request(method, path, params=params, json=json, allow=allow)
        if method == "GET" and redirected_to(response):  # each redirect would cost a request
            name = self.read(await super().request("GET", ""))["full_name"]
            self.owner, _, self.name = name.partition("/")
            self._url = f"{self._rest}/repos/{name}"
        return response

    async def can_read(self, topic: str, path: str, **params: str | int) -> bool:
        """Whether the token may read such paths. Cached, since each refusal costs quota."""

        async def ask() -> bool:
            return (await self.request("GET", path, params=params, allow=(403, 404))).is_success

        return await self._readable.get(topic, ask)

    async def pages_if_readable(
        self, topic: str, path: str, key: str | None = None, **params: Any
    ) -> list[Any] | None:
        # Asking for just what `pages` will ask for makes the second request a free one.
        readable = await self.can_read(topic, path, **params, per_page=100, page=1)
        return await self.pages(path, key, **params) if readable else None

    async def write(
        self, method: str, path: str, body: ApiJson | None = None, allow: Collection[int] = ()
    ) -> httpx.Response:
        await self._pace()
        return await super().write(method, path, body, allow)

    async def query(self, text: str, **variables: object) -> ApiJson:
        """For a query about the repository, which it names as $owner and $name."""
        data = await self._graphql(text, owner=self.owner, name=self.name, **variables)
        return dict(data["repository"])

    async def mutate(self, text: str, **variables: object) -> None:
        await self._pace()
        await self._graphql(text, **variables)

    async def login(self) -> str:
        if self._login is None:  # REST's /user is closed to Apps and to GITHUB_TOKEN
            self._login = (await self._graphql("query { viewer { login } }"))["viewer"]["login"]
        return self._login

    async def _pace(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next_write)
        self._next_write = turn + self._write_gap
        await asyncio.sleep(turn - now)

    async def _graphql(self, text: str, **variables: object) -> Any:
        body = {"query": text, "variables": variables}
        response = await self.request("POST", self._graphql_url, json=body)
        answer = self.read(response)
        if not (errors := answer.get("errors")):  # they come with a 200
            return answer["data"]
        message = one_line("; ".join(str(e.get("message")) for e in errors), 400).rstrip(".")
        kinds = {error.get("type") for error in errors}
        if kinds & {"RATE_LIMITED", "RATE_LIMIT"}:
            raise self._rate_limited(response)
        if kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
            fix = "`autopilot doctor` names the permission"
            raise Halt("person", f"GitHub refused: {message}. {fix}")
        if "something went wrong" in message.lower():  # GraphQL's way to say 500
            raise self.backoff.begin(f"GitHub failed: {message}")
        raise RequestRefused(message)
