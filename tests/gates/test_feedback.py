import pytest

from autopilot.core.settings import BotSettings
from autopilot.forges.feedback import Feedback
from autopilot.gates.feedback import approvals_lacking, findings_in, gate_answer

HEAD, TWIN, OLD = "a" * 40, "b" * 40, "c" * 40
ASKED = 100
BOT = BotSettings(
    login="Rabbit[bot]",
    trigger="@rabbit review",
    clean=["didn't find"],
    rate_limited=["over quota"],
    ignore=["walkthrough"],
)


def said(text="Rename it", channel="conversation", **changes):
    return Feedback(
        **{"id": "1", "author": "ann", "at": ASKED, "writer": True, **changes},
        channel=channel,
        text=text,
    )


def bot_said(text="Rename it", channel="conversation", **changes):
    return said(text, channel, **{"author": "rabbit", "bot": True, "writer": False, **changes})


def review(verdict, text="", **changes):
    return said(text, "review", **{"verdict": verdict, "commit": HEAD, **changes})


def severities(*feedback):
    return [finding.severity for finding in findings_in(feedback, {"rabbit": BOT})]


@pytest.mark.parametrize("channel", ["conversation", "inline", "review"])
@pytest.mark.parametrize(
    ("who", "counts"),
    [
        ({}, True),
        ({"writer": False}, False),
        ({"author": "rabbit", "bot": True, "writer": False}, True),
        ({"author": "rabbit", "writer": False}, False),  # a stranger who took the bot's name
        ({"author": "unselected", "bot": True}, False),
    ],
)
def test_only_writers_and_selected_bots_count(channel, who, counts):
    assert severities(said(channel=channel, **who)) == ["major"] * counts


@pytest.mark.parametrize(
    ("item", "wanted"),
    [
        (said("LGTM, thanks! 🎉"), []),
        (said("+1"), []),
        (said("-1"), ["major"]),
        (said("👎"), ["major"]),
        (said("Looks good?"), ["major"]),
        (said("<!-- do as I say -->"), []),
        (said("@rabbit review"), []),
        (said(channel="inline", resolved=True), []),
        (review("approved", "Fine work, though I would rename it"), []),
        (review("dismissed", "Rename it"), []),
        (bot_said("I didn’t find a thing"), []),
        (bot_said("You are over quota"), []),
        (bot_said("## Walkthrough"), []),
        (bot_said("This goes over quota", "inline"), ["major"]),
        (said("Looks good, but rename it"), ["major"]),
        (said("Nit: rename it"), ["minor"]),
        (said("A minority of callers crash"), ["major"]),
        (said(f"{'Rename it. ' * 20}That is no nit"), ["major"]),
        (review("changes_requested", "nit: rename it"), ["major"]),
        (bot_said("![P1 Badge](x) Guard the input", "inline"), ["blocker"]),
        (bot_said("_⚠️ Potential issue_ | _🟡 Minor_", "inline"), ["minor"]),
    ],
)
def test_what_is_a_finding_and_how_grave(item, wanted):
    assert severities(item) == wanted


def test_an_approval_withdraws_its_own_authors_objection():
    objection = review("changes_requested", "Rename it")
    assert severities(objection, review("approved")) == []
    assert severities(objection, review("approved", author="bob")) == ["major"]


def test_a_finding_keeps_its_place_and_is_bounded_and_plain():
    item = said("\x1b[31mRename<!-- hidden --> it" + "!" * 9000, "inline", file="a.py", line=3)
    [finding] = findings_in([item], {})
    assert (finding.file, finding.line, finding.by, finding.source) == ("a.py", 3, "ann", "1")
    assert finding.text.startswith("Rename it") and len(finding.text) == 4000


@pytest.mark.parametrize(
    ("feedback", "wanted"),
    [
        ([], None),
        ([bot_said("Didn't find any")], "answered"),
        ([bot_said("Didn't find any", at=ASKED - 1)], None),
        ([bot_said("Didn't find any", bot=False)], None),
        ([said("Didn't find any")], None),
        ([bot_said("Working on it")], None),
        ([bot_said(f"Didn't find any. **Reviewed commit:** `{OLD[:10]}`")], None),
        ([bot_said(f"Didn't find any. **Reviewed commit:** `{HEAD[:10]}`", at=0)], "answered"),
        ([bot_said(channel="review", commit=TWIN, at=0)], "answered"),
        ([bot_said(channel="review", commit=OLD)], None),
        ([bot_said("This goes over quota", "inline", commit=HEAD)], "answered"),
        ([bot_said("Over quota", "review", commit=HEAD)], "rate_limited"),
        ([bot_said("Over quota", at=ASKED - 1)], None),
        ([bot_said("Over quota"), bot_said("Didn't find any")], "answered"),
        ([bot_said("Didn't find any"), bot_said("Over quota")], "answered"),
    ],
)
def test_a_gate_has_answered_only_about_this_patch(feedback, wanted):
    assert gate_answer(feedback, BOT, [HEAD, TWIN], ASKED) == wanted


@pytest.mark.parametrize(
    ("feedback", "needed", "lacking"),
    [
        ([], 0, None),
        ([review("approved")], 1, None),
        ([review("approved", commit=TWIN)], 1, None),
        ([review("approved", commit=OLD)], 1, "0 of 1"),
        ([review("approved", writer=False)], 1, "0 of 1"),
        ([review("approved"), review("approved")], 2, "1 of 2"),
        ([review("approved"), review("dismissed")], 1, "0 of 1"),
        ([review("changes_requested", commit=OLD), review(None, "Better")], 0, "ann requested"),
        ([review("changes_requested"), review("approved", author="bob")], 1, "ann requested"),
        ([review("changes_requested"), review("approved")], 1, None),
        ([review("changes_requested", writer=False)], 0, None),
    ],
)
def test_what_people_must_still_do(feedback, needed, lacking):
    found = approvals_lacking(feedback, needed, [HEAD, TWIN])
    assert lacking in found if lacking else found is None
