"""The API client, against scripted answers."""

import asyncio

import httpx
import pytest
from httpx import Response

from autopilot.core.stops import Halt
from autopilot.forges.http import Api
from autopilot.forges.remote import fixed_token


class Script:
    def __init__(self, *answers):
        self.answers, self.requests, self.now = list(answers), [], 1000
        self.api = Api(
            "Forge",
            "https://forge.test/api",
            fixed_token("s3cret"),
            page_size=("per_page", 2),
            clock=lambda: self.now,
            transport=httpx.MockTransport(self.answer),
        )

    async def answer(self, request):
        self.requests.append(request)
        await asyncio.sleep(0)
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        return answer

    async def stop(self, method="GET", **options):
        with pytest.raises(Halt) as raised:
            self.api.read(await self.api.request(method, "/x", **options))
        return raised.value.stop


@pytest.mark.parametrize(
    ("answer", "until"),
    [
        (Response(429, headers={"retry-after": "7"}), 1007),
        (Response(403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": "4000"}), 4001),
        (Response(403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": "9"}), 1060),
        (Response(403, json={"message": "You have exceeded a secondary rate limit"}), 1060),
        (Response(502), 1002),
        (httpx.ReadTimeout(""), 1002),
    ],
)
async def test_one_bad_answer_pauses_every_request(answer, until):
    script = Script(answer, Response(200, json=1))

    stops = await asyncio.gather(*(script.stop("POST", allow=(403,)) for _ in range(5)))

    assert {(stop.kind, stop.until) for stop in stops} == {("wait", until)}
    assert len(script.requests) == 1
    script.now = until
    assert await script.api.get("/x") == 1


async def test_pauses_grow_until_the_forge_recovers():
    script = Script(*(Response(status) for status in (502, 502, 502, 404, 502)))
    lengths = []
    for _ in range(3):
        until = (await script.stop()).until
        lengths.append(until - script.now)
        script.now = until
    await script.api.request("GET", "/x", allow=(404,))

    assert [*lengths, (await script.stop()).until - script.now] == [2, 4, 8, 2]


async def test_a_page_that_is_not_json_is_an_outage():
    assert (await Script(Response(200, text="<html>")).stop()).kind == "wait"


@pytest.mark.parametrize("status", [401, 403, 404, 422, 302])
async def test_a_refusal_needs_a_person_and_hides_the_token(status):
    script = Script(Response(status, json={"message": "No s3cret"}, headers={"location": "/y"}))

    stop = await script.stop("POST")

    assert stop.kind == "person"
    assert "No ***" in stop.reason
    assert len(script.requests) == 1


@pytest.mark.parametrize("status", [301, 307])
async def test_a_write_follows_a_move_once_and_only_on_the_same_server(status):
    def moved(to):
        return Response(status, headers={"location": to})

    script = Script(moved("/y"), Response(201))
    assert (await script.api.write("POST", "/x", {"a": 1})).status_code == 201
    first, second = script.requests
    assert (second.method, second.url.path, second.content) == ("POST", "/y", first.content)
    assert second.headers == first.headers

    for places in (["https://other.test/y"], ["http://forge.test/y"], ["/y", "/z"]):
        script = Script(*map(moved, places))
        assert (await script.stop("POST")).kind == "person"
        assert len(script.requests) == len(places)


async def test_an_unchanged_full_page_may_gain_a_successor():
    script = Script(
        *(Response(200, json=[1, 2], headers={"etag": "a"}), Response(200, json=[])),
        *(Response(304), Response(200, json=[3])),
    )

    assert await script.api.pages("/x") == [1, 2]
    assert await script.api.pages("/x") == [1, 2, 3]
    assert [one.headers.get("if-none-match") for one in script.requests] == [None, None, "a", None]


async def test_pages_are_followed_where_the_server_makes_them_shorter():
    link = {"link": '<https://elsewhere.test/x?page=2>; rel="next"'}
    script = Script(Response(200, json={"k": [1]}, headers=link), Response(200, json={"k": [2]}))

    assert await script.api.pages("/x", key="k") == [1, 2]
    assert {request.url.host for request in script.requests} == {"forge.test"}


async def test_the_cache_forgets_the_oldest():
    script = Script(*(Response(200, text="x" * 3_000_000, headers={"etag": "a"}) for _ in range(5)))
    for path in "abcca":
        await script.api.request("GET", path)

    assert ["if-none-match" in one.headers for one in script.requests[3:]] == [True, False]


async def test_a_log_elsewhere_is_cut_and_gets_no_token():
    moved = Response(302, headers={"location": "https://logs.test/1"})
    script = Script(moved, Response(200, text="start … end"))

    assert await script.api.tail("/log", 3) == "end"
    assert ["authorization" in one.headers for one in script.requests] == [True, False]
