"""Each skill's worked example, replayed over stdio against the real server. Agents are scripted."""

import re

import pytest

from autopilot.skills.check import skill_folders
from autopilot.skills.skill import read_skill, sections
from autopilot.storage.state_paths import shipped
from scripts.skill_authoring.example import read_calls
from tests.mcp.host import ended, over_stdio, still_running
from tests.support.project import pr
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

SKILLS = {folder.name: folder for folder in skill_folders(shipped("references/skills"))}
LEGAL = {"id": "legal", "type": "human", "prompt": "Has legal approved the wording?"}
PLAYBOOK = """\
name: release-notes
description: Draft the notes of a release.
version: "1.0"
variables: {version: ""}
tasks:
  - name: draft
    capability: implementation
    prompt: Draft the notes for {{ variables.version }}.
    success: draft.txt exists
"""
# The example's plans all have a pr1, so the agent tells them apart by the files in its prompt.
IMPLEMENT = r"""
asks() { grep -q "$1" "$DESK/prompts/$KEY.$N"; }
if asks migrate.sql; then echo begun > migrate.sql; reach migrating; await never
elif asks app/health.py; then reach health; await never
elif asks billing; then reach billing; await never
elif asks terms.md; then echo "Refunds within 14 days" > terms.md
else usual; answer '{"cost_usd": 0.5}'
fi
"""
REPAIR = r"""
if grep -q "must be exactly id,name" "$DESK/prompts/$KEY.$N"; then echo id,name > export.csv
else echo again >> pr2.txt; answer '{"cost_usd": 1.5}'
fi
"""


def shows(shown, actual):
    """Whether `shown` is `actual` shortened: keys and items left out, and `…` for any text."""
    match shown, actual:
        case dict(), dict():
            return all(key in actual and shows(part, actual[key]) for key, part in shown.items())
        case [], list():
            return not actual
        case list(), list():
            rest = iter(actual)
            return all(any(shows(part, item) for item in rest) for part in shown)
        case str(), str():
            return bool(re.fullmatch(".*".join(map(re.escape, shown.split("…"))), actual, re.S))
    return shown == actual


@pytest.mark.parametrize(
    ("shown", "actual"),
    [({"a": 1}, {"a": 2}), ({"a": None}, {}), ([2, 1], [1, 2]), ([], [1]), ("a…c", "abcd")],
)
def test_a_wrong_example_would_be_noticed(shown, actual):
    assert not shows(shown, actual)


def lay_out(project):
    project.settings(
        limits={"repairs": 1}, hooks={"on_error": [{"run": ["false"], "mode": "auto"}]}
    )
    project.agent("task", """usual; answer '{"summary": "Drafted"}'""")
    project.agent("implement", IMPLEMENT)
    project.agent("repair", REPAIR)
    project.repo.write({"playbooks/release-notes.yml": PLAYBOOK})
    query = {"files": ["search/query.py"], "depends_on": ["pr1"]}
    header = ["Test command: `grep -x id,name export.csv`"]
    plans = {
        "03-29_export": [
            pr("pr1"),
            pr("pr2", criteria=header, depends_on=["pr1"]),
            pr("pr3", depends_on=["pr2"]),
        ],
        "03-30_terms": [pr("pr1", files=["terms.md"], verification=[LEGAL])],
        "03-31_search": [
            pr("pr1"),
            pr("pr2", title="Rank results", **query),
            pr("pr3", criteria=["A query of two words finds pages that hold both"], **query),
        ],
        "04-01_billing": [pr("pr1", files=["billing.py"]), pr("pr2", depends_on=["pr1"])],
        "04-02_migration": [pr("pr1", files=["migrate.sql"])],
    }
    for name, prs in plans.items():
        for each in prs:
            each.keys["branch"] = f"{name}/{each.id}"
        project.plan(*prs, folder=f"docs/loops/2026-{name}")


async def test_every_worked_example_holds(project):
    lay_out(project)
    unplayed, ids = dict(SKILLS), {}

    async def replay(*names):
        for name in names:
            skill = read_skill(unplayed.pop(f"autopilot-{name}"))
            text = skill.text.replace("5f3a9c1e", ids["schedule"])  # ids are random
            for call in read_calls(sections(text, skill.file)["worked example"], skill.file):
                actual = await host.call(call.tool.removeprefix("autopilot_"), **call.arguments)
                assert call.result, f"{skill.file}:{call.line} shows no result"
                assert shows(call.result, actual), f"{skill.file}:{call.line} got {actual}"

    async with over_stdio(project.path) as host:
        for plan in ("export", "terms", "migration"):
            await host.call("start", target=plan)
        added = await host.call("schedule", action="add", target="migration", cron="0 2 * * *")
        ids["schedule"] = added["schedule"]["id"]
        await ended(project, "export")
        await ended(project, "terms")
        await eventually((project.desk / "marks/migrating").exists)

        [export] = (await host.call("status", plan="export"))["plans"]
        assert shows(["on_error hook `false`: …"], export["failed_hooks"])

        await replay("morning-report", "diagnose-failure", "account-for-cost", "brief-approvals")
        await replay("survey-work", "preview-plan", "run-overnight", "stop-work")
        await replay("rescue-pr", "find-playbook")
        await ended(project, "export")
        await ended(project, "release-notes")
        assert project.merged() == ["pr1", "pr2", "pr3"]
        assert "notes for 1.4" in project.prompt("task", "draft")
        [notes] = (await host.call("status", plan="release-notes"))["plans"]
        assert [(task["status"], task["output"]) for task in notes["prs"]] == [("done", "Drafted")]

        await replay("plan-feature", "hold-merges")
        assert not unplayed
        assert (await host.call("start", target="billing"))["outcome"] == "already running"
        assert "other flags" in await host.refusal("start", target="health", no_merge=True)

    # The server has gone, and its runs have not.
    project.reached("health")
    project.reached("billing")
    assert {each.name.split("_")[-1] for each in still_running(project)} == {"health", "billing"}
