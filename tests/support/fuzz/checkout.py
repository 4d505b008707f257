"""Reads the person's repository with git and from its files, taking no lock."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

PLANS = "docs/"  # autopilot writes its state.json here


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Step:
    """One move of a branch, from its reflog."""

    old: str
    new: str
    by: str  # Person, Agent, or any other name for autopilot


@dataclass(frozen=True)
class Checkout:
    path: Path
    home: Path

    def git(self, *args, ok=(0,)):
        argv = ["git", "--no-optional-locks", "--git-dir=.git", "--work-tree=.", *args]
        ran = subprocess.run(argv, cwd=self.path, capture_output=True, text=True)
        if ran.returncode not in ok:
            raise Unreadable(f"git {' '.join(args)}: {(ran.stderr + ran.stdout).strip()}")
        return ran.stdout.splitlines()

    def lines(self, where):
        """Each (file, line) of a commit, or of the index for `--cached`."""
        options = ["-z", "-e", "", where, "--", f":!{PLANS}"]
        found = self.git("grep", *options, ok=(0, 1))
        return {tuple(each.removeprefix(f"{where}:").split("\0", 1)) for each in found}

    def lines_on_disk(self):
        found = set()
        for top in self.path.iterdir():
            if top.name not in (".git", PLANS.strip("/")):
                for file in (top, *top.rglob("*")):
                    name = str(file.relative_to(self.path))
                    found |= {(name, line) for line in _read(file)}
        return found

    def steps(self, branch):
        ref = branch if branch == "HEAD" else f"refs/heads/{branch}"
        entries = _read(self.path / ".git/logs" / ref)
        return [Step(*entry.split(" ")[:3]) for entry in entries]

    def branches(self):
        """The person's own."""
        names = self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
        return [name for name in names if not name.startswith("feature/")]

    def belongings(self):
        """All that only the person may change, as sets. Edits are (sign, file, line)."""
        git = self.path / ".git"
        head, index, disk = self.lines("HEAD"), self.lines("--cached"), self.lines_on_disk()
        refs = self.git("for-each-ref", "--format=%(refname) %(objectname)")
        shared = ("refs/heads/main ", "refs/heads/feature/", "refs/autopilot/", "refs/stash ")
        return {
            "stash": set(self.git("log", "-g", "--ignore-missing", "--format=%H", "refs/stash")),
            "config": set(_read(git / "config")),
            "global config": set(_read(self.home / ".gitconfig")),
            "hooks": {(file.name, file.stat().st_mtime_ns) for file in git.glob("hooks/*")},
            "excludes": set(_read(git / "info/exclude")),
            "refs": {ref for ref in refs if not ref.startswith(shared)},
            "current branch": set(_read(git / "HEAD")),
            "staged edits": difference(head, index),
            "unstaged edits": difference(index, disk),
        }


def difference(old, new):
    return {("+", *each) for each in new - old} | {("-", *each) for each in old - new}


def _read(file):
    try:
        return file.read_text().splitlines()
    except (FileNotFoundError, IsADirectoryError):
        return []
