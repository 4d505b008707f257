"""The forge protocol on Gitea."""

import re
import time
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
    Feedback,
    MergeDone,
    MergeRequest,
    NewPullRequest,
    NotMerged,
    Pull,
    Result,
    Rules,
)
from autopilot.forges.gitea import parsing
from autopilot.forges.gitea.comments import Discussion
from autopilot.forges.gitea.doctor import diagnose
from autopilot.forges.gitea.parsing import Json
from autopilot.forges.http import Api, explanation
from autopilot.forges.remote import Remote, fixed_token
from autopilot.forges.text import TITLE_LIMIT, as_body, as_title
from autopilot.git.repository import Repository
from autopilot.storage.async_locks import SharedLock

_DRAFT = "WIP: "  # a title is all that makes a draft
_DRAFT_MARKS = re.compile(r"^((WIP:|\[WIP\])\s*)+(?=\S)", re.IGNORECASE)
_STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
_PAGE = 50
_CLOSED_SEARCHED = 250  # PRs cannot be listed by branch, and the closed ones never end
_NEVER_ALLOWED = re.compile(r"not allowed|merge style|sign", re.IGNORECASE)
_PASSING_REFUSAL = re.compile(r"try again later|behind the base", re.IGNORECASE)


class GiteaForge:
    hosted = True

    def __init__(
        self, repo: Repository, forge: ForgeSettings, token: str, *, clock: Clock = time.time
    ) -> None:
        source = fixed_token(token)
        self._root = f"/repos/{forge.repo}"
        self._api = Api(
            "Gitea", f"{forge.url}/api/v1", source, page_size=("limit", _PAGE), clock=clock
        )
        self._remote = Remote(repo, forge.remote, forge.url, source, clock=clock)
        self._discussion = Discussion(self._api, self._root)
        self._opening = SharedLock(repo.home.folder / "opening.lock")
        self._found_strict: set[str] = set()

    async def tip(self, branch: str) -> Sha | None:
        return await self._remote.tip(branch)

    async def push(self, branch: str, commit: Sha, *, lease: Sha | None) -> None:
        await self._remote.push(branch, commit, lease=lease)

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        await self._remote.delete_branch(branch, lease=lease)

    async def publish(self, proposal: NewPullRequest) -> Pull:
        async with self._opening:  # Gitea's own check for a duplicate lets two at once through
            pull = await self._newest(proposal.branch, closed=_PAGE)
            if pull and pull["merged"]:
                merged = await self._read(pull)
                if await self._remote.peek(proposal.branch) in (None, merged.head):
                    return merged  # there is nothing new to propose
            if not pull or pull["state"] != "open":
                pull = await self._open(proposal)
        wanted = {"body": as_body(proposal.body), "base": proposal.target}
        present = {"body": pull["body"], "base": pull["base"]["ref"]}
        if changes := {key: value for key, value in wanted.items() if value != present[key]}:
            await self._edit(pull["number"], changes)
        await self._label(pull, proposal.labels)
        await self._invite(pull["number"], proposal.reviewers)
        return await self.get_pull(pull["number"]) if changes else parsing.pull(pull)

    async def _open(self, proposal: NewPullRequest) -> Json:
        title = _DRAFT_MARKS.sub("", as_title(proposal.title, TITLE_LIMIT - len(_DRAFT)))
        new = {
            "head": proposal.branch,
            "base": proposal.target,
            "title": _DRAFT + title if proposal.draft else title,
            "body": as_body(proposal.body),
        }
        answer = await self._api.request("POST", f"{self._root}/pulls", json=new, allow=(409,))
        # 409: somebody else was quicker.
        pull = self._api.read(answer) if answer.is_success else await self._newest(proposal.branch)
        if not pull:
            raise Halt("person", f"Gitea will not open a PR: {explanation(answer)}")
        return pull

    async def _label(self, pull: Json, labels: tuple[str, ...]) -> None:
        if missing := set(labels) - {label["name"] for label in pull["labels"] or ()}:
            path = f"{self._root}/issues/{pull['number']}/labels"
            await self._api.write("POST", path, {"labels": sorted(missing)})

    async def _invite(self, number: int, reviewers: tuple[str, ...]) -> None:
        """Each once, since asking again would set aside the review that they gave."""
        reviews = await self._discussion.reviews(number) if reviewers else []
        asked = {parsing.login(review).lower() for review in reviews}
        asked |= {f"/{review['team']['name'].lower()}" for review in reviews if review["team"]}
        for reviewer in reviewers:
            _, slash, name = reviewer.rpartition("/")  # `organization/team`, or a login
            if f"{slash}{name}".lower() not in asked:
                await self._api.request(
                    "POST",
                    f"{self._root}/pulls/{number}/requested_reviewers",
                    json={"team_reviewers" if slash else "reviewers": [name]},
                    allow=(404, 422),  # unknown, or the PR's author: no reason to stop the night
                )

    async def find(self, branch: str) -> Pull | None:
        pull = await self._newest(branch)
        return await self._read(pull) if pull else None

    async def _newest(self, branch: str, *, closed: int = _CLOSED_SEARCHED) -> Json | None:
        for query, enough in (
            ({"state": "open", "sort": "oldest"}, None),
            ({"state": "closed", "sort": "recentupdate"}, closed),
        ):
            pulls: list[Json] = await self._api.pages(f"{self._root}/pulls", query, enough=enough)
            if own := [pull for pull in pulls if pull and parsing.is_from(pull, branch)]:
                return max(own, key=lambda pull: pull["number"])
        return None

    async def get_pull(self, number: int) -> Pull:
        return await self._read(await self._api.get(f"{self._root}/pulls/{number}"))

    async def _read(self, answer: Json) -> Pull:
        pull = parsing.pull(answer)
        if pull.state != "merged":
            return pull
        # The answer follows the branch even now, so later commits would pass for merged.
        [ref] = await self._api.get(f"{self._root}/git/refs/pull/{pull.number}/head")
        return replace(pull, head=ref["object"]["sha"])

    async def retarget(self, number: int, target: str) -> None:
        pull = await self.get_pull(number)
        if pull.state == "open" and pull.target != target:
            await self._edit(number, {"base": target})

    async def mark_ready(self, number: int) -> None:
        pull = await self._api.get(f"{self._root}/pulls/{number}")
        if (title := _DRAFT_MARKS.sub("", pull["title"])) != pull["title"]:
            await self._edit(number, {"title": title})
        elif pull.get("draft"):
            raise Halt("person", f"PR {number} is a draft by its title. Remove the prefix")

    async def _edit(self, number: int, changes: dict[str, str]) -> None:
        await self._api.write("PATCH", f"{self._root}/pulls/{number}", changes)

    async def rules(self, branch: str) -> Rules:
        path = f"{self._root}/branches/{quote(branch)}"
        answer = await self._api.request("GET", path, allow=(404,))
        if not answer.is_success:
            return Rules()
        shown = self._api.read(answer)
        # Only an administrator is told the rule's name. Others learn of strictness by a refusal.
        if rule := shown["effective_branch_protection_name"]:
            path = f"{self._root}/branch_protections/{quote(rule, safe='')}"
            strict = (await self._api.get(path))["block_on_outdated_branch"]
        else:
            strict = branch in self._found_strict
        return parsing.rules(shown, strict=strict)

    async def checks(self, commit: Sha) -> list[Check]:
        # The answer's own `state` sums up only the page that it is on.
        statuses = await self._api.pages(f"{self._root}/commits/{commit}/status", key="statuses")
        return [parsing.check(status) for status in statuses]

    async def rerun(self, check: Check) -> bool:
        return False  # Gitea's API has no such call

    async def failure_log(self, check: Check) -> str:
        parts = (f"Job: {check.name}", check.detail, check.url and f"Log: {check.url}")
        return "\n".join(one_line(part, 4000) for part in parts if part)

    async def set_status(self, commit: Sha, name: str, result: Result, text: str) -> None:
        text = as_title(text)
        shown = {(check.name, check.result, check.detail) for check in await self.checks(commit)}
        if (name, result, text) not in shown:
            status = {"context": name, "state": _STATES[result], "description": text}
            await self._api.write("POST", f"{self._root}/statuses/{commit}", status)

    async def feedback(self, number: int) -> list[Feedback]:
        return await self._discussion.feedback(number)

    async def reply(self, number: int, to: str, text: str, *, resolve: bool) -> None:
        await self._discussion.reply(number, to, text)

    async def comment(self, number: int, key: str, text: str, *, verbatim: bool = False) -> float:
        return await self._discussion.comment(number, key, text, verbatim=verbatim)

    async def merge(self, request: MergeRequest) -> MergeDone | NotMerged:
        pull = await self.get_pull(request.number)  # the last call's answer may have been lost
        if pull.landed:
            return MergeDone(pull.landed)
        if pull.state != "open":
            return NotMerged(f"the PR is {pull.state}")
        if pull.head != request.head:
            return NotMerged("the PR's head has moved")
        answer = await self._api.request(
            "POST",
            f"{self._root}/pulls/{request.number}/merge",
            json={
                "Do": request.method,
                "head_commit_id": request.head,  # GitHub's `sha` would be ignored
                "MergeTitleField": as_title(request.title),
                "MergeMessageField": as_body(request.message),
                "delete_branch_after_merge": False,
            },
            allow=(405, 409, 500),  # 500 is how it reports a conflict that it had not yet seen
        )
        if landed := (await self.get_pull(request.number)).landed:
            return MergeDone(landed)
        said = explanation(answer) or f"status {answer.status_code}"
        if answer.status_code == 405 and _NEVER_ALLOWED.search(said):
            raise Halt(
                "person",
                f"Gitea will not merge PR {request.number}: {said}. "
                "Change merge.method or the repository's settings, or merge it by hand",
            )
        if "behind the base" in said:
            self._found_strict.add(pull.target)
        ruled_out = answer.status_code == 405 and not _PASSING_REFUSAL.search(said)
        conflict = "try again later" in said.lower()  # or it is still working that out
        return NotMerged(f"Gitea did not merge: {said}", needs_person=ruled_out, conflict=conflict)

    async def diagnose(self, base: str) -> list[Diagnosis]:
        return await diagnose(self._api, self._root, self._remote, self._discussion, base)

    async def close(self) -> None:
        await self._api.close()
