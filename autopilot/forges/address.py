"""Which forge and repository a git remote names, through `insteadOf` and ssh's aliases."""

import os
import re
import shlex
from dataclasses import dataclass

from autopilot.core.problems import BadInput
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from autopilot.processes.run import Program, run

GITHUB = "https://github.com"

_GITHUB_HOST = re.compile(r"(www\.|ssh\.)?github\.com")
_USUAL_ALIAS = re.compile(r"github\.com[-_][\w-]+")
_WEB = re.compile(r"(https?)://(?:[^/]*@)?([^/@]+)(/.+)?/([^/]+/[^/]+)")
_SSH = re.compile(r"(?:git\+)?(?:ssh|git)://(?:[^/]*@)?([^/:@]+)(?::\d+)?/(?:.+/)?([^/]+/[^/]+)")
_SCP = re.compile(r"(?:[^/]*@)?([^/:@]+):(?!//)/?(?:.+/)?([^/]+/[^/]+)")
_ON_A_HOST = re.compile(r"^remote\.(.+)\.url (?!file:)[^/\s]+:", re.MULTILINE)
_SSH_TIMEOUT = 20


@dataclass(frozen=True)
class Address:
    url: str | None  # None for an ssh alias that leads to no web server
    repo: str


async def address_of(repo: Repository, remote: str) -> Address | None:
    """None for a path, or if there is no such remote."""
    if not (written := await repo.config(f"remote.{remote}.url")):
        return None
    rewritten = await repo.git.attempt("remote", "get-url", "--", remote)  # by `insteadOf`
    if rewritten.code not in (0, 2):  # 2: the remote is set outside this repository's own config
        raise GitError(("remote",), rewritten)
    used = await read_address(repo, rewritten.out)
    if rewritten.out == written or (used and used.url):
        return used
    return await read_address(repo, written) or used


async def hosted_remotes(repo: Repository) -> list[str]:
    """The names of the remotes that are not paths."""
    return _ON_A_HOST.findall(await repo.git.query("config", "--get-regexp", r"^remote\.") or "")


async def read_address(repo: Repository, remote_url: str) -> Address | None:
    remote_url = remote_url.rstrip("/").removesuffix(".git")
    if web := _WEB.fullmatch(remote_url):
        scheme, host, folder, name = web.groups("")
        host = host.lower()
        return Address(
            GITHUB if _GITHUB_HOST.fullmatch(host) else f"{scheme}://{host}{folder}", name
        )
    if ssh := _SSH.fullmatch(remote_url) or _SCP.fullmatch(remote_url):
        return Address(await _web_server(repo, ssh[1]), ssh[2])
    return None


async def _web_server(repo: Repository, written: str) -> str | None:
    host = written.lower()
    if not _GITHUB_HOST.fullmatch(host):
        real = await _ask_ssh(repo, written) or host
        # A real name may lead ssh to a gateway or an address, where no web server is.
        if "." not in host or _USUAL_ALIAS.fullmatch(host) or _GITHUB_HOST.fullmatch(real):
            host = real
    if _GITHUB_HOST.fullmatch(host) or _USUAL_ALIAS.fullmatch(host):
        return GITHUB
    return f"https://{host}" if "." in host else None


async def _ask_ssh(repo: Repository, host: str) -> str | None:
    """The host that git's ssh would connect to. `-G` only prints its configuration."""
    if not re.fullmatch(r"\w[\w.-]*", host):
        return None
    ssh = (
        os.environ.get("GIT_SSH_COMMAND")
        or await repo.config("core.sshCommand")
        or shlex.quote(os.environ.get("GIT_SSH") or "ssh")
    )
    ended = await run(Program(["sh", "-c", f"{ssh} -G {host}"], _SSH_TIMEOUT, cwd=repo.checkout))
    if ended.cut_short:  # to go on would choose the forge by chance
        raise BadInput(f"`ssh -G {host}` did not answer in {_SSH_TIMEOUT}s. Check its config file")
    named = re.search(r"^hostname (\S+)$", ended.out.decode(errors="replace"), re.MULTILINE)
    return named[1].lower() if named else None
