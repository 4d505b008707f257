"""What the tools declare, refuse and leave out."""

import json
import sys

import pytest

from autopilot.actions.launching import launch
from autopilot.actions.schedules import add_schedule, list_schedules
from autopilot.cli.serve import mcp
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.jobs.folder import job_folder
from autopilot.jobs.journal import Journal
from autopilot.runs.identity import RunRef
from autopilot.runs.run_spec import RunOptions, RunSpec
from autopilot.runs.state_file import state_text
from autopilot.storage.state_paths import RepoStateDir
from tests.mcp.host import in_process, still_running
from tests.support.project import PLAN, pr
from tests.support.proposals import plans, proposed, required
from tests.support.repo import Repo


async def test_there_are_eight_typed_tools_even_outside_a_repository(tmp_path):
    async with in_process(tmp_path) as host:
        tools = (await host.client.list_tools()).tools
        assert "not in a git repository" in await host.refusal("list")
    hints = {
        tool.name.removeprefix("autopilot_"): (hint.read_only_hint, hint.destructive_hint)
        for tool in tools
        for hint in [tool.annotations]
    }
    assert hints == {
        **dict.fromkeys(["list", "status", "history", "validate"], (True, False)),
        **dict.fromkeys(["save_plan", "start", "schedule", "steer"], (False, True)),
    }
    assert all(tool.description and tool.output_schema["required"] for tool in tools)


async def test_bad_calls_say_why_and_like_looking_change_nothing(project, tmp_path):
    project.plan(pr("a"))
    project.plan(pr("a", depends_on=["z"]), folder="docs/loops/broken")
    outside = Repo.create(tmp_path / "other", {"spec.md": "# Theirs\n", "todos/a.md": "# A\n"})
    theirs = add_schedule(RepoStateDir(outside.path), "todos", at="2am").schedule
    (project.path / "link.md").symlink_to(outside.path / "spec.md")
    before = {file: file.stat().st_mtime_ns for file in project.path.rglob("*")}
    out, add = "not among the repository's files", {"action": "add", "target": "story"}
    async with in_process(project.path) as host:
        for tool, arguments, words in [
            ("start", {"target": "story", "nomerge": True}, "`no_merge`"),
            ("start", {"target": "broken"}, "plan.yaml:"),
            ("start", {"target": "nothing"}, "no plan matches"),
            ("start", {"target": ""}, "Give one"),
            ("start", {"target": "../other/spec.md"}, out),
            ("start", {"target": "link.md"}, out),
            ("start", {"target": "story", "variables": {"a": "b"}}, "for a playbook"),
            ("start", {"target": "release-notes", "variables": {"a": "b"}}, "has no variable"),
            ("start", {"target": "release-notes", "no_merge": True}, "are for plans"),
            ("validate", {"path": ".git/config"}, out),
            ("validate", {"path": "a\0"}, out),
            ("status", {"since": "lately"}, "`since`"),
            ("history", {"target": "story", "pr": "z"}, "has no PR"),
            ("history", {"target": "story", "job": 3}, "no job 3"),
            ("steer", {"plan": "story", "action": "skip"}, "needs `pr`"),
            ("steer", {"plan": "story", "action": "cancel", "pr": "a"}, "the whole run"),
            ("steer", {"plan": "story", "action": "skip", "pr": "a", "note": "x"}, "`retry`"),
            ("steer", {"plan": "story", "action": "amend", "note": " "}, "what should change"),
            ("steer", {"plan": "story", "action": "amend", "pr": "a", "note": "x"}, "no `pr`"),
            ("schedule", add, "either `at` or `cron`"),
            ("schedule", {**add, "cron": "often"}, "often"),
            ("schedule", {**add, "target": str(outside.path / "todos"), "at": "2am"}, out),
            ("schedule", {"action": "remove", "id": theirs.id}, "has no schedule"),
            ("schedule", {"action": "remove", "target": "story"}, "its `id`"),
            ("save_plan", {"name": "x", "prs": []}, "0 PRs"),
            ("save_plan", {"name": "x", "prs": [proposed("a", depends=["b"])]}, "depends"),
            ("save_plan", {"name": "x", "prs": [proposed("a")], "source_todo": "link.md"}, out),
            ("save_plan", {"name": "x", "prs": [], "drop": ["a"]}, "`amends`"),
            ("save_plan", {"name": "x", "prs": [], "amends": "link.md"}, out),
            ("save_plan", {"name": "x", "prs": [], "amends": "story", "source_todo": "a"}, "keeps"),
        ]:
            assert words in await host.refusal(tool, **arguments), (tool, arguments)

        listing = await host.call("list")
        assert (len(listing["plans"]), listing["schedules"]) == (2, [])
        assert (await host.call("status", since="1h"))["plans"] == []
        assert (await host.call("history", target="story"))["log"] is None
        assert (await host.call("validate", path="release-notes"))["ok"]
        broken = await host.call("validate", path="broken")
        assert (broken["ok"], broken["problems"][0]["file"]) == (False, "plan.yaml")
    assert {file: file.stat().st_mtime_ns for file in project.path.rglob("*")} == before
    assert list_schedules() == [theirs]
    assert still_running(project) == []


async def test_the_host_proposes_and_validation_decides(project):
    async with in_process(project.path) as host:
        invalid = [proposed("a", depends_on=["z"]), proposed("b", reads=["missing.py"])]
        refusal = await host.refusal("save_plan", name="Export", prs=invalid)
        assert "`z`" in refusal and "missing.py" in refusal
        assert plans(project.repo) == []

        sharing = [proposed("a"), proposed("b", files=["a.txt"])]
        saved = await host.call("save_plan", name="../../Export", prs=sharing)
    assert saved["waves"] == [["a"], ["b"]]
    assert saved["notes"] == ["b now waits for a, because they overlap on a.txt."]
    assert [f"docs/loops/{name}" for name in plans(project.repo)] == [saved["plan"]]
    assert project.calls() == []


async def test_a_saved_plan_has_the_hosts_requirements(project):
    async with in_process(project.path) as host:
        plan = {"name": "Export", "prs": [proposed("a", covers=["r1"])]}
        for words, requirements in {
            "no PR covers the requirement `r2`": [required("r1"), required("r2")],
            "command": [required("r1", command="true")],
        }.items():
            assert words in await host.refusal("save_plan", **plan, requirements=requirements)
        saved = await host.call("save_plan", **plan, requirements=[required("r1")])
        [checked] = (await host.call("validate", path=saved["plan"]))["requirements"]

    shown = json.loads(project.cli("validate", saved["plan"], "--json").stdout)["requirements"]
    assert shown == {"r1": {"text": "It writes r1.txt", "check": "test -f r1.txt", "prs": ["a"]}}
    assert checked == {"id": "r1", **shown["r1"]}


async def test_a_large_plan_and_a_long_log_come_in_pages(project):
    project.plan(pr("a"))
    records = {f"pr{n}": NodeState(title="x" * 200) for n in range(200)}
    state = State(plan_dir=PLAN, name="Large", prs=records)
    project.repo.write({f"{PLAN}/state.json": state_text(state)})
    run, log = RunRef(RepoStateDir(project.path), PLAN), "".join(f"{n}\n" for n in range(9000))
    for folder in (run.folder, job_folder(run.home, "job")):
        folder.mkdir(parents=True)
    Journal(run.folder).write("pr0", "job", "implement", "job")
    (job_folder(run.home, "job") / "log").write_text(log)

    ids, text, more, end = [], "", True, None
    async with in_process(project.path) as host:
        while more:
            page = await host.call("status", plan="story", offset=len(ids))
            assert len(json.dumps(page)) < 30_000
            ids += [each["id"] for each in page["plans"][0]["prs"]]
            more = page["omitted"]
        while end != 0:
            piece = (await host.call("history", target="story", log_end=end))["log"]
            assert len(piece["text"]) <= 10_000
            text, end = piece["text"] + text, piece["start"]
    assert (ids, text) == (list(records), log)


async def test_a_run_that_dies_at_once_is_not_called_started(project):
    with pytest.raises(BadInput, match=r"did not start.*no plan matches"):
        await launch(RunRef(RepoStateDir(project.path), "gone"), ["run", "gone"])


@pytest.mark.parametrize(
    ("earlier", "no_merge", "order", "flags"),
    [
        (["--stack", "--no-merge"], None, None, ["--stack", "--no-merge"]),
        (["--stack", "--no-merge"], None, "default", ["--no-merge"]),
        (["--stack"], True, "waves", ["--waves", "--no-merge"]),
    ],
)
async def test_flags_stay_unless_given(project, earlier, no_merge, order, flags):
    project.plan(pr("a"))
    options = RunOptions(stack="--stack" in earlier, no_merge="--no-merge" in earlier)
    run = RunRef(RepoStateDir(project.path), PLAN)
    run.save(RunSpec(target=PLAN, options=options))
    async with in_process(project.path) as host:
        started = await host.call("start", target="story", no_merge=no_merge, order=order)
    assert started["flags"] == run.spec().options.flags == flags


async def test_the_list_shows_each_schedules_flags(project):
    project.plan(pr("a"))
    home = RepoStateDir(project.path)
    add_schedule(home, PLAN, cron="0 2 * * *", no_merge=True, stack=True, until="7am")
    async with in_process(project.path) as host:
        await host.call("schedule", action="add", target="story", cron="0 3 * * *")
        listed = (await host.call("list"))["schedules"]
    assert {each["cron"]: each["flags"] for each in listed} == {
        "0 2 * * *": ["--stack", "--no-merge", "--until=7am"],
        "0 3 * * *": [],
    }


async def test_a_playbook_is_validated_with_the_variables_given(project):
    async with in_process(project.path) as host:
        checked = await host.call("validate", path="release-notes", variables={"a": "b"})
    assert not checked["ok"] and checked["waves"]
    assert "has no variable" in checked["problems"][0]["message"]


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(BadInput, match=r"pip install .*\[mcp\]"):
        mcp()
