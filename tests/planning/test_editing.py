"""Editing a proposal by hand."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autopilot.cli.editor import edited
from autopilot.config.yaml import parse_yaml
from autopilot.core.problems import BadInput
from autopilot.plans.planning.editing import editable, read_edited
from autopilot.plans.planning.proposal import Design, Proposal
from autopilot.plans.planning.yaml_text import yaml_text
from autopilot.plans.reader import read_plan
from tests.support.proposals import TODO, plans, proposal, proposed, required

SAYS = {"id": "says", "type": "programmatic", "argv": ["ls"], "check": {"stdout_equals": "a\n\n"}}
SPEC = "# Add a  \n\n\tindented: 'x' # é\n- id: no\n"
DESIGN = Design.model_validate(
    proposal(
        proposed("a", spec=SPEC, covers=["r1"], verification=[SAYS], bound={"max_attempts": 2}),
        requirements=[required("r1", text="`a`: b\n", check="! grep 'x' a # why\n")],
        summary="Adds a.\n",
        budget_usd=2.5,
        finishes_todo=True,
    )
)


def test_specs_and_checks_stand_as_written_and_read_back_the_same():
    text = editable(DESIGN)

    assert "  spec: |\n    # Add a  \n\n    \tindented: 'x' # é\n" in text
    assert "  check: |\n    ! grep 'x' a # why\n" in text and "covers: [r1]" in text
    again, warnings = read_edited(text, Design)
    assert again.model_dump(mode="json") == DESIGN.model_dump(mode="json") and warnings == []


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(" \t\n\r#:-,?'\"|[a1~é😀\0\x85\xa0\u2028\ufeff", max_size=8))
def test_any_text_survives_being_written(text):
    data = {"key": text, "list": [text], "entries": [{"key": text}]}

    assert parse_yaml(yaml_text(data), "file").data == data


def test_ids_may_be_typed_without_brackets():
    again, _ = read_edited(editable(DESIGN).replace("[r1]", "r1, r2"), Design)

    assert again.prs[0].covers == ["r1", "r2"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("depends_on:", "depends:", "did you mean `depends_on`?"),
        ("max_attempts:", "attempts:", "did you mean `max_attempts`?"),
        ("requirements:", "requirments:", "did you mean `requirements`?"),
        ("title: Add a", "title: feat: a", "quote it"),
        ("budget_usd: 2.5", "budget_usd: lots", "must be a number"),
        ("argv: [ls]", "argv: ls -l", "must be a list, like [a, b]"),
        ("covers: [r1]", "covers: {r1}", "must be a list, like [a, b]"),
    ],
)
def test_a_slip_is_named_with_its_line(old, new, words):
    text = editable(DESIGN).replace(old, new)

    with pytest.raises(BadInput) as refusal:
        read_edited(text, Design)

    [problem] = refusal.value.problems
    assert words in problem.message and new in text.split("\n")[problem.line - 1]


@pytest.mark.parametrize("text", ["", "words", "- a\n"])
def test_what_is_no_proposal_is_refused(text):
    with pytest.raises(BadInput):
        read_edited(text, Proposal)


@pytest.mark.parametrize(
    ("visual", "editor", "words"),
    [
        ("", "no-such-editor", "(no-such-editor) was not found. Set EDITOR"),
        ("false", "true", "(false) failed with status 1. Set VISUAL"),
    ],
)
def test_an_editor_that_is_missing_or_fails(monkeypatch, visual, editor, words):
    monkeypatch.setenv("VISUAL", visual)
    monkeypatch.setenv("EDITOR", editor)

    with pytest.raises(BadInput, match=re.escape(words)):
        edited("text", "file.yaml")


def test_an_edit_is_kept_through_errors_and_vetted_afresh(project, planner, terminal, monkeypatch):
    script = project.desk / "editor"
    monkeypatch.setenv("VISUAL", f"sh {script}")
    planner(proposal(proposed("a", covers=["r1"]), requirements=[required("r1")]))
    project.agent("vet", 'finding major "a: round $N"')
    user = terminal("plan", TODO)

    def edit(prompt, how):
        user.expect_exact(prompt)
        shown = user.before
        script.write_text(how)
        user.sendline("e")
        return shown

    assert "round 1" in edit("What now?", "exit 1")
    assert "failed with status 1" in edit("What now?", "")
    assert "Nothing was edited" in edit("What now?", "sed -i.bak 's/^name: .*/nam: Lost/' $1")
    assert "unknown key `nam`" in user.answer("Your edit is kept", "discard")
    edit("What now?", r"sed -i.bak 's/writes r1.txt/writes tabs/; s/\[r1]/r2/' $1")
    assert "no PR covers the requirement `r1`" in edit("Your edit is kept", "exit 1")
    edit("Your edit is kept", "sed -i.bak 's/covers: r2/covers: r1/' $1")
    shown = user.answer("What now?", "a")
    user.answer("When should it run?", "later")
    user.ends(0)

    assert "r1  It writes tabs" in shown and "round 2" in shown and "round 1" not in shown
    assert project.calls() == [("plan", ""), ("vet", ""), ("vet", "")]
    [name] = plans(project.repo)
    folder = project.path / "docs/loops" / name
    plan = read_plan(folder, project.path).plan
    assert (plan.name, plan.requirements[0].text) == ("Export", "It writes tabs")
    assert "as written: It writes r1.txt\nRequired: It writes tabs" in plan.notes[0]
    [finding] = json.loads((folder / "state.json").read_text())["plan_findings"]
    assert finding["text"] == "a: round 2"
