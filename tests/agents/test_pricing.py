"""Estimates from tokens. The events here are written out, except where a real CLI is named."""

import json
import time

import pytest

from autopilot.agents.budgets import budget_warnings
from autopilot.agents.pricing import Meter, Tokens
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.cost import Cost, total
from autopilot.core.settings import Price, Settings
from autopilot.jobs.job import AgentCall
from tests.support.model_api_google import Google
from tests.support.model_server import Answer, Hang, Raw, Shell
from tests.support.project import PLAN, pr
from tests.support.waiting import wait_for

# A dollar for 1,000 tokens of input, 10,000 from the cache, or 100 of output.
PRICES = {"mine": {"input": 1000, "cached_input": 100, "output": 10_000}}
USED = Tokens(input=1000, cached=600, output=150)
USD = 0.4 + 0.06 + 1.5


def report_of(folder, agent, *events):
    settings = Settings(agents={"it": {"argv": ["true"], **agent}}, prices=PRICES)
    registry = AdapterRegistry(settings, folder / "checkout")
    call = AgentCall(agent="it", role="review", task="", prompt="", request={})
    registry.launch(call, folder / "pool/tree", folder)
    transcript = registry.transcript(call, folder)
    for event in events:
        transcript.feed(json.dumps(event() if callable(event) else event))
    return transcript.report(0, "")


def test_the_setting_outranks_the_list_and_no_price_is_not_zero():
    listed = Meter({})
    own = Meter({"gpt-5": Price(input=0, output=0)})

    assert listed.price("gpt-5", USED) == pytest.approx((400 * 1.25 + 600 * 0.125 + 1500) / 1e6)
    assert listed.price("openai/gpt-5", USED) == listed.price("gpt-5", USED)
    assert own.price("openai/gpt-5", USED) == 0
    assert listed.price("mine", USED) is listed.price("", USED) is None
    assert str(total([Cost(0), Cost(unpriced_jobs=1)])) == "cost unknown"


@pytest.mark.parametrize(("usd", "shown"), [(0, "$0.00"), (0.004, "<$0.01"), (0.006, "$0.01")])
def test_only_what_was_free_reads_as_free(usd, shown):
    assert str(Cost(usd, covered_usd=usd)) == shown + (f" ({shown} on a subscription)" * bool(usd))


def test_many_short_requests_are_not_priced_as_one_long_one():
    many, meter = Tokens(input=1_000_000), Meter({})
    short = meter.price("gpt-6.1-sol", Tokens(input=1000))

    assert meter.price("gpt-6.1-sol", many, summed=True) == pytest.approx(1000 * short)
    assert meter.price("gpt-6.1-sol", many) > 1001 * short


def acp(count, models=None, **usage):
    event = {"acp": "tokens", "count": count, "usage": {"totalTokens": count, **usage}}
    return {"acp": "session", "id": "s", "model": "$runtime|openai|Mine(openai)"}, event | {
        "models": models
    }


GEMINIS = [{"model": "mine", "token_count": {"input_tokens": 1000, "output_tokens": 100}}]
STATS = {"input_tokens": 1000, "cached": 600, "output_tokens": 100, "total_tokens": 1150}
STEP = {"input": 400, "output": 100, "reasoning": 50, "cache": {"read": 600}}
CODEX = {"input_tokens": 1000, "cached_input_tokens": 600, "output_tokens": 150}
CACHED = {"cachedReadTokens": 600, "thoughtTokens": 50}


@pytest.mark.parametrize(
    "kind, events",
    [
        ("codex", [{"type": "turn.completed", "usage": CODEX}]),
        ("gemini", [{"type": "result", "stats": STATS | {"models": {"mine": STATS}}}]),
        ("opencode", [{"type": "step_finish", "part": {"cost": 0, "tokens": STEP}}]),
        ("acp", acp(1150, inputTokens=1000, outputTokens=150, **CACHED)),
        ("acp", acp(1150, inputTokens=400, outputTokens=150, **CACHED)),
        ("acp", acp(1100, GEMINIS, inputTokens=1000, outputTokens=100, **CACHED)),
    ],
)
def test_the_same_request_costs_the_same_however_a_cli_counts_it(kind, events, tmp_path):
    model = {"opencode": "local/mine", "acp": None}.get(kind, "mine")

    report = report_of(tmp_path, {"kind": kind, "model": model}, *events)

    assert (report.cost_usd, report.tokens) == (pytest.approx(USD), USED.total)
    assert report.estimated and not report.unpriced_models


def test_one_model_without_a_price_leaves_the_cost_partly_unknown(tmp_path):
    result = {"type": "result", "stats": {"models": {"mine": STATS, "router": STATS}}}

    report = report_of(tmp_path, {"kind": "gemini"}, result)

    assert str(report.cost) == "$1.96 (estimated) + unknown"
    assert report.unpriced_models == ["router"]


def test_codex_counts_its_subagents_and_a_chatgpt_plan_pays(tmp_path, home):
    folder = home / ".codex/sessions" / time.strftime("%Y/%m/%d")
    folder.mkdir(parents=True)
    (home / ".codex/auth.json").write_text('{"tokens": {"id_token": "scripted"}}')

    def start():
        for id, session in (("a", "a"), ("helper", "a"), ("other", "other")):
            entries = [
                ("2020", "session_meta", {"id": id, "session_id": session}),
                ("2020", "turn_context", {"model": "mine"}),
                ("2020", "token_usage_record", {"thread_id": id, "usage": CODEX}),  # an earlier job
                ("2999", "token_usage_record", {"thread_id": id, "usage": CODEX}),
            ]
            lines = [
                json.dumps({"timestamp": f"{year}-01-01T00:00:00Z", "type": type, "payload": said})
                for year, type, said in entries
            ]
            (folder / f"rollout-now-{id}.jsonl").write_text("\n".join(lines) + "\n")
        return {"type": "thread.started", "thread_id": "a"}

    report = report_of(tmp_path, {"kind": "codex"}, start)

    assert str(report.cost) == "$0.00 ($3.92 on a subscription)"


@pytest.mark.parametrize(
    "agent, words",
    [
        ({"kind": "codex", "model": "gpt-5"}, None),
        ({"kind": "gemini", "model": "mine"}, None),
        ({"kind": "codex", "argv": ["codex", "-m", "new"]}, "there is no price for `new`"),
        ({"kind": "acp", "argv": ["qwen"]}, "it picks its own model"),
        ({"kind": "gemini", "env": {"GOOGLE_GENAI_USE_GCA": "true"}}, "a subscription pays"),
    ],
)
def test_doctor_says_when_a_budget_cannot_stop_an_agent(agent, words):
    settings = Settings(agents={"it": agent}, prices=PRICES, limits={"daily_budget_usd": 5})

    said = "".join(map(str, budget_warnings(settings, {})))

    assert words in said if words else not said
    assert not list(budget_warnings(Settings(agents={"it": agent}), {}))


@pytest.mark.slow
def test_the_real_codex_is_stopped_at_the_budget_in_the_middle_of_a_job(project, model):
    agent = model.agent("codex") | {"model": "mine"}
    project.without_gates()
    project.settings(agents={"codex": agent}, prices=PRICES, limits={"budget_usd": 3})
    project.plan(pr("a"))
    model.on("# autopilot: implement", Shell("touch one"), Shell("sleep 0.2"), Hang())

    assert "budget of $3.00 is spent" in project.run(expect=3).stdout

    assert "$4.00 (estimated)" in project.cli("status", PLAN).stdout
    assert project.record("a")["draft"] and project.record("a")["tokens"] == 2200


@pytest.mark.slow
async def test_the_real_gemini_shows_its_cost_as_it_goes_with_thoughts_and_the_cache(model, ask):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": "true"}}}
    status, headers, text = Google.reply([call])
    more = '"totalTokenCount": 1150, "thoughtsTokenCount": 50, "cachedContentTokenCount": 600'
    thoughtful = Raw(status, headers, text.replace('"totalTokenCount": 1100', more))
    first, second = (Meter({}).price("gemini-2.5-pro", t) for t in (USED, Tokens(1000, 100)))
    seen = []

    def once_a_cost_is_seen(_):
        wait_for(lambda: any(progress.cost_usd for progress in seen))
        return Answer({"summary": "Done"})

    model.on("Begin", thoughtful, once_a_cost_is_seen)

    report = (await ask(model.agent("gemini"), "Begin", seen=seen)).report

    assert pytest.approx(first) in [progress.cost_usd for progress in seen]
    assert (report.cost_usd, report.tokens) == (pytest.approx(first + second), 2250)
