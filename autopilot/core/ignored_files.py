"""Tells source from caches, build output and litter among the files that git ignores."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from autopilot.core.claims import covers, is_pattern

DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", ".venv", "venv", ".tox", ".nox", "vendor", "deps", "Pods", ".gradle", ".yarn"}
)
_LITTER = re.compile(
    r"__pycache__|\..*cache.*|\.(hypothesis|nyc_output|turbo|idea|vscode|vs|fleet|history|direnv)"
    r"|\.(claude|codex|gemini|opencode|cursor|aider.*|DS_Store|coverage.*|#.*)|Thumbs\.db|#.*#|.*~"
    r"|htmlcov|coverage(\.xml|\.out)?|junit\.xml|lcov\.info|test-results|tags|nohup\.out"
    r"|.*\.(py[co]|log|sw[a-p]|tmp|bak|orig|rej|pid|iml|tsbuildinfo|egg-info)"
)
_COMPILED = re.compile(r".*\.(o|a|d|so|dylib|dll|exe|obj|class|jar|beam|rlib|whl|map|db|sqlite3?)")
_PRIVATE = re.compile(r"\.env(rc|\.(?!example|sample|template|dist).*)?|.*\.(pem|key|local)(\..*)?")
_ALWAYS_OUTPUT = re.compile(
    r"dist|_build|_site|node_modules|\.?venv|\.(tox|nox|gradle|next|nuxt|svelte-kit|terraform)"
)
# Any other name is build output only beside a file of the tool that writes there.
_PROJECT = r"package\.json|pyproject\.toml|setup\.py|.*\.gradle.*|CMakeLists\.txt|Makefile"
_OUTPUT_BESIDE = {
    "target": r"Cargo\.toml|pom\.xml|build\.sbt|project\.clj",
    "build": _PROJECT,
    "out": _PROJECT,
    "lib": r"tsconfig\.json|\.babelrc|babel\.config\..*",
    "bin": r".*\.(cs|fs|vb)proj",
    "obj": r".*\.(cs|fs|vb)proj",
    "vendor": r"go\.mod|composer\.json|Gemfile",
    "deps": r"mix\.exs",
    "Pods": r"Podfile",
}
_CATCH_ALL = re.compile(r"(\./)?(\*\*?(/\*)?/?|\.)?")


def is_litter(name: str) -> bool:
    """A cache, a log or an editor's file, by the last part of its path."""
    return bool(_LITTER.fullmatch(name))


def is_compiled(name: str) -> bool:
    return bool(_COMPILED.fullmatch(name))


def is_private(name: str) -> bool:
    """Ignored because it holds secrets or one machine's settings."""
    return bool(_PRIVATE.fullmatch(name))


def is_fixture(path: str) -> bool:
    """A test may well need a log or a database."""
    return bool(re.search(r"(^|/)_*(fixtures?|testdata|golden|samples?)_*/", path))


def is_output_folder(name: str) -> bool:
    return bool(_ALWAYS_OUTPUT.fullmatch(name))


def may_be_output(name: str, siblings: Iterable[str]) -> bool:
    beside = _OUTPUT_BESIDE.get(name)
    return bool(beside and any(re.fullmatch(beside, sibling) for sibling in siblings))


def is_named(declared: Iterable[str], path: str) -> bool:
    """Whether the spec asks for this very file, or for its kind in a folder, as `logs/*.log`."""
    file = PurePosixPath(path)
    return file.name not in (".env", ".env.local") and any(
        claim.removeprefix("./") == path
        or (_is_kind_in_folder(claim, file) and not is_private(file.name))
        for claim in declared
    )


def is_inside(declared: Iterable[str], path: str) -> bool:
    """Whether a folder or a pattern of the spec holds it. `**` and `.` declare nothing."""
    return covers(tuple(claim for claim in declared if not _CATCH_ALL.fullmatch(claim)), path)


def reaches_into(declared: Iterable[str], folder: str) -> bool:
    """Whether the spec spells out this folder, as `web/dist/` and `web/dist/app.js` do."""
    return any(f"{claim.removeprefix('./')}/".startswith(f"{folder}/") for claim in declared)


def _is_kind_in_folder(claim: str, file: PurePosixPath) -> bool:
    pattern = PurePosixPath(claim)
    same_kind = bool(file.suffix) and (pattern.parent, pattern.suffix) == (file.parent, file.suffix)
    return same_kind and is_pattern(claim) and covers((claim,), str(file))
