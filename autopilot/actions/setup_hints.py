"""init: the forge and the team's habits, as far as the clone shows them. Uses no network."""

import json
import posixpath
import re
from urllib.parse import urlsplit

from autopilot.core.settings import ForgeSettings, Settings
from autopilot.forges.address import GITHUB
from autopilot.forges.factory import forge_settings
from autopilot.git.repository import Repository

_GITEA_HOST = re.compile(r"(^|\.)codeberg\.org$|gitea|forgejo")
_OTHER_HOST = re.compile(r"github|gitlab|bitbucket|sr\.ht$|azure\.com$")
_CHANGELOG = re.compile(r"(changelog|changes|history|news)(\.(md|rst|txt))?", re.I)
_LOCK_COMMANDS = {
    "uv.lock": "uv lock",
    "poetry.lock": "poetry lock",
    "package-lock.json": "npm install --package-lock-only",
    "pnpm-lock.yaml": "pnpm install --lockfile-only",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --lockfile-only",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
    "composer.lock": "composer update --minimal-changes --no-install",
    "mix.lock": "mix deps.get",
}


async def forge_line(repo: Repository) -> str:
    """The address is always the remote's: no file of the repository can name where we push."""
    remote = await forge_settings(repo, Settings(forge=ForgeSettings(kind="gitea")))
    if remote.url == GITHUB:
        return "forge: {kind: github}  # the remote origin is on github.com"
    if not remote.repo:
        return "forge: {kind: local}  # no remote origin names a forge, so nothing is pushed"
    host = urlsplit(remote.url or "").hostname or ""
    folder = next((name for name in (".forgejo", ".gitea") if (repo.checkout / name).is_dir()), "")
    gitea = f"forge: {{kind: gitea, url: {json.dumps(remote.url or 'https://git.example.com')}}}"
    if _GITEA_HOST.search(host):
        return f"{gitea}  # from the name of the remote origin's host. Set GITEA_TOKEN"
    if folder and host and not _OTHER_HOST.search(host):
        return f"{gitea}  # from {folder}/ and the remote origin. Set GITEA_TOKEN"
    # Left for the user to confirm. Until then, each run says that its PRs stay in this clone.
    local = "# forge: {kind: local}  # the remote origin is not recognised, so nothing is pushed"
    return local if _OTHER_HOST.search(host) else f"{local}\n# {gitea}  # if it is Gitea or Forgejo"


async def shared_lines(repo: Repository) -> list[str]:
    locks = [f":(glob){depth}{name}" for depth in ("", "*/") for name in _LOCK_COMMANDS]
    lines = []
    for path in (await repo.git("ls-files", "-z", "--", ":(glob)*", *locks)).split("\0"):
        folder, name = posixpath.split(path)
        rule = "union" if _CHANGELOG.fullmatch(path) else _LOCK_COMMANDS.get(name)
        if rule and re.fullmatch(r"[\w./-]+", path):
            lines.append(f"#   {path}: {f'cd {folder} && ' if folder else ''}{rule}")
    about = (
        "# shared:  # files of yours that PRs may edit side by side, and what settles a conflict"
    )
    return [about, *lines] if lines else []


async def signoff_lines(repo: Repository) -> list[str]:
    names = ("DCO", "DCO.md", "DCO.txt", ".github/dco.yml")
    source = next((name for name in names if (repo.checkout / name).exists()), None)
    trailer = "%(trailers:key=Signed-off-by,separator=%x20)"
    log = await repo.git.attempt("log", "-50", "--no-merges", f"--format=%an {trailer}")
    commits = [line for line in log.out.splitlines() if "[bot]" not in line]  # bots always sign
    signed = sum("signed-off-by" in line.lower() for line in commits)
    if not source and signed * 2 > len(commits):
        source = f"{signed} of the last {len(commits)} commits are signed off"
    return [f"# commit: {{signoff: true}}  # {source}"] if source else []
