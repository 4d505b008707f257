import os

import pytest

from autopilot.core.problems import BadInput
from autopilot.core.settings import ForgeSettings, Settings
from autopilot.forges.factory import (
    Address,
    default_base,
    find_token,
    forge_settings,
    open_forge,
    read_address,
)
from autopilot.git.repository import Repository


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://me:secret@GitHub.com/o/r.git/", "https://github.com"),
        ("git@github.com:o/r.git", "https://github.com"),
        ("git@github.com-work:o/r", "https://github.com"),
        ("ssh://git@ssh.github.com:443/o/r.git", "https://github.com"),
        ("https://github.com.example/o/r", "https://github.com.example"),
        ("http://127.0.0.1:3000/gitea/o/r.git", "http://127.0.0.1:3000/gitea"),
        ("ssh://git@git.example:2222/o/r.git", "https://git.example"),
        ("alias:o/r", None),
    ],
)
def test_a_remote_names_its_forge(remote, url):
    assert read_address(remote) == Address(url, "o/r")


@pytest.mark.parametrize("remote", ["/srv/o/r.git", "../o/r", "file:///srv/o/r", ""])
def test_a_path_names_none(remote):
    assert read_address(remote) is None


async def test_the_kind_follows_the_remote(repo):
    async def found(**forge):
        forge = await forge_settings(Repository(repo.path), Settings(forge=forge))
        return forge.kind, forge.url, forge.repo

    assert await found() == ("local", None, None)
    repo.git("remote", "add", "origin", "git@git.example:o/r.git")
    assert await found() == ("local", None, None)
    assert await found(kind="gitea") == ("gitea", "https://git.example", "o/r")
    with pytest.raises(BadInput, match="kind: gitea"):
        await found(url="https://git.example")
    repo.git("config", "url.git@github.com:.insteadOf", "git@git.example:")
    assert await found() == ("github", "https://github.com", "o/r")
    assert await found(kind="local") == ("local", None, None)


async def test_the_default_base(repo, tmp_path):
    repository, hosted = Repository(repo.path), Settings(forge={"kind": "gitea"})
    repo.git("remote", "add", "origin", tmp_path / "server.git")
    with pytest.raises(BadInput, match="Set `base`"):
        await default_base(repository, hosted)

    repo.git("clone", "--bare", ".", tmp_path / "server.git")
    repo.git("switch", "--create", "mine")
    assert await default_base(repository, Settings()) == "mine"
    assert await default_base(repository, hosted) == "main"

    repo.git("switch", "--detach")
    assert await default_base(repository, Settings(base="next")) == "next"
    with pytest.raises(BadInput, match="detached"):
        await default_base(repository, Settings())

    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/1")
    assert await default_base(repository, Settings()) == "release/1"


async def test_where_the_token_comes_from(repo, monkeypatch):
    github = ForgeSettings(kind="github", url="https://git.example")
    assert await find_token(github) is None
    repo.write({"bin/gh": '#!/bin/sh\necho "for-$4"\n'})
    monkeypatch.setenv("PATH", str(repo.path / "bin"), prepend=os.pathsep)
    assert await find_token(github) == "for-git.example"
    for name in ("GH_TOKEN", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, f"{name}\n")
        assert await find_token(github) == name
    assert await find_token(ForgeSettings(kind="github", token_env="UNSET")) is None
    assert await find_token(ForgeSettings(kind="gitea")) is None


async def test_everything_that_is_missing_is_reported_at_once(repo):
    with pytest.raises(BadInput) as raised:
        await open_forge(Repository(repo.path), ForgeSettings(kind="gitea"), None)

    fixes = ("url: https://", "repo: owner/name", "Set GITEA_TOKEN", "git remote add origin")
    assert all(fix in p.message for fix, p in zip(fixes, raised.value.problems, strict=True))
