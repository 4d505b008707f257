"""A forge's HTTP API. Whatever goes wrong comes out as a Halt, and no write is ever done twice."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping
from typing import Any

import httpx

from autopilot.core.secrets import MASK
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.backoff import Backoff, Clock
from autopilot.forges.remote import TokenSource

ApiJson = dict[str, Any]

_DEADLINE = 120  # for a whole exchange, however slowly it trickles
_CACHE_BYTES = 8_000_000
_MAX_PAGES = 200
_MOVED = (301, 307, 308)  # 302 and 303 may follow a write that took effect


def error_message(response: httpx.Response) -> str:
    """The forge's error message, on one line."""
    try:
        answer = response.json()
        message = " ".join(str(answer[key]) for key in ("message", "errors") if answer.get(key))
    except (ValueError, AttributeError):
        message = response.reason_phrase
    token = response.request.headers.get("authorization", "").removeprefix("Bearer ")
    return one_line(message.replace(token, MASK) if token else message, 400)


class Api:
    """Requests go one at a time, as GitHub asks, so none slips out once a pause has begun.

    With `reads_apart`, reads take turns only with each other, and so do writes.

    A path is appended to `url`, or is a whole URL. Statuses in `allow` are returned for the caller
    to read; a rate limit never is. Of the rest, 5xx is Halt "wait" and 4xx is Halt "person".
    """

    def __init__(
        self,
        name: str,
        url: str,
        token: TokenSource,
        *,
        headers: Mapping[str, str] | None = None,
        page_size: tuple[str, int] = ("per_page", 100),
        reads_apart: bool = False,
        clock: Clock = time.time,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self.backoff = Backoff(clock)
        self._name = name
        self._url = url
        self._token = token
        self._page_size = page_size
        self.clock = clock
        self._sending = asyncio.Lock()
        self._reading = asyncio.Lock() if reads_apart else self._sending
        self._cache = EtagCache()
        self._client = httpx.AsyncClient(
            headers={"user-agent": "pr-autopilot", **(headers or {})},
            timeout=httpx.Timeout(60, connect=15),
            transport=transport,
        )

    def take_turns_with(self, other: "Api") -> None:
        """For two clients of one account: a rate limit that either meets pauses both."""
        self.backoff, self._sending = other.backoff, other._sending
        self._reading = other._reading

    async def close(self) -> None:
        await self._client.aclose()

    async def get(self, path: str, **params: str | int) -> Any:
        return self.read(await self.request("GET", path, params=params))

    async def probe(self, path: str, *allow: int) -> httpx.Response:
        return await self.request("GET", path, allow=allow)

    async def optional(self, path: str, missing: Collection[int] = (403, 404)) -> Any:
        """None if it is hidden from this token, or not there."""
        response = await self.probe(path, *missing)
        return self.read(response) if response.is_success else None

    async def write(
        self, method: str, path: str, body: ApiJson | None = None, allow: Collection[int] = ()
    ) -> httpx.Response:
        return await self.request(method, path, json=body, allow=allow)

    def read(self, response: httpx.Response) -> Any:
        """The answer's JSON, or None if it is empty."""
        try:
            return response.json() if response.content else None
        except ValueError:  # a proxy's maintenance page, or a captive portal
            reason = f"{self._name} did not answer {response.url.path} in JSON. Is forge.url right?"
            raise self.backoff.begin(reason) from None

    async def pages(
        self, path: str, key: str | None = None, enough: int | None = None, **params: str | int
    ) -> list[Any]:
        """Every item of a list, or `enough`. `key` names the list where each page is an object."""
        size_name, size = self._page_size
        items: list[Any] = []
        for page in range(1, _MAX_PAGES + 1):
            # By number: a Link may name another host, and Gitea often sends none.
            query = {**params, size_name: size, "page": page}
            response = await self.request("GET", path, params=query)
            answer = self.read(response)
            batch = (answer[key] if key else answer) or []
            items += batch
            if "x-total-count" in response.headers:
                more = len(items) < int(response.headers["x-total-count"])
            else:  # a full page that is unchanged may have gained a successor
                more = "next" in response.links or len(batch) == size
            if not (batch and more) or (enough and len(items) >= enough):
                return items
        raise Halt("person", f"{self._name} lists more than {len(items)} items at {path}")

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str | int] | None = None,
        json: object = None,
        allow: Collection[int] = (),
    ) -> httpx.Response:
        """A GET is conditional where it can be; a 304 comes back as the answer that it confirms."""
        request = self._client.build_request(method, self._full_url(path), params=params, json=json)
        # First, so that PRs that ask together pay for one answer.
        async with self._reading if method == "GET" else self._sending:
            cached = self._cache.get(request.url) if method == "GET" else None
            if cached:
                request.headers["if-none-match"] = cached.headers["etag"]
            response = await self._send(request, (*allow, 304) if cached else allow)
            if cached and response.status_code == 304:
                return cached
            if method == "GET" and response.status_code == 200 and "etag" in response.headers:
                self._cache.put(request.url, response)
            return response

    async def tail(self, path: str, limit: int, *, allow: Collection[int] = ()) -> str | None:
        """The last `limit` bytes of a log of any size. None for a status in `allow`."""
        request = self._client.build_request("GET", self._full_url(path))
        async with self._reading:
            response = await self._send(request, allow, last=limit)
        return response.content.decode(errors="replace") if response.is_success else None

    def _full_url(self, path: str) -> str:
        return path if path.startswith(("http://", "https://")) else self._url + path

    async def _send(
        self, request: httpx.Request, allow: Collection[int], last: int | None = None
    ) -> httpx.Response:
        self.backoff.check()
        token = await self._token()
        request.headers["authorization"] = f"Bearer {token}"
        try:
            async with asyncio.timeout(_DEADLINE):
                response = await self._exchange(request, last)
        except (httpx.RequestError, TimeoutError) as error:
            cause = one_line(str(error).replace(token, MASK)) or type(error).__name__
            raise self.backoff.begin(f"{self._name} did not answer: {cause}") from None
        self._raise_for_status(request, response, allow)
        return response

    async def _exchange(self, request: httpx.Request, last: int | None) -> httpx.Response:
        if request.method != "GET":
            return await self._write(request)
        # httpx keeps the token from other origins.
        response = await self._client.send(request, stream=True, follow_redirects=True)
        try:
            if last is None or not response.is_success:
                await response.aread()
                return response
            kept = b""
            async for chunk in response.aiter_bytes():
                kept = (kept + chunk)[-last:]
            return httpx.Response(response.status_code, content=kept, request=request)
        finally:
            await response.aclose()

    async def _write(self, request: httpx.Request) -> httpx.Response:
        """A renamed repository does nothing but say where to ask. httpx might ask with a GET."""
        response = await self._client.send(request)
        moved = response.next_request if response.status_code in _MOVED else None
        if not moved or _origin(moved.url) != _origin(request.url):
            return response
        again = httpx.Request(
            request.method, moved.url, headers=request.headers, content=request.content
        )
        return await self._client.send(again)

    def _raise_for_status(
        self, request: httpx.Request, response: httpx.Response, allow: Collection[int]
    ) -> None:
        status = response.status_code
        if _is_rate_limit(response):
            raise self._rate_limited(response)
        if response.is_success or status in allow:
            self.backoff.recovered()
            return
        message = (
            f"{self._name} answered {request.method} {request.url.path} with {status}: "
            f"{error_message(response).rstrip('.')}"
        )
        if status >= 500 or status == 408:
            raise self.backoff.begin(message, until=self._retry_time(response))
        raise Halt("person", f"{message}. {_advice(response)}")

    def _rate_limited(self, response: httpx.Response) -> Halt:
        reason = f"{self._name}'s rate limit is reached"
        return self.backoff.begin(reason, at_least=60, until=self._retry_time(response))

    def _retry_time(self, response: httpx.Response) -> float | None:
        headers = response.headers
        if headers.get("retry-after", "").isdecimal():
            return self.clock() + int(headers["retry-after"])
        reset = headers.get("x-ratelimit-reset", "")
        used_up = headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal()
        # A reset that has passed means that the clocks disagree.
        return int(reset) + 1 if used_up and int(reset) >= self.clock() else None


def _origin(url: httpx.URL) -> tuple[str, bytes]:
    return url.scheme, url.netloc


def _is_rate_limit(response: httpx.Response) -> bool:
    if response.status_code != 403:
        return response.status_code == 429
    return (
        "retry-after" in response.headers
        or response.headers.get("x-ratelimit-remaining") == "0"
        or "rate limit" in response.text.lower()
    )


def _advice(response: httpx.Response) -> str:
    if response.status_code == 401:
        return "The token is wrong or has expired; replace it"
    if response.status_code == 403:
        needed = one_line(response.headers.get("x-accepted-github-permissions", ""))
        return f"Give the token the permission ({needed or '`autopilot doctor` names it'})"
    if response.status_code == 404 or response.is_redirect:
        may = "see" if response.request.method == "GET" else "write to"
        return f"Check forge.url and forge.repo, and that the token can {may} the repository"
    return "Run `autopilot doctor`"


class EtagCache:
    """Answers that carry an ETag. The least recently used go first."""

    def __init__(self) -> None:
        self._answers: OrderedDict[httpx.URL, httpx.Response] = OrderedDict()
        self._bytes = 0

    def get(self, url: httpx.URL) -> httpx.Response | None:
        if url in self._answers:
            self._answers.move_to_end(url)
        return self._answers.get(url)

    def put(self, url: httpx.URL, response: httpx.Response) -> None:
        if old := self._answers.pop(url, None):
            self._bytes -= self._weight(old)
        self._answers[url] = response
        self._bytes += self._weight(response)
        while self._bytes > _CACHE_BYTES:
            self._bytes -= self._weight(self._answers.popitem(last=False)[1])

    @staticmethod
    def _weight(response: httpx.Response) -> int:
        return len(response.content) + 8000  # headers and objects, roughly
