"""`autopilot revert` on the GitHub test server and a real Gitea, and killed along the way."""

import signal

import pytest

from tests.support import dying
from tests.support.delivery import is_filed, plan_with_todo
from tests.support.hosted import hosted
from tests.support.project import pr
from tests.support.their_pulls import open_pull
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow
REVERT = ("revert", "story", "--yes")


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_a_held_revert_reopens_the_issue_once_a_person_has_merged_it(kind, tmp_path, home):
    with hosted(kind, tmp_path) as project:
        host = project.host
        (home / ".git").mkdir()  # the state folder lies in somebody's dotfiles
        issue = host.open_issue("Export")
        project.settings(ci={"expected": False})
        project.plan(pr("a"), merge="manual", issue=issue)
        project.run(expect=3)
        host.push("feature/a", {"extra.txt": "added by a person"})
        tip = host.tip("feature/a")
        wait_for(lambda: project.pull("a").head == tip)
        host.merge(project.pull("a").number)
        host.push("main", {"later.txt": "stays"})
        project.run()

        assert "extra.txt" in project.cli(*REVERT, expect=3).stdout
        assert project.state()["status"] == "done" and host.issue_state(issue) == "closed"
        host.merge(host.pulls()[-1].number)
        project.cli("tick")

        assert {"a.txt", "extra.txt", "later.txt"} & set(host.mirror().files()) == {"later.txt"}
        assert project.record("a")["reverted"]["revert_url"] and project.inbox() == []
        assert project.state()["status"] == "blocked" and host.issue_state(issue) == "open"
        assert project.calls() == [("implement", "a")]
        assert "reverted" in host.comments(issue)[0].text
        if kind == "github":  # the rest is no different on Gitea, and slow there
            project.cli("retry", "story", "a", "--run", expect=3)
            host.merge(host.pulls()[-1].number)
            project.run()
            assert host.issue_state(issue) == "closed" and project.on_main("a.txt") == "a"


def test_an_adopted_pr_goes_whole_and_is_not_retried(hub):
    hub.without_gates()
    hub.settings(ci={"expected": False}, merge={"method": "rebase"})
    for name in ("one", "two"):
        hub.host.push("theirs", {name: name}, f"Add {name}")
    open_pull(hub.host, "theirs", "Count")
    hub.host.push("main", {"other": "stays"})
    hub.cli("adopt", "1", "--merge")
    hub.cli("revert", "adopt-1", "--yes")
    assert {"one", "two", "other"} & set(hub.host.mirror().files()) == {"other"}
    assert "Open a new PR" in hub.cli("retry", "adopt-1", expect=2).stderr


def test_killed_again_and_again_it_opens_one_pr(hub):
    plan_with_todo(hub, pr("a", covers=["ra"]))
    hub.run()
    calls, pulls = hub.calls(), f"/api/v3/repos/{hub.host.settings['repo']}/pulls"
    for moment in (
        *("file revert.json", "file run.json", "file state.json", "git push"),
        *(f"after POST {pulls}", f"after PUT {pulls}/2/merge", "file export.md"),
    ):
        status, output, _ = dying.run(hub, *REVERT, die_at=1, counting=moment)
        assert status == -signal.SIGKILL, (moment, output)
    hub.cli(*REVERT)
    assert [pull.state for pull in hub.host.pulls()] == ["merged", "merged"]
    assert "take back #1" in hub.host.pulls()[1].body.partition("<details>")[0]
    assert "a.txt" not in hub.host.mirror().files() and hub.calls() == calls
    assert hub.record("a")["reverted"]["revert_number"] == 2 and not is_filed(hub)
    assert hub.repo.git("for-each-ref", "refs/autopilot/reverts") == ""
