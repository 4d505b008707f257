"""A team works from its forge alone: a real Gitea, or the GitHub test server. Scripted agents."""

import random

import pytest

from autopilot.actions.schedules import list_schedules
from tests.support import issue_story
from tests.support.hosted import hosted
from tests.support.kills import ISSUE, Trial, attempt
from tests.support.night import make_due, outcomes, said
from tests.support.team import TARGET, Team
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

SHARES = random.Random(17).sample(range(1, 100), 2)  # how far through the story, in percent


@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_with_the_daemon_a_label_and_two_comments_close_an_issue(forge, tmp_path):
    with hosted(forge, tmp_path) as project:
        team = Team(project)
        team.schedule("--no-merge")
        daemon = project.start("daemon")
        wait_for(lambda: outcomes() == ["done"])  # it has looked, and found nothing
        assert not any(TARGET in line for line in said(daemon))

        number = team.issue("VAGUE")
        make_due(list_schedules()[0].id)  # a minute passes
        issue_story.take_part(team, number, wait_for)

        wait_for(lambda: said(daemon)[-1].endswith("is done"))
        issue_story.check(team, number)
        assert daemon.poll() is None


def test_a_kill_brings_no_second_plan_comment_or_command(tmp_path):
    writes = len(attempt(Trial(ISSUE, "github", None), tmp_path / "whole"))
    for n, share in enumerate(SHARES):
        trial = Trial(ISSUE, "github", writes * share // 100, jobs_too=n % 2 == 0)
        assert len(attempt(trial, tmp_path / str(n))) >= trial.die_at
