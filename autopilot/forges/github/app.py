"""Acting as a GitHub App, whose tokens last an hour."""

import asyncio
from pathlib import Path

import httpx
from github.Auth import AppAuth

from autopilot.core.problems import BadInput, Problem
from autopilot.core.settings import AppSettings
from autopilot.core.stops import Halt
from autopilot.forges.backoff import Clock
from autopilot.forges.github.client import HEADERS, endpoints, redirected_to
from autopilot.forges.http import Api, error_message
from autopilot.storage.state_paths import SETTINGS

_RENEW_AFTER = 40 * 60  # leaves time for the longest push, and needs no agreement between clocks


class GitHubApp:
    """PyGithub signs. The requests are ours, so that their failures are classed like any other."""

    def __init__(
        self, settings: AppSettings, checkout: Path, url: str, repo: str, clock: Clock
    ) -> None:
        self.permissions: dict[str, str] = {}  # of the latest token
        self._auth = _load(settings, checkout)
        self._installation = settings.installation_id
        self._repo = repo
        self._clock = clock
        self._api = Api("GitHub", endpoints(url)[0], self._jwt, headers=HEADERS, clock=clock)
        self._renewing = asyncio.Lock()
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        async with self._renewing:
            if (now := self._clock()) >= self._renew_at:
                await self._renew()
                self._renew_at = now + _RENEW_AFTER
            return self._token

    async def close(self) -> None:
        await self._api.close()

    async def _jwt(self) -> str:
        return self._auth.create_jwt()

    async def _renew(self) -> None:
        # Each time, since a rename voids the name, and a transfer the installation too.
        found = await self._request("GET", f"/repos/{self._repo}/installation")
        installation = self._installation or self._api.read(found)["id"]
        moved, name = redirected_to(found), self._repo.partition("/")[2]
        scope = {"repository_ids": [moved]} if moved else {"repositories": [name]}
        path = f"/app/installations/{installation}/access_tokens"
        issued = self._api.read(await self._request("POST", path, scope))
        self._token, self.permissions = issued["token"], issued.get("permissions", {})

    async def _request(self, method: str, path: str, body: object = None) -> httpx.Response:
        answer = await self._api.request(method, path, json=body, allow=(401, 404, 422))
        if answer.is_success:
            return answer
        raise Halt(
            "person",
            f"GitHub refused App {self._auth.app_id}: {error_message(answer)}. Check forge.app and "
            f"this machine's clock, and that the App is installed on {self._repo}",
        )


def _load(settings: AppSettings, checkout: Path) -> AppAuth:
    path = checkout / Path(settings.private_key_file).expanduser()
    try:
        auth = AppAuth(settings.id, path.read_text())
        auth.create_jwt()
    except OSError as error:
        cause = error.strerror
    except Exception:  # each library below has errors of its own, and some quote the key
        cause = "it is not an RSA private key"
    else:
        return auth
    message = (
        f"forge.app.private_key_file: cannot use {path} ({cause}). "
        "Point it at the .pem file from the App's settings page"
    )
    raise BadInput(Problem(message, SETTINGS))
