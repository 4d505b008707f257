"""Serves the dashboard on loopback: one route for its pages, and one for its buttons."""

import hashlib
import os
import secrets
import socket
from collections.abc import Callable

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from autopilot.core.problems import BadInput, InfrastructureError
from autopilot.core.text import printable
from autopilot.storage.state_paths import RepoStateDir
from autopilot.web.actions import ActionRequest, perform
from autopilot.web.pages import Pages
from autopilot.web.render import LIVE_POLICY

_HEADERS = {
    "Content-Security-Policy": LIVE_POLICY,
    "Referrer-Policy": "same-origin",  # a link to the forge must not carry the token there
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(home: RepoStateDir, port: int, announce: Callable[[str], None]) -> None:
    """Until it is interrupted. `announce` gets the address, once that can be opened."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno or 0) if isinstance(error, OSError) else "No such port"
        raise BadInput(f"--port {port}: {cause}. Give another, or none for any free one") from None
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        build_app(home, token),
        log_level="warning",
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=5,
    )
    with listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}")
        uvicorn.Server(config).run([listener])


def build_app(home: RepoStateDir, token: str) -> Starlette:
    async def authorize(request: Request, proceed: RequestResponseEndpoint) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def show_page(request: Request) -> Response:
        pages = Pages(home, token)
        run, node, job = (request.query_params.get(key, "") for key in ("run", "node", "job"))
        try:
            if node:
                page = pages.node_page(run, node, job)
            else:
                page = pages.run_page(run) if run else pages.overview_page()
        except BadInput as error:
            return HTMLResponse(pages.missing_page(error.problems[0].message), 404)
        tag = {"ETag": f'"{hashlib.sha256(page.encode()).hexdigest()[:16]}"'}
        if request.headers.get("if-none-match") == tag["ETag"]:
            return Response(status_code=304, headers=tag)
        return HTMLResponse(page, headers=tag)

    async def press_button(request: Request) -> Response:
        try:
            action = ActionRequest.model_validate_json(await request.body())
        except ValidationError as error:
            raise BadInput(f"that is not an action: {error.errors()[0]['msg']}") from None
        return _text(await perform(home, action))

    def failed(request: Request, error: Exception) -> Response:
        if isinstance(error, BadInput):
            return _text(str(error), 400)
        return _text(f"error: {error}. Fix that and try again; nothing is lost", 500)

    return Starlette(
        routes=[Route("/", show_page), Route("/steer", press_button, methods=["POST"])],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=authorize)],
        exception_handlers=dict.fromkeys(
            (BadInput, InfrastructureError, OSError, ValidationError), failed
        ),
    )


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
        return _text("Open the whole address that `autopilot ui` printed, with its token.", 401)
    return None


def _text(text: str, status: int = 200) -> Response:
    return PlainTextResponse(printable(text), status)
