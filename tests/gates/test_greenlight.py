"""One round of review. The reviewers and the judge are scripted, and run in this process."""

import pytest

from autopilot.agents.schemas import Judgement
from autopilot.core.criteria import Criterion
from autopilot.core.findings import Finding
from autopilot.core.settings import Settings
from autopilot.core.stops import Halt
from autopilot.gates.gate_context import GateContext
from autopilot.gates.greenlight import review_round
from autopilot.gates.verifier import Verifier

CONTEXT = GateContext("a", "head", "run/a/001")
LEAK = {"severity": "blocker", "text": "The file is never closed"}


class ScriptedInvoker:
    def __init__(self, *rulings, silent=None):
        self.rulings, self.silent, self.asked = rulings, silent, []

    async def ask(self, request, form):
        self.asked.append(request)
        if form is Judgement:
            ids = request.listed["criteria"]
            return "judge", form(
                verdicts=[{"id": i, "passed": p} for i in ids for p in self.rulings]
            )
        if request.values["brief"] == self.silent:
            raise Halt("retry", "no answer")
        return "reviewer", form(findings=[LEAK] if self.rulings else [])

    @property
    def roles(self):
        return [request.role for request in self.asked]


@pytest.fixture
def verifier(tmp_path):
    return lambda invoker: Verifier(None, Settings(), None, invoker, tmp_path)


@pytest.fixture
def review(verifier):
    async def one_round(invoker, size, *history):
        result = await review_round(
            invoker, verifier(invoker), CONTEXT, size=size, agents=(), history=history
        )
        return result.findings

    return one_round


@pytest.mark.parametrize("size", "SM")
async def test_below_l_one_reviewer_is_believed_without_a_skeptic(review, size):
    invoker = ScriptedInvoker(False)
    [finding] = await review(invoker, size)
    assert (finding.status, invoker.roles) == ("open", ["review"])


async def test_a_reviewer_starts_a_new_conversation_and_keeps_no_edits(review):
    await review(invoker := ScriptedInvoker(), "L")
    assert [(each.resume, each.keep) for each in invoker.asked] == [(None, None)] * 3


@pytest.mark.parametrize("brief", ["correctness", "security", "tests"])
async def test_two_approvals_do_not_make_up_for_a_silent_third_reviewer(review, brief):
    with pytest.raises(Halt):
        await review(ScriptedInvoker(silent=brief), "L")


@pytest.mark.parametrize("earlier", [None, "refuted", "noted"])
@pytest.mark.parametrize(("real", "status"), [(True, "open"), (False, "refuted")])
async def test_the_skeptic_decides_each_finding_not_yet_confirmed(review, earlier, real, status):
    history = [Finding(id="f1", status=earlier, **LEAK)] if earlier else []
    [finding] = await review(ScriptedInvoker(real), "L", *history)
    assert finding.status == status


async def test_the_skeptic_cannot_drop_a_finding_that_it_has_confirmed(review):
    [finding] = await review(
        ScriptedInvoker(False), "L", Finding(id="f1", status="addressed", **LEAK)
    )
    assert finding.status == "open"


@pytest.mark.parametrize(("fair", "status"), [(True, "declined"), (False, "open")])
async def test_a_judge_settles_a_finding_that_is_declined_and_raised_again(review, fair, status):
    [finding] = await review(
        ScriptedInvoker(fair), "M", Finding(id="f1", status="declined", **LEAK)
    )
    assert (finding.status, finding.upheld) == (status, not fair)


async def test_each_claim_needs_a_verdict_of_its_own(verifier):
    claims = [Criterion(id=id, type="model_judge", text=id) for id in ("c1", "c2")]
    verdicts = await verifier(ScriptedInvoker(True)).verify(claims, CONTEXT)
    assert [verdict.id for verdict in verdicts] == ["c1", "c2"]
    with pytest.raises(Halt, match="no verdict on c1, c2"):
        await verifier(ScriptedInvoker()).verify(claims, CONTEXT)


async def test_a_judge_that_says_both_has_not_passed_it(verifier):
    claims = [Criterion(id="c1", type="model_judge", text="It rhymes")]
    for rulings in ((True, False), (False, True)):
        [verdict] = await verifier(ScriptedInvoker(*rulings)).judge(claims, CONTEXT)
        assert not verdict.passed


async def test_a_restart_adopts_a_judges_job_only_for_the_same_claims(verifier):
    invoker = ScriptedInvoker(True)
    for text in ("It rhymes", "It rhymes", "It scans"):
        await verifier(invoker).judge([Criterion(id="c1", type="model_judge", text=text)], CONTEXT)
    first, same, reworded = (request.job_id for request in invoker.asked)
    assert first == same != reworded
