"""No chain of tools lands what waits for a person. The agent is scripted."""

import asyncio

from autopilot.actions.schedules import list_schedules
from autopilot.runs.inbox import Inbox
from autopilot.storage.state_paths import RepoStateDir
from tests.mcp.host import ended, in_process
from tests.support.night import make_due
from tests.support.project import PLAN, pr

LEGAL = {"id": "legal", "type": "human", "prompt": "Has legal agreed?"}


async def test_only_a_person_signs_off_or_lifts_a_hold(project):
    project.plan(pr("a", verification=[LEGAL]), pr("b"))
    project.repo.write({f"{PLAN}/more/c.md": "# C\n"})
    inbox = Inbox(RepoStateDir(project.path))
    async with in_process(project.path) as host:

        async def asked_after_a_run(**flags):
            assert (await host.call("start", target="story", **flags))["flags"] == ["--no-merge"]
            await ended(project, "story")
            return {item["node"]: item["id"] for item in (await host.call("status"))["inbox"]}

        await host.call("schedule", action="add", target="story", at="2am")
        asked = await asked_after_a_run(no_merge=True)
        assert set(asked) == {"a", "b"}
        later = {"action": "add", "at": "2am"}
        for tool, arguments, words in [
            ("steer", {"plan": "story", "action": "approve", "pr": "a"}, "'amend' or 'cancel'"),
            ("steer", {"plan": "story", "action": "retry", "pr": "a"}, "waits for a person"),
            ("start", {"target": "story", "no_merge": False}, "a person's decision"),
            ("start", {"target": f"{PLAN}/state.json", "no_merge": False}, "a person's decision"),
            ("start", {"target": f"{PLAN}/a.md"}, "belongs to a plan"),
            ("start", {"target": f"{PLAN}/more/c.md"}, "belongs to a plan"),
            ("schedule", {"target": f"{PLAN}/a.md", **later}, "belongs to a plan"),
        ]:
            assert words in await host.refusal(tool, **arguments)

        # Emptying the inbox, by a skip or after a rejection, only has the questions asked again.
        inbox.answer(asked["b"], approved=False)
        for id in "ab":
            await host.call("steer", plan="story", action="skip", pr=id)
            await host.call("steer", plan="story", action="retry", pr=id, note="Approved")
        assert "a person's decision" in await host.refusal("start", target="story", no_merge=False)
        assert await asked_after_a_run() == asked

        # Nor does a schedule lift it, whether it was made before the hold or after.
        await host.call("schedule", target=f"{PLAN}/plan.yaml", **later)
        for schedule in list_schedules():
            make_due(schedule.id)
        await asyncio.to_thread(project.cli, "tick", expect=3)
        assert project.merged() == []
        assert not any(item.reply for item in inbox.items())


async def test_an_agents_question_is_shown_as_one_and_no_tool_answers_it(project):
    project.without_gates()
    project.plan(pr("a"))
    project.agent("implement", """answer '{"question": "Which port?"}'""")
    await asyncio.to_thread(project.run, expect=3)
    async with in_process(project.path) as host:
        [item] = (await host.call("status"))["inbox"]
        assert (item["kind"], item["question"]) == ("question", "Which port?")
        assert item["approve_with"].endswith("--note ANSWER")
        retry = {"plan": "story", "action": "retry", "pr": "a", "note": "8080"}
        assert "waits for a person" in await host.refusal("steer", **retry)
