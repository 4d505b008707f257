"""The team's rules for a commit: the one way to a message that follows them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.core.commit_message import with_trailers
from autopilot.core.refusals import lacks_a_program
from autopilot.core.stops import Halt
from autopilot.core.text import printable, tail
from autopilot.engine.context import RunContext
from autopilot.git.command import GitError
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.jobs import git_hooks
from autopilot.jobs.job import Command, CommitSpec, Job, JobResult

_MAX_WORDS = 2000


class Refused(Halt):
    """No edit of files would help. `cause` ends with the tool's own words."""

    def __init__(self, what: str, words: str, fix: str) -> None:
        words = tail(printable(words).strip(), _MAX_WORDS)
        self.cause = f"{what}. {fix}.\n{words}".strip()
        super().__init__("person", f"{what}. {fix}, then resume.\n{words}".strip())

    @classmethod
    def message(cls, hook: str, message: str, words: str) -> "Refused":
        if lacks_a_program(None, words, ()):
            return cls.whatever_the_files(hook, words)
        subject = message.partition("\n")[0]
        fix = "Change the title, the `commit` setting or the hook"
        return cls(f'the {hook} hook refuses the message "{subject}"', words, fix)

    @classmethod
    def by_git(cls, words: str) -> "Refused":
        return cls("git cannot commit", words, "Check user.name, user.email and the signing key")

    @classmethod
    def whatever_the_files(cls, hook: str, words: str) -> "Refused":
        what = f"the {hook} hook fails for a reason that is not in the change"
        return cls(what, words, "Fix that, or give `setup` and `copy` what it lacks")


@dataclass(frozen=True)
class CommitRules:
    """As they apply on one branch. With no hooks and no `commit` setting, they run nothing."""

    ctx: RunContext
    branch: str
    base: Sha | None
    job_prefix: str
    seen: Sequence[str] = ()  # hooks that a job has met: `setup` or a worker may have its own

    async def has_hook(self, *names: str) -> bool:
        found = {*self.seen, *await self.ctx.git_hooks.in_checkout()}
        return not found.isdisjoint(names)

    async def trailers(self) -> list[str]:
        settings = self.ctx.settings.commit
        signoff = [f"Signed-off-by: {await self.ctx.repo.committer()}"] if settings.signoff else []
        return [*settings.trailers, *signoff]

    async def before_hooks(self, message: str) -> str:
        return with_trailers(message, await self.trailers())

    async def accept(self, messages: Sequence[str], commit: Sha, parent: Sha) -> tuple[str, str]:
        """The first message that the hooks pass, as they were given it and as they left it.

        They see the files of `commit`, staged on `parent`. Raises Refused if they pass none.
        """
        for message in messages:
            given = await self.before_hooks(message)
            if not await self.has_hook(*MESSAGE_HOOKS):
                return given, given
            result = await self.run(git_hooks.message_hooks(given, parent), commit)
            if result.exit_code == 0:
                return given, git_hooks.message_left(result.stdout) or given
        hook = git_hooks.last_hook(result.stdout) or "commit-msg"
        raise Refused.message(hook, messages[0], words_of(result))

    async def commit(self, tree: Sha, parents: Sequence[Sha], messages: Sequence[str]) -> Sha:
        """For work that is only moved or reworded, on which git runs no pre-commit either."""
        repo, staged = self.ctx.repo, parents[0]
        if await self.has_hook(*MESSAGE_HOOKS):
            staged = await repo.scratch_commit(tree, *parents)
        _, message = await self.accept(messages, staged, parents[0])
        return await repo.commit(tree, *parents, message=message)

    async def try_signing(self, commit: Sha) -> None:
        """Raises Refused."""
        try:
            await self.ctx.repo.try_signing(commit)
        except GitError as error:
            if error.result.code < 0:  # a signal is no verdict on the key
                raise
            raise Refused.by_git(str(error)) from None

    async def pre_push(self, commit: Sha, pushed: Sha | None) -> JobResult:
        remote = self.ctx.settings.forge.remote
        url = await self.ctx.repo.git("remote", "get-url", "--push", "--", remote)
        url = re.sub(r"^(https?://)[^/]*@", r"\1", url)  # a job is stored, and gets no token
        return await self.run(
            git_hooks.pre_push((remote, url), self.branch, commit, pushed), commit
        )

    async def run(self, work: Command, commit: Sha, keep: CommitSpec | None = None) -> JobResult:
        """In a worktree, after `setup`. Raises Halt unless the hooks ended or ran out of time."""
        # By tree, since a scratch commit has another id each time that it is made.
        about = f"{work.model_dump_json()} {await self.ctx.repo.tree(commit)}"
        job = Job(
            id=f"{self.job_prefix}-git-{hashlib.sha256(about.encode()).hexdigest()[:10]}",
            commit=commit,
            refs=self.ctx.refs_on(self.branch, self.base or commit),
            work=work,
            keep=keep,
            git_hooks=keep is None,
            setup="attempted",
            timeout=self.ctx.settings.limits.job_timeout,
        )
        finished = await self.ctx.dispatcher.run(job.id, lambda: job)
        result = finished.result
        if result.ending == "unstartable":
            raise Refused("the git hooks cannot start", result.output, "Fix that")
        if result.ending not in ("exited", "timeout"):
            raise Halt("resume" if finished.cut_short else "retry", "a git hook was cut short")
        return result


def words_of(result: JobResult) -> str:
    """Of a hook that failed."""
    ending = "It ran out of time." if result.ending == "timeout" else ""
    return f"{result.stderr.strip()}\n{ending}".strip()
