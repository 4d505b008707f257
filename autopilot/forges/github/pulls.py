"""Opening, finding and looking at pull requests."""

from autopilot.core.stops import Halt
from autopilot.forges.forge import NewPullRequest, Pull
from autopilot.forges.github.client import Client, Json, Memo
from autopilot.forges.github.rules import RuleBook
from autopilot.forges.http import explanation
from autopilot.forges.remote import Remote
from autopilot.forges.text import as_body, as_comment, as_title, comment_key

_OPENING = "opening"  # marks the body until labels and reviewers are on, so a crash loses neither
_NEWEST = 40
_QUEUED = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { isInMergeQueue merged } }
}"""
_READY = """
mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { pullRequest { id } }
}"""


class Pulls:
    def __init__(self, client: Client, remote: Remote, rules: RuleBook) -> None:
        self._remote = remote
        self._client = client
        self._rules = rules
        self._queued: Memo[bool] = Memo(client)

    async def publish(self, proposal: NewPullRequest) -> Pull:
        pull = await self._newest(proposal.branch)
        if pull and pull["merged_at"] and await self._nothing_since(pull):
            return await self._read(pull)  # a person was quicker
        if pull is None or pull["state"] != "open":
            pull = await self._create(proposal)
        if comment_key(pull["body"] or "") == _OPENING:
            await self._decorate(pull["number"], proposal)
        now = {"body": (pull["body"] or "").strip(), "base": pull["base"]["ref"]}
        wanted = {"body": as_body(proposal.body).strip(), "base": proposal.target}
        if changes := {key: value for key, value in wanted.items() if value != now[key]}:
            answer = await self._client.write("PATCH", f"/pulls/{pull['number']}", changes)
            pull = self._client.api.read(answer)
        return await self._read(pull)

    async def find(self, branch: str) -> Pull | None:
        pull = await self._newest(branch)
        return await self._read(pull) if pull else None

    async def get_pull(self, number: int) -> Pull:
        # Each PR embeds its repository, so any push voids every PR's ETag. One list for them all
        # makes that cost one request.
        newest = await self._client.get("/pulls", state="open", per_page=_NEWEST)
        listed = next((pull for pull in newest if pull["number"] == number), None)
        return await self._read(listed or await self._client.get(f"/pulls/{number}"))

    async def retarget(self, number: int, target: str) -> None:
        pull = await self._client.get(f"/pulls/{number}")
        if pull["state"] == "open" and pull["base"]["ref"] != target:
            await self._client.write("PATCH", f"/pulls/{number}", {"base": target})

    async def mark_ready(self, number: int) -> None:
        pull = await self._client.get(f"/pulls/{number}")
        if pull["state"] == "open" and pull.get("draft"):
            await self._client.mutate(_READY, id=pull["node_id"])

    async def any_target(self, branch: str) -> bool:
        return bool(await self._client.get("/pulls", state="open", base=branch, per_page=1))

    async def queued_now(self, number: int) -> bool:
        self._queued.forget(number)
        return await self._ask_if_queued(number)

    async def _ask_if_queued(self, number: int) -> bool:
        pull = (await self._client.query(_QUEUED, number=number))["pullRequest"]
        # One that landed since REST showed it open must not pass for thrown out of the queue.
        return bool(pull["isInMergeQueue"] or pull["merged"])

    async def _read(self, pull: Json) -> Pull:
        number, target, merged = pull["number"], pull["base"]["ref"], bool(pull["merged_at"])
        queued = False
        if pull["state"] == "open" and (await self._rules.last_read(target)).merge_queue:
            # Only GraphQL knows, but joining and leaving the queue both leave an event in REST.
            events = await self._client.pages(f"/issues/{number}/events")
            sign = (len(events), pull["head"]["sha"])
            queued = await self._queued.get(number, lambda: self._ask_if_queued(number), sign)
        return Pull(
            number=number,
            state="merged" if merged else pull["state"],
            head=pull["head"]["sha"],
            target=target,
            url=pull["html_url"],
            draft=pull.get("draft", False),
            queued=queued,
            landed=pull["merge_commit_sha"] if merged else None,  # before that, a test merge
        )

    async def _newest(self, branch: str) -> Json | None:
        """An open one comes first. GitHub ignores a filter that it cannot read, so check each."""
        head = f"{self._client.owner}:{branch}"
        ours = [
            pull
            for pull in await self._client.pages("/pulls", state="all", head=head)
            if pull["head"]["ref"] == branch
            and (pull["head"]["repo"] or {}).get("full_name") == pull["base"]["repo"]["full_name"]
        ]
        return max(ours, key=lambda pull: (pull["state"] == "open", pull["number"]), default=None)

    async def _nothing_since(self, pull: Json) -> bool:
        return await self._remote.peek(pull["head"]["ref"]) in (None, pull["head"]["sha"])

    async def _create(self, proposal: NewPullRequest) -> Json:
        unfinished = proposal.labels or proposal.reviewers
        body = as_comment(_OPENING, proposal.body) if unfinished else as_body(proposal.body).strip()
        new = {"head": proposal.branch, "base": proposal.target, "draft": proposal.draft}
        new |= {"title": as_title(proposal.title), "body": body}
        answer = await self._client.write("POST", "/pulls", new, (422,))
        if answer.is_success:
            return dict(self._client.api.read(answer))
        rival = await self._newest(proposal.branch)
        if rival and rival["state"] == "open":  # another run was quicker
            return rival
        said = explanation(answer)
        if "already exists" in said:
            raise self._client.api.pause.begin(f"GitHub does not list {proposal.branch}'s PR yet")
        raise Halt(
            "person",
            f"GitHub would not open a PR from {proposal.branch} to {proposal.target}: {said}",
        )

    async def _decorate(self, number: int, proposal: NewPullRequest) -> None:
        if proposal.labels:
            labels = {"labels": proposal.labels}
            await self._client.write("POST", f"/issues/{number}/labels", labels)
        # One by one, since a name that GitHub refuses (the author's, a stranger's) voids the rest.
        for reviewer in proposal.reviewers:
            organisation, _, name = reviewer.removeprefix("@").rpartition("/")
            asked = {"team_reviewers" if organisation else "reviewers": [name]}
            await self._client.write("POST", f"/pulls/{number}/requested_reviewers", asked, (422,))
