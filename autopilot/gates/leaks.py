"""Finds the secrets that a diff would publish. What the base already holds is no secret."""

import re
from collections.abc import Collection
from dataclasses import replace

from autopilot.core.base import Sha
from autopilot.core.secrets import Secrets
from autopilot.git.blobs import search_blobs
from autopilot.git.diff import Diff
from autopilot.git.repository import Repository

_ENTRY = re.compile(r"\d+ blob (\w+)\t([^\0]*)\0")
_EXAMPLE = re.compile(r"(env|\.vars)[^/]*[._-](example|sample|template|dist|defaults)$")


async def leaking_paths(repo: Repository, base: Sha, diff: Diff, secrets: Secrets) -> list[str]:
    """The files of a diff from `base` that have a secret in their content or their name."""
    if not secrets.values:
        return []
    written = [file for file in diff.files if file.status != "D"]
    blobs = (file.blob for file in written if file.blob)
    holders = await search_blobs(repo.git, blobs, secrets.values)
    names = "\0".join(file.path for file in written)
    found = holders.keys() | {value for value in secrets.values if value in names}
    leaked = found - await _held_by(repo, base, found)
    return [
        file.path
        for file in written
        if any(value in file.path or file.blob in holders.get(value, ()) for value in leaked)
    ]


async def without_examples(repo: Repository, base: str, secrets: Secrets) -> Secrets:
    """Less what the base's `.env.example` says, so that logs and prompts are not masked for it."""
    candidates = secrets.values - secrets.withheld
    if not (candidates and (commit := await repo.resolve(base))):
        return secrets
    examples = (blob for blob, path in await _files(repo, commit) if _EXAMPLE.search(path))
    public = await search_blobs(repo.git, examples, candidates)
    return replace(secrets, values=secrets.values.difference(public))


async def _held_by(repo: Repository, commit: Sha, values: Collection[str]) -> set[str]:
    if not values:
        return set()
    files = await _files(repo, commit)
    named = {value for value in values if any(value in path for _, path in files)}
    blobs = (blob for blob, _ in files)
    return named | set(await search_blobs(repo.git, blobs, {*values} - named, first_only=True))


async def _files(repo: Repository, commit: Sha) -> list[tuple[str, str]]:
    """The blob and the path of each."""
    return _ENTRY.findall(await repo.git("ls-tree", "-r", "-z", commit))
