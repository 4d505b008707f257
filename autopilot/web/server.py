"""Serves the dashboard on loopback: one route for its pages, and one for its buttons."""

import hashlib
import os
import secrets
import socket
from collections.abc import Callable, Mapping

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from autopilot.actions.repositories import repositories
from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.stops import Halt
from autopilot.core.text import printable
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.actions import ActionRequest, Buttons
from autopilot.web.overview import all_repositories_page
from autopilot.web.pages import Pages
from autopilot.web.render import LIVE_POLICY
from autopilot.web.site import Site

_HEADERS = {
    "Content-Security-Policy": LIVE_POLICY,
    "Referrer-Policy": "same-origin",  # a link to the forge must not carry the token there
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_WRONG_TOKEN = (
    "Open the whole address that `autopilot ui` printed, with its token. "
    "If it was restarted, open the new address."
)


def serve(
    home: RepoStateDir | None,
    port: int,
    announce: Callable[[str], None],
    *,
    everywhere: bool = False,
) -> None:
    """Until it is interrupted. `announce` gets the address, once that can be opened.

    With `everywhere`, it serves every known repository, and `home` may be None.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise BadInput(f"--port {port}: {cause}. Give another, or none for any free one") from None
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        build_app(home, token, everywhere=everywhere),
        log_level="warning",
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=5,
    )
    with listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])


def build_app(home: RepoStateDir | None, token: str, *, everywhere: bool = False) -> Starlette:
    buttons = Buttons()

    def open_site() -> Site:
        """For each request, since repositories come and go."""
        return Site(token, home, repositories(home) if everywhere else None, buttons.previews)

    async def authorize(request: Request, proceed: RequestResponseEndpoint) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def show_page(request: Request) -> Response:
        page, status = _page(open_site(), request.query_params)
        if status != 200:
            return HTMLResponse(page, status)
        tag = {"ETag": f'"{hashlib.sha256(page.encode()).hexdigest()[:16]}"'}
        if request.headers.get("if-none-match") == tag["ETag"]:
            return Response(status_code=304, headers=tag)
        return HTMLResponse(page, headers=tag)

    async def press_button(request: Request) -> Response:
        try:
            action = ActionRequest.model_validate_json(await request.body())
        except ValidationError as error:
            raise BadInput(f"that is not an action: {error.errors()[0]['msg']}") from None
        return _text(await buttons.press(open_site().find(action.repo), action))

    def failed(request: Request, error: Exception) -> Response:
        if isinstance(error, BadInput):
            return _text(str(error), 400)
        return _text(f"error: {error}. Fix that and try again; nothing is lost", 500)

    return Starlette(
        routes=[Route("/", show_page), Route("/steer", press_button, methods=["POST"])],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=authorize)],
        exception_handlers=dict.fromkeys(
            (BadInput, Halt, InfrastructureError, OSError, ValidationError), failed
        ),
    )


def _page(site: Site, query: Mapping[str, str]) -> tuple[str, int]:
    repo, run, node, job = (query.get(key, "") for key in ("repo", "run", "node", "job"))
    if site.known is not None and not (repo or run):
        return all_repositories_page(site), 200
    try:
        pages = Pages(site.find(repo), site.token, site)
    except BadInput as error:
        return site.render("missing.html", None, why=error.problems[0].message), 404
    try:
        if node:
            return pages.node_page(run, node, job), 200
        return pages.run_page(run) if run else pages.overview_page(), 200
    except BadInput as error:
        return pages.missing_page(error.problems[0].message), 404


def _refusal(request: Request, token: str) -> Response | None:
    """Any page in the user's browser can send requests to loopback."""
    host = request.headers.get("host", "")
    # Any port will do, so that a forwarded one works. The name shows DNS rebinding.
    name, _, port = host.partition(":")
    if name not in ("127.0.0.1", "localhost") or (port and not port.isdecimal()):
        return _text("The dashboard answers only to 127.0.0.1 and localhost.", 403)
    if request.headers.get("origin") not in (None, f"http://{host}"):
        return _text("The dashboard takes no requests from other sites.", 403)
    # The token is in each URL, since a cookie would also go to every other local port.
    given = request.query_params.get("token", "")
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        return _text(_WRONG_TOKEN, 401)
    return None


def _text(text: str, status: int = 200) -> Response:
    return PlainTextResponse(printable(text), status)
