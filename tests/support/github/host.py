"""The GitHub test server as a host. `host.server` gives the rest: CI, faults, tokens and quota."""

import time

from tests.support.github.server import GitHubServer
from tests.support.hosts import (
    BOT,
    OUTSIDER,
    TRIAGER,
    WRITER,
    HostedComment,
    HostedHost,
    HostedPull,
)

STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
REVIEWS = {"approved": "APPROVED", "changes_requested": "CHANGES_REQUESTED", None: "COMMENTED"}


def account(login):
    return f"{login}[bot]" if login == BOT else login


class GitHubHost(HostedHost):
    def __init__(self, folder, files=None, *, validate=True, clock=time.time):
        self.server = server = GitHubServer(folder / "github", validate=validate, clock=clock)
        server.access.roles |= {WRITER: "write", OUTSIDER: "read", TRIAGER: "triage"}
        self.settings = {"kind": "github", "url": server.url, "repo": server.repo}
        self.env = {"GITHUB_TOKEN": server.token}
        # People push straight to the bare repository, past protection and injected faults.
        self.seed(folder, files, str(server.bare.path), bare=server.bare.path)
        self.repo.git("remote", "set-url", "origin", server.clone_url)
        server.sync()

    def close(self):
        self.server.close()

    def push(self, branch, files, message="A person's change"):
        commit = super().push(branch, files, message)
        self.server.sync()
        return commit

    def merge(self, number):
        with self.server.lock:
            self.server.pulls.land(self.server.pulls[number])

    def close_pull(self, number):
        with self.server.lock:
            self.server.pulls.close(self.server.pulls[number])

    def pulls(self):
        with self.server.lock:
            self.server.sync()
            return [
                HostedPull(
                    *(pull.number, "merged" if pull.landed else pull.state, pull.branch, pull.base),
                    *(pull.head, pull.title, pull.body, pull.draft),
                    *(tuple(pull.labels), tuple(pull.reviewers)),
                )
                for pull in self.server.pulls.all.values()
            ]

    def comments(self, number):
        notes = [*self.server.talk.comments, *self.server.talk.inline]
        return [
            HostedComment(note.author.removesuffix("[bot]"), note.body)
            for note in sorted(notes, key=lambda note: note.at)
            if note.number == number
        ]

    def post_status(self, commit, name, result, text=""):
        self.server.ci.status(commit, name, STATES[result], text)

    def protect(self, branch, *, checks=(), approvals=0, strict=False):
        self.server.protect(branch, checks=checks, approvals=approvals, strict=strict, ruleset=True)

    def add_label(self, name):
        """GitHub makes a label when it is first used."""

    def comment(self, number, text, *, by=WRITER):
        return self.server.talk.comment(number, account(by), text).id

    def edit_comment(self, id, text, *, by=WRITER):
        self.server.talk.edit(self.server.talk.comments[id - 1], text)

    def open_issue(self, title, body="", *, by=WRITER, labels=()):
        return self.server.issues.open(account(by), title, body, labels)

    def label(self, number, name, *, by=WRITER):
        self.server.issues.label(number, account(by), name)

    def unlabel(self, number, name, *, by=WRITER):
        self.server.issues.unlabel(number, name)

    def edit_issue(self, number, *, title=None, body=None, by=WRITER):
        self.server.issues.edit(number, account(by), title, body)

    def issue_state(self, number):
        return self.server.issues.state(number)

    def set_issue_state(self, number, state, *, by=WRITER):
        self.server.issues.set_state(number, state)

    def review(self, number, verdict=None, text="", *, by=WRITER, inline=()):
        talk = self.server.talk
        with self.server.lock:
            review = talk.review(number, account(by), REVIEWS[verdict], text)
            for file, line, remark in inline:
                talk.remark(number, account(by), remark, file, line, review=review)
