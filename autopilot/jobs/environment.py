"""Makes a job's variables and commands lead to its worktree wherever they led to the checkout."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.python_overlay import Overlay
from autopilot.jobs.redirect import redirect

# These say where the user's settings and logins are, and never where the code is.
_LEFT_ALONE = re.compile(
    r"HOME|SHELL|TMPDIR|GNUPGHOME|(XDG|GIT|SSH|AUTOPILOT|CLAUDE|CODEX|GEMINI|OPENCODE)_.*"
)
_MAKES_VENV = re.compile(r"(-m|uv) +venv\b|\bvirtualenv\b")


@dataclass(frozen=True)
class WorktreeEnvironment:
    checkout: Path
    worktree: Path
    overlays: Sequence[Overlay]
    setup: str

    def variables(self, env: Mapping[str, str], *, check: bool) -> dict[str, str]:
        """All but a check may still use a program or a file that only the checkout has."""
        moves = self._moves()

        def stays(old: Path, new: Path) -> bool:
            return self._is_home_file(old, new) or (not check and _only_file(old, new))

        moved = {
            name: value if _LEFT_ALONE.fullmatch(name) else redirect(value, moves, stays)
            for name, value in env.items()
            if name not in ("OLDPWD", "PATH")
        }
        first = [overlay.path for overlay in self.overlays if not overlay.venv]
        if first and "VIRTUAL_ENV" not in moved:
            moved["VIRTUAL_ENV"] = str(first[0])
        entries = env.get("PATH", os.defpath).split(os.pathsep)
        path = [str(folder / "bin") for folder in first]
        path += [each for entry in entries for each in self._path_entries(entry, check=check)]
        return moved | {"PATH": os.pathsep.join(dict.fromkeys(path))}

    def command(self, argv: Sequence[str], *, only_venvs: bool = False) -> tuple[str, ...]:
        """Raises Unstartable."""
        moves = self._venv_moves() if only_venvs else self._moves()
        moved = tuple(redirect(word, moves, self._is_home_file) for word in argv)
        if moved != tuple(argv) and shlex.quote(str(self.worktree)) != str(self.worktree):
            raise Unstartable(
                f"`{argv[-1]}` names your checkout or its Python by an absolute path, so it would "
                "not use the job's worktree. Use a relative path, or a program on PATH"
            )
        return moved

    def lacking(self, env: Mapping[str, str]) -> list[str]:
        """The variables that name something which the checkout has and the worktree does not."""
        found = []
        for name, value in env.items():

            def note(old: Path, new: Path, name: str = name) -> bool:
                if os.path.exists(old) and not (
                    os.path.exists(new) or self._is_home_file(old, new)
                ):
                    found.append(f"{name} names {old}")
                return True

            if name != "OLDPWD" and not _LEFT_ALONE.fullmatch(name):
                redirect(value, self._moves(), note)
        return found

    def _path_entries(self, entry: str, *, check: bool) -> Iterator[str]:
        """A virtual environment that `setup` makes comes before the overlay of the user's."""
        in_worktree = redirect(entry, {self.checkout: self.worktree})
        yield in_worktree if in_worktree != entry else redirect(entry, self._venv_moves())
        if in_worktree != entry:
            in_overlay = redirect(entry, {o.venv: o.path for o in self.overlays if o.venv})
            installed = any(Path(entry).with_name(n).exists() for n in ("pyvenv.cfg", "conda-meta"))
            if in_overlay != entry or installed or self._holds_home:
                yield in_overlay
            elif not (check or os.path.isdir(in_worktree)):
                yield entry

    def _moves(self) -> dict[Path, Path]:
        return {self.checkout: self.worktree, self.worktree: self.worktree} | self._venv_moves()

    def _venv_moves(self) -> dict[Path, Path]:
        return {o.venv: self._own_venv(o.venv) or o.path for o in self.overlays if o.venv}

    def _own_venv(self, venv: Path) -> Path | None:
        """The worktree's, if `setup` or `copy` puts one where the checkout has this one."""
        if not venv.is_relative_to(self.checkout):
            return None
        own = self.worktree / venv.relative_to(self.checkout)
        return own if (own / "pyvenv.cfg").exists() or _MAKES_VENV.search(self.setup) else None

    @property
    def _holds_home(self) -> bool:
        return Path.home().is_relative_to(self.checkout)

    def _is_home_file(self, old: Path, new: Path) -> bool:
        """In a repository of dotfiles, most of what lies in the checkout is no part of it."""
        return self._holds_home and not os.path.exists(new)


def _only_file(old: Path, new: Path) -> bool:
    return os.path.isfile(old) and not os.path.exists(new)
