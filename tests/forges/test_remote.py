import base64
import shutil
import socket

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.forge import PushRejected
from autopilot.forges.remote import Remote, fixed_token
from autopilot.git.repository import Repository
from tests.support.programs import need
from tests.support.repo import Repo

LOGIN = base64.b64encode(b"x-access-token:s3cret").decode()


@pytest.fixture
def server(repo, tmp_path):
    repo.git("clone", "--bare", ".", tmp_path / "server.git")
    repo.git("remote", "add", "origin", tmp_path / "server.git")
    return Repo(tmp_path / "server.git")


@pytest.fixture
def remote(repo, server):
    return Remote(Repository(repo.path), "origin", "https://forge.test", fixed_token("s3cret"))


async def test_fetching_touches_nothing_of_the_users(repo, server, remote):
    server.git("tag", "v1")
    for branch in ("a", "a/b"):
        server.git("branch", branch)
        assert await remote.tip(branch) == repo.tip()
        server.git("branch", "-D", branch)
        assert await remote.tip(branch) is None

    refs = repo.git("for-each-ref", "--format=%(refname)").split()
    assert [ref for ref in refs if "/autopilot/remote/" not in ref] == ["refs/heads/main"]
    assert not (repo.path / ".git/FETCH_HEAD").exists()


async def test_a_servers_hook_is_honoured_whatever_it_prints(repo, server, remote):
    server.write({"hooks/pre-receive": "#!/bin/sh\necho 'lint: Permission denied'; env; exit 1\n"})

    with pytest.raises(PushRejected, match="lint: Permission denied") as raised:
        await remote.push("new", repo.tip(), lease=None)

    assert LOGIN not in str(raised.value)
    assert await remote.peek("new") is None


async def test_lfs_files_go_with_a_push_that_runs_no_hook_in_the_checkout(repo, server, remote):
    need(shutil.which("git-lfs"), "git-lfs")
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    commit = repo.commit({"big.bin": "many bytes"})
    repo.write({".git/hooks/pre-push": "#!/bin/sh\nexit 1\n"})

    await remote.push("new", commit, lease=None)

    assert [file.read_text() for file in server.path.glob("lfs/objects/*/*/*")] == ["many bytes"]


async def test_the_token_is_for_the_forges_url_alone(repo, remote):
    script = """#!/bin/sh
        for host in forge.test forge.test.example other.test; do
            git config --get-urlmatch http.extraHeader https://$host/o/r.git && echo $host
        done > seen; true"""
    repo.write({".git/hooks/reference-transaction": script})

    await remote.push("new", repo.tip(), lease=None)

    assert (repo.path / "seen").read_text() == f"Authorization: Basic {LOGIN}\nforge.test\n"
    assert LOGIN not in (repo.path / ".git/config").read_text()


async def test_a_silent_server_is_a_wait_and_a_missing_one_needs_a_person(repo):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"git://127.0.0.1:{silent.getsockname()[1]}/x"
        for url, kind, timeout in ((address, "wait", 0.3), (repo.path / "gone", "person", 60)):
            repo.git("config", "remote.origin.url", url)
            with pytest.raises(Halt) as raised:
                await Remote(Repository(repo.path), "origin", timeout=timeout).tip("main")
            assert raised.value.stop.kind == kind
