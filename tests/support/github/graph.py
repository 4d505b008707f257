"""The GraphQL endpoint. Queries are validated and run against the server's schema."""

import re

import graphql

from tests.support.github.issues import in_graphql
from tests.support.github.protection import classic
from tests.support.github.wire import Answer, Refusal, found

ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}


def operation_name(request):
    mutation = re.match(r"\s*mutation[^{]*{\s*(\w+)", request.body["query"])
    return f"mutation {mutation[1]}" if mutation else "query"


def answer(github, request):
    body = request.body
    result = graphql.graphql_sync(
        github.schema, body["query"], Root(github, request.token), None, body.get("variables")
    )
    errors = []
    for error in result.errors or ():
        if isinstance(error.original_error, Refusal):
            kind = ERROR_TYPES.get(error.original_error.answer.status, "UNPROCESSABLE")
            errors.append({"type": kind, "message": error.message})
        else:
            github.violations.append(f"GraphQL: {error.message}")
            errors.append({"message": error.message})
    return Answer(200, {"data": result.data} | ({"errors": errors} if errors else {}))


class Root:
    def __init__(self, github, token):
        self.github, self.token = github, token

    def viewer(self, _):
        return {"login": self.token.login}

    def repository(self, _, owner, name, **ignored):
        github = self.github
        found((owner, name) == (github.owner, github.name) or None)

        def queue(_, branch):
            queued = any(rule.merge_queue for rule in github.protections_of(branch))
            return {"id": "MQ_1"} if queued else None

        def ref(_, qualifiedName):
            rule = classic(github, qualifiedName.removeprefix("refs/heads/"))
            shown = rule and {
                "requiredApprovingReviewCount": rule.approvals or None,
                "requiresConversationResolution": rule.resolved_threads,
            }
            return {"refUpdateRule": shown and github.rulesets.classic_in_graphql() | shown}

        def pull(_, number):
            github.access.require(self.token, "pull_requests")
            return self._pull(github.pulls[number])

        def issue(_, number):
            github.access.require(self.token, "issues")
            return in_graphql(github, github.issues[number])

        return {"mergeQueue": queue, "ref": ref, "pullRequest": pull, "issue": issue}

    def _pull(self, pull):
        def threads(_, first, after=None):
            assert first <= 100, "a connection gives 100 records at most"
            notes, start = self.github.talk.threads(pull.number), int(after or 0)
            end = start + first
            more = {"hasNextPage": end < len(notes), "endCursor": str(end)}
            return {"nodes": [self._thread(note) for note in notes[start:end]], "pageInfo": more}

        def timeline(_, last, itemTypes):
            assert last == 1, "the test server keeps only the latest item"
            if pull.removal:
                return {"nodes": [{"__typename": "RemovedFromMergeQueueEvent", **pull.removal}]}
            kind = "AddedToMergeQueueEvent" if pull.queued else "PullRequestCommit"
            return {"nodes": [{"__typename": kind}]}

        return {
            "id": f"PR_{pull.number}",
            "isDraft": pull.draft,
            "isInMergeQueue": pull.queued,
            "merged": bool(pull.landed),
            "reviewThreads": threads,
            "timelineItems": timeline,
        }

    def _thread(self, note):
        comments = {"nodes": [{"id": f"PRRC_{note.id}"}]}
        return {"id": f"PRRT_{note.id}", "isResolved": note.resolved, "comments": comments}

    def _pull_to_change(self, input, permission):
        self.github.access.require(self.token, permission)
        return self.github.pulls[int(input["pullRequestId"].removeprefix("PR_"))]

    def enqueuePullRequest(self, _, input):
        pull = self._pull_to_change(input, "contents:write")
        self.github.pulls.enqueue(pull, input.get("expectedHeadOid"))
        return {"mergeQueueEntry": {"id": f"MQE_{pull.number}"}}

    def dequeuePullRequest(self, _, input):
        pull = self._pull_to_change({"pullRequestId": input["id"]}, "contents:write")
        if not pull.queued:
            raise Refusal(422, "Pull request is not in the queue")
        self.github.pulls.dequeue(pull, "manual")
        return {"mergeQueueEntry": {"id": f"MQE_{pull.number}"}}

    def markPullRequestReadyForReview(self, _, input):
        pull = self._pull_to_change(input, "pull_requests:write")
        pull.draft = False
        return {"pullRequest": self._pull(pull)}

    def resolveReviewThread(self, _, input):
        self.github.access.require(self.token, "pull_requests:write")
        threads = {f"PRRT_{note.id}": note for note in self.github.talk.inline}
        note = found(threads.get(input["threadId"]))
        note.resolved = True
        return {"thread": self._thread(note)}
