"""`playbook new`, and the questions of `playbook run`, in a real terminal."""

import json
import shlex

import pytest
import yaml

from autopilot.actions.playbook_authoring import with_version
from tests.playbooks.books import FILE, PASSES, book, task
from tests.support.spending import spending
from tests.support.terminal import Terminal


def converse(project, args, typed):
    """Types each answer once its cue has been printed."""
    with Terminal(["playbook", *args], project.path) as user:
        for cue, answer in typed:
            user.answer(cue, answer)
        user.ends(0)


def drafts(project, *texts):
    answers = [shlex.quote(json.dumps({"playbook": text})) for text in texts]
    cases = "".join(f"{n}) answer {answer};; " for n, answer in enumerate(answers, 1))
    project.agent("plan", f"case $N in {cases}esac")


def test_an_interview_makes_a_new_version_and_keeps_the_old(project):
    project.write(task("old"))
    typed = [
        *[("name:", "Bad Name"), ("kebab-case", "chore"), ("new version", "n"), ("goal", "Tidy")],
        *[("A variable", "x"), ("default", ""), ("A variable", "")],
        *[("A phase", "one"), ("is for", "All"), ("A phase", "")],
        *[("A task", "a"), ("Phase", "o"), ("Capability", "res"), ("Executor", "")],
        *[("Input", ""), ("Output", ""), ("Prompt", "no: #1 {{ variables.x }}")],
        *[("succeeded", "done"), ("vague", "a.txt exists"), ("A check", "com"), ("run:", "true")],
        *[("A check", ""), ("On failure", "r"), ("A task", ""), ("Wave 1", "save")],
    ]

    converse(project, ["new"], typed)

    saved = yaml.safe_load((project.path / FILE).read_text())
    assert (saved["version"], saved["variables"]) == ("2.0", {"x": ""})
    assert (saved["tasks"][0]["checks"], saved["tasks"][0]["on_failure"]) == (PASSES, "retry")
    assert (project.path / "playbooks/earlier/chore.1.yml").read_text() == book(task("old"))

    converse(project, ["run", "chore"], [("x: ", "typed")])
    assert "no: #1 typed" in project.prompt("task", "a")


def test_an_existing_one_is_edited(project, monkeypatch):
    project.write(task("a"))
    monkeypatch.setenv("EDITOR", "sed -i.bak s/Do/Redo/")
    typed = [("name:", "chore"), ("new version", "e"), ("What now", "e"), ("Redo a", "s")]

    converse(project, ["new"], typed)

    assert (project.path / FILE).read_text() == book(task("a", prompt="Redo a"))


def test_a_draft_of_an_existing_name_is_worked_into_it(project):
    project.write(task("old"))
    drafts(project, book(task("a")), both := book(task("old"), task("a")))

    converse(project, ["new", "Add a"], [("new version", "e"), ("What now", "s")])

    assert "Do old" in project.prompt("plan", "", 2) and (project.path / FILE).read_text() == both


def test_a_drafts_errors_go_back_and_nothing_is_written_unasked(project):
    good = book(task("a"))
    drafts(project, good, book(task("a", "ghost")), good, book(task("other")))

    assert "Wave 1" in project.cli("playbook", "new", "Tidy", expect=3).stdout
    assert not (project.path / FILE).exists()
    project.cli("playbook", "new", "Tidy", "--yes")
    assert "to depend on" in project.prompt("plan", "", 3)
    assert "exists" in project.cli("playbook", "new", "Tidy", "--yes", expect=3).stdout
    assert (project.path / FILE).read_text() == good
    project.cli("playbook", "new", expect=2)
    assert spending(project)["outside_plans"]["unpriced_jobs"] == len(project.calls())


@pytest.mark.parametrize("text", ["# é\nname: a", "name: a\nversion: 1 # é", "{name: a}"])
def test_a_new_version_changes_nothing_else(text):
    changed = with_version(text, "2.0")
    assert yaml.safe_load(changed) == {"name": "a", "version": "2.0"}
    assert changed.count("# é") == text.count("# é")
