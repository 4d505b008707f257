"""What the verifier says of a command, and what it shows a judge."""

from types import SimpleNamespace

import pytest

from autopilot.agents.schemas import Judgement
from autopilot.core.criteria import PRINTS_NOTHING, VERIFY, Criterion, Verdict, pipeline, shell
from autopilot.core.job_refs import JobRefs
from autopilot.core.settings import Settings
from autopilot.gates.gate_context import GateContext
from autopilot.gates.verifier import Verifier, explain, repository_criteria, with_results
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
    def whose_one_job_ends(judge=None, **result):
        results = [JobResult(**result)] * (2 if result["ending"] == "setup_failed" else 1)

        async def run(*_):
            return SimpleNamespace(cut_short=False, result=results.pop())

        return Verifier(
            Repository(repo.path), Settings(), SimpleNamespace(run=run), judge, tmp_path
        )

    return whose_one_job_ends


@pytest.mark.parametrize(
    ("criterion", "result", "wanted"),
    [
        (MAKE_TEST, {"exit_code": 1}, "`make test` failed with exit status 1"),
        (MAKE_TEST, {"ending": "setup_failed"}, "`make test` was not run, because `setup` failed"),
        (SEARCH, {"exit_code": 2}, "`grep -r x` failed with exit status 2, expected 0 or 1"),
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


COUNTED = MAKE_TEST.model_copy(update={"id": "c1", "text": "65 pass", "judged": True})


class ScriptedJudge:
    def __init__(self, passed):
        self.passed, self.shown = passed, []

    async def ask(self, request, _):
        self.shown += request.values["ran"]
        ruling = {"passed": self.passed, "reason": "only 64"}
        return "judge", Judgement(
            verdicts=[{"id": i, **ruling} for i in request.listed["criteria"]]
        )


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize("ruling", [True, False])
async def test_both_the_command_and_the_judge_must_pass(verifier, context, exit_code, ruling):
    judge = ScriptedJudge(ruling)
    asked = verifier(judge, ending="exited", exit_code=exit_code, output="64 pass")
    [verdict] = await asked.verify([COUNTED], context)
    assert (verdict.passed, verdict.output) == (ruling and not exit_code, "64 pass")
    shown = [(each.status, each.transcript) for each in judge.shown]
    assert shown == ([] if exit_code else [("exit status 0", "$ make test\n64 pass")])
    if not (ruling or exit_code):
        assert explain([COUNTED], [verdict])[0] == "not met: 65 pass (only 64)"


async def test_a_pass_is_remembered_with_its_output_or_as_an_empty_file(
    verifier, context, tmp_path
):
    await verifier(ending="exited", exit_code=0, output="ok").verify([MAKE_TEST], context)
    restarted = verifier(ending="timeout")
    [again] = await restarted.verify([COUNTED.without_judge()], context)
    assert (again.id, again.passed, again.exit_code, again.output) == ("c1", True, 0, "ok")
    [file] = (tmp_path / "passed").iterdir()
    file.write_text("")
    [(_, old)] = await restarted.passes([MAKE_TEST, SEARCH], context.commit)
    assert (old.passed, old.output) == (True, "")


async def test_a_pass_holds_only_against_the_base_that_it_was_earned_against(repo, tmp_path):
    one, two, head = (repo.commit({name: ""}) for name in "abc")
    like_one = repo.git("commit-tree", "-m", "squashed", f"{one}^{{tree}}")
    jobs = {}

    async def run(id, build, _):
        job = jobs.setdefault(id, build())
        result = JobResult(ending="exited", exit_code=int(job.refs.base == two))
        return SimpleNamespace(cut_short=False, job=job, result=result)

    asked = Verifier(Repository(repo.path), Settings(), SimpleNamespace(run=run), None, tmp_path)
    for base, passed in [(one, True), (like_one, True), (two, False), (one, True)]:
        context = GateContext("pr1", head, "job", refs=JobRefs(base=base))
        assert [each.passed for each in await asked.verify([NAMED], context)] == [passed]
    assert [job.refs.base for job in jobs.values()] == [one, two]


def test_a_judge_is_shown_every_command_within_a_bound(context):
    ran = [(MAKE_TEST, Verdict(id="c", passed=True, exit_code=0, output="x" * 9000 + "```end"))]
    shown = with_results(context, ran * 200).values["ran"]
    assert len(shown) == 200 and sum(len(each.transcript) for each in shown) < 50_000
    assert all(each.transcript.endswith("```end") for each in shown)


def test_a_verify_of_many_lines_is_explained_by_its_error_in_plain_text():
    [criterion] = repository_criteria(Settings(verify="set -e\nmake lint  # ci.yml:3\nmake test"))
    output = "ok\n\x1b[31mFAILED\x1b[0m test_rows\n"
    failed = Verdict(id=criterion.id, passed=False, reason="exit status 1", output=output)
    assert explain([criterion], [failed]) == (
        "`verify` failed with exit status 1: FAILED test_rows",
        "--- verify ---\nok\nFAILED test_rows\n",
    )
