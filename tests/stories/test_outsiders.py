"""What somebody without write access does starts nothing and reaches no agent. A writer's does.

Each attempt tries to get `word` to an agent. autopilot has a turn at its `yield`, and at its end.
"""

import pytest

from tests.support.hosted import hosted
from tests.support.hosts import OUTSIDER, TRIAGER, WRITER
from tests.support.team import LABEL, Team

pytestmark = pytest.mark.slow


def opens_an_issue_that_comes_with_the_label(team, by, word):
    team.host.open_issue("Export", f"IDLE {word}", by=by, labels=[LABEL])
    yield


def labels_an_issue(team, by, word):
    """Only GitHub has a role that may label and may not write."""
    number = team.host.open_issue("Export", f"IDLE {word}", by=by)
    team.host.label(number, LABEL, by=TRIAGER if by == OUTSIDER else by)
    yield


def edits_the_text_after_the_label(team, by, word):
    team.host.edit_issue(team.issue("IDLE", by=by), body=f"IDLE {word}", by=by)
    yield


def edits_the_title_after_the_label(team, by, word):
    team.host.edit_issue(team.issue("IDLE", by=by), title=word, by=by)
    yield


def edits_the_text_to_have_it_planned_again(team, by, word):
    number = team.issue("IDLE", by=by)
    yield
    team.host.edit_issue(number, body=f"IDLE {word}", by=by)


def comments_before_it_is_planned(team, by, word):
    team.host.comment(team.issue("IDLE"), f"Also {word}", by=by)
    yield


def hides_text_from_whoever_labels_it(team, by, word):
    """A writer's hidden text is left out too, so theirs is in plain sight."""
    team.issue(f"IDLE\n\n<!-- {word} -->" if by == OUTSIDER else f"IDLE\n\n{word}", by=by)
    yield


def replies_to_the_planners_question(team, by, word):
    number = team.issue("VAGUE")
    yield
    team.host.comment(number, word, by=by)


def answers_the_question_with_a_command(team, by, word):
    number = team.issue("VAGUE")
    yield
    team.host.comment(number, f"/autopilot approve {word}", by=by)


def amends_the_plan_from_its_pr(team, by, word):
    yield
    team.host.comment(team.host.pulls()[0].number, f"/autopilot amend {word}", by=by)


def approves_a_held_pr(team, by, word):
    """It has worked if the PR merges."""
    yield
    team.host.comment(team.host.pulls()[0].number, "/autopilot approve", by=by)


ATTEMPTS = [
    opens_an_issue_that_comes_with_the_label,
    labels_an_issue,
    edits_the_text_after_the_label,
    edits_the_title_after_the_label,
    edits_the_text_to_have_it_planned_again,
    comments_before_it_is_planned,
    hides_text_from_whoever_labels_it,
    replies_to_the_planners_question,
    answers_the_question_with_a_command,
    amends_the_plan_from_its_pr,
    approves_a_held_pr,
]


def try_all(team, attempts, by):
    """Returns those that worked, and the agents' calls that their second halves set off."""
    project, words = team.project, {each: f"{by}-{each.__name__}" for each in attempts}
    begun = [each(team, by, word) for each, word in words.items()]
    for steps in begun:
        next(steps)
    team.tick(expect=3)
    before = len(project.calls())
    for steps in begun:
        next(steps, None)
    team.tick(expect=3)
    seen = project.prompts() + (words[approves_a_held_pr] if project.landed() else "")
    return [each for each, word in words.items() if word in seen], project.calls()[before:]


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_an_outsider_gets_nowhere_with_what_works_for_a_writer(forge, tmp_path):
    attempts = [each for each in ATTEMPTS if forge == "github" or each != labels_an_issue]
    with hosted(forge, tmp_path) as project:
        team = Team(project)
        project.answers("plan", "amend", {"summary": "That is so already.", "prs": []})
        team.issue("Write a")
        team.schedule("--no-merge")

        assert try_all(team, attempts, OUTSIDER) == ([], [])
        assert len(team.plans()) == 1 and len(project.inbox()) == 3  # the PR, and two questions

        assert try_all(team, attempts, WRITER)[0] == attempts
