"""Types each `autopilot` line of the manual's shell examples, in order. The agent is scripted."""

import contextlib
import json
import os
import re
import shlex
import urllib.request
from datetime import UTC, datetime, time, timedelta

import pytest
import yaml

from tests.playbooks.books import FILE, book, task
from tests.support.browser import open_ui
from tests.support.hosted import hosted
from tests.support.manual import EXAMPLES, QUICK_START, SAMPLE_TODO, Reader, lines_of
from tests.support.programs import need
from tests.support.project import pr
from tests.support.proposals import TODO, plans, proposal, proposed
from tests.support.repo import Repo
from tests.support.team import Team
from tests.support.temporal import PROGRAM, DevServer, clone, share
from tests.support.terminal import Terminal
from tests.support.their_pulls import open_pull
from tests.support.tutorial import STEPS, follow
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

EXPORT = "docs/loops/2026-01-01_export"
ONE_PR = f"answer {shlex.quote(json.dumps(proposal(proposed('a'))))}"
FOLLOWED = {f"tutorial: {step.heading}" for step in STEPS}


def follows(*sections):
    FOLLOWED.update(sections)
    return pytest.mark.parametrize("reader", [sections], indirect=True, ids=sections[:1])


@pytest.fixture
def reader(request, project):
    project.without_gates()
    project.repo.write({TODO: SAMPLE_TODO})
    if request.param != (QUICK_START,):  # which does not say to commit it
        project.repo.commit({TODO: SAMPLE_TODO})
    project.agent("plan", ONE_PR)
    reader = Reader(project, lines_of(*request.param))
    yield reader
    assert reader.lines == []


def schedules(project):
    return json.loads(project.cli("schedule", "list", "--json").stdout)


def test_every_example_is_followed_here():
    assert {section for section, _ in EXAMPLES if lines_of(section)} == FOLLOWED


def words_of(lines):
    return [shlex.split(line, comments=True) for line in lines]


def start_service(project, home, name):
    """As systemd would: the unit's ExecStart, in the home folder, with the unit's environment."""
    argv, env = [], {"HOME": str(home)}
    for line in (home / ".config/systemd/user" / name).read_text().splitlines():
        key, _, value = line.replace("%%", "%").partition("=")
        if key == "ExecStart":
            argv = shlex.split(value.replace("$$", "$"))
        elif key == "Environment":
            env |= dict(word.split("=", 1) for word in shlex.split(value))
    return project.start_program(argv, cwd=home, env=env)


@follows(QUICK_START)
def test_the_quick_start_merges_overnight(project, reader, terminal, home):
    project.repo.write({"autopilot.yaml": None})
    reader.types()
    project.settings(verify="true", vetting=True, review={"enabled": True})
    assert "✓ verify" in reader.types()
    user = terminal(*reader.next())
    user.answer("What now?", "accept")
    said = user.ends(0)
    assert "02:00" in said and "autopilot service install" in said
    assert SAMPLE_TODO.strip() in project.prompt("plan", "")

    to_enable = words_of(reader.types().partition("To enable it:\n")[2].splitlines())
    [block] = (text for at, text in EXAMPLES if at == "tutorial: Your first real night")
    assert words_of(block.splitlines()) == to_enable
    [unit] = (words[-1] for words in to_enable if "restart" in words)
    daemon = start_service(project, home, unit)
    wait_for(daemon.log.with_suffix(".out").read_text)

    [file] = home.rglob("schedules/*.json")
    schedule = json.loads(file.read_text())
    due = datetime.fromisoformat(schedule["next_run"])
    assert due.time() == time(2) and due - datetime.now(UTC) <= timedelta(days=1)
    assert project.calls("implement") == []
    soon = datetime.now(UTC) + timedelta(seconds=2)  # the night passes
    (home / "edited").write_text(json.dumps(schedule | {"next_run": soon.isoformat()}))
    (home / "edited").replace(file)
    [plan] = plans(project.repo)
    wait_for(lambda: project.state(f"docs/loops/{plan}").get("status") == "done")

    assert "Add a: merged" in reader.types() and project.merged() == ["a"]
    assert daemon.poll() is None


def test_the_tutorial_prints_what_it_shows_and_calls_none_of_the_readers_agents(
    project, home, monkeypatch
):
    own = Repo(home / "bin")
    own.write(dict.fromkeys(("claude", "codex"), '#!/bin/sh\n: > "$0.called"\n'))
    monkeypatch.setenv("PATH", str(own.path), prepend=os.pathsep)
    (home / ".gitconfig").unlink()

    said = "".join(output for _, output in follow(home))

    assert "claude: {kind: claude}  # on your PATH" in said and not list(own.path.glob("*.called"))
    shop = Repo(home / "shop")
    assert shop.git("log", "--format=%B").count("Autopilot-PR:") == 5
    assert (shop.path / "todos/done/export.md").exists()

    shop.path.rename(home / "first try")
    assert "Name another folder" in project.cli("demo", "--tutorial", shop.path, expect=2).stderr


@follows("planning: plan", "planning: design")
def test_planning(project, reader, terminal):
    def talk_it_through():
        user = terminal(*reader.next())
        user.answer("What now?", "accept")
        user.answer("When should it run?", "later")
        user.ends(0)

    talk_it_through()
    assert schedules(project) == []
    reader.types()
    talk_it_through()

    assert len(plans(project.repo)) == 3 and len(schedules(project)) == 1


@follows("demo: Demo", "demo: With your own agents")
def test_the_demo(project, reader, tmp_path):
    reader.types({"[DIR]": tmp_path / "demo"})
    assert len(project.merged(Repo(tmp_path / "demo"))) == 4
    assert "\nimplement  scripted  yes" in reader.types({"[DIR]": tmp_path / "live"})


@follows(
    "morning: The morning",
    "running: Fixing a blocked PR",
    "running: Being told",
    "report: The morning report",
    "dashboard: Dashboard",
)
def test_the_morning_after(project, reader, home):
    project.plan(pr("pr2", criteria=["Test command: `ls fix`"]), folder=EXPORT)
    project.cli("run", EXPORT, expect=1)
    worktree = project.state(EXPORT)["prs"]["pr2"]["worktree"]

    status, inbox, report = (project.cli(*reader.next(), cwd=home).stdout for _ in range(3))
    assert "Add pr2: blocked" in status and "Add pr2: blocked" in report and "pr2" not in inbox

    assert worktree in reader.types()
    assert "ls fix" in reader.types()
    Repo(worktree).write({"fix": ""})
    reader.types()
    assert project.merged() == ["pr2"] and "Add pr2" in reader.types()

    ours = {"top-words": "export", "pr1": "pr2"}
    assert "Add pr2" in reader.types()
    assert "Implemented" in reader.types(ours)
    assert "+pr2" in reader.types(ours)
    reader.types()
    assert "Add pr2" in (project.path / "night.html").read_text()

    for folder in (project.path, home):
        url = open_ui(project, *reader.next()[1:], cwd=folder).url
        with urllib.request.build_opener(urllib.request.HTTPCookieProcessor).open(url) as page:
            assert "Story" in page.read().decode()


@follows("hand-offs: Questions", "hand-offs: Notes", "delivery: autopilot amend")
def test_steering_a_plan(project, reader, terminal):
    project.plan(pr("pr2"), folder=EXPORT, merge="manual")
    project.agent("implement", """usual; [ $N != 1 ] || answer '{"question": "Commas?"}'""")
    project.answers("plan", "amend", {"prs": [proposed("header")]})
    project.cli("run", EXPORT, expect=3)
    [item] = project.inbox()

    assert "Commas?" in reader.types()
    reader.types({"3f2a9c1e": item["id"]})
    project.cli(*reader.next(), expect=3)
    assert all(word in project.prompt("implement", "pr2", 2) for word in ("Semicolons", "csv"))

    dialogue = terminal(*reader.next())
    dialogue.answer("What now?", "apply")
    dialogue.ends(0)
    assert "header" in project.state(EXPORT)["prs"]


@follows("running: The inbox", "merging: Merging by hand")
def test_approving(project, reader):
    project.plan(pr("a", verification=[{"id": "legal", "type": "human", "prompt": "May we?"}]))
    for made_up in ("3f2a9c1e", "ID"):  # first the criterion, then the merge
        project.run("--no-merge", expect=3)
        [item] = project.inbox()
        assert item["id"] in reader.types()
        reader.types({made_up: item["id"]})
    assert project.merged() == []

    reader.types()

    assert project.merged() == ["a"]


@follows("playbooks: Playbooks")
def test_playbooks(project, reader, terminal):
    project.agent("plan", f"answer {shlex.quote(json.dumps({'playbook': book(task('a'))}))}")
    project.agent("task", "echo Notes > CHANGELOG.md")

    user = terminal(*reader.next())
    user.answer("What now", "save")
    user.ends(0)
    reader.types()
    reader.types(expect=3)
    reader.types()

    assert yaml.safe_load((project.path / FILE).read_text())["name"] == "chore"
    assert "commits since v1.4" in project.prompt("task", "write")
    assert "be published?" in project.inbox()[0]["question"] and len(schedules(project)) == 1


@follows("schedules: Schedules")
def test_schedules(project, reader):
    project.plan(pr("a"), folder=EXPORT)
    project.repo.write({"todos/backlog/idea.md": "# An idea\n"})
    assert "To enable it" in reader.types()
    for _ in range(4):
        reader.types()
    first, *others = (schedule["id"] for schedule in schedules(project))

    assert re.search(r"02:00 CES?T \(0 2 \* \* 1-5\)", reader.types())
    reader.types({"3f2a9c1e": first})

    assert [schedule["id"] for schedule in schedules(project)] == others and len(others) == 3


@follows("mcp: MCP server and skills")
def test_installing_the_skills(reader, home):
    said = reader.types()
    assert "claude mcp add --scope user autopilot -- " in said
    assert "codex mcp add autopilot -- " in said and list(home.rglob("SKILL.md"))


@follows("github: From token to first merged PR")
def test_a_first_pr_on_the_github_test_server(reader, tmp_path):
    with hosted("github", tmp_path / "hosted") as hub:
        reader.project = hub
        hub.ci()
        hub.repo.write({"autopilot.yaml": None, "todo.md": "Add a --version flag\n"})
        hub.agent("plan", ONE_PR)
        reader.types()
        hub.settings()  # the test server's address, and the scripted agent
        assert "✗" not in reader.types()

        with Terminal(reader.next(), hub.path, hub.env) as user:
            user.answer("What now?", "accept")
            user.ends(0)

        assert hub.landed() == ["a"]


@follows("gitea: Set up")
def test_the_doctor_on_gitea(reader, tmp_path):
    with hosted("gitea", tmp_path / "hosted") as reader.project:
        assert re.search(r"✓ .*[Gg]itea", reader.types())


@follows("teams: Set it up once", "teams: See what is going on")
def test_a_team_on_the_github_test_server(reader, tmp_path):
    with hosted("github", tmp_path / "hosted") as reader.project:
        team = Team(reader.project)
        assert "✗" not in reader.types()
        assert "at most 3 plans" in reader.types()
        assert "To enable it" in reader.types()
        number = team.issue("VAGUE")
        team.tick(expect=3)

        assert f"#{number} waits for an answer" in reader.types()
        assert "(every minute)" in reader.types()


@follows("issues: Issues as todos", "issues: The playbook")
def test_issues_as_todos(reader, tmp_path):
    with hosted("github", tmp_path / "hosted") as reader.project:
        team = Team(reader.project)
        first, second, third = map(team.issue, ("Write a", "A SECOND file", "Write it as CSV"))
        address = f"{reader.project.github.web}/issues/{second}"
        for swap, then in (
            ({"#12": f"#{first}"}, None),
            ({"https://github.com/acme/widgets/issues/12": address}, "later"),
        ):
            with Terminal(reader.next(swap), reader.project.path, reader.project.env) as user:
                user.answer("What now?", "accept")
                if then:
                    user.answer("When should it run?", then)
                user.ends(0)
        assert team.host.issue_state(first) == "closed" and team.told(second, "Planned")

        reader.types({"issue=#12": f"issue=#{third}"}, expect=3)
        assert "Write it as CSV" in reader.project.prompts()


@follows("adopt: Other people's PRs")
def test_adopting(reader, tmp_path):
    with hosted("github", tmp_path / "hosted") as hub:
        reader.project = hub
        hub.ci()
        hub.agent("repair", "echo locale > flag")
        hub.host.push("theirs", {"flag": "language\n"})
        swap = {"12": str(open_pull(hub.host, "theirs", "Add a flag"))}

        assert "1 ready" in reader.types(swap)
        reader.types(swap)
        assert "Rename the flag" in hub.prompts() and hub.host.pulls()[0].state == "open"
        reader.types(swap)

        assert hub.on_main("flag").strip() == "locale"


@follows("revert: Reverting")
def test_reverting(project, reader, terminal):
    project.plan(pr("pr1"), pr("pr2"), folder=EXPORT)
    project.cli("run", EXPORT)

    def on_main():
        return {"pr1.txt", "pr2.txt"} & set(project.repo.files())

    user = terminal(*reader.next())
    user.answer("Revert that", "yes")
    user.ends(0)
    assert on_main() == {"pr1.txt"}
    reader.types()
    assert on_main() == set()
    reader.types()

    assert len(on_main()) == 2 and "Stream the rows" in project.prompt("implement", "pr2", 2)


@follows("fleet: Set up")
def test_a_worker(project, reader, tmp_path):
    need(PROGRAM, "temporal")
    with contextlib.ExitStack() as started:
        server = DevServer(tmp_path)
        started.callback(server.kill)
        project.settings(runner=server.runner())
        project.plan(pr("a"))
        there = clone(share(project.repo, tmp_path / "origin.git"), tmp_path / "worker")
        there.write({"autopilot.yaml": (project.path / "autopilot.yaml").read_text()})
        started.callback(project.close)
        project.start(*reader.next(), cwd=there.path)

        project.run()

    assert project.merged() == ["a"]


def test_the_example_reviewer_has_a_breakpoint_removed(project):
    [script] = (text for _, text in EXAMPLES if text.startswith("#!/bin/sh"))
    project.plan(pr("a"))
    project.agent("implement", "echo 'breakpoint()' > a.txt")
    project.agent("review", script)
    project.agent("repair", "echo clean > a.txt")

    project.run()

    assert "Remove the breakpoint() calls" in project.prompt("repair", "a")
    assert project.repo.read("a.txt").strip() == "clean"
