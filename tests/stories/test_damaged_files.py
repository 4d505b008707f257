"""A damaged stored file is named and set aside, and everything else goes on."""

import json

import pytest

from autopilot.storage.state_paths import RepoStateDir
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.project import PLAN, pr
from tests.support.restarts import run_by_schedule

pytestmark = pytest.mark.slow

OTHER = "docs/loops/2026-01-02_other"
DAMAGE = {"empty": b"", "cut short": b'{"version": 1, "', "a list": b"[]", "binary": b"\xff\0"}


@pytest.fixture
def project(project):
    """With a plan that waits for a person to merge it."""
    project.without_gates()
    project.plan(pr("a"))
    project.settings(hooks={"pr_opened": [{"run": "true"}]})
    project.run("--no-merge", expect=3)
    project.home = RepoStateDir(project.path)
    return project


def damage(folder, name, content=b""):
    file = next(folder.glob(name), folder / name)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content)
    return file


@pytest.mark.parametrize(
    ("name", "command", "status"),
    [
        ("requests/1.request", ("run", PLAN, "--no-merge"), 3),
        ("requests/1.request", ("cancel", PLAN), 0),
        ("../../inbox/*.json", ("inbox",), 0),
        ("../../inbox/*.json", ("run", PLAN, "--no-merge"), 3),
        ("run.json", ("status",), 0),
        ("run.json", ("run", PLAN, "--no-merge"), 3),
        ("run.json", ("cancel", PLAN), 0),
        ("run.json", ("clean",), 0),
        ("hooks/*.json", ("report",), 0),
        ("state.json", ("run", PLAN, "--no-merge"), 3),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else str(value),
)
def test_an_empty_file_is_named_and_the_run_goes_on(project, name, command, status):
    file = damage(project.home.run(PLAN), name).resolve()

    assert f"{file}: warning: this file is damaged" in project.cli(*command, expect=status).stderr

    assert f"{file}.damaged" in project.cli("status").stderr
    project.run("--no-merge", expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    project.run("--no-merge")
    assert (project.merged(), project.calls("implement")) == (["a"], [("implement", "a")])


@pytest.mark.parametrize("content", DAMAGE.values(), ids=DAMAGE)
def test_damage_to_every_file_of_one_run_stops_no_other(project, content):
    project.repo.write(
        {FILE: book(task("write", checks=PASSES), task("ask", capability="decision"))}
    )
    project.cli("playbook", "run", FILE, expect=3)
    project.cli("tick", expect=3)
    for file in project.home.folder.glob("**/*.json*"):
        file.write_bytes(content)
    project.repo.write({f"{PLAN}/state.json": "{"})
    project.plan(pr("b"), folder=OTHER)

    for command in ("status", "report", "inbox", "tick", "clean"):
        project.cli(command)
    project.cli("resume")

    assert project.merged() == ["b"]
    assert "state.json" in project.run(expect=2).stderr


def test_a_run_that_has_lost_its_options_merges_nothing_unattended(project):
    file = damage(project.home.run(PLAN), "run.json")
    project.cli("status")
    file.with_suffix(".json.damaged").unlink()

    run_by_schedule(project)

    assert project.merged() == []


def test_a_typo_in_the_plans_state_is_kept_outside_the_checkout(project):
    project.repo.write({f"{PLAN}/state.json": '{"prs": {"a": {"status": skipped}}}'})

    assert f"{PLAN}/state.json: warning" in project.run("--no-merge", expect=3).stderr

    assert "skipped" in (project.home.run(PLAN) / "state.json.damaged").read_text()
    assert project.statuses() == {"a": "review"}


def test_lines_of_the_journal_with_wrong_values_are_passed_over(project, tmp_path):
    project.run()
    good = {"at": 1, "node": "a", "kind": "job", "text": "", "job": "x/a/y"}
    wrong = [{key: value} for key in good for value in ([], 1e99)]
    with (project.home.run(PLAN) / "journal.jsonl").open("a") as journal:
        journal.writelines(json.dumps(good | each) + "\n" for each in wrong)

    assert "implement" in project.cli("logs", PLAN).stdout
    project.cli("report", "--html", str(tmp_path / "report.html"))
    assert "Removed" in project.cli("clean").stdout
