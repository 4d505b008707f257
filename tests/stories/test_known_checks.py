"""What earlier PRs teach about CI: the GitHub test server, a fake clock, the default settings."""

import pytest

from tests.support.fast_forward import fast_forward
from tests.support.project import pr

pytestmark = pytest.mark.slow

WORKFLOW, LATER = ".github/workflows/ci.yml", "docs/loops/2026-01-02_later"


@pytest.fixture
def night(tmp_path):
    with fast_forward(tmp_path) as night:
        yield night


def chain(ids):
    return [pr(id, depends_on=list(ids[n - 1 : n])) for n, id in enumerate(ids)]


def checks(night, **by_pr):
    """Each PR's checks as {name: (start, end)}. Gives the second at which each PR was pushed."""
    github, pushed = night.github, {}

    def on_head(sha, branch):
        pushed[id := branch.removeprefix("feature/")] = night.clock.elapsed
        for name, times in by_pr.get(id, {}).items():
            for at, state in zip(times, ("pending", "success"), strict=True):
                github.later(at, lambda n=name, state=state: github.ci.status(sha, n, state))

    github.ci.on_head = on_head
    return pushed


def waits(night, pushed):
    """From each PR's push to the next one's, or to the end."""
    ends = [*list(pushed.values())[1:], night.clock.elapsed]
    return {id: end - at for (id, at), end in zip(pushed.items(), ends, strict=True)}


def test_a_known_set_needs_no_settling_and_each_of_its_checks_is_awaited(night):
    usual = {"test": (1, 10), "chained": (30, 40)}
    pushed = checks(
        night,
        a=usual,
        b=usual,
        c=usual | {"chained": (200, 210)},
        d=usual | {"new": (20, 25)},
    )
    night.plan(*chain("a"))
    night.run()
    night.plan(*chain("bcd"), folder=LATER)  # another run, so it is read from the disk
    night.run(plan=LATER)

    waited = waits(night, pushed)
    assert 70 <= waited["a"] < 76 and 40 <= waited["b"] < 42
    assert 210 <= waited["c"] < 240
    assert 70 <= waited["d"] < 76  # a new check may have others after it


def test_an_absent_ci_costs_one_grace_until_a_check_turns_up(night):
    # b's comes once b and c have merged, from a service that was switched on during the plan.
    pushed = checks(night, b={"outside": (70, 75)}, d={"outside": (100, 110)})
    night.plan(*chain("abcd"))
    night.run()

    waited = waits(night, pushed)
    assert [waited[id] for id in "abc"] == pytest.approx([300, 30, 30]) and waited["d"] >= 140
    assert [bool(night.record(id).get("flags")) for id in "abcd"] == [True, True, True, False]


def test_a_pr_that_adds_a_workflow_waits_afresh_and_a_slow_queue_is_not_absence(night):
    pushed = checks(night, c={"test": (200, 210)})
    a, _, c = chain("abc")
    night.plan(a, pr("b", files=[WORKFLOW], depends_on=["a"]), c)
    night.agent("implement", f"mkdir -p .github/workflows; echo 'on: push' > {WORKFLOW}", "b")
    night.run()

    waited = waits(night, pushed)
    assert [waited[id] for id in "ab"] == pytest.approx([300] * 2) and waited["c"] >= 240


def test_with_a_path_filter_one_pr_says_nothing_of_another(night):
    night.github.push("main", {WORKFLOW: "on: {pull_request: {paths: [b.txt]}}"})
    pushed = checks(night, a={"test": (1, 10)}, b={"test": (1, 10), "filtered": (35, 90)})
    night.plan(*chain("ab"))
    night.run()
    assert waits(night, pushed)["b"] >= 120


def test_prs_that_learn_side_by_side_await_what_either_has_seen(night):
    checks(night, a={"test": (1, 10), "lint": (1, 10)}, b={"test": (1, 5), "lint": (150, 160)})
    night.plan(pr("a"), pr("b"))
    night.run()
    assert night.landed() == ["a", "b"] and 160 <= night.clock.elapsed < 190


def test_a_stacked_pr_teaches_nothing_about_the_base_and_follows_its_parent_at_once(night):
    github = night.github

    def only_into_the_base(sha, branch):
        if any(pull.head == sha and pull.target == "main" for pull in night.host.pulls()):
            github.later(60, lambda: github.ci.status(sha, "test", "pending"))
            github.later(400, lambda: github.ci.status(sha, "test", "success"))

    github.ci.on_head = only_into_the_base
    night.settings(ci={"grace": "10m"})
    night.plan(*chain("ab"))
    night.run("--stack")
    assert night.landed() == ["a", "b"] and not night.record("b").get("flags")
    assert 830 <= night.clock.elapsed < 865
