import os
import shutil

import pytest

from autopilot.core.problems import BadInput
from autopilot.core.settings import ForgeSettings, Settings
from autopilot.forges.address import Address, read_address
from autopilot.forges.factory import default_base, find_token, forge_settings, open_forge
from autopilot.git.repository import Repository
from tests.support.programs import need

SSH = shutil.which("ssh", path=os.defpath)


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
async def test_a_remote_names_its_forge(repo, remote, url):
    assert await read_address(Repository(repo.path), remote) == Address(url, "o/r")


@pytest.mark.parametrize("remote", ["/srv/o/r.git", "../o/r", "file:///srv/o/r", ""])
async def test_a_path_names_none(repo, remote):
    assert await read_address(Repository(repo.path), remote) is None


async def test_an_ssh_alias_is_resolved_by_the_ssh_that_git_would_use(repo, tmp_path):
    hosts = {
        "github-work": ("github.com", "https://github.com"),
        "work.github.test": ("ssh.github.com", "https://github.com"),
        "forge": ("git.example", "https://git.example"),
        "github.com-corp": ("git.example", "https://git.example"),
        "git.example": ("gateway.example", "https://git.example"),
    }
    config = "".join(f"Host {alias}\n  HostName {real}\n" for alias, (real, _) in hosts.items())
    (tmp_path / "ssh_config").write_text(config)
    repo.git("config", "core.sshCommand", f"{need(SSH, 'ssh')} -F {tmp_path}/ssh_config")
    repository = Repository(repo.path)

    for alias, (_, url) in {**hosts, "unknown": ("", None), "$(touch ran)": ("", None)}.items():
        assert await read_address(repository, f"git@{alias}:o/r.git") == Address(url, "o/r")
    assert not (repo.path / "ran").exists()

    repo.git("remote", "add", "origin", "work:o/r")
    repo.git("config", "url.ssh://git@github-work/.insteadOf", "work:")
    forge = await forge_settings(repository, Settings())
    assert (forge.kind, forge.url, forge.repo) == ("github", "https://github.com", "o/r")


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
