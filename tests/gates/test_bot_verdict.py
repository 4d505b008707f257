import pytest

from autopilot.core.settings import Settings
from autopilot.gates.bot_verdict import gate_answer
from autopilot.gates.reviewers import reviewers_for
from tests.gates.test_feedback import ASKED, BOT, HEAD, OLD, TWIN, bot_said, said
from tests.gates.test_reviewers import pr
from tests.support import bot_texts as bots

EDITED = {"at": 0, "edited_at": ASKED + 1}
REVIEW = {"channel": "review", "commit": HEAD}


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
        ([bot_said("Didn't find any", **EDITED)], "answered"),
        ([bot_said("Didn't find any", at=0, edited_at=ASKED - 1)], None),
        ([bot_said(f"Didn't find any. Reviewed commit: {OLD}", **EDITED)], None),
        ([bot_said("Over quota", **EDITED)], "rate_limited"),
        ([bot_said("Currently processing", **REVIEW)], None),
        ([bot_said("Review skipped", **REVIEW)], "skipped"),
        ([bot_said("Something went wrong on our side", **REVIEW)], None),
        ([bot_said("I could not find a fault", **REVIEW)], "answered"),
        ([bot_said("## Review\nIt retries what failed", **REVIEW)], "answered"),
        ([bot_said("- **Minor:** see the walkthrough")], None),
        ([bot_said("", **REVIEW)], None),
        ([bot_said("", **REVIEW, verdict="approved")], "answered"),
        ([bot_said("Thanks", "inline", commit=HEAD, reply=True)], None),
        ([bot_said("nit: it goes over quota", **REVIEW)], "answered"),
        ([bot_said("nit: name it")], "answered"),
        ([bot_said("nit: name it", **EDITED)], None),
    ],
)
def test_a_gate_has_answered_only_about_this_patch(feedback, wanted):
    assert gate_answer(feedback, BOT, [HEAD, TWIN], ASKED) == wanted


@pytest.mark.parametrize(
    ("name", "text", "how", "wanted"),
    [
        ("coderabbit", bots.rabbit_clean(HEAD), EDITED, "answered"),
        ("coderabbit", bots.rabbit_clean(OLD), EDITED, None),
        ("coderabbit", bots.rabbit_range(HEAD) + bots.rabbit_clean(OLD), EDITED, None),
        ("coderabbit", bots.RABBIT_BUSY + bots.rabbit_clean(HEAD), EDITED, None),
        ("coderabbit", bots.rabbit_limited(HEAD) + bots.rabbit_clean(OLD), EDITED, "rate_limited"),
        ("coderabbit", bots.RABBIT_ACTION, {}, None),
        ("coderabbit", bots.RABBIT_WALKTHROUGH, {}, None),
        ("coderabbit", "> ## Review skipped\n> It has too many files.", {}, "skipped"),
        ("coderabbit", "> ## Review skipped\n> Auto reviews are disabled here.", {}, None),
        ("codex-bot", bots.codex_table("✅ **Completed**", HEAD), EDITED, "answered"),
        ("codex-bot", bots.codex_table("✅ **Completed**", OLD, opened_at=HEAD), EDITED, None),
        ("codex-bot", bots.codex_table("🔄 **Running**", HEAD, opened_at=HEAD), {}, None),
        ("greptile", bots.greptile_summary(HEAD, "It adds a usage limit."), EDITED, "answered"),
        ("greptile", "Your free trial has ended, so add a card.", REVIEW, "skipped"),
        ("greptile", "`ann` is at the 50-credit limit of this plan.", REVIEW, "rate_limited"),
        ("coderabbit", "Currently processing", REVIEW, None),
        ("coderabbit", "Rate limit exceeded", {}, "rate_limited"),
        ("gemini-bot", "## Summary\nSaving used to give no feedback.", {}, None),
        ("greptile", bots.greptile_summary(OLD), EDITED, None),
        ("bugbot", bots.BUGBOT_WRAPPER, REVIEW, "answered"),
        ("bugbot", f"No new issues. This is for commit {OLD}.", REVIEW, None),
        ("gemini-bot", bots.GEMINI_SUNSET, {}, "skipped"),
        ("copilot-bot", "## Overview\nIt adds a file.", REVIEW, "answered"),
        ("copilot-bot", "Copilot wasn’t able to review these.", REVIEW, "skipped"),
        ("copilot-bot", "They have reached their quota limit.", REVIEW | {"at": 0}, "rate_limited"),
    ],
)
def test_the_signals_of_the_bots_that_ship(name, text, how, wanted):
    bot = reviewers_for(pr([name]), Settings(), hosted=True).bots[name]
    assert gate_answer([bot_said(text, author=bot.login, **how)], bot, [HEAD], ASKED) == wanted
