"""Amending through the tools, and what is left to a person. The agents are scripted."""

import asyncio

import pytest

from tests.mcp.host import ended, in_process
from tests.support.delivery import (
    adding,
    amendment,
    plan_files,
    plan_with_todo,
    requirement,
    rulings,
    verdicts,
    vetting,
)
from tests.support.project import pr
from tests.support.proposals import proposed
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

AMEND = {"plan": "story", "action": "amend", "note": "Write c.txt too"}
GIVEN = {"amends": "story", "name": "Write c"}
TO_TYPE = "autopilot amend 2026-01-01_story 'Write c"
LEGAL = {"id": "legal", "type": "human", "prompt": "Has legal agreed?"}


async def test_the_planner_adds_what_a_blocked_plan_is_missing(project):
    project.settings(amend="never")
    plan_with_todo(project, pr("a", covers=["ra", "rc"]))
    await asyncio.to_thread(project.run, expect=1)
    project.answers("plan", "amend", adding("c", "rc"))
    async with in_process(project.path) as host:
        note, *warnings = (await host.call("start", target="story"))["notes"]
        assert "the todo is not delivered" in note and "amend the plan" in note
        await ended(project, "story")

        steered = await host.call("steer", **AMEND)

        assert (steered["message"], steered["running"]) == ("Amended: added c.", False)
        assert "+- Test command: `test -f c.txt`" in steered["amended"]["diff"]
        assert "Write c.txt too" in project.prompt("plan", "amend")
        assert (await host.call("start", target="story"))["notes"] == warnings
        await ended(project, "story")
        [plan] = (await host.call("status"))["plans"]
    assert (plan["status"], project.merged()) == ("done", ["a", "c"])
    assert [(each["by"], each["why"]) for each in plan["amendments"]] == [
        ("request", "Write c.txt too")
    ]


async def test_the_host_amends_a_running_plan_itself(project):
    after_a = {"depends_on": ["a"]}
    plan_with_todo(
        project, pr("a", covers=["ra"]), pr("b", covers=["rb"], **after_a), pr("x", **after_a)
    )
    project.agent("implement", "reach begun; await go; usual", "a")
    b = {"id": "b", "title": "A better b", "spec": proposed("b")["spec"]}
    async with in_process(project.path) as host:
        await host.call("start", target="story")
        await eventually((project.desk / "marks/begun").exists)
        change = {"prs": [b, proposed("c", covers=["rc"])], "requirements": [requirement("rc")]}

        saved = await host.call("save_plan", **GIVEN, **change, drop=["x"])

        project.release("go")
        await ended(project, "story")
    assert saved["amended"]["what"] == "added c; changed b; dropped x; edited the requirements rc"
    assert (saved["waves"], saved["notes"]) == ([["a", "c"], ["b"]], [])  # b still follows a
    assert sorted(project.merged()) == ["a", "b", "c"]
    assert verdicts(project) == {"ra": "met", "rb": "met", "rc": "met"}
    assert project.calls("plan") == []


async def test_the_hosts_amendment_is_refused_if_it_is_wrong_or_needs_a_person(project):
    plan_with_todo(project, pr("a", covers=["ra"]), pr("b", verification=[LEGAL]))
    before = plan_files(project)
    async with in_process(project.path) as host:
        for change, words, is_for_a_person in [
            ({}, "it changes nothing", False),
            ({"drop": ["a"]}, "no PR covers the requirement `ra`", False),
            ({"prs": [proposed("c", depends_on=["z"])]}, "`z`", False),
            ({"drop": ["b"]}, "b loses the human criterion", True),
            ({"requirements": [requirement("ra", None)]}, "ra is changed or dropped", True),
            ({"prs": [proposed("c", files=["autopilot.yaml"])]}, "which is protected", True),
        ]:
            refusal = await host.refusal("save_plan", **GIVEN | {"prs": []} | change)
            assert words in refusal and (TO_TYPE in refusal) == is_for_a_person, refusal
    assert plan_files(project) == before


async def test_the_planners_amendment_is_refused_if_it_needs_a_person(project):
    project.settings(vetting=True, limits={"retries": 0})
    plan_with_todo(project)
    before = plan_files(project)
    question = amendment(questions=["In which folder?"])
    project.answers("plan", "amend", question, adding("c"), amendment(), {"nonsense": 1})
    project.answers("vet", "", vetting("blocker", "It weakens a check"))
    async with in_process(project.path) as host:
        for words in ("the planner asks: In which folder?", "It weakens a check"):
            refusal = await host.refusal("steer", **AMEND)
            assert words in refusal and TO_TYPE in refusal
        assert "proposed no change" in await host.refusal("steer", **AMEND)
        assert "nothing was changed" in await host.refusal("steer", **AMEND)
    assert plan_files(project) == before


async def test_no_tool_gets_round_a_requirement_that_a_person_must_confirm(project):
    plan_with_todo(project, pr("a", covers=["ra"]))
    project.answers("judge", "acceptance", rulings(ra=None, todo=True))
    await _assert_only_a_person_goes_on(project, retry=["plan"])


async def test_no_tool_gets_round_an_amendment_that_a_person_must_approve(project):
    project.settings(amend="ask", limits={"repairs": 0})
    plan_with_todo(project, pr("a", covers=["ra"], criteria=["Test command: `ls a.tx`"]))
    project.answers("plan", "amend", amendment({"id": "a", "spec": proposed("a")["spec"]}))
    await _assert_only_a_person_goes_on(project, retry=["plan", "a"])


async def _assert_only_a_person_goes_on(project, retry):
    await asyncio.to_thread(project.run, expect=3)
    calls = project.calls()
    async with in_process(project.path) as host:
        [item] = (await host.call("status"))["inbox"]
        for tool, arguments in [
            *(("steer", {"plan": "story", "action": "retry", "pr": id}) for id in retry),
            ("steer", AMEND),
            ("save_plan", GIVEN | {"prs": [proposed("c")]}),
        ]:
            assert "plan waits for a person" in await host.refusal(tool, **arguments)
        assert (await host.call("status"))["inbox"] == [item]
    assert project.calls() == calls


async def test_a_pr_that_waits_for_a_person_is_not_amended_but_others_are(project):
    project.plan(pr("a"))
    project.agent("implement", """answer '{"question": "Which port?"}'""")
    await asyncio.to_thread(project.run, expect=3)
    async with in_process(project.path) as host:
        for change in ({"prs": [proposed("a")]}, {"prs": [proposed("c")], "drop": ["a"]}):
            refusal = await host.refusal("save_plan", **GIVEN, **change)
            assert "a waits for a person" in refusal and TO_TYPE in refusal
        saved = await host.call("save_plan", **GIVEN, prs=[proposed("c")])
        assert "autopilot_start" in saved["notes"][0]
        assert [item["node"] for item in (await host.call("status"))["inbox"]] == ["a"]
