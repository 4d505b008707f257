"""A record is for the work that it was made for, whatever later takes its name."""

import shutil

import pytest

from autopilot.core.spec_identity import is_rewritten
from tests.support.hosted import hosted
from tests.support.project import PLAN, pr

TASK = "# Task\n\nWrite {}.\n\n## Acceptance Criteria\n- [ ] Test command: `true`\n"


@pytest.fixture
def project(project):
    project.without_gates()
    project.agent("implement", 'echo "$N" > "$AUTOPILOT_TASK-$N.txt"')
    return project


def run_task(project, text, *flags, expect=0):
    project.repo.write({"task.md": text})
    return project.cli("run", "task.md", *flags, expect=expect)


def test_another_task_in_a_merged_file_is_refused_and_a_tick_is_no_change(project):
    run_task(project, TASK.format("one"))
    run_task(project, TASK.format("one").replace("[ ]", "[x]"))
    project.cli("clean")

    said = run_task(project, TASK.format("two"), expect=2).stderr

    assert "task.md:1" in said and "under another name" in said
    assert len(project.calls()) == 1


def test_with_all_state_gone_a_commit_counts_only_for_its_own_spec(project, home):
    run_task(project, TASK.format("one"))
    project.env["XDG_STATE_HOME"] = str(home / "elsewhere")

    run_task(project, TASK.format("two"))

    assert {"pr1-1.txt", "pr1-2.txt"} <= set(project.repo.files())


def test_a_new_task_is_built_when_the_old_one_was_merged_by_hand(project):
    run_task(project, TASK.format("one"), "--no-merge", expect=3)
    project.repo.git("merge", "autopilot/project-task")

    run_task(project, TASK.format("two"))

    assert {"pr1-1.txt", "pr1-2.txt"} <= set(project.repo.files())


@pytest.mark.parametrize("how", ["edited", "made again", "copied"])
def test_the_id_of_a_merged_pr_is_refused_for_other_work(project, how):
    project.plan(pr("a"))
    project.run()
    folder = f"{PLAN}-copy" if how == "copied" else PLAN
    if how == "copied":
        shutil.copytree(project.path / PLAN, project.path / folder)
    elif how == "made again":
        shutil.rmtree(project.path / PLAN)
    project.plan(pr("a", files=["other.txt"]), folder=folder)

    assert "an id of its own" in project.cli("run", folder, expect=2).stderr

    project.plan(pr("new", branch="feature/a"), folder=folder)
    project.cli("run", folder)
    assert project.merged() == ["a", "new"]


@pytest.mark.slow
def test_a_merged_spec_that_is_rewritten_during_the_run_holds_it(project):
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent("implement", "reach b; await go; usual", task="b")
    run = project.start("run", PLAN)
    project.reached("b")
    project.repo.write({f"{PLAN}/a.md": "# Something else\n"})
    project.release("go")

    project.finish(run, expect=3)
    assert "asks for other work" in project.inbox()[0]["question"]


def test_a_remark_in_a_merged_spec_is_no_other_work_in_later_runs_either(project):
    project.plan(pr("a"))
    project.run()
    spec = project.path / PLAN / "a.md"
    spec.write_text(spec.read_text() + "\nShipped on Monday.\n")
    project.run()
    project.run()
    assert len(project.calls()) == 1


@pytest.mark.parametrize("kind", ["local", pytest.param("github", marks=pytest.mark.slow)])
def test_a_branch_that_is_left_from_a_merged_pr_is_not_taken_for_new_work(kind, tmp_path):
    with hosted(kind, tmp_path) as project:
        project.settings(ci={"expected": False})
        project.plan(pr("a"))
        project.run("--no-merge", expect=3)
        project.host.merge(1)
        project.plan(pr("b", branch="feature/a"), folder=f"{PLAN}-2")

        project.cli("run", f"{PLAN}-2")

        assert project.host.mirror().files() == ["README.md", "a.txt", "b.txt"]


@pytest.mark.parametrize(
    ("after", "rewritten"),
    [
        ("Recieve 10 rows as CSV. Done.", False),
        ("Receive 10 rows as CSV.", False),
        ("**Status:** done\n- Recieve _10_ rows as `CSV`", False),
        ("Recieve 100 rows as CSV.", True),
        ("Recieve 10 rows as JSON.", True),
    ],
)
def test_only_words_that_replace_others_rewrite_a_spec(after, rewritten):
    assert is_rewritten("Status: todo\n* Recieve 10 rows as CSV.", after) == rewritten
