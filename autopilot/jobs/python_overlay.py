"""Gives a worktree a virtual environment of its own on top of the user's Python.

It imports the user's packages from where they are. But an editable install of the checkout leads to
the worktree instead, and whatever a job installs stays in the overlay.
"""

import ast
import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import Field

from autopilot.core.base import Stored
from autopilot.core.settings import Settings
from autopilot.core.text import one_line
from autopilot.git.worktrees import delete
from autopilot.jobs.agent_protocol import Unstartable
from autopilot.jobs.redirect import paths_in, read_script, redirect, redirect_script
from autopilot.processes.run import Program, run_blocking
from autopilot.storage.stored_json import read_stored, write_stored

# The files in site-packages by which pip, uv, Poetry, Hatch and PDM make an install editable.
EDITABLE_FILE = re.compile(r".*\.(pth|egg-link)|_+editable_.*\.py")
_INDEX = "overlays.json"
_TIMEOUT = 60
_DESCRIBE = """
import site, sys
sites = [*site.getsitepackages(), site.getusersitepackages()]
print(ascii([sys.executable, site.getuserbase(), *(p for p in sys.path if p in sites)]))
"""


class Overlay(Stored):
    path: Path
    venv: Path | None  # that it stands in for; None for a plain interpreter, such as conda's
    sites: list[Path]


class _Index(Stored):
    sources: str  # a digest of what the overlays were made from
    overlays: list[Overlay] = Field(default_factory=list)


@dataclass(frozen=True)
class _Python:
    executable: Path
    user_base: Path
    sites: tuple[Path, ...]
    venv: Path | None


def read_overlays(folder: Path) -> list[Overlay]:
    index = read_stored(folder / _INDEX, _Index)
    return index.overlays if index else []


@dataclass(frozen=True)
class PythonOverlays:
    folder: Path
    checkout: Path
    other_checkouts: Sequence[Path]  # of the same repository
    worktree: Path
    settings: Settings
    command: str  # the job's own
    env: Mapping[str, str]  # the user's

    def update(self) -> bool:
        """Makes those that are needed, unless they are up to date. True if anything changed."""
        pythons = self._pythons()
        sources = hashlib.sha256(ascii([*map(self._state, pythons)]).encode()).hexdigest()
        index = read_stored(self.folder / _INDEX, _Index)
        if (index and index.sources == sources) or not (index or pythons):
            return False
        delete(self.folder)
        made = [self._make(python, self.folder / str(n)) for n, python in enumerate(pythons)]
        write_stored(self.folder / _INDEX, _Index(sources=sources, overlays=made), durable=False)
        return True

    def _pythons(self) -> list[_Python]:
        """Each virtual environment in use, and the interpreter on PATH if it needs an overlay."""
        env = tuple(self.env.items())
        found = [_describe(venv / "bin/python", venv, self.checkout, env) for venv in self._venvs()]
        path = self.env.get("PATH", "")
        first = shutil.which("python3", path=path) or shutil.which("python", path=path)
        if first and not _is_venv(Path(first).parent.parent):
            python = _describe(Path(first), None, self.checkout, env)
            if python and (self._setup_may_install() or self._leads_to_checkout(python)):
                found.append(python)
        return [python for python in found if python]

    def _venvs(self) -> list[Path]:
        settings = self.settings
        suites = f"{settings.verify} {settings.verify_quick}"
        commands = f"{settings.setup} {settings.fix} {suites} {self.command}"
        folders = [Path(entry) for entry in self.env.get("PATH", "").split(os.pathsep)]
        folders += [program.parent for program in paths_in(commands).values()]
        named = [Path(self.env.get("VIRTUAL_ENV", "")), *(folder.parent for folder in folders)]
        return list(dict.fromkeys(path.resolve() for path in named if _is_venv(path)))

    def _setup_may_install(self) -> bool:
        packaged = any((self.worktree / name).exists() for name in ("pyproject.toml", "setup.py"))
        return bool(self.settings.setup and (packaged or "pip" in self.settings.setup))

    def _leads_to_checkout(self, python: _Python) -> bool:
        moves = self._moves(python)
        texts = (text for _, text in _editable_files(python))
        targets = (str(link.resolve()) for link in _links(python))
        return any(redirect(text, moves) != text for text in (*texts, *targets))

    def _moves(self, python: _Python) -> dict[Path, Path]:
        installed = [python.venv] if python.venv else python.sites
        sources = dict.fromkeys((self.checkout, *self.other_checkouts), self.worktree)
        return sources | {folder: folder for folder in installed}

    def _state(self, python: _Python) -> object:
        folders = [
            folder for folder in (*python.sites, python.executable.parent) if folder.exists()
        ]
        return python, [f.stat().st_mtime_ns for f in folders], list(_editable_files(python))

    def _make(self, python: _Python, path: Path) -> Overlay:
        try:
            make = (str(python.executable), "-I", "-m", "venv", "--without-pip", str(path))
            if (ended := run_blocking(Program(make, _TIMEOUT, self.env))).code:
                raise ValueError(ended.cut_short or os.fsdecode(ended.err))
            [site] = path.glob("lib/*/site-packages")
            self._add_packages(python, site)
            self._add_programs(python, path)
        except (OSError, ValueError) as error:
            raise Unstartable(
                f"{python.executable} cannot make the virtual environment that keeps a job apart "
                f"from your checkout ({one_line(str(error))}). Install its `venv` module, or take "
                "it off PATH"
            ) from None
        return Overlay(path=path, venv=python.venv, sites=list(python.sites))

    def _add_packages(self, python: _Python, site: Path) -> None:
        """Python reads no .pth file of a folder that is only on its path, so they are copied."""
        moves, theirs = self._moves(python), [str(folder) for folder in python.sites]
        for file, text in reversed(list(_editable_files(python))):
            (site / file.name).write_bytes(os.fsencode(redirect(text, moves)))
        for link in _links(python):
            target = str(link.resolve())
            if (moved := redirect(target, moves)) != target:
                delete(site / link.name)
                (site / link.name).symlink_to(moved)
        # These are read in order of name. The user's packages must be there for the other files
        # to import, and must end up behind whatever `setup` installs.
        (site / "!user-packages.pth").write_bytes(os.fsencode("\n".join(theirs) + "\n"))
        last = f"import sys; sys.path.sort(key={theirs!a}.__contains__)\n"
        (site / "~user-packages.pth").write_text(last)

    def _add_programs(self, python: _Python, overlay: Path) -> None:
        """A script such as `pytest` names its interpreter, so each gets a copy that names ours."""
        for program in _programs(python):
            copy, text = overlay / "bin" / program.name, read_script(program)
            if os.path.lexists(copy):
                continue
            if python.venv:
                moves = {self.checkout: self.worktree, python.venv: overlay}
            elif text and _is_script_of(python, text):
                moves = {python.executable.parent: overlay / "bin"}
                text = "#!" + str(python.executable.parent / "python\n") + text.partition("\n")[2]
            else:
                continue
            if text:
                copy.write_bytes(os.fsencode(redirect_script(text, moves)))
                shutil.copymode(program, copy)
            else:
                copy.symlink_to(program)


def _is_venv(path: Path) -> bool:
    return path.is_absolute() and os.path.isfile(path / "pyvenv.cfg")


@cache
def _describe(
    program: Path, venv: Path | None, checkout: Path, env: tuple[tuple[str, str], ...]
) -> _Python | None:
    """Asked in the checkout, where a version manager's shim picks the project's Python."""
    try:
        argv = (str(program), "-E", "-B", "-c", _DESCRIBE)
        said = run_blocking(Program(argv, _TIMEOUT, dict(env), checkout))
        answer = said.out.decode(errors="replace").splitlines()[-1]
        executable, user_base, *sites = map(Path, ast.literal_eval(answer))
    except (OSError, IndexError, ValueError, SyntaxError):
        return None  # then it runs no check either
    return _Python(executable, user_base, tuple(dict.fromkeys(sites)), venv)


def _entries(*folders: Path) -> Iterator[os.DirEntry[str]]:
    for folder in filter(os.path.isdir, folders):
        yield from sorted(os.scandir(folder), key=lambda entry: entry.name)


def _editable_files(python: _Python) -> Iterator[tuple[Path, str]]:
    """With the relative paths in them made absolute."""
    for entry in _entries(*python.sites):
        # An old namespace package's file works only where it lies, and Python 3 does without it.
        if EDITABLE_FILE.fullmatch(entry.name) and not entry.name.endswith("-nspkg.pth"):
            file = Path(entry.path)
            lines = (read_script(file) or "").splitlines()
            if file.suffix == ".pth":
                lines = [_absolute(line, file.parent) for line in lines]
            yield file, "\n".join(lines) + "\n"


def _absolute(line: str, site: Path) -> str:
    is_path = line.strip() and not line.startswith(("#", "import ", "import\t"))
    return os.path.realpath(site / line.rstrip()) if is_path else line


def _links(python: _Python) -> list[Path]:
    """`flit install --symlink` makes one."""
    return [Path(entry.path) for entry in _entries(*python.sites) if entry.is_symlink()]


def _programs(python: _Python) -> list[Path]:
    if python.venv:
        folders = [python.venv / "bin"]
    else:
        folders = [python.user_base / "bin", Path("/usr/local/bin"), python.executable.parent]
    return [Path(entry.path) for entry in _entries(*folders) if entry.is_file()]


def _is_script_of(python: _Python, text: str) -> bool:
    named = re.match(r"#! ?(/\S+)", text)
    interpreter = Path(named[1]) if named else Path()
    return (
        interpreter.parent == python.executable.parent
        and interpreter.resolve() == python.executable.resolve()
    )
