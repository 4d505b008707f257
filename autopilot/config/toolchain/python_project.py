"""Guesses how a Python project is installed and tested, from its files."""

import shlex
from collections.abc import Iterator

from autopilot.config.toolchain.files import Folder, as_dict, as_list, as_text, data_of
from autopilot.config.toolchain.model import Guess

_MANAGERS = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm install",
    "Pipfile": "pipenv install --dev",
}
_FOR_TESTS = ("test", "tests", "testing", "dev")
_COMPILED = r"^(requires|build-backend) *=.*(maturin|setuptools.rust|scikit.build|meson|[cC]ython)"


def python_project(folder: Folder) -> Iterator[Guess]:
    manifest = folder.first("pyproject.toml", "setup.py", "requirements*.txt", "Pipfile")
    tests = folder.first("test_*.py", "test*/**/test_*.py", "test*/**/*_test.py", "pytest.ini")
    if not folder.first("*/pyproject.toml", "*/setup.py", "*/requirements.txt", "*/manage.py"):
        tests = tests or folder.first("*/tests/test_*.py", "*/test_*.py", "src/*/tests/test_*.py")
    runner = folder.first("manage.py", "runtests.py", "tests/runtests.py")
    configs = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    if any(folder.says(name, "DJANGO_SETTINGS_MODULE|pytest-django") for name in configs):
        runner, tests = "", tests or runner
    if not (tests or runner):
        return
    linters = _linters(folder) if manifest else {}
    in_workspace = folder.says("../pyproject.toml", r"^\[tool\.uv\.workspace")
    run = ""
    if lock := folder.first(*_MANAGERS) or ("../uv.lock" if in_workspace else ""):
        install = _MANAGERS[lock.removeprefix("../")]
        run = f"{install.split()[0]} run "
        yield "install", install + (_uv_options(folder) if install == "uv sync" else ""), lock
        linters = {c: file for c, file in linters.items() if folder.says(lock, c.split()[0])}
    elif manifest:
        tools = [*([] if runner else ["pytest"]), *(command.split()[0] for command in linters)]
        if wanted := dict.fromkeys([*_pip_arguments(folder), *tools]):
            yield "install", f"pip install {' '.join(wanted)}", manifest
    elif folder.first("src"):
        # Without it, an editable install would have the checkout tested, not the worktree.
        run = "PYTHONPATH=src "
    for command, file in linters.items():
        yield "check", run + command, file
    if runner:
        arguments = " test" if runner == "manage.py" else ""
        yield "test", f"{run}{'python' if lock else 'python3'} {runner}{arguments}", runner
    else:
        yield "test", f"{run}pytest -q" if lock else f"{run}python3 -m pytest -q", tests


def _linters(folder: Folder) -> dict[str, str]:
    """And the file that configures each."""
    in_pyproject = "pyproject.toml" if folder.says("pyproject.toml", r"^\[tool\.ruff") else ""
    files = {
        "ruff check .": folder.first("ruff.toml", ".ruff.toml") or in_pyproject,
        "flake8": folder.first(".flake8"),
    }
    return {command: file for command, file in files.items() if file}


def _extra(folder: Folder) -> str:
    project = as_dict(data_of(folder.path / "pyproject.toml").get("project"))
    return next((n for n in _FOR_TESTS if n in as_dict(project.get("optional-dependencies"))), "")


def _uv_options(folder: Folder) -> str:
    pyproject = data_of(folder.path / "pyproject.toml")
    groups = as_dict(pyproject.get("dependency-groups"))
    options = [f" --group {name}" for name in _FOR_TESTS if name in groups and name != "dev"]
    if extra := _extra(folder):
        options.append(f" --extra {extra}")
    if folder.says("pyproject.toml", _COMPILED):  # uv would keep the build of an earlier commit
        name = as_text(as_dict(pyproject.get("project")).get("name"))
        options.append(f" --reinstall-package {shlex.quote(name)}")
    return "".join(options)


def _pip_arguments(folder: Folder) -> Iterator[str]:
    for file in sorted(folder.path.glob("*requirements*.txt")):
        if "doc" not in file.name:
            yield f"-r {shlex.quote(file.name)}"
    pyproject = data_of(folder.path / "pyproject.toml")
    if "project" in pyproject or "build-system" in pyproject or folder.first("setup.py"):
        yield f"-e '.[{extra}]'" if (extra := _extra(folder)) else "-e ."
    groups = as_dict(pyproject.get("dependency-groups"))
    for name in _FOR_TESTS:
        yield from (shlex.quote(p) for p in as_list(groups.get(name)) if isinstance(p, str))
