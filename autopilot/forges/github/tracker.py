"""The tracker protocol on GitHub."""

import time
from urllib.parse import quote

from github.Issue import Issue as GithubIssue
from github.IssueComment import IssueComment
from github.Requester import Requester

from autopilot.core.settings import ForgeSettings
from autopilot.forges.backoff import Clock
from autopilot.forges.github.app import GitHubApp
from autopilot.forges.github.pygithub_client import PyGithubClient
from autopilot.forges.hosted_tracker import HostedTracker, epoch, title_history
from autopilot.forges.http import ApiJson
from autopilot.forges.remote import fixed_token
from autopilot.forges.tracker import IssueHistory, Labelling, Revision
from autopilot.git.repository import Repository

_MAX_EDITS = 100
# One query, so that no edit can fall between its parts. Only GraphQL has the edits.
_HISTORY = """
query($owner: String!, $name: String!, $number: Int!, $edits: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      title body lastEditedAt author { ...who } editor { ...who }
      userContentEdits(first: $edits) { nodes { diff editedAt deletedAt editor { ...who } } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          ... on LabeledEvent { createdAt actor { ...who } label { name } }
          ... on RenamedTitleEvent { createdAt actor { ...who } previousTitle currentTitle }
        }
      }
    }
  }
}
fragment who on Actor { __typename login }"""


class GitHubTracker(HostedTracker):
    _api: PyGithubClient

    def __init__(
        self,
        repo: Repository,
        settings: ForgeSettings,
        token: str | None,
        *,
        clock: Clock = time.time,
    ) -> None:
        assert settings.url and settings.repo, "open_tracker has checked the settings"
        url, name = settings.url.rstrip("/"), settings.repo
        self._app = settings.app and GitHubApp(settings.app, repo.checkout, url, name, clock)
        source = self._app.token if self._app else fixed_token(token or "")
        answers = repo.home.folder / "etags"
        super().__init__(
            PyGithubClient(url, name, source, settings.poll, clock, answers), repo.home
        )

    async def history(self, number: int) -> IssueHistory:
        await self._existing(number)  # GraphQL needs the name that the repository has now
        issue = (await self._api.query(_HISTORY, number=number, edits=_MAX_EDITS))["issue"]
        labellings, renames = [], []
        for event in filter(None, issue["timelineItems"]["nodes"]):
            at, by = epoch(event["createdAt"]), _person(event["actor"])
            if "label" in event:
                labellings.append(Labelling(event["label"]["name"], at, by))
            else:
                renames.append((event["previousTitle"], Revision(event["currentTitle"], at, by)))
        titles = title_history(issue["title"], _person(issue["author"]), renames)
        return IssueHistory(tuple(labellings), titles, _bodies(issue))

    async def times_closed(self, number: int) -> int:
        events = await self._api.pages(f"/issues/{number}/timeline")
        return sum(event.get("event") == "closed" for event in events)

    async def can_write(self, login: str) -> bool:
        """The triage role, which may label, has the permission `read`."""
        access = await self._api.optional(f"/collaborators/{quote(login, safe='')}/permission")
        return access is not None and access["permission"] in ("admin", "write")

    async def close(self) -> None:
        await super().close()
        if self._app:
            await self._app.close()

    async def _find(self, number: int) -> ApiJson | None:
        """GitHub redirects both for a renamed repository and for an issue that was moved away."""
        issue, api = await super()._find(number), self._api
        if issue and not issue["repository_url"].endswith(f"/{api.owner}/{api.name}"):
            repository = await api.get("")
            api.owner, _, api.name = repository["full_name"].partition("/")
            return issue if issue["repository_url"] == repository["url"] else None
        return issue

    async def _open_issues(self, **filters: str) -> list[ApiJson]:
        return await self._api.pages("/issues", None, None, direction="asc", **filters)

    async def _conversation(self, number: int) -> list[ApiJson]:
        return await self._api.pages(f"/issues/{number}/comments")

    def _author(self, written: ApiJson) -> tuple[str, bool]:
        user = written.get("user") or {"login": "ghost", "type": "User"}  # a deleted account
        return user["login"].removesuffix("[bot]"), user["type"] == "Bot"

    async def _by_our_account(self, comment: ApiJson) -> bool:
        login = await self._api.login()
        return (comment.get("user") or {}).get("login") in (login, f"{login}[bot]")

    # Each goes to the address in GitHub's own answer, since PyGithub follows no redirected write.

    async def _create_comment(self, issue: ApiJson, body: str) -> ApiJson:
        def create(requester: Requester) -> ApiJson:
            return GithubIssue(requester, {}, issue, completed=True).create_comment(body).raw_data

        return await self._api.change("POST", f"{issue['url']}/comments", create)

    async def _edit_comment(self, comment: ApiJson, body: str) -> ApiJson:
        def edit(requester: Requester) -> ApiJson:
            edited = IssueComment(requester, {}, comment, completed=True)
            edited.edit(body)
            return comment | {"body": edited.body, "updated_at": edited.updated_at.isoformat()}

        return await self._api.change("PATCH", comment["url"], edit)

    async def _edit_state(self, issue: ApiJson, state: str) -> None:
        def edit(requester: Requester) -> ApiJson:
            edited = GithubIssue(requester, {}, issue, completed=True)
            edited.edit(state=state)
            return {"state": edited.state}

        await self._api.change("PATCH", issue["url"], edit)


def _person(actor: ApiJson | None) -> str:
    return actor["login"] if actor and actor["__typename"] == "User" else ""


def _bodies(issue: ApiJson) -> tuple[Revision, ...]:
    if not issue["lastEditedAt"]:
        return (Revision(issue["body"], 0, _person(issue["author"])),)
    now = Revision(issue["body"], epoch(issue["lastEditedAt"]), _person(issue["editor"]))
    edits = (issue["userContentEdits"] or {}).get("nodes") or []
    if not 1 < len(edits) < _MAX_EDITS or None in edits:  # some may be missing
        return Revision(None, 0, ""), Revision(None, now.at, ""), now
    # Newest first. Despite its name, `diff` is the whole body after the edit.
    earlier = [
        Revision(None if e["deletedAt"] else e["diff"], epoch(e["editedAt"]), _person(e["editor"]))
        for e in reversed(edits)
    ]
    return (*sorted(earlier, key=lambda revision: revision.at)[:-1], now)
