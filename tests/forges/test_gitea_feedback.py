"""Edits and replies on a real Gitea."""

import time

import pytest

from tests.forges.contract import Fixtures
from tests.support.hosts import BOT, WRITER, make_host
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def host(tmp_path):
    with make_host("gitea", tmp_path) as host:
        yield host


class TestFeedback(Fixtures):
    async def test_an_edit_has_its_own_time_and_a_reply_is_told_by_its_line(
        self, host, forge, work
    ):
        number = (await work.open({"a.py": "one\ntwo\n"})).number
        host.comment(number, "Working", by=BOT)
        for by, text in [(BOT, "Close it"), (BOT, "Lock it"), (WRITER, "Why?"), (BOT, "Sorry")]:
            host.review(number, by=by, inline=[("a.py", 2, text)])
        [summary] = host.call("GET", f"issues/{number}/comments")
        written = (await forge.feedback(number))[0].at
        wait_for(lambda: time.time() >= written + 1)  # Gitea keeps whole seconds
        host.call("PATCH", f"issues/comments/{summary['id']}", {"body": "Done"}, by=BOT)

        edited, *inline = await forge.feedback(number)

        assert edited.text == "Done" and edited.edited_at > edited.at == written
        assert [item.text for item in inline if item.reply] == ["Sorry"]
