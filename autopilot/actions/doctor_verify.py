"""doctor's trials of `verify` in a worktree: it passes, it can fail, and it lacks nothing."""

import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from autopilot.core.base import Sha
from autopilot.core.breakage import PRINTED_IF_RUN, UNPARSABLE, Language, main_sources, runs_tests
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.ignored_files import is_litter
from autopilot.core.job_refs import JobRefs
from autopilot.core.text import counted, listed, tail
from autopilot.engine.context import RunContext
from autopilot.forges.forge import Diagnosis
from autopilot.gates.gate_context import GateContext
from autopilot.gates.verifier import stand_in
from autopilot.git.command import Git
from autopilot.jobs.job import Command, Job
from autopilot.storage.state_paths import PLANS, SETTINGS

_PRINT_MISSING = 'while IFS= read -r -d "" name; do [ -e "$name" ] || printf "%s\\0" "$name"; done'
_WRONG_COPY = (
    "So it would pass a broken PR. It may test an installed copy of the code, run no tests, or "
    "hide their exit status. Have `setup` install the worktree's code, or change `verify`"
)


@dataclass(frozen=True)
class VerifyTrial:
    ctx: RunContext
    verify: Criterion
    tip: Sha

    async def run(self) -> AsyncIterator[Diagnosis]:
        verdict = await self._verdict(self.tip)
        yield self._on_the_base(verdict)
        if quick := stand_in(self.ctx.settings):  # it may miss a fault, but must not invent one
            yield self._on_the_base(await self._verdict(self.tip, quick))
        if lacking := await self._only_in_checkout():
            yield _warning(
                f"your checkout has ignored files that a worktree lacks: {listed(lacking, 20)}. "
                "If a test needs one, or is skipped without it, add it to `setup` or `copy`"
            )
        if verdict.passed:
            for finding in await self._can_fail():
                yield finding

    def _on_the_base(self, verdict: Verdict) -> Diagnosis:
        where = f"on {self.ctx.base_branch}, in a fresh worktree"
        if verdict.passed:
            return Diagnosis(True, f"{verdict.id} passes {where}")
        fix = "Fix it, or give `setup` and `copy` what it lacks"
        output = tail(verdict.output, 1500)
        return Diagnosis(False, f"{verdict.id} fails {where}: {verdict.reason}. {fix}\n{output}")

    async def _can_fail(self) -> list[Diagnosis]:
        """One language at a time, or a failure in one would hide that another is not tested."""
        settings = self.ctx.settings
        files = await self.ctx.repo.files(self.tip)
        sources = main_sources(files, f"{settings.setup} {self.verify.command}")
        if not sources:
            return [_warning("found no source files to break, so `verify` is not proved to fail")]
        found = [await self._try_breaking(*each) for each in sources.items()]
        if any(each.ok for each in found):  # a team may well test its server and not its pages
            return [each if each.ok else _warning(each.text) for each in found]
        return found

    async def _try_breaking(self, language: Language, paths: list[str]) -> Diagnosis:
        broken = f"with {counted(len(paths), f'{language.name} file')} broken ({listed(paths, 3)})"
        verdict = await self._verdict(await self._commit(paths, language.failing or UNPARSABLE))
        if verdict.setup_failed:
            return _warning(f"`setup` fails {broken}, so `verify` itself is not proved to fail")
        may_only_lint = language.failing and not runs_tests(self.verify.command)
        if not verdict.passed:
            if not language.failing or PRINTED_IF_RUN in verdict.output:
                return Diagnosis(True, f"{self.verify.id} fails, as it should, {broken}")
            perhaps = "though perhaps in a linter, before any test has run them"
            text = f"{self.verify.id} fails, as it should, {broken}, {perhaps}"
            return Diagnosis(True, text, warning=bool(may_only_lint))
        if (
            may_only_lint
            and not (await self._verdict(await self._commit(paths, UNPARSABLE))).passed
        ):
            return _warning(
                f"{self.verify.id} catches a syntax error in the {language.name} files, but does "
                "not run them. If it has tests, they may be testing an installed copy"
            )
        return Diagnosis(False, f"{self.verify.id} still passes {broken}. {_WRONG_COPY}")

    async def _verdict(self, commit: Sha, command: Criterion | None = None) -> Verdict:
        prefix = self.ctx.dispatcher.job_id("doctor", "verify")
        gate = GateContext("", commit, prefix, refs=JobRefs(base=self.tip))
        return await self.ctx.verifier.baseline(command or self.verify, gate)

    async def _commit(self, paths: list[str], text: str) -> Sha:
        """The base with `text` in each of these files. No ref names it."""
        repo, wanted = self.ctx.repo, set(paths)
        blob = await repo.git("hash-object", "-w", "--stdin", stdin=text)
        listing = (await repo.git("ls-tree", "-r", "-z", self.tip)).split("\0")[:-1]
        entries = ""
        for entry in listing:
            mode, path = entry[:6], entry.partition("\t")[2]
            is_broken = path in wanted and mode.startswith("100")
            entries += f"{mode} blob {blob}\t{path}\0" if is_broken else f"{entry}\0"
        with TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            git = Git(repo.checkout, env=index, config={"core.splitIndex": "false"})
            await git("update-index", "-z", "--index-info", stdin=entries)
            tree = Sha(await git("write-tree", "--missing-ok"))
        return await repo.scratch_commit(tree, self.tip)

    async def _only_in_checkout(self) -> list[str]:
        ctx = self.ctx
        ignored = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        names = (await ctx.repo.git(*ignored)).split("\0")[:-1]
        if not (names := [name for name in names if _may_matter(ctx.repo.checkout, name)]):
            return []
        job = Job(
            id=ctx.dispatcher.job_id("doctor", "ignored-files"),
            commit=self.tip,
            work=Command(argv=("bash", "-c", _PRINT_MISSING), stdin="\0".join([*names, ""])),
            setup="attempted",
            timeout=ctx.settings.limits.job_timeout,
        )
        missing = (await ctx.dispatcher.run(job.id, lambda: job)).result.stdout.split("\0")[:-1]
        folders = tuple(name for name in missing if name.endswith("/"))
        return [n for n in missing if not n.rstrip("/").startswith(folders)]


def _may_matter(checkout: Path, name: str) -> bool:
    """git also lists a folder that is empty, or that holds nothing but ignored litter."""
    if name == SETTINGS or name.startswith(PLANS) or any(map(is_litter, PurePosixPath(name).parts)):
        return False
    if not (name.endswith("/") and os.access(checkout / name, os.R_OK | os.X_OK)):
        return True
    children = os.scandir(checkout / name)
    inside = [name + c.name + ("/" if c.is_dir(follow_symlinks=False) else "") for c in children]
    return any(_may_matter(checkout, each) for each in inside)


def _warning(text: str) -> Diagnosis:
    return Diagnosis(True, text, warning=True)
