"""A plan goes from pending to merged, on the local forge, with a scripted agent."""

import json
import re
from pathlib import Path

from tests.support.project import PLAN, pr
from tests.support.repo import Repo
from tests.support.waiting import wait_for


def test_prs_merge_in_dependency_order_and_leave_nothing_behind(project):
    project.settings(verify="test -f README.md")
    project.plan(pr("a"), pr("b", depends_on=["a"]), pr("c", depends_on=["b"]))
    project.agent("implement", "test -f a.txt && usual", task="b")

    report = project.run().stdout

    assert project.merged() == ["a", "b", "c"]
    assert project.state()["status"] == "done"
    assert "#1 Add a: merged, 1 round, fixed 0, pushed back 0" in report
    assert [role for role, _ in project.calls(task="a")] == ["vet", "implement", "review"]
    assert project.repo.worktrees() == []
    assert project.repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert json.loads(project.cli("status", "story", "--json").stdout) == project.state()

    project.run()
    assert len(project.calls()) == 9


def test_a_failing_check_goes_to_a_repair_with_its_output(project):
    project.plan(pr("a", criteria=["Test command: `cat fixed.txt`", "`ls fixed.txt` exits 0"]))
    project.agent("repair", "touch fixed.txt")

    said = project.run().stdout

    failed = re.findall(r"^\S+ a `(.*)` failed", said, re.MULTILINE)
    assert failed == ["cat fixed.txt", "ls fixed.txt"]
    assert "fixed.txt: No such file" in project.prompt("repair", "a")
    assert "fixed.txt" in project.repo.files()


def test_a_blocked_pr_skips_its_dependants_only_and_can_be_mended_by_hand(project):
    project.plan(
        pr("a", criteria=["Test command: `grep -q right a.txt`"]),
        pr("b", depends_on=["a"]),
        pr("c"),
    )
    project.run(expect=1)
    assert project.statuses() == {"a": "blocked", "b": "skipped", "c": "merged"}
    worktree = project.record("a")["worktree"]
    status = project.cli("status").stdout
    assert worktree in status and "autopilot retry 2026-01-01_story a" in status

    Repo(worktree).write({"a.txt": "right\n"})
    project.cli("retry", PLAN, "a", "--run", cwd=worktree)

    assert project.merged() == ["c", "a", "b"]
    assert project.repo.read("a.txt") == "right"
    assert len(project.calls("implement", "a")) == 1
    assert not Path(worktree).exists()


def test_only_the_blocked_prs_worktree_remains(project):
    project.without_gates()
    project.plan(*(pr(f"p{n}") for n in range(20)), pr("bad", criteria=["Test command: `false`"]))

    project.run(expect=1)

    assert len(project.merged()) == 20
    [worktree] = project.repo.worktrees()
    assert f"worktree: {worktree}" in project.cli("status", "story").stdout


def test_an_agent_that_changes_nothing_is_never_done(project):
    project.plan(pr("a"))
    project.agent("implement", """answer '{"summary": "All done, tests pass"}'""")

    project.run(expect=1)

    record = project.record("a")
    assert (record["status"], record["retry_count"]) == ("blocked", 2)
    assert "changed nothing" in record["error"]
    assert len(project.calls("implement")) == 3
    assert project.merged() == []


def test_two_prs_that_are_green_alone_never_turn_the_base_red(project):
    check = "for f in use_*.sh; do bash -e $f; done\n"
    project.repo.commit(
        {"lib.sh": "old() { :; }\n", "use_1.sh": ". ./lib.sh; old\n", "check.sh": check}
    )
    project.without_gates()
    project.settings(verify="bash -e check.sh")
    project.plan(pr("a", files=["lib.sh", "use_1.sh"]), pr("b", files=["use_2.sh"]))
    project.agent("implement", "await b; sed -i.bak s/old/new/ lib.sh use_1.sh; rm *.bak", task="a")
    project.agent("implement", "reach b; await go; echo '. ./lib.sh; old' > use_2.sh", task="b")
    project.agent("repair", "echo '. ./lib.sh; new' > use_2.sh")

    run = project.start("run", PLAN)
    wait_for(project.merged)
    project.release("go")
    project.finish(run)

    assert project.merged() == ["a", "b"]
    assert project.calls("repair") == [("repair", "b")]
    assert project.repo.read("use_2.sh") == ". ./lib.sh; new"


def test_a_conflict_is_repaired_and_its_markers_never_land(project):
    project.without_gates()
    project.settings(merge={"method": "merge"})
    project.plan(pr("a"), pr("b"))
    project.agent(
        "implement", "reach $AUTOPILOT_TASK; await a; await b; usual; echo $AUTOPILOT_TASK > both"
    )
    project.settings(fix="! test -e refused")
    # It leaves one marker, in a commit that `fix` refuses; then that one; then none.
    repairs = [
        "printf 'a\\n=======\\nb\\n' > both; touch refused",
        "rm refused",
        "printf 'a\\nb\\n' > both",
    ]
    cases = "".join(f"{n}) {script};; " for n, script in enumerate(repairs, 1))
    project.agent("repair", f"case $N in {cases}esac")

    project.run()

    assert "conflicts with main" in project.prompt("repair", project.merged()[1])
    assert project.repo.read("both") == "a\nb"
    assert "=======" not in project.repo.git("log", "--patch", "--diff-merges=on", "main")


def test_prs_that_claim_the_same_folder_take_turns_and_others_run_beside_them(project):
    project.without_gates()
    project.plan(pr("a", files=["src/"]), pr("b", files=["src/*.py"]), pr("c"))
    project.agent("implement", "reach a; await c; usual", task="a")
    project.agent("implement", "test -f a.txt && usual", task="b")
    project.agent("implement", "reach c; await a; usual", task="c")

    project.run()

    assert len(project.calls("implement")) == 3


def test_waves_are_barriers_only_when_asked_for(project):
    project.without_gates()
    project.plan(pr("slow"), pr("quick"), pr("next", depends_on=["quick"]))
    project.agent("implement", "await go; usual", task="slow")
    project.agent("implement", "test -f slow.txt && usual", task="next")

    run = project.start("run", PLAN, "--waves")
    wait_for(lambda: project.record("quick").get("cleaned"))
    project.release("go")
    project.finish(run)

    assert project.merged() == ["quick", "slow", "next"]
    assert len(project.calls("implement", "next")) == 1


def test_a_dry_run_writes_nothing(project, home):
    project.plan(pr("a"), pr("b", depends_on=["a"]))

    shown = project.run("--dry-run").stdout

    assert "Wave 2" in shown and "Would merge into main" in shown
    assert project.state() == {"prs": {}} and project.calls() == []
    assert [path.name for path in home.iterdir()] == [".gitconfig"]


def test_no_merge_leaves_ready_branches_and_notices_a_merge_by_hand(project):
    project.without_gates()
    project.plan(pr("a"), pr("b", depends_on=["a"]))

    state = json.loads(project.run("--no-merge", "--json", expect=3).stdout)
    assert (state["status"], project.merged()) == ("in_progress", [])

    project.repo.git("merge", "--squash", "feature/a")
    project.repo.git("commit", "--message", "By hand")
    project.run("--no-merge", expect=3)
    assert project.statuses() == {"a": "merged", "b": "review"}
    hint = project.cli("status").stdout.splitlines()[-1]
    assert hint.startswith("Resume with: autopilot run ") and hint.endswith(" --no-merge")

    project.cli("resume")
    assert project.merged() == ["b"]


def test_the_todo_moves_to_done_with_the_list_of_prs(project):
    project.without_gates()
    project.repo.commit({"todos/doing/x.md": "# Make a\n"})
    project.plan(pr("a"), source_todo="todos/doing/x.md")

    project.run()

    assert "# Make a" in project.prompt("implement", "a")
    assert "#1 Add a" in (project.path / "todos/done/x.md").read_text()
    assert not (project.path / "todos/doing/x.md").exists()
    assert "todos/doing/x.md" in project.repo.files()


def test_a_lone_spec_runs_as_one_pr(project):
    project.without_gates()
    project.repo.write({"idea.md": "# Add it\n\n## Acceptance Criteria\n- Test command: `true`\n"})

    project.cli("run", "idea.md")

    assert project.repo.subjects()[0].startswith("Add it")
    assert "1 of 1 merged" in project.cli("status", "idea.md").stdout


def test_setup_copy_and_fix(project):
    project.repo.commit({".gitignore": ".env\n"})
    project.repo.write({".env": "MODE=test\n"})
    project.without_gates()
    project.settings(
        setup="touch made", copy=[".env"], fix="echo fixed > generated", verify="ls made .env"
    )
    project.plan(pr("a"))
    project.agent("implement", "ls made .env && usual && git add -A && git commit -qm mine")

    project.run()

    assert project.repo.files() == [".gitignore", "README.md", "a.txt", "generated"]


def test_a_setup_that_fails_in_silence_still_has_a_cause(project):
    project.settings(setup="exit 7")
    project.plan(pr("a"))

    assert "`setup` failed: (exit status 7)" in project.run(expect=3).stdout
