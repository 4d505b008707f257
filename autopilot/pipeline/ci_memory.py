"""Stores the checks that PRs got, for the repository, by base and CI configuration."""

import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import Field

from autopilot.core.base import Stored
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.forges.forge import Rules
from autopilot.gates import ci
from autopilot.gates.ci_config import read_ci_config
from autopilot.gates.known_checks import KnownChecks, names_of
from autopilot.storage.async_locks import holding
from autopilot.storage.stored_json import read_stored, write_stored

FILE = "known-checks.json"

_VERSION = 1
_KEPT = 100
_LIFETIME = 7 * 24 * 3600  # so that a check that was retired outside the repository is forgotten


class _File(Stored):
    """Losing it costs one more wait."""

    version: int = _VERSION
    known: dict[str, KnownChecks] = Field(default_factory=dict)  # the latest change comes last


@dataclass(frozen=True)
class CiMemory:
    """The entry for one PR. Always read afresh, since other PRs and runs learn meanwhile."""

    ctx: StepContext
    key: str
    configured: bool  # a file says that PRs get CI

    @classmethod
    async def of(cls, ctx: StepContext) -> "CiMemory":
        """A forge takes workflows from the head, from the base, or from the two merged."""
        forge, stacked = ctx.settings.forge, bool(ctx.record.stacked_on)
        configs = [await read_ci_config(ctx.repo, at) for at in (ctx.head, await ctx.base_tip())]
        facts = [forge.url, forge.repo, ctx.base_branch, stacked, ctx.settings.ci.ignore]
        facts += [config.files for config in configs]
        if any(config.filters_by_path for config in configs):
            facts += await ctx.repo.changed_paths(ctx.base, ctx.head)
        key = hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
        return cls(ctx, key, any(config.runs_on_prs for config in configs))

    def read(self) -> KnownChecks:
        return self._entries().get(self.key) or KnownChecks()

    async def update(self, change: Callable[[KnownChecks], KnownChecks]) -> KnownChecks:
        folder = self.ctx.repo.home.folder
        async with holding(folder / "known-checks.lock"):
            if (after := change(before := self.read())) != before:
                after.since = after.since or time.time()
                others = [each for each in self._entries().items() if each[0] != self.key]
                known = dict([*others, (self.key, after)][-_KEPT:])
                write_stored(folder / FILE, _File(known=known), durable=False)
        return after

    async def note(self, names: set[str]) -> KnownChecks:
        return await self.update(lambda known: known.having_seen(names))

    async def look_back(self, rules: Rules) -> KnownChecks:
        """A check may have come to an earlier PR after it had stopped waiting."""
        for head in set(self.read().heads) - {self.ctx.head}:
            try:
                checks = await self.ctx.forge.checks(head)
            except Halt as halt:
                if halt.stop.kind == "wait":
                    raise
                return await self.update(lambda _: KnownChecks())  # it is gone
            await self.note(names_of(ci.that_count(checks, rules, self.ctx.settings.ci)))
        return self.read()

    def _entries(self) -> dict[str, KnownChecks]:
        stored = read_stored(self.ctx.repo.home.folder / FILE, _File)
        entries = stored.known if stored and stored.version == _VERSION else {}
        return {key: each for key, each in entries.items() if time.time() - each.since < _LIFETIME}
