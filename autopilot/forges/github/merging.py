"""One merge, pinned to the head that passed."""

import asyncio
import re

from autopilot.core.stops import Halt
from autopilot.forges.forge import Enqueued, MergeDone, MergeRequest, NotMerged
from autopilot.forges.github.ci import Ci
from autopilot.forges.github.client import Client, Json, RequestRefused
from autopilot.forges.github.pulls import Pulls
from autopilot.forges.github.rules import RuleBook
from autopilot.forges.http import explanation
from autopilot.forges.text import as_body, as_title

_WAITS_FOR_MERGEABLE = (0, 0.05, 0.5, 1, 2, 4)
_METHOD_REFUSED = re.compile(r"(merges|merge commits) are not allowed|can't be rebased", re.I)
_PASSING_REFUSAL = re.compile(r"was modified|not mergeable|out of date|in progress", re.I)
# An administrator's merge would go through some of these, so they are refused here.
_OBSTACLES = {
    "dirty": "it conflicts with its base",
    "behind": "the base's protection asks for a head that holds the base",
    "blocked": "the base's rules block it: a check, a review, an open thread, or who may merge",
    "unknown": "GitHub has not yet worked out whether it can be merged",
}
_ENQUEUE = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } }
}"""


class Merging:
    def __init__(self, client: Client, pulls: Pulls, rules: RuleBook, ci: Ci) -> None:
        self._client = client
        self._pulls = pulls
        self._rules = rules
        self._ci = ci

    async def merge(self, request: MergeRequest) -> MergeDone | Enqueued | NotMerged:
        """Begins by looking, which is how the call after a lost answer learns what happened."""
        pull = await self._settled(request)
        if decided := _foregone(pull, request):
            return decided
        target, state = pull["base"]["ref"], pull["mergeable_state"]
        if (await self._rules.read(target)).merge_queue:
            return await self._enqueue(pull, request)
        if state == "behind":
            self._rules.learn_strict(target)
        if state in _OBSTACLES:
            return NotMerged(
                _OBSTACLES[state], needs_person=state == "blocked", conflict=state == "dirty"
            )
        if state == "unstable" and await self._hidden_check_fails(request):
            return NotMerged("a check that the token cannot read has not passed")
        return await self._send(request)

    async def _settled(self, request: MergeRequest) -> Json:
        for wait in _WAITS_FOR_MERGEABLE:
            await asyncio.sleep(wait)
            pull: Json = await self._client.get(f"/pulls/{request.number}")
            if pull["mergeable"] is not None or _foregone(pull, request):
                break
        return pull

    async def _hidden_check_fails(self, request: MergeRequest) -> bool:
        visible = await self._ci.checks(request.head, {})
        explained = any(check.id and check.result != "passed" for check in visible)
        return not (self._ci.sees_check_runs or explained)

    async def _send(self, request: MergeRequest) -> MergeDone | NotMerged:
        body: Json = {"sha": request.head, "merge_method": request.method}
        if request.method != "rebase":
            body["commit_title"] = as_title(request.title)
            body["commit_message"] = as_body(request.message)
        path = f"/pulls/{request.number}"
        answer = await self._client.write("PUT", f"{path}/merge", body, (405, 409))
        if answer.is_success:
            return MergeDone(self._client.api.read(answer)["sha"])
        said = explanation(answer)
        if _METHOD_REFUSED.search(said):
            raise Halt("person", f"GitHub says: {said} Allow it there, or change merge.method")
        # An earlier merge, whose answer was lost, may have finished meanwhile.
        refusal = NotMerged(said, needs_person=not _PASSING_REFUSAL.search(said))
        return _foregone(await self._client.get(path), request) or refusal

    async def _enqueue(self, pull: Json, request: MergeRequest) -> Enqueued | NotMerged:
        if not await self._pulls.queued_now(request.number):
            try:
                await self._client.mutate(_ENQUEUE, id=pull["node_id"], head=request.head)
            except RequestRefused as refusal:
                return NotMerged(refusal.said, needs_person=True)
        return Enqueued()


def _foregone(pull: Json, request: MergeRequest) -> MergeDone | NotMerged | None:
    if pull["head"]["sha"] != request.head:
        return NotMerged(f"its head is now {pull['head']['sha'][:10]}")
    if pull["merged"]:
        return MergeDone(pull["merge_commit_sha"])
    if pull["state"] != "open":
        return NotMerged("it is closed")
    return NotMerged("it is a draft") if pull.get("draft") else None
