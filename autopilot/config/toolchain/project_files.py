"""Guesses from project files, for a repository whose CI does not say how it is tested."""

import os
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from autopilot.config.toolchain.adapt import own_environment
from autopilot.config.toolchain.called_scripts import called_scripts
from autopilot.config.toolchain.classify import cannot_fail, harm
from autopilot.config.toolchain.files import Folder, as_dict, data_of
from autopilot.config.toolchain.model import Command, Guess, Kind
from autopilot.config.toolchain.python_project import python_project

_NOT_PROJECTS = re.compile(
    r"\..*|_.*|node_modules|vendor|venv|env|deps|target|build|dist|third.?party|external|docs?"
    r"|website|(example|sample|template|fixture|test|demo)s?|testdata|bench\w*|fuzz|playground|e2e"
)
_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "pnpm-workspace.yaml": "pnpm install",
    "package.json": "npm install",
}
_IN_EACH_PACKAGE = {
    "pnpm": "pnpm -r --if-present run {}",
    "npm": "npm run {} --workspaces --if-present",
    "yarn": "yarn workspaces run {}",
    "bun": "bun run --filter '*' {}",
}


@dataclass(frozen=True)
class Project:
    tools: str  # a pattern for the programs of its language
    commands: list[Command]


def _node(folder: Folder) -> Iterator[Guess]:
    if not (package := data_of(folder.path / "package.json")):
        return
    lock = folder.first(*_NODE_INSTALLS)
    manager = _NODE_INSTALLS[lock].split()[0]
    yield "install", _NODE_INSTALLS[lock], lock
    workspace = "workspaces" in package or folder.first("pnpm-workspace.yaml")
    members = [*folder.path.glob("*/package.json"), *folder.path.glob("*/*/package.json")]
    members = [file for file in members if workspace and "node_modules" not in file.parts]

    def has(file: Path, name: str) -> bool:
        script = as_dict(data_of(file).get("scripts")).get(name)
        return bool(script) and not re.search(
            r"no test|--fix\b|--write|--watch\b(?!=)", str(script)
        )

    for name in ("build", "lint", "format:check", "typecheck", "type-check", "check", "test"):
        kind: Kind = "test" if name == "test" else "check"
        if has(folder.path / "package.json", name):
            run = "" if name == "test" and manager != "bun" else "run "
            yield kind, f"{manager} {run}{name}", "package.json"
        elif member := next((file for file in sorted(members) if has(file, name)), None):
            each = _IN_EACH_PACKAGE[manager]
            if manager == "yarn" and folder.first(".yarnrc.yml"):
                each = "yarn workspaces foreach --all --topological run {}"
            yield kind, each.format(name), member.relative_to(folder.path).as_posix()


def _rust(folder: Folder) -> Iterator[Guess]:
    if folder.first("Cargo.toml"):
        scope = " --workspace" if folder.says("Cargo.toml", r"^\[workspace") else ""
        if file := folder.first("rustfmt.toml", ".rustfmt.toml"):
            yield "check", "cargo fmt --all --check", file
        if file := folder.first("clippy.toml", ".clippy.toml"):
            yield "check", f"cargo clippy{scope}", file
        yield "test", f"cargo test{scope}", "Cargo.toml"


def _go(folder: Folder) -> Iterator[Guess]:
    if folder.first("go.mod"):
        file = folder.first(".golangci.*")
        yield "check", "golangci-lint run" if file else "go vet ./...", file or "go.mod"
        yield "test", "go test ./...", "go.mod"


def _ruby(folder: Folder) -> Iterator[Guess]:
    if folder.first("Gemfile"):
        yield "install", "bundle install", "Gemfile"
        if file := folder.first(".rubocop.yml"):
            yield "check", "bundle exec rubocop", file
        if file := folder.first(".rspec", "spec/**/*_spec.rb"):
            yield "test", "bundle exec rspec", file
        elif file := folder.first("bin/rails"):
            yield "test", "bin/rails test", file
        elif file := folder.first("Rakefile"):
            yield "test", f"bundle exec rake{' test' if folder.first('test') else ''}", file


def _php(folder: Folder) -> Iterator[Guess]:
    if folder.first("composer.json"):
        yield "install", "composer install --no-interaction", "composer.json"
        scripts = as_dict(data_of(folder.path / "composer.json").get("scripts"))
        if "lint" in scripts:
            yield "check", "composer lint", "composer.json"
        if file := folder.first("phpstan.neon*", "phpstan.dist.neon"):
            yield "check", "vendor/bin/phpstan analyse", file
        if "test" in scripts:
            yield "test", "composer test", "composer.json"
        elif folder.says("composer.json", "pestphp/pest"):
            yield "test", "vendor/bin/pest", "composer.json"
        elif file := folder.first("phpunit.*xml*", "tests"):
            yield "test", "vendor/bin/phpunit", file


def _elixir(folder: Folder) -> Iterator[Guess]:
    if folder.first("mix.exs"):
        yield "install", "mix deps.get", "mix.exs"
        if file := folder.first(".formatter.exs"):
            yield "check", "mix format --check-formatted", file
        yield "test", "mix test", "mix.exs"


def _dotnet(folder: Folder) -> Iterator[Guess]:
    if file := folder.first("*.sln", "*.slnx", "*.csproj", "*.fsproj"):
        yield "install", f"dotnet restore {shlex.quote(file)}", file
        yield "prepare", f"dotnet build {shlex.quote(file)} --no-restore", file
        yield "test", f"dotnet test {shlex.quote(file)} --no-build", file


def _cmake(folder: Folder) -> Iterator[Guess]:
    if folder.says(file := "CMakeLists.txt", r"(?i)^\s*project\s*\("):
        yield "prepare", "cmake -S . -B build", file
        yield "prepare", "cmake --build build", file
        if folder.says(file, r"(?i)enable_testing|CTest|add_subdirectory\s*\(\s*test"):
            yield "test", "ctest --test-dir build --output-on-failure --no-tests=error", file


def _jvm(folder: Folder) -> Iterator[Guess]:
    if file := folder.first("gradlew", "build.gradle*"):
        yield "test", "./gradlew check" if file == "gradlew" else "gradle check", file
    elif folder.first("pom.xml"):
        yield "test", f"{'./mvnw' if folder.first('mvnw') else 'mvn'} --quiet verify", "pom.xml"


def _swift(folder: Folder) -> Iterator[Guess]:
    if folder.first("Package.swift"):
        yield "test", "swift test", "Package.swift"


def _make(folder: Folder) -> Iterator[Guess]:
    if folder.says("Makefile", r"^lint\s*:"):
        yield "check", "make lint", "Makefile"
    if target := next((t for t in ("test", "check") if folder.says("Makefile", rf"^{t}\s*:")), ""):
        yield "test", f"make {target}", "Makefile"


_LANGUAGES: dict[Callable[[Folder], Iterator[Guess]], str] = {
    _node: "npm|npx|pnpm|yarn|bunx?|node|turbo",
    _rust: "cargo",
    python_project: r"python[\d.]*|pip3?|uvx?|poetry|pdm|pipenv|hatch|pytest|tox|nox|coverage",
    _go: "go",
    _ruby: "bundle|rake|rails|rspec",
    _php: "composer|php|vendor/bin",
    _elixir: "mix",
    _dotnet: "dotnet",
    _cmake: "cmake|ctest",
    _jvm: "gradlew?|mvnw?",
    _swift: "swift",
}


def find_projects(checkout: Path) -> list[Project]:
    """At the top and two folders down. A Makefile counts only where nothing else finds a test."""
    projects = [
        project
        for language, tools in _LANGUAGES.items()
        for project in _search(checkout, checkout, language, tools)
    ]
    if not any(command.kind == "test" for project in projects for command in project.commands):
        projects += _search(checkout, checkout, _make, "make")
    return projects


def _search(
    checkout: Path, path: Path, language: Callable[[Folder], Iterator[Guess]], tools: str
) -> Iterator[Project]:
    folder = path.relative_to(checkout)
    commands = []
    for kind, text, file in language(Folder(path)):
        scripts = called_scripts(text, path)
        if not harm(scripts) and not cannot_fail(text, scripts):
            source, env = posixpath.normpath(folder / file), own_environment(text, scripts)
            pip = text.startswith("pip ")
            commands.append(Command(text, kind, source, folder.as_posix(), env, needs_venv=pip))
    if commands:
        yield Project(tools, commands)
    # A project's own tests cover the folders below it, but for Go's modules.
    covered = language != _go and any(command.kind == "test" for command in commands)
    if not covered and len(folder.parts) < 2:
        for name in sorted(next(os.walk(path), ("", [], []))[1]):
            if not _NOT_PROJECTS.fullmatch(name) and not os.path.lexists(path / name / ".git"):
                yield from _search(checkout, path / name, language, tools)
