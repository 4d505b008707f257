"""Measures what a run spends while twenty PRs wait an hour for CI, on a fake clock.

python -m tests.support.github.quota
"""

import tempfile
from pathlib import Path

from tests.support.environment import isolate
from tests.support.fast_forward import fast_forward
from tests.support.project import pr

PULLS, HOUR = 20, 3600


def _script(github, head):
    def job(name, state):
        return lambda: github.ci.job(head, name, state)

    [number] = [pull.number for pull in github.pulls.all.values() if pull.head == head]
    github.later(60, job("lint", "queued"))
    github.later(60, job("test", "queued"))
    github.later(300, job("lint", "in_progress"))
    github.later(300, job("test", "in_progress"))
    github.later(600, job("lint", "success"))
    github.later(1200, lambda: github.talk.comment(number, "writer", "Thanks"))
    github.later(HOUR, job("test", "success"))


def _an_earlier_night(night):
    """Leaves the two checks remembered, and that they take an hour."""
    github, plan = night.github, "docs/loops/2025-12-31_earlier"

    def script(sha, branch):
        github.ci.job(sha, "lint", "success")
        github.ci.job(sha, "test", "in_progress")
        github.later(HOUR, lambda: github.ci.job(sha, "test", "success"))

    github.ci.on_head, night.clock.on_jump = script, lambda due: max(due, HOUR)
    night.plan(pr("earlier"), folder=plan)
    night.run(plan=plan)


def an_hour_of_waiting(folder, wake=lambda due: due, *, remembered=False):
    """The quota spent and the requests sent, so far, after each poll, by its second.

    The run ends by itself once CI is green, since nobody approves the PRs. `wake` may let it
    oversleep.
    """
    with fast_forward(folder) as night:
        if remembered:
            _an_earlier_night(night)
        github, totals, start = night.github, {}, night.clock.elapsed

        def note():
            totals[night.clock.elapsed - start] = github.access.spent.total(), len(github.requests)

        night.clock.on_jump = lambda due: note() or start + wake(due - start)
        github.protect(checks=["test"], approvals=1)
        github.protect(checks=["lint"], ruleset=True)
        github.ci.on_head = lambda sha, branch: _script(github, sha)
        for second in range(300, HOUR, 300):  # other people are at work too
            github.later(second, lambda second=second: github.push("main", {"n": str(second)}))
        night.settings(verify=None, max_parallel=PULLS)
        night.plan(*(pr(f"pr{number}") for number in range(PULLS)))
        night.run(expect=3)
        note()
        assert all("0 of 1 required" in each["error"] for each in night.state()["prs"].values())
        return totals


if __name__ == "__main__":
    for remembered in (False, True):
        with tempfile.TemporaryDirectory() as scratch:
            isolate(Path(scratch))
            totals = an_hour_of_waiting(Path(scratch), remembered=remembered)
        (opening, before), *_, (spent, sent) = totals.values()
        print(f"Test server, {PULLS} PRs, {'with' if remembered else 'without'} an earlier night:")
        print(f"Waiting sent {sent - before}, of which {spent - opening} count against the quota")
