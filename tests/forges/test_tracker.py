"""One contract for the trackers of GitHub's test server and a real Gitea, and GitHub's quirks."""

import time

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from autopilot.core.stops import Halt
from autopilot.forges.forge import NewPullRequest
from autopilot.forges.text import as_comment
from tests.support.github.access import APP_ID, APP_SLUG
from tests.support.hosts import BOT, OUTSIDER, SELF, TRIAGER, WRITER, closing, make_host

COMMENT = "POST /issues/{issue_number}/comments"


@pytest.fixture(params=["github", pytest.param("gitea", marks=pytest.mark.slow)])
def host(request, tmp_path):
    with make_host(request.param, tmp_path) as host:
        yield host


@pytest.fixture
def github(tmp_path):
    with make_host("github", tmp_path) as host:
        yield host


async def test_issues_and_comments_are_read_and_written_once(host):
    began = time.time()
    first = host.open_issue("Export", "As CSV", labels=["go"])
    host.open_issue("Unlabelled")
    closed = host.open_issue("Old", labels=["go"])
    host.set_issue_state(closed, "closed")
    host.push("work", {"a": "a"})
    async with closing(host.tracker()) as tracker, closing(await host.forge()) as forge:
        pull = await forge.publish(NewPullRequest("work", "main", "Work", "Why", labels=("go",)))
        [issue] = await tracker.labelled("go")
        assert (issue.number, issue.title, issue.body) == (first, "Export", "As CSV")
        assert (issue.author, issue.url.rsplit("/", 2)[1:]) == (WRITER, ["issues", str(first)])
        assert await tracker.labelled("unknown") == []
        assert await tracker.issue(99) is None
        assert (await tracker.issue(pull.number)).is_pull

        host.comment(first, as_comment("status", "Forged"), by=OUTSIDER)
        host.comment(first, "Beep", by=BOT)
        written = await tracker.comment(first, "status", "One")
        edited = await tracker.comment(first, "status", "Two")
        await tracker.comment(pull.number, "question", "Well?")
        assert (edited.id, edited.text[:3]) == (written.id, "Two")
        assert [(c.author, c.bot, c.own_key) for c in await tracker.comments(first)] == [
            (OUTSIDER, False, None),
            (BOT, host.marks_bots, None),
            (SELF, False, "status"),
        ]
        assert await forge.feedback(pull.number) == []
        everywhere = await tracker.comments_since(began)
        assert [comment.number for comment in everywhere] == [first] * 3 + [pull.number]
        assert await tracker.comments_since(time.time() + 5) == []

        may = [await tracker.can_write(who) for who in (WRITER, OUTSIDER, TRIAGER, "no/body")]
        assert may == [True, False, False, False]
        for state in ("closed", "closed", "open"):
            await tracker.set_state(first, state)
            assert host.issue_state(first) == state
        assert await tracker.times_closed(first) == 1


async def test_a_new_client_pays_no_quota_until_something_changes(github):
    number = github.open_issue("Export", labels=["go"])

    async def look():
        before = github.server.access.spent.total()
        async with closing(github.tracker()) as tracker:
            await tracker.comment(number, "status", "Planned")
            found = await tracker.labelled("go"), await tracker.comments_since(1000)
        return *map(len, found), github.server.access.spent.total() - before

    await look(), await look()
    assert await look() == (1, 1, 0)
    github.comment(number, "Thanks")
    assert await look() == (1, 2, 3)


@pytest.mark.parametrize("how", [502, "drop"])
async def test_a_comment_whose_answer_was_lost_is_not_sent_again(github, how):
    number = github.open_issue("Export")
    github.server.faults.inject(COMMENT, how, "after")
    async with closing(github.tracker()) as tracker:
        with pytest.raises(Halt) as halt:
            await tracker.comment(number, "status", "Planned")
    async with closing(github.tracker()) as tracker:
        await tracker.comment(number, "status", "Planned")
    assert (halt.value.stop.kind, len(github.server.sent(COMMENT))) == ("wait", 1)


async def test_a_rate_limit_is_a_wait_and_a_missing_permission_is_for_a_person(github):
    number, access = github.open_issue("Export"), github.server.access
    github.env = {"GITHUB_TOKEN": access.issue(SELF, issues="read")}
    async with closing(github.tracker()) as tracker:
        with pytest.raises(Halt, match="issues=write") as refused:
            await tracker.set_state(number, "closed")
        access.throttle(600)
        with pytest.raises(Halt) as limited:
            await tracker.labelled("go")
    assert (refused.value.stop.kind, limited.value.stop.kind) == ("person", "wait")
    assert limited.value.stop.until == pytest.approx(time.time() + 600, abs=30)


async def test_a_renamed_repository_is_followed_and_a_moved_issue_is_not(github):
    number, moved = github.open_issue("Export", labels=["go"]), github.open_issue("Elsewhere")
    github.server.issues[moved].moved_to = "other/place"
    github.server.rename("newco/gadgets")
    async with closing(github.tracker()) as tracker:
        assert [each.by for each in (await tracker.history(number)).labellings] == [WRITER]
        await tracker.comment(number, "status", "Planned")
        await tracker.set_state(number, "closed")
        assert await tracker.issue(moved) is None
    assert (github.issue_state(number), len(github.comments(number))) == ("closed", 1)


async def test_doctor_warns_of_issues_that_cannot_be_used(host):
    async def warnings():
        async with closing(await host.forge()) as forge:
            found = await forge.diagnose("main")
        assert all(each.ok for each in found)
        return " ".join(each.text for each in found if each.warning)

    assert await warnings() == ""
    if host.settings["kind"] == "github":
        host.env = {"GITHUB_TOKEN": host.server.access.issue(SELF, issues="read")}
        assert "Issues: write is missing" in await warnings()
        host.server.issues.enabled = False
    else:
        host.server.call("PATCH", f"/repos/{host.name}", {"has_issues": False})
    assert "has issues turned off" in await warnings()


async def test_an_app_knows_its_own_comment_under_a_new_token(github, tmp_path):
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (tmp_path / "app.pem").write_bytes(pem)
    github.server.access.install_app(key.public_key())
    github.settings["app"] = {"id": APP_ID, "private_key_file": str(tmp_path / "app.pem")}
    number = github.open_issue("Export")
    for text in ("One", "Two"):
        async with closing(github.tracker()) as tracker:
            written = await tracker.comment(number, "status", text)
    assert (written.id, written.author, written.bot, written.text[:3]) == (1, APP_SLUG, True, "Two")
