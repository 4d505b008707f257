"""What each release stored, in the folders beside this file, still opens and carries on."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from autopilot.agents import rate_limits
from tests.support.frozen import thaw
from tests.support.night import make_due
from tests.support.project import PLAN
from tests.support.proposals import proposal

RELEASES = sorted(Path(__file__).parent.glob("v*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def project(request, tmp_path):
    with closing(thaw(request.param, tmp_path)) as project:
        yield project


def approve(project, words, *flags):
    [item] = [item for item in project.inbox() if words in item["question"]]
    project.cli("approve", item["id"], *flags)


def test_a_plan_carries_on_and_repeats_no_work(project):
    status = json.loads(project.cli("status", PLAN, "--json", expect=None).stdout)
    statuses = [pr["status"] for pr in status["prs"].values()]
    assert statuses == ["merged", "review", "blocked", "pending"]
    assert "repair by scripted" in project.cli("logs", PLAN, "blocked").stdout

    approve(project, "Does it look right?")
    approve(project, "touch announced")
    project.agent("repair", "touch fixed")
    project.run(expect=None)  # it also finds the `retry` that nobody had served

    assert sorted(project.merged()) == ["asking", "blocked", "merged", "pending"]
    assert project.calls("implement") == [("implement", "pending")]
    assert (project.path / "announced").exists()


def test_a_playbook_carries_on(project):
    approve(project, "Will the notes do?", "--note", "They will")
    project.cli("resume", "notes")
    tasks = json.loads(project.cli("status", "notes", "--json").stdout)["tasks"]
    assert [task["status"] for task in tasks.values()] == ["done", "done"]
    assert project.calls("task") == []


def test_a_schedule_remembers_its_todo_and_a_pause_holds(project):
    assert rate_limits.current("codex").reason == "usage limit"
    [schedule] = json.loads(project.cli("schedule", "list", "--json").stdout)
    assert schedule["last_run"]["outcome"] == "parked"

    project.agent("plan", f"answer '{json.dumps(proposal())}'")
    approve(project, "Which format?", "--note", "CSV, please")
    make_due(schedule["id"])
    project.cli("tick", expect=None)
    assert len(project.calls("plan")) == 1
    assert "CSV, please" in project.prompt("plan", "")


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_every_stored_document_has_a_version(release):
    kinds = {".json", ".jsonl", ".request", ".ended"}
    files = [f for f in release.rglob("*") if f.suffix in kinds and f.parent.name != "agent"]
    assert files
    for file in files:
        text = file.read_text()
        documents = text.splitlines() if file.suffix == ".jsonl" else [text]
        assert all("version" in json.loads(document) for document in documents), file
