"""PRs that edit one file side by side. The agent is scripted."""

import pytest

from tests.playbooks.books import PASSES, Chores, task
from tests.support.hosted import hosted
from tests.support.project import pr

slow = pytest.mark.slow
LOG = "CHANGELOG.md"
FILES = {LOG: "# Changes\n", "deps/base": "-\n", "app.lock": "base\n"}
LOCK, LOCKED = "ls deps > app.lock", "ls deps | cmp - app.lock"
ADD_LINE = f"echo - $AUTOPILOT_TASK >> {LOG}"
ADD_DEPENDENCY = f"echo - > deps/$AUTOPILOT_TASK; {LOCK}"


@pytest.fixture
def project(tmp_path):
    with hosted("local", tmp_path, FILES) as project:
        yield project


def side_by_side(project, ids, script, files=(), **settings):
    """Each PR starts from the same base. It would wait for ever if two did not run together."""
    project.settings(max_parallel=len(ids), ci={"expected": False}, **settings)
    project.plan(*(pr(id, files=[f"{id}.txt", f"deps/{id}", *files]) for id in ids))
    together = f"reach $AUTOPILOT_TASK; for id in {' '.join(ids)}; do await $id; done"
    project.agent("implement", f"{together}; usual; {script}")


def lines(project, name=LOG):
    return project.on_main(name).split("\n")


@slow
def test_six_prs_whose_conflicts_an_agent_settles_all_merge(project):
    side_by_side(project, "abcdef", ADD_LINE, limits={"repairs": 1})
    project.agent("repair", f"grep -v '^[<=>]' {LOG} > kept; mv kept {LOG}")
    project.run()
    assert sorted(lines(project)[1:]) == [f"- {id}" for id in "abcdef"]


@pytest.mark.parametrize(
    ("kind", "method", "ids"),
    [
        ("local", "squash", "abc"),
        pytest.param("local", "merge", "abcdef", marks=slow),
        pytest.param("local", "rebase", "abc", marks=slow),
        pytest.param("github", "squash", "abc", marks=slow),
        pytest.param("gitea", "rebase", "abc", marks=slow),
    ],
)
def test_shared_files_need_no_agent_and_no_second_review(tmp_path, kind, method, ids):
    with hosted(kind, tmp_path, FILES) as project:
        tested = project.desk / "tested"
        side_by_side(
            project,
            ids,
            f"{ADD_LINE}; {ADD_DEPENDENCY}",
            [LOG],
            shared={LOG: "union", "*.lock": LOCK},
            verify=f"{LOCKED} && git rev-parse 'HEAD^{{tree}}' >> {tested}",
            review={"enabled": True},
            merge={"method": method},
        )

        said = project.run().stdout

        assert lines(project) == ["# Changes", *(f"- {id}" for id in project.landed())]
        assert sorted(lines(project, "app.lock")) == sorted(["base", *ids])
        assert not project.calls("repair") and len(project.calls("review")) == len(ids)
        assert "outside its declared files" not in said
        trees = project.host.mirror().git("log", "--first-parent", "--format=%T", "main").split()
        assert set(trees[: len(ids)]) <= set(tested.read_text().split())


@pytest.mark.parametrize(
    "settings",
    [
        {"setup": LOCK},  # as `uv sync` does
        {"setup": f"{LOCKED} && mkdir -p lib && touch lib/tool", "fix": "test -e lib/tool"},
    ],
    ids=["setup-writes-it", "setup-needs-it"],
)
@slow
def test_a_lock_file_is_made_again_whatever_setup_thinks_of_it(project, settings):
    side_by_side(project, "ab", ADD_DEPENDENCY, shared={"app.lock": LOCK}, **settings)
    project.run()
    assert lines(project, "app.lock") == ["a", "b", "base"] and not project.calls("repair")


def test_the_agent_gets_only_the_other_conflicts_and_the_command_runs_after_it(project):
    script = f"{ADD_LINE}; {ADD_DEPENDENCY}; echo $AUTOPILOT_TASK > both"
    side_by_side(project, "ab", script, shared={LOG: "union", "app.lock": LOCK})
    project.agent("repair", f"grep -rl '^<<<<' . > {project.desk}/marked; echo ab > both")

    project.run()

    assert (project.desk / "marked").read_text() == "./both\n"
    assert ") in both\n" in project.prompt("repair", project.landed()[1])
    assert (lines(project, "app.lock"), len(lines(project))) == (["a", "b", "base"], 3)


@slow
def test_a_failing_command_goes_to_a_repair_with_its_output(project):
    command = f"test -e fixed || {{ echo no solution; exit 1; }}; {LOCK}"
    side_by_side(project, "ab", ADD_DEPENDENCY, shared={"app.lock": command})
    project.agent("repair", "touch fixed")
    project.run()
    assert "\nno solution" in project.prompt("repair", project.landed()[1])
    assert lines(project, "app.lock") == ["a", "b", "base"]


@slow
def test_a_command_that_cannot_start_goes_to_a_person(project):
    side_by_side(project, "ab", ADD_DEPENDENCY, shared={"app.lock": "no-such-tool lock"})
    assert "no-such-tool: command not found" in project.run(expect=3).stdout
    project.settings(shared={"app.lock": LOCK})
    project.run()
    assert lines(project, "app.lock") == ["a", "b", "base"] and not project.calls("repair")


@slow
def test_a_pr_that_regenerating_would_undo_is_not_called_merged(project):
    side_by_side(project, "ab", "", shared={"app.lock": "sort -o app.lock app.lock"})
    upgrade = "echo z$AUTOPILOT_TASK >> app.lock"
    project.agent("implement", f"reach $AUTOPILOT_TASK; await a; await b; {upgrade}")
    project.agent("repair", upgrade)
    project.run()
    assert "Nothing is left" in project.prompt("repair", project.landed()[1])
    assert lines(project, "app.lock") == ["base", "za", "zb"]


@slow
@pytest.mark.parametrize(
    ("script", "command"),
    [
        (f"echo '# By' $AUTOPILOT_TASK > {LOG}", LOCK),  # a union of two rewordings
        (ADD_DEPENDENCY, f"{LOCK}; echo more >> deps/base"),
    ],
)
def test_settling_that_changes_the_work_has_it_reviewed_again(project, script, command):
    shared = {LOG: "union", "app.lock": command}
    side_by_side(project, "ab", script, shared=shared, review={"enabled": True})
    project.run()
    assert len(project.calls("review")) == 3 and not project.calls("repair")


@slow
def test_an_approval_outlasts_a_settled_conflict(project):
    shared = {LOG: "union", "app.lock": LOCK}
    side_by_side(project, "ab", f"{ADD_LINE}; {ADD_DEPENDENCY}", shared=shared)
    project.run("--no-merge", expect=3)
    for item in project.inbox():
        project.cli("approve", item["id"])
    project.run("--no-merge")
    assert len(lines(project)) == 3


@slow
def test_a_deleted_or_binary_shared_file_goes_to_an_agent(project):
    script = 'printf "\\0$AUTOPILOT_TASK" > logo; [ $AUTOPILOT_TASK = a ] && rm app.lock || '
    side_by_side(project, "ab", script + "echo b > app.lock", shared={"logo": "union", "*": LOCK})
    project.agent("repair", "echo chosen > logo")
    project.run()
    assert "in app.lock, logo\n" in project.prompt("repair", project.landed()[1])


@slow
@pytest.mark.parametrize("kind", ["local", "github"])
@pytest.mark.parametrize("in_the_checkout", [True, False])
def test_the_repositorys_own_union_attribute_is_obeyed(tmp_path, kind, in_the_checkout):
    with hosted(kind, tmp_path, FILES | {".gitattributes": f"{LOG} merge=union\n"}) as project:
        if not in_the_checkout:
            project.repo.git("switch", "--detach")
            project.repo.git("rm", ".gitattributes")
        side_by_side(project, "ab", ADD_LINE, base="main", review={"enabled": True})
        project.run()
        assert sorted(lines(project)[1:]) == ["- a", "- b"]
        assert not project.calls("repair") and len(project.calls("review")) == 2


@slow
def test_a_stacked_pr_follows_its_parent_through_shared_files(project):
    project.settings(review={"enabled": True}, shared={LOG: "union", "app.lock": LOCK})
    project.plan(pr("a"), pr("b", depends_on=["a"]))
    project.agent("implement", f"usual; {ADD_LINE}; {ADD_DEPENDENCY}")
    project.agent("review", 'await b; [ $N = 1 ] && finding major "Amend" || usual', task="a")
    project.agent("review", "reach b; usual", task="b")
    project.agent("repair", f"echo - more >> {LOG}; echo - > deps/aa; {LOCK}", task="a")

    project.run("--stack")

    assert lines(project)[1:] == ["- a", "- more", "- b"]
    assert lines(project, "app.lock") == ["a", "aa", "b", "base"]
    assert not project.calls("repair", "b") and len(project.calls("review", "b")) == 1


@slow
def test_a_playbooks_tasks_share_files_too(repo, tmp_path):
    project = Chores(repo, tmp_path / "agent", shared={LOG: "union", "app.lock": LOCK})
    project.write(task("a", checks=PASSES), task("b", checks=PASSES))
    together = "reach $AUTOPILOT_TASK; await a; await b; mkdir deps"
    project.agent("task", f"{together}; {ADD_LINE}; {ADD_DEPENDENCY}")

    branch = project.play()["branch"]

    assert repo.git("show", f"{branch}:app.lock") == "a\nb" and len(project.calls("task")) == 2
    assert sorted(repo.git("show", f"{branch}:{LOG}").split("\n")) == ["- a", "- b"]
