"""Rewrites a command of CI's, where it would do the wrong thing in a worktree."""

import re
from pathlib import Path

from autopilot.config.toolchain.classify import PIP_INSTALL
from autopilot.config.toolchain.files import text_of
from autopilot.config.toolchain.model import WORKTREE, Env

_REWRITES = {
    r"\$\{?(GITHUB_WORKSPACE|CI_PROJECT_DIR|TRAVIS_BUILD_DIR)\b\}?": WORKTREE,
    r"^(time|travis_retry|travis_wait( \d+)?) ": "",
    r"(?<![\w/])(\./)?\.?v?env/bin/(?!activate)": "",  # ours is on the PATH
    r"^(python|pip)3\.\d+ ": r"\g<1>3 ",
    r"^mkdir (?!-)": "mkdir -p ",  # a worktree is used again
    r" --shard[= ]\S+": "",  # one shard would skip tests
    r"(\btox\b.*) -[ef] ?py([\d.]+|\$\(.*\))(?=\s|$)": r"\1 -e py",  # the user's own Python
    r"^(cargo .*) --target[= ]x86_64-unknown-linux-gnu(?=\s|$)": r"\1",  # and the user's own system
    r"^(uvx?\b.*) (--python|-p)[= ]3[\d.]+(?=\s|$)": r"\1",
    r"^(\S*mvnw?\b.*) install\b": r"\1 verify",  # `install` writes to ~/.m2
    r" >> ?\"?\$\{?GITHUB_STEP_SUMMARY\}?\"?$": "",
    r"(--from-ref|--source)[= ]\S+ (--to-ref|--origin)[= ]\S+": "--all-files",
}
_TOX_LINTERS = r"\b(?:lint|flake8|isort|ruff|mypy|typing|style)\b"


def adapt(statement: str, folder: Path) -> str:
    for pattern, replacement in _REWRITES.items():
        statement = re.sub(pattern, replacement, statement)
    if PIP_INSTALL.match(statement):
        statement = re.sub(r" --(user|system|break-system-packages)\b", "", statement)
        # An installed copy would go stale as the worktree changes.
        return re.sub(r"""(?<!-e)(?<!--editable) (["']?\.(\[|\s|$))""", r" -e \1", statement)
    if re.search(r"(^|run |-m |uvx )tox\b", statement) and not re.search(
        r"\btox\b.* -[efm]", statement
    ):
        # On its own, tox wants every Python in its list.
        listed = re.search(r"^env_?list *=.*(\n[ \t].*)*", text_of(folder / "tox.ini"), re.M)
        names = dict.fromkeys(["py", *re.findall(_TOX_LINTERS, listed[0] if listed else "")])
        return re.sub(r"\btox( run)?(?=\s|$)", rf"\g<0> -e {','.join(names)}", statement, count=1)
    return statement


def own_environment(statement: str, scripts: str) -> Env:
    """Mostly, keeps inside the worktree what an installer would put in the user's home."""
    if "react-scripts test" in scripts:  # which otherwise runs only the tests of uncommitted edits
        return {"CI": "true"}
    if statement.startswith("poetry "):
        return {"POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    if statement.startswith("pipenv "):
        return {"PIPENV_VENV_IN_PROJECT": "1"}
    if re.match(r"bundle\b|(\./)?bin/(rails|rake|rspec|rubocop)\b", statement):
        return {"BUNDLE_PATH": "vendor/bundle"}
    return {}
