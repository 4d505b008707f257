"""Checks and rules, against the GitHub test server."""

import pytest

from autopilot.core.stops import Halt
from autopilot.forges.forge import MergeDone, NotMerged, Rules
from autopilot.forges.github.checks import result_of
from autopilot.forges.github.ci import LOG_LIMIT
from tests.support.github.ci import ACTIONS
from tests.support.github.rig import merging, rigged


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        rig.ci, rig.head = rig.github.ci, rig.github.tips["main"]
        yield rig


async def seen(rig):
    return sorted((check.name, check.result) for check in await rig.forge.checks(rig.head))


@pytest.mark.parametrize(
    "conclusion", ["failure", "cancelled", "timed_out", "stale", "action_required", "novel", None]
)
def test_only_known_good_conclusions_pass(conclusion):
    assert result_of({"status": "completed", "conclusion": conclusion}) == "failed"


async def test_a_failure_on_a_page_that_appears_later_is_seen(rig):
    rig.github.validate = False  # hundreds of check runs are slow to validate
    rig.ci.check(rig.head, "oldest", "failure")
    rig.ci.status(rig.head, "oldest status", "error")
    for number in range(99):
        rig.ci.check(rig.head, f"check {number}", "success")
        rig.ci.status(rig.head, f"status {number}", "success")
    assert len(await seen(rig)) == 200
    rig.ci.check(rig.head, "newest", "neutral")
    rig.ci.status(rig.head, "newest status", "success")
    failed = [name for name, result in await seen(rig) if result != "passed"]
    assert failed == ["oldest", "oldest status"]


async def test_namesakes_in_other_workflows_apps_and_statuses_all_count(rig):
    rig.ci.job(rig.head, "test", "failure", workflow="Linux")
    rig.ci.job(rig.head, "test", "success", workflow="macOS")
    rig.ci.check(rig.head, "test", "in_progress")
    rig.ci.status(rig.head, "test", "failure")
    rig.ci.status(rig.head, "test", "success")
    assert [result for _, result in await seen(rig)] == ["failed", "passed", "passed", "pending"]


async def test_a_newer_run_of_a_workflow_replaces_the_older_unless_it_did_nothing(rig):
    rig.ci.job(rig.head, "test (${{ matrix.os }})", "cancelled")
    rig.ci.start(rig.head)
    assert await seen(rig) == [("CI (workflow)", "pending")]
    rig.ci.job(rig.head, "test", "failure")
    rig.ci.start(rig.head)
    rig.ci.job(rig.head, "test", "skipped")
    assert await seen(rig) == [("test", "failed")]


@pytest.mark.parametrize(
    ("state", "result"),
    [("in_progress", "pending"), ("action_required", "pending"), ("startup_failure", "failed")],
)
async def test_a_workflow_counts_even_when_its_jobs_do_not_show_it(rig, state, result):
    rig.ci.job(rig.head, "lint", "success", workflow="Lint")
    rig.ci.start(rig.head, "Tests", state=state)
    assert await seen(rig) == [("Tests (workflow)", result), ("lint", "passed")]


async def test_checks_that_come_late_are_absent_until_then(rig):
    rig.ci.on_head = lambda sha, _: rig.github.later(60, lambda: rig.ci.job(sha, "test", "success"))
    rig.head = rig.pull().head
    assert await seen(rig) == []
    rig.now += 60
    assert await seen(rig) == [("test", "passed")]


async def test_failed_jobs_run_again_once_when_their_workflow_has_ended(rig):
    rig.ci.job(rig.head, "a", "failure")
    rig.ci.job(rig.head, "b", "in_progress")
    assert await seen(rig) == [("a", "pending"), ("b", "pending")]
    rig.ci.job(rig.head, "b", "failure")
    first = await rig.forge.checks(rig.head)
    assert [await rig.forge.rerun(check) for check in first] == [True, True]
    assert await seen(rig) == [("a", "pending"), ("b", "pending")]

    rig.ci.job(rig.head, "a", "success")
    rig.ci.job(rig.head, "b", "failure")
    [again] = [check for check in await rig.forge.checks(rig.head) if check.result == "failed"]
    assert again.id not in {check.id for check in first}
    assert not await rig.forge.rerun(again)
    assert len(rig.github.sent("POST /actions/runs/{run_id}/rerun-failed-jobs")) == 1


PRINTED = "The runner has received a shutdown signal.\nThe spending limit is reached"


@pytest.mark.parametrize(
    ("token", "faults"),
    [
        ({}, {"unpaid": "billing", "unclaimed": "runner", "killed": "runner", "too slow": None}),
        # It gets no annotations, and has only the steps to go by.
        (
            {"checks": None},
            {"unpaid": "start", "unclaimed": "cancelled", "killed": None, "too slow": "cancelled"},
        ),
    ],
)
async def test_whose_fault_a_failure_is_comes_from_github_and_not_from_the_test(rig, token, faults):
    faults = faults | {"lost": "runner", "shut down": "runner", "no action": "start"}
    faults |= {"cancelled": "cancelled", "failure": None, "timed_out": None}
    for state in faults:
        rig.ci.job(rig.head, state, state, log=PRINTED if state == "failure" else "")
    rig.ci.job(rig.head, "forged", "failure", log=PRINTED.replace("The", "::error::The"))

    checks = await rig.connect_with(**token).checks(rig.head)

    assert {check.result for check in checks} == {"failed"}
    found = {check.name: check.service_fault and check.service_fault.kind for check in checks}
    assert found == faults | {"forged": None}


@pytest.mark.parametrize("status", [403, 404])
async def test_a_failure_stands_if_its_annotations_are_refused(rig, status):
    rig.github.ci.job(rig.head, "unit", "failure")
    rig.github.faults.inject("GET /check-runs/{check_run_id}/annotations", status, times=9)
    [check] = await rig.forge.checks(rig.head)
    assert (check.result, check.service_fault) == ("failed", None)


async def test_another_apps_check_that_is_cancelled_or_wants_a_person_is_not_the_codes_fault(rig):
    rig.ci.check(rig.head, "build", "cancelled")
    rig.ci.check(rig.head, "licence", "action_required")
    build, licence = await rig.forge.checks(rig.head)
    assert (build.result, build.service_fault.kind) == ("failed", "cancelled")
    assert (licence.result, licence.held) == ("pending", True)


@pytest.mark.parametrize("token", [{}, {"checks": None}])
async def test_only_its_workflows_success_shows_that_a_job_may_fail(rig, token):
    async def trial():
        [check] = [check for check in await forge.checks(rig.head) if check.name == "trial"]
        return check.result, check.optional

    forge = rig.connect_with(**token)
    rig.ci.job(rig.head, "trial", "failure", may_fail=True)
    job = rig.ci.job(rig.head, "test", "in_progress")
    assert await trial() == ("pending", False)
    rig.ci.runs[job.suite].forced = "waiting"
    assert await trial() == ("pending", False)
    rig.ci.runs[job.suite].forced, job.state = None, "success"
    assert await trial() == ("failed", True)
    job.state = "failure"
    assert await trial() == ("failed", False)


async def test_a_run_that_a_review_left_unapproved_is_optional_and_hides_no_earlier_one(rig):
    rig.ci.start(rig.head, "Policy", event="pull_request_review")
    rig.ci.job(rig.head, "policy", "failure", workflow="Policy")
    rig.ci.start(rig.head, "Policy", event="pull_request_review", state="action_required")
    rig.ci.start(rig.head, "Label", event="pull_request_review_comment", state="action_required")
    rig.ci.start(rig.head, "Tests", state="action_required")
    found = {check.name: check.optional for check in await rig.forge.checks(rig.head)}
    assert found == {"policy": False, "Label (workflow)": True, "Tests (workflow)": False}


async def test_with_a_token_that_cannot_read_check_runs_such_a_run_is_no_ci_and_no_obstacle(rig):
    pull, forge = rig.pull(), rig.connect_with(checks=None)
    rig.ci.start(pull.head, "Label", event="pull_request_review", state="action_required")
    assert "check runs" in [check.name for check in await forge.checks(pull.head)]
    rig.ci.job(pull.head, "test", "success")
    assert isinstance(await forge.merge(merging(pull)), MergeDone)


async def test_without_actions_write_a_failure_stands(rig):
    rig.ci.job(rig.head, "test", "failure")
    forge = rig.connect_with(actions="read")
    assert not await forge.rerun(*await forge.checks(rig.head))


async def test_the_log_gives_the_job_the_step_and_the_end_of_the_output(rig):
    log = "collecting\n" * 200_000 + "\x1b[31mFAILED test_cache.py\x1b[0m"
    job = rig.ci.job(rig.head, "unit", "failure", step="Run pytest", log=log)
    [check] = await rig.forge.checks(rig.head)
    text = await rig.forge.failure_log(check)
    assert text.startswith("Job: unit\n") and "Step: Run pytest" in text
    assert text.endswith("FAILED test_cache.py\n##[error]Process completed with exit code 1.")
    assert len(text) <= LOG_LIMIT

    job.log = None
    assert "no log" in await rig.forge.failure_log(check)


async def test_another_apps_failure_gives_its_summary_and_is_not_run_again(rig):
    rig.ci.check(rig.head, "coverage", "failure", summary="Down by 3%")
    [check] = await rig.forge.checks(rig.head)
    assert "Down by 3%" in await rig.forge.failure_log(check)
    assert not await rig.forge.rerun(check)


async def test_a_token_that_cannot_read_check_runs_never_sees_no_checks(rig):
    forge = rig.connect_with(checks=None)
    await forge.set_status(rig.head, "autopilot/greenlight", "passed", "Clean 🎉 " * 30)
    assert await seen(rig) == [("autopilot/greenlight", "passed"), ("check runs", "pending")]
    rig.ci.job(rig.head, "test", "failure")
    assert await seen(rig) == [("autopilot/greenlight", "passed"), ("test", "failed")]
    assert await forge.rerun((await forge.checks(rig.head))[0])

    with pytest.raises(Halt, match="neither check runs nor Actions") as raised:
        await rig.connect_with(checks=None, actions=None).checks(rig.head)
    assert raised.value.stop.kind == "person"


async def test_a_failed_check_that_the_token_cannot_read_stops_the_merge(rig):
    pull = rig.pull()
    rig.ci.job(pull.head, "test", "success")
    rig.ci.check(pull.head, "security", "failure")
    assert isinstance(await rig.connect_with(checks=None).merge(merging(pull)), NotMerged)


@pytest.mark.parametrize("ruleset", [False, True])
async def test_a_namesake_does_not_satisfy_a_check_that_is_pinned_to_an_app(rig, ruleset):
    rig.github.protect(checks={"test": ACTIONS}, ruleset=ruleset)
    rig.ci.check(rig.head, "test", "success", app=666)
    rig.ci.status(rig.head, "test", "success", creator="writer")
    assert (await rig.forge.rules("main")).required_checks == {"test"}
    assert "test" not in dict(await seen(rig))
    rig.ci.job(rig.head, "test", "success")
    assert dict(await seen(rig))["test"] == "passed"


async def test_rules_are_the_union_of_protection_and_rulesets(rig):
    rig.github.access.roles[rig.github.login] = "admin"
    assert await rig.forge.rules("main") == Rules()
    rig.github.protect(checks=["unit"], strict=True, approvals=1)
    rig.github.protect(checks=["lint"], approvals=2, ruleset=True)
    rig.github.protect(merge_queue=True, ruleset=True)
    assert await rig.forge.rules("main") == Rules(frozenset({"unit", "lint"}), True, 2, True)


async def test_classic_protection_is_read_without_being_an_administrator(rig):
    rig.github.push("release/1", {"a": "a"})
    rig.github.protect("release/1", checks=["unit"], approvals=2, merge_queue=True)
    assert await rig.forge.rules("release/1") == Rules(frozenset({"unit"}), False, 2, True)


async def test_strictness_that_cannot_be_read_is_learned_from_the_first_merge(rig):
    pull = rig.pull()
    rig.github.protect(checks=["test"], strict=True)
    rig.ci.job(pull.head, "test", "success")
    rig.github.push("main", {"other": "work"})
    assert isinstance(await rig.forge.merge(merging(pull)), NotMerged)
    assert (await rig.forge.rules("main")).strict


async def test_the_free_plan_has_no_rules_and_is_not_asked_at_every_poll(rig):
    rig.github.free_plan = True
    assert [await rig.forge.rules("main") for _ in range(3)] == [Rules()] * 3
    assert len(rig.github.sent("GET /rules/branches/{branch}")) == 1
