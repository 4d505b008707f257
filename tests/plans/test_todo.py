import pytest

from autopilot.core.problems import BadInput
from autopilot.plans.todo import finish_todo, read_todo

FINISHED = "# Task\n\n## Pull requests\n\n- #1 café\n"


def write(path, text="# Task\n", encoding="utf-8", newline="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding, newline=newline)
    return path


@pytest.mark.parametrize(
    ("text", "title", "opted_in"),
    [
        ("---\nautopilot: true\n---\n# Task\n", "Task", True),
        ("---\nautopilot: false\ntitle: Named\n---\nText", "Named", False),
        ("---\nother: tool: syntax\n---\n# Task\n", "Task", False),
        ("Fix the login\n\nautopilot: true\n", "Fix the login", False),
    ],
)
def test_reading(tmp_path, text, title, opted_in):
    todo = read_todo(write(tmp_path / "x.md", text, "utf-8-sig", "\r\n"))
    assert (todo.text, todo.title, todo.opted_in) == (text, title, opted_in)


@pytest.mark.parametrize(
    ("text", "words"),
    [(" \n", "empty"), ("---\nautopilot: ture\n---\nText", ":2: error: `autopilot` must be")],
)
def test_bad_todos(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        read_todo(write(tmp_path / "x.md", text))


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("todos/doing/x.md", "todos/done/x.md"),
        ("todos/x.md", "todos/done/x.md"),
        ("x.md", "done/x.md"),
    ],
)
def test_finishing_moves_it_once(tmp_path, start, end):
    (tmp_path / ".git").mkdir()
    todo = write(tmp_path / start)
    assert finish_todo(todo, ["#1 café"]) == tmp_path / end
    assert finish_todo(todo, ["#1 café"]) is None
    assert (tmp_path / end).read_text("utf-8") == FINISHED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_list_is_in_the_files_own_encoding_and_line_endings(tmp_path, encoding):
    done = finish_todo(write(tmp_path / "todos/x.md", "# Task\n", encoding, "\r\n"), ["- #1 café"])
    assert done.read_bytes() == FINISHED.replace("\n", "\r\n").encode(encoding)


def test_a_namesake_is_kept_and_a_move_cut_short_is_finished(tmp_path):
    namesake = write(tmp_path / "todos/done/x.md", "Older")
    copy = finish_todo(write(tmp_path / "todos/x.md"), ["#1 café"])
    left_behind = write(tmp_path / "todos/x.md")
    assert finish_todo(left_behind, ["#1 café"]) == copy
    assert sorted(path.name for path in copy.parent.iterdir()) == ["x-2.md", "x.md"]
    assert (namesake.read_text(), left_behind.exists()) == ("Older", False)
