import base64
import shutil
import socket
from contextlib import closing

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.forge import PushRejected
from autopilot.forges.remote import Remote, fixed_token
from autopilot.git.command import GitResult
from autopilot.git.repository import Repository
from tests.support.github.server import GitHubServer
from tests.support.github.transport import Listener
from tests.support.github.wire import Answer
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


@pytest.mark.parametrize(
    ("verdict", "said", "kind"),
    [
        ("Unable to determine if a workflow can be updated due to timeout", "", "wait"),
        ("push declined", "remote: - refusing to allow an App to update workflow x", "person"),
    ],
)
def test_a_refusal_that_is_about_no_commit_is_a_stop(remote, verdict, said, kind):
    refusal = remote._refusal(GitResult(1, f"!\ta:b\t[remote rejected] ({verdict})", said))
    assert refusal.stop.kind == kind


async def test_a_long_refusal_keeps_its_start_and_its_end(repo, server, remote):
    server.write({"hooks/pre-receive": "#!/bin/sh\necho GH013; seq 3000; echo over; exit 1\n"})

    with pytest.raises(PushRejected, match=r"(?s)GH013.*over") as raised:
        await remote.push("new", repo.tip(), lease=None)

    assert len(str(raised.value)) <= 8000


async def test_git_takes_the_token_to_no_server_that_the_forge_redirects_to(repo, tmp_path):
    with GitHubServer(tmp_path / "other", validate=False) as other:
        other.push("main", {"a": "a"})
        tokens, token = [], other.access.tokens[other.token]
        other.access.identify = lambda asked: tokens.append(asked.headers["Authorization"]) or token
        moved = {"Location": f"{other.clone_url}/info/refs?service=git-upload-pack"}
        with closing(Listener(lambda request: Answer(301, headers=moved))) as forge:
            repo.git("remote", "add", "origin", f"{forge.url}/acme/widgets.git")
            remote = Remote(Repository(repo.path), "origin", forge.url, fixed_token("s3cret"))
            with pytest.raises(Halt, match="redirects git") as raised:
                await remote.tip("main")

    assert raised.value.stop.kind == "person" and set(tokens) == {None}
