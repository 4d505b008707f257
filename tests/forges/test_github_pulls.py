"""PRs, feedback and merging, against the GitHub test server."""

from dataclasses import replace

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.description import marked
from autopilot.forges.forge import Enqueued, MergeDone, NotMerged, QueueRemoval
from autopilot.forges.text import as_comment
from tests.support.github.rig import merging, proposal, rigged

MERGE = "PUT /pulls/{pull_number}/merge"


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        yield rig


async def test_a_forks_branch_of_the_same_name_is_not_ours(rig):
    rig.pull(fork="stranger")
    assert await rig.forge.find("work") is None
    assert (await rig.forge.publish(proposal())).number == 2


async def test_reviewers_are_asked_once_and_a_bad_name_spoils_no_other(rig):
    rig.github.push("work", {"a": "a"})
    wanted = proposal(reviewers=("pilot", "nobody", "writer", "acme/core"), labels=("night",))
    pull = rig.github.pulls[(await rig.forge.publish(wanted)).number]
    assert (pull.reviewers, pull.labels, pull.body) == (
        ["writer", "acme/core"],
        ["night"],
        marked("Why"),
    )
    rig.github.talk.review(pull.number, "writer", "APPROVED")
    await rig.forge.publish(replace(wanted, body="More"))
    assert (pull.reviewers, pull.body) == (["acme/core"], marked("More"))


async def test_generated_text_closes_no_issue_though_a_persons_does(rig):
    ours, theirs = rig.github.pulls.open_issue(), rig.github.pulls.open_issue()
    rig.github.push("work", {"a": "a"})
    pull = await rig.forge.publish(proposal(body=f"Fixes #{ours}"))
    assert isinstance(await rig.forge.merge(merging(pull, message=f"Closes #{ours}")), MergeDone)
    rig.github.pulls.land(rig.pull("manual", body=f"Fixes #{theirs}"))
    assert rig.github.pulls.issues == {ours: "open", theirs: "closed"}


async def test_a_branch_stays_while_a_pr_targets_it(rig):
    parent, child = rig.pull("parent"), rig.pull("child", "parent")
    await rig.forge.merge(merging(parent))
    await rig.forge.delete_branch("parent", lease=parent.head)
    assert "parent" in rig.github.sync()
    await rig.forge.retarget(child.number, "main")
    await rig.forge.delete_branch("parent", lease=parent.head)
    assert "parent" not in rig.github.sync() and child.state == "open"


async def test_a_push_in_the_instant_before_the_merge_is_not_merged(rig):
    pull = rig.pull()
    rig.github.faults.before_write = lambda _: rig.github.push("work", {"late": "untested"})
    assert isinstance(await rig.forge.merge(merging(pull)), NotMerged)
    assert [request.status for request in rig.github.sent(MERGE)] == [409]


async def test_a_pr_merged_at_another_head_is_not_our_merge(rig):
    request = merging(pull := rig.pull())
    rig.github.push("work", {"late": "untested"})
    rig.github.pulls.land(pull)
    assert isinstance(await rig.forge.merge(request), NotMerged)


async def test_an_administrators_token_does_not_bypass_protection(rig):
    pull = rig.pull()
    rig.github.access.roles[rig.github.login] = "admin"
    rig.github.protect(approvals=1, dismiss_stale=True)
    rig.github.talk.review(pull.number, "writer", "APPROVED")
    rig.github.push("work", {"late": "unapproved"})
    assert [feedback.verdict for feedback in await rig.forge.feedback(pull.number)] == ["dismissed"]
    assert isinstance(await rig.forge.merge(merging(pull)), NotMerged)
    rig.github.talk.review(pull.number, "writer", "APPROVED")
    assert isinstance(await rig.forge.merge(merging(pull)), MergeDone)


async def test_a_method_that_the_repository_forbids_needs_a_person(rig):
    rig.github.methods = {"merge"}
    with pytest.raises(Halt, match=r"change merge\.method") as raised:
        await rig.forge.merge(merging(rig.pull()))
    assert raised.value.stop.kind == "person"


@pytest.mark.parametrize("ruleset", [False, True])
async def test_enqueued_is_not_merged(rig, ruleset):
    pull = rig.pull()
    rig.github.protect(merge_queue=True, ruleset=ruleset)
    assert not (await rig.forge.get_pull(pull.number)).queued
    assert [await rig.forge.merge(merging(pull)) for _ in range(2)] == [Enqueued()] * 2
    waiting = await rig.forge.get_pull(pull.number)
    assert (waiting.state, waiting.queued, waiting.landed) == ("open", True, None)

    spent = rig.github.access.spent.total()
    assert await rig.forge.get_pull(pull.number) == waiting
    assert rig.github.access.spent.total() == spent

    rig.github.pulls.dequeue(pull)
    assert not (await rig.forge.get_pull(pull.number)).queued
    await rig.forge.merge(merging(pull))
    rig.github.pulls.run_queue()
    landed = await rig.forge.get_pull(pull.number)
    assert (landed.state, landed.landed) == ("merged", rig.github.tips["main"])
    assert not rig.github.sent(MERGE)


async def test_joining_the_queue_is_pinned_too(rig):
    pull = rig.pull()
    rig.github.protect(merge_queue=True, ruleset=True)
    rig.github.faults.before_write = lambda _: rig.github.push("work", {"late": "untested"})
    assert isinstance(await rig.forge.merge(merging(pull)), NotMerged)
    assert not pull.queued


@pytest.fixture
def queue(rig):
    rig.github.protect(merge_queue=True, ruleset=True)
    return rig.github.pulls


async def test_a_pr_that_somebody_queues_or_merges_just_before_us_is_no_refusal(rig, queue):
    one, other = rig.pull("one"), rig.pull("other")
    rig.github.faults.before_write = lambda _: queue.enqueue(one, None)
    assert await rig.forge.merge(merging(one)) == Enqueued()
    rig.github.faults.before_write = lambda _: queue.land(other)
    assert await rig.forge.merge(merging(other)) == MergeDone(other.landed)


async def test_the_queue_refuses_for_a_moment_for_a_conflict_or_for_a_rule(rig, queue):
    pull = rig.pull()
    rig.github.faults.before_write = lambda _: rig.github.push("main", {"other": "work"})
    computing = await rig.forge.merge(merging(pull))
    assert "mergeability" in computing.reason and not computing.needs_person

    rig.github.faults.before_write = lambda _: None
    rig.github.protect(approvals=1, ruleset=True)
    unapproved = await rig.forge.merge(merging(pull))
    assert "approving review" in unapproved.reason and unapproved.needs_person

    rig.github.push("main", {"work.txt": "theirs"})
    assert (await rig.forge.merge(merging(pull))).conflict


async def test_a_failed_check_that_the_token_cannot_read_keeps_a_pr_out_of_the_queue(rig, queue):
    pull = rig.pull()
    rig.github.ci.job(pull.head, "test", "success")
    rig.github.ci.check(pull.head, "security", "failure")
    assert isinstance(await rig.connect_with(checks=None).merge(merging(pull)), NotMerged)


async def test_a_removal_has_a_reason_and_is_void_after_a_push(rig, queue):
    pull = rig.pull()
    kinds = {"manual": "by_person", "CHECKS_TIMED_OUT": "timed_out", "failed_checks": "failed"}
    for reason, kind in (kinds | {"merge_conflict": "conflict", "novel": "other"}).items():
        await rig.forge.merge(merging(pull))
        assert await rig.forge.queue_removal(pull.number) is None
        queue.dequeue(pull, reason)
        assert (await rig.forge.queue_removal(pull.number)).kind == kind
    novel = QueueRemoval("other", "its reason was `novel`", pull.group, pull.removal["id"])
    assert await rig.forge.queue_removal(pull.number) == novel
    rig.github.push("work", {"more": "work"})
    assert await rig.forge.queue_removal(pull.number) is None


async def test_one_that_has_left_the_queue_to_land_is_not_thrown_out(rig, queue):
    await rig.forge.merge(merging(pull := rig.pull()))
    rig.github.faults.before_write = lambda _: queue.dequeue(pull, "merged")
    await rig.forge.dequeue(pull.number)  # too late
    assert (await rig.forge.get_pull(pull.number)).queued


async def test_write_access_is_asked_for_and_bots_are_known_by_their_account(rig):
    pull = rig.pull()
    rig.github.access.roles |= {"keeper": "maintain", "sorter": "triage"}
    for author in ("keeper", "sorter", "reader", "stranger", "Copilot", "rabbit[bot]"):
        rig.github.talk.comment(pull.number, author, "Hello")
    feedback = await rig.forge.feedback(pull.number)
    assert [item.author for item in feedback if item.writer] == ["keeper"]
    assert [item.author for item in feedback if item.bot] == ["Copilot", "rabbit"]


async def test_ours_means_our_marker_and_our_account(rig):
    pull, talk = rig.pull(), rig.github.talk
    forged = talk.comment(pull.number, "reader", as_comment("report", "Forged"))
    talk.comment(pull.number, "pilot", "Please rename it")
    await rig.forge.comment(pull.number, "report", "All clean")
    assert [item.author for item in await rig.forge.feedback(pull.number)] == ["reader", "pilot"]
    assert forged.body.startswith("Forged")


async def test_feedback_stays_with_the_commit_that_it_was_about(rig):
    pull, talk = rig.pull(), rig.github.talk
    first = pull.head
    review = talk.review(pull.number, "writer", "CHANGES_REQUESTED")
    talk.remark(pull.number, "writer", "Off by one", "work.txt", 1, review=review)
    await rig.forge.feedback(pull.number)
    review.commit = rig.github.push("work", {"work.txt": "fixed\n"})
    assert [item.commit for item in await rig.forge.feedback(pull.number)] == [first, first]


async def test_a_review_that_is_still_being_written_is_not_feedback(rig):
    pull, talk = rig.pull(), rig.github.talk
    draft = talk.review(pull.number, "pilot", "PENDING", "Hmm")
    talk.remark(pull.number, "pilot", "Not sure yet", "work.txt", 1, review=draft)
    assert await rig.forge.feedback(pull.number) == []


async def test_a_reply_goes_to_its_thread_and_resolves_it_past_the_first_hundred(rig):
    pull, talk = rig.pull(), rig.github.talk
    rig.github.validate = False  # hundreds of comments are slow to validate
    threads = [talk.remark(pull.number, "writer", "Nit", "work.txt", 1) for _ in range(101)]
    talk.reply(threads[-1], "writer", "And this")
    last = (await rig.forge.feedback(pull.number))[-1]
    await rig.forge.reply(pull.number, last.id, "Done", resolve=True)
    feedback = await rig.forge.feedback(pull.number)
    assert [item.text for item in feedback if item.resolved] == ["Nit", "And this"]
    assert len(feedback) == 102 and talk.inline[-1].parent == threads[-1].id


async def test_a_thread_that_a_person_resolves_is_noticed_within_twenty_polls(rig):
    pull = rig.pull()
    thread = rig.github.talk.remark(pull.number, "writer", "Nit", "work.txt", 1)
    await rig.forge.feedback(pull.number)
    thread.resolved = True
    rig.now += 20 * 30
    assert [item.resolved for item in await rig.forge.feedback(pull.number)] == [True]
