"""What the verifier says of a command that fails."""

from types import SimpleNamespace

import pytest

from autopilot.core.criteria import PRINTS_NOTHING, VERIFY, Criterion, Verdict, pipeline, shell
from autopilot.core.settings import Settings
from autopilot.gates.gate_context import GateContext
from autopilot.gates.verifier import Verifier, explain
from autopilot.git.repository import Repository
from autopilot.jobs.job import JobResult

MAKE_TEST = Criterion(
    id=VERIFY, type="programmatic", text="`make test` passes", argv=pipeline("make test")
)
SEARCH = Criterion(
    id="c1",
    type="programmatic",
    text="`grep -r x` finds nothing",
    argv=shell("grep -r x"),
    expect=PRINTS_NOTHING,
)
NAMED = Criterion(id="api", type="programmatic", text="The API is kept", argv=("diff", "a b", "c"))


@pytest.fixture
def context(repo):
    return GateContext("pr1", repo.git("rev-parse", "HEAD"), "job")


@pytest.fixture
def verifier(repo, tmp_path):
    def whose_one_job_ends(**result):
        results = [JobResult(**result)]

        async def run(*_):
            return SimpleNamespace(cut_short=False, result=results.pop())

        return Verifier(Repository(repo.path), Settings(), SimpleNamespace(run=run), None, tmp_path)

    return whose_one_job_ends


@pytest.mark.parametrize(
    ("criterion", "result", "wanted"),
    [
        (MAKE_TEST, {"exit_code": 1}, "`make test` failed with exit status 1"),
        (MAKE_TEST, {"ending": "setup_failed"}, "`make test` was not run, because `setup` failed"),
        (SEARCH, {"exit_code": 2}, "c1: `grep -r x` failed with exit status 2, expected 0 or 1"),
        (
            NAMED,
            {"exit_code": 1},
            "api: `diff 'a b' c` failed with exit status 1 (The API is kept)",
        ),
    ],
)
async def test_a_failure_names_its_command(verifier, context, criterion, result, wanted):
    verdicts = await verifier(**{"ending": "exited", **result}).verify([criterion], context)
    assert explain([criterion], verdicts)[0] == wanted


@pytest.mark.parametrize("ending", ["setup_failed", "timeout"])
async def test_a_failed_setup_stays_flagged_when_cached_and_stored(verifier, context, ending):
    asked = verifier(ending=ending)
    first, cached = [await asked.baseline(MAKE_TEST, context) for _ in range(2)]
    stored = Verdict.model_validate_json(cached.model_dump_json())
    assert {v.setup_failed for v in (first, cached, stored)} == {ending == "setup_failed"}
