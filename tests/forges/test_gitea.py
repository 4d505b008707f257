"""Against a real Gitea."""

import itertools
from functools import partial

import pytest

from autopilot.core.settings import ForgeSettings, Settings
from autopilot.core.stops import Halt
from autopilot.forges.factory import default_base
from autopilot.forges.forge import (
    IntendedPull,
    MergeDone,
    NewPullRequest,
    NotMerged,
    PushRejected,
    Rules,
)
from autopilot.forges.gitea.forge import GiteaForge
from autopilot.git.repository import Repository
from tests.forges.contract import Contract, Fixtures, HostedContract, Work, until
from tests.forges.proxy import FAULTS, Proxy
from tests.support.gitea import GiteaHost
from tests.support.hosts import OUTSIDER, SELF, WRITER, make_host
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with make_host("gitea", tmp_path_factory.mktemp("gitea")) as host:
        yield host


class TestContract(Contract, HostedContract):
    pass


class TestQuirks(Fixtures):
    async def test_a_failure_is_seen_on_any_page(self, host, forge, work):
        head = work.commit(await forge.tip("main"))
        await forge.push(work.branch, head, lease=None)
        states = ["error", *["success"] * 50, "warning", "skipped"]
        for index, state in enumerate(states):
            host.post_status(head, f"job {index}", state)

        results = {check.name: check.result for check in await forge.checks(head)}

        assert results == {f"job {i}": "passed" if i else "failed" for i in range(len(states))}

    async def test_refusals_are_told_apart(self, host, forge, work):
        base = f"release/{work.name}"
        fork = await forge.tip("main")
        await forge.push(base, fork, lease=None)
        # Before the PR opens, since Gitea learns only in the background that one has fallen behind.
        tip = host.push(base, {"meanwhile.txt": "x"})
        await forge.push(work.branch, work.commit(fork), lease=None)
        strangers = {"reviewers": ("nobody", SELF), "labels": ("unknown",)}
        pull = await forge.publish(NewPullRequest(work.branch, base, "Add it", "Why", **strangers))
        host.protect(base, checks=["ci / *"], strict=True)
        host.post_status(pull.head, "ci / test", "passed")
        request = await work.request(pull)

        await until(lambda: forge.merge(request), lambda refusal: "behind" in refusal.reason)
        assert await forge.rules(base) == Rules(strict=True)

        host.call("PATCH", f"branch_protections/{base.replace('/', '%2F')}", {"enable_push": False})
        with pytest.raises(PushRejected, match="protected branch"):
            await forge.push(base, work.commit(tip), lease=tip)

    async def test_a_conflict_is_not_a_merge(self, host, forge, work):
        pull = await work.open({f"{work.name}.txt": "ours"})
        request = await work.request(pull)
        theirs = host.push("main", {f"{work.name}.txt": "theirs"})

        assert isinstance(await forge.merge(request), NotMerged)
        assert host.tip() == theirs

    async def test_the_default_branch_is_asked_for(self, host, monkeypatch):
        monkeypatch.setenv("GITEA_TOKEN", host.env["GITEA_TOKEN"])
        host.repo.git("remote", "set-head", "origin", "--delete")
        host.repo.git("switch", "--detach")
        settings = Settings(forge={"kind": "gitea"})

        assert await default_base(Repository(host.repo.path), settings) == "main"

    async def test_doctor_names_a_missing_scope(self, host, monkeypatch):
        token = host.server.token(SELF, "write:repository", "read:user")
        monkeypatch.setattr(host, "env", {"GITEA_TOKEN": token})
        forge = await host.forge()
        [fault] = [one.text for one in await forge.diagnose("main") if not one.ok]
        await forge.close()

        assert "read:issue" in fault


async def test_in_an_organization_a_team_that_reads_is_not_trusted(host, tmp_path):
    server = host.server
    server.call("POST", "/orgs", {"username": "company"})
    host = GiteaHost(tmp_path, organization="company")
    readers = {"name": "readers", "permission": "read", "units": ["repo.code", "repo.pulls"]}
    team = server.call("POST", "/orgs/company/teams", readers)["id"]
    server.call("PUT", f"/teams/{team}/members/{OUTSIDER}")
    server.call("PUT", f"/teams/{team}/repos/{host.name}")
    forge = await host.forge()
    work = Work(host, forge, tmp_path / "work")
    pull = await work.open()
    host.review(pull.number, "changes_requested", "Do as I say", by=OUTSIDER)
    host.comment(pull.number, "Rename it", by=WRITER)

    assert not any(one.writer for one in await forge.feedback(pull.number))
    assert "administrator" in (await forge.diagnose("main"))[-1].text

    host.call("PUT", f"collaborators/{SELF}", {"permission": "admin"})
    assert [one.author for one in await forge.feedback(pull.number) if one.writer] == [WRITER]
    host.protect("main", strict=True)
    assert (await forge.rules("main")).strict

    server.call("PATCH", f"/repos/{host.name}", {"has_pull_requests": True, "allow_rebase": False})
    host.call("DELETE", "branch_protections/main")
    with pytest.raises(Halt, match=r"Change merge\.method"):
        await work.merge(await work.request(pull, "rebase"))
    await forge.close()


async def test_what_would_stop_a_pr_is_found_and_a_renamed_repository_works(tmp_path):
    host = GiteaHost(tmp_path)
    forge, edit = await host.forge(), partial(host.server.call, "PATCH", f"/repos/{host.name}")
    pull = IntendedPull("main", "feature/a", "squash", False, "", "", False)

    async def faults():
        return " ".join(each.text for each in await forge.obstacles(pull) if not each.ok)

    assert await faults() == ""
    edit({"has_pull_requests": True, "allow_squash_merge": False})
    assert "Set merge.method to merge or rebase" in await faults()
    edit({"has_pull_requests": True, "allow_squash_merge": True, "archived": True})
    assert "is archived" in await faults()
    edit({"archived": False})

    only_writer = {"enable_merge_whitelist": True, "merge_whitelist_usernames": [WRITER]}
    signed = {"rule_name": "main", "require_signed_commits": True}
    host.call("POST", "branch_protections", signed | only_writer)
    host.call("POST", "branch_protections", {"rule_name": "feature/*"})
    assert "may not merge into main" in await faults()
    host.call("PUT", f"collaborators/{SELF}", {"permission": "admin"})
    found = await faults()
    assert all(words in found for words in ("cannot sign", "commit.gpgSign", "forbids pushing"))
    for rule in ("main", "feature%2F*"):
        host.call("DELETE", f"branch_protections/{rule}")

    host.name = edit({"name": "renamed"})["full_name"]
    host._bare = host._bare.with_name("renamed.git")
    work = Work(host, forge, tmp_path / "work")
    assert isinstance(await work.merge(await work.request(await work.open())), MergeDone)
    assert any("is now owner/renamed" in each.text for each in await forge.diagnose("main"))
    await forge.close()


@pytest.fixture
async def unreliable(host):
    """A proxy, and a forge behind it for which every pause is over at once."""
    proxy = Proxy(host.server.url)
    host.repo.git("config", "remote.proxy.url", f"{proxy.url}/{host.name}.git")
    settings = ForgeSettings(kind="gitea", url=proxy.url, repo=host.name, remote="proxy")
    hours = itertools.count(step=3600)
    forge = GiteaForge(
        Repository(host.repo.path), settings, host.env["GITEA_TOKEN"], clock=hours.__next__
    )
    yield proxy, forge
    await forge.close()
    proxy.close()


@pytest.mark.parametrize("fault", FAULTS, ids="-".join)
async def test_a_spoiled_write_happens_exactly_once(host, unreliable, tmp_path, fault):
    proxy, forge = unreliable
    work = Work(host, forge, tmp_path / "work")

    async def spoiled(write, *args, **options):
        """Calls it again after a wait, as the engine does."""
        write = partial(write, *args, **options)
        proxy.fault, proxy.delivered = fault, []
        try:
            answer = await write()
        except Halt as halt:
            assert halt.stop.kind == "wait"
            answer = await write()
        assert proxy.fault is None
        assert len(proxy.delivered) == 1, proxy.delivered
        return answer

    start, detour = await forge.tip("main"), f"{work.branch}-base"
    head = work.commit(start)
    await forge.push(detour, start, lease=None)
    await spoiled(forge.push, work.branch, head, lease=None)
    pull = await spoiled(
        forge.publish, NewPullRequest(work.branch, detour, "Add it", "One", draft=True)
    )
    await spoiled(forge.mark_ready, pull.number)
    await spoiled(forge.retarget, pull.number, "main")
    host.add_label(work.name)
    for more in ({}, {"labels": (work.name,)}, {"reviewers": (WRITER,)}):
        pull = await spoiled(
            forge.publish, NewPullRequest(work.branch, "main", "Add it", "Two", **more)
        )
    await spoiled(forge.set_status, head, "autopilot/greenlight", "passed", "Fine")
    await spoiled(forge.comment, pull.number, "verdict", "Pending")
    await spoiled(forge.comment, pull.number, "verdict", "Passed")
    host.comment(pull.number, "Why?")
    [question] = await forge.feedback(pull.number)
    await spoiled(forge.reply, pull.number, question.id, "Because", resolve=True)
    wait_for(lambda: host.call("GET", f"pulls/{pull.number}")["mergeable"])
    merged = await spoiled(forge.merge, await work.request(pull))
    await spoiled(forge.delete_branch, work.branch, lease=head)

    assert merged == MergeDone(host.tip())
    assert host.mirror().tip("main^") == start
    assert host.tip(work.branch) is None
    assert [one.number for one in host.pulls() if one.branch == work.branch] == [pull.number]
    assert [comment.author for comment in host.comments(pull.number)] == [SELF, WRITER, SELF]
