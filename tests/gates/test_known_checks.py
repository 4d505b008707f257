import pytest

from autopilot.forges.forge import Check
from autopilot.gates.ci_config import read_ci_config
from autopilot.gates.known_checks import KnownChecks, names_of, wait_when_absent, wait_when_green
from autopilot.git.repository import Repository
from autopilot.pipeline.polling import interval

BOTH = {"lint", "test"}


@pytest.mark.parametrize(
    ("known", "names", "age", "left"),
    [
        ({}, BOTH, 60, 0),
        ({}, BOTH, 1, 4),
        ({"complete": False}, BOTH, 60, 30),
        ({}, {"test"}, 900, 300),
        ({"occasional": {"lint"}}, {"test"}, 60, 30),
        ({"occasional": {"lint"}}, BOTH, 60, 0),
    ],
)
def test_the_wait_after_the_checks_have_passed(known, names, age, left):
    known = KnownChecks(**{"names": BOTH, "complete": True} | known)
    wait = wait_when_green(known, names, age=age, green_for=0, poll=30, grace=300)
    assert max(0, wait.seconds) == left


@pytest.mark.parametrize(("learnt_in", "left"), [(None, 290), ("other", 290), ("this", 10)])
def test_an_absent_ci_is_believed_only_in_the_run_that_waited_for_it(learnt_in, left):
    known = KnownChecks(absent_in=learnt_in)
    assert wait_when_absent(known, "this", age=20, waited=10, grace=300).seconds == left


def test_a_new_check_voids_what_was_learnt():
    known = KnownChecks(names={"test"}, complete=True, absent_in="run")
    assert known.having_seen({"test"}) == known
    assert known.having_seen({"lint"}) == KnownChecks(names=BOTH)


def test_checks_that_are_named_after_their_pr_are_awaited_in_vain_only_once():
    known = KnownChecks()
    for n in "123":
        known = known.having_seen({f"preview-{n}"}).having_passed(n, {f"preview-{n}"}, 0, 300)
    known = known.having_seen({"preview-4"})
    wait = wait_when_green(known, {"preview-4"}, age=60, green_for=0, poll=30, grace=300)
    assert wait.seconds == 30


def test_a_head_is_read_again_until_it_is_a_grace_old():
    known, kept = KnownChecks(), []
    for n, head in enumerate("abcdef"):
        known = known.having_passed(head, BOTH, now=100 * n, grace=300)
        kept.append("".join(known.heads))
    assert kept == ["a", "ab", "abc", "abd", "ade", "adf"]


def test_namesakes_count_apart_and_a_placeholder_not_at_all():
    job = Check("test", "passed", workflow="CI")
    queued = Check("CI (workflow)", "pending", workflow="CI", placeholder=True)
    found = names_of([job, job, Check("test", "passed"), queued])
    assert found == {"CI / test", "CI / test #2", "test"}


@pytest.mark.parametrize(
    ("age", "expected", "seconds"),
    [(0, None, 1), (80, None, 10), (3000, None, 30), (300, 600, 30), (600, 600, 1), (640, 600, 5)],
)
def test_polls_are_quick_after_the_push_and_around_the_usual_end(age, expected, seconds):
    assert interval(age, expected, shortest=1, longest=30) == seconds
    assert interval(age, expected, shortest=1, longest=0.5) == 0.5


@pytest.mark.parametrize(
    ("path", "text", "runs", "filters"),
    [
        ("docs/ci.yml", "on: push", False, False),
        (".gitea/workflows/ci.yml", "on: [pull_request]", True, False),
        (".github/workflows/ci.yml", "on:\n  push:\n    paths-ignore: [a]", True, True),
        (".github/workflows/stale.yml", "on: {schedule: []}", False, False),
        (".woodpecker/test.yml", "when: {path: src/*}", True, True),
        ("Jenkinsfile", "pipeline {}", True, False),
    ],
)
async def test_what_the_files_say_about_ci(repo, path, text, runs, filters):
    config = await read_ci_config(Repository(repo.path), repo.commit({path: text}))
    assert (config.runs_on_prs, config.filters_by_path) == (runs, filters)
    assert (path in config.files) == (path != "docs/ci.yml")
