"""The folders outside a worktree that package managers and compilers must be able to write.

Each is as narrow as its tool allows, since the one above often holds programs or a login:
`~/.cargo/bin`, `~/.gradle/gradle.properties`, `~/.cache/huggingface/token`.
"""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cache:
    programs: str  # the folder is made if one of these is on PATH
    variables: str  # the first that is set names the folder
    default: str
    macos: str | None = None  # where that differs by more than `{cache}` does
    inside: str = "."  # the parts of it that are opened


_GRADLE = "caches wrapper native jdks workers notifications .tmp"
# Files. Where cargo cannot write them it goes on unlocked, and jobs side by side would collide.
_CARGO_LOCKS = ".package-cache .package-cache-mutate"
_CACHES = (
    Cache("uv", "UV_CACHE_DIR", "{xdg_cache}/uv"),
    Cache("pip pip3", "PIP_CACHE_DIR", "{cache}/pip"),
    Cache("poetry", "POETRY_CACHE_DIR", "{cache}/pypoetry"),
    Cache("pdm", "PDM_CACHE_DIR", "{cache}/pdm"),
    Cache("pipenv", "PIPENV_CACHE_DIR", "{cache}/pipenv"),
    Cache("pre-commit", "PRE_COMMIT_HOME", "{xdg_cache}/pre-commit"),
    Cache("npm", "npm_config_cache NPM_CONFIG_CACHE", "{home}/.npm"),
    Cache("npm", "npm_config_devdir", "{cache}/node-gyp"),
    Cache("corepack", "COREPACK_HOME", "{xdg_cache}/node/corepack"),
    Cache("pnpm", "PNPM_HOME", "{xdg_data}/pnpm", "{home}/Library/pnpm", inside="store"),
    Cache("pnpm", "pnpm_config_store_dir npm_config_store_dir", ""),
    Cache("pnpm", "pnpm_config_cache_dir npm_config_cache_dir", "{cache}/pnpm"),
    Cache("yarn", "YARN_CACHE_FOLDER", "{cache}/yarn", "{cache}/Yarn"),
    Cache("yarn", "YARN_GLOBAL_FOLDER", "{yarn_data}/berry"),
    Cache("bun", "BUN_INSTALL_CACHE_DIR", "{home}/.bun/install/cache"),
    Cache("deno", "DENO_DIR", "{cache}/deno"),
    Cache("cargo", "CARGO_HOME", "{home}/.cargo", inside=f"registry git {_CARGO_LOCKS}"),
    Cache("go", "GOCACHE", "{cache}/go-build"),
    Cache("go", "GOMODCACHE", ""),
    Cache("go", "GOPATH", "{home}/go", inside="pkg"),
    Cache("golangci-lint", "GOLANGCI_LINT_CACHE", "{cache}/golangci-lint"),
    Cache("java", "GRADLE_USER_HOME", "{home}/.gradle", inside=_GRADLE),  # `./gradlew` needs java
    Cache("java", "MAVEN_USER_HOME", "{home}/.m2", inside="wrapper"),
    Cache("java", "", "{home}/.m2/repository"),
    Cache("sbt", "COURSIER_CACHE", "{cache}/coursier", "{cache}/Coursier"),
    Cache("dotnet", "NUGET_PACKAGES", "{home}/.nuget/packages"),
    Cache("bundle", "BUNDLE_USER_CACHE", "{home}/.bundle/cache"),
    Cache("composer", "COMPOSER_CACHE_DIR", "{cache}/composer"),
    Cache("dart flutter", "PUB_CACHE", "{home}/.pub-cache", inside="hosted hosted-hashes git"),
    Cache("swift", "", "{cache}/org.swift.swiftpm"),
    Cache("zig", "ZIG_GLOBAL_CACHE_DIR", "{xdg_cache}/zig"),
    Cache("ccache", "CCACHE_DIR", "{cache}/ccache"),
    Cache("sccache", "SCCACHE_DIR", "{cache}/sccache", "{cache}/Mozilla.sccache"),
)


def open_caches(env: Mapping[str, str], guarded: Sequence[Path]) -> list[Path]:
    """Those that exist, after making any that an installed tool lacks: a sandbox cannot.

    None holds the home or a `guarded` path, or lies inside one of those paths.
    """
    home, found = _home(env).resolve(), []
    guarded = [path.resolve() for path in guarded]
    for cache, named in cache_folders(env):
        folder = named.resolve()
        too_wide = any(path.is_relative_to(folder) for path in (home, *guarded))
        if too_wide or any(map(folder.is_relative_to, guarded)):
            continue
        installed = (shutil.which(name, path=env.get("PATH")) for name in cache.programs.split())
        if not os.path.exists(folder) and any(installed):
            _create(folder)
        found += [folder] if os.path.exists(folder) else []
    return list(dict.fromkeys(found))


def programs_within(folders: Sequence[Path], env: Mapping[str, str]) -> list[Path]:
    """What must stay read-only in them. `uvx`, `npx` and Poetry run programs from their caches."""
    entries = [Path(entry).resolve() for entry in env.get("PATH", "").split(os.pathsep) if entry]
    return [
        entry.parent if os.path.exists(entry.parent / "pyvenv.cfg") else entry
        for entry in entries
        if any(map(entry.is_relative_to, folders)) and os.path.isdir(entry)
    ]


def own_gradle_daemons(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    """A shared daemon would build outside the sandbox, or inside another job's."""
    option = shlex.quote(f"-Dorg.gradle.daemon.registry.base={folder}")
    return {"GRADLE_OPTS": f"{env.get('GRADLE_OPTS', '')} {option}".strip()}


def cache_folders(
    env: Mapping[str, str], platform: str = sys.platform
) -> Iterator[tuple[Cache, Path]]:
    home, macos = _home(env), platform == "darwin"
    xdg_cache = env.get("XDG_CACHE_HOME") or home / ".cache"
    data = env.get("XDG_DATA_HOME")
    places = {
        "home": home,
        "cache": home / "Library/Caches" if macos else xdg_cache,
        "xdg_cache": xdg_cache,
        "xdg_data": data or home / ".local/share",
        "yarn_data": f"{data}/yarn" if data else home / ".yarn",
    }
    for cache in _CACHES:
        default = (cache.macos if macos and cache.macos else cache.default).format(**places)
        named = next(filter(None, map(env.get, cache.variables.split())), "")
        folder = Path(named.split(os.pathsep)[0] or default)  # GOPATH is a list
        if folder.is_absolute():  # else it is in the worktree, or a word such as `off`
            yield from ((cache, folder / part) for part in cache.inside.split())


def _create(path: Path) -> None:
    with suppress(OSError):  # the tool will say what it cannot write
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.name in _CARGO_LOCKS.split():
            path.touch()
        else:
            path.mkdir()


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())
