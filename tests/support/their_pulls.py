"""PRs that people open, on either hosted forge."""

from tests.support.hosts import WRITER


def open_pull(host, branch, title, body="", *, by=WRITER, target="main", draft=False):
    """Of a branch that has been pushed. Returns its number."""
    if host.settings["kind"] == "github":
        with host.server.lock:
            return host.server.pulls.open(by, branch, target, title, body, draft=draft).number
    pull = {"head": branch, "base": target, "title": "WIP: " * draft + title, "body": body}
    return host.call("POST", "pulls", pull, by=by)["number"]


def open_pull_from_fork(host, branch, title):
    """The fork's branch has the same name as one that has been pushed here."""
    if host.settings["kind"] == "github":
        with host.server.lock:
            return host.server.pulls.open(WRITER, branch, "main", title, fork=WRITER).number
    host.call("POST", "forks", {}, by=WRITER)
    return open_pull(host, f"{WRITER}:{branch}", title)


def pull_of(host, number):
    return next(pull for pull in host.pulls() if pull.number == number)
