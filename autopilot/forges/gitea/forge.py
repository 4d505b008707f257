"""The forge protocol on Gitea."""

import re
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from urllib.parse import quote

from autopilot.core.base import Sha
from autopilot.core.settings import ForgeSettings
from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.backoff import Clock
from autopilot.forges.forge import (
    Check,
    Diagnosis,
    IntendedPull,
    MergeDone,
    MergeRequest,
    NewPullRequest,
    NotMerged,
    Pull,
    PullOrigin,
    Result,
    Rules,
)
from autopilot.forges.gitea.comments import GiteaComments, author_of
from autopilot.forges.gitea.obstacles import find_obstacles
from autopilot.forges.hosted import STATUS_STATES, HostedForge, parse_pull
from autopilot.forges.hosted_tracker import issues_turned_off
from autopilot.forges.http import Api, ApiJson, error_message
from autopilot.forges.obstacles import renamed
from autopilot.forges.remote import Remote, fixed_token
from autopilot.forges.text import TITLE_LIMIT, as_body, as_title
from autopilot.git.repository import Repository
from autopilot.storage.async_locks import SharedLock

_DRAFT = "WIP: "  # a title is all that makes a draft
_DRAFT_MARKS = re.compile(r"^((WIP:|\[WIP\])\s*)+(?=\S)", re.IGNORECASE)
_RESULTS: dict[str, Result] = {
    "pending": "pending",
    "success": "passed",
    "warning": "passed",
    "skipped": "passed",
}
_PATTERN = re.compile(r"[*?\[{]")
_PAGE = 50
_CLOSED_SEARCHED = 250  # PRs cannot be listed by branch, and the closed ones never end
_NEVER_ALLOWED = re.compile(r"not allowed|merge style|sign", re.IGNORECASE)
_TEMPORARY_REFUSAL = re.compile(r"try again later|behind the base", re.IGNORECASE)


class GiteaForge(HostedForge):
    def __init__(
        self, repo: Repository, forge: ForgeSettings, token: str, *, clock: Clock = time.time
    ) -> None:
        source, url = fixed_token(token), f"{forge.url}/api/v1"
        api = Api(
            "Gitea",
            f"{url}/repos/{forge.repo}",
            source,
            page_size=("limit", _PAGE),
            reads_apart=True,  # opening or merging a PR takes it a second or two
            clock=clock,
        )
        remote = Remote(repo, forge.remote, forge.url, source, clock=clock)
        self._comments = GiteaComments(api, f"{url}/user")
        super().__init__(api, remote, self._comments)
        self._opening = SharedLock(repo.home.folder / "opening.lock")
        self._given_name = forge.repo or ""
        self._found_strict: set[str] = set()
        self._statuses_set: dict[tuple[Sha, str], tuple[Result, str]] = {}

    async def publish(self, new: NewPullRequest) -> Pull:
        async with self._opening:  # Gitea's own check for a duplicate lets two at once through
            return await super().publish(new)

    async def _open(self, new: NewPullRequest) -> ApiJson:
        title = _DRAFT_MARKS.sub("", as_title(new.title, TITLE_LIMIT - len(_DRAFT)))
        body = {
            "head": new.branch,
            "base": new.target,
            "title": _DRAFT + title if new.draft else title,
            "body": as_body(new.body),
        }
        answer = await self._api.write("POST", "/pulls", body, allow=(409,))
        # 409: somebody else was quicker.
        pull = self._api.read(answer) if answer.is_success else await self._newest(new.branch)
        if not pull:
            raise Halt("person", f"Gitea will not open a PR: {error_message(answer)}")
        return pull

    async def _add_labels_and_reviewers(self, pull: ApiJson, new: NewPullRequest) -> None:
        number = pull["number"]
        if missing := set(new.labels) - {label["name"] for label in pull["labels"] or ()}:
            await self._api.write("POST", f"/issues/{number}/labels", {"labels": sorted(missing)})
        # Each reviewer once, since asking again would set aside the review that they gave.
        reviews = await self._api.pages(f"/pulls/{number}/reviews") if new.reviewers else []
        asked = {author_of(review).lower() for review in reviews}
        asked |= {f"/{review['team']['name'].lower()}" for review in reviews if review["team"]}
        for reviewer in new.reviewers:
            _, slash, name = reviewer.rpartition("/")  # `organization/team`, or a login
            if f"{slash}{name}".lower() not in asked:
                await self._api.write(
                    "POST",
                    f"/pulls/{number}/requested_reviewers",
                    {"team_reviewers" if slash else "reviewers": [name]},
                    allow=(404, 422),  # unknown, or the PR's author: no reason to stop the run
                )

    async def _newest(self, branch: str, *, thorough: bool = True) -> ApiJson | None:
        closed = _CLOSED_SEARCHED if thorough else _PAGE
        for state, sort, enough in (("open", "oldest", None), ("closed", "recentupdate", closed)):
            pulls: list[ApiJson] = await self._api.pages(
                "/pulls", enough=enough, state=state, sort=sort
            )
            if own := [pull for pull in pulls if pull and _branch_of(pull) == branch]:
                return max(own, key=lambda pull: pull["number"])
        return None

    async def get_pull(self, number: int) -> Pull:
        return await self._to_pull(await self._api.get(f"/pulls/{number}"))

    async def origin_of(self, number: int) -> PullOrigin | None:
        if not (pull := await self._api.optional(f"/pulls/{number}", missing=(404,))):
            return None
        return PullOrigin(author_of(pull), _branch_of(pull), pull["title"], pull["body"] or "")

    async def _to_pull(self, pull: ApiJson) -> Pull:
        parsed = parse_pull(pull)
        if parsed.state != "merged":
            return parsed
        # The answer follows the branch even now, so later commits would pass for merged.
        [ref] = await self._api.get(f"/git/refs/pull/{parsed.number}/head")
        return replace(parsed, head=ref["object"]["sha"])

    async def mark_ready(self, number: int) -> None:
        pull = await self._api.get(f"/pulls/{number}")
        if (title := _DRAFT_MARKS.sub("", pull["title"])) != pull["title"]:
            await self._edit(number, {"title": title})
        elif pull.get("draft"):
            raise Halt("person", f"PR {number} is a draft by its title. Remove the prefix")

    async def rules(self, branch: str) -> Rules:
        shown = await self._api.optional(f"/branches/{quote(branch)}", missing=(404,))
        if shown is None:
            return Rules()
        # Only an administrator is told the rule's name. Others learn of strictness by a refusal.
        if rule := shown["effective_branch_protection_name"]:
            protection = await self._api.get(f"/branch_protections/{quote(rule, safe='')}")
            strict = protection["block_on_outdated_branch"]
        else:
            strict = branch in self._found_strict
        wanted = shown["status_check_contexts"] if shown["enable_status_check"] else None
        # No check has a pattern as its name. Gitea still enforces those when asked to merge.
        names = frozenset(name for name in wanted or () if not _PATTERN.search(name))
        return Rules(required_checks=names, strict=strict, approvals=shown["required_approvals"])

    async def checks(self, commit: Sha) -> list[Check]:
        # The answer's own `state` sums up only the page that it is on.
        return [
            Check(
                name=status["context"],
                result=_RESULTS.get(status["status"], "failed"),
                id=str(status["id"]),
                detail=status["description"],
                url=status["target_url"] or None,
            )
            for status in await self._api.pages(f"/commits/{commit}/status", "statuses")
        ]

    async def rerun(self, check: Check) -> bool:
        return False  # Gitea's API has no such call

    async def failure_log(self, check: Check) -> str:
        parts = (f"Job: {check.name}", check.detail, check.url and f"Log: {check.url}")
        return "\n".join(one_line(part, 4000) for part in parts if part)

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None:
        text = as_title(text)
        # Taken out meanwhile, so that after a lost answer Gitea is asked what it shows.
        shown = self._statuses_set.pop((commit, name), None) or next(
            iter([(c.result, c.detail) for c in await self.checks(commit) if c.name == name]), None
        )
        if shown != (result, text):
            status = {"context": name, "state": STATUS_STATES[result], "description": text}
            await self._api.write("POST", f"/statuses/{commit}", status)
        self._statuses_set[commit, name] = result, text

    async def merge(self, request: MergeRequest) -> MergeDone | NotMerged:
        pull = await self.get_pull(request.number)  # the last call's answer may have been lost
        if pull.landed:
            return MergeDone(pull.landed)
        if pull.state != "open":
            return NotMerged(f"the PR is {pull.state}")
        if pull.head != request.head:
            return NotMerged("the PR's head has moved")
        answer = await self._api.write(
            "POST",
            f"/pulls/{request.number}/merge",
            {
                "Do": request.method,
                "head_commit_id": request.head,  # GitHub's `sha` would be ignored
                "MergeTitleField": as_title(request.title),
                "MergeMessageField": request.body,
                "delete_branch_after_merge": False,
            },
            allow=(405, 409, 500),  # 500 is how it reports a conflict that it had not yet seen
        )
        if landed := parse_pull(await self._api.get(f"/pulls/{request.number}")).landed:
            return MergeDone(landed)
        message = error_message(answer) or f"status {answer.status_code}"
        if answer.status_code == 405 and _NEVER_ALLOWED.search(message):
            raise Halt(
                "person",
                f"Gitea will not merge PR {request.number}: {message}. "
                "Change merge.method or the repository's settings, or merge it by hand",
            )
        if "behind the base" in message:
            self._found_strict.add(pull.target)
        forbidden = answer.status_code == 405 and not _TEMPORARY_REFUSAL.search(message)
        conflict = "try again later" in message.lower()  # or it is still working that out
        return NotMerged(
            f"Gitea did not merge: {message}", needs_person=forbidden, conflict=conflict
        )

    async def obstacles(self, pull: IntendedPull) -> list[Diagnosis]:
        return [each async for each in find_obstacles(self._api, pull)]

    async def _diagnoses(self, base: str) -> AsyncIterator[Diagnosis]:
        login = await self._comments.login()  # Gitea's refusals name the scope that is missing
        yield Diagnosis(True, f"Gitea accepts the token of {login}")
        repository = await self._api.get("")
        await self._api.get("/issues", limit=1)
        name, permissions = repository["full_name"], repository["permissions"]
        if name.lower() != self._given_name.lower():
            yield renamed(self._given_name, name)
        errors = []
        if not permissions["push"]:
            errors.append(f"{login} may not write to {name}. Give them write access")
        if not permissions["admin"] and await self._comments.belongs_to_organization():
            errors.append(
                f"{login} cannot see who may write to {name}, so comments count only from people "
                f"who approve or request changes. Make {login} an administrator of the repository"
            )
        if not await self._remote.peek(base):
            errors.append(f"{name} has no branch {base}. Push it, or set `base`")
        for text in errors or [f"{login} has write access to {name}"]:
            yield Diagnosis(not errors, text)
        if not repository["has_issues"] or repository.get("external_tracker"):
            yield Diagnosis(True, issues_turned_off(name), warning=True)


def _branch_of(pull: ApiJson) -> str | None:
    """None for a fork's. `ref` would not do: it changes when the branch is deleted."""
    head = pull["head"] or {}
    return head.get("label") or None if head.get("repo_id") == pull["base"]["repo_id"] else None
