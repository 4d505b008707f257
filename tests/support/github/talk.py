"""The three channels of feedback: the conversation, inline threads and reviews."""

from dataclasses import dataclass

from tests.support.github.wire import REPO, Answer, found, invalid, page, route, stamp


@dataclass
class Note:
    id: int  # each channel counts by itself, so ids collide across them
    number: int
    author: str
    body: str
    at: float
    edited_at: float | None = None
    commit: str | None = None
    state: str | None = None  # of a review
    path: str | None = None
    line: int | None = None
    review: int | None = None
    parent: int | None = None
    resolved: bool = False  # of a thread's first comment


class Talk:
    def __init__(self, github):
        self.github = github
        self.comments, self.inline, self.reviews = [], [], []

    def _add(self, channel, number, author, body, **more):
        if len(body) > 65536:
            raise invalid("Body is too long (maximum is 65536 characters)")
        with self.github.lock:
            self.github.sync()
            if number not in self.github.issues.all:
                more.setdefault("commit", self.github.pulls[number].head)
            channel.append(
                Note(len(channel) + 1, number, author, body, self.github.clock(), **more)
            )
            return channel[-1]

    def comment(self, number, author, body):
        return self._add(self.comments, number, author, body)

    def review(self, number, author, state, body=""):
        pull = self.github.pulls[number]
        pull.reviewers = [login for login in pull.reviewers if login != author]
        return self._add(self.reviews, number, author, body, state=state)

    def remark(self, number, author, body, path, line, *, review=None, **more):
        """An inline comment. One that is made alone gets an empty review around it."""
        review = review or self.review(number, author, "COMMENTED")
        place = {"path": path, "line": line, "review": review.id}
        return self._add(self.inline, number, author, body, **place, **more)

    def reply(self, to, author, body):
        return self.remark(
            to.number, author, body, to.path, to.line, parent=to.id, commit=to.commit
        )

    def edit(self, note, body):
        with self.github.lock:
            note.body, note.edited_at = body, self.github.clock()

    def threads(self, number):
        return [note for note in self.inline if note.number == number and not note.parent]

    def standing(self, number):
        """How many writers approve, and how many object."""
        last = {
            review.author: review.state
            for review in self.reviews
            if review.number == number
            and review.state not in ("COMMENTED", "PENDING")
            and self.github.access.writer(review.author)
        }
        states = list(last.values())
        return states.count("APPROVED"), states.count("CHANGES_REQUESTED")

    def dismiss_approvals(self, number):
        for review in self.reviews:
            if (review.number, review.state) == (number, "APPROVED"):
                review.state = "DISMISSED"


def _said(github, note):
    user = github.access.user(note.author)
    # Association says nothing of write access: any member of the organisation is a MEMBER.
    association = "MEMBER" if note.author in github.access.roles else "NONE"
    return {"id": note.id, "user": user, "body": note.body, "author_association": association}


def _comment(github, note):
    times = {"created_at": stamp(note.at), "updated_at": stamp(note.edited_at or note.at)}
    return _said(github, note) | times


def _in_conversation(github, note):
    kind = "issues" if note.number in github.issues.all else "pull"
    return _comment(github, note) | {
        "url": f"{github.api_url}/issues/comments/{note.id}",
        "issue_url": f"{github.api_url}/issues/{note.number}",
        "html_url": f"{github.web}/{kind}/{note.number}#issuecomment-{note.id}",
    }


def _inline(github, note):
    return _comment(github, note) | {
        "node_id": f"PRRC_{note.id}",
        "pull_request_review_id": note.review,
        "path": note.path,
        "original_line": note.line,
        "original_commit_id": note.commit,
        "commit_id": github.pulls[note.number].head,  # it moves with each push
        **({"in_reply_to_id": note.parent} if note.parent else {}),
    }


def _review(github, note):
    submitted = {} if note.state == "PENDING" else {"submitted_at": stamp(note.at)}
    return _said(github, note) | {"state": note.state, "commit_id": note.commit} | submitted


def _of(github, channel, number):
    return [note for note in channel if note.number == github.pulls[number].number]


def _find(channel, note_id):
    return found(next((note for note in channel if note.id == note_id), None))


@route("GET", REPO + "/issues/comments", "pull_requests")
def all_comments(github, request):
    since = request.query.get("since", "")
    listed = [_in_conversation(github, note) for note in github.talk.comments]
    return page(github, request, [each for each in listed if each["updated_at"] >= since])


@route("GET", REPO + "/issues/{issue_number}/comments")
def comments(github, request, issue_number):
    github.issues.require(request.token, issue_number)
    notes = [note for note in github.talk.comments if note.number == issue_number]
    return page(github, request, [_in_conversation(github, note) for note in notes])


@route("POST", REPO + "/issues/{issue_number}/comments")
def create_comment(github, request, issue_number):
    github.issues.require(request.token, issue_number, "write")
    note = github.talk.comment(issue_number, request.token.login, request.body["body"])
    return Answer(201, _in_conversation(github, note))


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def edit_comment(github, request, comment_id):
    note = _find(github.talk.comments, comment_id)
    github.issues.require(request.token, note.number, "write")
    if len(request.body["body"]) > 65536:
        raise invalid("Body is too long (maximum is 65536 characters)")
    github.talk.edit(note, request.body["body"])
    return _in_conversation(github, note)


@route("GET", REPO + "/pulls/{pull_number}/comments", "pull_requests")
def inline_comments(github, request, pull_number):
    notes = _of(github, github.talk.inline, pull_number)
    return page(github, request, [_inline(github, note) for note in notes])


@route("POST", REPO + "/pulls/{pull_number}/comments/{comment_id}/replies", "pull_requests:write")
def reply(github, request, pull_number, comment_id):
    to = _find(github.talk.threads(pull_number), comment_id)  # replies to replies are refused
    note = github.talk.reply(to, request.token.login, request.body["body"])
    return Answer(201, _inline(github, note))


@route("POST", REPO + "/pulls/{pull_number}/reviews", "pull_requests:write")
def create_review(github, request, pull_number):
    body, login = request.body, request.token.login
    states = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
    state = states.get(body.get("event"), "PENDING")
    if login == github.pulls[pull_number].author and state in ("APPROVED", "CHANGES_REQUESTED"):
        raise invalid("Can not approve, or request changes on, your own pull request")
    review = github.talk.review(pull_number, login, state, body.get("body", ""))
    for remark in body.get("comments", ()):
        said = (remark["body"], remark["path"], remark["line"])
        github.talk.remark(pull_number, login, *said, review=review)
    return _review(github, review)


@route("GET", REPO + "/pulls/{pull_number}/reviews", "pull_requests")
def reviews(github, request, pull_number):
    visible = [
        _review(github, note)
        for note in _of(github, github.talk.reviews, pull_number)
        if note.state != "PENDING" or note.author == request.token.login
    ]
    return page(github, request, visible)
