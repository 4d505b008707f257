"""The forge protocol on GitHub. Opens and reads PRs, and leaves the rest to its sibling modules."""

import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from autopilot.core.base import Sha
from autopilot.core.settings import ForgeSettings
from autopilot.core.stops import Halt
from autopilot.forges.backoff import Clock
from autopilot.forges.forge import Check, Diagnosis, IntendedPull, NewPullRequest, Pull, PullOrigin
from autopilot.forges.github import doctor
from autopilot.forges.github.ci import GitHubCi
from autopilot.forges.github.client import GitHubClient
from autopilot.forges.github.comments import GitHubComments
from autopilot.forges.github.merging import PullMerger
from autopilot.forges.github.obstacles import find_obstacles
from autopilot.forges.github.rules import BranchRules
from autopilot.forges.hosted import HostedForge, parse_pull
from autopilot.forges.http import ApiJson, error_message
from autopilot.forges.remote import Remote, fixed_token
from autopilot.forges.text import as_body, as_comment, as_title, comment_key
from autopilot.git.repository import Repository

if TYPE_CHECKING:
    from autopilot.forges.github.app import GitHubApp

_OPENING = "opening"  # marks the body until labels and reviewers are on, so a crash loses neither
_NEWEST = 40
_READY = """
mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { id } }
}"""


class GitHubForge(HostedForge):
    shortest_poll = 0.75  # at three requests each, about a quarter of GitHub's 900 a minute

    _api: GitHubClient

    def __init__(
        self,
        repo: Repository,
        settings: ForgeSettings,
        token: str | None,
        *,
        clock: Clock = time.time,
    ) -> None:
        assert settings.url and settings.repo, "open_forge has checked the settings"
        url = settings.url.rstrip("/")
        self._app: GitHubApp | None = None
        if settings.app:
            from autopilot.forges.github import app  # PyGithub is slow to load

            self._app = app.GitHubApp(settings.app, repo.checkout, url, settings.repo, clock)
        source = self._app.token if self._app else fixed_token(token or "")
        client = GitHubClient(url, settings.repo, source, settings.poll, clock)
        remote = Remote(repo, settings.remote, url, source, clock=clock)
        super().__init__(client, remote, GitHubComments(client))
        self._rules = BranchRules(client)
        self._ci = GitHubCi(client)
        self._merger = PullMerger(client, self._rules, self._ci)
        # The calls of the protocol that one part answers by itself.
        self.rules = self._rules.read
        self.rerun = self._ci.rerun
        self.failure_log = self._ci.failure_log
        self.set_status = self._ci.set_status
        self.merge = self._merger.merge
        self.dequeue = self._merger.dequeue
        self.queue_removal = self._merger.queue_removal

    async def checks(self, commit: Sha) -> list[Check]:
        return await self._ci.checks(commit, self._rules.required_apps())

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        # GitHub would close the PRs that target it.
        if not await self._api.get("/pulls", state="open", base=branch, per_page=1):
            await super().delete_branch(branch, lease=lease)

    async def get_pull(self, number: int) -> Pull:
        # Each PR embeds its repository, so any push voids every PR's ETag. One list for them all
        # makes that cost one request.
        newest = await self._api.get("/pulls", state="open", per_page=_NEWEST)
        listed = next((pull for pull in newest if pull["number"] == number), None)
        return await self._to_pull(listed or await self._api.get(f"/pulls/{number}"))

    async def origin_of(self, number: int) -> PullOrigin | None:
        if not (pull := await self._api.optional(f"/pulls/{number}", missing=(404,))):
            return None
        author = (pull["user"] or {}).get("login", "ghost")
        return PullOrigin(author, _branch_of(pull), pull["title"], pull["body"] or "")

    async def mark_ready(self, number: int) -> None:
        pull = await self._api.get(f"/pulls/{number}")
        if pull["state"] == "open" and pull.get("draft"):
            await self._api.mutate(_READY, id=pull["node_id"])

    async def _to_pull(self, pull: ApiJson) -> Pull:
        return parse_pull(pull, queued=await self._merger.is_queued(pull))

    async def _newest(self, branch: str, *, thorough: bool = True) -> ApiJson | None:
        owner = self._api.owner
        listed = await self._api.pages("/pulls", state="all", head=f"{owner}:{branch}")
        if owner != self._api.owner:  # the answer showed that the repository was transferred
            return await self._newest(branch)
        # GitHub ignores a filter that it cannot read, so check each.
        ours = [pull for pull in listed if _branch_of(pull) == branch]
        return max(ours, key=lambda pull: (pull["state"] == "open", pull["number"]), default=None)

    async def _open(self, new: NewPullRequest) -> ApiJson:
        unfinished = new.labels or new.reviewers
        body = as_comment(_OPENING, new.body) if unfinished else as_body(new.body).strip()
        fields = {"head": new.branch, "base": new.target, "draft": new.draft}
        fields |= {"title": as_title(new.title), "body": body}
        answer = await self._api.write("POST", "/pulls", fields, allow=(422,))
        if answer.is_success:
            return dict(self._api.read(answer))
        existing = await self._newest(new.branch)
        if existing and existing["state"] == "open":  # another run was quicker
            return existing
        message = error_message(answer)
        if "already exists" in message:
            raise self._api.backoff.begin(f"GitHub does not list {new.branch}'s PR yet")
        raise Halt(
            "person", f"GitHub would not open a PR from {new.branch} to {new.target}: {message}"
        )

    async def _add_labels_and_reviewers(self, pull: ApiJson, new: NewPullRequest) -> None:
        if comment_key(pull["body"] or "") != _OPENING:
            return
        number = pull["number"]
        if new.labels:
            await self._api.write("POST", f"/issues/{number}/labels", {"labels": new.labels})
        # One by one, since a name that GitHub refuses (the author's, a stranger's) voids the rest.
        for reviewer in new.reviewers:
            organisation, _, name = reviewer.removeprefix("@").rpartition("/")
            asked = {"team_reviewers" if organisation else "reviewers": [name]}
            await self._api.write("POST", f"/pulls/{number}/requested_reviewers", asked, (422,))

    async def obstacles(self, pull: IntendedPull) -> list[Diagnosis]:
        if not (repository := await self._api.optional("")):
            return []  # `diagnose` says why
        of_base = await self._rules.of_base(pull.base)
        of_branch = await self._rules.of_new_branch(pull.branch)
        return list(find_obstacles(pull, repository, of_base, of_branch))

    async def _diagnoses(self, base: str) -> AsyncIterator[Diagnosis]:
        if self._app:
            await self._app.token()
        permissions, all_ok = self._app.permissions if self._app else None, True
        async for diagnosis in doctor.diagnose(self._api, base, permissions):
            all_ok &= diagnosis.ok
            yield diagnosis
        if all_ok:
            await self._remote.peek(base)  # raises Halt unless git can reach it too
            await self._remote.try_pushing()  # an ssh key may be another account's

    async def close(self) -> None:
        await super().close()
        if self._app:
            await self._app.close()


def _branch_of(pull: ApiJson) -> str | None:
    """None for a fork's, even if the fork has been deleted."""
    here = (pull["head"]["repo"] or {}).get("full_name") == pull["base"]["repo"]["full_name"]
    return pull["head"]["ref"] if here else None
