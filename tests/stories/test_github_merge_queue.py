"""GitHub's own merge queue, on the GitHub test server, with a scripted agent."""

import signal

import pytest

from tests.support.fast_forward import fast_forward
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

QUEUED = "the forge's merge queue"


@pytest.fixture
def night(tmp_path):
    with fast_forward(tmp_path) as night:
        night.github.protect(checks=["test"], merge_queue=True, ruleset=True)
        night.ci()
        night.plan(pr("a"))
        yield night


def in_the_queue(night, *turns):
    """What happens, in turn, a minute after each time that the PR joins. After those, it lands."""
    github, turns = night.github, list(turns)

    def joined(pull):
        turn = turns.pop(0) if turns else lambda _: github.pulls.run_queue()
        github.later(60, lambda: turn(pull))

    github.pulls.on_group = joined


def dropped(night, reason, job=None):
    def drop(pull):
        if job:
            night.github.ci.start(pull.group, event="merge_group")
            night.github.ci.job(pull.group, "test", job, log="only together: 2 != 3")
        night.github.pulls.dequeue(pull, reason)

    return drop


def joins(project):
    return project.github.pulls[1].events.count("added_to_merge_queue")


def test_a_second_failure_there_is_repaired_with_its_log_on_the_newer_base(night):
    github, ci = night.github, night.github.ci

    def fail_before_the_workflow_ends(pull):
        dropped(night, "failed_checks", "failure")(pull)
        slow = ci.job(pull.group, "slow", "in_progress")
        github.later(120, lambda: ci.job(slow.sha, "slow", "success"))
        github.push("main", {"ahead.txt": "landed meanwhile"})

    in_the_queue(night, dropped(night, "failed_checks", "failure"), fail_before_the_workflow_ends)
    night.agent("repair", "cp ahead.txt a.txt")
    night.run()
    assert "only together: 2 != 3" in night.prompt("repair", "a") and joins(night) == 3
    assert night.on_main("a.txt") == "landed meanwhile"


@pytest.mark.parametrize(
    ("reason", "job", "times", "told"),
    [
        ("failed_checks", "unpaid", 1, "billing settings"),
        ("failed_checks", "lost", 3, "lost communication"),
        ("checks_timed_out", None, 1, "test never started there. Give its workflow the `merge_"),
        ("checks_timed_out", "in_progress", 3, "outlasted the queue's timeout"),
    ],
)
def test_a_fault_of_the_service_goes_to_a_person_and_only_they_queue_it_again(
    night, reason, job, times, told
):
    in_the_queue(night, *[dropped(night, reason, job)] * times)
    assert told in night.run(expect=3)
    night.run("--unattended", expect=3)
    assert joins(night) == times
    night.run()
    assert night.calls("repair") == []


def test_a_pr_that_a_person_takes_out_stays_out_until_retry(night):
    in_the_queue(night, dropped(night, "manual"))
    assert "a person took #1 out" in night.run(expect=1)
    night.run(expect=1)
    assert joins(night) == 1
    night.cli("retry", PLAN, "a")
    night.github.faults.inject("mutation enqueuePullRequest")  # so the removal is still its latest
    night.run()


def test_a_conflict_with_a_pr_ahead_is_resolved_once_that_has_landed(night):
    def after_it_has_landed(pull):
        night.github.push("main", {"a.txt": "theirs\n"})
        night.github.pulls.dequeue(pull, "merge_conflict")

    in_the_queue(night, dropped(night, "merge_conflict"), after_it_has_landed)
    night.settings(limits={"retries": 0})
    night.agent("repair", "echo both > a.txt")
    night.run()
    assert night.on_main("a.txt").strip() == "both" and len(night.calls("repair")) == 1


def test_an_objection_or_a_push_takes_it_out_until_that_has_passed_the_gates(night):
    github = night.github
    in_the_queue(
        night,
        lambda pull: github.talk.remark(pull.number, "writer", "This loses data", "a.txt", 1),
        lambda pull: github.push(pull.branch, {"late.txt": "by a person"}),
    )
    night.agent("repair", "echo safe > a.txt")
    night.run()
    assert len(github.sent("mutation dequeuePullRequest")) == 2
    assert "This loses data" in night.prompt("repair", "a") and night.on_main("late.txt")
    assert "not the tree tested" not in str(night.record("a").get("flags"))


def test_a_hold_takes_it_out_but_one_that_was_approved_stays_across_a_restart(hub):
    pulls = hub.github.pulls
    hub.github.protect(merge_queue=True, ruleset=True)
    hub.plan(pr("a"))

    def stop_while_queued(*flags):
        run = hub.begin(*flags)
        hub.awaiting("a", QUEUED)
        run.terminate()
        hub.end(expect=130)

    stop_while_queued()
    hub.run("--no-merge", expect=3)
    assert not pulls[1].queued

    hub.cli("approve", hub.inbox()[0]["id"])
    stop_while_queued("--no-merge")
    hub.begin("--no-merge")
    hub.awaiting("a", QUEUED)
    pulls.run_queue()
    hub.end()
    assert joins(hub) == 2


def test_a_person_who_says_stop_takes_it_out_and_resume_queues_it_again(hub):
    github, pulls = hub.github, hub.github.pulls
    github.protect(merge_queue=True, ruleset=True)
    hub.plan(pr("a"))

    def signal_while_queued(number):
        run = hub.begin()
        hub.awaiting("a", QUEUED)
        run.send_signal(number)
        return hub.end(expect=130).stdout

    assert "out of the forge's merge queue" in signal_while_queued(signal.SIGINT)
    assert not pulls[1].queued

    signal_while_queued(signal.SIGTERM)
    github.faults.inject("mutation dequeuePullRequest", times=float("inf"))
    assert "may still land" in hub.cli("cancel", PLAN).stdout and pulls[1].queued
    github.faults.clear()
    assert "may still land" not in hub.cli("cancel", PLAN).stdout and not pulls[1].queued

    hub.begin()
    hub.until(lambda: joins(hub) == 3 and pulls[1].queued)
    hub.cli("cancel", PLAN)
    hub.end(expect=130)
    assert not pulls[1].queued
    hub.cli("skip", PLAN, "a")


def test_a_push_to_a_pr_that_a_person_has_queued_is_theirs_to_decide(hub):
    github, pulls = hub.github, hub.github.pulls
    github.protect(merge_queue=True, ruleset=True)
    hub.plan(pr("a"))
    hub.agent("repair", "echo safe > a.txt")
    hub.run("--no-merge", expect=3)
    github.talk.remark(1, "writer", "This loses data", "a.txt", 1)
    wait_for(lambda: pulls.mergeability(pulls[1])[0])
    pulls.enqueue(pulls[1], None)

    said = hub.run("--no-merge", expect=3).stdout
    assert "Take the PR out of the merge queue" in said and "Exempt" not in said
    pulls.run_queue()
    assert "did not merge with it is kept" in hub.run().stdout and len(hub.calls("repair")) == 1


def test_an_invalid_edit_of_the_plan_or_an_edit_of_its_spec_takes_it_out(hub):
    pulls = hub.github.pulls
    hub.github.protect(merge_queue=True, ruleset=True)
    hub.plan(pr("a"))
    hub.agent("repair", "echo more >> a.txt")
    hub.begin("--wait")
    hub.awaiting("a", QUEUED)
    hub.plan(pr("a", depends_on=["nothing"]))
    hub.until(lambda: not pulls[1].queued)
    hub.plan(pr("a"))
    hub.until(lambda: pulls[1].queued)
    hub.plan(pr("a", criteria=["Test command: `grep more a.txt`"]))
    hub.until(lambda: joins(hub) == 3 and pulls[1].queued)
    pulls.run_queue()
    hub.end()
    assert "more" in hub.on_main("a.txt")


@pytest.mark.parametrize("method", ["merge", "rebase"])
def test_a_stack_lands_by_the_queues_own_method_and_behind_other_peoples_work(hub, method):
    github, pulls = hub.github, hub.github.pulls
    github.protect(checks=["test"], merge_queue=True, ruleset=True)
    pulls.queue_method = method

    def land(pull):
        if pull.number == 2:
            github.push("main", {"ahead.txt": "somebody else's"})
        pulls.run_queue()

    pulls.on_group = lambda pull: github.later(0, lambda: land(pull))
    hub.plan(pr("a"), pr("b", depends_on=["a"]))
    hub.run("--stack")
    assert [number for number, _ in pulls.merges] == [1, 2] and hub.on_main("b.txt")
    assert "flags" not in hub.record("a") and "not the tree tested" in hub.record("b")["flags"][0]
