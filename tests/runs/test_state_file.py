import json

import pytest

from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState, State
from autopilot.runs.state_file import read_state


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_old_file_opens_and_keeps_its_extra_keys(tmp_path, encoding):
    summary = {"rounds": 2, "fixed": None, "reviewer": "bot"}
    old = {
        "started_at": "2026-07-03T04:51:40+0800",
        "completed_at": 1783000000,
        "resume_note": None,
        "prs": {"pr1": {"status": "merged", "retry_count": None, "review_summary": summary}},
    }
    (tmp_path / "state.json").write_text(json.dumps(old), encoding)
    state = read_state(tmp_path / "state.json").model_dump()
    assert state["started_at"] == old["started_at"]
    assert state["completed_at"] == "2026-07-02T13:46:40+00:00"
    assert state["resume_note"] is None
    assert state["prs"]["pr1"]["retry_count"] == 0
    assert state["prs"]["pr1"]["review_summary"] == summary | {"fixed": 0, "pushed_back": 0}


def test_what_is_written_reads_back(tmp_path):
    state = State(revision=3, prs={"pr1": NodeState(status="review", note="説明")})
    (tmp_path / "state.json").write_text(state.model_dump_json(), "utf-8")
    assert read_state(tmp_path / "state.json").model_dump() == state.model_dump()


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "empty"),
        ('{\n"prs": {\n', 3, "not valid JSON"),
        ("{\n<<<<<<< HEAD\n", 2, "merge conflict"),
        ("[]", 1, "not a JSON object"),
        ('{\n"version": 2, "prs": 5}', 2, "upgrade autopilot"),
        ('{"status": "done",\n"prs": {"a": {\n"status": "merge"}}}', 3, "did you mean `merged`?"),
        ('{"status": "done", "status": "pending"}', None, "twice"),
        pytest.param("[" * 100_000, None, "nested", id="nesting"),
    ],
)
def test_a_damaged_file_says_where_and_why(tmp_path, text, line, words):
    (tmp_path / "state.json").write_text(text)
    with pytest.raises(BadInput) as caught:
        read_state(tmp_path / "state.json")
    [problem] = caught.value.problems
    assert problem.line == line
    assert words in problem.message
