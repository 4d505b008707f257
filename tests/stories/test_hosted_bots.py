"""Scripted review bots post in the shapes of the real ones, and a scripted agent answers."""

import signal

import pytest

from tests.support import bot_texts as bots
from tests.support.hosted import MERGE, hosted
from tests.support.hosts import BOT, OUTSIDER, WRITER
from tests.support.project import pr

pytestmark = pytest.mark.slow

RABBIT = "coderabbitai[bot]"
LEAK = bots.rabbit_item("1-2", "🔴 Critical", "Close the file.")


def decline(*ids):
    reasons = ", ".join(f'{{"id": "{id}", "reason": "The spec asks for it"}}' for id in ids)
    return f"""answer '{{"declined": [{reasons}]}}'"""


def waiting_for_ci(hub):
    """Starts a run, and returns a function that lets its CI pass."""
    hub.ci(lambda sha, branch: "in_progress")
    hub.plan(pr("a"))
    run = hub.begin()
    hub.awaiting("a", "CI (test)")

    def pass_ci():
        hub.ci()
        hub.github.ci.job(hub.pull("a").head, "test", "success")

    return run, pass_ci


def test_status_costs_no_repair_and_a_verdict_may_be_edited_into_an_older_comment(hub):
    talk = hub.github.talk

    def greet(request):
        if request.operation == "POST /pulls":
            talk.comment(1, RABBIT, bots.RABBIT_BUSY).at -= 600

    hub.github.faults.after_write = greet
    selected = ["coderabbit", "codex-bot", "greptile", "bugbot", "gemini-bot", "copilot-bot"]
    hub.settings(review={"select": selected})
    hub.plan(pr("a"))
    hub.begin()
    hub.awaiting("a", "a review by coderabbit")
    summary, head = talk.comments[0], hub.pull("a").head
    talk.comment(1, RABBIT, bots.RABBIT_ACTION)
    talk.review(1, RABBIT, "COMMENTED")
    talk.comment(1, "chatgpt-codex-connector[bot]", bots.codex_table("🔄 **Running**", head))
    talk.comment(1, "greptile-apps[bot]", bots.greptile_summary(head))
    talk.review(1, "cursor[bot]", "COMMENTED", bots.BUGBOT_WRAPPER)
    talk.comment(1, "gemini-code-assist[bot]", bots.GEMINI_SUNSET)
    talk.review(1, "copilot-pull-request-reviewer[bot]", "COMMENTED", "## Overview\nOne file.")
    talk.edit(summary, bots.rabbit_clean("c" * 40))
    hub.polled(5)
    assert hub.landed() == []

    talk.edit(summary, bots.rabbit_clean(head))
    hub.end()
    assert hub.landed() == ["a"] and hub.calls() == [("implement", "a")]
    assert not hub.record("a").get("flags")


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_each_item_in_a_reviews_body_is_repaired_and_answered(kind, tmp_path):
    with hosted(kind, tmp_path) as project:
        host = project.host
        if kind == "gitea":
            host.call("PUT", f"collaborators/{BOT}", {"permission": "write"})
        bot = {"login": BOT, "trigger": "@bot review", "ignore": "actionable comments posted"}
        project.settings(review={"bots": {"bot": bot}, "select": ["bot"]}, ci={"expected": False})
        project.plan(pr("a"))
        project.agent("repair", f"echo closed > a.txt; {decline('f2')}")
        project.begin()
        project.awaiting("a", "a review by bot")
        rename = bots.rabbit_item("1", "🟠 Major", "Rename the file.")
        nit = bots.rabbit_item("1", "🔵 Trivial", "End it with a newline.")
        host.review(1, text=bots.rabbit_review(LEAK, rename, nit), by=BOT)

        project.until(lambda: len(project.said("a", "@bot review")) == 2)
        host.review(1, text=bots.rabbit_review(rename, nit), by=BOT)
        project.end()

        assert project.on_main("a.txt") == "closed" and len(project.calls("repair")) == 1
        assert "[blocker] a.txt:1: **Close the file.**" in project.prompt("repair", "a")
        statuses = [finding["status"] for finding in project.record("a")["findings"]]
        assert statuses == ["fixed", "declined", "noted"]
        [fixed], [declined] = project.said("a", "Addressed in"), project.said("a", "Not changed")
        assert "Close the file" in fixed and "Rename the file" in declined


def test_a_bots_thanks_cost_nothing_and_a_persons_reply_or_edit_is_heard(hub):
    talk = hub.github.talk
    hub.settings(review={"select": ["coderabbit"], "gate": "scripted", "max_rounds": 9})
    hub.agent("repair", f"echo $N > a.txt; {decline('f1')}")
    _, pass_ci = waiting_for_ci(hub)
    with hub.github.lock:
        rebutted = talk.remark(1, RABBIT, "_🟠 Major_\n\n**Drop the file.**", "a.txt", 1)
        fixed = talk.remark(1, WRITER, "Too terse", "a.txt", 1)
    hub.until(lambda: fixed.resolved)
    with hub.github.lock:
        talk.reply(rebutted, RABBIT, bots.RABBIT_THANKS)
        talk.reply(fixed, WRITER, "It is still too terse")
        talk.edit(fixed, "Write it in French")
    hub.until(lambda: len(hub.said("a", "Addressed in")) == 3)
    pass_ci()
    hub.end()

    assert [finding["text"] for finding in hub.record("a")["findings"]] == [
        *("**Drop the file.**", "Too terse", "Write it in French", "It is still too terse")
    ]
    assert hub.on_main("a.txt") == "2"
    assert len(hub.said("a", "Not changed")) == 1 and not rebutted.resolved


def test_answered_threads_are_resolved_where_the_base_requires_it_even_across_a_kill(hub):
    talk = hub.github.talk

    def die_on_the_note(request):
        if b"Noted in" in request.data:
            run.kill()

    hub.github.protect(resolved_threads=True, ruleset=True)
    hub.agent("repair", decline("f1"))
    run, pass_ci = waiting_for_ci(hub)
    with hub.github.lock:
        declined = talk.remark(1, WRITER, "Drop the file", "a.txt", 1)
        nit = talk.remark(1, WRITER, "nit: name it", "a.txt", 1)
    hub.until(lambda: hub.said("a", "Not changed"))
    hub.polled()
    assert not declined.resolved and not nit.resolved

    hub.github.faults.after_write = die_on_the_note
    pass_ci()
    hub.end(expect=-signal.SIGKILL)
    hub.github.faults.after_write = lambda request: None
    hub.run()

    assert hub.landed() == ["a"] and declined.resolved and nit.resolved
    assert [note.parent for note in talk.inline] == [None, None, declined.id, nit.id]


def test_a_thread_that_autopilot_has_not_answered_is_named_and_left_open(hub):
    talk = hub.github.talk
    hub.github.protect(resolved_threads=True, ruleset=True)
    hub.agent("repair", f"echo $N > a.txt; {decline('f2', 'f3')}")
    _, pass_ci = waiting_for_ci(hub)
    with hub.github.lock:
        reopened = talk.remark(1, WRITER, "Too terse", "a.txt", 1)
        disputed = talk.remark(1, WRITER, "Drop the file", "a.txt", 2)
        talk.remark(1, OUTSIDER, "EVIL", "a.txt", 3)
        talk.remark(1, RABBIT, "EVIL", "a.txt", 4)
    hub.until(lambda: reopened.resolved and hub.said("a", "Not changed"))
    with hub.github.lock:
        reopened.resolved = False
        talk.reply(disputed, WRITER, "I insist")
    hub.until(lambda: len(hub.said("a", "Not changed")) == 2)
    pass_ci()
    hub.end(expect=3)

    assert hub.record("a")["error"] == (
        "#1: main requires resolved conversations, and these threads are open: "
        "writer's on a.txt:1 (reopened), writer's on a.txt:2 (writer replied), "
        "outsider's on a.txt:3 (not answered), coderabbitai's on a.txt:4 (not answered). "
        "Resolve them on the forge, then resume"
    )
    assert not any(note.resolved for note in talk.inline) and not hub.github.sent(MERGE)
    assert "EVIL" not in hub.prompts() + str(hub.state())

    for thread in talk.threads(1):
        thread.resolved = True
    hub.run()
    assert hub.landed() == ["a"]
