"""Test commands are run whatever words follow, and judges see what they did."""

from tests.support.project import pr


def test_a_command_is_run_before_its_claim_is_judged(project):
    project.settings(vetting=False, verify="echo verified $((1 + 1))")
    counted = ["Test command: `echo $((60 + 5)) pass` — all of them", "Test command: `tool <file>`"]
    project.plan(
        pr("bad", criteria=["Test command: `false` — 65 pass"]),
        pr("good", criteria=counted, size="L"),
    )
    project.agent("review", "[ $N -le 3 ] && finding major 'off by one' || usual")
    project.agent("repair", "echo better > good.txt", "good")

    ran = project.run(expect=1)

    assert project.statuses() == {"bad": "blocked", "good": "merged"}
    assert project.calls("judge", "bad") == []
    judge, skeptic = (project.prompt("judge", "good", n) for n in (1, 2))
    assert "This review finding is real" in skeptic
    for prompt in (judge, skeptic):
        assert all(text in prompt for text in ("c1, exit status 0", "\n65 pass", "\nverified 2"))
    # Once for each patch, and not again in the merge queue.
    assert len(project.calls("judge", "good")) == 3
    assert "flag: c2 has a test command that is judged, not run" in ran.stdout
