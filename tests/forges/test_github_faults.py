"""A 502 or a dropped connection, before and after each kind of write, on the test server."""

import itertools

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.description import marked
from autopilot.forges.forge import Enqueued, MergeDone
from tests.support.github.faults import break_each_write_once
from tests.support.github.rig import merging, proposal, rigged

WRITES = {
    "git push": 2,
    "POST /pulls": 1,
    "POST /issues/{issue_number}/labels": 1,
    "POST /pulls/{pull_number}/requested_reviewers": 1,
    "PATCH /pulls/{pull_number}": 3,
    "mutation markPullRequestReadyForReview": 1,
    "POST /statuses/{sha}": 1,
    "POST /actions/runs/{run_id}/rerun-failed-jobs": 1,
    "POST /issues/{issue_number}/comments": 2,
    "PATCH /issues/comments/{comment_id}": 1,
    "POST /pulls/{pull_number}/comments/{comment_id}/replies": 1,
    "mutation resolveReviewThread": 1,
    "PUT /pulls/{pull_number}/merge": 1,
    "mutation enqueuePullRequest": 1,
    "mutation dequeuePullRequest": 1,
    "POST /actions/runs/{run_id}/rerun": 1,
}


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        yield rig


@pytest.mark.parametrize(
    ("how", "when"), list(itertools.product([502, "drop"], ["before", "after"]))
)
async def test_every_write_happens_once_whatever_becomes_of_its_answer(rig, how, when):
    github, forge, again = rig.github, rig.forge, rig.patiently
    github.push("queued", {"q": "q"})
    github.protect("queued", merge_queue=True, ruleset=True)
    other = rig.pull("other", "queued")
    head = rig.repo.commit({"a.txt": "a\n"})
    broken = break_each_write_once(github, how, when)

    await again(lambda: forge.push("work", head, lease=None))
    wanted = proposal(target="queued", labels=("night",), reviewers=("writer",), draft=True)
    number = (await again(lambda: forge.publish(wanted))).number
    await again(lambda: forge.retarget(number, "main"))
    await again(lambda: forge.publish(proposal(body="Newer")))
    await again(lambda: forge.mark_ready(number))
    [_, pull] = github.pulls.all.values()
    assert (pull.labels, pull.reviewers, pull.body) == (["night"], ["writer"], marked("Newer"))

    job = github.ci.job(head, "test", "failure")
    [check] = await forge.checks(head)
    assert await again(lambda: forge.rerun(check))
    assert github.ci.runs[job.suite].attempt == 2
    await again(lambda: forge.set_status(head, "autopilot/greenlight", "passed", "Clean"))
    assert len(github.ci.statuses) == 1

    thread = github.talk.remark(number, "writer", "Nit", "a.txt", 1)
    github.talk.comment(number, "writer", "Why?")
    for item in await forge.feedback(number):
        await again(lambda item=item: forge.reply(number, item.id, "Done", resolve=True))
    await again(lambda: forge.comment(number, "report", "First"))
    await again(lambda: forge.comment(number, "report", "Second"))
    said = [note.body.split()[0] for note in github.talk.comments + github.talk.inline]
    assert said == ["Why?", "Done", "Second", "Nit", "Done"] and thread.resolved

    assert await again(lambda: forge.merge(merging(pull))) == MergeDone(github.sync()["main"])
    assert github.pulls.merges == [(number, head)]
    assert len(github.sent("PUT /pulls/{pull_number}/merge")) == (1 if when == "after" else 2)
    await again(lambda: forge.delete_branch("work", lease=head))
    assert "work" not in github.sync()

    assert await again(lambda: forge.merge(merging(other))) == Enqueued()
    await again(lambda: forge.dequeue(other.number))
    assert other.events == ["added_to_merge_queue", "removed_from_merge_queue"]

    run = github.ci.start(other.head, state="cancelled")
    [check] = await forge.checks(other.head)
    assert await again(lambda: forge.rerun(check)) and run.attempt == 2
    assert {operation: broken.count(operation) for operation in broken} == WRITES


async def test_a_merge_that_was_lost_is_not_sent_again_for_a_newer_head(rig):
    request = merging(rig.pull())
    rig.github.faults.inject("write", "drop", "before")
    with pytest.raises(Halt):
        await rig.forge.merge(request)
    rig.github.push("work", {"late": "untested"})
    await rig.patiently(lambda: rig.forge.merge(request))
    assert not rig.github.pulls.merges
    assert len(rig.github.sent("PUT /pulls/{pull_number}/merge")) == 1


async def test_two_runs_that_open_the_pr_at_once_get_the_same_one(rig):
    rig.github.push("work", {"a": "a"})
    rig.github.faults.before_write = lambda _: rig.github.pulls.open(
        "pilot", "work", "main", "Work", "Why"
    )
    assert (await rig.forge.publish(proposal())).number == 1
    assert len(rig.github.pulls.all) == 1
