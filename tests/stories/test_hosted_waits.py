"""Long waits, outages and refusals: the GitHub test server, a fake clock and a scripted agent."""

import pytest

from tests.support.fast_forward import fast_forward
from tests.support.github.faults import break_each_write_once
from tests.support.github.quota import HOUR, an_hour_of_waiting
from tests.support.hosted import MERGE
from tests.support.project import pr

pytestmark = pytest.mark.slow

RERUN = "POST /actions/runs/{run_id}/rerun-failed-jobs"


@pytest.fixture
def night(tmp_path):
    with fast_forward(tmp_path) as night:
        night.plan(pr("a"))
        yield night


@pytest.mark.parametrize("remembered", [False, True])
def test_twenty_prs_that_wait_an_hour_stay_well_inside_the_quota(tmp_path, remembered):
    # Each poll at which anything changes or expires, and one of the rest, which must be free.
    moments, naps = [0, 30, 60, *range(300, HOUR + 1, 300), HOUR + 30], []

    def oversleep(due):
        naps.append(due - moments.pop(0))
        return moments[0]

    totals = an_hour_of_waiting(tmp_path, oversleep, remembered=remembered)
    spent = {at: cost for at, (cost, _) in totals.items()}

    # Once all twenty wait, they share the quickest rate.
    assert 15 <= min(naps[1:]) < max(naps) == 30 and spent[30] == spent[0]
    assert max(spent.values()) - spent[0] <= 500  # opening them is not waiting
    assert max(spent) == (HOUR if remembered else HOUR + 30)


def test_checks_that_come_late_or_one_by_one_are_awaited(night):
    github, ci = night.github, night.github.ci

    def trickle(sha, branch):
        github.later(60, lambda: ci.job(sha, "lint", "success", workflow="Lint"))
        github.later(90, lambda: ci.job(sha, "test", "in_progress"))
        github.later(400, lambda: ci.job(sha, "test", "success"))

    ci.on_head = trickle
    night.run()
    assert night.landed() == ["a"] and not night.record("a").get("flags")
    assert 430 <= night.clock.elapsed <= 460  # seen green within a poll, and still so a poll later


def test_ci_that_never_appears_is_not_green(night):
    night.settings(ci={"expected": True, "timeout": "10m"})
    assert "for CI to start" in night.run(expect=3)
    assert night.clock.elapsed == 600

    night.settings(ci={}, verify=None)
    assert "Merge it untested?" in night.run(expect=3)
    assert night.landed() == [] and night.clock.elapsed == 900

    night.settings(verify="true")
    assert "no CI check ran on it" in night.run()


@pytest.mark.parametrize("expected", [True, "auto"])
def test_a_conflict_that_keeps_ci_from_starting_is_repaired(night, expected):
    def unless_in_conflict(sha, branch):
        if night.calls("repair"):
            night.github.ci.job(sha, "test", "success")
        else:
            night.github.later(1, lambda: night.github.push("main", {"a.txt": "another"}))

    night.github.ci.on_head = unless_in_conflict
    night.settings(ci={"expected": expected})
    night.agent("repair", "echo both > a.txt")
    night.run()
    assert night.on_main("a.txt") == "both" and not night.record("a").get("flags")


def test_a_second_attempt_that_never_starts_is_not_awaited_for_long(night):
    night.ci(lambda sha, branch: "success" if night.calls("repair") else "failure")
    night.github.ci.rerun = lambda run: None
    night.agent("repair", "echo right > a.txt")
    night.run()
    assert night.on_main("a.txt") == "right" and len(night.github.sent(RERUN)) == 1
    assert night.clock.elapsed < 600


def test_what_only_a_person_can_clear_is_not_waited_for(night):
    github, pulls = night.github, night.github.pulls
    github.ci.on_head = lambda sha, branch: github.ci.start(sha, state="action_required")
    assert "a person must approve the run" in night.run(expect=3)

    [run] = github.ci.runs.values()
    run.forced = "success"
    github.ci.job(run.sha, "test", "success")
    pulls.obstacle = lambda pull, rules: ("blocked", "Waiting on code owner review")
    assert "the base's rules block it" in night.run(expect=3)

    del pulls.obstacle
    github.methods = {"merge"}
    assert "change merge.method" in night.run(expect=3)

    github.access.roles[github.login] = "read"
    assert "can write to the repository" in night.run(expect=3)
    assert night.clock.elapsed < 60 and night.calls("repair") == []
    night.cli("skip", "story", "a")  # no merge is left in doubt


def test_a_conflict_that_only_the_forge_sees_is_met_with_the_base_and_then_a_person(night):
    github = night.github
    night.ci()
    night.settings(ci={"timeout": "20s"})
    github.later(30, lambda: github.push("main", {"other.txt": "other"}))
    github.pulls.mergeability = lambda pull: (False, "dirty")

    assert "it conflicts with its base" in night.run(expect=3)

    assert github.bare.holds(night.pull("a").head, night.host.tip())
    assert 90 < night.clock.elapsed < 600 and not github.sent(MERGE)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("how", [502, "drop"])
def test_a_fault_at_every_write_costs_no_duplicate_and_no_retry(night, how, when):
    github = night.github

    def verdict(sha, branch):
        if not github.talk.inline:
            github.later(60, lambda: github.talk.remark(1, "writer", "Too terse", "a.txt", 1))
        return "success" if night.calls("repair") else "failure"

    night.ci(verdict)
    github.ci.on_rerun = lambda job: None
    night.settings(vetting=True, pr={"labels": ["night"], "reviewers": ["writer"], "draft": True})
    night.agent("repair", "echo better > a.txt")
    broken = break_each_write_once(github, how, when)

    night.run()

    assert set(broken) >= {
        "git push",
        "POST /pulls",
        "POST /issues/{issue_number}/labels",
        "POST /pulls/{pull_number}/requested_reviewers",
        "POST /statuses/{sha}",
        "POST /issues/{issue_number}/comments",
        "PATCH /issues/comments/{comment_id}",
        "POST /pulls/{pull_number}/comments/{comment_id}/replies",
        "mutation markPullRequestReadyForReview",
        "mutation resolveReviewThread",
        RERUN,
        MERGE,
    }
    [pull] = night.host.pulls()
    assert github.pulls.merges == [(1, pull.head)] and night.on_main("a.txt") == "better"
    for write in (MERGE, RERUN, "POST /pulls"):
        assert len(github.sent(write)) == (1 if when == "after" else 2), write
    assert len(night.said("a")) == 3 and github.talk.inline[0].resolved
    assert night.calls() == [("vet", "a"), ("implement", "a"), ("repair", "a")]
    assert (night.record("a")["retry_count"], night.record("a").get("flags", [])) == (0, [])
    assert list(github.sync()) == ["main"]
