"""A playbook's commits follow the team's rules too."""

from pathlib import Path

import pytest

from tests.playbooks.books import PASSES, task

pytestmark = pytest.mark.slow


def test_tasks_and_edits_by_hand_get_a_subject_that_the_hook_accepts(project):
    project.repo.write({".git/hooks/commit-msg": '#!/bin/sh\ngrep -q "^chore: " "$1"\n'})
    project.settings(commit={"signoff": True})
    project.write(task("a", checks=PASSES), task("b", "a", executor="human", checks=PASSES))
    run = project.play(expect=3)
    Path(run["worktree"], "mine").write_text("mine")
    project.answer()

    project.cli("resume")

    subjects = project.repo.subjects(run["branch"])
    assert subjects == ["chore: keep the edits made by hand", "chore: do a", "Start"]
    assert project.repo.git("log", run["branch"]).count("Signed-off-by") == 2


def test_a_task_that_waited_for_a_person_keeps_its_output(project):
    project.repo.write({".git/hooks/pre-commit": "#!/bin/sh\nno-such-linter\n"})
    project.write(task("a", checks=PASSES))
    project.agent("task", """usual; answer '{"summary": "Wrote a"}'""")
    project.play(expect=3)

    project.repo.write({".git/hooks/pre-commit": None})
    project.cli("resume")

    assert project.standing()["tasks"]["a"]["output"] == "Wrote a"
    assert project.calls() == [("task", "a")]


def test_a_diff_with_the_base_shows_the_work_of_earlier_tasks(project):
    sees_a = [{"type": "command", "run": "git diff --name-only main | grep -x a.txt"}]
    project.write(task("a", checks=PASSES), task("b", "a", checks=sees_a))

    assert project.play()["status"] == "done"
