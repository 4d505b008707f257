import re
import subprocess
import textwrap
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from autopilot.config.paths import branch_error
from autopilot.core.criteria import Expect
from autopilot.plans.reader import read_plan, validation_json
from autopilot.plans.schema import PlanFile

SPEC = "# Add {0}\n## Files\n- {0}.py\n## Acceptance Criteria\n- [ ] Test command: `true`\n"
PLAN = """\
name: Demo
prs:
  - id: a
    branch: feature/a
    title: "feat: a"
    spec: a.md
  - id: b
    branch: feature/b
    title: "feat: b"
    spec: b.md
"""


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "docs/loops/demo"
    folder.mkdir(parents=True)
    for name in "ab":
        (folder / f"{name}.md").write_text(SPEC.format(name))
    return folder


@pytest.fixture
def read(folder, tmp_path):
    def read(text=PLAN):
        (folder / "plan.yaml").write_text(text)
        return read_plan(folder, tmp_path)

    return read


def said(reading):
    return "\n".join(map(str, reading.problems))


def test_the_validation_document(read):
    criteria = [{"id": "c1", "type": "programmatic", "text": "Test command: `true`"}]
    assert validation_json(read(PLAN + "    depends_on: a\n    files: ['./x/{y,z}.py']\n")) == {
        "ok": True,
        "problems": [],
        "waves": [["a"], ["b"]],
        "requirements": {},
        "prs": {
            "a": {"files": ["a.py"], "criteria": criteria},
            "b": {"files": ["x/y.py", "x/z.py"], "criteria": criteria},
        },
    }


def test_the_ways_to_name_a_plan(read, folder, tmp_path):
    plan = read().plan
    assert plan.key == "demo"
    assert read_plan(folder / "plan.yaml", tmp_path).plan == plan
    assert read_plan(folder / "state.json", tmp_path).plan == plan
    assert read_plan(folder, tmp_path, folder_name="final").plan.key == "final"
    assert "no plan.yaml" in said(read_plan(folder.parent, tmp_path))
    assert "no such file" in said(read_plan(folder / "nope.md", tmp_path))


def test_a_lone_spec_is_a_plan_of_one(folder, tmp_path):
    plan = read_plan(folder / "a.md", tmp_path).plan
    pr = plan.prs["pr1"]
    assert (plan.key, pr.branch, pr.title) == ("demo.a", "autopilot/demo-a", "Add a")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_saved_on_windows_read_the_same(read, folder, tmp_path, encoding):
    clean = read()
    for file in folder.iterdir():
        file.write_text(file.read_text(), encoding, newline="\r\n")
    assert read_plan(folder, tmp_path) == clean


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("id: b", "id: a", 7, "duplicate id `a`, first on line 3"),
        ("id: b", "id: ../b", 7, "cannot be an id"),
        ("feature/b", "feature/a", 8, "duplicate branch"),
        ("feature/b", "feature/a/b", 8, "git cannot hold"),
        ("feature/b", "my branch", 8, "cannot be a branch"),
        ('"feat: b"', "feat: b", 9, "quote it"),
        ('"feat: b"', "[WIP]", 9, "quote it"),
        ('"feat: b"', '""', 9, "title is empty"),
        ("    branch: feature/b\n", "", 7, "`branch` is missing"),
        ("b.md", "c.md", 10, "not in the plan folder"),
        ("b.md", "../b.md", 10, "outside the plan folder"),
        ("b.md", "b.md\n    depends_on: [aa]", 11, "unknown PR `aa`; did you mean `a`?"),
        ("b.md", "b.md\n    depends_on: [b]", 11, "cycle `b → b`"),
        ("b.md", "b.md\n    depend_on: [a]", 11, "did you mean `depends_on`?"),
        ("b.md", "b.md\n    files:\n      - x\n      - a/../../y", 13, "leaves the repository"),
        ("b.md", "b.md\n    files: [.git/config]", 11, "git's own folder"),
        ("b.md", "b.md\n    size: XL", 11, "cannot be `XL`"),
        ("b.md", "b.md\n    bound: {max_attempts: 0}", 11, "greater than 0"),
        ("name: Demo", "version: 2", 1, "upgrade autopilot"),
        ("name: Demo", "budget_usd: $5", 1, "must be a number"),
        (PLAN, "prs: []", 1, "no PRs"),
        (PLAN, "- a", 1, "must be a block"),
    ],
)
def test_one_mistake_gives_one_error_with_its_line(read, old, new, line, words):
    reading = read(PLAN.replace(old, new))
    [problem] = reading.problems
    assert (reading.plan, problem.file, problem.line) == (None, "plan.yaml", line)
    assert words in problem.message


def test_a_typo_does_not_hide_the_other_errors(read, folder):
    (folder / "b.md").write_text(SPEC.format("../b"))
    text = PLAN.replace("name", "nmae").replace("feature/a", "a..b") + "    depends_on: [z]\n"
    places = [(p.file, p.line) for p in read(text).problems if p.level == "error"]
    assert places == [("plan.yaml", 1), ("plan.yaml", 4), ("plan.yaml", 11), ("b.md", 3)]


def test_a_spec_cannot_link_out_of_the_folder(read, folder, tmp_path):
    (folder / "b.md").rename(tmp_path / "private.md")
    (folder / "b.md").symlink_to(tmp_path / "private.md")
    assert "outside the plan folder" in said(read())


def test_typed_verification(read, folder):
    (folder / "tone.md").write_text("Be kind.")
    reading = read(
        PLAN
        + """\
    verification:
      - {id: tests, type: programmatic, argv: [sleep, 1], check: exit_zero, timeout_sec: 5m}
      - {id: version, type: programmatic, argv: [tool], check: {stdout_equals: 1.10}}
      - {id: tone, type: advisor_judge, rubric_ref: tone.md}
      - {id: short, type: model_judge, rubric_ref: Messages fit one line}
      - {id: legal, type: human, prompt: Approved by legal}
"""
    )
    bullet, tests, version, tone, short, legal = reading.plan.prs["b"].criteria
    assert (bullet.id, tests.argv, tests.timeout) == ("c1", ("sleep", "1"), 300)
    assert (version.expect, version.timeout) == (Expect(exit_codes=None, equals="1.10"), 30)
    assert (tone.type, tone.rubric) == ("advisor_judge", "Be kind.")
    assert (short.text, legal.text) == ("Messages fit one line", "Approved by legal")


def test_a_question_mark_may_end_a_value_in_braces(read):
    reading = read(PLAN + "    verification:\n      - {id: l, type: human, prompt: Is it fine?}\n")
    assert reading.plan.prs["b"].criteria[-1].text == "Is it fine?"


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ("{id: c1, type: human}", "a bullet of the spec"),
        ("{id: verify, type: human}", "`verify` command"),
        ("{id: x, type: human}, {id: x, type: human}", "an earlier criterion"),
        ("{id: tests-kept, type: human}", "the guard on existing tests"),
        ("{id: x, type: programatic}", "did you mean `programmatic`?"),
        ("{id: x, type: programmatic}", "needs `argv`"),
        ("{id: x, type: programmatic, argv: pytest -q}", "must be a list"),
        ("{id: x, type: programmatic, argv: [a], check: {stdout_has: b}}", "unknown key"),
        ("{id: x, type: programmatic, argv: [a], check: {stdout_equals: }}", "exactly one"),
        ("{id: x, type: programmatic, argv: [a], check: zero}", "exit_zero"),
        ("{id: x, type: human, argv: [a]}", "means nothing"),
        ("{id: x, type: model_judge, rubric_ref: /etc/hosts}", "leaves the repository"),
        (", ".join(f"{{id: x{n}, type: human}}" for n in range(17)), "more than 16"),
    ],
)
def test_an_invalid_verification_entry_is_explained(read, entries, words):
    reading = read(f"{PLAN}    verification: [{entries}]\n")
    [problem] = reading.problems
    assert (reading.plan, problem.line) == (None, 11)
    assert words in problem.message


def test_a_file_to_read_must_exist_or_come_from_a_dependency(read, folder, tmp_path):
    (tmp_path / "README.md").touch()
    (folder / "b.md").write_text("## Files to Read\n- README.md\n- a.py\n" + SPEC.format("b"))
    assert said(read()).startswith("b.md:3: warning: the File to Read `a.py`")
    assert said(read(PLAN + "    depends_on: [a]\n")) == ""


def test_the_source_todo_is_found_in_done_too(read, tmp_path):
    text = "source_todo: todos/doing/x.md\n" + PLAN
    assert said(read(text)).startswith("plan.yaml:1: warning: `source_todo`")
    (tmp_path / "todos/done").mkdir(parents=True)
    (tmp_path / "todos/done/x.md").write_text("Do it")
    assert (read(text).plan.todo_text, read(text).problems) == ("Do it", [])


def test_a_source_todo_outside_the_repository_is_not_read(read, home):
    reading = read(f"source_todo: {home}/.gitconfig\n{PLAN}")
    assert reading.plan.todo_text == ""
    assert "outside the repository" in said(reading)


def test_files_on_one_line_are_split_at_commas(read):
    reading = read(PLAN + "    files: x.py, y/{a, b}.py,docs/User Guide.md\n")
    assert reading.plan.prs["b"].files == ("x.py", "y/a.py", "y/b.py", "docs/User Guide.md")
    assert said(reading) == ""


@pytest.mark.parametrize("entry", ["x.py (new)", "x.py y.py", "x.py, y.py", "src/ — all of it"])
def test_more_than_a_path_in_files_warns(read, entry):
    [problem] = read(PLAN + f"    files:\n      - z.py\n      - {entry}\n").problems
    assert (problem.level, problem.line) == ("warning", 13)
    assert "is read as one path" in problem.message


def test_overlaps_warn_only_without_an_order_and_only_so_often(read):
    assert "a and b overlap on `a.py`" in said(read(PLAN + "    files: [a.py]\n"))
    assert said(read(PLAN + "    files: [a.py]\n    depends_on: [a]\n")) == ""
    prs = "".join(f"- {{id: p{n}, branch: p{n}, title: t, spec: a.md}}\n" for n in range(50))
    assert len(read(f"prs:\n{prs}").problems) == 11


def test_the_examples_in_the_manual_are_read_as_it_says(read, folder):
    page = (Path(__file__).parents[2] / "docs/plans.md").read_text("utf-8")
    plan, spec, verification = re.findall(r"^```\w+\n(.*?)^```", page, re.S | re.M)
    for name in ("pr1-writer.md", "pr2-command.md"):
        (folder / name).write_text(spec, "utf-8")
    pr = read(plan + textwrap.indent(verification, "    ")).plan.prs["pr2"]
    assert pr.files == ("src/export/csv.py", "tests/export/")
    assert [c.id for c in pr.criteria if c.argv] == ["c1", "c2", "tests", "version"]


def test_a_plan_dumped_through_its_model_reads_back(read):
    text = PLAN + "    verification: [{id: v, type: programmatic, argv: [a, 'no', '~']}]\n"
    dumped = PlanFile(**yaml.safe_load(text)).model_dump(mode="json", exclude_defaults=True)
    assert read(yaml.safe_dump(dumped)).plan == read(text).plan is not None


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*"aaaé/./@{-~ ", ".lock", "HEAD"]), max_size=5).map("".join))
def test_git_accepts_every_branch_name_that_we_accept(name):
    if branch_error(name) is None:
        assert subprocess.run(["git", "check-ref-format", f"refs/heads/{name}"]).returncode == 0


VALUES = st.recursive(
    st.none() | st.sampled_from(["a", "a.md", "", "1", "/", "\0", "{", "x" * 300, "human"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["id", "type", "rubric_ref", "run"]), inner, max_size=3)
    ),
    max_leaves=4,
)


def test_no_value_in_any_key_crashes_the_reader(read):
    keys = [*PlanFile.model_fields, "id", "branch", "spec", "files", "depends_on", "verification"]

    @settings(max_examples=150)
    @given(st.sampled_from(keys), VALUES)
    def check(key, value):
        data = yaml.safe_load(PLAN)
        (data if key in PlanFile.model_fields else data["prs"][1])[key] = value
        reading = read(yaml.safe_dump(data))
        assert validation_json(reading)["ok"] == (": error: " not in said(reading))

    check()
