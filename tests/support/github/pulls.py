"""Pull requests: opening, editing, merging and the merge queue."""

import re
from dataclasses import dataclass, field

from tests.support.github.bare import Conflict
from tests.support.github.wire import REPO, Answer, Refusal, found, invalid, page, route, stamp

CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:[\w.-]+/[\w.-]+)?#(\d+)", re.I
)


@dataclass
class Pull:
    number: int
    author: str
    branch: str
    base: str
    head: str
    title: str
    body: str
    draft: bool = False
    fork: str | None = None  # its owner
    state: str = "open"
    landed: str | None = None
    names_commit: bool = True  # `merge_commit_sha` may be null
    merged_at: float | None = None
    queued: bool = False
    group: str | None = None  # the commit that the merge queue last built for it
    removal: dict | None = None  # from the queue, unless it has joined or been pushed to since
    labels: list = field(default_factory=list)
    reviewers: list = field(default_factory=list)
    events: list = field(default_factory=list)
    computed: tuple = ()  # the base and head for which `mergeable` is known


class Pulls:
    def __init__(self, github):
        self.github = github
        self.all = {}
        self.issues = {}  # number: "open" or "closed"
        self.merges = []  # (number, head), as they landed
        self.queue_method = "squash"
        self.on_group = lambda pull: None  # each PR that joins the merge queue

    def __getitem__(self, number):
        return found(self.all.get(number))

    def open_ones(self):
        return [pull for pull in self.all.values() if pull.state == "open"]

    def _number(self):
        return len(self.all) + len(self.issues) + 1

    def open_issue(self):
        self.issues[number := self._number()] = "open"
        return number

    def open(self, author, branch, base, title, body="", *, draft=False, fork=None):
        tips = self.github.sync()
        if branch not in tips or base not in tips:
            raise invalid("The head or the base is invalid")
        if any((p.branch, p.base, p.fork) == (branch, base, fork) for p in self.open_ones()):
            raise invalid(f"A pull request already exists for {self.github.owner}:{branch}.")
        if self.github.bare.holds(tips[base], tips[branch]):
            raise invalid(f"No commits between {base} and {branch}")
        pull = Pull(self._number(), author, branch, base, tips[branch], title, body, draft, fork)
        self.all[pull.number] = pull
        self._new_head(pull)
        return pull

    def follow(self, tips):
        """What a push does to the open PRs."""
        for pull in self.open_ones():
            if pull.branch not in tips or pull.base not in tips:
                self.close(pull)
            elif pull.head != tips[pull.branch]:
                # GitHub refuses most pushes to a queued PR. One that gets in leaves it queued.
                pull.head, pull.removal = tips[pull.branch], None
                if any(rule.dismiss_stale for rule in self.github.protections_of(pull.base)):
                    self.github.talk.dismiss_approvals(pull.number)
                self._new_head(pull)

    def _new_head(self, pull):
        self.github.bare.git("update-ref", f"refs/pull/{pull.number}/head", pull.head)
        self.github.ci.on_head(pull.head, pull.branch)

    def close(self, pull):
        self.dequeue(pull)
        pull.state = "closed"
        pull.events.append("closed")

    def obstacle(self, pull, rules):
        """(mergeable_state, message) for the first of these rules that the PR does not meet."""
        verdicts = self.github.ci.verdicts(pull.head)
        approvals, objections = self.github.talk.standing(pull.number)
        for rule in rules:
            for name, app in rule.checks.items():
                named = [ok for (n, by), ok in verdicts.items() if n == name and app in (None, by)]
                if not (named and all(named)):
                    return "blocked", f'Required status check "{name}" is expected.'
            if rule.approvals and (approvals < rule.approvals or objections):
                return "blocked", f"At least {rule.approvals} approving review is required."
            threads = self.github.talk.threads(pull.number)
            if rule.resolved_threads and not all(thread.resolved for thread in threads):
                return "blocked", "A conversation must be resolved before this can be merged."
            base = self.github.tips[pull.base]
            if rule.strict and not rule.merge_queue and not self.github.bare.holds(pull.head, base):
                return "behind", "Head branch is out of date."
        return None

    def mergeability(self, pull):
        """GitHub starts to compute it when first asked."""
        about = (self.github.tips.get(pull.base), pull.head)
        if pull.state != "open" or pull.computed != about:
            pull.computed = about
            return None, "unknown"
        try:
            self.github.bare.merged_tree(*about)
        except Conflict:
            return False, "dirty"
        if obstacle := self.obstacle(pull, self.github.protections_of(pull.base)):
            return True, obstacle[0]
        ci = self.github.ci
        held = any((r.sha, r.state) == (pull.head, "action_required") for r in ci.runs.values())
        return True, "clean" if all(ci.verdicts(pull.head).values()) and not held else "unstable"

    def merge(self, pull, login, method="squash", sha=None, title=None, message=None):
        if pull.state != "open" or pull.draft:
            state = "still a draft" if pull.draft else "not mergeable"
            raise Refusal(405, f"Pull Request is {state}")
        if sha not in (None, pull.head):
            raise Refusal(409, "Head branch was modified. Review and try the merge again.")
        if method not in self.github.methods:
            kind = {"merge": "Merge commits"}.get(method, f"{method.title()} merges")
            raise Refusal(405, f"{kind} are not allowed on this repository.")
        exempt = self.github.access.roles.get(login) == "admin"
        rules = [r for r in self.github.protections_of(pull.base) if r.ruleset or not exempt]
        if any(rule.merge_queue for rule in rules):
            raise Refusal(405, "Changes must be made through the merge queue")
        if obstacle := self.obstacle(pull, rules):
            raise Refusal(405, obstacle[1])
        return self.land(pull, method, title, message)

    def land(self, pull, method="squash", title=None, message=None):
        """Merges whatever the rules say, as the queue does and a person with a bypass may."""
        bare, base = self.github.bare, self.github.sync()[pull.base]
        if message is None:
            message = bare.git("log", "--reverse", "--format=%B", f"{base}..{pull.head}")
        title = title or f"{pull.title} (#{pull.number})"
        try:
            landed = bare.land(base, pull.head, method, f"{title}\n\n{message}")
        except Conflict:
            raise Refusal(405, "Pull Request is not mergeable") from None
        if not bare.advance(pull.base, base, landed):
            raise Refusal(405, "Base branch was modified. Review and try the merge again.")
        pull.landed, pull.merged_at = landed, self.github.clock()
        self.merges.append((pull.number, pull.head))
        self.close(pull)
        if pull.base == "main":
            said = bare.git("log", "--format=%B", f"{base}..{pull.landed}")
            for number in map(int, CLOSING.findall(f"{pull.body}\n{said}")):
                if number in self.issues:
                    self.issues[number] = "closed"
        self.github.sync()
        return pull.landed

    def enqueue(self, pull, expected_head):
        rules = self.github.protections_of(pull.base)
        if not any(rule.merge_queue for rule in rules):
            raise Refusal(422, "Merge queues are not enabled for this branch")
        if pull.state != "open" or pull.draft:
            raise Refusal(422, "Pull request is closed or a draft")
        if pull.queued:
            raise Refusal(422, "Pull request is already in the queue")
        if expected_head not in (None, pull.head):
            raise Refusal(422, "Expected head oid does not match the head of the pull request")
        mergeable, _ = self.mergeability(pull)
        if mergeable is None:
            raise Refusal(422, "Pull request mergeability check has not yet completed")
        if not mergeable:
            raise Refusal(422, "Pull request has merge conflicts")
        if obstacle := self.obstacle(pull, rules):
            raise Refusal(422, f"Pull request {obstacle[1]}")
        base = self.github.tips[pull.base]
        pull.events.append("added_to_merge_queue")
        pull.group = self.github.bare.land(base, pull.head, "squash", f"Group {len(pull.events)}")
        pull.queued, pull.removal = True, None
        self.on_group(pull)

    def dequeue(self, pull, reason=None):
        """`reason`: manual, failed_checks, checks_timed_out, merge_conflict, merged, or another."""
        with self.github.lock:
            if pull.queued:
                pull.queued = False
                id = f"RFMQE_{pull.number}_{len(pull.events)}"
                pull.removal = {"id": id, "reason": reason, "beforeCommit": {"oid": pull.group}}
                pull.events.append("removed_from_merge_queue")

    def run_queue(self):
        """The queue has its own method, and takes its message from the repository's settings."""
        with self.github.lock:
            for pull in self.open_ones():
                if pull.queued:
                    self.dequeue(pull, "merged")
                    self.land(pull, self.queue_method)


def _listed(github, pull):
    def side(owner, branch, sha):
        user = github.access.user(owner)
        repo = github.summary() | {"full_name": f"{owner}/{github.name}", "owner": user}
        return {"label": f"{owner}:{branch}", "ref": branch, "sha": sha, "repo": repo, "user": user}

    merge_commit = pull.landed or pull.head[::-1]  # before a merge: some test merge
    return {
        "number": pull.number,
        "node_id": f"PR_{pull.number}",
        "html_url": f"{github.web}/pull/{pull.number}",
        "state": pull.state,
        "title": pull.title,
        "body": pull.body or None,
        "draft": pull.draft,
        "user": github.access.user(pull.author),
        "head": side(pull.fork or github.owner, pull.branch, pull.head),
        "base": side(github.owner, pull.base, github.tips.get(pull.base, "0" * 40)),
        "labels": [{"name": name} for name in pull.labels],
        "requested_reviewers": [github.access.user(r) for r in pull.reviewers if "/" not in r],
        "requested_teams": [{"slug": r.split("/")[1]} for r in pull.reviewers if "/" in r],
        "merged_at": stamp(pull.merged_at),
        "merge_commit_sha": merge_commit if pull.names_commit else None,
    }


def _whole(github, pull, mergeable=None, state="unknown"):
    known = {"merged": bool(pull.landed), "mergeable": mergeable, "mergeable_state": state}
    return _listed(github, pull) | known


def _check_lengths(body):
    if len(body.get("title", "")) > 256 or len(body.get("body", "")) > 65536:
        raise invalid("The title or the body is too long")


@route("GET", REPO + "/pulls", "pull_requests")
def list_pulls(github, request):
    state, head = request.query.get("state", "open"), request.query.get("head", "")
    listed = [
        _listed(github, pull)
        for pull in reversed(github.pulls.all.values())
        if state in ("all", pull.state)
        and request.query.get("base", pull.base) == pull.base
        # A branch without its owner is silently ignored.
        and (":" not in head or head == f"{pull.fork or github.owner}:{pull.branch}")
    ]
    return page(github, request, listed)


@route("POST", REPO + "/pulls", "pull_requests:write")
def create(github, request):
    _check_lengths(body := request.body)
    branch = body["head"].removeprefix(f"{github.owner}:")
    about = (request.token.login, branch, body["base"], body["title"], body.get("body", ""))
    return Answer(201, _whole(github, github.pulls.open(*about, draft=body.get("draft", False))))


@route("GET", REPO + "/pulls/{pull_number}", "pull_requests")
def get(github, request, pull_number):
    pull = github.pulls[pull_number]
    return _whole(github, pull, *github.pulls.mergeability(pull))


@route("PATCH", REPO + "/pulls/{pull_number}", "pull_requests:write")
def update(github, request, pull_number):
    _check_lengths(body := request.body)
    pull = github.pulls[pull_number]
    if "base" in body and (pull.state != "open" or body["base"] not in github.tips):
        raise invalid("Cannot change the base branch of a closed pull request, or to a missing one")
    for name in body.keys() & {"title", "body", "base"}:
        setattr(pull, name, body[name])
    if body.get("state") == "closed":
        github.pulls.close(pull)
    return _whole(github, pull)


@route("PUT", REPO + "/pulls/{pull_number}/merge", "contents:write")
def merge(github, request, pull_number):
    body = request.body
    landed = github.pulls.merge(
        github.pulls[pull_number],
        request.token.login,
        body.get("merge_method", "merge"),
        *(body.get(key) for key in ("sha", "commit_title", "commit_message")),
    )
    return {"sha": landed, "merged": True, "message": "Pull Request successfully merged"}


@route("POST", REPO + "/pulls/{pull_number}/requested_reviewers", "pull_requests:write")
def request_reviewers(github, request, pull_number):
    pull, people = github.pulls[pull_number], request.body.get("reviewers", [])
    if pull.author in people:
        raise Refusal(422, "Review cannot be requested from pull request author.")
    if set(people) - github.access.roles.keys():
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    teams = [f"{github.owner}/{slug}" for slug in request.body.get("team_reviewers", [])]
    pull.reviewers = list(dict.fromkeys([*pull.reviewers, *people, *teams]))
    pull.events.append("review_requested")
    return Answer(201, _listed(github, pull))


@route("POST", REPO + "/issues/{issue_number}/labels", "pull_requests:write")
def add_labels(github, request, issue_number):
    pull = github.pulls[issue_number]
    pull.labels = list(dict.fromkeys([*pull.labels, *request.body["labels"]]))
    pull.events.append("labeled")
    return [{"name": name} for name in pull.labels]


@route("GET", REPO + "/issues/{issue_number}/events", "pull_requests")
def events(github, request, issue_number):
    pull = github.pulls[issue_number]
    actor = github.access.user(pull.author)
    listed = [{"id": n, "event": event, "actor": actor} for n, event in enumerate(pull.events, 1)]
    return page(github, request, listed)
