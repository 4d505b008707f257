"""What the GitHub and Gitea forges share, since their APIs agree on it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from datetime import datetime

from autopilot.core.base import Sha
from autopilot.core.stops import Halt
from autopilot.forges.description import marked, updated
from autopilot.forges.feedback import Feedback
from autopilot.forges.forge import Diagnosis, NewPullRequest, Pull
from autopilot.forges.http import Api, ApiJson
from autopilot.forges.remote import Remote
from autopilot.forges.text import as_comment, comment_key, without_key

STATUS_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}


class HostedComments(ABC):
    """A PR's comments and reviews. autopilot finds its own comments by a hidden key."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._writing = asyncio.Lock()

    @abstractmethod
    async def feedback(self, number: int) -> list[Feedback]: ...

    @abstractmethod
    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None: ...

    @abstractmethod
    async def _conversation(self, number: int) -> list[ApiJson]: ...

    @abstractmethod
    async def _by_our_account(self, comment: ApiJson) -> bool: ...

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        body = {"body": as_comment(key, text, verbatim=verbatim)}
        async with self._writing:
            own = await self._find_own(await self._conversation(number), key)
            if own is None:
                path = f"/issues/{number}/comments"
                own = self._api.read(await self._api.write("POST", path, body))
            elif own["body"] != body["body"]:
                await self._api.write("PATCH", f"/issues/comments/{own['id']}", body)
        return written_at(own)

    async def _by_others(self, comments: list[ApiJson]) -> list[tuple[ApiJson, bool]]:
        """Each with whether autopilot had replied before it, in its thread if it has one."""
        found, answered = [], set()
        for comment in comments:
            thread = comment.get("path") and (comment.get("in_reply_to_id") or comment["id"])
            if (key := await self._own_key(comment)) is None:
                found.append((comment, thread in answered))
            elif key.startswith("reply:"):
                answered.add(thread)
        return found

    async def _find_own(self, comments: list[ApiJson], key: str) -> ApiJson | None:
        return next(iter([each for each in comments if await self._own_key(each) == key]), None)

    async def _own_key(self, comment: ApiJson) -> str | None:
        """None unless autopilot wrote it. Its user writes real feedback, and anyone a marker."""
        key = comment_key(comment.get("body") or "")
        return key if key and await self._by_our_account(comment) else None


class HostedForge(ABC):
    hosted = True
    shortest_poll = 0.1

    def __init__(self, api: Api, remote: Remote, comments: HostedComments) -> None:
        self._api = api
        self._remote = remote
        self._describing = asyncio.Lock()
        self._published_at: dict[str, float] = {}
        self.feedback, self.reply = comments.feedback, comments.reply
        self.comment = comments.comment

    @abstractmethod
    async def _newest(self, branch: str, *, thorough: bool = True) -> ApiJson | None:
        """The branch's open PR, else its newest. Unless `thorough`, an old one may be missed."""

    @abstractmethod
    async def _open(self, new: NewPullRequest) -> ApiJson: ...

    @abstractmethod
    async def _add_labels_and_reviewers(self, pull: ApiJson, new: NewPullRequest) -> None: ...

    @abstractmethod
    async def _to_pull(self, pull: ApiJson) -> Pull: ...

    @abstractmethod
    def _diagnoses(self, base: str) -> AsyncIterator[Diagnosis]: ...

    def share_limits_with(self, api: Api) -> None:
        api.take_turns_with(self._api)

    async def tip(self, branch: str) -> Sha | None:
        return await self._remote.tip(branch)

    async def push(self, branch: str, commit: Sha, *, lease: Sha | None) -> None:
        await self._remote.push(branch, commit, lease=lease)
        self._published_at[branch] = self._api.clock()

    def since_published(self, branch: str) -> float | None:
        at = self._published_at.get(branch)
        return None if at is None else max(0, self._api.clock() - at)

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        await self._remote.delete_branch(branch, lease=lease)

    async def publish(self, new: NewPullRequest) -> Pull:
        pull = await self._newest(new.branch, thorough=False)
        if pull and pull["merged_at"]:
            merged = await self._to_pull(pull)
            if await self._remote.peek(new.branch) in (None, merged.head):
                return merged  # there is nothing new to propose
        if not pull or pull["state"] != "open":
            pull = await self._open(replace(new, body=marked(new.body)))
            self._published_at[new.branch] = self._api.clock()
        await self._add_labels_and_reviewers(pull, new)

        def current(body: str) -> str:
            return updated(without_key(body), new.body)

        if current(body := pull["body"] or "") != body:
            await self.edit_description(pull["number"], current)
        if pull["base"]["ref"] != new.target:
            pull = await self._edit(pull["number"], {"base": new.target})
            self._published_at[new.branch] = self._api.clock()
        return await self._to_pull(pull)

    async def edit_description(self, number: int, change: Callable[[str], str]) -> None:
        # No forge can make the write depend on what was read, so nothing comes between the two.
        async with self._describing:
            present = (await self._api.get(f"/pulls/{number}"))["body"] or ""
            if (wanted := change(present)) != present:
                await self._edit(number, {"body": wanted})

    async def find(self, branch: str) -> Pull | None:
        pull = await self._newest(branch)
        return await self._to_pull(pull) if pull else None

    async def retarget(self, number: int, target: str) -> None:
        pull = await self._api.get(f"/pulls/{number}")
        if pull["state"] == "open" and pull["base"]["ref"] != target:
            await self._edit(number, {"base": target})

    async def _edit(self, number: int, changes: ApiJson) -> ApiJson:
        return dict(self._api.read(await self._api.write("PATCH", f"/pulls/{number}", changes)))

    async def diagnose(self, base: str) -> list[Diagnosis]:
        found = []
        try:
            async for diagnosis in self._diagnoses(base):
                found.append(diagnosis)
        except Halt as halt:
            found.append(Diagnosis(False, str(halt)))
        return found

    async def close(self) -> None:
        await self._api.close()


def parse_pull(pull: ApiJson, *, queued: bool = False) -> Pull:
    merged = bool(pull["merged_at"])
    return Pull(
        number=pull["number"],
        state="merged" if merged else pull["state"],
        head=pull["head"]["sha"],
        target=pull["base"]["ref"],
        url=pull["html_url"],
        draft=bool(pull.get("draft")),
        queued=queued,
        landed=pull["merge_commit_sha"] if merged else None,  # before that, a test merge
    )


def written_at(comment: ApiJson) -> float:
    return datetime.fromisoformat(comment.get("submitted_at") or comment["created_at"]).timestamp()


def edited_at(comment: ApiJson) -> float:
    stamp = comment.get("updated_at")
    return datetime.fromisoformat(stamp).timestamp() if stamp else 0
