"""Sorts out what a job did with git: only its own edits go on, and none that it put aside is lost.

The job's commits are read through the user's repository, never through the job's own config.
"""

from autopilot.core.base import Sha
from autopilot.git.command import Git
from autopilot.git.pooled_worktree import PooledWorktree
from autopilot.git.repository import Repository
from autopilot.jobs.setup_artifacts import SetupArtifacts
from autopilot.jobs.supervisor_client import Stages


async def settle(
    repo: Repository, stages: Stages, worktree: PooledWorktree, made: SetupArtifacts, start: Sha
) -> None:
    """Once the work has ended. `start` is the commit that was checked out."""
    private = worktree.private
    branch, head = private.head()
    if not (head and private.was_used()):
        return
    git = Git(repo.checkout, env={"GIT_ALTERNATE_OBJECT_DIRECTORIES": _objects(worktree)})
    base = worktree.refs.base or start
    given = "".join(f"^{id}\n" for id in {start, base, *worktree.user.refs.values()})

    async def own_commits(tip: Sha, *options: str) -> list[str]:
        listing = ("rev-list", "--ignore-missing", *options, tip, "--stdin")
        found = await git.attempt(*listing, stdin=given)
        return [] if found.code else found.out.splitlines()

    for tip in {*private.stashes(), *private.branches().values()} - {*worktree.user.refs.values()}:
        if tip != head and await own_commits(tip, f"^{head}"):
            pack = str(worktree.user.common / "objects/pack/pack")
            await git("pack-objects", "--quiet", "--revs", pack, stdin=f"{tip}\n^{start}\n")
            await repo.pin_ref(f"rescued/{tip}", tip)
            stages.note(f"It left work in a stash or on a branch: see refs/autopilot/rescued/{tip}")

    oldest = (await own_commits(head, "--first-parent", "--parents") or [f"- {head}"])[-1]
    fork = await repo.resolve(parents[0]) if (parents := oldest.split()[1:]) else None
    if not fork or fork == start:
        return
    above_base = await repo.is_ancestor(base, fork)
    if above_base and branch == worktree.refs.branch:
        return  # it reset or merged into its own branch, which is a way to edit
    held = await made.snapshot_work(worktree, start, stages.folder)
    edits = await repo.scratch_commit(held, fork, message="What the worktree held")
    moved = await repo.merge_tree(
        edits, await repo.scratch_commit(await repo.tree(start), fork), since=fork
    )
    if moved.conflicts and above_base and await repo.is_ancestor(fork, start):
        return  # it began the PR's work again
    await repo.pin_ref(f"rescued/{edits}", edits)
    await worktree.replace_snapshot(moved.tree, start)
    stages.note(f"It had moved to commit {fork[:8]}. Only its edits since then are kept")


def _objects(worktree: PooledWorktree) -> str:
    """Quoted, since a colon would part two folders."""
    path = str(worktree.private.folder / "objects")
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
