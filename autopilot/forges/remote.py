"""A hosted forge's branches, reached through the user's git remote."""

import base64
import contextlib
import re
import shutil
import time
from collections.abc import Awaitable, Callable

from autopilot.core.base import Sha
from autopilot.core.secrets import MASK, Secrets
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, printable, tail
from autopilot.forges.backoff import Backoff, Clock
from autopilot.forges.forge import BranchMoved, PushRejected
from autopilot.git.command import GitResult
from autopilot.git.repository import Repository
from autopilot.git.worktrees import common_folder
from autopilot.storage.state_paths import folder_name

TokenSource = Callable[[], Awaitable[str]]

_CONFIG = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "120"}
_NO_PROMPTS = {"GIT_ASKPASS": "", "SSH_ASKPASS": "false", "SSH_ASKPASS_REQUIRE": "force"}

_NEEDS_A_PERSON = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[134]"
    r"|HTTP 40[13]|Permission denied|Permission to \S+ denied|Host key verification failed"
    r"|repository ('.*' )?not found|does not appear to be a git repository"
    r"|certificate (problem|verification failed)|read.only|No space left",
    re.IGNORECASE,
)
_CONNECTION_LOST = re.compile(r"^(error: RPC failed|fatal: the remote end hung up)", re.MULTILINE)
_SERVER_ERROR = re.compile(
    r"cannot lock ref|failed to (lock|update ref)|Internal Server Error|due to timeout"
)
_NAME_TAKEN = re.compile(r"exists; cannot create")  # a branch `a` is in the way of `a/b`
_REDIRECTED = re.compile(r"returned error: 30[1278]")
_NO_BRANCH = ":refs/heads/autopilot-doctor-trial"
_MAX_WORDS = 8000
_WORKFLOW_REFUSED = re.compile(r"refusing to allow .* workflow")


def fixed_token(token: str) -> TokenSource:
    async def source() -> str:
        return token

    return source


class Remote:
    def __init__(
        self,
        repo: Repository,
        name: str,
        url: str | None = None,
        token: TokenSource | None = None,
        *,
        clock: Clock = time.time,
        timeout: float | None = None,
    ) -> None:
        """`url` is the forge's web address. The token goes to remotes below it, and no others."""
        self._repo = repo
        self._name = name
        self._url = url
        self._token = token
        self._backoff = Backoff(clock)
        self._timeout = timeout
        self._renamed = False  # the forge redirects the remote's URL, to another of its own

    async def tip(self, branch: str) -> Sha | None:
        """Fetches the branch. None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        # Flat names, or a branch `a` that is long gone would block `a/b`.
        copy = f"refs/autopilot/remote/{folder_name(branch, ref)}"
        async with self._repo.lock:
            result = await self._git(
                *("fetch", "--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head"),
                *("--no-recurse-submodules", "--refmap=", "--", self._name, f"+{ref}:{copy}"),
            )
            if result.code and "couldn't find remote ref" not in result.err:
                raise self._halt("fetch from", result)
            self._backoff.recovered()
            return None if result.code else await self._repo.resolve(copy)

    async def peek(self, branch: str) -> Sha | None:
        """Where the branch is, without fetching it."""
        ref = f"refs/heads/{branch}"
        return next((Sha(at) for at, name in await self._list(ref) if name == ref), None)

    async def default_branch(self) -> str | None:
        links = (at for at, name in await self._list("HEAD") if name == "HEAD")
        prefix = "ref: refs/heads/"
        return next((at.removeprefix(prefix) for at in links if at.startswith(prefix)), None)

    async def delete_branch(self, branch: str, *, lease: Sha) -> None:
        # A branch that the forge protects stays too: its PR has merged all the same.
        with contextlib.suppress(BranchMoved, PushRejected):
            await self.push(branch, None, lease=lease)

    async def push(self, branch: str, commit: Sha | None, *, lease: Sha | None) -> None:
        """Moves the branch from `lease` to `commit`. For either, None means no branch.

        The pre-push hook is not run: here it would see the user's files, and the token.
        """
        ref = f"refs/heads/{branch}"
        if commit:
            await self._upload_lfs_files(commit)
        result = await self._git(
            *("push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"),
            *(f"--force-with-lease={ref}:{lease or ''}", "--", self._name, f"{commit or ''}:{ref}"),
        )
        # The branch says what happened more surely than the answer, which may have been lost.
        now = await self.peek(branch) if result.code else commit
        if now == commit:
            self._backoff.recovered()
        elif now != lease:
            raise BranchMoved(f"{branch} is at {now or 'nothing'}, not at {lease or 'nothing'}")
        else:
            raise self._refusal(result)

    async def try_pushing(self) -> None:
        """Sends nothing. Raises Halt if the key, or the URL for pushes, may only read."""
        result = await self._git("push", "--dry-run", "--no-verify", "--", self._name, _NO_BRANCH)
        if result.code:
            raise self._halt("push to", result)

    async def _upload_lfs_files(self, commit: Sha) -> None:
        """As git-lfs's own pre-push hook would."""
        objects = await common_folder(self._repo) / "lfs" / "objects"
        if shutil.which("git-lfs") and any(objects.glob("*/*/*")):
            result = await self._git("lfs", "push", self._name, commit)
            if result.code:
                raise self._halt("upload LFS files to", result)

    def _refusal(self, result: GitResult) -> Exception:
        rejected = "\n".join(line for line in result.out.splitlines() if line.startswith("!\t"))
        if _WORKFLOW_REFUSED.search(f"{rejected}\n{result.err}"):
            return Halt(
                "person",
                "The token may not push workflow files. "
                "Give it the `workflow` scope or the Workflows permission",
            )
        if (
            result.code != 1
            or _CONNECTION_LOST.search(result.err)
            or (_SERVER_ERROR.search(rejected) and not _NAME_TAKEN.search(result.out + result.err))
        ):
            return self._halt("push to", result)
        words, half = printable(f"{result.out}\n{result.err}").strip(), _MAX_WORDS // 2
        # A forge names its rule at the start, and a hook gives its verdict at the end.
        return PushRejected(words[:half] + tail(words[half:], half))

    async def _list(self, pattern: str) -> list[list[str]]:
        result = await self._git("ls-remote", "--symref", "--", self._name, pattern)
        if result.code:
            raise self._halt("read", result)
        return [line.split("\t", 1) for line in result.out.splitlines()]

    def _halt(self, action: str, result: GitResult) -> Halt:
        message = one_line(tail(result.err or result.out, 400), 400)
        reason = f"git could not {action} {self._name}: {message}"
        if _NEEDS_A_PERSON.search(result.err):
            return Halt(
                "person", f"{reason}. Check the remote's URL, and that the token or key may push"
            )
        return self._backoff.begin(reason)  # a wait that never ends reaches a person too

    async def _git(self, *args: str) -> GitResult:
        result = await self._attempt(args, follow=self._renamed)
        if result.code and _REDIRECTED.search(result.err) and self._url and not self._renamed:
            await self._check_redirect(self._url)
            return await self._attempt(args, follow=True)
        return result

    async def _check_redirect(self, forge: str) -> None:
        """After a redirect, git sends its later requests to the new host, with the token."""
        # The old protocol lists refs in one request, from which curl drops it for another host.
        listing = ("-c", "protocol.version=0", "ls-remote", "--", self._name, "HEAD")
        result = await self._attempt(listing, follow=True)
        self._renamed = f"redirecting to {forge.rstrip('/')}/" in result.err
        if not self._renamed:
            reason = f"{self._name} redirects git to an address that is not under {forge}"
            raise Halt("person", f"{reason}. Put the new one in the remote's URL and forge.url")

    async def _attempt(self, args: tuple[str, ...], *, follow: bool) -> GitResult:
        self._backoff.check()
        config, secrets = dict(_CONFIG), Secrets()
        if self._url and self._token:
            token = await self._token()
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            secrets = Secrets(frozenset({token, login}))
            scope = self._url.rstrip("/") + "/"
            config |= await self._authorization(scope, login)
            config[f"http.{scope}.followRedirects"] = "initial" if follow else "false"
        result = await self._repo.git.attempt(
            *args, config=config, env=_NO_PROMPTS, timeout=self._timeout, allow_timeout=True
        )
        errors = re.sub(r"(?<=://)[^/@\s]+@", f"{MASK}@", secrets.mask(result.err))
        return GitResult(
            result.code, secrets.mask(result.out) if result.code else result.out, errors
        )

    async def _authorization(self, scope: str, login: str) -> dict[str, str]:
        config = {f"credential.{scope}.helper": ""}
        theirs = await self._repo.config(f"http.{scope}.extraHeader") or ""
        if theirs.lower().startswith("authorization:"):
            # CI checkouts leave one, and two are refused. An empty value clears the list.
            config[f"http.{scope}.extraheader"] = ""
        return config | {f"http.{scope}.extraHeader": f"Authorization: Basic {login}"}
