"""Guesses how a repository is set up and tested, from the files at its top."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Toolchain:
    setup: str | None = None
    verify: str | None = None


_NODE = {
    "pnpm-lock.yaml": Toolchain("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": Toolchain("yarn install --frozen-lockfile", "yarn test"),
    "bun.lock": Toolchain("bun install --frozen-lockfile", "bun run test"),
    "package-lock.json": Toolchain("npm ci", "npm test"),
    "package.json": Toolchain("npm install", "npm test"),
}
_OTHERS = {
    "uv.lock": Toolchain("uv sync", "uv run pytest -q"),
    "poetry.lock": Toolchain("poetry install", "poetry run pytest -q"),
    "Cargo.toml": Toolchain(None, "cargo test"),
    "go.mod": Toolchain(None, "go test ./..."),
    "gradlew": Toolchain(None, "./gradlew test"),
    "pom.xml": Toolchain(None, "mvn --quiet test"),
    "Package.swift": Toolchain(None, "swift test"),
}


def guess_toolchain(checkout: Path) -> Toolchain:
    def contains(name: str, pattern: str) -> bool:
        file = checkout / name
        return file.is_file() and bool(re.search(pattern, file.read_text("utf-8", "replace")))

    has_node_tests = contains("package.json", r'"test"\s*:\s*"(?!echo .*no test)')
    for name, toolchain in ({**_NODE, **_OTHERS} if has_node_tests else _OTHERS).items():
        if (checkout / name).exists():
            return toolchain
    if contains("Makefile", r"(?m)^test\s*:"):
        return Toolchain(verify="make test")
    if any(any(checkout.glob(p)) for p in ("test_*.py", "test*/**/test_*.py", "*/tests/test_*.py")):
        # Without PYTHONPATH, an editable install would have the checkout tested, not the worktree.
        prefix = "PYTHONPATH=src " if (checkout / "src").is_dir() else ""
        return Toolchain(verify=f"{prefix}python3 -m pytest -q")
    return Toolchain()
