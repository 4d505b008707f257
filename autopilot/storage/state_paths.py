"""Where autopilot keeps things: in the user's state folder, outside every checkout."""

import hashlib
import os
import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from autopilot.storage.atomic_write import write_atomically

PLANS = "docs/loops"  # in the checkout
SETTINGS = "autopilot.yaml"
LESSONS = f"{PLANS}/lessons.md"
CHECKOUT_FILE = "checkout"  # in a repository's state folder: the path of its checkout
DEMO_PREFIX = "autopilot-demo-"  # of the temporary folder in which `demo` builds its repository


def shipped(name: str) -> Path:
    """A file that ships with the code, like `references/prompts`: in the wheel, else beside it."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).exists() else package.parent / name


def user_folder() -> Path:
    return platformdirs.user_state_path("autopilot")


def folder_name(label: str, identity: str) -> str:
    """Readable, unique, and safe as a file name and as part of a git ref."""
    digest = hashlib.sha256(identity.encode(errors="surrogateescape")).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_-]+', '-', label).strip('-')[:60] or 'x'}-{digest}"


def modified(path: str | Path) -> float:
    """0 for what is not there."""
    try:
        return os.stat(path).st_mtime
    except OSError:
        return 0


@dataclass(frozen=True)
class RepoStateDir:
    """One repository's part of the state folder."""

    checkout: Path

    @cached_property
    def folder(self) -> Path:
        return user_folder() / "repos" / folder_name(self.checkout.name, str(self.checkout))

    @property
    def worktrees(self) -> Path:
        path = self.folder / "worktrees"
        return path.resolve() if path.is_symlink() else path

    @property
    def inbox(self) -> Path:
        return self.folder / "inbox"

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    def run(self, target: str) -> Path:
        """The folder of the run of `target`, a path relative to the checkout."""
        return self.runs / folder_name(Path(target).name, target)

    def create(self) -> None:
        user_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        pointer = self.folder / CHECKOUT_FILE
        if not pointer.exists() or pointer.read_text("utf-8", "replace") != str(self.checkout):
            write_atomically(pointer, str(self.checkout))
        if " " in str(self.worktrees) and " " not in str(Path.home()):
            self._move_worktrees_home()

    def _move_worktrees_home(self) -> None:
        """macOS's state folder has a space, which breaks many a Makefile. A link stays behind."""
        link, parent = self.folder / "worktrees", Path.home() / ".local/state/autopilot-worktrees"
        with suppress(OSError):  # while any worktree is there, they all stay
            for folder in (*link.glob("kept/*"), link / "kept"):
                with suppress(FileNotFoundError):
                    folder.rmdir()
            # Codex's project files lie beside the worktrees, and each of its jobs makes them anew.
            if all(entry.name.startswith(".") for entry in link.glob("*")):
                for name in (".codex", ".agents"):
                    shutil.rmtree(link / name, ignore_errors=True)
            with suppress(FileNotFoundError):
                link.rmdir()
            parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            link.symlink_to(tempfile.mkdtemp(prefix=f"{self.folder.name}-", dir=parent))


def registered_checkouts() -> dict[Path, Path | None]:
    """By the file that names each: where this user has run autopilot. None if it is damaged."""
    found: dict[Path, Path | None] = {}
    for folder in sorted(user_folder().glob("repos/*")):
        file = folder / CHECKOUT_FILE
        try:
            checkout = Path(file.read_text("utf-8", "replace"))
            found[file] = checkout if RepoStateDir(checkout).folder == folder else None
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            found[file] = None
    return found


def known_repositories() -> list[RepoStateDir]:
    """Every repository in which this user has run autopilot, and which still exists."""
    checkouts = sorted(filter(None, registered_checkouts().values()))
    return [RepoStateDir(checkout) for checkout in checkouts if os.path.isdir(checkout)]
