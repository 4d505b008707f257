"""CI that fails through no fault of the code: the GitHub test server and a scripted agent."""

import pytest

from tests.support.fast_forward import fast_forward
from tests.support.hosted import hosted
from tests.support.project import PLAN, pr

pytestmark = pytest.mark.slow

RERUN = "POST /actions/runs/{run_id}/rerun-failed-jobs"
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def night(tmp_path):
    with fast_forward(tmp_path) as night:
        night.plan(pr("a"))
        yield night


def reruns(project):
    return len(project.github.sent(RERUN))


def test_spent_minutes_go_to_a_person_and_ci_runs_again_at_each_resume(night):
    night.ci(lambda *_: "unpaid")
    report = night.run(expect=3)
    assert "spending limit" in report and "billing settings" in report and reruns(night) == 1

    night.run(expect=3)
    assert reruns(night) == 2 and night.landed() == []

    night.github.ci.on_rerun = lambda job: night.github.ci.job(job.sha, job.name, "success")
    night.run()
    assert night.calls("repair") == [] and "repairs_total" not in night.record("a")


def test_a_lost_runner_is_tried_again_within_a_bound_which_only_a_person_lifts(hub):
    ending = ["lost"]
    hub.ci(lambda *_: ending[0])
    hub.plan(pr("a"))
    assert "lost communication" in hub.run(expect=3).stdout and reruns(hub) == 2

    hub.cli("run", PLAN, "--unattended", expect=3)  # as the daemon polls a parked run
    assert reruns(hub) == 2

    hub.begin("--wait")
    hub.until(lambda: reruns(hub) == 3)
    hub.polled(6)
    assert reruns(hub) == 3
    ending[0] = "success"
    hub.cli("approve", hub.inbox()[0]["id"])
    hub.end()
    assert reruns(hub) == 4 and hub.calls("repair") == []


def test_a_job_that_sums_up_a_lost_one_costs_no_repair(night):
    ci, endings = night.github.ci, iter(["unclaimed", "shut down", "success"])

    def attempt(sha):
        ci.job(sha, "test", ending := next(endings))
        ci.job(sha, "all green", "success" if ending == "success" else "failure")

    ci.on_head = lambda sha, _: attempt(sha)
    ci.on_rerun = lambda job: job.name == "test" and attempt(job.sha)
    night.run()
    assert night.calls("repair") == []


def test_an_agent_gets_only_the_failures_of_the_code(night):
    ci = night.github.ci

    def attempt(sha, _=None):
        broken = not night.calls("repair")
        ci.job(sha, "linux", "failure" if broken else "success", log="2 != 3")
        ci.job(sha, "its sibling", "cancelled" if broken else "success")
        ci.job(sha, "big runner", "unpaid" if broken else "success", workflow="Large")

    ci.on_head = attempt
    ci.on_rerun = lambda job: attempt(job.sha)
    night.agent("repair", "echo right > a.txt")
    night.run()
    prompt = night.prompt("repair", "a")
    assert "2 != 3" in prompt and "its sibling" not in prompt and "big runner" not in prompt


def test_a_workflow_that_was_cancelled_before_any_job_is_run_again_whole(night):
    ci = night.github.ci
    ci.on_head = lambda sha, _: ci.start(sha, state="cancelled")
    ci.on_restart = lambda run: ci.job(run.sha, "test", "success")
    night.run()
    assert [run.attempt for run in ci.runs.values()] == [2] and night.calls("repair") == []


@pytest.mark.parametrize("base_moves", [False, True])
def test_a_workflow_that_cannot_start_gets_a_new_commit_after_a_resume(night, base_moves):
    ci = night.github.ci
    ci.on_head = lambda sha, _: ci.start(sha, state="startup_failure")
    night.plan(pr("a", files=[".github/workflows/docs.yml"]))
    night.settings(protected=[])
    night.agent("implement", "mkdir -p .github/workflows; echo x > .github/workflows/docs.yml")
    assert "the workflow could not start" in night.run(expect=3)
    first = night.pull("a").head

    fixed = night.host.push("main", {WORKFLOW: "fixed"}) if base_moves else first
    night.ci()
    night.run()
    [(_, head)] = night.github.pulls.merges
    assert head != first and night.github.bare.holds(head, fixed) and night.calls("repair") == []


@pytest.mark.parametrize("edited", [WORKFLOW, ".github/workflows/called.yml"])
def test_a_pr_that_breaks_its_workflow_is_repaired(night, edited):
    ci = night.github.ci

    def start(sha, _):
        if night.calls("repair"):
            ci.job(sha, "test", "success")
        elif edited == WORKFLOW:
            ci.start(sha, state="startup_failure")
        else:
            ci.job(sha, "test", "no action")

    ci.on_head, ci.on_rerun = start, lambda job: start(job.sha, None)
    night.host.push("main", {WORKFLOW: "uses: ./.github/workflows/called.yml\n"})
    night.plan(pr("a", files=[edited]))
    night.settings(protected=[])
    night.agent("implement", f"echo broken >> {edited}")
    night.agent("repair", f"echo right > {edited}")
    night.run()
    assert f"This PR changes {edited}" in night.prompt("repair", "a")


def test_a_job_that_may_fail_an_ignored_one_and_copilots_workflow_hold_nothing_up(night):
    github, ci = night.github, night.github.ci

    def start(sha, _):
        ci.job(sha, "next python", "failure", may_fail=True)
        ci.job(sha, "test", "in_progress")
        github.later(300, lambda: ci.job(sha, "test", "success"))
        ci.job(sha, "soak [8h]", "in_progress", workflow="Nightly")
        ci.start(sha, "Label", event="pull_request_review", state="action_required")

    ci.on_head = start
    night.settings(ci={"ignore": ["nightly*"]})
    assert "a CI job failed, which its workflow allows: next python" in night.run()
    assert night.calls("repair") == [] and reruns(night) == 0


def test_on_gitea_an_ignored_check_counts_only_if_it_is_required(tmp_path):
    soak, build = "Nightly / soak [8h] (pull_request)", "Nightly / build (pull_request)"
    with hosted("gitea", tmp_path) as project:
        project.host.protect("main", checks=[build])
        project.settings(ci={"ignore": ["nightly*"]})
        project.plan(pr("a"))
        project.begin()
        head = project.opened("a").head
        project.host.post_status(head, soak, "failed")
        project.awaiting("a", f"CI ({build})")
        project.host.post_status(head, build, "passed")
        project.end()
        assert project.calls("repair") == []
