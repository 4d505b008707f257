"""A PR's conversation, inline threads and reviews."""

from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.forges.feedback import Channel, Feedback, ReviewVerdict
from autopilot.forges.github.client import ExpiringCache, GitHubClient
from autopilot.forges.hosted import HostedComments, edited_at, written_at
from autopilot.forges.http import ApiJson
from autopilot.forges.text import as_comment

_VERDICTS: dict[str, ReviewVerdict] = {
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


class GitHubComments(HostedComments):
    def __init__(self, client: GitHubClient) -> None:
        super().__init__(client)
        self._client = client
        self._threads: ExpiringCache[dict[str, ApiJson]] = ExpiringCache(client)
        self._writers: ExpiringCache[bool] = ExpiringCache(client)
        self._reviewed: dict[int, Sha | None] = {}  # a review's commit is reported to move

    async def feedback(self, number: int) -> list[Feedback]:
        # Inline comments last, so that no verdict is seen without the findings sent with it.
        comments = await self._conversation(number)
        reviews = await self._client.pages(f"/pulls/{number}/reviews")
        inline = await self._client.pages(f"/pulls/{number}/comments")
        unsent = {review["id"] for review in reviews if review["state"] == "PENDING"}
        inline = [
            comment for comment in inline if comment.get("pull_request_review_id") not in unsent
        ]
        found = [
            replace(await self._read("conversation", comment), after_answer=after_answer)
            for comment, after_answer in await self._by_others(comments)
        ]
        found += await self._read_inline(number, inline)
        # GitHub wraps each lone inline comment, our replies too, in a review that says nothing.
        found += [
            await self._read("review", review)
            for review in reviews
            if review["id"] not in unsent and (review["body"] or review["state"] in _VERDICTS)
        ]
        return sorted(found, key=lambda feedback: feedback.at)

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        key, path = f"reply:{to}", f"/issues/{number}/comments"
        if not to.startswith("inline:"):
            await self._post_once(path, await self._client.pages(path), key, text)
            return
        inline = await self._client.pages(f"/pulls/{number}/comments")
        asked = to.partition("#")[0]
        thread = next(
            (_thread_of(each) for each in inline if f"inline:{each['id']}" == asked), None
        )
        first = next((comment for comment in inline if comment["id"] == thread), None)
        if first is None:
            return  # deleted since
        await self._post_once(f"/pulls/{number}/comments/{thread}/replies", inline, key, text)
        if resolve:
            self._threads.forget(number)
            state = (await self._read_threads(number)).get(first["node_id"])
            if state and not state["isResolved"]:
                await self._client.mutate(_RESOLVE, id=state["id"])
                self._threads.forget(number)

    async def _post_once(self, path: str, existing: list[ApiJson], key: str, text: str) -> None:
        if await self._find_own(existing, key) is None:
            await self._client.write("POST", path, {"body": as_comment(key, text)})

    async def _conversation(self, number: int) -> list[ApiJson]:
        return await self._client.pages(f"/issues/{number}/comments")

    async def _by_our_account(self, comment: ApiJson) -> bool:
        login = await self._client.login()
        return _user(comment)["login"] in (login, f"{login}[bot]")

    async def _read_inline(self, number: int, inline: list[ApiJson]) -> list[Feedback]:
        resolved = await self._resolved(number, inline)
        return [
            replace(
                await self._read("inline", comment),
                thread=f"inline:{_thread_of(comment)}",
                reply=_thread_of(comment) != comment["id"],
                after_answer=after_answer,
                resolved=_thread_of(comment) in resolved,
            )
            for comment, after_answer in await self._by_others(inline)
        ]

    async def _read(self, channel: Channel, comment: ApiJson) -> Feedback:
        login, bot = _user(comment)["login"], _user(comment)["type"] == "Bot"
        commit = comment.get("original_commit_id")  # `commit_id` moves forward with each push
        if channel == "review":
            commit = self._reviewed.setdefault(comment["id"], comment["commit_id"])
        return Feedback(
            id=f"{channel}:{comment['id']}",
            channel=channel,
            author=login.removesuffix("[bot]"),
            text=comment.get("body") or "",
            at=written_at(comment),
            edited_at=edited_at(comment),
            bot=bot,
            writer=not bot and await self._writers.get(login, lambda: self._may_write(login)),
            commit=commit,
            verdict=_VERDICTS.get(comment.get("state", "")),
            file=comment.get("path"),
            line=comment.get("original_line"),
        )

    async def _may_write(self, login: str) -> bool:
        """`author_association` would not do: a MEMBER or a COLLABORATOR may be a mere reader."""
        access = await self._client.optional(f"/collaborators/{login}/permission", missing=(404,))
        return access is not None and access["permission"] in ("admin", "write")

    async def _resolved(self, number: int, inline: list[ApiJson]) -> set[int]:
        """The ids of the first comments of resolved threads."""
        if not inline:
            return set()
        # REST does not show a thread being resolved or reopened, only that the PR is blocked by it.
        blocked = (await self._client.get(f"/pulls/{number}"))["mergeable_state"] == "blocked"
        version = blocked, [comment["id"] for comment in inline]
        threads = await self._threads.get(number, lambda: self._read_threads(number), version)
        return {c["id"] for c in inline if threads.get(c["node_id"], {}).get("isResolved")}

    async def _read_threads(self, number: int) -> dict[str, ApiJson]:
        """By the node id of each one's first comment."""
        threads: dict[str, ApiJson] = {}
        after = None
        while True:
            answer = await self._client.query(_THREADS, number=number, after=after)
            page = answer["pullRequest"]["reviewThreads"]
            for thread in page["nodes"]:
                threads |= {first["id"]: thread for first in thread["comments"]["nodes"]}
            if not page["pageInfo"]["hasNextPage"]:
                return threads
            after = page["pageInfo"]["endCursor"]


def _user(comment: ApiJson) -> ApiJson:
    return comment.get("user") or {"login": "ghost", "type": "User"}  # a deleted account


def _thread_of(comment: ApiJson) -> int:
    return int(comment.get("in_reply_to_id") or comment["id"])
