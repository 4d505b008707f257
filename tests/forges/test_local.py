import asyncio
import os
import subprocess
import sys
from dataclasses import replace

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.forge import MergeDone, NewPullRequest, NotMerged
from autopilot.forges.local_history import landed_by_hand
from autopilot.forges.local_pulls import LocalPulls
from autopilot.git.command import GitError
from autopilot.git.repository import Repository
from tests.forges.contract import Contract, Fixtures
from tests.support.hosts import make_host
from tests.support.project import pr
from tests.support.repo import Repo

FILES = {"a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\n", "docs/loops/x/state.json": "{}"}


@pytest.fixture
def host(tmp_path):
    with make_host("local", tmp_path, FILES) as host:
        yield host


@pytest.fixture
def repo(host):
    return host.repo


async def needs_a_person(call):
    with pytest.raises(Halt) as raised:
        await call
    assert raised.value.stop.kind == "person"
    return str(raised.value)


def stop_in_a_rebase(repo):
    repo.git("-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD")


def in_a_new_process(repo, call):
    script = f"""
import asyncio, os, pathlib
from autopilot.forges.forge import *
from autopilot.forges.local import LocalForge, Repository
os.environ["FORGE_PID"] = str(os.getpid())
forge = LocalForge(Repository(pathlib.Path.cwd()))
asyncio.run(forge.{call})
"""
    return subprocess.Popen([sys.executable, "-c", script], cwd=repo.path)


class TestContract(Contract):
    pass


class TestTheUsersCheckout(Fixtures):
    async def test_unrelated_edits_and_the_plan_folder_stay(self, repo, forge, work):
        request = await work.request(await work.open({"a.txt": "new\n"}))
        repo.git("config", "branch.main.mergeOptions", "--squash")
        repo.write({"b.txt": "staged", "docs/loops/x/state.json": "[]", "docs/loops/y/p": ""})
        repo.git("add", "b.txt")
        before = repo.git("status", "--porcelain")

        assert await forge.merge(request) == MergeDone(repo.tip())

        assert (repo.path / "a.txt").read_text() == "new\n"
        assert repo.git("status", "--porcelain") == before

    @pytest.mark.parametrize("name", ["a.txt", "untracked.txt", ".env"])
    async def test_a_file_in_the_way_is_named_and_kept(self, repo, forge, work, name):
        request = await work.request(await work.open({name: "ours\n"}))
        repo.git("config", "merge.autoStash", "true")
        repo.write({name: "theirs\n"})

        assert f"{repo.path}: {name}. Commit" in await needs_a_person(forge.merge(request))
        assert (repo.path / name).read_text() == "theirs\n"
        assert (repo.tip(), repo.git("stash", "list")) == (request.onto, "")
        assert (await forge.get_pull(request.number)).state == "open"

        repo.write({name: FILES.get(name)})
        assert await forge.merge(request) == MergeDone(repo.tip())

    @pytest.mark.parametrize("checked_out", [False, True])
    async def test_the_user_switches_branch(self, repo, forge, work, tmp_path, checked_out):
        request = await work.request(await work.open({"a.txt": "new\n"}))
        repo.git("switch", "--create", "mine")
        if checked_out:
            repo.git("worktree", "add", tmp_path / "other place", "main")

        assert await forge.merge(request) == MergeDone(repo.tip("main"))

        assert (repo.tip("HEAD"), repo.git("status", "--porcelain")) == (request.onto, "")
        assert not (repo.path / ".git/FETCH_HEAD").exists()
        if checked_out:
            assert (tmp_path / "other place/a.txt").read_text() == "new\n"

    async def test_a_base_that_is_being_rebased_is_not_moved(self, repo, forge, work):
        request = await work.request(await work.open())
        stop_in_a_rebase(repo)

        assert f"rebased or bisected in {repo.path}" in await needs_a_person(forge.merge(request))
        assert repo.tip("main") == request.onto

    @pytest.mark.parametrize("rebasing", [False, True])
    async def test_a_branch_in_use_is_left_alone(self, repo, forge, work, tmp_path, rebasing):
        pull = await work.open()
        repo.git("worktree", "add", tmp_path / "theirs", work.branch)
        if rebasing:
            stop_in_a_rebase(Repo(tmp_path / "theirs"))

        await forge.push(work.branch, pull.head, lease=pull.head)
        push = forge.push(work.branch, work.commit(pull.head), lease=pull.head)
        assert str(tmp_path / "theirs") in await needs_a_person(push)
        await forge.delete_branch(work.branch, lease=pull.head)
        assert repo.tip(work.branch) == pull.head

    async def test_a_branch_name_that_is_blocked_is_explained(self, repo, forge):
        repo.git("branch", "feat")
        assert "refs/heads/feat" in await needs_a_person(
            forge.push("feat/x", repo.tip(), lease=None)
        )


class TestMerging(Fixtures):
    async def test_only_onto_the_base_that_was_tested(self, repo, forge, work):
        request = await work.request(await work.open())
        moved = repo.commit({"b.txt": "moved"})

        assert isinstance(await forge.merge(request), NotMerged)
        assert repo.tip() == moved

    async def test_a_rebase_must_give_the_tested_tree(self, repo, forge, work):
        request = await work.request(await work.open(), "rebase")
        other = repo.tip(f"{work.commit(request.head)}^{{tree}}")

        assert isinstance(await forge.merge(replace(request, tree=other)), NotMerged)
        assert repo.tip() == request.onto

    @pytest.mark.parametrize("method", ["squash", "rebase"])
    async def test_signed_if_the_user_signs(self, repo, forge, work, tmp_path, method):
        pull = await work.open()
        repo.commit({"b.txt": "moved"})
        request = await work.request(pull, method)
        key = tmp_path / "key"
        for setting in (
            ("commit.gpgSign", "true"),
            ("gpg.format", "ssh"),
            ("user.signingKey", key),
        ):
            repo.git("config", *setting)
        assert "signing key" in await needs_a_person(forge.merge(request))

        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        merged = await forge.merge(request)

        assert "BEGIN SSH SIGNATURE" in repo.git("cat-file", "commit", merged.commit)

    async def test_killed_as_soon_as_the_base_has_moved(self, repo, forge, work):
        request = await work.request(await work.open({"a.txt": "new\n"}))
        repo.write({".git/hooks/post-merge": "#!/bin/sh\nkill -9 $FORGE_PID\n"})
        assert in_a_new_process(repo, f"merge({request!r})").wait() == -9
        landed = repo.tip()
        later = repo.commit({"a.txt": "newer\n"})

        assert await forge.merge(request) == MergeDone(landed)
        assert repo.tip() == later

    async def test_killed_between_the_files_and_the_branch(self, repo, forge, work):
        request = await work.request(await work.open({"a.txt": "new\n", "c.txt": "c"}))
        repo.git("read-tree", "-m", "-u", request.onto, request.tree)  # how far git had got

        assert await forge.merge(request) == MergeDone(repo.tip())
        assert repo.git("status", "--porcelain") == ""


class TestWhatAPersonDid(Fixtures):
    @pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
    @pytest.mark.parametrize("deleted", [False, True])
    async def test_merged_and_then_built_upon(self, repo, forge, work, how, deleted):
        pull = await work.open({"a.txt": "new\n"})
        repo.git("merge", how, "--no-edit", work.branch)
        if how == "--squash":
            repo.git("commit", "--message", "By hand")
        landed = repo.tip()
        repo.commit({"a.txt": "newer\n"})
        if deleted:
            repo.git("branch", "-D", work.branch)

        seen = await forge.get_pull(pull.number)
        assert (seen.state, seen.landed) == ("merged", landed)

    async def test_a_conflicting_change_is_no_merge(self, repo, forge, work):
        pull = await work.open({"a.txt": "ours\n"})
        repo.commit({"a.txt": "theirs\n"})
        assert (await forge.get_pull(pull.number)).state == "open"

    async def test_a_branch_reset_to_the_base_has_not_merged(self, repo, forge, work):
        pull = await work.open({"a.txt": "ours\n"})
        repo.git("branch", "--force", work.branch, "main")
        repo.commit({"a.txt": "theirs\n"})
        assert (await forge.get_pull(pull.number)).state == "open"

    async def test_work_pushed_after_a_squash_of_part_is_still_open(self, host, forge, work):
        pull = await work.open({"a.txt": "ours\n"})
        host.merge(pull.number)
        await forge.push(work.branch, work.commit(pull.head), lease=pull.head)
        assert (await forge.get_pull(pull.number)).state == "open"


class TestNumbers(Fixtures):
    async def test_processes_and_tasks_agree(self, repo, forge):
        branches = [f"b{index}" for index in range(4)]
        for branch in branches:
            repo.git("switch", "--create", branch, "main")
            repo.commit({branch: branch})
        proposals = [NewPullRequest(branch, "main", "Title", "") for branch in branches]
        others = [in_a_new_process(repo, f"publish({proposals[0]!r})") for _ in range(2)]
        await asyncio.gather(*map(forge.publish, proposals[1:] * 2))

        assert [other.wait() for other in others] == [0, 0]
        assert sorted([(await forge.find(branch)).number for branch in branches]) == [1, 2, 3, 4]
        assert len(os.listdir(Repository(repo.path).home.folder / "pulls")) == 4

    async def test_a_record_from_a_newer_release_is_refused(self, repo, forge, work):
        pull = await work.open()
        [path] = (Repository(repo.path).home.folder / "pulls").iterdir()
        path.write_text(path.read_text().replace('"version":1', '"version":2'))

        assert str(path) in await needs_a_person(forge.get_pull(pull.number))


class TestADamagedRecord(Fixtures):
    def damage(self, repo, number, text="{"):
        [path] = (Repository(repo.path).home.folder / "pulls").glob(f"{number}.*")
        path.write_text(text)
        return path

    @pytest.mark.parametrize("text", ["", '{"number": 1', "[]", '{"number": 1}'])
    async def test_is_set_aside_and_its_number_is_not_reused(self, repo, forge, work, capsys, text):
        pull = await work.open()
        request = await work.request(pull)
        path = self.damage(repo, pull.number, text)

        assert "no PR 1" in await needs_a_person(forge.merge(request))
        assert str(path) in capsys.readouterr().err
        assert await forge.find(work.branch) is None
        assert (await forge.publish(NewPullRequest(work.branch, "main", "Add it", ""))).number == 2
        assert path.with_name(f"{path.name}.damaged").read_text() == text
        assert await forge.tip("main") == request.onto

    async def test_does_not_let_an_older_merged_pr_take_its_place(self, repo, forge, work):
        first = await work.open()
        await forge.merge(await work.request(first))
        await forge.delete_branch(work.branch, lease=first.head)
        self.damage(repo, (await work.open()).number)

        assert [await forge.find(work.branch), await forge.find(work.branch)] == [None, None]

    async def test_of_a_merged_pr_causes_no_second_merge(self, repo, forge, work):
        pull = await work.open()
        done = await forge.merge(await work.request(pull))
        self.damage(repo, pull.number)

        again = await forge.publish(NewPullRequest(work.branch, "main", "Add it", ""))

        assert await forge.merge(await work.request(again)) == done
        assert await forge.tip("main") == done.commit


class TestACommitThatIsGone(Fixtures):
    GONE = "1" * 40

    async def record(self, repo, pull, **changes):
        records = LocalPulls(Repository(repo.path).home)
        await records.change(records.get(pull.number), **changes)

    async def test_a_merge_that_never_landed_is_made_again(self, repo, forge, work):
        pull = await work.open()
        await self.record(repo, pull, landing=self.GONE)
        assert isinstance(await forge.merge(await work.request(pull)), MergeDone)

    async def test_a_deleted_branch_is_closed(self, repo, forge, work):
        pull = await work.open()
        repo.git("branch", "-D", work.branch)
        await self.record(repo, pull, head=self.GONE)
        assert (await forge.get_pull(pull.number)).state == "closed"

    async def test_a_branch_reset_to_the_base_is_still_open(self, repo, forge, work):
        pull = await work.open()
        repo.git("branch", "--force", work.branch, "main")
        await self.record(repo, pull, head=self.GONE)
        assert (await forge.get_pull(pull.number)).state == "open"

    async def test_a_git_error_is_not_read_as_unmerged(self, repo, forge):
        tip = await forge.tip("main")
        with pytest.raises(GitError):
            await landed_by_hand(
                Repository(repo.path), self.GONE, tip, tip, base=None, thorough=True
            )


def test_a_run_whose_pr_record_is_damaged_opens_another_and_merges_once(project):
    project.without_gates()
    project.plan(pr("c"))
    project.run("--no-merge", expect=3)
    [path] = (Repository(project.path).home.folder / "pulls").iterdir()
    path.write_text("{")

    assert f"{path.name}.damaged" in project.run().stderr
    assert project.merged() == ["c"]
