"""Tells the user, once for each thing, through Apprise."""

import asyncio
import hashlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

from autopilot.core.settings import ForgeSettings
from autopilot.jobs.journal import Journal
from autopilot.runs.inbox import InboxItem

_TIMEOUT = 30


class Notifier:
    def __init__(
        self,
        urls: Sequence[str],
        folder: Path,
        journal: Journal,
        forge: ForgeSettings | None = None,
    ) -> None:
        self._urls, self._journal, self._forge = urls, journal, forge
        # A run sets it: the address of that node's PR, or else the number of its plan's issue.
        self.place_of: Callable[[str], str | int | None] = lambda node: None
        self._sent = folder / "notified"  # an empty file for each
        self._sending: dict[str, asyncio.Task[None]] = {}

    def tell(self, key: str, title: str, body: str) -> None:
        """Returns at once. What has been told under this key, by any run, is not told again."""
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:20]
        if self._urls and name not in self._sending and not (self._sent / name).exists():
            self._sending[name] = asyncio.create_task(self._send(name, title, body))

    def tell_blocked(self, key: str, name: str, why: str, node: str = "") -> None:
        link = self._link(self.place_of(node))
        self.tell(key, f"{name} is blocked", f"{why}\nAnswer at {link}" if link else why)

    def tell_about(self, item: InboxItem) -> None:
        key = item.id if item.kind == "approval" else f"{item.id} {item.asked_at}"
        if item.kind == "notice" and item.node:  # one refused login is one message for all PRs
            key = item.question
        name = " ".join(filter(None, (Path(item.target).name, item.node)))
        link = self._link(item.issue or self.place_of(item.node))
        where = f"Answer at {link} or see" if link else "See"
        body = f"{item.question}\n{where} `autopilot inbox {item.id}`."
        self.tell(f"person {key}", f"{name} needs you", body)

    async def close(self) -> None:
        await asyncio.gather(*self._sending.values())

    def _link(self, place: str | int | None) -> str | None:
        if not isinstance(place, int):
            return place
        forge = self._forge
        is_hosted = forge and forge.kind in ("github", "gitea")
        return f"{forge.url}/{forge.repo}/issues/{place}" if forge and is_hosted else None

    async def _send(self, name: str, title: str, body: str) -> None:
        try:
            delivered = await asyncio.wait_for(self._start(f"autopilot: {title}", body), _TIMEOUT)
            self._sent.mkdir(exist_ok=True)
            if delivered:
                (self._sent / name).touch()
        except Exception:  # whatever a notifier does, it must not fail the run
            delivered = False
        if not delivered:
            # No cause is given, since it would quote the URL, which is a secret.
            self._journal.write("", "note", f"a notification could not be sent: {title}")

    def _start(self, title: str, body: str) -> asyncio.Future[bool]:
        """In a thread that the process does not wait for as it exits."""
        delivered: Future[bool] = Future()
        delivered.set_running_or_notify_cancel()

        def deliver() -> None:
            try:
                delivered.set_result(self._deliver(title, body))
            except Exception as error:
                delivered.set_exception(error)

        threading.Thread(target=deliver, daemon=True).start()
        return asyncio.wrap_future(delivered)

    def _deliver(self, title: str, body: str) -> bool:
        import apprise

        services = apprise.Apprise(list(self._urls))
        return bool(services.notify(body, title, body_format=apprise.NotifyFormat.TEXT))
