"""Sends jobs and their results through the git remote, under refs/autopilot/fleet/<job id>/.

Each is a commit that adds one JSON file, and whose parents are the commits that go with it. The
ref `order` holds the job, and each `attempt-N` a result.
"""

import json
import secrets
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from autopilot.core.base import Sha, Stored
from autopilot.core.stops import Halt
from autopilot.core.text import one_line, tail
from autopilot.engine.project import Project
from autopilot.forges.address import GITHUB
from autopilot.forges.remote import Remote, fixed_token
from autopilot.git.command import GitResult
from autopilot.jobs.job import AgentCall, Job, JobResult
from autopilot.jobs.output import Masking
from autopilot.temporal.workflow import VERSION

if TYPE_CHECKING:
    from autopilot.forges.github.app import GitHubApp

_FILE = ".autopilot-parcel.json"
_ORDER = "order"
# These are not branches, so the user's pre-push hook has no say.
_PUSH = ("push", "--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


class Delivery(Stored):
    """The result of one attempt, as it is pushed."""

    version: int = VERSION
    order: Sha
    attempt: int
    result: JobResult
    log: str  # its end

    @property
    def finished(self) -> bool:
        return self.result.ending not in ("cancelled", "lost")


@dataclass(frozen=True)
class RemoteResults:
    """What the remote holds for one job."""

    order: Sha | None  # the commit that holds the job
    deliveries: dict[Sha, Delivery]

    def of(self, order: str) -> dict[Sha, Delivery]:
        """Leaves out those of an earlier job that had the same id."""
        return {at: each for at, each in self.deliveries.items() if each.order == order}

    def best(self, order: str) -> Sha | None:
        """The latest finished result, or else the latest edits."""
        ranks = {at: (each.finished, each.attempt) for at, each in self.of(order).items()}
        return max(ranks, key=ranks.__getitem__, default=None)


class GitTransport(Remote):
    """Every method that reaches the remote may raise Halt."""

    def __init__(self, project: Project) -> None:
        forge, repo = project.settings.forge, project.repo
        url = forge.url or (GITHUB if forge.kind == "github" else None)
        token = fixed_token(project.token) if project.token else None
        self._app: GitHubApp | None = None
        if forge.app and url and forge.repo:
            from autopilot.forges.github import app  # PyGithub is slow to load

            self._app = app.GitHubApp(forge.app, repo.checkout, url, forge.repo, time.time)
            token = self._app.token
        super().__init__(repo, project.settings.runner.remote, url, token)
        self._masking = Masking(project.secrets)

    async def close(self) -> None:
        if self._app:
            await self._app.close()

    async def send_job(self, job: Job, commit: Sha) -> Sha:
        if isinstance(job.work, AgentCall):
            prompt = job.work.prompt
            for secret, stand_in in self._masking.stand_ins.items():
                prompt = prompt.replace(secret.decode(errors="surrogateescape"), stand_in.decode())
            job = _with_prompt(job, prompt)
        parents = job.keep.parents if job.keep else ()
        order = await self._commit_json(job, [commit, *parents, job.refs.base or commit])
        result = await self._push(order, f"+{order}:{_refs(job.id)}/{_ORDER}")
        if result.code:
            raise self._push_failure(result)
        return order

    async def read_job(self, order: Sha) -> Job:
        job = Job.model_validate(await self._read_json(order))
        await self.fetch_large_files(order)
        if isinstance(job.work, AgentCall):
            return _with_prompt(job, self._masking.reveal(job.work.prompt))
        return job

    async def deliver(self, job_id: str, delivery: Delivery) -> Sha | None:
        """None if the job's ref is gone: the job is over, and nobody would remove this one."""
        order, order_ref = delivery.order, f"{_refs(job_id)}/{_ORDER}"
        commit = await self._commit_json(delivery, [delivery.result.commit or order])
        result = await self._push(
            commit,
            f"+{commit}:{_refs(job_id)}/attempt-{delivery.attempt}",
            f"{order}:{order_ref}",
            options=("--atomic", f"--force-with-lease={order_ref}:{order}"),
        )
        if result.code and "(stale info)" not in result.out:
            raise self._push_failure(result)
        return None if result.code else commit

    async def fetch_results(self, job_id: str, local_id: str) -> RemoteResults:
        """Fetches all of a job's refs. They stay pinned under `fetched_refs(local_id)`."""
        here = f"refs/autopilot/{fetched_refs(local_id)}"
        async with self._repo.lock:
            refspec = f"+{_refs(job_id)}/*:{here}/*"
            result = await self._git(*_FETCH, "--no-prune", "--refmap=", "--", self._name, refspec)
        if result.code:
            raise self._halt("fetch from", result)
        self._backoff.recovered()
        listed = await self._repo.git("for-each-ref", "--format=%(refname) %(objectname)", here)
        found = {ref: Sha(at) for ref, at in map(str.split, listed.splitlines())}
        order = found.pop(f"{here}/{_ORDER}", None)
        deliveries = {
            at: Delivery.model_validate(await self._read_json(at)) for at in found.values()
        }
        return RemoteResults(order, deliveries)

    async def clear(self, job_ids: Sequence[str]) -> bool:
        """Whether their refs are gone. A failure begins no pause: jobs need not wait for this."""
        # Pruning against a name that has no refs here lists and deletes in one connection.
        refspecs = [f"refs/autopilot-none/*:{_refs(job_id)}/*" for job_id in job_ids]
        result = await self._git(*_PUSH, "--prune", "--", self._name, *refspecs)
        return not result.code

    async def fetch_large_files(self, commit: Sha) -> None:
        await self._lfs("fetch", commit)

    async def _push(self, commit: Sha, *refspecs: str, options: Sequence[str] = ()) -> GitResult:
        await self._lfs("push", commit)
        result = await self._git(*_PUSH, *options, "--", self._name, *refspecs)
        if not result.code:
            self._backoff.recovered()
        return result

    def _push_failure(self, result: GitResult) -> Halt:
        refusal = self._refusal(result)
        if isinstance(refusal, Halt):
            return refusal
        said = one_line(tail(str(refusal), 300), 300)
        fix = "Allow pushes to refs/autopilot/, or set runner.remote to a remote that does"
        return Halt("person", f"{self._name} refused a job's commits: {said}. {fix}")

    async def _lfs(self, verb: str, commit: Sha) -> None:
        search = ("grep", "--quiet", "filter=lfs", commit, "--", ":(glob)**/.gitattributes")
        if shutil.which("git-lfs") and await self._repo.git.query(*search) is not None:
            result = await self._git("lfs", verb, self._name, commit)
            if result.code:
                raise self._halt(f"{verb} LFS files with", result)

    async def _commit_json(self, content: Stored, commits: Sequence[Sha]) -> Sha:
        git = self._repo.git
        text = json.dumps(content.model_dump())
        blob = await git("hash-object", "-w", "--stdin", stdin=text)
        # The other files stay, or a forge would take this for the deletion of its workflows.
        listed = (await git("ls-tree", "-z", commits[0])).split("\0")[:-1]
        entries = [entry for entry in listed if not entry.endswith(f"\t{_FILE}")]
        entries.append(f"100644 blob {blob}\t{_FILE}")
        tree = Sha(await git("mktree", "-z", stdin="\0".join(entries) + "\0"))
        unique = f"autopilot fleet {secrets.token_hex(8)}"
        return await self._repo.scratch_commit(tree, *dict.fromkeys(commits), message=unique)

    async def _read_json(self, commit: Sha) -> object:
        return json.loads(await self._repo.git("cat-file", "blob", f"{commit}:{_FILE}"))


def fetched_refs(job_id: str) -> str:
    return f"{job_id}.parcels"


def _refs(job_id: str) -> str:
    return f"refs/autopilot/fleet/{job_id}"


def _with_prompt(job: Job, prompt: str) -> Job:
    return job.model_copy(update={"work": job.work.model_copy(update={"prompt": prompt})})
