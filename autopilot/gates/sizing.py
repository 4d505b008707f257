"""How much review a change needs, from its real diff."""

import re

from autopilot.core.base import Size
from autopilot.git.diff import Diff
from autopilot.storage.state_paths import PLANS

_LARGE = 400  # lines added plus removed
_GENERATED = re.compile(
    r"(\.lock|-lock\.(json|yaml)|(^|/)go\.sum|\.min\.(js|css))$|\.generated\.", re.IGNORECASE
)
_RISKY_WORDS = re.compile(
    r"o?auth[nz2]?|authenticat\w+|authori[sz]\w+|payments?|crypto(graphy)?|migrations"
    r"|docker\w*|k8s|kubernetes|helm|terraform"
)
_RISKY_FILES = re.compile(
    r"^\.git(hub|ea)/workflows/|\.tf$|(^|/)(compose\.ya?ml|package\.json|pyproject\.toml"
    r"|requirements[^/]*\.txt|setup\.py|pipfile|cargo\.toml|go\.mod|gemfile|podfile|package\.swift"
    r"|pom\.xml|build\.gradle(\.kts)?|composer\.json|[^/]+\.csproj)$",
    re.IGNORECASE,
)
_HARMLESS = re.compile(rf"(?!{PLANS}/)(docs|todos)/.*|README\.md|LICENSE|\.gitignore")


def size_of(diff: Diff, planned: Size | None = None) -> Size:
    """A planned size can only raise it."""
    lines = sum(file.lines for file in diff.files if not _GENERATED.search(file.path))
    if planned == "L" or lines > _LARGE or any(map(_risky, diff.paths)):
        return "L"
    return "S" if planned != "M" and all(map(_HARMLESS.fullmatch, diff.paths)) else "M"


def _risky(path: str) -> bool:
    # Whole words, so that `auth` does not match `author`.
    words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", path)
    return bool(_RISKY_FILES.search(path)) or any(_RISKY_WORDS.fullmatch(w.lower()) for w in words)
