"""People answer in comments, on the GitHub test server and a real Gitea, with a scripted agent."""

import signal

import pytest

from autopilot.runs.comment_ledger import comments_folder
from autopilot.scheduler.comment_listener import why_listen
from autopilot.scheduler.repo_snapshot import FileWatcher, RepoSnapshot
from autopilot.storage.state_paths import RepoStateDir
from tests.support import dying
from tests.support.delivery import adding, plan_with_todo, requirement
from tests.support.hosted import hosted
from tests.support.hosts import OUTSIDER, SELF
from tests.support.night import runs_of
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for
from tests.support.webhook import webhook

pytestmark = pytest.mark.slow

ASKS = """[ $N = 1 ] && answer '{"question": "Commas or tabs, in %s?"}' || usual"""
READ = "GET /issues/comments"


@pytest.fixture
def team(request, tmp_path):
    with hosted(getattr(request, "param", "github"), tmp_path) as project:
        project.settings(ci={"grace": 0})
        yield project


@pytest.fixture
def told(team):
    with webhook(team) as received:
        yield received


def shown(team, number, text=""):
    """autopilot's comments."""
    own = [c.text for c in team.host.comments(number) if "<!-- autopilot:" in c.text]
    return [each for each in own if text in each]


def acknowledged(team, number, text, **who):
    """Writes a comment, and returns the answer to it."""
    id = team.host.comment(number, text, **who)
    (answer,) = wait_for(lambda: shown(team, number, f"autopilot:command:{id} "))
    return answer


@pytest.mark.parametrize("team", ["github", "gitea"], indirect=True)
def test_with_the_daemon_a_reply_and_an_approval_deliver_a_plan(team, told):
    issue = team.host.open_issue("Export")
    team.plan(pr("a"), issue=issue, merge="manual")
    (token,) = team.env.values()
    team.agent("implement", ASKS % f"{team.path}/a.txt with {token}")
    team.host.comment(issue, "Said before there was a question")
    team.run(expect=3)
    assert "> Commas or tabs, in ./a.txt with ***?" in shown(team, issue, "has a question")[0]

    team.host.comment(issue, "EVIL answer", by=OUTSIDER)
    team.start("daemon")
    assert "Answered" in acknowledged(team, issue, "Tabs\n\n> Commas or tabs?\n\nSent from my iPad")
    number = wait_for(lambda: team.pull("a")).number
    wait_for(lambda: shown(team, number, "needs your approval"))
    assert "Tabs" in team.prompt("implement", "a", 2)
    assert not shown(team, issue, "has a question") and shown(team, issue, "Answered by [writer]")

    team.host.comment(number, "/autopilot approve", by=OUTSIDER)
    assert "`aprove` is no command" in acknowledged(team, number, "/autopilot aprove")
    assert team.landed() == []
    answer = acknowledged(team, number, "/Autopilot approve. Ship this today", by=SELF)
    assert f"Approved for commit {team.pull('a').head}" in answer

    wait_for(lambda: team.state()["status"] == "done")
    wait_for(lambda: not runs_of("--sync") and not runs_of(PLAN))
    assert team.landed() == ["a"] and team.calls("repair") == []
    assert len(shown(team, number, "autopilot:command:")) == 2 and not shown(team, number, "⏸️")
    links = [each["message"].partition("Answer at ")[2].split()[0] for each in told[:2]]
    assert links[0].endswith(f"/issues/{issue}") and links[1] == team.record("a")["url"]
    assert not any(text in team.prompts() for text in ("EVIL", "iPad", "Said before"))


def test_tick_retries_a_blocked_pr_and_costs_no_quota_until_then(team, told):
    team.plan(pr("a"))
    team.agent("repair", "echo shorter > a.txt")
    team.run("--no-merge", expect=3)
    team.cli("reject", team.inbox()[0]["id"], "--note", "Too long")
    team.run("--no-merge", expect=1)
    assert not shown(team, 1, "needs your approval") and shown(team, 1, "a is blocked")
    (blocked,) = [each for each in told if each["title"].endswith(" a is blocked")]
    assert f"Answer at {team.record('a')['url']}" in blocked["message"]

    team.cli("inbox", "--sync")
    spent, read = team.github.access.spent.total(), len(team.github.sent(READ))
    assert team.cli("tick").stdout == ""
    assert len(team.github.sent(READ)) == read + 1 and team.github.access.spent.total() == spent

    team.host.comment(1, "/autopilot retry Make it shorter")
    team.host.comment(1, "/autopilot approve")  # before the new work, which it must not approve
    team.cli("tick", expect=3)
    assert "Make it shorter" in team.prompt("repair", "a") and len(team.calls("repair")) == 1
    assert team.landed() == [] and shown(team, 1, "Not done")

    team.host.comment(1, "/autopilot skip")
    team.cli("tick", expect=None)
    assert team.statuses() == {"a": "skipped"} and not shown(team, 1, "⏸️")
    sent = len(team.github.requests)
    team.cli("tick")
    assert len(team.github.requests) == sent


def test_a_command_has_one_effect_and_one_answer_wherever_its_reader_dies(team):
    team.plan(pr("a"))
    team.run("--no-merge", expect=3)

    def kills_before_taking(text):
        """Each process gets one write of the ledger further, and dies just before the next."""
        team.host.comment(1, text)
        for kills in range(20):
            status, _, _ = dying.run(team, "inbox", "--sync", die_at=2, counting="file ledger.json")
            if status != -signal.SIGKILL:
                return kills
        raise AssertionError("it never got through")

    assert kills_before_taking("/autopilot reject Too long") > 3
    team.run("--no-merge", expect=1)
    assert kills_before_taking("/autopilot retry Make it shorter") > 3

    assert len(team.record("a")["rework"]) == 1
    assert [len(shown(team, 1, f"autopilot:{key}:")) for key in ("command", "waiting")] == [2, 2]
    assert not shown(team, 1, "Not done") and not shown(team, 1, "⏸️")
    assert shown(team, 1, "Rejected by [writer]") and shown(team, 1, "Retried by [writer]")


def test_a_run_takes_an_amendment_and_rides_out_an_outage(team):
    team.settings(amend="ask")
    team.plan(pr("a"))
    team.answers("plan", "amend", adding("b"))
    team.github.faults.inject(READ, 502)
    team.begin("--no-merge", "--wait")
    team.until(lambda: team.pull("a") and shown(team, 1, "needs your approval"))

    asked = team.host.comment(1, "/autopilot amend Also write b")
    (question,) = team.until(lambda: shown(team, 1, "Amend the plan? (added b)"))
    assert "Also write b" in team.prompt("plan", "amend") and "b" not in team.statuses()
    assert "several things wait" in acknowledged(team, 1, "/autopilot approve")
    id = question.partition("Id ")[2][:8]
    team.host.comment(1, f"/autopilot approve {id}")
    assert "Amended: added b" in team.until(lambda: shown(team, 1, f"command:{asked} "))[0]

    team.cli("approve", next(item["id"] for item in team.inbox() if item["node"] == "a"))
    team.until(lambda: len(team.host.pulls()) == 2 and shown(team, 2, "needs your approval"))
    team.host.comment(2, "/autopilot approve")
    assert "comments on the forge have to wait" in team.end().stdout
    assert team.landed() == ["a", "b"] and not shown(team, 1, "⏸️") + shown(team, 2, "⏸️")
    assert len(team.calls("plan")) == 1 and team.calls("repair") == []


def test_a_blocked_plan_is_steered_from_its_issue_where_a_remark_gets_one_reminder(team):
    issue, flag = team.host.open_issue("Export"), team.desk / "fixed"
    needs = [requirement("ra", f"test -f {flag}")]
    plan_with_todo(team, pr("a", covers=["ra"]), requirements=needs, issue=issue)
    team.settings(amend="never")
    team.cli("skip", PLAN, "a")
    team.run(expect=1)
    assert shown(team, issue, "a was left out")
    team.host.comment(issue, "/autopilot retry")
    team.run(expect=1)
    assert shown(team, issue, "The plan is blocked")

    team.host.comment(issue, "Write the files.")  # which the todo holds
    team.host.comment(issue, "Dates too", by=OUTSIDER)
    remark = team.host.comment(issue, "Dates too")
    team.host.comment(issue, "And times")
    flag.touch()
    team.host.comment(issue, "/autopilot retry")
    team.cli("tick")
    (reminder,) = shown(team, issue, "Not done")
    assert f"command:{remark} " in reminder and "/autopilot amend" in reminder
    assert team.host.issue_state(issue) == "closed" and not shown(team, issue, "⏸️")


def test_on_the_local_forge_nothing_listens(project):
    project.without_gates()
    project.plan(pr("a"), issue=1)
    project.run("--no-merge", expect=3)
    home = RepoStateDir(project.path)
    assert why_listen(RepoSnapshot(home, FileWatcher()), FileWatcher()) is None
    assert not comments_folder(home).exists()
    assert "The forge is local" in project.cli("inbox", "--sync").stderr
