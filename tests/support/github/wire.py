"""Requests, answers, and the table of routes."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote, urlencode

REPO = "/repos/{owner}/{repo}"
ROUTES = []


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    data: bytes
    operation: str = ""  # "PUT /pulls/{pull_number}/merge", "mutation NAME", "query", "git push"
    token: object = None
    status: int | None = None  # of the answer, once it is sent

    @property
    def body(self):
        return json.loads(self.data or "{}")

    @property
    def writes(self):
        reads = ("GET", "query", "git fetch", "git refs", "POST /app/", "redirect")
        return not self.operation.startswith(reads)


@dataclass
class Answer:
    status: int = 200
    body: object = None  # JSON, or bytes to send as they are
    headers: dict = field(default_factory=dict)


class Refusal(Exception):
    def __init__(self, status, message, *, detail=None, headers=None):
        super().__init__(message)
        body = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        if detail:
            body["errors"] = [{"resource": "PullRequest", "code": "custom", "message": detail}]
        self.answer = Answer(status, body, headers or {})


def invalid(detail):
    return Refusal(422, "Validation Failed", detail=detail)


def found(value):
    if value is None:
        raise Refusal(404, "Not Found")
    return value


@dataclass
class Route:
    method: str
    template: str  # as in the OpenAPI description
    permission: str | None
    handle: object

    def __post_init__(self):
        pattern = self.template.replace("{branch}", "(?P<branch>.+)")
        pattern = re.sub(r"{(\w+_(?:number|id))}", r"(?P<\1>\\d+)", pattern)
        self.pattern = re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", pattern))
        self.operation = f"{self.method} {self.template.removeprefix(REPO) or '/'}"


def route(method, template, permission=None):
    def register(handle):
        ROUTES.append(Route(method, template, permission, handle))
        return handle

    return register


def match(method, path):
    """The route and its path parameters."""
    for candidate in ROUTES:
        if candidate.method == method and (matched := candidate.pattern.fullmatch(path)):
            return candidate, {name: unquote(text) for name, text in matched.groupdict().items()}
    return None, {}


def page(github, request, items, key=None):
    """One page, with its Link header. `key` is for the lists that GitHub wraps with a count."""
    size = min(int(request.query.get("per_page", 30)), 100)
    number = int(request.query.get("page", 1))
    shown = items[(number - 1) * size : number * size]
    answer = Answer(200, {"total_count": len(items), key: shown} if key else shown)
    if number * size < len(items):
        query = urlencode({**request.query, "page": number + 1})
        answer.headers["Link"] = f'<{github.url}{request.path}?{query}>; rel="next"'
    return answer


def stamp(epoch):
    return epoch and datetime.fromtimestamp(epoch, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
