"""What every forge promises. Inherit the classes, and give them a `host` fixture.

Hosted forges are slow, so each test is a whole story. None assumes that `host` is new: they use
branches and files of their own, so the fixture may be shared by a module.
"""

import asyncio
import uuid

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.description import marked
from autopilot.forges.forge import (
    BranchMoved,
    MergeDone,
    MergeRequest,
    NewPullRequest,
    NotMerged,
    Rules,
)
from autopilot.git.repository import Repository
from tests.support.hosts import BOT, OUTSIDER, SELF, WRITER
from tests.support.repo import Repo
from tests.support.waiting import PATIENCE


class Work:
    """Autopilot's side of a story: commits that are on no branch yet, and their PRs."""

    def __init__(self, host, forge, folder):
        self.host, self.forge = host, forge
        self.name = f"w{uuid.uuid4().hex[:8]}"
        self.branch = f"feat/{self.name}"
        host.repo.git("worktree", "add", "--detach", folder)
        self._desk = Repo(folder)

    def commit(self, parent, files=None, message="Work"):
        self._desk.git("switch", "--detach", parent)
        return self._desk.commit(files or {f"{self.name}.txt": uuid.uuid4().hex}, message)

    async def open(self, files=None, *, branch=None, target="main", **more):
        branch = branch or self.branch
        head = self.commit(await self.forge.tip(target), files)
        await self.forge.push(branch, head, lease=None)
        return await self.forge.publish(NewPullRequest(branch, target, "Add it", "Why", **more))

    async def request(self, pull, method="squash", *, title="Add it", message="Because"):
        onto = await self.forge.tip(pull.target)
        tree = (await Repository(self.host.repo.path).merge_tree(onto, pull.head)).tree
        return MergeRequest(pull.number, pull.head, method, title, message, onto, tree)

    async def merge(self, request):
        """A hosted forge says "not yet" while it is still working out whether it can."""
        return await until(
            lambda: self.forge.merge(request), lambda got: isinstance(got, MergeDone)
        )

    async def seen(self, number, **wanted):
        return await until(
            lambda: self.forge.get_pull(number),
            lambda pull: all(getattr(pull, key) == value for key, value in wanted.items()),
        )


async def until(ask, satisfied):
    deadline = asyncio.get_running_loop().time() + PATIENCE
    while not satisfied(answer := await ask()):
        assert asyncio.get_running_loop().time() < deadline, answer
        await asyncio.sleep(0.2)
    return answer


class Fixtures:
    @pytest.fixture
    async def forge(self, host):
        forge = await host.forge()
        yield forge
        await forge.close()

    @pytest.fixture
    def work(self, host, forge, tmp_path):
        return Work(host, forge, tmp_path / "work")


class Contract(Fixtures):
    async def test_a_branch_moves_only_under_its_lease(self, host, forge, work):
        branch = work.branch
        first = work.commit(await forge.tip("main"))
        assert await forge.tip(branch) is None
        await forge.push(branch, first, lease=None)
        await forge.push(branch, first, lease=None)  # as after a lost answer

        theirs = host.push(branch, {"theirs.txt": "mine"})
        assert await forge.tip(branch) == theirs
        assert host.repo.read("theirs.txt", theirs) == "mine"
        rewritten = work.commit(await forge.tip("main"))
        for stale in (None, first):
            with pytest.raises(BranchMoved):
                await forge.push(branch, rewritten, lease=stale)
        await forge.delete_branch(branch, lease=first)
        assert host.tip(branch) == theirs

        await forge.push(branch, rewritten, lease=theirs)
        for _ in range(2):
            await forge.delete_branch(branch, lease=rewritten)
        assert host.tip(branch) is None
        assert await forge.tip(branch) is None

    async def test_one_pr_lands_once_and_only_at_the_head_that_passed(self, host, forge, work):
        assert await forge.find(work.branch) is None
        pull = await work.open(draft=True)
        assert (pull.state, pull.target, pull.draft) == ("open", "main", True)
        restarted = await host.forge()
        again = await restarted.publish(NewPullRequest(work.branch, "main", "Add it", "More"))
        assert again.number == (await restarted.find(work.branch)).number == pull.number
        await restarted.close()
        for _ in range(2):
            await forge.mark_ready(pull.number)
        assert not (await forge.get_pull(pull.number)).draft

        stale = await work.request(pull)
        newer = work.commit(pull.head)
        await forge.push(work.branch, newer, lease=pull.head)
        assert isinstance(await forge.merge(stale), NotMerged)
        assert host.tip() == stale.onto

        pull = await work.seen(pull.number, head=newer)
        request = await work.request(pull, title="Fixes #1", message="Ask @writer\n\nKey: value")
        merged = await work.merge(request)
        assert await forge.merge(request) == merged
        assert await forge.tip("main") == merged.commit
        shown = host.repo.git("log", "-1", "--format=%T %P%n%B", merged.commit)
        assert shown.startswith(f"{request.tree} {request.onto}\nFixes issue #1")
        assert "Key: value" in shown
        assert "@writer" not in shown

        await forge.delete_branch(work.branch, lease=newer)
        for seen in (await forge.get_pull(pull.number), await forge.find(work.branch)):
            assert (seen.number, seen.state, seen.landed) == (pull.number, "merged", merged.commit)
            assert seen.head == newer

    @pytest.mark.parametrize("method", ["merge", "rebase"])
    async def test_other_methods_land_the_tested_tree(self, host, forge, work, method):
        first = work.commit(await forge.tip("main"), message="First")
        head = work.commit(first, message="Second")
        await forge.push(work.branch, head, lease=None)
        host.push("main", {f"{work.name}-other.txt": "meanwhile"})
        pull = await forge.publish(NewPullRequest(work.branch, "main", "Add it", ""))
        request = await work.request(pull, method)

        merged = await work.merge(request)

        assert await forge.tip("main") == merged.commit
        assert host.repo.tip(f"{merged.commit}^{{tree}}") == request.tree
        if method == "merge":
            assert host.repo.tip(f"{merged.commit}^@").split() == [request.onto, head]
        else:
            assert host.repo.subjects(f"{request.onto}..{merged.commit}") == ["Second", "First"]

    async def test_a_person_merges_a_parent_and_closes_its_child(self, host, forge, work):
        parent = await work.open()
        child = await work.open(
            {f"{work.name}-child.txt": "x"}, branch=f"{work.branch}-child", target=work.branch
        )
        assert child.target == work.branch

        host.merge(parent.number)
        assert (await work.seen(parent.number, state="merged")).landed == host.tip()
        late = await forge.publish(NewPullRequest(work.branch, "main", "Add it", "Why"))
        assert (late.number, late.state) == (parent.number, "merged")
        await forge.push(work.branch, work.commit(parent.head), lease=parent.head)
        assert (
            await forge.get_pull(parent.number)
        ).head == parent.head  # later work has not merged

        for _ in range(2):
            await forge.retarget(child.number, "main")
        child = await forge.get_pull(child.number)
        assert (child.state, child.target) == ("open", "main")

        request = await work.request(child)
        host.close_pull(child.number)
        assert (await forge.find(f"{work.branch}-child")).state == "closed"
        assert isinstance(await forge.merge(request), NotMerged)
        assert host.tip() == request.onto

        fresh = await forge.publish(NewPullRequest(work.branch, "main", "The later work", ""))
        assert (fresh.state, fresh.number > child.number) == ("open", True)

    async def test_diagnosis_names_a_missing_base(self, forge):
        healthy = await forge.diagnose("main")
        assert healthy
        assert [one.text for one in healthy if not one.ok] == []
        assert any("nowhere" in one.text for one in await forge.diagnose("nowhere") if not one.ok)


class HostedContract(Fixtures):
    async def test_a_pr_carries_harmless_text_labels_and_reviewers(self, host, forge, work):
        host.add_label(work.name)
        await forge.push(work.branch, work.commit(await forge.tip("main")), lease=None)
        wishes = {"labels": (work.name,), "reviewers": (WRITER,)}
        body = "Closes #1, @writer\n```\n" + "log\n" * 20_000
        proposal = NewPullRequest(work.branch, "main", "Fix #1 " + "long " * 80, body, **wishes)
        rival = await host.forge()
        one, other = await asyncio.gather(forge.publish(proposal), rival.publish(proposal))
        await rival.close()

        [shown] = [pull for pull in host.pulls() if pull.branch == work.branch]
        assert one.number == other.number == shown.number
        assert (shown.labels, shown.reviewers) == ((work.name,), (WRITER,))
        assert shown.title.startswith("Fix issue #1 long")
        assert shown.body.startswith("Closes issue #1, @\u200bwriter")
        assert len(shown.body) <= 65_536
        assert shown.body.count("```") == 2

        await forge.publish(NewPullRequest(work.branch, "main", "Ignored", "Shorter", **wishes))
        [shown] = [pull for pull in host.pulls() if pull.branch == work.branch]
        assert shown.body == marked("Shorter")

        await forge.edit_description(shown.number, lambda body: f"Fixes #1\r\n{body}\r\nBy a bot")
        await forge.publish(NewPullRequest(work.branch, "main", "Ignored", "Newer"))
        [shown] = [pull for pull in host.pulls() if pull.branch == work.branch]
        assert shown.body.splitlines() == ["Fixes #1", *marked("Newer").split("\n"), "By a bot"]

    async def test_feedback_comes_from_everyone_but_autopilot(self, host, forge, work):
        pull = await work.open({f"{work.name}.py": "one\ntwo\n"})
        number = pull.number
        written = await forge.comment(number, "verdict", "Pending, @writer")
        [own] = host.comments(number)
        assert "@writer" not in own.text
        host.comment(number, own.text, by=OUTSIDER)
        quoting = "> " + own.text.replace("\n", "\n> ")
        host.comment(number, quoting, by=SELF)
        host.comment(number, "Beep", by=BOT)
        host.review(number, "changes_requested", "No", inline=[(f"{work.name}.py", 2, "Rename")])
        assert await forge.comment(number, "verdict", "Passed") == written
        await forge.comment(number, "trigger", "@review-bot review", verbatim=True)

        heard = await forge.feedback(number)
        assert {(one.channel, one.author, one.text, one.writer) for one in heard} == {
            ("conversation", OUTSIDER, own.text, False),
            ("conversation", SELF, quoting, True),
            ("conversation", BOT, "Beep", False),
            ("inline", WRITER, "Rename", True),
            ("review", WRITER, "No", True),
        }
        assert len({one.id for one in heard}) == 5
        assert [one.at for one in heard] == sorted(one.at for one in heard)
        assert [one.author for one in heard if one.bot] == [BOT] * host.marks_bots
        [note] = [one for one in heard if one.channel == "inline"]
        [review] = [one for one in heard if one.channel == "review"]
        assert (note.file, note.line, note.commit) == (f"{work.name}.py", 2, pull.head)
        assert (review.verdict, review.commit) == ("changes_requested", pull.head)

        for _ in range(2):
            await forge.reply(number, note.id, "Renamed it", resolve=True)
        texts = [comment.text for comment in host.comments(number) if comment.author == SELF]
        for start in ("Passed", "@review-bot review"):
            assert sum(text.startswith(start) for text in texts) == 1
        assert sum("Renamed it" in text for text in texts) == 1
        assert {one.id for one in await forge.feedback(number)} == {one.id for one in heard}

        for part in ("f1", "f2", "f2"):
            await forge.reply(number, f"{review.id}#{part}", f"About {part}", resolve=False)
        answers = [one.text[:8] for one in host.comments(number) if "About" in one.text]
        assert answers == ["About f1", "About f2"]
        host.comment(number, "I insist")
        assert [one.text for one in await forge.feedback(number) if one.after_answer] == [
            "I insist"
        ]

    async def test_protection_holds_a_merge_until_checks_and_approval(self, host, forge, work):
        base = f"release/{work.name}"
        await forge.push(base, await forge.tip("main"), lease=None)
        assert await forge.rules(base) == Rules()
        host.protect(base, checks=["ci"], approvals=1)
        assert await forge.rules(base) == Rules(frozenset({"ci"}), approvals=1)
        pull = await work.open(target=base)
        request = await work.request(pull)
        assert await forge.checks(pull.head) == []

        host.post_status(pull.head, "ci", "pending")
        host.post_status(pull.head, "ci", "failed", "2 tests failed")
        for _ in range(2):
            await forge.set_status(pull.head, "autopilot/greenlight", "passed", "Fine " * 99)
        own, failed = sorted(await forge.checks(pull.head), key=lambda check: check.name)
        assert (own.name, own.result, failed.result) == ("autopilot/greenlight", "passed", "failed")
        assert "2 tests failed" in await forge.failure_log(failed)
        assert isinstance(await forge.merge(request), NotMerged)

        host.post_status(pull.head, "ci", "passed")
        assert failed.id not in {c.id for c in await forge.checks(pull.head) if c.name == "ci"}
        assert isinstance(await forge.merge(request), NotMerged)
        assert host.tip(base) == request.onto

        host.review(pull.number, "approved")
        assert (await work.merge(request)).commit == host.tip(base)

    async def test_a_refused_token_needs_a_person(self, host, monkeypatch):
        monkeypatch.setattr(host, "env", dict.fromkeys(host.env, "wrong-token"))
        forge = await host.forge()
        for call in (forge.find, forge.tip):
            with pytest.raises(Halt) as raised:
                await call("main")
            assert raised.value.stop.kind == "person"
            assert "wrong-token" not in str(raised.value)
        assert not all(one.ok for one in await forge.diagnose("main"))
        await forge.close()
