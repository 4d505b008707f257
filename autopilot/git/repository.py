"""The user's repository: its commits and refs, never their working files."""

from dataclasses import dataclass
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.git.command import Git, GitError
from autopilot.git.stale_locks import deleting_refs
from autopilot.storage.async_locks import SharedLock
from autopilot.storage.state_paths import RepoStateDir

# Commits that only autopilot will see need no signature, and must not fail for want of a name.
_SCRATCH_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "autopilot"), ("EMAIL", "autopilot@localhost"))
}


@dataclass(frozen=True)
class MergedTree:
    """A three-way merge. The tree holds conflict markers in the files listed."""

    tree: Sha
    conflicts: tuple[str, ...]


class Repository:
    def __init__(self, checkout: Path) -> None:
        self.checkout = checkout
        self.home = RepoStateDir(checkout)
        self.git = Git(checkout)
        # Held around fetch, `worktree add/remove/prune` and deleting a ref, which race otherwise.
        self.lock = SharedLock(self.home.folder / "git.lock")
        # A commit never changes, so what is known of one is never asked again.
        self._trees: dict[Sha, Sha] = {}
        self._parents: dict[Sha, tuple[Sha, ...]] = {}
        self._signs: bool | None = None
        self._has_signed = False
        self._committer: str | None = None

    async def resolve(self, name: str) -> Sha | None:
        """The commit that a ref or id names, if there is one."""
        verify = ("rev-parse", "--quiet", "--verify", "--end-of-options")
        found = await self.git.query(*verify, f"{name}^{{commit}}")
        return Sha(found) if found else None

    async def branch_tip(self, branch: str) -> Sha | None:
        return await self.resolve(f"refs/heads/{branch}")

    async def current_branch(self) -> str | None:
        ref = await self.git.query("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    async def config(self, key: str, *options: str) -> str | None:
        return await self.git.query("config", *options, "--get", key) or None

    async def tree(self, commit: Sha) -> Sha:
        if commit not in self._trees:
            self._trees[commit] = Sha(await self.git("rev-parse", f"{commit}^{{tree}}"))
        return self._trees[commit]

    async def is_ancestor(self, ancestor: Sha, commit: Sha) -> bool:
        """Raises GitError if git cannot tell, as when this clone lacks either commit."""
        if self.is_known_descendant(commit, ancestor):
            return True
        return await self.git.query("merge-base", "--is-ancestor", ancestor, commit) is not None

    async def contains(self, tip: Sha, commit: Sha) -> bool:
        """Whether `commit` is in the history of `tip`. False if this clone does not have it."""
        try:
            return await self.is_ancestor(commit, tip)
        except GitError:
            if await self.resolve(commit):
                raise
            return False

    def is_known_descendant(self, commit: Sha, ancestor: Sha) -> bool:
        """Ancestry among the commits made here, without asking git. False means unknown."""
        while commit != ancestor and (parents := self._parents.get(commit)):
            commit = parents[0]
        return commit == ancestor

    async def merge_base(self, one: Sha, other: Sha) -> Sha:
        return Sha(await self.git("merge-base", one, other))

    async def files(self, commit: Sha) -> list[str]:
        return (await self.git("ls-tree", "-r", "-z", "--name-only", commit)).split("\0")[:-1]

    async def changed_paths(self, before: Sha, after: Sha, *options: str) -> list[str]:
        """A renamed file counts under both names."""
        listing = await self.git("diff-tree", "-r", "-z", "--name-only", *options, before, after)
        return listing.split("\0")[:-1]

    async def read(self, commit: Sha, path: str) -> str | None:
        """The text of a file, or the start of a long one. None if the commit has no such file."""
        try:
            return await self.git("cat-file", "blob", f"{commit}:{path}", max_bytes=1 << 20)
        except GitError:  # its exit status is the same for a missing file as for any error
            kind, _, name = (await self.git("ls-tree", "-z", commit, "--", path)).partition("\t")
            if " blob " in kind and name == f"{path}\0":
                raise
            return None

    async def messages(self, revisions: str, *containing: str) -> dict[Sha, str]:
        """The messages of the commits that mention any of `containing`, newest first."""
        log = await self.git(
            *("log", "-z", "--no-show-signature", "--format=%H %B", "--fixed-strings"),
            *(f"--grep={text}" for text in containing),
            *(revisions, "--"),
        )
        entries = (entry.partition(" ") for entry in log.split("\0") if entry)
        return {Sha(commit): message for commit, _, message in entries}

    async def merge_tree(
        self, ours: Sha, theirs: Sha, *, since: Sha | None = None, git: Git | None = None
    ) -> MergedTree:
        """Merges without a checkout. With `since`, only the work of `ours` after it is carried."""
        if since in (None, theirs) and self.is_known_descendant(ours, theirs):
            return MergedTree(await self.tree(ours), ())
        if since is not None and not await self.is_ancestor(since, theirs):
            # git 2.39 cannot be told the merge base, so give `theirs` that ancestry instead.
            theirs = await self.scratch_commit(await self.tree(theirs), since)
        args = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
        result = await (git or self.git).attempt(*args)
        if result.code not in (0, 1) or not result.out:  # 1 is a conflict, or a bad ref
            raise GitError(args, result)
        tree, *conflicts = filter(None, result.out.split("\0"))
        return MergedTree(Sha(tree), tuple(conflicts))

    async def commit(
        self, tree: Sha, *parents: Sha, message: str, env: dict[str, str] | None = None
    ) -> Sha:
        """A commit in the user's name, signed if they sign theirs. `env` may set the author."""
        git, sign = Git(self.checkout, env=env), await self.signs()
        try:
            commit = await self._commit(git, tree, parents, message, sign=sign)
        except GitError:
            self._signs, self._has_signed = None, False  # a person may now change the setting
            raise
        self._has_signed = sign
        return commit

    async def signs(self) -> bool:
        if self._signs is None:
            self._signs = await self.config("commit.gpgSign", "--type=bool") == "true"
        return self._signs

    def forget_identity(self) -> None:
        """After asking a person to change their name, address or key."""
        self._signs, self._has_signed, self._committer = None, False, None

    async def try_signing(self, parent: Sha) -> None:
        """Raises GitError if the user signs their commits and the key cannot be used."""
        if await self.signs() and not self._has_signed:
            await self.commit(await self.tree(parent), parent, message="Try the signing key\n")

    async def committer(self) -> str:
        """`Name <email>`, as `git commit --signoff` writes it."""
        if self._committer is None:
            self._committer = (await self.git("var", "GIT_COMMITTER_IDENT")).rsplit(" ", 2)[0]
        return self._committer

    async def message(self, commit: Sha) -> str:
        return await self.git("log", "-1", "--no-show-signature", "--format=%B", commit, "--")

    async def scratch_commit(self, tree: Sha, *parents: Sha, message: str = "autopilot") -> Sha:
        """A commit that will never be part of a branch's history."""
        git = Git(self.checkout, env=_SCRATCH_IDENTITY)
        return await self._commit(git, tree, parents, message, sign=False)

    async def _commit(
        self, git: Git, tree: Sha, parents: tuple[Sha, ...], message: str, *, sign: bool
    ) -> Sha:
        options = [word for parent in parents for word in ("-p", parent)]
        options.append("--gpg-sign" if sign else "--no-gpg-sign")
        commit = Sha(await git("commit-tree", tree, *options, stdin=message))
        self._trees[commit], self._parents[commit] = tree, parents
        return commit

    async def pin_ref(self, name: str, commit: Sha) -> None:
        """Points refs/autopilot/NAME at the commit, so that gc keeps it."""
        await self.git("update-ref", f"refs/autopilot/{name}", commit)

    async def unpin_refs(self, *prefixes: str) -> None:
        """Deletes the refs under each refs/autopilot/PREFIX."""
        patterns = [f"refs/autopilot/{prefix}" for prefix in prefixes]
        if refs := (await self.git("for-each-ref", "--format=%(refname)", *patterns)).split():
            commands = "".join(f"delete {ref}\n" for ref in refs)
            async with self.lock, deleting_refs(self.git, self.home.folder, refs):
                await self.git("update-ref", "--stdin", stdin=commands)

    async def checked_out_in(self, branch: str) -> Path | None:
        """The worktree, the user's or ours, that has the branch checked out."""
        for entry in (await self.git("worktree", "list", "--porcelain", "-z")).split("\0\0"):
            first, *lines = entry.split("\0")
            if f"branch refs/heads/{branch}" in lines:
                return Path(first.removeprefix("worktree "))
        return None
