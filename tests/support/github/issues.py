"""Issues: their labels, their edits and the history of both."""

from dataclasses import dataclass, field

from tests.support.github.wire import REPO, Refusal, found, page, route, stamp


@dataclass
class Edit:
    body: str
    at: float
    editor: str
    deleted: bool = False  # from the history, which its author may do


@dataclass
class Issue:
    number: int
    author: str
    title: str
    edits: list  # the first is the body that it was opened with
    updated_at: float
    labels: list = field(default_factory=list)
    events: list = field(default_factory=list)  # as GraphQL's timeline has them
    closings: int = 0
    moved_to: str | None = None  # another repository, where a request for it ends up


class Issues:
    """Numbers and states are kept with the PRs, whose merges may close an issue."""

    def __init__(self, github):
        self.github = github
        self.all = {}
        self.enabled = True

    def __getitem__(self, number):
        return found(self.all.get(number))

    def require(self, token, number, level="read"):
        """One path serves issues and PRs, and each has a permission of its own."""
        kind = "pull_requests" if number in self.github.pulls.all else "issues"
        self.github.access.require(token, f"{kind}:{level}")
        if kind == "issues" and not self.enabled:
            raise Refusal(410, "Issues are disabled for this repo")
        found(self.all.get(number) or self.github.pulls.all.get(number))

    def open(self, author, title, body="", labels=()):
        with self.github.lock:
            number, now = self.github.pulls.open_issue(), self.github.clock()
            self.all[number] = Issue(number, author, title, [Edit(body, now, author)], now)
            for name in labels:
                self.label(number, author, name)
            return number

    def label(self, number, by, name):
        with self.github.lock:
            self.unlabel(number, name)
            self[number].labels.append(name)
            self._note(number, "LabeledEvent", by, label={"name": name})

    def unlabel(self, number, name):
        self[number].labels = [label for label in self[number].labels if label != name]

    def edit(self, number, by, title=None, body=None):
        with self.github.lock:
            issue = self[number]
            if title is not None:
                titles = {"previousTitle": issue.title, "currentTitle": title}
                self._note(number, "RenamedTitleEvent", by, **titles)
                issue.title = title
            if body is not None:
                issue.edits.append(Edit(body, self._touch(number), by))

    def state(self, number):
        return self.github.pulls.issues[number]

    def set_state(self, number, state):
        with self.github.lock:
            self._touch(number)
            self[number].closings += (self.state(number), state) == ("open", "closed")
            self.github.pulls.issues[number] = state

    def _note(self, number, kind, by, **more):
        about = {"actor": _actor(self.github, by), "createdAt": stamp(self._touch(number))}
        self[number].events.append({"__typename": kind} | about | more)

    def _touch(self, number):
        """People are slower than a test, so each change gets a second of its own."""
        issue = self[number]
        issue.updated_at = max(self.github.clock(), int(issue.updated_at) + 1)
        return issue.updated_at


def _actor(github, login):
    return {"__typename": github.access.user(login)["type"], "login": login.removesuffix("[bot]")}


def in_graphql(github, issue):
    last, edited = issue.edits[-1], len(issue.edits) > 1
    # Newest first, and the first body is listed only once there is a second.
    edits = [
        {
            "diff": "deleted" if edit.deleted else edit.body,
            "editedAt": stamp(edit.at),
            "deletedAt": stamp(github.clock()) if edit.deleted else None,
            "editor": _actor(github, edit.editor),
        }
        for edit in reversed(issue.edits if edited else ())
    ]
    return {
        "title": issue.title,
        "body": last.body,
        "author": _actor(github, issue.author),
        "editor": _actor(github, last.editor) if edited else None,
        "lastEditedAt": stamp(last.at) if edited else None,
        "userContentEdits": lambda _, first: {"nodes": edits[:first]},
        "timelineItems": lambda _, last, itemTypes: {"nodes": issue.events[-last:]},
    }


def _shown(github, number):
    """To this part of the API, a PR is an issue too."""
    notes = [note for note in github.talk.comments if note.number == number]
    times, home = [note.edited_at or note.at for note in notes], github.api_url
    if subject := github.pulls.all.get(number):
        web = f"{github.web}/pull/{number}"
        own = {"state": subject.state, "body": subject.body, "pull_request": {"html_url": web}}
    else:
        subject, web = github.issues[number], f"{github.web}/issues/{number}"
        own = {"state": github.issues.state(number), "body": subject.edits[-1].body or None}
        times.append(subject.updated_at)
        home = home.replace(github.repo, subject.moved_to or github.repo)
    return own | {
        "number": number,
        "title": subject.title,
        "user": github.access.user(subject.author),
        "labels": [{"name": name} for name in subject.labels],
        "comments": len(notes),
        "updated_at": stamp(max(times, default=1)),
        "url": f"{home}/issues/{number}",
        "repository_url": home,
        "html_url": web,
    }


@route("GET", REPO + "/issues", "issues")
def list_issues(github, request):
    wanted = set(filter(None, request.query.get("labels", "").lower().split(",")))
    numbers = [*github.issues.all, *github.pulls.all]
    newest_first = request.query.get("direction") != "asc"
    listed = [
        issue
        for issue in (_shown(github, number) for number in sorted(numbers, reverse=newest_first))
        if request.query.get("state", "open") in ("all", issue["state"])
        and wanted <= {label["name"].lower() for label in issue["labels"]}
    ]
    return page(github, request, listed)


@route("GET", REPO + "/issues/{issue_number}")
def get_issue(github, request, issue_number):
    github.issues.require(request.token, issue_number)
    return _shown(github, issue_number)


@route("GET", REPO + "/issues/{issue_number}/timeline")
def timeline(github, request, issue_number):
    """Only its closings."""
    github.issues.require(request.token, issue_number)
    actor, count = github.access.user(github.login), github.issues[issue_number].closings
    closed = {"event": "closed", "actor": actor, "commit_id": None, "commit_url": None}
    more = {"node_id": "", "url": "", "created_at": "", "performed_via_github_app": None}
    return page(github, request, [{"id": n} | closed | more for n in range(count)])


@route("PATCH", REPO + "/issues/{issue_number}")
def update_issue(github, request, issue_number):
    github.issues.require(request.token, issue_number, "write")
    github.issues.set_state(issue_number, request.body["state"])
    return _shown(github, issue_number)
