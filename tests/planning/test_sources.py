"""`autopilot plan` on another tool's file, a folder, stdin, and a file from elsewhere."""

import io
import json
import os
import shlex
import subprocess
import sys

import pexpect
import pytest

from autopilot.actions.schedules import add_schedule
from autopilot.core.problems import BadInput
from autopilot.plans.planning.request import todo_request
from autopilot.storage.state_paths import RepoStateDir
from tests.support.night import make_due
from tests.support.proposals import plans, proposal, proposed, required

PLANNED = proposal(proposed("a", covers=["a"]), requirements=[required("a")])
CHANGE = {
    "changes/find/tasks.md": "## 1. Index\n- [x] 1.1 Split words\n- [ ] 1.2 Rank the notes\n",
    "changes/find/specs/find/spec.md": "Newer notes come first\n",
}
AUTOPILOT = f"{shlex.quote(sys.executable)} -m autopilot"


def contents(project, names):
    return {name: (project.path / name).read_text() for name in names}


def test_another_tools_file_is_delivered_and_stays_as_it_is(project, planner):
    files = {"prd.json": '{"stories": [{"title": "Rank the notes", "passes": false}]}'}
    project.repo.write(files)
    planner(PLANNED)

    out = project.cli("plan", "prd.json", "--yes", "--now").stdout

    assert contents(project, files) == files and not (project.path / "done").exists()
    assert "prd.json stays as it is" in out
    for prompt in (("plan", ""), ("vet", ""), ("judge", "acceptance")):
        for words in ("Rank the notes", "prd.json", "`passes: true`"):
            assert words in project.prompt(*prompt)


@pytest.mark.parametrize("source", ["changes/find", "../elsewhere.md"])
def test_a_todo_that_is_no_file_of_the_repository_is_kept_for_acceptance(
    project, cli, planner, source
):
    project.without_gates()
    files = {**CHANGE, "../elsewhere.md": "".join(CHANGE.values())}
    project.repo.write(files)
    planner(PLANNED)
    cli("plan", source, "--yes")
    assert contents(project, files) == files
    for name in files:
        (project.path / name).unlink()

    project.cli("run", f"docs/loops/{plans(project.repo)[0]}")

    assert all(text in project.prompt("judge", "acceptance") for text in CHANGE.values())


def test_a_folder_gives_only_its_own_open_markdown(repo, tmp_path):
    left_out = ("done/old.md", ".cache/x.md", ".x.md", "notes.txt")
    repo.write(CHANGE | {f"changes/find/{name}": "Left out" for name in left_out})
    (tmp_path / "private.md").write_text("Left out")
    (repo.path / "changes/find/link.md").symlink_to(tmp_path / "private.md")

    request = todo_request(repo.path, repo.path / "changes/find")

    assert request.title == "find"
    assert request.todo == "\n".join(f"==> {name} <==\n\n{text}" for name, text in CHANGE.items())


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x/a.txt": "Text", "x/b.md": "\n"}, "no Markdown file"),
        ({"x/plan.yaml": "", "x/a.md": "Text"}, "autopilot run x"),
        ({"x/a.md": "a\n" * 6000, "x/b.md": "b\n" * 6000}, "name one of its files"),
        ({"x": "a\n" * 10_001}, "autopilot plan -"),
    ],
)
def test_what_cannot_be_a_todo_is_refused(repo, files, words):
    repo.write(files)
    with pytest.raises(BadInput, match=words):
        todo_request(repo.path, repo.path / "x")


@pytest.mark.parametrize(
    ("data", "words"),
    [(b"", "empty"), (b"caf\xe9", "not UTF-8"), (b"ab" * 300_000, "send only")],
    ids=["empty", "latin-1", "large"],
)
def test_bad_stdin_is_refused(repo, data, words):
    with pytest.raises(BadInput, match=f"stdin.*{words}"):
        todo_request(repo.path, io.BytesIO(data))


@pytest.mark.slow
def test_an_oversized_list_is_refused_with_a_command_that_plans_a_part(project, cli, planner):
    project.repo.commit({"it's.json": json.dumps([{"title": "Rank the notes"}] * 30_000)})
    planner(PLANNED)

    advice = cli("plan", "it's.json", "--yes", expect=2).stderr.split("`")[1]
    assert project.calls() == []
    command = advice.replace("| autopilot", f"| {AUTOPILOT}") + " --yes --now"
    subprocess.run(["bash", "-c", command], cwd=project.path, check=True)

    assert "open tasks of it's.json" in project.prompt("judge", "acceptance")


@pytest.mark.slow
def test_the_dialogue_follows_a_piped_todo(project, planner):
    planner(PLANNED)
    command = ["-c", f"echo Rank the notes | {AUTOPILOT} plan -"]
    with pexpect.spawn("bash", command, cwd=project.path, env=os.environ, timeout=90) as terminal:
        for prompt, answer in (("What now?", "a"), ("When should it run?", "l")):
            terminal.expect_exact(prompt)
            terminal.sendline(answer)
        terminal.expect_exact("Run it with")
        terminal.expect(pexpect.EOF)
    assert "Rank the notes" in project.prompt("plan", "")


@pytest.mark.slow
def test_a_schedule_does_not_plan_again_a_file_that_stays(project, planner):
    project.without_gates()
    name, task = "board/t-3.md", "---\nid: t-3\nstatus: {}\nautopilot: true\n---\nRank the notes\n"
    project.repo.commit({name: task.format("To Do")})
    planner(PLANNED)
    schedule = add_schedule(RepoStateDir(project.path), "board", cron="@yearly").schedule

    for status in ("To Do", "Done"):
        project.repo.write({name: task.format(status)})
        make_due(schedule.id)
        project.cli("tick")
        assert (project.path / name).read_text() == task.format(status)

    assert (project.merged(), len(project.calls("plan"))) == (["a"], 1)
