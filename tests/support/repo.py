"""Real scratch repositories."""

import subprocess
from pathlib import Path

from autopilot.storage.state_paths import RepoStateDir


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, files=None):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "--quiet", "--initial-branch=main")
        repo.commit(files or {"README.md": "# Scratch\n"}, "Start")
        return repo

    def git(self, *args):
        ran = subprocess.run(
            ["git", *map(str, args)], cwd=self.path, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.strip()

    def write(self, files):
        """Text that starts with `#!` becomes executable; None deletes the file."""
        for name, text in files.items():
            path = self.path / name
            if text is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            if text.startswith("#!"):
                path.chmod(0o755)

    def commit(self, files, message="Change"):
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "--message", message)
        return self.tip("HEAD")

    def tip(self, ref="main"):
        return self.git("rev-parse", ref)

    def files(self, ref="main"):
        return self.git("ls-tree", "-r", "--name-only", ref).splitlines()

    def read(self, name, ref="main"):
        return self.git("show", f"{ref}:{name}")

    def subjects(self, ref="main"):
        return self.git("log", "--format=%s", ref).splitlines()

    def worktrees(self):
        """The pool's, and all of the repository's own but the checkout."""
        lines = self.git("worktree", "list", "--porcelain").splitlines()
        own = [line.split(" ", 1)[1] for line in lines if line.startswith("worktree ")][1:]
        return sorted({*own, *map(str, RepoStateDir(self.path).worktrees.glob("job-*"))})
