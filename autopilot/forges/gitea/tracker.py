"""The tracker protocol on Gitea.

Its API shows neither an issue's earlier bodies nor who changed one, only when anything last
happened to the issue. So the body is known as it was labelled only if it was seen before anything
else happened, and each such sighting is kept.
"""

import time
from pathlib import Path

from autopilot.core.base import Stored
from autopilot.core.settings import ForgeSettings
from autopilot.forges.backoff import Clock
from autopilot.forges.gitea.comments import GiteaComments, author_of
from autopilot.forges.hosted_tracker import HostedTracker, epoch, title_history
from autopilot.forges.http import Api, ApiJson
from autopilot.forges.remote import fixed_token
from autopilot.forges.tracker import Issue, IssueHistory, Labelling, Revision
from autopilot.git.repository import Repository
from autopilot.storage.stored_json import read_stored, write_stored

_ACTIONS_USER = -2


class _Sightings(Stored):
    """For each body that an issue was seen with, the times at which it had last been updated."""

    bodies: dict[str, list[float]] = {}  # noqa: RUF012

    def at(self, time: float) -> str | None:
        return next((body for body, times in self.bodies.items() if time in times), None)


class GiteaTracker(HostedTracker):
    def __init__(
        self, repo: Repository, forge: ForgeSettings, token: str, *, clock: Clock = time.time
    ) -> None:
        source, url = fixed_token(token), f"{forge.url}/api/v1"
        api = Api(
            "Gitea", f"{url}/repos/{forge.repo}", source, page_size=("limit", 50), clock=clock
        )
        super().__init__(api, repo.home)
        self._accounts = GiteaComments(api, f"{url}/user")
        self._seen: Path = repo.home.folder / "issue-bodies"

    async def labelled(self, label: str) -> list[Issue]:
        issues = await super().labelled(label)
        for issue in issues:  # its turn may not come until others have commented
            self._remember(issue)
        return issues

    async def history(self, number: int) -> IssueHistory:
        found = await self._existing(number)
        issue, author = self._to_issue(found), self._person(found)
        seen = self._remember(issue)
        labellings, renames = [], []
        for event in await self._timeline(number):
            at, by = epoch(event["created_at"]), self._person(event)
            if event["type"] == "label" and event["body"] == "1" and event["label"]:  # "": removed
                labellings.append(Labelling(event["label"]["name"], at, by))
            elif event["type"] == "change_title":
                renames.append((event["old_title"], Revision(event["new_title"], at, by)))
        # An edit is taken to be the author's, who alone can make one without write access.
        bodies = (
            Revision(None, 0, author),
            *(Revision(seen.at(each.at), each.at - 1, author) for each in labellings),
            Revision(issue.body, max([issue.updated_at, *(e.at for e in labellings)]), author),
        )
        return IssueHistory(tuple(labellings), title_history(issue.title, author, renames), bodies)

    async def times_closed(self, number: int) -> int:
        return sum(event["type"] == "close" for event in await self._timeline(number))

    async def can_write(self, login: str) -> bool:
        return login in await self._accounts.writers_among({login})

    async def _timeline(self, number: int) -> list[ApiJson]:
        # It comes whole when no page is asked for.
        return list(await self._api.get(f"/issues/{number}/timeline") or ())

    def _remember(self, issue: Issue) -> _Sightings:
        file = self._seen / f"{issue.number}.json"
        seen = read_stored(file, _Sightings) or _Sightings()
        if issue.labels and seen.at(issue.updated_at) is None:
            seen.bodies.setdefault(issue.body, []).append(issue.updated_at)
            write_stored(file, seen)
        return seen

    async def _open_issues(self, **filters: str) -> list[ApiJson]:
        return await self._api.pages("/issues", None, None, type="issues", **filters)

    async def _conversation(self, number: int) -> list[ApiJson]:
        return list(await self._api.get(f"/issues/{number}/comments"))

    def _author(self, written: ApiJson) -> tuple[str, bool]:
        """What a migration brought in is shown under the account that ran it."""
        made = written.get("original_author") or (written["user"] or {}).get("id") == _ACTIONS_USER
        return author_of(written), bool(made)

    def _person(self, written: ApiJson) -> str:
        login, bot = self._author(written)
        return "" if bot else login

    async def _by_our_account(self, comment: ApiJson) -> bool:
        return author_of(comment) == await self._accounts.login()

    async def _create_comment(self, issue: ApiJson, body: str) -> ApiJson:
        path = f"/issues/{issue['number']}/comments"
        return dict(self._api.read(await self._api.write("POST", path, {"body": body})))

    async def _edit_comment(self, comment: ApiJson, body: str) -> ApiJson:
        path = f"/issues/comments/{comment['id']}"
        return dict(self._api.read(await self._api.write("PATCH", path, {"body": body})))

    async def _edit_state(self, issue: ApiJson, state: str) -> None:
        await self._api.write("PATCH", f"/issues/{issue['number']}", {"state": state})
