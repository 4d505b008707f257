"""Making and removing worktrees, so that a kill at any instant can be repaired."""

import asyncio
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from autopilot.core.base import Sha
from autopilot.git.command import Git, GitError
from autopilot.git.repository import Repository
from autopilot.git.untouched import untouched

NO_HOOKS = {"core.hooksPath": os.devnull}
# Stands in for `submodule init`, which would write to the user's config.
UPDATE_SUBMODULES = (
    *("-c", "submodule.active=."),
    *("submodule", "--quiet", "update", "--checkout", "--recursive"),
)
_LFS_FILTER = {
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.required": "true",
}


async def add_worktree(
    repo: Repository, path: Path, commit: Sha, *, branch: str | None = None
) -> None:
    """A worktree for a person. One that is there on that commit keeps its edits; on any other,
    what it holds goes to refs/autopilot/rescued/ first.
    """
    config = checkout_config()
    git, common = Git(path, config=config), await common_folder(repo)
    await repair_worktrees(repo)
    if not _entry_of(common, path):
        async with repo.lock:
            entry = await begin_worktree(repo, path, commit, branch)
            try:
                copy_filter_keys(await own_folder(repo), entry)
                await _switch(git, commit, branch, force=True)
            except Exception:
                await _discard(entry, path)
                raise
            (entry / "locked").unlink()
    elif (head := Sha(await git("rev-parse", "HEAD"))) == commit:
        await _switch(git, commit, branch, force=False)
    else:
        if tree := await unsaved_tree(repo, path):
            head = await repo.scratch_commit(tree, head, message=f"Unsaved edits in {path.name}")
        await repo.pin_ref(f"rescued/{head}", head)
        await git("clean", "-qfd")
        await _switch(git, commit, branch, force=True)
    # These may need a network. Without one, the person is still better off with the worktree.
    git = Git(path, config=config, allow_timeout=True)
    if (path / ".gitmodules").exists():
        await git.attempt(*UPDATE_SUBMODULES, config=config | await submodule_config(repo, path))
    if uses_lfs(common, path):
        await git.attempt("lfs", "pull")


async def remove_worktree(repo: Repository, path: Path) -> None:
    """Removes it with whatever it holds: save `unsaved_tree` first. Its branch stays."""
    entry = _entry_of(await common_folder(repo), path)
    if entry:
        (entry / "locked").write_text(_lock_reason(repo))  # half removed, it would pass for edits
    if entry or path.is_relative_to(repo.home.folder):
        await asyncio.to_thread(delete, path)
    if entry:
        async with repo.lock:
            await asyncio.to_thread(delete, entry)


async def unsaved_tree(repo: Repository, path: Path) -> Sha | None:
    """The tree of everything in the worktree that is not ignored; None if that is its HEAD's."""
    entry = _entry_of(await common_folder(repo), path)
    if not entry or not path.is_dir() or _half_made(repo, entry):
        return None
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        env = {"GIT_DIR": str(entry), "GIT_WORK_TREE": str(path), "GIT_INDEX_FILE": str(index)}
        git = Git(path, env=env, config=checkout_config())
        with suppress(FileNotFoundError):
            shutil.copy2(entry / "index", index)
        # A nested repository would become a link to a commit that nobody else has.
        others = await git("ls-files", "-z", "--others", "--exclude-standard")
        nested = [name for name in others.split("\0") if name.endswith("/")]
        same = await untouched(git, (await git("ls-files", "-z", "--modified")).split("\0")[:-1])
        paths = "".join(f"\0:(exclude,literal){name}" for name in (*nested, *same))
        await git(
            "add", "--all", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=f".{paths}"
        )
        tree = Sha(await git("write-tree"))
        return None if tree == await git("rev-parse", "HEAD^{tree}") else tree


async def repair_worktrees(repo: Repository) -> None:
    """Clears away worktrees of ours that are half made or gone. A half-made one breaks `fetch`."""
    repo.home.create()
    common = await common_folder(repo)
    async with repo.lock:
        for entry in common.glob("worktrees/*"):
            path = _path_of(entry)
            if _half_made(repo, entry):
                if branch := _read_text(entry / "locked").partition(" on ")[2]:
                    (common / "refs/heads" / f"{branch}.lock").unlink(missing_ok=True)
                await _discard(entry, path)
            elif path and path.is_relative_to(repo.home.folder.resolve()) and not path.exists():
                await _discard(entry, path)


async def begin_worktree(
    repo: Repository, path: Path, commit: Sha, branch: str | None = None
) -> Path:
    """Adds an empty worktree, under `repo.lock`, and returns its entry in the git folder.

    It counts as half made until the caller deletes the entry's `locked` file.
    """
    reason = _lock_reason(repo) + (f" on {branch}" if branch else "")
    await repo.git(
        *("worktree", "add", "--quiet", "--force", "--no-checkout", "--detach"),
        *("--lock", "--reason", reason, str(path), commit),
        config=NO_HOOKS,
    )
    return (path / _read_text(path / ".git").removeprefix("gitdir: ")).resolve()


async def export(repo: Repository, commit: str, path: str, to: Path) -> None:
    """Replaces `to` with the commit's file or folder at `path`, or with nothing if it has none."""
    delete(to)
    if await repo.git("ls-tree", commit, "--", f":(literal){path}"):
        to.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=to.parent) as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/.index", "GIT_WORK_TREE": folder}
            source = (f"--source={commit}", "--ignore-skip-worktree-bits")
            await repo.git("restore", *source, "--", f":(literal){path}", env=env, config=NO_HOOKS)
            Path(folder, path).rename(to)


async def common_folder(repo: Repository) -> Path:
    """The git folder that all of a repository's worktrees share."""
    if (repo.checkout / ".git").is_dir():
        return (repo.checkout / ".git").resolve()
    return (repo.checkout / await repo.git("rev-parse", "--git-common-dir")).resolve()


async def own_folder(repo: Repository) -> Path:
    """The git folder of the checkout alone, which differs if that is a linked worktree."""
    if (repo.checkout / ".git").is_dir():
        return (repo.checkout / ".git").resolve()
    return Path(await repo.git("rev-parse", "--absolute-git-dir"))


def copy_filter_keys(own: Path, entry: Path) -> None:
    """git-crypt looks for its key in each worktree's own git folder."""
    if (own / "git-crypt").is_dir():
        shutil.copytree(own / "git-crypt", entry / "git-crypt", dirs_exist_ok=True)


def checkout_config() -> dict[str, str]:
    """No hooks, and what `git lfs install` would write, for a user who never ran it."""
    return NO_HOOKS | (_LFS_FILTER if shutil.which("git-lfs") else {})


async def submodule_config(repo: Repository, path: Path) -> dict[str, str]:
    """With no remote, a submodule at `../library` lies beside the checkout, not the worktree."""
    if not (path / ".gitmodules").exists() or await repo.config("remote.origin.url"):
        return {}
    urls = await read_gitmodules(repo, path, "url")
    return {
        key: await repo.config(key) or os.path.normpath(repo.checkout / url)
        for key, url in urls.items()
        if url.startswith(("./", "../"))
    }


async def read_gitmodules(repo: Repository, path: Path, setting: str) -> dict[str, str]:
    """One setting of each submodule, by its full key."""
    args = ("config", "-z", "--file", str(path / ".gitmodules"), "--get-regexp")
    try:
        listed = await repo.git.query(*args, rf"^submodule\..*\.{setting}$") or ""
    except GitError as error:
        if ".gitmodules" not in error.result.err:
            raise
        return {}  # an agent may have broken the file, and its edits must still be saved
    return dict(entry.partition("\n")[::2] for entry in listed.split("\0")[:-1])


def uses_lfs(common: Path, path: Path) -> bool:
    """Asked after a checkout, in which the filter makes its folder if any file needs it."""
    seen = (common / "lfs").is_dir() or "filter=lfs" in _read_text(path / ".gitattributes")
    return seen and bool(shutil.which("git-lfs"))


def delete(path: Path) -> None:
    """Whatever is there, read-only folders included. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    with suppress(FileNotFoundError):
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            delete(child)
        path.rmdir()


async def _switch(git: Git, commit: Sha, branch: str | None, *, force: bool) -> None:
    if branch and await git("branch", "--show-current") != branch:
        # Unlike `checkout -B`, this refuses a branch that the user has checked out.
        await git("branch", "--force", "--no-track", branch, commit)
    await git(
        *("checkout", "--quiet", "--no-recurse-submodules", *(["--force"] if force else [])),
        *(("--no-track", "-B", branch) if branch else ("--detach",)),
        commit,
        env={"GIT_LFS_SKIP_SMUDGE": "1"},
    )


async def _discard(entry: Path, path: Path | None) -> None:
    for folder in filter(None, (path, entry)):
        await asyncio.to_thread(delete, folder)


def _lock_reason(repo: Repository) -> str:
    """The reason on the lock, which git writes before anything else, tells ours from the user's.

    It is a stored format: other releases look for these exact words, and for ` on BRANCH` after.
    """
    return f"autopilot is making or removing this for {repo.home.folder.name}"


def _half_made(repo: Repository, entry: Path) -> bool:
    return _read_text(entry / "locked").startswith(_lock_reason(repo))


def _entry_of(common: Path, path: Path) -> Path | None:
    wanted = path.parent.resolve() / path.name
    return next((entry for entry in common.glob("worktrees/*") if _path_of(entry) == wanted), None)


def _path_of(entry: Path) -> Path | None:
    link = _read_text(entry / "gitdir")
    return Path(os.path.normpath(entry / link)).parent if link.endswith("/.git") else None


def _read_text(file: Path) -> str:
    with suppress(OSError):
        return os.fsdecode(file.read_bytes()).strip()
    return ""
