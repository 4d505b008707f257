"""Who is asking, what they may do, and how much of their quota is left."""

import base64
import secrets
from collections import Counter
from dataclasses import dataclass, field

from tests.support.github.wire import REPO, Answer, Refusal, found, route, stamp

PERMISSIONS = "actions administration checks contents issues pull_requests statuses workflows"
APP_ID, APP_SLUG, INSTALLATION = 77, "night-shift", 4242


@dataclass
class Token:
    login: str
    permissions: dict  # name: "read" or "write"
    scopes: str | None = None  # only a classic token has them
    expires: float | None = None
    value: str = field(default_factory=lambda: f"ghp_{secrets.token_hex(18)}")

    def may(self, permission):
        name, _, level = permission.partition(":")
        return self.permissions.get(name) in ("write", level or "read")


def granted(**changes):
    """Every permission, but for those given as "read" or None."""
    everything = dict.fromkeys(PERMISSIONS.split(), "write") | changes
    return {name: level for name, level in everything.items() if level}


class Access:
    def __init__(self, github):
        self.github = github
        self.roles = {}  # login: admin, maintain, write, triage or read
        self.tokens = {}
        self.app_key = None  # the public half, once the App is installed
        self.app_permissions = {}
        self.limit = 5000
        self.spent = Counter()  # by resource, since the server started
        self._used = Counter()  # by resource, in this hour
        self._resets = self._throttled_until = 0
        self._throttle = None

    def issue(self, login, *, scopes=None, **changes):
        """A fine-grained token, or with `scopes` a classic one."""
        token = Token(login, granted(**changes), scopes)
        self.tokens[token.value] = token
        return token.value

    def install_app(self, public_key, **changes):
        self.app_key, self.app_permissions = public_key, granted(**changes)

    def writer(self, login):
        return self.roles.get(login) in ("admin", "maintain", "write")

    def user(self, login):
        kind = "Bot" if login.endswith("[bot]") or login == "Copilot" else "User"
        return {"login": login, "id": sum(login.encode()), "type": kind}

    def identify(self, request):
        scheme, _, value = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            value = base64.b64decode(value).decode().partition(":")[2]
        token = self.tokens.get(value)
        if token is None or (token.expires and token.expires <= self.github.clock()):
            raise Refusal(401, "Bad credentials", headers={"WWW-Authenticate": "Basic"})
        return token

    def require(self, token, permission):
        if token.expires is None:  # a user's token can do no more than the user
            found(self.roles.get(token.login))
            if permission in ("contents:write", "statuses:write", "actions:write"):
                found(self.writer(token.login) or None)
        if permission and not token.may(permission):
            name, _, level = permission.partition(":")
            kind = "integration" if token.expires else "personal access token"
            accepted = {"X-Accepted-GitHub-Permissions": f"{name}={level or 'read'}"}
            raise Refusal(403, f"Resource not accessible by {kind}", headers=accepted)

    def exhaust(self, seconds):
        """Somebody else has spent the primary quota, which comes back after `seconds`."""
        self._used.update(core=self.limit, graphql=self.limit)
        self._resets = int(self.github.clock() + seconds)

    def throttle(self, seconds, *, status=403, retry_after=True):
        """A secondary rate limit."""
        self._throttled_until = self.github.clock() + seconds
        headers = {"Retry-After": str(seconds)} if retry_after else {}
        self._throttle = (status, headers)

    def admit(self, resource):
        now = self.github.clock()
        if now >= self._resets:
            self._used, self._resets = Counter(), int(now + 3600)
        if now < self._throttled_until:
            status, headers = self._throttle
            raise Refusal(status, "You have exceeded a secondary rate limit.", headers=headers)
        if self._used[resource] >= self.limit:
            refusal = Refusal(403, "API rate limit exceeded", headers=self.headers(resource))
            if resource == "graphql":
                error = {"type": "RATE_LIMITED", "message": "API rate limit exceeded"}
                refusal.answer = Answer(200, {"errors": [error]}, self.headers(resource))
            raise refusal

    def charge(self, resource):
        self.spent[resource] += 1
        self._used[resource] += 1

    def headers(self, resource):
        return {
            "X-RateLimit-Limit": str(self.limit),
            "X-RateLimit-Remaining": str(max(0, self.limit - self._used[resource])),
            "X-RateLimit-Reset": str(self._resets),
            "X-RateLimit-Resource": resource,
        }

    def require_app(self, request):
        import jwt

        signed = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            claims = jwt.decode(signed, self.app_key or "", algorithms=["RS256"])
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        found(str(claims["iss"]) == str(APP_ID) or None)


@route("GET", REPO + "/collaborators/{username}/permission")
def permission(github, request, username):
    if github.access.user(username)["type"] == "Bot":
        raise Refusal(404, f"{username} is not a user")
    role = github.access.roles.get(username, "none")
    legacy = {"maintain": "write", "triage": "read"}.get(role, role)
    return {"permission": legacy, "role_name": role}


@route("GET", REPO + "/installation", "app")
def installation(github, request):
    return {"id": INSTALLATION, "app_id": APP_ID, "account": github.access.user(github.owner)}


@route("POST", "/app/installations/{installation_id}/access_tokens", "app")
def installation_token(github, request, installation_id):
    found(installation_id == INSTALLATION or None)
    if request.body.get("repositories", [github.name]) != [github.name]:
        raise Refusal(422, "A repository of that name is not in the installation")
    token = Token(f"{APP_SLUG}[bot]", github.access.app_permissions, None, github.clock() + 3600)
    github.access.tokens[token.value] = token
    issued = {"token": token.value, "expires_at": stamp(token.expires)}
    return Answer(201, issued | {"permissions": token.permissions})
