"""A PR's conversation, inline threads and reviews."""

from datetime import datetime
from typing import Literal

from autopilot.core.base import Sha
from autopilot.forges.forge import Feedback
from autopilot.forges.github.client import Client, Json, Memo
from autopilot.forges.text import as_comment, comment_key

_VERDICTS: dict[str, Literal["approved", "changes_requested", "dismissed"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes_requested",
    "DISMISSED": "dismissed",
}
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { id isResolved comments(first: 1) { nodes { id } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"


class Talk:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._threads: Memo[dict[str, Json]] = Memo(client)
        self._writers: Memo[bool] = Memo(client)
        self._reviewed: dict[int, Sha | None] = {}  # a review's commit is reported to move

    async def feedback(self, number: int) -> list[Feedback]:
        # Inline comments last, so that no verdict is seen without the findings sent with it.
        comments = await self._client.pages(f"/issues/{number}/comments")
        reviews = await self._client.pages(f"/pulls/{number}/reviews")
        inline = await self._client.pages(f"/pulls/{number}/comments")
        unsent = {review["id"] for review in reviews if review["state"] == "PENDING"}
        inline = [note for note in inline if note.get("pull_request_review_id") not in unsent]
        resolved = await self._resolved(number, inline)
        found = [await self._read("conversation", n) for n in comments if not await self._key(n)]
        found += [
            await self._read("inline", note, resolved=_thread_of(note) in resolved)
            for note in inline
            if not await self._key(note)
        ]
        # GitHub wraps each lone inline comment, our replies too, in a review that says nothing.
        found += [
            await self._read("review", review)
            for review in reviews
            if review["id"] not in unsent and (review["body"] or review["state"] in _VERDICTS)
        ]
        return sorted(found, key=lambda feedback: feedback.at)

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool) -> float:
        body, path = as_comment(key, text, verbatim=verbatim), f"/issues/{number}/comments"
        ours = await self._ours(await self._client.pages(path), key)
        if ours is None:
            ours = self._client.api.read(await self._client.write("POST", path, {"body": body}))
        elif ours["body"] != body:
            await self._client.write("PATCH", f"/issues/comments/{ours['id']}", {"body": body})
        return _when(ours)

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        key, path = f"reply:{to}", f"/issues/{number}/comments"
        if not to.startswith("inline:"):
            await self._say_once(path, await self._client.pages(path), key, text)
            return
        inline = await self._client.pages(f"/pulls/{number}/comments")
        thread = next((_thread_of(note) for note in inline if f"inline:{note['id']}" == to), None)
        first = next((note for note in inline if note["id"] == thread), None)
        if first is None:
            return  # deleted since
        await self._say_once(f"/pulls/{number}/comments/{thread}/replies", inline, key, text)
        if resolve:
            self._threads.forget(number)
            state = (await self._read_threads(number)).get(first["node_id"])
            if state and not state["isResolved"]:
                await self._client.mutate(_RESOLVE, id=state["id"])
                self._threads.forget(number)

    async def _say_once(self, path: str, said: list[Json], key: str, text: str) -> None:
        if await self._ours(said, key) is None:
            await self._client.write("POST", path, {"body": as_comment(key, text)})

    async def _ours(self, notes: list[Json], key: str) -> Json | None:
        return next(iter([note for note in notes if await self._key(note) == key]), None)

    async def _key(self, note: Json) -> str | None:
        """None unless autopilot wrote it. Its user writes real feedback, and anyone a marker."""
        if (key := comment_key(note.get("body") or "")) is None:
            return None
        login = await self._client.login()
        return key if _user(note)["login"] in (login, f"{login}[bot]") else None

    async def _read(
        self,
        channel: Literal["conversation", "inline", "review"],
        note: Json,
        *,
        resolved: bool = False,
    ) -> Feedback:
        login, bot = _user(note)["login"], _user(note)["type"] == "Bot"
        commit = note.get("original_commit_id")  # `commit_id` moves forward with each push
        if channel == "review":
            commit = self._reviewed.setdefault(note["id"], note["commit_id"])
        return Feedback(
            id=f"{channel}:{note['id']}",
            channel=channel,
            author=login.removesuffix("[bot]"),
            text=note.get("body") or "",
            at=_when(note),
            bot=bot,
            writer=not bot and await self._writers.get(login, lambda: self._may_write(login)),
            commit=commit,
            verdict=_VERDICTS.get(note.get("state", "")),
            file=note.get("path"),
            line=note.get("original_line"),
            resolved=resolved,
        )

    async def _may_write(self, login: str) -> bool:
        """`author_association` would not do: a MEMBER or a COLLABORATOR may be a mere reader."""
        answer = await self._client.probe(f"/collaborators/{login}/permission", 404)
        level = self._client.api.read(answer)["permission"] if answer.is_success else None
        return level in ("admin", "write")

    async def _resolved(self, number: int, inline: list[Json]) -> set[int]:
        """The ids of the first comments of resolved threads."""
        if not inline:
            return set()
        sign = [note["id"] for note in inline]
        threads = await self._threads.get(number, lambda: self._read_threads(number), sign)
        return {n["id"] for n in inline if threads.get(n["node_id"], {}).get("isResolved")}

    async def _read_threads(self, number: int) -> dict[str, Json]:
        """By the node id of each one's first comment."""
        threads: dict[str, Json] = {}
        after = None
        while True:
            answer = await self._client.query(_THREADS, number=number, after=after)
            page = answer["pullRequest"]["reviewThreads"]
            for thread in page["nodes"]:
                threads |= {first["id"]: thread for first in thread["comments"]["nodes"]}
            if not page["pageInfo"]["hasNextPage"]:
                return threads
            after = page["pageInfo"]["endCursor"]


def _user(note: Json) -> Json:
    return note.get("user") or {"login": "ghost", "type": "User"}  # a deleted account


def _thread_of(note: Json) -> int:
    return int(note.get("in_reply_to_id") or note["id"])


def _when(note: Json) -> float:
    return datetime.fromisoformat(note.get("submitted_at") or note["created_at"]).timestamp()
