"""Merges a PR or adds it to GitHub's merge queue, pinned to the head that passed."""

import asyncio
import re
from dataclasses import replace

from autopilot.core.stops import Halt
from autopilot.core.text import one_line
from autopilot.forges.forge import Enqueued, MergeDone, MergeRequest, NotMerged, QueueRemoval
from autopilot.forges.github.ci import GitHubCi
from autopilot.forges.github.client import ExpiringCache, GitHubClient, RequestRefused
from autopilot.forges.github.rules import BranchRules
from autopilot.forges.http import ApiJson, error_message
from autopilot.forges.text import as_title

_WAITS_FOR_MERGEABLE = (0, 0.05, 0.5, 1, 2, 4)
_METHOD_REFUSED = re.compile(r"(merges|merge commits) are not allowed|can't be rebased", re.I)
_TEMPORARY_REFUSAL = re.compile(
    r"was modified|not mergeable|out of date|in progress|mergeability check", re.I
)
# An administrator's merge would go through some of these, so they are refused here.
_OBSTACLES = {
    "dirty": "it conflicts with its base",
    "behind": "the base's protection requires a head that is up to date with it",
    "blocked": "the base's rules block it: a check, a review, an open thread, or who may merge",
    "unknown": "GitHub has not yet worked out whether it can be merged",
}
_QUEUED = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      id isInMergeQueue merged
      timelineItems(last: 1, itemTypes: [
        ADDED_TO_MERGE_QUEUE_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT,
        PULL_REQUEST_COMMIT, HEAD_REF_FORCE_PUSHED_EVENT
      ]) { nodes { ... on RemovedFromMergeQueueEvent { id reason beforeCommit { oid } } } }
    }
  }
}"""
_ENQUEUE = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { mergeQueueEntry { id } }
}"""
_DEQUEUE = """
mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { mergeQueueEntry { id } } }"""
# The schema leaves the reason a free text. `queue_cleared` is from the webhook's list of them.
_REMOVALS = {
    "manual": QueueRemoval("by_person"),
    "queue_cleared": QueueRemoval("by_person"),
    "failed_checks": QueueRemoval("failed", "a required check failed there"),
    "checks_timed_out": QueueRemoval("timed_out", "its checks outlasted the queue's timeout"),
    "merge_conflict": QueueRemoval("conflict"),
}


class PullMerger:
    def __init__(self, client: GitHubClient, rules: BranchRules, ci: GitHubCi) -> None:
        self._client = client
        self._rules = rules
        self._ci = ci
        self._queued: ExpiringCache[bool] = ExpiringCache(client)

    async def merge(self, request: MergeRequest) -> MergeDone | Enqueued | NotMerged:
        """Reads the PR first, which is how the call after a lost answer learns what happened."""
        pull = await self._await_mergeable(request)
        if decided := _already_decided(pull, request):
            return decided
        target, state = pull["base"]["ref"], pull["mergeable_state"]
        has_queue = (await self._rules.read(target)).merge_queue
        self._queued.forget(request.number)
        if has_queue and await self._ask_if_queued(request.number):
            return Enqueued()
        if state == "behind" and not has_queue:
            self._rules.learn_strict(target)
        # A queue lets nobody past its rules, and its refusal names the rule.
        if state in _OBSTACLES and (state == "dirty" or not has_queue):
            return NotMerged(
                _OBSTACLES[state], needs_person=state == "blocked", conflict=state == "dirty"
            )
        if state == "unstable" and await self._hidden_check_fails(request):
            return NotMerged("a check that the token cannot read has not passed")
        return await (self._enqueue(pull, request) if has_queue else self._send(request))

    async def _await_mergeable(self, request: MergeRequest) -> ApiJson:
        for wait in _WAITS_FOR_MERGEABLE:
            await asyncio.sleep(wait)
            pull: ApiJson = await self._client.get(f"/pulls/{request.number}")
            if pull["mergeable"] is not None or _already_decided(pull, request):
                break
        return pull

    async def _hidden_check_fails(self, request: MergeRequest) -> bool:
        visible = await self._ci.checks(request.head, {})
        explained = any(check.id and check.result != "passed" for check in visible)
        return not (self._ci.sees_check_runs or explained)

    async def _send(self, request: MergeRequest) -> MergeDone | NotMerged:
        body: ApiJson = {"sha": request.head, "merge_method": request.method}
        if request.method != "rebase":
            body["commit_title"] = as_title(request.title)
            body["commit_message"] = request.body
        path = f"/pulls/{request.number}"
        answer = await self._client.write("PUT", f"{path}/merge", body, (405, 409))
        if answer.is_success:
            return MergeDone(self._client.read(answer)["sha"])
        message = error_message(answer)
        if _METHOD_REFUSED.search(message):
            raise Halt("person", f"GitHub says: {message} Allow it there, or change merge.method")
        # An earlier merge, whose answer was lost, may have finished meanwhile.
        refusal = NotMerged(message, needs_person=not _TEMPORARY_REFUSAL.search(message))
        return _already_decided(await self._client.get(path), request) or refusal

    async def _enqueue(
        self, pull: ApiJson, request: MergeRequest
    ) -> MergeDone | Enqueued | NotMerged:
        try:
            await self._client.mutate(_ENQUEUE, id=pull["node_id"], head=request.head)
        except RequestRefused as refusal:
            if decided := _already_decided(
                await self._client.get(f"/pulls/{request.number}"), request
            ):
                return decided
            if not await self._ask_if_queued(request.number):  # or somebody else was quicker
                lasting = not _TEMPORARY_REFUSAL.search(refusal.message)
                return NotMerged(refusal.message, needs_person=lasting)
        return Enqueued()

    async def dequeue(self, number: int) -> None:
        self._queued.forget(number)
        if (pull := await self._in_queue(number))["isInMergeQueue"]:
            try:
                await self._client.mutate(_DEQUEUE, id=pull["id"])
            except RequestRefused:
                if (await self._in_queue(number))["isInMergeQueue"]:  # or it has just left
                    raise

    async def queue_removal(self, number: int) -> QueueRemoval | None:
        event = _last_removal(await self._in_queue(number))
        if event is None:
            return None
        reason = one_line(event["reason"] or "").lower()
        other = QueueRemoval(reason=f"its reason was `{reason}`") if reason else QueueRemoval()
        commit = (event["beforeCommit"] or {}).get("oid")
        return replace(_REMOVALS.get(reason, other), commit=commit, id=event["id"])

    async def is_queued(self, pull: ApiJson) -> bool:
        number, target = pull["number"], pull["base"]["ref"]
        if pull["state"] != "open" or not (await self._rules.last_read(target)).merge_queue:
            return False
        # Only GraphQL knows, but joining and leaving the queue both leave an event in REST.
        events = await self._client.pages(f"/issues/{number}/events")
        version = (len(events), pull["head"]["sha"])
        return await self._queued.get(number, lambda: self._ask_if_queued(number), version)

    async def _ask_if_queued(self, number: int) -> bool:
        pull = await self._in_queue(number)
        # One that is landing leaves the queue first, and must not pass for thrown out of it.
        landing = ((_last_removal(pull) or {}).get("reason") or "").lower() == "merged"
        return bool(pull["isInMergeQueue"] or pull["merged"] or landing)

    async def _in_queue(self, number: int) -> ApiJson:
        return dict((await self._client.query(_QUEUED, number=number))["pullRequest"])


def _last_removal(pull: ApiJson) -> ApiJson | None:
    """The query asks for no field of any other event."""
    return next(filter(None, pull["timelineItems"]["nodes"]), None)


def _already_decided(pull: ApiJson, request: MergeRequest) -> MergeDone | NotMerged | None:
    if pull["head"]["sha"] != request.head:
        return NotMerged(f"its head is now {pull['head']['sha'][:10]}")
    if pull["merged"]:
        return MergeDone(pull["merge_commit_sha"])
    if pull["state"] != "open":
        return NotMerged("it is closed")
    return NotMerged("it is a draft") if pull.get("draft") else None
