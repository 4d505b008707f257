"""Playbooks through the real CLI, with the scripted agent."""

import json
import signal
from pathlib import Path

from tests.playbooks.books import FAILS, FILE, PASSES, book, statuses, task
from tests.support.hosted import hosted


def test_work_is_checked_and_kept_on_a_branch_and_worktree_of_its_own(project):
    checks = [
        {"type": "file_exists", "path": "a.txt"},
        {"type": "file_contains", "path": "a.txt", "pattern": "a"},
        {"type": "command", "run": "cat a.txt; exit 4", "expect_exit": 4, "expect_output": "a"},
        {"type": "agent_confirms", "description": "It reads well"},
    ]
    project.repo.write({".claude/agents/poet.md": "You rhyme."})
    project.write(
        task("a", checks=checks, executor="custom:poet"),
        task("b", "a", capability="research", executor="custom:nobody", prompt="Open a PR"),
    )
    project.agent("task", 'test -f a.txt && answer \'{"summary": "Saw a"}\'', task="b")
    main = project.repo.tip()

    run = project.play()

    assert statuses(run) == {"a": "done", "b": "done"} and run["tasks"]["b"]["output"] == "Saw a"
    assert project.repo.tip() == main and "a.txt" in project.repo.files(run["branch"])
    assert Path(run["worktree"], "a.txt").exists()
    assert "opened no PR" in run["tasks"]["b"]["flags"][0]
    assert "You rhyme." in project.prompt("task", "a")
    assert "find things out" in project.prompt("task", "b")
    assert "It reads well" in project.prompt("judge", "a")
    assert "b.txt exists" in project.prompt("judge", "b")
    assert "chore: done, 2 of 2 done" in project.cli("report").stdout
    assert "== b: " in project.cli("logs", FILE, "b").stdout

    project.cli("clean")
    assert not Path(run["worktree"]).exists() and "a.txt" in project.repo.files(run["branch"])


def test_each_kind_of_check_can_fail_and_skip_takes_all_downstream(project):
    failing = {
        "absent": [{"type": "file_exists", "path": "gone"}],
        "lacks": [{"type": "file_contains", "path": "README.md", "pattern": "S.ratch"}],
        "silent": [{"type": "command", "run": "true", "expect_output": "yes"}],
        "doubted": [{"type": "agent_confirms", "description": "It sings"}],
        "judged": [],
    }
    tasks = [task(name, checks=checks, on_failure="skip") for name, checks in failing.items()]
    project.write(*tasks, task("b", "absent"), task("c", "b"), task("free", checks=PASSES))
    project.agent("task", "true")
    project.agent("judge", "verdicts false")
    project.settings(hooks={"on_error": [{"run": "cat >> errors"}]})

    run = project.play(expect=1)

    assert statuses(run) == dict.fromkeys([*failing, "b", "c"], "skipped") | {"free": "done"}
    errors = map(json.loads, (project.path / "errors").read_text().splitlines())
    assert sorted(event["pr"]["id"] for event in errors) == sorted(failing)


def test_a_task_starts_when_ready_and_a_collision_is_done_again(project):
    project.write(
        *(task(*names, checks=PASSES) for names in (["slow"], ["a"], ["b", "a"], ["c", "b"]))
    )
    project.agent("task", "await go; echo slow$N > same", task="slow")
    project.agent("task", "echo b > same", task="b")
    project.agent("task", "reach go", task="c")

    assert project.repo.read("same", project.play()["branch"]) == "slow2"


def test_stop_lets_siblings_finish_and_retry_takes_a_persons_edit(project):
    fixed = [{"type": "file_exists", "path": "fixed"}]
    project.settings(hooks={"on_error": [{"run": f"touch {project.desk}/marks/failed"}]})
    project.write(task("a", checks=fixed), task("b", checks=PASSES), task("c", "b", checks=PASSES))
    project.agent("task", "await failed; usual", task="b")

    run = project.play(expect=1)
    assert statuses(run) == {"a": "blocked", "b": "done", "c": "skipped"}

    Path(run["tasks"]["a"]["worktree"], "fixed").write_text("by hand")
    project.cli("retry", "chore", "a", "--run")
    assert {"a.txt", "b.txt", "c.txt", "fixed"} <= set(project.repo.files(run["branch"]))
    assert len(project.calls("task", "a")) == 1


def test_retry_is_one_more_try_that_is_told_what_failed(project):
    project.write(task("a", checks=FAILS, on_failure="retry"))

    assert statuses(project.play(expect=1)) == {"a": "blocked"}
    assert len(project.calls("task")) == 2 and "`false` failed" in project.prompt("task", "a", 2)


def test_a_fallback_runs_only_in_place_of_a_failed_task(project):
    project.write(
        task("a", checks=FAILS, on_failure="fallback:spare"),
        task("spare", checks=PASSES),
        task("b", "a", checks=PASSES, on_failure="fallback:unused"),
        task("unused"),
    )
    project.agent("task", "usual; echo From the spare", task="spare")

    run = project.play()

    assert [name for _, name in project.calls("task")] == ["a", "spare", "b"]
    assert project.repo.files(run["branch"]) == ["README.md", "b.txt", "spare.txt"]
    assert "From the spare" in project.prompt("task", "b")
    assert "autopilot retry" not in project.cli("report").stdout


def test_a_fallback_that_has_run_does_not_excuse_a_second_failure(project):
    failing = {"checks": FAILS, "on_failure": "fallback:spare"}
    project.write(task("a", **failing), task("b", "a", **failing), task("spare", checks=PASSES))

    run = project.play(expect=1)

    assert statuses(run) == {"a": "skipped", "b": "blocked", "spare": "done"}
    assert "used already" in run["tasks"]["b"]["error"]


def test_a_reply_is_the_output_and_a_rejected_check_blocks(project):
    asks = [{"type": "human", "prompt": "Good?"}]
    project.write(task("ask", executor="human", output="reply.md"), task("b", "ask", checks=asks))

    run = project.play(expect=3)
    assert project.answer(note="Use tabs")["question"] == "Do ask"
    Path(run["worktree"], "mine").write_text("by hand")
    project.cli("resume", expect=3)
    assert project.repo.read("mine", run["branch"]) == "by hand"
    assert "Use tabs" in project.prompt("task", "b")
    assert project.repo.read("reply.md", run["branch"]) == "Use tabs"

    assert project.answer("reject")["question"] == "Good?"
    assert statuses(project.play(expect=1)) == {"ask": "done", "b": "blocked"}


def test_variables_tell_runs_apart_and_a_missing_one_exits_2(project):
    project.write(task("ask", executor="human"), variables={"x": ""})
    assert "--var x=VALUE" in project.cli("playbook", "run", "chore", expect=2).stderr

    one, two, again = (project.play("--var", f"x={x}", expect=3)["plan_dir"] for x in "121")
    assert one == again != two

    assert "several" in project.cli("skip", "chore", "ask", expect=2).stderr
    project.cli("skip", one, "ask")
    assert [item["target"] for item in project.inbox()] == [two]


def test_a_killed_run_adopts_its_agent_and_a_cancelled_one_keeps_its_edits(project):
    project.write(task("a", checks=PASSES), task("b", "a", checks=PASSES))
    project.agent("task", "reach a; await go; usual", task="a")
    project.agent("task", "[ -e half ] && exit; touch half; reach b; await never", task="b")
    first = project.start("playbook", "run", FILE)
    project.reached("a")
    project.cli("playbook", "run", FILE, expect=4)
    first.send_signal(signal.SIGKILL)
    first.wait()

    second = project.start("playbook", "run", FILE)
    project.release("go")
    project.reached("b")
    project.cli("cancel", "chore")
    project.finish(second, expect=130)

    assert project.repo.files(project.play()["branch"]) == ["README.md", "a.txt", "half"]
    assert len(project.calls("task", "a")) == 1


def test_create_pr_goes_through_the_gates_and_heeds_no_merge(project):
    project.settings(verify="test ! -e a.txt -o -e fixed")
    project.write(task("a", checks=PASSES), task("ship", "a", executor="custom:create-pr"))
    project.agent("repair", "touch fixed")

    project.play("--no-merge", expect=3)
    project.play("--unattended", expect=3)
    assert project.repo.files() == ["README.md"]

    project.answer()
    project.play()
    assert project.repo.files() == ["README.md", "a.txt", "fixed"]
    assert project.calls("review") == [("review", "ship")]


def test_on_a_hosted_forge_only_the_pr_is_pushed_and_ci_is_awaited(tmp_path):
    with hosted("github", tmp_path) as project:
        seen = []
        project.ci(lambda sha, branch: seen.append(branch) or "success")
        tasks = task("a", checks=PASSES), task("ship", "a", executor="custom:create-pr")
        project.repo.write({FILE: book(*tasks)})

        run = json.loads(project.cli("playbook", "run", FILE, "--json").stdout)

        assert run["tasks"]["ship"]["number"] == 1
        assert "a.txt" in project.repo.files(run["tasks"]["ship"]["landed"])
        assert any(branch.endswith("-ship") for branch in seen) and run["branch"] not in seen


def test_the_shipped_playbooks_run_to_the_end(project):
    project.agent("task", "echo Notes > CHANGELOG.md", task="write")
    project.agent("task", "echo Nothing to update", task="update")
    for name, flags in (("implement-from-issue", ["--var", "issue=Add x"]), ("release-notes", [])):
        project.play(*flags, file=name, expect=3)
        project.answer()
        project.play(*flags, file=name)
    assert {"implement.txt", "CHANGELOG.md"} <= set(project.repo.files())

    main = project.repo.tip()
    assert (
        "no PR was needed"
        in project.play(file="update-dependencies")["tasks"]["submit"]["flags"][0]
    )
    assert project.repo.tip() == main


def test_a_schedule_starts_it_and_an_answer_carries_it_on(project, home):
    project.write(task("ask", executor="human", prompt="{{ variables.x }}?"), variables={"x": ""})
    project.cli("schedule", "add", "chore", "--cron", "0 2 * * *", "--var", "x=Go")
    [file] = home.rglob("schedules/*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"next_run": "2020-01-01T02:00Z"}))

    project.cli("tick", expect=None)
    assert project.answer()["question"] == "Go?"
    project.cli("tick", expect=None)

    assert project.standing()["status"] == "done"


def test_a_playbooks_hooks_start_another_and_send_its_branch_when_asked(project):
    project.without_gates()
    project.write(task("next", checks=PASSES), name="follow")
    (project.path / FILE).rename(project.path / "playbooks/follow.yml")
    hooks = [{"trigger": "follow", "context": "Tidy up"}, {"trigger": "create-pr"}]
    project.write(task("a", checks=PASSES), hooks={"after_complete": hooks})

    project.play()
    assert "Tidy up" in project.prompt("task", "next") and project.repo.files() == ["README.md"]

    project.answer()
    project.cli("resume", "chore")
    assert project.repo.files() == ["README.md", "a.txt"]


def test_cancel_reaches_a_playbook_that_a_hook_started(project):
    project.write(task("next"), name="follow")
    (project.path / FILE).rename(project.path / "playbooks/follow.yml")
    project.write(task("a"), hooks={"before_start": [{"trigger": "follow"}]})
    project.agent("task", "touch half; reach working; await never", task="next")
    run = project.start("playbook", "run", FILE)
    project.reached("working")

    project.cli("cancel", "chore")

    project.finish(run, expect=130)
    assert Path(project.standing("follow")["tasks"]["next"]["worktree"], "half").exists()


def test_validate_shows_waves_and_a_dry_run_starts_nothing(project):
    project.write(task("a"), task("b", "a"))
    said = json.loads(project.cli("validate", FILE, "--json").stdout)
    assert said == {"ok": True, "problems": [], "waves": [["a"], ["b"]]}
    assert "judge: b.txt exists" in project.cli("validate", "chore").stdout
    assert "◀─ a" in project.cli("playbook", "run", FILE, "--dry-run").stdout
    assert "has no run here" in project.cli("status", "chore", expect=2).stderr

    project.write(task("a", "ghost"))
    assert f"{FILE}:9: error" in project.cli("validate", FILE, expect=2).stderr


def test_a_task_asks_and_later_tasks_hear_the_answer_and_its_deviations(project):
    project.write(task("a", checks=PASSES), task("b", "a", checks=PASSES))
    script = """
    if [ $N = 1 ]; then echo half > half.txt; answer '{"question": "Which port?"}'
    else test -f half.txt && answer '{"summary": "Done", "deviations": ["It is in half.txt"]}'; fi
    """
    project.agent("task", script, task="a")

    project.play(expect=3)
    assert project.answer(note="8080")["question"] == "Which port?"
    run = project.play()

    assert project.repo.read("half.txt", run["branch"]) == "half"
    assert "Which port?\nAnswer: 8080" in project.prompt("task", "a", 2)
    assert all(s in project.prompt("task", "b") for s in ("Answer: 8080", "It is in half.txt"))
