"""A real Gitea on loopback, shared by every test of one process."""

import atexit
import functools
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from datetime import datetime
from pathlib import Path

import httpx

from tests.support.hosts import BOT, OUTSIDER, SELF, WRITER, HostedComment, HostedHost, HostedPull
from tests.support.programs import TOOLS, need
from tests.support.waiting import wait_for

OWNER = "owner"
PASSWORD = "only-for-tests"
# The queue is left at its default: a `channel` one can drop a PR's conflict check for good.
CONFIG = """
RUN_USER = {user}
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[repository]
ROOT = {folder}/repositories
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
STATES = {"pending": "pending", "passed": "success", "failed": "failure"}
EVENTS = {"approved": "APPROVED", "changes_requested": "REQUEST_CHANGES", None: "COMMENT"}


class Gitea:
    def __init__(self, program):
        self.folder = Path(tempfile.mkdtemp(prefix="gitea-"))
        self._process = None
        atexit.register(self.stop)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.names = (f"project-{number}" for number in itertools.count(1))
        self._client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=90)
        self._start(program)
        self.tokens = {OWNER: self.token(OWNER, "all")}
        for login in (SELF, WRITER, OUTSIDER, BOT):
            account = {"username": login, "email": f"{login}@example.com", "password": PASSWORD}
            self.call("POST", "/admin/users", {**account, "must_change_password": False})
            # No more than docs/gitea.md asks for.
            self.tokens[login] = self.token(login, "write:repository", "write:issue", "read:user")

    def _start(self, program):
        user = pwd.getpwuid(os.getuid()).pw_name
        config = self.folder / "app.ini"
        config.write_text(CONFIG.format(user=user, folder=self.folder, port=self.port))
        command = [program, "--config", config, "--work-path", self.folder]
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "USER": user}
        log = self.folder / "output.log"
        with log.open("w") as output:
            options = {"env": environment, "cwd": self.folder, "stdout": output, "stderr": output}
            self._process = subprocess.Popen([*command, "web"], **options)
            wait_for(lambda: self._process.poll() is not None or self._healthy())
            assert self._process.poll() is None, log.read_text()
            account = f"--username {OWNER} --password {PASSWORD} --email {OWNER}@example.com"
            create = f"admin user create --admin --must-change-password=false {account}"
            assert not subprocess.call([*command, *create.split()], **options), log.read_text()

    def _healthy(self):
        try:
            return self._client.get(f"{self.url}/api/healthz").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def token(self, login, *scopes):
        wanted = {"name": uuid.uuid4().hex, "scopes": scopes}
        answer = self._client.post(f"/users/{login}/tokens", json=wanted, auth=(login, PASSWORD))
        return answer.raise_for_status().json()["sha1"]

    def attempt(self, method, path, json=None, *, by=OWNER):
        headers = {"authorization": f"Bearer {self.tokens[by]}"}
        return self._client.request(method, path, json=json, headers=headers)

    def call(self, method, path, json=None, *, by=OWNER):
        answer = self.attempt(method, path, json, by=by)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None


@functools.cache
def gitea():
    return Gitea(need(TOOLS / "conda/bin/gitea", "Gitea"))


class GiteaHost(HostedHost):
    """A private repository, in which the token's user is a writer and no administrator."""

    marks_bots = False

    def __init__(self, folder, files=None, *, organization=None):
        self.server = gitea()
        name = next(self.server.names)
        place = f"/orgs/{organization}/repos" if organization else "/user/repos"
        self.name = self.server.call("POST", place, {"name": name, "private": True})["full_name"]
        access = {SELF: "write", WRITER: "write", OUTSIDER: "read", BOT: "read"}
        for login, permission in access.items():
            self.call("PUT", f"collaborators/{login}", {"permission": permission})
        self.settings = {"kind": "gitea", "url": self.server.url, "repo": self.name}
        self.env = {"GITEA_TOKEN": self.server.tokens[SELF]}
        self.seed(
            folder,
            files,
            f"{self.server.url}/{self.name}.git",
            bare=self.server.folder / "repositories" / f"{self.name}.git",
            writer_token=self.server.tokens[WRITER],
        )
        wait_for(lambda: not self.server.call("GET", f"/repos/{self.name}")["empty"])

    def call(self, method, path, json=None, *, by=OWNER):
        return self.server.call(method, f"/repos/{self.name}/{path}", json, by=by)

    def pulls(self):
        pages = (self.call("GET", f"pulls?state=all&page={page}") for page in itertools.count(1))
        found = [_pull(pull) for page in itertools.takewhile(bool, pages) for pull in page]
        return sorted(found, key=lambda pull: pull.number)

    def comments(self, number):
        found = self.call("GET", f"issues/{number}/comments")
        is_pull = self.call("GET", f"issues/{number}")["pull_request"]
        for review in self.call("GET", f"pulls/{number}/reviews") if is_pull else ():
            found += self.call("GET", f"pulls/{number}/reviews/{review['id']}/comments")
        found.sort(key=lambda comment: comment["id"])
        return [HostedComment(comment["user"]["login"], comment["body"]) for comment in found]

    def post_status(self, commit, name, result, text=""):
        status = {"context": name, "state": STATES.get(result, result), "description": text}
        self.call("POST", f"statuses/{commit}", status)

    def protect(self, branch, *, checks=(), approvals=0, strict=False):
        rule = {
            "rule_name": branch,
            "enable_push": True,
            "enable_status_check": bool(checks),
            "status_check_contexts": list(checks),
            "required_approvals": approvals,
            "dismiss_stale_approvals": True,
            "block_on_outdated_branch": strict,
        }
        self.call("POST", "branch_protections", rule)

    def add_label(self, name):
        return self.call("POST", "labels", {"name": name, "color": "#336699"})["id"]

    def comment(self, number, text, *, by=WRITER):
        return self.call("POST", f"issues/{number}/comments", {"body": text}, by=by)["id"]

    def edit_comment(self, id, text, *, by=WRITER):
        self._after_the_last_change(f"issues/comments/{id}")
        self.call("PATCH", f"issues/comments/{id}", {"body": text}, by=by)

    def open_issue(self, title, body="", *, by=WRITER, labels=()):
        issue = {"title": title, "body": body, "labels": [self._label_id(name) for name in labels]}
        return self.call("POST", "issues", issue, by=by)["number"]

    def label(self, number, name, *, by=WRITER):
        id = self._label_id(name)
        self._after_the_last_change(f"issues/{number}")
        self.unlabel(number, name, by=by)
        self.call("POST", f"issues/{number}/labels", {"labels": [id]}, by=by)

    def unlabel(self, number, name, *, by=WRITER):
        self.call("DELETE", f"issues/{number}/labels/{self._label_id(name)}", by=by)

    def edit_issue(self, number, *, title=None, body=None, by=WRITER):
        self._after_the_last_change(f"issues/{number}")
        changes = {
            key: text for key, text in (("title", title), ("body", body)) if text is not None
        }
        self.call("PATCH", f"issues/{number}", changes, by=by)

    def issue_state(self, number):
        return self.call("GET", f"issues/{number}")["state"]

    def set_issue_state(self, number, state, *, by=WRITER):
        self.call("PATCH", f"issues/{number}", {"state": state}, by=by)

    def _label_id(self, name):
        known = {label["name"]: label["id"] for label in self.call("GET", "labels")}
        return known.get(name) or self.add_label(name)

    def _after_the_last_change(self, path):
        """Gitea's times are whole seconds."""
        changed = datetime.fromisoformat(self.call("GET", path)["updated_at"]).timestamp()
        wait_for(lambda: time.time() >= changed + 1 and time.time() % 1 < 0.6)

    def review(self, number, verdict=None, text="", *, by=WRITER, inline=()):
        head = self.call("GET", f"pulls/{number}")["head"]["sha"]
        # Gitea takes in a push some time after it has answered, and then dismisses approvals.
        wait_for(lambda: self.mirror().tip(f"refs/pull/{number}/head") == head)
        notes = [{"path": file, "new_position": line, "body": note} for file, line, note in inline]
        review = {"event": EVENTS[verdict], "body": text, "comments": notes, "commit_id": head}
        self.call("POST", f"pulls/{number}/reviews", review, by=by)

    def merge(self, number):
        path = f"/repos/{self.name}/pulls/{number}/merge"
        wait_for(lambda: self.server.attempt("POST", path, {"Do": "squash"}, by=WRITER).is_success)

    def close_pull(self, number):
        self.call("PATCH", f"pulls/{number}", {"state": "closed"})


def _pull(pull):
    return HostedPull(
        number=pull["number"],
        state="merged" if pull["merged"] else pull["state"],
        branch=pull["head"]["label"],
        target=pull["base"]["ref"],
        head=pull["head"]["sha"],
        title=pull["title"],
        body=pull["body"],
        draft=pull["draft"],
        labels=tuple(label["name"] for label in pull["labels"] or ()),
        reviewers=tuple(user["login"] for user in pull["requested_reviewers"] or ()),
    )
