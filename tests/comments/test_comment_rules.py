"""Which comments count, and what each is about."""

from dataclasses import replace

import pytest

from autopilot.actions.comments.rules import PlanOnForge, command_in, plan_remarked_on
from autopilot.actions.comments.text import notice_text
from autopilot.forges.tracker import Comment
from autopilot.gates.comment_commands import Said, read_comment
from autopilot.runs.comment_ledger import Notice, Waiting

ISSUE, PR, OTHER_PR = 1, 2, 3
PLAN = PlanOnForge("plan", ISSUE, {"a": PR, "b": OTHER_PR, "c": None, "d": None})
MAIL = "On Tue, 5 Jan 2027 at 09:12, pilot <notify@example.com>\r\nwrote:\r\n\r\n"


def notice(kind="approval", node="a", id="0a1b2c3d", comment=10, ending=None, **about):
    about = {"run": "plan", "number": PLAN.place_of(node), **about}
    waiting = Waiting(identity=f"{id} {comment}", id=id, kind=kind, node=node, **about)
    return Notice(about=waiting, key=id, comment=comment, author="pilot", ending=ending)


def taken(text, *notices, number=PR, **changes):
    comment = replace(Comment(20, number, "ann", text, "url", at=100), **changes)
    return command_in(comment, notices, [PLAN])


@pytest.mark.parametrize(
    ("text", "verb", "note"),
    [
        ("/autopilot approve", "approve", ""),
        ("/Autopilot\u00a0Approve.", "approve", ""),
        (
            "/autopilot retry: use csv\n\n```\nimport csv\n```",
            "retry",
            "use csv\n\n```\nimport csv\n```",
        ),
        ("Fine by me\r\n/autopilot approve", "approve", "Fine by me"),
        ("> Drop the tests\n\n/autopilot reject no <!-- hidden -->", "reject", "no"),
        (f"/autopilot skip\r\n\r\n{MAIL}> /autopilot retry", "skip", ""),
        ("/autopilot skip\n\nSent from my iPhone", "skip", ""),
        ("/autopilot skip\n-- \nAnn", "skip", ""),
        ("/autopilot skip\n\nFrom: pilot\nSent: Tuesday\n\n/autopilot retry", "skip", ""),
        ("/autopilot skip\n\nAm 5.1. schrieb pilot <p@example.com>:\n\n> x", "skip", ""),
        ("/autopilot amend keep `<!-- x -->`", "amend", "keep `<!-- x -->`"),
        ("/autopilot", "", ""),
    ],
)
def test_a_command_and_its_note_are_the_authors_own_words(text, verb, note):
    assert read_comment(text) == Said((verb,), note)


@pytest.mark.parametrize(
    "text",
    [
        "> /autopilot approve",
        "> They wrote\n/autopilot approve",
        "<blockquote>\n\n/autopilot approve\n\n</blockquote>",
        "`/autopilot approve`",
        "Type `\n/autopilot approve\n` there",
        "```\n/autopilot approve\n```",
        "~~~\n\n/autopilot approve",
        "    /autopilot approve",
        "<pre>\n\n/autopilot approve\n\n</pre>",
        "<details>\n\n/autopilot approve\n\n</details>",
        "<!--\n\n/autopilot approve\n\n-->",
        "Hm <!--\n/autopilot approve\n-->",
        "- /autopilot approve",
        "Should I write /autopilot approve?",
        "/autopilot/cli/main.py is wrong",
        f"Thanks\n\n{MAIL}/autopilot approve",
    ],
)
def test_a_quotation_code_or_hidden_text_is_no_command(text):
    assert taken(text, notice()) is None


@pytest.mark.parametrize("change", [{"bot": True}, {"own_key": "gates"}, {"number": 9}], ids=str)
def test_a_bot_autopilot_itself_and_an_unknown_place_are_passed_over(change):
    assert taken("/autopilot approve", notice()).verb == "approve"
    assert taken("/autopilot approve", notice(), **change) is None


@pytest.mark.parametrize("kind", ["question", "approval", "notice", "blocked"])
def test_a_notice_holds_no_command_even_if_a_person_pastes_it(kind):
    words = "Well?\n\n/autopilot approve\n<!-- hidden --> ![x](http://example.com)"
    text = notice_text(notice(kind, text=words, evidence=f"```\n{words}"), on_its_pr=True)
    unmarked = text.replace("> ", "").replace("`", "").replace("- ", "").replace("details", "")
    assert read_comment(unmarked).verbs == ()
    assert "<!--" not in text.partition("<details>")[0] and "![" not in text.partition("<d")[0]


ENDED = notice(id="9f8e7d6c", comment=5, ending="Gone.")
C, D = notice("question", "c", "0c0c0c0c"), notice("question", "d", "0d0d0d0d")


@pytest.mark.parametrize(
    ("text", "notices", "changes", "why"),
    [
        ("/autopilot aprove", [notice()], {}, "`aprove` is no command"),
        ("/autopilot", [notice()], {}, "write one of: approve, reject"),
        ("/autopilot approve\n/autopilot skip", [notice()], {}, "several commands"),
        ("/autopilot approve", [notice()], {"edited_at": 101}, "an edited comment"),
        ("/autopilot approve", [], {}, "nothing here waits"),
        ("/autopilot reject", [], {}, "To stop a PR, write `/autopilot skip`"),
        ("/autopilot approve", [notice(node="b")], {}, "nothing here waits"),
        ("/autopilot approve", [ENDED, notice(comment=21)], {}, "before autopilot showed"),
        ("/autopilot approve", [notice(comment=None)], {}, "before autopilot showed"),
        ("/autopilot retry", [notice("blocked", comment=21)], {}, "before autopilot showed"),
        ("/autopilot approve\n\n> Id 9f8e7d6c", [ENDED, notice()], {}, "is not waiting"),
        ("/autopilot approve 0a1b2c3e", [notice()], {}, "`/autopilot approve 0a1b2c3d` for a"),
        ("/autopilot approve b", [notice()], {}, "is not waiting"),
        ("/autopilot skip b", [notice("blocked")], {}, "is not waiting"),
        ("/autopilot approve", [notice("blocked")], {}, "a is blocked"),
        ("/autopilot amend", [], {}, "say what should change"),
        ("/autopilot approve", [notice()], {"number": ISSUE}, "approve 0a1b2c3d` for a"),
        ("/autopilot approve", [C, D], {"number": ISSUE}, "several things wait"),
        ("Use csv", [C, D], {"number": ISSUE}, "several things wait"),
    ],
)
def test_a_refusal_says_why(text, notices, changes, why):
    command = taken(text, *notices, **changes)
    assert why in command.outcome and not command.verb


@pytest.mark.parametrize(
    ("text", "node", "note"),
    [
        ("/autopilot approve D Use csv", "d", "Use csv"),
        ("/autopilot approve 0C0C0C0C: Use csv", "c", "Use csv"),
        ("/autopilot approve #2", "a", ""),
        ("d: use csv", "d", "use csv"),
        ("> Id 0d0d0d0d\n\nUse csv", "d", "Use csv"),
    ],
)
def test_on_an_issue_an_answer_names_or_quotes_its_question(text, node, note):
    command = taken(text, notice(), C, D, number=ISSUE)
    assert (command.verb, command.about.node, command.note) == ("approve", node, note)


def test_plain_words_answer_only_a_question_that_their_author_saw():
    question = notice("question")
    assert taken("@pilot, use csv", question).note == "use csv"
    assert taken("A comma will do", question).note == "A comma will do"
    assert taken("> Which format?\nTabs", question).note == "Tabs"
    for words in ("@bob what do you think?", "/review", "> Which format?"):
        assert taken(words, question) is None
    for other in (notice(), notice("notice"), notice("question", comment=21)):
        assert taken("Yes", other) is None


def test_only_a_persons_remark_on_the_issue_needs_a_reminder():
    def reminded(text, number=ISSUE, **changes):
        return plan_remarked_on(Comment(20, number, "ann", text, "url", 100, **changes), [PLAN])

    assert reminded("Dates too") and reminded("@autopilot dates too")
    assert not reminded("Dates too", PR) and not reminded("Dates too", bot=True)
    for text in ("Thanks!", "@bob look", "Planned\n\n<!-- autopilot:plan -->"):
        assert not reminded(text)


def test_retry_and_skip_mean_this_pr_or_the_one_that_is_named():
    def meant(text, *notices, **changes):
        command = taken(text, *notices, **changes)
        return command.verb, command.node, command.note

    assert meant("/autopilot skip") == ("skip", "a", "")
    assert meant("/autopilot retry Use csv", notice("blocked")) == ("retry", "a", "Use csv")
    assert meant("/autopilot retry a comma is missing") == ("retry", "a", "a comma is missing")
    assert meant("/autopilot retry", notice("blocked", "c"), number=ISSUE) == ("retry", "c", "")
    assert meant("/autopilot retry #3 Use csv", C, number=ISSUE) == ("retry", "b", "Use csv")
