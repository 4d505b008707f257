"""Which folders in the home a sandbox opens."""

from pathlib import Path

import pytest

from autopilot.jobs.caches import cache_folders, open_caches


def folders(platform, **env):
    return {str(folder) for _, folder in cache_folders({"HOME": "/h", **env}, platform)}


@pytest.mark.parametrize(
    "platform, env, expected",
    [
        ("linux", {}, "/h/.cache/uv /h/.cache/pip /h/.npm /h/.local/share/pnpm/store /h/go/pkg"),
        ("linux", {}, "/h/.yarn/berry /h/.cargo/registry /h/.gradle/caches /h/.m2/repository"),
        ("linux", {"XDG_CACHE_HOME": "/c"}, "/c/uv /c/go-build /c/yarn"),
        ("darwin", {}, "/h/.cache/uv /h/Library/Caches/pip /h/Library/Caches/Yarn"),
        ("darwin", {}, "/h/Library/pnpm/store /h/Library/Caches/go-build"),
        (
            "linux",
            {"CARGO_HOME": "/c", "GOPATH": "/g:/other", "UV_CACHE_DIR": "/u"},
            "/c/git /g/pkg /u",
        ),
    ],
)
def test_a_cache_is_where_its_tool_looks(platform, env, expected):
    assert set(expected.split()) <= folders(platform, **env)


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_no_usual_place_for_programs_or_logins_is_opened(platform):
    private = """
        .cargo/bin .cargo/credentials.toml .gradle/gradle.properties .gradle/init.d .m2/settings.xml
        go/bin .bun/bin .yarn/bin .local/bin .local/share/pnpm/pnpm Library/pnpm/pnpm .npmrc
        .cache/huggingface/token .local/share/uv/credentials .pub-cache/bin .nuget/NuGet
    """
    for name in private.split():
        assert not any(map(Path("/h", name).is_relative_to, folders(platform))), name


def test_a_missing_cache_is_made_only_for_an_installed_tool(home, repo):
    repo.write({"bin/uv": "#!/bin/sh"})

    opened = open_caches({"HOME": str(home), "PATH": f"{repo.path}/bin"}, [])

    assert opened == [home / ".cache/uv"] == list(home.glob(".*/*"))


def test_a_variable_cannot_open_the_home_or_the_checkout(home, repo):
    (home / "link").symlink_to(repo.path / ".git")
    for value in (home, home / "link", repo.path, repo.path.parent, "/", "."):
        env = {"HOME": str(home), "PATH": "/nowhere", "UV_CACHE_DIR": str(value)}
        assert open_caches(env, [repo.path]) == []
