"""Reads the secrets for which the forge has refused a push. Only their places are ever stored."""

from collections.abc import Iterable

from autopilot.core.refusals import possible_secrets
from autopilot.core.secrets import Secrets
from autopilot.core.state import Location
from autopilot.git.repository import Repository


async def secrets_at(repo: Repository, locations: Iterable[Location]) -> Secrets:
    """Whatever looks like a key on those lines."""
    values = []
    for commit, path, number in locations:
        text = await repo.resolve(commit) and await repo.read(commit, path)
        for line in (text or "").split("\n")[number - 1 : number]:
            values += possible_secrets(line)
    return Secrets(frozenset(values))
