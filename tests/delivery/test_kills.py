"""Kills while a plan changes: the closest calls among those that scripts/kill-test.py tries."""

import random
import signal

import pytest

from tests.support import dying
from tests.support.kills import Trial, attempt
from tests.support.project import PLAN, pr

pytestmark = pytest.mark.slow

# The first a.md and plan.yaml are those of the run's own copy, as the run begins.
CLOSE_CALLS = {
    "an amendment is saved, and in no file yet": ("amendments", "file a.md", 2),
    "an amendment is in the checkout, and half in the copy": ("amendments", "file plan.yaml", 3),
    "the todo is accepted, and not yet filed": ("amendments", "file export.md", 1),
    "an edit has had its effect, and is not in the copy": ("edit", "file a.md", 1),
}


@pytest.mark.parametrize(("scenario", "write", "nth"), CLOSE_CALLS.values(), ids=CLOSE_CALLS)
def test_a_change_of_plan_takes_effect_once(tmp_path, scenario, write, nth):
    assert len(attempt(Trial(scenario, "local", nth, counting=write), tmp_path)) == nth


def test_a_pr_that_was_dropped_just_before_a_kill_can_be_put_back(project):
    project.without_gates()
    project.plan(pr("a"), pr("b"))
    project.run("--no-merge", expect=3)
    project.plan(pr("b"))
    status, output, _ = dying.run(project, "run", PLAN, die_at=1, counting="file plan.yaml")
    assert status == -signal.SIGKILL, output

    project.run()
    assert project.record("a")["dropped"] and project.record("a")["error"].endswith("amendment 1")

    project.plan(pr("a"), pr("b"))
    project.run()
    assert project.merged() == ["b", "a"]


def test_a_seeded_sample_of_kills_in_acceptance_and_amendment(tmp_path):
    writes = len(attempt(Trial("amendments", "local", None), tmp_path / "whole"))
    for n, at in enumerate(random.Random(14).sample(range(1, writes * 9 // 10), 6)):
        trial = Trial("amendments", "local", at, jobs_too=n % 2 == 0)
        assert len(attempt(trial, tmp_path / str(n))) >= at
