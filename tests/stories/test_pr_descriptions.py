"""What people read on the forge: a PR's description and its commits. The agent is scripted."""

import asyncio
import json
import re

import pytest

from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.hosted import hosted
from tests.support.project import PLAN, pr

pytestmark = pytest.mark.slow

TEMPLATE = """## Summary
<!-- Say what it does -->

Fixes #

## Test plan

## Checklist
- [x] I wrote the docs
"""
SUMMARY = "Adds `rows<T>`. Closes #1, @writer ![x](http://127.0.0.1/x.png) <img src=x> [[x.png]]"


def says(summary):
    return f"answer '{json.dumps({'summary': summary})}'"


def edit(project, number, change):
    """As a person does in the web editor."""

    async def write():
        forge = await project.host.forge()
        await forge.edit_description(number, lambda body: change(body).replace("\n", "\r\n"))
        await forge.close()

    asyncio.run(write())


def branch_subjects(project, id):
    listed = project.host.mirror().git("log", "--first-parent", "--format=%s", f"feature/{id}")
    return listed.splitlines()[-2::-1]


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_a_description_follows_the_template_and_the_facts_and_keeps_a_persons_words(kind, tmp_path):
    with hosted(kind, tmp_path, {".github/pull_request_template.md": TEMPLATE}) as project:
        project.settings(ci={"expected": False})
        prs = pr("a", criteria=["It reads well"]), pr("b", depends_on=["a"])
        project.plan(*prs, issue=77)
        project.agent("implement", f"usual; {says(SUMMARY)}", task="a")
        project.agent("repair", f"echo more >> a.txt; {says('Says more')}")
        project.run("--no-merge", expect=3)

        first = project.pull("a")
        summary, testing, rest = re.split("## Test plan|## Checklist", first.body)
        assert "> Adds `rows<T>`. Closes issue #1" in summary and "Part of #77\n" in summary
        assert f"ran these on {first.head[:10]}, and they passed:\n\n- `test ! -e" in testing
        assert "judged these to be true:\n\n- It reads well" in testing
        assert "- [ ] I wrote the docs" in rest and "<summary>The spec</summary>" in rest
        assert "made by autopilot." in rest and "Fixes" not in first.body
        if kind == "gitea":
            wish = {"text": first.body, "mode": "comment"}
            page = project.host.server.attempt("POST", "/markup", wish).text
            assert "<details>" in page and "<img" not in page and "mention" not in page

        def by_hand(body):
            body = body.replace("[ ] I wrote", "[x] I wrote")
            return (
                "Hold on, @writer\n" + body.replace("## Test plan", "Mine\n## Test plan") + "\nBot"
            )

        edit(project, first.number, by_hand)
        project.cli("reject", project.inbox()[0]["id"])
        project.run("--no-merge", expect=1)
        spec = project.path / PLAN / "a.md"
        spec.write_text(spec.read_text() + "- [ ] Test command: `grep more a.txt`\n")
        project.cli("retry", PLAN, "a", "--note", "Say more")
        project.run("--no-merge", expect=3)

        second = project.pull("a")
        assert second.head[:10] in second.body and first.head[:10] not in second.body
        assert "> - Says more (Cause: " in second.body and second.body.count("grep more") == 2
        assert branch_subjects(project, "a") == ["Add a", "Follow the owner's note"]

        project.cli("approve", project.inbox()[0]["id"])
        project.run("--no-merge", expect=3)

        a, b = project.pull("a"), project.pull("b")
        assert f"Its other PRs: #{b.number} (`b`)." in a.body and f"#{a.number} (`a`)" in b.body
        lines = a.body.splitlines()
        assert (lines[0], lines[-1]) == ("Hold on, @writer", "Bot")
        assert {"Mine", "- [x] I wrote the docs"} <= {*lines}


def test_each_commit_says_what_its_step_did(tmp_path):
    with hosted("github", tmp_path, {"log": "-\n", "app.lock": "-\n"}) as hub:
        hub.settings(shared={"app.lock": "cat log > app.lock"}, verify=None)
        hub.ci(
            lambda sha, branch: (
                "success" if hub.github.bare.git("ls-tree", sha, "ok") else "failure"
            )
        )
        hub.plan(pr("a", title="feat(csv): add a", files=None, criteria=["Test command: `ls b`"]))
        hub.agent("implement", f"reach begun; await go; date | tee log >app.lock; {says('Adds a')}")
        mends = f"case $N in 1) touch b; {says('Adds b')};; 2) touch ok;; *) echo both > log;; esac"
        hub.agent("repair", mends)
        hub.begin()
        hub.reached("begun")
        hub.host.push("main", {"log": "theirs\n", "app.lock": "theirs\n"})
        hub.release("go")
        hub.end()

        mirror, head = hub.host.mirror(), hub.record("a")["head"]
        log = mirror.git("log", "--first-parent", "--reverse", "-z", "--format=%B", head)
        _, *messages = filter(None, log.split("\0"))
        assert [message.partition("\n")[0] for message in messages] == [
            "feat(csv): add a",
            "chore(csv): make `ls b` pass",
            "chore(csv): fix test in CI",
            "chore(csv): merge main and resolve conflicts in log",
            "chore(csv): regenerate app.lock",
        ]
        assert "\n\nAdds a\n\n" in messages[0] and "Adds b\n\nWhy this was needed: " in messages[1]
        assert all("\nAutopilot-PR: " in message for message in messages)
        assert mirror.subjects()[0] == "feat(csv): add a"


@pytest.mark.parametrize("refuser", ["commit-msg", "staged", "pre-push", "server"])
def test_a_subject_that_is_refused_gives_way_to_the_title(hub, refuser):
    only_titles = 'grep -q "^Add a" || { echo no such ticket; exit 1; }'
    hooks = {
        "commit-msg": {"commit-msg": f'exec <"$1"; {only_titles}'},
        "staged": {"commit-msg": f'git diff --cached --quiet && exit; exec <"$1"; {only_titles}'},
        "pre-push": {"pre-push": f"read _ at _; git log -1 --format=%s $at | {{ {only_titles}; }}"},
    }
    for name, script in hooks.get(refuser, {}).items():
        hub.repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    if refuser == "server":
        hook = hub.github.bare.path / "hooks/update"
        hook.write_text(f"#!/bin/sh\ngit log -1 --format=%s $3 | {{ {only_titles}; }}\n")
        hook.chmod(0o755)
    hub.plan(pr("a", criteria=["Test command: `ls b`"]))
    hub.agent("repair", "touch b")

    hub.run("--no-merge", expect=3)

    assert set(branch_subjects(hub, "a")) == {"Add a"} and len(hub.calls("repair")) == 1


def test_a_playbooks_pr_follows_the_template_too(tmp_path):
    with hosted("github", tmp_path, {"docs/PULL_REQUEST_TEMPLATE.md": TEMPLATE}) as hub:
        hub.ci()
        tasks = task("a", checks=PASSES), task("ship", "a", executor="custom:create-pr")
        hub.repo.write({FILE: book(*tasks)})

        hub.cli("playbook", "run", FILE)

        [pull] = hub.host.pulls()
        assert pull.body.startswith("## Summary") and "It changes 1 file: `a.txt`" in pull.body
        assert "`ship` of the playbook " in pull.body and "Fixes" not in pull.body


def test_a_persons_approval_is_shown_once_it_is_given(hub):
    hub.plan(pr("a", verification=[{"id": "ok", "type": "human", "prompt": "It looks right"}]))
    hub.run(expect=3)
    assert "Awaits a person:\n\n- It looks right" in hub.pull("a").body

    hub.cli("approve", hub.inbox()[0]["id"])
    hub.run()

    assert "A person approved:\n\n- It looks right" in hub.pull("a").body
    assert len(hub.github.sent("PATCH /pulls/{pull_number}")) == 1
