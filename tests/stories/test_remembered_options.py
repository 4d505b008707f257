"""What a run was told holds through everything that restarts it."""

import json
import shlex
import time

import pytest

from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir
from tests.mcp.host import ended, in_process
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO, proposal, proposed
from tests.support.repo import Repo
from tests.support.restarts import interrupt_a_run, run_by_schedule
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

FAR = "2099-01-01T07:00+00:00"


@pytest.fixture
def project(project):
    project.without_gates()
    project.plan(pr("a"))
    return project


def stored(project):
    return RunRef(RepoStateDir(project.path), PLAN)


def options(project):
    return json.loads(project.cli("status", PLAN, "--json").stdout).get("options")


def test_a_schedule_does_not_lift_a_hold(project):
    project.run("--no-merge", expect=3)
    project.cli("cancel", PLAN)  # so that nothing but the schedule starts it

    run_by_schedule(project)

    assert project.merged() == []
    assert stored(project).spec().ending == "parked"
    project.cli("approve", project.inbox()[0]["id"])
    project.cli("tick")
    assert project.merged() == ["a"]


@pytest.mark.parametrize("name", ["chore", FILE])
async def test_mcp_does_not_lift_a_playbooks_hold(project, name):
    steps = task("write", checks=PASSES), task("send", "write", executor="custom:create-pr")
    project.repo.write({FILE: book(*steps)})
    project.cli("playbook", "run", "chore", "--no-merge", expect=3)

    async with in_process(project.path) as host:
        started = await host.call("start", target=name)
    await ended(project, "chore")

    assert (started["outcome"], started["flags"]) == ("started", ["--no-merge"])
    assert "write.txt" not in project.repo.files()


@pytest.mark.parametrize("order", ["--stack", "--waves"])
def test_tick_retry_and_the_suggested_command_keep_every_option(project, order):
    flags = [order, "--no-merge", "--until", FAR]
    interrupt_a_run(project, *flags)

    project.cli("tick", expect=3)
    assert options(project) == flags

    told = project.cli("reject", project.inbox()[0]["id"]).stdout
    project.cli(*shlex.split(told.partition(": autopilot ")[2]), expect=1)
    project.cli("retry", PLAN, "a", "--run", expect=3)
    assert options(project) == flags

    suggested = project.cli("status", PLAN).stdout.partition("Resume with: autopilot ")[2]
    assert "lifts" not in project.cli(*shlex.split(suggested), expect=3).stderr
    assert (options(project), project.merged()) == (flags, [])


def pass_the_deadline(project):
    spec = stored(project).spec()
    spec.options.until = time.time() - 1
    stored(project).save(spec)


def test_after_its_deadline_only_a_person_restarts_a_run_and_is_told(project):
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.run("--no-merge", "--until", FAR, expect=3)
    pass_the_deadline(project)
    project.cli("approve", project.inbox()[0]["id"])

    project.cli("tick", expect=3)

    assert (project.merged(), project.calls("implement", "b")) == ([], [])
    suggested = project.cli("status", PLAN).stdout.partition("Resume with: autopilot ")[2]
    assert suggested.split()[2:] == ["--no-merge"]
    assert "started with --until" in project.cli(*suggested.split(), expect=3).stderr
    assert project.merged() == ["a"]


@pytest.mark.parametrize("command", [("run", PLAN), ("resume",)], ids=" ".join)
def test_a_typed_run_lifts_the_hold_and_says_so(project, command):
    project.run("--no-merge", expect=3)

    assert "lifts the hold on merging" in project.cli(*command).stderr
    assert project.merged() == ["a"]


def test_in_a_terminal_it_asks_before_lifting_the_hold(project, terminal):
    project.run("--no-merge", expect=3)

    for keys, status in (("\x03", 130), ("\n", 3), ("n\n", 3)):
        (user := terminal("resume")).press("(Enter: no): ", keys)
        user.ends(status)
        assert (project.merged(), options(project)) == ([], ["--no-merge"])

    (user := terminal("resume")).answer("Lift its --no-merge hold?", "y")
    user.ends(0)
    assert project.merged() == ["a"]


@pytest.mark.parametrize("command", [("plan", TODO), ("design", "Export")], ids=["plan", "design"])
def test_a_hold_in_the_plan_outlasts_a_typed_run_and_travels_to_a_clone(project, tmp_path, command):
    project.repo.write({TODO: "# Export\n\nWrite the files.\n"})
    project.agent("plan", f"answer {shlex.quote(json.dumps(proposal(proposed('b'))))}")
    project.cli(*command, "--yes", "--no-merge")
    [file] = project.path.glob("docs/loops/*_export/plan.yaml")
    assert "\nmerge: manual\n" in file.read_text()
    project.repo.git("add", "--all")
    project.repo.git("commit", "--message", "Plan the export")
    project.repo.git("clone", ".", tmp_path / "clone")

    for repo in (project.repo, Repo(tmp_path / "clone")):
        project.cli("run", "export", cwd=repo.path, expect=3)
        assert project.merged(repo) == []


def test_lifting_the_hold_of_a_hooks_playbook_is_said_too(project):
    steps = task("write", checks=PASSES), task("send", "write", executor="custom:create-pr")
    project.repo.write({FILE: book(*steps)})
    project.settings(hooks={"after_complete": [{"trigger": "chore"}]})
    project.run("--no-merge", expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    project.run("--no-merge")
    assert "write.txt" not in project.repo.files()

    assert "lifts the hold" in project.run().stderr


def test_a_spec_of_a_held_plan_is_held_when_run_alone(project):
    project.plan(pr("a"), merge="manual")
    [spec] = (project.path / PLAN).glob("*.md")

    run_by_schedule(project, str(spec))

    assert project.merged() == []


def test_a_playbook_that_a_hook_started_is_held_and_released_with_its_run(project):
    steps = task("write", checks=PASSES), task("send", "write", executor="custom:create-pr")
    project.repo.write({FILE: book(*steps)})
    project.settings(hooks={"before_start": [{"trigger": "chore"}]})
    project.run("--no-merge", expect=3)

    project.cli("tick", expect=3)
    wait_for(lambda: not stored(project).running)
    assert "write.txt" not in project.repo.files()

    project.run()
    assert {"write.txt", "a.txt"} <= set(project.repo.files())
