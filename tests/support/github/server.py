"""One repository on a server that answers as GitHub Enterprise Server does.

    with GitHubServer(folder) as github:
        github.push("main", {"README.md": "Hello"})
        github.ci.on_head = lambda sha, branch: github.ci.job(sha, "test", "success")
        github.protect(checks=["test"], strict=True)
        github.faults.inject("PUT /pulls/{pull_number}/merge", "drop", "after")

Leaving the block fails the test if any traffic broke GitHub's description of its API, where
that is installed.
"""

import hashlib
import itertools
import json
import secrets
import threading
import time
import traceback
from email.utils import formatdate
from urllib.parse import urlencode

from tests.support.github import description, graph
from tests.support.github.access import Access
from tests.support.github.bare import Bare
from tests.support.github.ci import Ci
from tests.support.github.faults import Dropped, Faults
from tests.support.github.issues import Issues
from tests.support.github.protection import Protection
from tests.support.github.pulls import Pulls
from tests.support.github.rulesets import Rulesets
from tests.support.github.talk import Talk
from tests.support.github.transport import Listener
from tests.support.github.wire import Answer, Refusal, found, match, stamp


class GitHubServer:
    owner, name, login = "acme", "widgets", "pilot"
    repo, id = f"{owner}/{name}", 5150

    def __init__(self, folder, *, validate=True, clock=time.time):
        if description.in_use():
            description.require()
            self.validate, self.schema = validate, description.graphql_schema()
        else:
            self.validate, self.schema = False, description.fallback_graphql_schema()
        self.clock = clock
        self.lock = threading.RLock()
        self.next_id = itertools.count(10_000).__next__
        self.bare = Bare(folder / f"{self.name}.git")
        self.access, self.ci, self.talk = Access(self), Ci(self), Talk(self)
        self.pulls, self.issues, self.faults = Pulls(self), Issues(self), Faults()
        self.protections, self.rulesets = [], Rulesets()
        self.archived, self._old_names = False, set()
        self.methods = {"squash", "merge", "rebase"}
        self.free_plan = False
        self.refuse_pushes = ""  # what a pre-receive hook says
        self.tips, self.pushed_at = {}, clock()
        self.requests, self.violations = [], []
        self._due, self._downloads = [], {}
        self.access.roles[self.login] = "write"
        self.token = self.access.issue(self.login, scopes="repo, workflow")
        self._api, self._storage = Listener(self._answer), Listener(self._answer_download)
        self.url = self._api.url
        self.web = f"{self.url}/{self.repo}"
        self.clone_url = f"{self.web}.git"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._api.close()
        self._storage.close()
        assert not self.violations, "\n".join(dict.fromkeys(self.violations))

    # What a test does, as the outside world.

    def push(self, branch, files, message="Change", *, start="main"):
        """A person's commit, on the branch or on a new one from `start`."""
        with self.lock:
            tips = self.sync()
            commit = self.bare.change(tips.get(branch) or tips.get(start), files, message)
            self.bare.move(branch, commit)
            self.sync()
            return commit

    def protect(self, branch="main", *, checks=(), **rules):
        """`checks` lists names, or maps each to the id of the app that it must come from."""
        pinned = checks if isinstance(checks, dict) else dict.fromkeys(checks)
        self.protections.append(Protection(branch, pinned, **rules))

    def rename(self, repo):
        """Or transfer. The API redirects the old name, and git serves it."""
        self._old_names.add(self.repo)
        self.repo, (self.owner, self.name) = repo, repo.split("/")

    def later(self, seconds, action):
        """Runs `action` before the first request that comes that late by the server's clock."""
        with self.lock:
            self._due.append((self.clock() + seconds, action))

    def sent(self, operation):
        return [request for request in self.requests if request.operation == operation]

    # What the server's parts share.

    def sync(self):
        """Notices moved branches, however they were pushed. Returns every branch's tip."""
        with self.lock:
            if (tips := self.bare.branches()) != self.tips:
                self.tips, self.pushed_at = tips, self.clock()
                self.pulls.follow(tips)
            return self.tips

    def protections_of(self, branch):
        return [rule for rule in self.protections if rule.branch == branch]

    def commit(self, ref):
        return self.tips.get(ref, ref)

    @property
    def api_url(self):
        return f"{self.url}/api/v3/repos/{self.repo}"

    def summary(self):
        """Every PR embeds this, so a push to any branch changes the ETag of them all."""
        named = {"name": self.name, "full_name": self.repo, "default_branch": "main"}
        state = {"private": True, "archived": self.archived, "pushed_at": stamp(self.pushed_at)}
        return named | state | {"url": self.api_url, "has_issues": self.issues.enabled}

    def download(self, text):
        """A link to another origin, valid for one minute."""
        path = f"/{secrets.token_hex(8)}"
        self._downloads[path] = (self.clock() + 60, text)
        return self._storage.url + path

    def _answer_download(self, request):
        if "Authorization" in request.headers:
            self.violations.append("the token was sent to the log storage")
        expires, text = self._downloads.get(request.path, (0, ""))
        return Answer(200, text.encode()) if self.clock() < expires else Answer(403)

    # One request.

    def _answer(self, request):
        try:
            work = self._dispatch(request)
            self.requests.append(request)
            if not (answer := self.faults.strike(request, "before")):
                with self.lock:
                    self._catch_up()
                    answer = _refusals_answered(work)
                answer = self.faults.strike(request, "after") or answer
        except Dropped:
            raise
        except Exception:
            self.violations.append(traceback.format_exc())
            answer = Answer(500, {"message": "The test server failed"})
        answer.headers = answer.headers | {"Date": formatdate(self.clock(), usegmt=True)}
        return answer

    def _catch_up(self):
        self.sync()
        now = self.clock()
        due, self._due = self._due, [entry for entry in self._due if entry[0] > now]
        for when, action in sorted(due, key=lambda entry: entry[0]):
            if when <= now:
                action()

    def _dispatch(self, request):
        """Names the request's operation, and returns the work that answers it."""
        if request.path == "/api/graphql":
            request.operation = graph.operation_name(request)
            return lambda: self._metered(request, "graphql", lambda: graph.answer(self, request))
        if request.path.startswith("/api/v3/"):
            path = request.path.removeprefix("/api/v3")
            path = path.replace(f"/repositories/{self.id}", f"/repos/{self.repo}", 1)
            if "/".join(path.split("/")[2:4]) in self._old_names:
                request.operation = "redirect"
                return lambda: self._redirect(request, path.split("/")[4:])
            route, parameters = match(request.method, path)
            assert route, f"the test server has no {request.method} {request.path}"
            request.operation = route.operation
            return lambda: self._rest(request, route, parameters)
        services = {"git-receive-pack": "git push", "git-upload-pack": "git fetch"}
        request.operation = services.get(request.path.rpartition("/")[2], "git refs")
        return lambda: self._git(request)

    def _redirect(self, request, rest):
        url = "/".join([f"{self.url}/api/v3/repositories/{self.id}", *rest])
        url += f"?{urlencode(request.query)}" if request.query else ""
        status = 301 if request.method == "GET" else 307
        return Answer(status, {"message": "Moved", "url": url}, {"Location": url})

    def _rest(self, request, route, parameters):
        def handle():
            own = dict(parameters)
            asked = (own.pop("owner", self.owner).lower(), own.pop("repo", self.name).lower())
            found(asked == (self.owner, self.name) or None)
            if route.permission == "app":
                self.access.require_app(request)
            elif "owner" in parameters:
                self.access.require(request.token, route.permission)
            own = {k: int(v) if k.endswith(("_id", "_number")) else v for k, v in own.items()}
            result = route.handle(self, request, **own)
            return result if isinstance(result, Answer) else Answer(200, result)

        if route.permission == "app":
            answer = _refusals_answered(handle)
        else:
            answer = self._metered(request, "core", handle)
        if self.validate:
            description.complete(route, answer)
            self.violations += description.violations(route, parameters, request, answer)
        return answer

    def _metered(self, request, resource, work):
        request.token = token = self.access.identify(request)
        self.access.admit(resource)
        answer = _refusals_answered(work)
        if request.method == "GET" and answer.status == 200:
            # An ETag covers the body, not the Link header, and holds for one token only.
            digest = hashlib.sha1((token.value + json.dumps(answer.body)).encode()).hexdigest()
            answer.headers["ETag"] = etag = f'W/"{digest}"'
            if request.headers.get("If-None-Match") == etag:
                answer = Answer(304, headers={"ETag": etag})
        if answer.status != 304:
            self.access.charge(resource)
        answer.headers |= self.access.headers(resource)
        if token.scopes is not None:
            answer.headers["X-OAuth-Scopes"] = token.scopes
        return answer

    def _git(self, request):
        request.token = token = self.access.identify(request)
        _, owner, name, rest = request.path.split("/", 3)
        found(f"{owner}/{name.removesuffix('.git')}" in (self.repo, *self._old_names) or None)
        pushing = "git-receive-pack" in (request.query.get("service"), rest)
        self.access.require(token, "contents:write" if pushing else "contents")
        hook = {
            "REFUSE": self.refuse_pushes,
            "PROTECTED": " ".join(f"refs/heads/{rule.branch}" for rule in self.protections),
            "QUEUED": " ".join(
                f"refs/heads/{pull.branch}" for pull in self.pulls.open_ones() if pull.queued
            ),
            "NO_WORKFLOWS": "" if token.may("workflows:write") else "1",
            "WEB": self.web,
        }
        answer = self.bare.serve(request, f"/{rest}", hook | self.rulesets.for_hook())
        self.sync()
        return answer


def _refusals_answered(work):
    try:
        return work()
    except Refusal as refusal:
        return refusal.answer
