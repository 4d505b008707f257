"""Rate limits, tokens, Apps and `diagnose`, against the GitHub test server."""

import base64
import os
import shutil
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from autopilot.core.problems import BadInput
from autopilot.core.stops import Halt
from autopilot.forges.forge import MergeDone, PushRejected
from autopilot.forges.github.client import endpoints
from autopilot.pipeline.wait_for_ci import observe
from tests.support.github.access import APP_ID
from tests.support.github.rig import merging, proposal, rigged

ISSUE_TOKEN = "POST /app/installations/{installation_id}/access_tokens"


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def app(key, home):
    """The `forge.app` settings."""
    form = (serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    (home / "app.pem").write_bytes(key.private_bytes(serialization.Encoding.PEM, *form))
    return {"id": APP_ID, "private_key_file": "~/app.pem"}


async def faults(forge):
    return [diagnosis.text for diagnosis in await forge.diagnose("main") if not diagnosis.ok]


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (lambda access: access.exhaust(1800), 1800),
        (lambda access: access.throttle(90, status=429), 90),
        (lambda access: access.throttle(60, retry_after=False), 60),
    ],
    ids=["primary", "secondary", "secondary with no hint"],
)
async def test_one_rate_limit_answer_pauses_all_polling(rig, limit, seconds):
    one, other = rig.pull("one"), rig.pull("other")
    await observe(rig.forge, one.number, one.head)
    limit(rig.github.access)
    start, sent, forge = rig.now, len(rig.github.requests), rig.forge
    for call in (
        forge.checks(one.head),
        forge.get_pull(other.number),
        forge.feedback(other.number),
    ):
        with pytest.raises(Halt) as raised:
            await call
        assert raised.value.stop.kind == "wait"
        assert seconds <= raised.value.stop.until - start <= seconds + 1
        rig.now += seconds / 3
    assert len(rig.github.requests) == sent + 1
    rig.now = raised.value.stop.until
    await observe(forge, other.number, other.head)


async def test_graphqls_rate_limit_comes_with_a_200_and_pauses_rest_too(rig):
    pull = rig.pull(draft=True)
    rig.github.faults.before_write = lambda _: rig.github.access.exhaust(600)
    with pytest.raises(Halt) as raised:
        await rig.forge.mark_ready(pull.number)
    assert (raised.value.stop.kind, raised.value.stop.until) == ("wait", rig.now + 601)
    with pytest.raises(Halt):
        await rig.forge.get_pull(pull.number)
    assert rig.github.requests[-1].path == "/api/graphql"


async def test_an_app_pushes_comments_and_merges_with_tokens_that_it_renews(rig, key, app):
    rig.github.access.install_app(key.public_key())
    forge = rig.connect(app=app)
    await forge.push("work", rig.repo.commit({"a": "a"}), lease=None)
    pull = await forge.publish(proposal())
    await forge.comment(pull.number, "report", "Clean")
    assert await forge.feedback(pull.number) == []
    assert len(rig.github.sent(ISSUE_TOKEN)) == 1
    rig.now += 3600
    assert isinstance(await forge.merge(merging(pull)), MergeDone)
    assert len(rig.github.sent(ISSUE_TOKEN)) == 2
    assert rig.github.pulls[pull.number].author == "night-shift[bot]"


async def test_a_transferred_repository_works_under_its_old_name(rig, key, app):
    rig.github.access.install_app(key.public_key())
    old, pull = rig.github.repo, rig.pull()
    rig.github.rename("umbrella/gadgets")

    await rig.connect(app=app, repo=old).set_status(pull.head, "autopilot/x", "passed", "Fine")
    assert (await rig.connect(app=app, repo=old).find("work")).number == pull.number
    redirects = len(rig.github.sent("redirect"))
    assert isinstance(await rig.forge.merge(merging(pull)), MergeDone)
    assert len(rig.github.sent("redirect")) == redirects and len(rig.github.ci.statuses) == 1
    [said] = [each.text for each in await rig.forge.diagnose("main") if each.warning]
    assert "acme/widgets is now umbrella/gadgets" in said


async def test_an_app_that_is_set_up_wrongly_says_how(rig, key, app, home):
    [fault] = await faults(rig.connect(app=app))
    assert "installed on acme/widgets" in fault
    rig.github.access.install_app(key.public_key(), checks=None, contents="read")
    [contents, checks] = await faults(rig.connect(app=app))
    assert "Contents: write" in contents and "Checks: read" in checks
    (home / "app.pem").write_text("not a key")
    with pytest.raises(BadInput, match="not an RSA private key"):
        rig.connect(app=app)


def test_pygithub_is_loaded_only_for_an_app():
    code = "import sys, autopilot.forges.github.forge; sys.exit('github' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


async def test_diagnose_names_each_missing_permission_and_changes_nothing(rig):
    assert await faults(rig.forge) == await faults(rig.connect_with(checks=None)) == []
    assert not (rig.github.pulls.all or rig.github.ci.statuses)
    reader = rig.connect_with(contents="read", pull_requests=None, statuses="read", actions=None)
    named = [fault.split(":")[0].removeprefix("The permission ") for fault in await faults(reader)]
    assert named == ["Contents", "Pull requests", "Commit statuses", "Actions"]


async def test_diagnose_tells_a_bad_token_from_a_bad_scope_role_or_name(rig):
    issue = rig.github.access.issue
    for words, forge in {
        "wrong or has expired": rig.connect("ghp_revoked"),
        "`repo` scope": rig.connect(issue("pilot", scopes="gist")),
        "reader cannot push": rig.connect(issue("reader", scopes="repo")),
        "no repository acme/typo": rig.connect(rig.github.token, repo="acme/typo"),
    }.items():
        [fault] = await faults(forge)
        assert words in fault


async def test_diagnose_finds_that_git_cannot_push_although_the_token_may(rig):
    rig.repo.git("config", "remote.origin.pushurl", "DISABLED")
    [fault] = await faults(rig.forge)
    assert "git could not push to origin" in fault


async def test_a_push_that_github_refuses_is_for_a_person_only_if_the_token_is_why(rig):
    head = rig.repo.commit({".github/workflows/ci.yml": "on: push\n"})
    with pytest.raises(Halt, match="Workflows permission"):
        await rig.connect_with(workflows=None).push("work", head, lease=None)
    rig.github.refuse_pushes = "error: GH013: Push cannot contain secrets"
    with pytest.raises(PushRejected, match="GH013"):
        await rig.connect_with().push("work", head, lease=None)


async def test_the_token_is_in_no_command_line_file_or_message(rig, tmp_path, monkeypatch):
    spy = tmp_path / "spy/git"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/argv\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("PATH", f"{spy.parent}:{os.environ['PATH']}")
    head, token, messages = rig.repo.commit({"a": "a"}), rig.github.token, []
    await rig.forge.push("work", head, lease=None)
    del rig.github.access.tokens[token]
    for call in (rig.forge.tip("main"), rig.forge.publish(proposal())):
        with pytest.raises(Halt) as raised:
            await call
        assert raised.value.stop.kind == "person"
        messages.append(str(raised.value).encode())
    assert "push" in (tmp_path / "argv").read_text()
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for secret in (token.encode(), base64.b64encode(f"x-access-token:{token}".encode())):
        assert not any(secret in text for text in written + messages)


@pytest.mark.parametrize(
    ("url", "rest", "graphql"),
    [
        ("https://github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("https://git.test", "https://git.test/api/v3", "https://git.test/api/graphql"),
    ],
)
def test_each_kind_of_github_has_its_own_addresses(url, rest, graphql):
    assert endpoints(url) == (rest, graphql)
