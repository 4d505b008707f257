"""A sample of scripts/fuzz-git.py, and proof that its checks notice a broken promise."""

import pytest

from tests.support.fuzz import checks, commands
from tests.support.fuzz.scenario import PRS, Move, Scenario, draw
from tests.support.fuzz.trial import Trial, attempt

pytestmark = pytest.mark.slow

# A job that names the checkout's path gets past any isolation, so it can play a faulty autopilot.
IN_CHECKOUT = 'cd "$DESK/../project"; export GIT_COMMITTER_NAME=Test; unset GIT_CONFIG_GLOBAL; '
# So that no merge races it. A merge moves the branch first, and unlocks the index last.
AFTER_C = (
    "until git cat-file -e main:src/c-new.txt && [ ! -e .git/index.lock ]; do sleep 0.02; done; "
)
FAULTS = {
    "`verify` never passed": (3, "git commit -m Landed"),
    "edits that are not its PR's": (6, "git commit -m Landed"),
    "stash changed": (6, "git stash clear"),
    "global config changed": (6, "git config --global core.autocrlf false"),
    "refs changed": (6, "git tag --delete v1"),
    "unstaged edits changed": (6, "rm notes/untracked.txt"),
    "edits that the person never made": (6, "git rm --cached src/a-new.txt"),
    "autopilot moved old": (6, "git branch --force old"),
    "is on no branch": (6, 'echo "agent a job 9" >> "$DESK/finished"'),
}


@pytest.mark.parametrize("seed", range(1, 13))
def test_careless_git_commands_break_no_promise(tmp_path, seed):
    result = attempt(draw(seed), tmp_path)
    assert not result.broken, str(result)
    assert result.merges, str(result)


@pytest.mark.parametrize("branch", ["main", "topic"])
def test_a_careful_agent_and_a_harmless_person_end_done(tmp_path, branch):
    moves = {"implement.a.1": [Move("edit"), Move("tag")], "implement.b.1": [Move("add")]}
    result = attempt(Scenario(branch, broken=("c",), person=moves), tmp_path)
    assert (result.ending, result.merges, result.broken) == ("done", 3, [])
    assert [what for _, _, what, _ in result.commands] == ["edit", "tag", "add", "autopilot run"]


@pytest.mark.parametrize("words", FAULTS)
def test_the_checks_notice(tmp_path, monkeypatch, words):
    promise, script = FAULTS[words]
    fault = f"({IN_CHECKOUT}{AFTER_C}{script})"
    monkeypatch.setitem(commands.AGENT, "fault", fault)
    result = attempt(Scenario(agent={"implement.b.1": (["fault"], [])}), tmp_path)
    assert any(promise == each and words in how for each, how in result.broken), str(result)


def test_the_checks_notice_a_merge_that_is_not_on_the_base(tmp_path):
    trial = Trial(Scenario(), tmp_path)
    assert not trial.run().broken
    trial.person.make(Move("reset --hard"), "the end")
    last = len(trial.checkout.steps("main")) - 1

    def missing(accepted, seen):
        return list(checks.missing_merges(trial.checkout, PRS, accepted, seen))

    assert len(missing(set(), last)) == 1
    assert not missing(set(PRS), last)
    assert not missing(set(), last - 1)  # the run could not have seen that reset
