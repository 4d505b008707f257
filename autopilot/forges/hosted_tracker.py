"""What the trackers of GitHub and Gitea share, since their APIs agree on it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from autopilot.core.stops import Halt
from autopilot.forges.forge import Forge
from autopilot.forges.hosted import HostedForge
from autopilot.forges.http import Api, ApiJson
from autopilot.forges.text import as_comment, comment_key
from autopilot.forges.tracker import Comment, Issue, Revision
from autopilot.storage.async_locks import SharedLock
from autopilot.storage.state_paths import RepoStateDir


class HostedTracker(ABC):
    def __init__(self, api: Api, home: RepoStateDir) -> None:
        home.create()
        self._api = api
        # The daemon and a run may both find that a comment is not there yet.
        self._commenting = SharedLock(home.folder / "commenting.lock")

    @abstractmethod
    async def _open_issues(self, **filters: str) -> list[ApiJson]: ...

    @abstractmethod
    async def _conversation(self, number: int) -> list[ApiJson]: ...

    @abstractmethod
    def _author(self, written: ApiJson) -> tuple[str, bool]:
        """The login, and whether it is a bot's."""

    @abstractmethod
    async def _by_our_account(self, comment: ApiJson) -> bool: ...

    @abstractmethod
    async def _create_comment(self, issue: ApiJson, body: str) -> ApiJson: ...

    @abstractmethod
    async def _edit_comment(self, comment: ApiJson, body: str) -> ApiJson: ...

    @abstractmethod
    async def _edit_state(self, issue: ApiJson, state: str) -> None: ...

    async def _find(self, number: int) -> ApiJson | None:
        found: ApiJson | None = await self._api.optional(f"/issues/{number}", missing=(404, 410))
        return found

    async def _existing(self, number: int) -> ApiJson:
        if found := await self._find(number):
            return found
        raise Halt("person", f"issue #{number} is gone, or the token may not see it")

    def share_limits_with(self, forge: Forge) -> None:
        if isinstance(forge, HostedForge):
            forge.share_limits_with(self._api)

    async def issue(self, number: int) -> Issue | None:
        found = await self._find(number)
        return self._to_issue(found) if found else None

    async def labelled(self, label: str) -> list[Issue]:
        # The filter takes a list with commas, and Gitea ignores a label that it does not know.
        listed = await self._open_issues(**({} if "," in label else {"labels": label}))
        issues = {issue.number: issue for issue in map(self._to_issue, listed)}
        return [
            issue
            for _, issue in sorted(issues.items())
            if not issue.is_pull and label.casefold() in map(str.casefold, issue.labels)
        ]

    async def comments(self, number: int) -> list[Comment]:
        return [await self._to_comment(each) for each in await self._conversation(number)]

    async def comments_since(self, since: float) -> list[Comment]:
        # A second early, since GitHub describes its filter as "after".
        start = datetime.fromtimestamp(max(0, int(since) - 1), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        listed = {
            each["id"]: each for each in await self._api.pages("/issues/comments", since=start)
        }
        return [
            await self._to_comment(each)
            for _, each in sorted(listed.items())
            if epoch(each["updated_at"]) >= int(since)
        ]

    async def comment(self, number: int, key: str, text: str) -> Comment:
        body = as_comment(key, text)
        async with self._commenting:
            conversation = await self._conversation(number)
            own = next(iter([c for c in conversation if await self._own_key(c) == key]), None)
            if own is None:
                own = await self._create_comment(await self._existing(number), body)
            elif own["body"] != body:
                own = await self._edit_comment(own, body)
        return await self._to_comment(own)

    async def set_state(self, number: int, state: Literal["open", "closed"]) -> None:
        if (issue := await self._existing(number))["state"] != state:
            await self._edit_state(issue, state)

    async def close(self) -> None:
        await self._api.close()

    async def _own_key(self, comment: ApiJson) -> str | None:
        key = comment_key(comment.get("body") or "")
        return key if key and await self._by_our_account(comment) else None

    def _to_issue(self, issue: ApiJson) -> Issue:
        return Issue(
            number=issue["number"],
            title=issue["title"],
            body=issue.get("body") or "",
            author=self._author(issue)[0],
            url=issue["html_url"],
            state=issue["state"],
            labels=tuple(label["name"] for label in issue["labels"] or ()),
            is_pull=bool(issue.get("pull_request")),
            updated_at=epoch(issue["updated_at"]),
        )

    async def _to_comment(self, comment: ApiJson) -> Comment:
        author, bot = self._author(comment)
        at, updated = epoch(comment["created_at"]), epoch(comment["updated_at"])
        place = comment["issue_url"] or comment["pull_request_url"]
        return Comment(
            id=comment["id"],
            number=int(place.rpartition("/")[2]),
            author=author,
            text=comment.get("body") or "",
            url=comment["html_url"],
            at=at,
            edited_at=updated if updated > at else None,
            bot=bot,
            own_key=await self._own_key(comment),
        )


def issues_turned_off(repository: str) -> str:
    return f"{repository} has issues turned off. Turn them on in its settings, to plan from them"


def epoch(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def title_history(
    now: str, author: str, renames: Sequence[tuple[str, Revision]]
) -> tuple[Revision, ...]:
    """Each of `renames` comes with the title that it replaced."""
    first = Revision(renames[0][0] if renames else now, 0, author)
    return (first, *(revision for _, revision in renames))
