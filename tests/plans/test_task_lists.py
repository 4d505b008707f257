"""Reading what other tools write, and telling their files from autopilot's own todos."""

import pytest

from autopilot.core.problems import BadInput
from autopilot.plans.specs.reader import read_spec
from autopilot.plans.todo import is_ours_to_file, read_todo
from tests.plans.test_todo import write

OPTED_IN = "---\nautopilot: true\n---\n# Search\n"


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("x.md", "---\n# Add search\n\n- [ ] Index the notes\n---\n", "Add search"),
        ("x.md", "---\nGoal: find a note\n---\n", "Goal: find a note"),
        ("x.md", "---\nautopilot should find a note\n---\n", "autopilot should find a note"),
        ("x.md", "---\nid: t-3\ntitle: Search\n---\n## Description\nText", "Search"),
        ("x.md", "---\ntitle: >-\n  Add\n  search\nassignee: @me\n---\n# Other", "Add search"),
        ("x.md", "---\ntitle: CLI: search\n---\n# Other", "CLI: search"),
        ("x.md", "---\ntitle:\n---\n# Search", "Search"),
        ("task_003.txt", "# Task ID: 3\n# Title: Search\n# Status: pending\n", "Search"),
        ("specs/find/tasks.md", "# Implementation Plan\n- [ ] 1. Index", "find"),
        ("changes/find-v1.2/tasks.md", "## 1. Index\n- [ ] 1.1 Split words", "find-v1.2"),
        ("specs/find/tasks.md", "# Tasks: Search\n", "Tasks: Search"),
        ("prd.json", '{"project": "Notes", "description": "Search", "stories": []}', "Search"),
        (".tool/tasks/tasks.json", '{\n"master": {"tasks": []}}', "tool"),
        ("find.json", '[{"title": "Index"}]', "find"),
    ],
)
def test_titles(tmp_path, name, text, title):
    assert read_todo(write(tmp_path / name, text)).title == title


@pytest.mark.parametrize("text", ["---\n---\n", "---\nautopilot: true\nstatus: new\n---\n"])
def test_front_matter_alone_is_still_empty(tmp_path, text):
    with pytest.raises(BadInput, match="empty"):
        read_todo(write(tmp_path / "x.md", text))


@pytest.mark.parametrize(
    ("name", "text", "ours"),
    [
        ("todos/doing/tasks.md", "Text", True),
        ("docs/todos/later/x.md", "Text", True),
        ("TODO.md", "Text", True),
        ("work/doing/x.md", "Text", True),
        ("filed/x.md", "Text", True),
        ("notes/x.md", OPTED_IN, True),
        ("notes/x.md", "Text", False),
        ("fix_plan.md", "Text", False),
        ("PROMPT.md", "Text", False),
        ("todos/prd.json", "{}", False),
        ("specs/004-x/tasks.md", "Text", False),
        (".kiro/specs/todos/tasks.md", "Text", False),
        ("backlog/tasks/t-3.md", "---\nid: t-3\nstatus: To Do\nautopilot: true\n---\nText", False),
    ],
)
def test_only_a_todo_of_our_own_is_filed(tmp_path, name, text, ours):
    checkout = tmp_path / "todos"  # its own name must not count
    for folder in ("done", "specs/done", "filed/done"):
        (checkout / folder).mkdir(parents=True)
    assert is_ours_to_file(write(checkout / name, text), checkout) == ours


@pytest.mark.parametrize(
    "task",
    [
        "- Create: `a.py`\n- Test: `b.py`\n\n- [ ] add `find` to `c.py`\n- [x] run the tests",
        "- `a.py`\n- `b.py`\n\n- [ ] **Step 1: Test it**\n\n```\nc.py\n```\nCheck:\n- `d.py` loads",
        "- `a.py`\n- `b.py`\n\n**Step 1: Write it** in full\n\n- `c.py` shows how",
        "- [ ] Create `a.py`\n- [x] `b.py`\n- [ ] Make sure that `c.py` still loads",
        "- `a.py`\n- [ ] `b.py`",
    ],
)
def test_the_steps_after_a_files_label_are_not_files(task):
    text = f"# Search\n### Task 1\n**Files:**\n{task}\n\n### Task 2\n**Files:**\n- `z.py`\n"
    parsed = read_spec(text, "x.md")
    assert (parsed.spec.files, parsed.problems) == (("a.py", "b.py", "z.py"), [])


def test_a_specs_title_may_be_in_its_front_matter():
    assert read_spec("---\ntitle: Search\n---\n## Description\n", "x.md").spec.title == "Search"
