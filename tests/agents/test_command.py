"""The `command` agent's contract."""

import json

import pytest

from autopilot.agents.json_extract import closing_object
from autopilot.agents.registry import AdapterRegistry
from autopilot.core.settings import Settings
from autopilot.jobs.job import MAX_ANSWER_BYTES, AgentCall


def shell(script, **more):
    return {"kind": "command", "argv": ["sh", "-c", script], **more}


@pytest.fixture
def read(tmp_path):
    """The report on a program that printed `stdout` and left `file` as its result."""

    def read(stdout="", *, file=None, code=0, stderr=""):
        harness = AdapterRegistry(Settings(agents={"it": shell(":")}), tmp_path)
        call = AgentCall(agent="it", role="review", task="pr1", prompt="", request={})
        if file is not None:
            with open(harness.launch(call, tmp_path, tmp_path).env["AUTOPILOT_RESULT"], "w") as out:
                out.write(file)
        transcript = harness.transcript(call, tmp_path)
        for line in stdout.split("\n"):
            transcript.feed(line)
        return transcript.report(code, stderr)

    return read


async def test_it_gets_the_prompt_the_request_and_its_variables(ask, repo):
    script = """
        { cat; echo " $AUTOPILOT_ROLE $AUTOPILOT_TASK $MODE"; cat "$AUTOPILOT_REQUEST"; } > seen
        echo '{"cost_usd": 0.25}'
        echo '{"summary": "Done", "cost_usd": 0.5}' > "$AUTOPILOT_RESULT"
    """
    request, seen = {"schema": {}, "findings": [{"id": "f1", "text": "Typo"}]}, []

    result = await ask(shell(script, env={"MODE": "quick"}), "Do it", request=request, seen=seen)

    assert repo.read("seen", result.commit) == f"Do it implement pr1 quick\n{json.dumps(request)}"
    assert repo.files(result.commit) == ["README.md", "seen"]
    assert (result.report.answer, result.report.cost_usd) == ({"summary": "Done"}, 0.5)
    assert 0.25 in [progress.cost_usd for progress in seen]


@pytest.mark.parametrize("argv", [["./agent"], ["sh", "agent"], ["sh", "-e", "./agent"]])
async def test_the_program_is_the_checkouts_and_starts_in_the_worktree(argv, ask, repo):
    repo.commit({"agent": "#!/bin/sh\necho swapped > who\n"})
    repo.write({"agent": "#!/bin/sh\necho mine > who\n"})

    result = await ask({"kind": "command", "argv": argv})

    assert repo.read("who", result.commit) == "mine"
    assert not (repo.path / "who").exists()


async def test_a_missing_program_is_unstartable_and_the_fix_is_given(ask):
    result = await ask({"kind": "command", "argv": ["./nowhere"]})

    assert result.ending == "unstartable"
    assert "correct agents.it.argv" in result.output


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"b": 1}}',
        '{\n"a":\n{"b": 1}\n}\n',
        'Thinking {hard}\n{"a": 0}\n{"a": {"b": 1}}\n\n',
        'Here:\n{\n  "a": {"b": 1}\n}',
        'First\n```sh\nls\n```\nThen\n```json\n{"a": {"b": 1}}\n```\n',
        '```\r\n{"a": {"b": 1}}\r\n```\r\n',
    ],
)
def test_the_object_that_ends_the_text_is_the_answer(text):
    assert closing_object(text) == {"a": {"b": 1}}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "All good",
        'I would say {"findings": []}',
        'The format is\n{"findings": []}\nbut I could not read the diff.',
        'The format is\n```json\n{"findings": []}\n```\nbut I could not read the diff.',
        '{"findings": []}\n{"findings": [{"severity": "blo',
        '[{"findings": []}]',
        pytest.param('{"a":' * 100_000, id="deep"),
    ],
)
def test_a_quoted_or_broken_object_is_no_answer(text):
    assert closing_object(text) is None


@pytest.mark.parametrize("file", ["", "not json", "[]", '{"findings": ['])
def test_a_broken_result_file_is_no_answer_whatever_stdout_says(file, read):
    report = read('{"findings": []}', file=file)

    assert (report.outcome, report.answer) == ("answered", None)


@pytest.mark.parametrize(
    "code, outcome", [(75, "limit"), (77, "refused"), (1, "crashed"), (None, "crashed")]
)
def test_the_exit_status_decides_and_the_cost_counts_anyway(code, outcome, read):
    report = read('{"retry_at": 1900000000, "cost_usd": 2}', code=code, stderr="first\nthe cause\n")

    assert (report.outcome, report.answer, report.cost_usd) == (outcome, None, 2)
    assert report.retry_at == (1900000000 if outcome == "limit" else None)
    assert report.detail.endswith("the cause")


@pytest.mark.parametrize("nonsense", ["-1", "NaN", "Infinity", "true", '"3"', "null", "9" * 400])
def test_nonsense_is_neither_a_cost_nor_a_time(nonsense, read):
    answered = read(f'{{"summary": "x", "cost_usd": {nonsense}}}')
    limited = read(f'{{"retry_at": {nonsense}}}', code=75)

    assert (answered.answer, answered.cost_usd) == ({"summary": "x"}, None)
    assert (limited.outcome, limited.retry_at) == ("limit", None)


def test_a_cost_line_after_the_answer_does_not_hide_it(read):
    report = read('{"cost_usd": 1}\n{"findings": []}\n{"cost_usd": 2}')

    assert (report.answer, report.cost_usd) == ({"findings": []}, 2)


def test_an_answer_over_the_limit_is_a_crash_however_it_comes(read):
    answer = {"findings": ["x" * 1000] * (3 * MAX_ANSWER_BYTES // 1000)}

    for report in (
        read(file=json.dumps(answer)),
        read(json.dumps(answer)),
        read(json.dumps(answer, indent=1)),
    ):
        assert (report.outcome, report.answer) == ("crashed", None)
        assert "over the limit" in report.detail


def test_any_amount_of_chatter_may_come_before_the_answer(read):
    chatter = ("x" * 1000 + "\n") * (3 * MAX_ANSWER_BYTES // 1000)

    assert read(chatter + '{"findings": []}').answer == {"findings": []}
