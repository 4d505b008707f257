"""-C, --all, and answers from anywhere."""

import html
import json
import os
import re
import shlex
import shutil
import time

import pytest

from autopilot.actions.repositories import repositories
from autopilot.runs.identity import RunRef
from autopilot.runs.inbox import Inbox, InboxItem
from autopilot.runs.printed_commands import for_repository
from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, Project, pr
from tests.support.repo import Repo


def known(path):
    home = RepoStateDir(Repo.create(path).path)
    home.create()
    return home


def ask(home, id, question="May it?"):
    Inbox(home).ask(InboxItem(id=id, kind="notice", target="todo.md", question=question))


def waiting(home):
    return [item.id for item in Inbox(home).waiting()]


def typed(pattern, output):
    """The arguments of the command that follows `pattern`."""
    return shlex.split(re.search(f"{pattern}autopilot ([^`\n]*)", output)[1])


@pytest.mark.slow
def test_a_morning_from_outside_any_repository(project, tmp_path, home):
    held = Project(Repo.create(tmp_path / "z y/project"), tmp_path / "other desk")
    for each in (project, held):
        each.without_gates()
        each.plan(pr("a"))
    held.run("--no-merge", expect=3)
    project.run()

    def outside(*args, expect=0):
        return project.cli(*args, cwd=tmp_path, expect=expect).stdout

    status = outside("status", "--all")
    assert status.startswith("Needs you\n[z y/project] Story: stopped, 0 of 1 merged, 1 needs you")
    assert f"Done\n[{tmp_path.name}/project] Story: done" in status
    documents = json.loads(outside("status", "--all", "--json"))
    assert [each["repository"] for each in documents] == [str(held.path), str(project.path)]

    report = outside("report", "--all", "--since", "1h", "--html", "~/all.html")
    assert report.startswith("Needs you\n[z y/project]")
    page = html.unescape((home / "all.html").read_text())
    assert f"<code>autopilot -C '{held.path}' run " in page
    assert "leaves out 1 plan in need" in outside("report", "--all", "--since", "0")
    plans = json.loads(outside("report", "--all", "--json"))["plans"]
    assert [each["repository"] for each in plans] == [str(held.path), str(project.path)]

    item = outside(*typed("next: ", status))
    approved = outside("approve", typed("`", item)[-1])
    assert approved.startswith(f"In {held.path}: Approved")
    outside(*typed("resumed: ", approved))

    assert held.merged() == ["a"]
    assert outside("status", "--all").startswith("Nothing needs you.")


def test_an_id_that_two_repositories_share_is_never_guessed(project, tmp_path):
    one, two, three = (known(tmp_path / name) for name in ("one", "two", "three"))
    for home in (one, two, three):
        ask(home, "abc")
    listed = json.loads(project.cli("inbox", "--all", "--json", cwd=tmp_path).stdout)
    assert [item["repository"] for item in listed] == [str(h.checkout) for h in (one, two, three)]

    refusal = project.cli("reject", "abc", expect=2).stderr
    project.cli(*typed("  ", refusal))
    assert (waiting(one), waiting(two), waiting(three)) == ([], ["abc"], ["abc"])

    project.cli("approve", "abc", cwd=two.checkout)
    again = project.cli("approve", "abc", cwd=two.checkout, expect=2).stderr
    project.cli("-C", project.path, "approve", "abc", expect=2)

    assert "no longer waits in this repository" in again
    assert (waiting(two), waiting(three)) == ([], ["abc"])


def test_a_repository_that_is_gone_or_unreadable_is_a_line_until_it_is_forgotten(project, tmp_path):
    gone, broken, fine = (known(tmp_path / name) for name in ("go ne", "broken", "fine"))
    known(tmp_path / "autopilot-demo-a1b2c3d4")
    shutil.rmtree(gone.checkout)
    (broken.inbox / "x.json").mkdir(parents=True)  # which even root cannot read
    ask(fine, "abc", "Add this lesson?")

    for command in ("inbox", "report", "status"):
        shown = project.cli(command, "--all", cwd=tmp_path).stdout
        assert shown.index("Add this lesson?") < shown.index(f"{gone.checkout} has moved or gone")
        assert f"{broken.checkout} cannot be read" in shown
    for line in shown.splitlines()[-2:]:
        project.cli(*typed("line: ", line))
    project.cli("forget", fine.checkout, expect=2)

    assert [each.name for each in repositories()] == ["fine"]
    assert gone.folder.is_dir()


def test_old_plans_are_counted_unless_something_is_wrong_with_them(project):
    home = RepoStateDir(project.path)
    for number in range(6):
        project.plan(pr("a"), folder=f"docs/loops/new-{number}")
        project.plan(pr("a"), folder=f"docs/loops/old-{number}")
        run = RunRef(home, f"docs/loops/old-{number}")
        run.folder.mkdir(parents=True)
        state = {"name": f"Old {number}", "status": "done", "prs": {"a": {"status": "merged"}}}
        run.own_state_file.write_text(json.dumps(state))
        os.utime(run.own_state_file, (0, time.time() - (9 - number) * 86400))
    before = project.cli("status", "--all").stdout
    project.plan(pr("a", depends_on=["a"]), folder="docs/loops/new-0")
    RunRef(home, "docs/loops/old-0").own_state_file.write_text("{")

    after = project.cli("status", "--all").stdout

    assert before.count("and 3 more") == after.count("and 2 more") == 2
    assert "Old 5: done" in before and "Old 2" not in before
    assert "new-0: cannot be read" in after and "old-0: cannot be read" in after


def test_dash_c_is_like_gits(project, tmp_path):
    project.plan(pr("a"))
    project.env["HOME"] = str(tmp_path)

    shown = project.cli(
        "-C", "~", "-C", "project/docs", "status", "loops/2026-01-01_story", cwd="/"
    )

    assert f"Resume with: autopilot -C {project.path}/docs run" in shown.stdout
    assert "Story" in project.cli("status", "-C", "project", cwd=tmp_path).stdout
    assert "-C nowhere: No such" in project.cli("-C", "nowhere", "status", expect=2).stderr
    assert "-C needs a folder" in project.cli("status", "-C", expect=2).stderr
    by_path = project.cli("status", project.path / PLAN, cwd=tmp_path).stdout
    assert f"autopilot -C {project.path} run" in by_path


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("next: autopilot retry x a", True),
        ("Fix it, or `autopilot skip x a`", True),
        ("its work: git diff 0123456789ab 0123456789ab", True),
        ("Make autopilot run faster", False),
        ("  | +Type `autopilot run x`", False),
        ("See `autopilot inbox --all`", False),
        ("`git diff --check` failed", False),
    ],
)
def test_only_commands_for_the_reader_are_pointed_at_the_repository(text, changed, tmp_path):
    assert (f" -C {tmp_path} " in for_repository(text, tmp_path)) == changed
