"""Reading a playbook: each rule, with its line; includes; variables."""

import subprocess

import pytest

from autopilot.core.problems import BadInput
from autopilot.playbooks.model import Task
from autopilot.playbooks.reader import read_playbook, resolve_variables
from autopilot.playbooks.rendering import RenderedTask
from tests.playbooks.books import FILE, book, task


def read(folder, text):
    return read_playbook(folder / FILE, folder, text)


def running(line):
    return [{"type": "command", "run": line}]


def without(key):
    return {name: value for name, value in task("a").items() if name != key}


@pytest.mark.parametrize(
    ("text", "cause", "on_line"),
    [
        (book(task("a"), task("a")), "duplicate", "name: a"),
        (book(task("Big_Name")), "kebab-case", "Big_Name"),
        (book(task("a", phase="P"), phases=[{"name": "P"}]), "kebab-case", "name: P"),
        (book(task("a", phase="q"), phases=[{"name": "p"}]), "no phase", "phase: q"),
        (book(task("a", "ghost")), "to depend on", "ghost"),
        (book(task("a", "b"), task("b", "a")), "dependency cycle", "depends_on"),
        (book(without("success")), "success", "name: a"),
        (book(task("a", success=" ")), "empty", "success"),
        (book(without("capability")), "capability", "name: a"),
        (book(task("a", capability="magic")), "magic", "capability"),
        (book(task("a", executor="robot")), "not an executor", "executor"),
        (book(task("a", on_failure="panic")), "not a policy", "on_failure"),
        (book(task("a", on_failure="fallback:ghost")), "to fall back on", "on_failure"),
        (book(task("a", on_failure="fallback:a")), "its own fallback", "on_failure"),
        (
            book(task("a", on_failure="fallback:b"), task("b", on_failure="fallback:a")),
            "fallback cycle",
            "on_failure",
        ),
        (book(task("a", prompt="{{ variables.x }}")), "not declared", "prompt"),
        (book(task("a", prompt="{{ input.x }}")), "no input", "prompt"),
        (book(task("a", checks=[{"type": "command"}])), "needs `run`", "type: command"),
        (book(task("a", checks=[{"type": "file_exists", "path": "../x"}])), "leaves", "path"),
        (
            book(task("a", checks=running("cat <<'E'\n{{ variables.x }}\nE")), variables={"x": ""}),
            "quoted here-document",
            "run:",
        ),
        (book(task("a", prompt="!include ../../x.md")), "leaves the repository", "prompt"),
        (book(task("a", prompt="!include gone.md")), "no such file", "prompt"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_a_broken_rule_is_one_error_on_its_line(tmp_path, text, cause, on_line):
    reading = read(tmp_path, text)
    [problem] = reading.problems
    assert reading.playbook is None and cause in problem.message
    assert problem.file == FILE and on_line in text.splitlines()[problem.line - 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_playbook_and_its_include_saved_on_windows_read_the_same(tmp_path, encoding):
    files = {"chore.yml": book(task("a", prompt="!include a.md")), "a.md": "Say\ncafé\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    reading = read_playbook(tmp_path / "chore.yml", tmp_path)
    assert reading == read(tmp_path, book(task("a", prompt=files["a.md"])))
    assert reading.playbook


def test_every_error_is_reported_at_once(tmp_path):
    text = book(task("a", "ghost", capability="magic"), task("B", on_failure="panic"))
    assert len({problem.line for problem in read(tmp_path, text).problems}) == 4


@pytest.mark.parametrize("keys", [{"success": "Task is done."}, {"prompt": "Open a PR for it"}])
def test_a_vague_success_or_a_pr_by_an_agent_only_warns(tmp_path, keys):
    reading = read(tmp_path, book(task("a", **keys)))
    assert reading.playbook and [problem.level for problem in reading.problems] == ["warning"]


@pytest.mark.parametrize("spelling", ["!include long.md", '"!include long.md"'])
def test_an_include_is_read_quoted_or_not_but_never_through_a_link_out(repo, spelling):
    text = book(task("a")).replace("Do a", spelling)
    repo.write({"playbooks/long.md": "At length", "../outside.md": "Private"})
    assert read(repo.path, text).playbook.tasks[0].prompt == "At length"

    (repo.path / "playbooks/long.md").unlink()
    (repo.path / "playbooks/long.md").symlink_to("../../outside.md")
    assert "leaves the repository" in read(repo.path, text).problems[0].message


def test_variables_have_defaults_and_an_empty_one_is_required(tmp_path):
    playbook = read(tmp_path, book(task("a"), variables={"x": "", "y": "1.10"})).playbook
    assert resolve_variables(playbook, {"x": "1"}) == {"x": "1", "y": "1.10"}
    with pytest.raises(BadInput, match=r"(?s)no variable .z.*is required"):
        resolve_variables(playbook, {"z": "1"})


@pytest.mark.parametrize(
    ("input", "lines"),
    [("{{ variables.x }}", ["1"]), (["a", "b"], ["a", "b"]), ({"k": "{{variables.x}}"}, ["k: 1"])],
)
def test_input_has_three_shapes(input, lines):
    assert RenderedTask(Task(**task("a", input=input)), {"x": "1"}).inputs == lines


@pytest.mark.parametrize("quote", ["", '"', "'"])
def test_a_value_is_substituted_once_and_stays_text_in_a_shell(tmp_path, quote):
    value = "{{ variables.y }} $(touch ran) `touch ran`; ' \" *\n$HOME"
    check = {"type": "command", "run": f"printf %s {quote}{{{{ input.k }}}}{quote}"}
    keys = {"input": {"k": "{{ variables.x }}"}, "prompt": "{{ input.k }}", "checks": [check]}
    filled = RenderedTask(Task(**task("a", **keys)), {"x": value, "y": "twice"})

    printed = subprocess.check_output(filled.criteria[0].argv, cwd=tmp_path, text=True)

    assert printed == filled.prompt == value and not list(tmp_path.iterdir())


def test_a_quote_in_a_here_document_does_not_garble_values():
    line = "cat <<E\nit's {{ variables.x }}\nE\nprintf %s {{ variables.x }}"
    [check] = RenderedTask(Task(**task("a", checks=running(line))), {"x": "a  b"}).criteria
    assert subprocess.check_output(check.argv, text=True) == "it's a  b\na  b"


@pytest.mark.parametrize("line", ["echo $((X + 1))", "[[ X -gt 0 ]]", "let n=X", "test -v X"])
def test_a_value_that_bash_would_run_as_a_subscript_is_refused(tmp_path, line):
    checks, value = running(line.replace("X", "{{ variables.x }}")), {"x": "a[$(touch ran)]"}
    playbook = read(tmp_path, book(task("a", checks=checks), variables={"x": ""})).playbook
    subprocess.run(
        RenderedTask(playbook.tasks[0], value).criteria[0].argv, cwd=tmp_path, check=False
    )
    assert (tmp_path / "ran").exists()

    with pytest.raises(BadInput, match="subscript"):
        resolve_variables(playbook, value)
    assert resolve_variables(playbook, {"x": "test_a[1]"})


def test_a_pr_that_does_not_wait_for_a_task_warns(tmp_path):
    ship = task("ship", "a", executor="custom:create-pr")
    tasks = task("a", on_failure="fallback:spare"), task("spare"), ship, task("tell", "ship")
    assert read(tmp_path, book(*tasks)).problems == []
    [warning] = read(tmp_path, book(*tasks, task("audit", "a"))).problems
    assert warning.level == "warning" and "ship can merge without audit," in warning.message


def test_waiting_for_a_fallback_beside_ordinary_work_warns(tmp_path):
    tasks = task("a", on_failure="fallback:undo"), task("undo"), task("b", "a")
    fine = task("tell", "undo"), task("either", "a", "undo")
    [warning] = read(tmp_path, book(*tasks, *fine, task("ship", "b", "undo"))).problems
    assert warning.level == "warning" and "ship runs only if a fails" in warning.message


@pytest.mark.parametrize(
    ("capability", "executor"),
    [
        ("research", "explore"),
        ("implementation", "main"),
        ("verification", "code-review"),
        ("review", "code-review"),
        ("decision", "human"),
    ],
)
def test_the_capability_picks_the_executor(capability, executor):
    assert Task(**task("a", capability=capability)).run_by == executor
