"""Good work gets through vetting, review and typed verification; and each loop ends."""

from tests.support.project import PLAN, pr
from tests.support.repo import Repo
from tests.support.waiting import wait_for

DECLINE = """answer '{"declined": [{"id": "f1", "reason": "the caller checks it"}]}'"""


def test_a_vetting_blocker_gets_one_second_look(project):
    project.plan(pr("a", select=["retired"]), pr("b"))
    project.agent("vet", "if [ $N = 1 ]; then finding blocker 'no such API'; else usual; fi", "a")
    project.agent("vet", "finding blocker 'cannot be done'", "b")

    project.run(expect=1)
    assert "no reviewer named 'retired'" in project.run(expect=1).stderr

    assert "no such API" in project.prompt("vet", "a", 2)
    assert "Write the file" in project.prompt("implement", "a")
    assert project.calls(task="b") == [("vet", "b")] * 2
    assert project.statuses() == {"a": "merged", "b": "blocked"}


def test_a_finding_is_repaired_and_reviewed_again_but_a_minor_is_only_reported(project):
    project.plan(pr("a"))
    project.agent("implement", "usual; touch stray.txt")
    project.agent("review", "[ $N = 1 ] && finding major 'off by one' || finding minor 'a nit'")
    project.settings(fix="! grep sloppy a.txt")
    project.agent("repair", "[ $N = 1 ] && echo sloppy > a.txt || echo better > a.txt")

    report = project.run().stdout

    assert all("off by one" in project.prompt("repair", "a", n) for n in (1, 2))
    assert "outside the files that the PR declared" in project.prompt("review", "a")
    assert project.record("a")["review_summary"] == {"rounds": 2, "fixed": 1, "pushed_back": 0}
    assert "[minor] a nit" in report and "outside its declared files: stray.txt" in report


def test_a_declined_blocker_merges_with_a_flag_only_if_a_judge_agrees(project):
    project.plan(pr("fair"), pr("unfair"))
    project.agent("review", "finding blocker 'unchecked input'")
    project.agent("repair", DECLINE)
    project.agent("judge", "verdicts false", task="unfair")

    report = project.run(expect=1).stdout

    assert project.statuses() == {"fair": "merged", "unfair": "blocked"}
    assert "flag: declined [blocker] unchecked input (the caller checks it)" in report
    assert project.record("fair")["review_summary"] == {"rounds": 2, "fixed": 0, "pushed_back": 1}


def test_review_ends_at_its_cap_or_as_soon_as_nothing_changes(project):
    project.settings(review={"max_rounds": 3})
    project.plan(pr("busy"), pr("idle"))
    project.agent("review", "finding major 'still wrong'")
    project.agent("repair", "echo $N > busy.txt", task="busy")

    project.run(expect=1)

    assert len(project.calls("review", "busy")) == 3
    assert "did not settle in 3 rounds" in project.record("busy")["error"]
    assert project.record("busy")["review_summary"]["fixed"] == 0
    assert len(project.calls("review", "idle")) == 1
    assert "no progress" in project.record("idle")["error"]


def test_a_large_pr_has_three_reviewers_side_by_side_and_a_skeptic(project):
    project.plan(pr("a", size="L"))
    project.agent("review", "reach r$N; await r1; await r2; await r3; finding major 'imagined'")
    project.agent("judge", "verdicts false")

    report = project.run().stdout

    assert "refuted by the skeptic: [major] imagined" in report
    assert len({project.prompt("review", "a", n) for n in (1, 2, 3)}) == 3
    assert "imagined" in project.prompt("judge", "a")
    assert project.calls("repair") == []
    assert project.record("a")["review_summary"] == {"rounds": 1, "fixed": 0, "pushed_back": 1}


def test_a_limit_silence_or_broken_json_from_a_reviewer_is_not_approval(project):
    answers = {
        "silent": "true",
        "prose": "echo Looks good to me",
        "broken": """answer '{"findings": ['""",
        "empty": "answer '{}'",
        "severity": "finding trivial x",
        "limit": "exit 75",
    }
    # The limit pauses only its own reviewer, so that the others are still asked.
    limited = {**project.scripted, "env": {"ACCOUNT": "other"}}
    project.settings(
        vetting=False,
        limits={"retries": 0, "max_wait": 1},
        agents={"scripted": project.scripted, "limited": limited},
        roles={"default": "scripted"},
    )
    project.plan(*(pr(id, select=["limited" if id == "limit" else "scripted"]) for id in answers))
    for id, script in answers.items():
        project.agent("review", script, task=id)

    project.run(expect=3)

    assert project.merged() == []
    assert sorted(task for _, task in project.calls("review")) == sorted(answers)
    assert project.statuses() == dict.fromkeys(answers, "blocked") | {"limit": "review"}


def test_typed_criteria_go_commands_first_then_judges_then_a_person(project):
    verification = [
        {"id": "legal", "type": "human", "prompt": "Is the wording approved?"},
        {"id": "wise", "type": "advisor_judge", "rubric_ref": "rubric.md"},
        {"id": "says", "type": "programmatic", "argv": ["cat", "a.txt"]}
        | {"check": {"stdout_equals": "right"}},
    ]
    project.repo.write({f"{PLAN}/rubric.md": "Prefer plain words."})
    project.plan(pr("a", criteria=["The file holds one word"], verification=verification), pr("b"))
    project.agent("repair", "echo right > a.txt")

    project.run(expect=3)

    roles = [role for role, _ in project.calls(task="a")]
    assert roles == ["vet", "implement", "repair", "review", "judge", "advisor"]
    assert "Prefer plain words." in project.prompt("advisor", "a")
    assert project.merged() == ["b"]
    [item] = project.inbox()
    assert item["question"] == "Is the wording approved?" and "+right" in item["evidence"]

    project.cli("approve", item["id"])
    project.run()
    assert project.merged() == ["b", "a"] and len(project.calls(task="a")) == len(roles)


def test_a_person_is_told_when_the_diff_to_approve_is_not_whole(project):
    project.without_gates()
    project.plan(pr("a", verification=[{"id": "ok", "type": "human", "prompt": "Fine?"}]))
    project.agent("implement", "seq 20000 > a.txt")

    project.run(expect=3)

    [item] = project.inbox()
    assert "+1\n+2\n" in item["evidence"] and "+20000" not in item["evidence"]
    assert item["evidence"].endswith("\n[cut short at 50,000 characters]")


def test_an_approval_does_not_merge_a_later_commit(project):
    project.without_gates()
    project.plan(pr("a", verification=[{"id": "ok", "type": "human", "prompt": "Fine?"}]))
    project.run(expect=3)
    [first] = project.inbox()
    project.cli("approve", first["id"])
    project.repo.git("switch", "feature/a")
    project.repo.commit({"a.txt": "slipped in\n"})
    project.repo.git("switch", "main")

    run = project.start("run", PLAN, "--wait")
    wait_for(lambda: project.record("a").get("asked") not in (None, first["id"]))
    [second] = project.inbox()
    assert "+slipped in" in second["evidence"] and project.merged() == []

    project.cli("reject", second["id"], "--note", "Not that")
    project.finish(run, expect=1)
    assert "Not that" in project.record("a")["error"]


def test_must_print_nothing_passes_on_no_match_and_fails_on_an_error_or_a_timeout(project):
    project.without_gates()
    hangs = {"id": "t", "type": "programmatic", "argv": ["sleep", "20"], "timeout_sec": 0.1}
    project.plan(
        pr("none", criteria=["`grep -n TODO README.md` returns no matches"]),
        pr("error", criteria=["`grep -n TODO missing.md` returns no matches"]),
        pr("match", criteria=["`grep -n Scratch README.md` returns no matches"]),
        pr("hangs", verification=[hangs | {"check": {"stdout_equals": ""}}]),
    )

    project.run(expect=1)

    assert project.merged() == ["none"]


def test_repairs_end_at_their_bound_or_without_progress(project):
    project.without_gates()
    varying = ["Test command: `cat $(ls *.txt) && false`"]
    project.plan(
        pr("attempts", criteria=varying, bound={"max_attempts": 2}),
        pr("same", criteria=["Test command: `ls missing`"]),
        pr("circle", criteria=varying),
        pr("slow", bound={"max_wall_seconds": 0.5}),
    )
    project.agent("repair", "echo $N > $AUTOPILOT_TASK.txt")
    project.agent(
        "repair", "[ $N = 1 ] && echo x > circle.txt || echo circle > circle.txt", "circle"
    )
    project.agent("implement", "usual; await never", task="slow")

    project.run(expect=1)

    repairs = {id: len(project.calls("repair", id)) for id in project.statuses()}
    assert repairs == {"attempts": 2, "same": 1, "circle": 2, "slow": 0}
    assert "max_wall_seconds" in project.record("slow")["error"]


def test_a_protected_edit_is_sent_back_once_and_then_needs_a_person(project):
    project.without_gates()
    workflow = ".github/workflows/ci.yml"
    project.plan(pr("undoes"), pr("insists"), pr("declares", files=["declares.txt", workflow]))
    project.agent(
        "implement", "usual; mkdir -p .github/workflows; echo x > .github/workflows/ci.yml"
    )
    project.agent("repair", "rm -r .github", task="undoes")

    project.run(expect=3)

    assert sorted(project.merged()) == ["declares", "undoes"]
    assert sorted(project.calls("repair")) == [("repair", "insists"), ("repair", "undoes")]
    [item] = project.inbox()
    assert workflow in item["question"] and project.record("insists")["number"] is None
    project.cli("approve", item["id"])
    project.run()


def test_a_secret_that_a_person_commits_by_mistake_never_reaches_the_forge(hub):
    [token] = hub.host.env.values()
    hub.plan(pr("a", criteria=["Test command: `ls fix`"]))
    hub.run(expect=1)
    Repo(hub.record("a")["worktree"]).commit({"fix": "by hand", "notes": token})
    hub.agent("repair", "rm notes")
    hub.settings(merge={"method": "merge"})

    hub.cli("retry", PLAN, "a", "--run")

    assert hub.on_main("fix") == "by hand"
    assert token not in hub.host.mirror().git("log", "--patch", "--all")


def test_the_real_diff_sets_the_size_whatever_was_planned(project):
    project.settings(vetting=False)
    project.plan(pr("a", size="S"))
    project.agent("implement", "seq 401 > a.txt")

    report = project.run().stdout

    assert len(project.calls("review")) == 3
    assert "flag: no command tested it" in report


def test_criteria_that_change_between_runs_are_judged_afresh(project):
    project.without_gates()
    project.plan(pr("a"))
    project.run("--no-merge", expect=3)
    project.plan(pr("a", criteria=["The file is a sonnet"]))
    project.agent("judge", "verdicts false")

    project.run(expect=1)

    assert project.merged() == []
