"""Pushes and set-ups that the GitHub test server refuses, with a scripted agent."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.hosted import hosted
from tests.support.programs import need
from tests.support.project import PLAN, pr
from tests.support.repo import Repo

slow = pytest.mark.slow

KEY = "sk_test_" + "4f9a" * 4
LEAKS = f"echo 'key = {KEY}' > a.txt"
MENDS = "echo 'key = from the environment' > a.txt"


@pytest.fixture
def hub(tmp_path):
    with hosted("github", tmp_path / "hosted") as hub:
        hub.settings(ci={"expected": False})
        hub.plan(pr("a"))
        hub.github.rulesets.scans_for_secrets = True
        yield hub


def roles(project):
    return [role for role, _ in project.calls()]


def saying(text):
    return f"answer '{json.dumps({'summary': text})}'"


def all_on_the_forge(hub):
    said = [hub.pull("a").body, *hub.said("a")]
    return "\n".join([hub.github.bare.git("log", "--all", "--patch", "--cc"), *said])


@slow
@pytest.mark.parametrize("method", ["squash", "rebase"])
def test_a_secret_is_taken_out_of_every_commit_even_across_a_kill(hub, method):
    hub.settings(merge={"method": method})
    hub.plan(pr("a", criteria=[f"It can log in with {KEY}"]))
    hub.agent("implement", f"{LEAKS}; {saying(f'It logs in with {KEY}')}")
    hub.agent("repair", f"reach mending; await go; {MENDS}; {saying(f'Dropped {KEY}')}")

    run = hub.begin()
    hub.reached("mending")
    os.kill(run.pid, signal.SIGKILL)
    assert "unblock-secret/" in hub.end(expect=None).stdout
    assert "unblock-secret/" not in hub.prompts() + json.dumps(hub.state())
    story = hub.cli("report", PLAN, "a", "--diff").stdout
    assert "+key = ***" in story and KEY not in story
    hub.release("go")
    hub.run()

    assert len(hub.calls("repair")) == 1 and "path: a.txt:1" in hub.prompt("repair", "a")
    assert hub.on_main("a.txt") == "key = from the environment"
    assert "It logs in with ***" in hub.pull("a").body and KEY not in all_on_the_forge(hub)
    assert len(hub.github.sent("git push")) == 3  # refused, taken, and the branch's deletion


@slow
def test_a_secret_that_the_forge_found_is_in_no_later_repairs_message(hub):
    hub.agent("implement", LEAKS)
    later = f"echo more > b.txt; {saying(f'Logs in without {KEY}')}"
    hub.agent("repair", f"if [ $N = 1 ]; then {MENDS}; else {later}; fi")
    hub.run("--no-merge", expect=3)
    hub.host.comment(1, f"Does it still log in with {KEY}?")
    hub.cli("approve", hub.inbox()[0]["id"])

    hub.run()

    log = hub.github.bare.git("log", "--all", hub.record("a")["head"])
    assert "Logs in without ***" in log and "log in with ***" in " ".join(log.split())
    assert KEY not in log + hub.pull("a").body and len(hub.said("a", KEY)) == 1  # the person's


@slow
def test_a_playbooks_pr_is_pushed_without_the_secret_of_an_earlier_task(hub):
    tasks = task("a", checks=PASSES), task("b", "a", checks=PASSES)
    hub.repo.write({FILE: book(*tasks, task("ship", "b", executor="custom:create-pr"))})
    hub.agent("task", f"{LEAKS}; {saying(f'It logs in with {KEY}')}", task="a")
    hub.agent("repair", MENDS)

    hub.cli("playbook", "run", FILE)

    assert hub.on_main("a.txt") == "key = from the environment" and hub.on_main("b.txt")
    said = [hub.github.pulls[1].body, hub.github.bare.git("log", "--all", "--patch")]
    assert len(hub.calls("repair")) == 1 and KEY not in "".join(said)


@slow
def test_a_known_secret_costs_a_person_only_the_commits_from_it_on(hub):
    [token] = hub.host.env.values()
    hub.settings(merge={"method": "merge"})
    hub.plan(pr("a", criteria=["Test command: `ls fix`"]))
    hub.run(expect=1)
    worktree = Repo(Path(hub.record("a")["worktree"]))
    clean = worktree.commit({"fix": "by hand"})
    worktree.commit({"notes": token})
    worktree.commit({"more": "by hand"})
    hub.agent("repair", "rm notes")

    hub.cli("retry", PLAN, "a", "--run")

    assert hub.github.bare.holds("main", clean) and hub.on_main("more") == "by hand"
    assert token not in all_on_the_forge(hub)


@slow
def test_a_later_push_keeps_what_is_published(hub):
    heads = []
    hub.settings(ci={})
    hub.ci(lambda sha, branch: heads.append(sha) or ("failure" if sha == heads[0] else "success"))
    hub.agent("repair", f"if [ $N = 1 ]; then {LEAKS}; echo kept > b.txt; else {MENDS}; fi")

    hub.run()

    assert hub.github.bare.git("rev-parse", f"{heads[-1]}^@") == heads[0]
    assert hub.on_main("b.txt") == "kept" and KEY not in all_on_the_forge(hub)


@slow
def test_a_file_that_a_later_commit_has_dropped_needs_no_agent(hub):
    hub.github.rulesets.add("*", file_path_restriction={"restricted_file_paths": ["broken"]})
    hub.agent("implement", "usual; touch broken")
    hub.agent("repair", "rm broken")

    hub.run()

    assert roles(hub) == ["implement", "repair"] and "GH013" not in hub.prompts()


@slow
def test_repairs_are_bounded_and_a_persons_commit_is_never_rewritten(hub):
    hub.settings(limits={"repairs": 2})
    hub.agent("implement", LEAKS)
    hub.agent("repair", "echo $N >> a.txt")
    assert "still failing after 2 repairs" in hub.run(expect=1).stdout

    worktree = Repo(Path(hub.record("a")["worktree"]))
    theirs = worktree.commit({"a.txt": "mended by hand\n"})
    hub.cli("retry", PLAN, "a")
    assert "a person's commits are not rewritten" in hub.run(expect=1).stdout
    assert worktree.tip("HEAD") == theirs and len(hub.calls("repair")) == 2

    worktree.git("reset", "--soft", hub.record("a")["base"])
    hub.cli("retry", PLAN, "a")
    hub.run()
    assert hub.on_main("a.txt") == "mended by hand" and KEY not in all_on_the_forge(hub)


@slow
def test_rules_go_to_a_person_one_by_one_and_cost_no_repair(hub, tmp_path):
    rulesets, git = hub.github.rulesets, hub.repo.git
    at_work = {"operator": "ends_with", "pattern": "@work.test"}
    hub.agent("implement", "reach working; await go; usual")
    hub.begin()
    hub.reached("working")
    rulesets.add("feature/*", creation={})
    hub.release("go")
    said = hub.end(expect=3).stdout
    assert "Exempt the branches of PRs" in said and "creations being restricted" in said

    rulesets.all.clear()
    rulesets.add("*", required_signatures={}, commit_author_email_pattern=at_work)
    hub.begin("--wait")
    hub.until(lambda: "Set commit.gpgSign" in (hub.record("a")["error"] or ""))
    keygen = need(shutil.which("ssh-keygen"), "ssh-keygen")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    signing = {"gpg.format": "ssh", "user.signingKey": tmp_path / "key", "commit.gpgSign": 1}
    for name, value in signing.items():
        git("config", name, value)
    hub.until(lambda: "Set git's user.email" in (hub.record("a")["error"] or ""))
    git("config", "user.email", "me@work.test")
    hub.end()

    assert roles(hub) == ["implement"] and not hub.record("a").get("repairs_total")
    assert "SSH SIGNATURE" in hub.github.bare.git("cat-file", "commit", hub.pull("a").head)


@slow
def test_a_persons_unpushed_commit_is_theirs_to_amend_for_a_rule(hub):
    hub.agent("implement", "usual; touch broken")
    hub.run(expect=1)
    worktree = Repo(Path(hub.record("a")["worktree"]))
    worktree.git("rm", "broken")
    worktree.git("commit", "--message", "Mend it")
    theirs, at_work = worktree.tip("HEAD"), {"operator": "ends_with", "pattern": "@work.test"}
    hub.github.rulesets.add("*", commit_author_email_pattern=at_work)
    hub.repo.git("config", "user.email", "me@work.test")

    hub.cli("retry", PLAN, "a")

    assert "amend the commits after" in hub.run(expect=1).stdout
    assert worktree.tip("HEAD") == theirs


@slow
def test_a_servers_own_hook_gets_a_repair_on_top(hub):
    hub.github.refuse_pushes = "lint: a.txt is too short"
    hub.agent("repair", "reach mending; await go; echo longer > a.txt")
    hub.begin()
    hub.reached("mending")
    refused, hub.github.refuse_pushes = hub.record("a")["head"], ""
    hub.release("go")
    hub.end()

    assert "too short" in hub.prompt("repair", "a")
    assert hub.github.bare.holds(hub.pull("a").head, refused)


@slow
def test_a_set_up_that_cannot_merge_is_caught_before_any_agent_is_paid(hub):
    hub.github.methods = {"merge"}
    hub.github.protect(checks=["autopilot/greenlight"], approvals=1)
    said = hub.cli("doctor", expect=2).stdout
    assert "✗ merge.method is squash" in said and "will wait for 1 approval" in said
    assert "✗ main requires the status autopilot/greenlight, which these settings never" in said
    hub.github.protect(checks=["autopilot/tech-vetting"], merge_queue=True, ruleset=True)
    assert "never set on the commits of its merge queue" in hub.cli("doctor", expect=2).stdout
    hub.github.protections.pop()
    assert "Set merge.method to merge" in hub.run(expect=3).stdout and hub.calls() == []

    hub.github.protections.clear()
    hub.github.rename("umbrella/gadgets")
    hub.settings(merge={"method": "merge"})
    assert "is now umbrella/gadgets" in hub.cli("doctor").stdout
    hub.cli("resume")
    assert hub.landed() == ["a"] and hub.inbox() == []


@slow
def test_a_person_may_have_it_start_regardless(hub):
    hub.github.rulesets.add("main", update={"update_allows_fetch_and_merge": False})
    hub.run(expect=3)
    [item] = hub.inbox()
    hub.cli("approve", item["id"])
    hub.begin()
    assert hub.opened("a").title == "Add a"


@slow
def test_a_remote_that_is_not_recognised_is_pointed_out_and_can_be_named_later(hub):
    forge = hub._settings["forge"]
    hub.settings(forge={}, base="main")
    hub.github.push("other", {"other.txt": "other"})
    hub.github.pulls.land(hub.github.pulls.open("writer", "other", "main", "Another #1"))

    warning = "the remote origin is not recognised as a forge, so nothing is pushed"
    assert warning in hub.cli("doctor").stdout
    assert warning in hub.run("--no-merge", expect=3).stderr and hub.record("a")["number"] == 1

    hub.settings(forge=forge)
    assert warning not in hub.run().stderr
    assert hub.record("a")["number"] == 2 and hub.on_main("a.txt") == "a"


@slow
def test_what_had_merged_on_the_local_forge_is_asked_for_on_the_hosted_one(hub):
    forge = hub._settings["forge"]
    hub.settings(forge={}, base="main")
    hub.plan(pr("a"), pr("b", depends_on=["a"]))
    hub.agent("implement", "usual; touch broken", task="b")
    hub.run(expect=1)
    hub.github.push("other", {"other.txt": "other"})
    hub.github.pulls.open("writer", "other", "main", "Another #1")

    hub.settings(forge=forge)
    hub.agent("repair", "rm broken")
    hub.cli("retry", PLAN, "b")
    assert "its work is no longer on main" in hub.run(expect=3).stdout
    hub.github.bare.git("fetch", str(hub.repo.path), "main:main")
    hub.run()

    assert hub.landed() == ["a", "b"] and len(hub.calls("implement")) == 2
    assert hub.host.comments(1) == [] and hub.github.pulls[1].state == "open"
