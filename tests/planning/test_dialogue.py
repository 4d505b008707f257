"""The conversation, in a real terminal, with a scripted planner."""

import pytest

from tests.support.proposals import TODO, plans, proposal, proposed

ONE, TWO = proposal(proposed("a")), proposal(proposed("a"), proposed("b"))


@pytest.fixture(autouse=True)
def without_gates(project):
    project.without_gates()


def test_answer_questions_change_the_split_accept_and_run(project, planner, terminal):
    planner(proposal(questions=["CSV or TSV?"]), ONE, TWO)
    user = terminal("plan", TODO)

    assert "CSV or TSV?" in user.answer("What now? [r]evise, [c]ancel", "r")
    user.answer("Your answers", "TSV, please")
    assert "branch:" in user.answer("What now?", "")
    user.answer("What now?", "split")
    user.answer("How many", "lots")
    user.answer("What now?", "s")
    user.answer("How many", "2")
    assert "Wave 1, side by side" in user.answer("What now?", "v")
    user.expect_exact("test -f b.txt")
    assert plans(project.repo) == []
    user.answer("What now?", "a")
    user.answer("When should it run?", "n")

    user.ends(0)
    assert sorted(project.merged()) == ["a", "b"]
    last = project.prompt("plan", "", 3)
    assert "CSV or TSV?" in last and "TSV, please" in last and "exactly 2 PRs" in last


def test_a_failed_revision_keeps_the_proposal_which_is_then_scheduled(project, planner, terminal):
    planner(ONE)
    user = terminal("design", "export")

    assert "on the base: fails" in user.answer("What now?", "revise")
    project.agent("plan", "exit 77")
    user.answer("What should change", "Make it faster")
    assert "above is unchanged" in user.answer("What now?", "accept")
    user.answer("When should it run?", "s")
    user.answer("At what time", "2001-01-01")
    assert "in the past" in user.answer("When should it run?", "s")
    user.answer("At what time", "2099-01-02T03:00")

    assert "2099-01-02 03:00" in user.ends(0)
    assert len(plans(project.repo)) == 1 and project.merged() == []


def test_a_blocker_or_failed_vetting_is_shown_and_must_be_overruled(project, planner, terminal):
    project.settings(vetting=True)
    project.agent("vet", "finding blocker 'No such API'")
    planner(ONE)
    user = terminal("plan", TODO)

    user.expect_exact("plan by scripted")
    assert "[blocker] No such API" in user.answer("What now?", "a")
    user.answer("It has a blocker", "n")
    user.answer("What now?", "r")
    project.agent("vet", "exit 77")
    user.answer("What should change", "Use another API")
    assert "Vetting could not be done" in user.answer("What now?", "a")
    user.answer("It has not been vetted", "y")
    user.answer("When should it run?", "later")

    assert "autopilot run docs/loops/" in user.ends(0)
    assert len(project.calls()) == 4


@pytest.mark.parametrize(("keys", "status"), [("c\n", 0), ("\x03", 130), ("\x04", 130)])
def test_cancel_ctrl_c_and_eof_write_nothing(project, planner, terminal, keys, status):
    planner(ONE)
    user = terminal("plan", TODO)

    user.press("[c]ancel: ", keys)

    assert "Nothing was written" in user.ends(status)
    assert not (project.path / "docs").exists()
