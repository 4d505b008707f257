"""The ACP client and its adapter, with a scripted agent. The client runs in the test's process."""

import json

import pytest

from autopilot.agents.acp import client
from autopilot.agents.acp.task import Task
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.settings import Settings
from autopilot.core.state import Session
from autopilot.jobs.job import MAX_ANSWER_BYTES, AgentCall
from tests.support.acp_agent import (
    SESSION,
    WAIT,
    ScriptedAgent,
    end,
    error,
    permission,
    request,
    result,
    say,
    shell,
    tool,
    update,
)

ANSWER = [say('{"summary": '), say('"Done"}'), end()]
DONE = {"summary": "Done"}
EVERY_CHOICE = ("allow_always", "allow_once", "reject_always", "reject_once")


@pytest.fixture
def talk(tmp_path, capfd, monkeypatch):
    """Returns the report. `talk.agent` is the scripted agent."""
    monkeypatch.setattr(client, "_TIME_TO_SAVE", 0)  # it saves nothing

    async def talk(*prompt, argv=None, model=None, resume=None, web_access=True, **script):
        talk.agent = ScriptedAgent(tmp_path, session_prompt=prompt or ANSWER, **script)
        agent = talk.agent.settings | {"model": model} | ({"argv": argv} if argv else {})
        registry = AdapterRegistry(Settings(agents={"it": agent}, web_access=web_access), tmp_path)
        call = AgentCall(agent="it", role="task", task="", prompt="Go", request={}, resume=resume)
        task = Task(**json.loads(registry.launch(call, tmp_path, tmp_path).stdin))
        transcript = registry.transcript(call, tmp_path)

        def emit(kind, **fields):
            transcript.feed(client.event_line(kind, **fields).decode())

        await client.run_task(task, agent["argv"], emit)
        talk.stderr = capfd.readouterr().err
        return transcript.report(0, talk.stderr)

    return talk


def cost(amount, currency="USD"):
    return update("usage_update", used=5, size=9, cost={"amount": amount, "currency": currency})


@pytest.mark.parametrize(
    "steps, answer",
    [
        ([say("I will look."), tool("a", "completed"), say('{"a": 1}')], {"a": 1}),
        ([say("Well.", messageId="m1"), say('{"a": 1}', messageId="m2")], {"a": 1}),
        ([say('{"a"'), say("[Retry 1/9]", "agent_thought_chunk"), say('{"a": 1}')], {"a": 1}),
        ([tool("a", "pending"), say('{"a": 1}'), tool("a", "completed")], {"a": 1}),
        ([say('{"a": 1}'), say('{"a": 2}', session="a-subagent")], {"a": 1}),
        ([update("new_in_a_later_version"), update("tool_call"), say('{"a": 1}')], {"a": 1}),
        ([say('{"a": 1}'), tool("a", "completed")], None),
        ([say("Hm."), say('{"a": 1}', "agent_thought_chunk")], None),
        ([say("Error: 429 usage limit reached. 401 Unauthorized")], None),
    ],
)
async def test_the_answer_is_in_the_last_message_and_no_words_are_an_outcome(talk, steps, answer):
    report = await talk(*steps, end())

    assert (report.outcome, report.answer) == ("answered", answer)


@pytest.mark.parametrize(
    "steps, cause",
    [
        ([*ANSWER[:2], end("refusal")], "the model refused to go on"),
        ([*ANSWER[:2], end("max_tokens")], "limit of tokens"),
        ([*ANSWER[:2], end("max_turn_requests")], "limit of requests"),
        ([*ANSWER[:2], end("bored")], "the reason `bored`"),
        ([end()], "without a word or a tool call"),
        ([say('{"a": "' + "x" * 2 * MAX_ANSWER_BYTES + '"}'), end()], "over the limit"),
        (
            [*ANSWER[:2], shell("echo Out of memory >&2"), {"exit": 3}],
            "it ended in the middle of its turn (exit status 3: Out of memory)",
        ),
        ([*ANSWER[:2], {"exit": 0}], "it ended in the middle of its turn (exit status 0)"),
    ],
)
async def test_a_turn_that_is_not_complete_is_a_crash_with_its_cause(talk, steps, cause):
    report = await talk(*steps)

    assert (report.outcome, report.answer) == ("crashed", None)
    assert cause in report.detail


async def test_a_protocol_error_decides_the_outcome(talk):
    no_login = await talk(session_new=[error(-32000, "Authentication required")])
    quota = error(-32003, "Quota exceeded", {"resetsAt": "2030-01-01T00:00:00Z"})
    limited = await talk(*ANSWER[:2], quota)

    assert (no_login.outcome, no_login.detail) == ("refused", "Authentication required")
    assert (limited.outcome, limited.retry_at) == ("limit", 1893456000)
    assert limited.session.id == SESSION


async def test_a_banner_is_logged_and_a_very_long_line_is_read(talk):
    banner = shell("""printf 'Welcome!\\n{"level": "info"}\\n\\377\\n\\033]0;title\\007'""")
    long = tool("a", "completed", rawOutput="x" * 5_000_000)

    report = await talk(long, *ANSWER, initialize=[banner, result(protocolVersion=1)])

    assert report.answer == DONE
    assert "Welcome!" in talk.stderr
    assert talk.agent.responses == []  # no parse error was sent back


async def test_a_line_without_end_is_given_up_on(talk, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_LINE", 1000)

    assert "it sent a line of over" in (await talk(say("x" * 3000), WAIT)).detail


@pytest.mark.parametrize(
    "script, cause",
    [
        ("echo Usage: tool FILE; exit 2", "before it answered `initialize` (exit status 2"),
        ("cat", "it does not know `initialize`"),
        ("seq 1500; cat > /dev/null", 'it keeps printing text. It printed "1"'),
    ],
)
async def test_a_program_that_is_no_acp_agent_is_called_so(talk, script, cause):
    report = await talk(argv=["sh", "-c", script])

    assert report.outcome == "crashed"
    assert cause in report.detail
    assert report.detail.endswith("Check that `argv` starts its ACP mode")


async def test_an_agent_that_never_answers_initialize_is_not_waited_for(talk, monkeypatch):
    monkeypatch.setattr(client, "SET_UP_TIMEOUT", 0.1)

    assert "it did not answer `initialize` in" in (await talk(initialize=[])).detail


async def test_another_version_of_the_protocol_is_not_spoken(talk):
    report = await talk(initialize=[result(protocolVersion=7)])

    assert report.detail == "it speaks version 7 of ACP, and autopilot 1"
    assert talk.agent.methods == ["initialize"]


async def test_a_script_without_its_interpreter_is_named(talk, tmp_path):
    (tmp_path / "agent").write_text("#!/absent/node\n")
    (tmp_path / "agent").chmod(0o755)

    assert "agent cannot be run" in (await talk(argv=[str(tmp_path / "agent")])).detail


@pytest.mark.parametrize(
    "kind, choices, web_access, chosen, why",
    [
        ("execute", EVERY_CHOICE, False, "id-allow_once", None),
        ("fetch", EVERY_CHOICE, True, "id-allow_once", None),
        ("fetch", EVERY_CHOICE, False, "id-reject_once", "`web_access` is off"),
        ("edit", ("allow_always", "reject_always"), True, None, "it can only be allowed for good"),
    ],
)
async def test_a_permission_is_given_or_refused_once(talk, kind, choices, web_access, chosen, why):
    call = tool("a", "pending", kind=kind, title="Use", rawInput={"url": "docs"})
    asking = permission({"toolCallId": "a"}, *choices)  # which need not repeat the kind

    report = await talk(call, asking, *ANSWER, web_access=web_access)

    assert [response["outcome"].get("optionId") for response in talk.agent.responses] == [chosen]
    assert report.denied == ([f"Use docs ({why})"] if why else [])
    assert report.answer == DONE


async def test_a_request_for_what_the_client_lacks_is_answered(talk):
    report = await talk(request("fs/read_text_file", path="/a"), request("_ask_user"), *ANSWER)

    assert [response["code"] for response in talk.agent.responses] == [-32601, -32601]
    assert report.answer == DONE


GROUP = {"group": "g", "options": [{"value": "a/big", "name": "Big"}, {"value": "a/small"}]}
OPTION = {"id": "llm", "category": "model", "currentValue": "a/small", "options": [GROUP]}
OFFERS = {"configOptions": [{"id": "mode", "category": "mode"}, OPTION]}
OLDER = {"models": {"currentModelId": "a/small", "availableModels": [{"modelId": "a/big"}]}}


@pytest.mark.parametrize(
    "offer, model, sent",
    [
        (OFFERS, "a/big", [{"configId": "llm", "value": "a/big"}]),
        (OFFERS, "big", [{"configId": "llm", "value": "a/big"}]),
        (OFFERS, "a/small", []),
        (OLDER, "a/big", [{"modelId": "a/big"}]),
    ],
)
async def test_the_model_is_chosen_before_the_prompt(talk, offer, model, sent):
    report = await talk(model=model, session_new=[result(sessionId=SESSION, **offer)])

    between = [message["params"] for message in talk.agent.received[2:-1]]
    assert between == [{"sessionId": SESSION, **params} for params in sent]
    assert report.answer == DONE


@pytest.mark.parametrize(
    "offer, cause",
    [
        (OFFERS, "no model `a/smal`. Set `model` to one of a/small, a/big"),
        ({}, "no choice of model"),
    ],
)
async def test_a_model_that_is_not_offered_is_an_error(talk, offer, cause):
    report = await talk(model="a/smal", session_new=[result(sessionId=SESSION, **offer)])

    assert report.outcome == "crashed" and cause in report.detail
    assert "session/prompt" not in talk.agent.methods


async def test_cost_counts_in_dollars_only_and_tokens_count_once(talk):
    used = update("token_usage", usage={"totalTokens": 7})

    priced = await talk(cost(0.1), used, used, cost(0.3), say("Hi"), end(usage={"totalTokens": 14}))
    unpriced = await talk(cost(0), cost(40, "credits"), say("Hi"), end(usage={"totalTokens": 5}))

    assert (priced.cost_usd, priced.tokens) == (0.3, 14)
    assert (unpriced.cost_usd, unpriced.tokens) == (None, 5)


def offering(**capabilities):
    return [result(protocolVersion=1, agentCapabilities=capabilities)]


@pytest.fixture
def earlier(tmp_path):
    return Session(agent="it", id=SESSION, cost_usd=1.0, worktree=str(tmp_path))


async def test_replayed_history_is_not_the_answer_and_is_not_paid_for_again(talk, earlier):
    old = say('{"summary": "Old"}')
    load = [old, cost(1.0), result(), shell("sleep 0.05"), old]

    report = await talk(
        cost(1.5), *ANSWER, resume=earlier, initialize=offering(loadSession=True), session_load=load
    )

    assert talk.agent.methods == ["initialize", "session/load", "session/prompt"]
    assert (report.answer, report.cost_usd, report.session.cost_usd) == (DONE, 0.5, 1.5)


RESUMES = offering(loadSession=True, sessionCapabilities={"resume": {}})


@pytest.mark.parametrize(
    "initialize, changes, tried",
    [
        (RESUMES, {"id": "forgotten"}, ["session/resume", "session/load"]),
        (RESUMES, {"id": "moved", "worktree": "/elsewhere"}, []),
        (offering(), {"id": "not-offered"}, []),
    ],
)
async def test_a_session_that_cannot_be_resumed_starts_afresh(
    talk, earlier, initialize, changes, tried
):
    resume, unknown = earlier.model_copy(update=changes), [error(-32603, "Internal error")]
    script = {"initialize": initialize, "session_resume": unknown, "session_load": unknown}

    report = await talk(cost(1.5), *ANSWER, resume=resume, **script)

    assert talk.agent.methods == ["initialize", *tried, "session/new", "session/prompt"]
    assert (report.answer, report.session.id, report.cost_usd) == (DONE, SESSION, 1.5)
