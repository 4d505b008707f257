"""The Forge protocol, put together from the parts of this package."""

import time
from typing import TYPE_CHECKING

from autopilot.core.base import Sha
from autopilot.core.settings import ForgeSettings
from autopilot.core.stops import Halt
from autopilot.forges.backoff import Clock
from autopilot.forges.forge import (
    Check,
    Diagnosis,
    Enqueued,
    Feedback,
    MergeDone,
    MergeRequest,
    NewPullRequest,
    NotMerged,
    Pull,
    Result,
    Rules,
)
from autopilot.forges.github import doctor
from autopilot.forges.github.ci import Ci
from autopilot.forges.github.client import GITHUB, Client
from autopilot.forges.github.comments import Talk
from autopilot.forges.github.merging import Merging
from autopilot.forges.github.pulls import Pulls
from autopilot.forges.github.rules import RuleBook
from autopilot.forges.remote import Remote, TokenSource, fixed_token
from autopilot.git.repository import Repository

if TYPE_CHECKING:
    from autopilot.forges.github.app import App


class GitHubForge:
    hosted = True

    def __init__(
        self,
        repo: Repository,
        settings: ForgeSettings,
        token: str | None,
        *,
        clock: Clock = time.time,
    ) -> None:
        assert settings.repo, "open_forge has checked the settings"
        url = (settings.url or GITHUB).rstrip("/")
        self._app: App | None = None
        source: TokenSource = fixed_token(token or "")
        if settings.app:
            from autopilot.forges.github import app  # PyGithub is slow to load

            self._app = app.App(settings.app, repo.checkout, url, settings.repo, clock)
            source = self._app.token
        self._remote = Remote(repo, settings.remote, url, source, clock=clock)
        self._client = Client(url, settings.repo, source, settings.poll, clock)
        self._rules = RuleBook(self._client)
        self._pulls = Pulls(self._client, self._remote, self._rules)
        self._ci = Ci(self._client)
        self._talk = Talk(self._client)
        self._merging = Merging(self._client, self._pulls, self._rules, self._ci)

    async def tip(self, branch: str) -> Sha | None:
        return await self._remote.tip(branch)

    async def push(self, branch: str, commit: Sha, *, lease: Sha | None) -> None:
        await self._remote.push(branch, commit, lease=lease)

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        if not await self._pulls.any_target(branch):  # GitHub would close those PRs
            await self._remote.delete_branch(branch, lease=lease)

    async def publish(self, proposal: NewPullRequest) -> Pull:
        return await self._pulls.publish(proposal)

    async def find(self, branch: str) -> Pull | None:
        return await self._pulls.find(branch)

    async def get_pull(self, number: int) -> Pull:
        return await self._pulls.get_pull(number)

    async def retarget(self, number: int, target: str) -> None:
        await self._pulls.retarget(number, target)

    async def mark_ready(self, number: int) -> None:
        await self._pulls.mark_ready(number)

    async def rules(self, branch: str) -> Rules:
        return await self._rules.read(branch)

    async def checks(self, commit: Sha) -> list[Check]:
        return await self._ci.checks(commit, self._rules.pins())

    async def rerun(self, check: Check) -> bool:
        return await self._ci.rerun(check)

    async def failure_log(self, check: Check) -> str:
        return await self._ci.failure_log(check)

    async def feedback(self, number: int) -> list[Feedback]:
        return await self._talk.feedback(number)

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        await self._talk.reply(number, to, text, resolve=resolve)

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        return await self._talk.comment(number, key, text, verbatim=verbatim)

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None:
        await self._ci.set_status(commit, name, result, text)

    async def merge(self, request: MergeRequest) -> MergeDone | Enqueued | NotMerged:
        return await self._merging.merge(request)

    async def diagnose(self, base: str) -> list[Diagnosis]:
        found = []
        try:
            if self._app:
                await self._app.token()
            permissions = self._app.permissions if self._app else None
            async for diagnosis in doctor.diagnose(self._client, base, permissions):
                found.append(diagnosis)
            if all(diagnosis.ok for diagnosis in found):
                await self._remote.peek(base)
        except Halt as halt:
            found.append(Diagnosis(False, str(halt)))
        return found

    async def close(self) -> None:
        await self._client.api.close()
        if self._app:
            await self._app.close()
