"""The runs that tests/support/kills.py kills, and what each must come to all the same.

A killed agent is called again, so every answer follows from its worktree and none from a count.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.support import dying
from tests.support.delivery import DONE, adding, amendment, plan_files, plan_with_todo, verdicts
from tests.support.project import PLAN, pr
from tests.support.proposals import proposed


@dataclass(frozen=True)
class Scenario:
    set_up: Callable  # gives the plan's files as they must end
    merged: list[str]
    base: dict[str, str]  # the files that it adds there
    calls: Counter  # of the agent, by role and task
    amendments: list[tuple] = ()  # by whom, the PRs added, and those changed
    comments: tuple[str, ...] = ("gates",)  # the kinds on each PR, in order
    check: Callable = lambda project: None


def _side_by_side(project):
    """`a` needs a repair. The implementer of `b` waits, so that a kill finds unsaved work."""
    project.settings(verify="test -f README.md")
    project.plan(pr("a", criteria=["Test command: `ls fixed.txt`"]), pr("b"))
    project.agent("repair", "touch fixed.txt")
    slow = """
    [ -e $DESK/marks/edited ] && [ ! -e half.txt ] && reach lost
    echo half > half.txt; reach edited; await go; usual
    """
    project.agent("implement", slow, task="b")
    project.agent("review", "reach go; usual", task="a")
    return plan_files(project)


def _no_edit_was_lost(project):
    assert not (project.desk / "marks/lost").exists(), "an edit was lost"


ENTRY_OF_C = """\
- id: c
  branch: autopilot/2026-01-01_story/c-file
  title: Add c
  type: code
  depends_on: []
  covers: [rc]
  spec: c-file.md
"""


def _amended_twice(project):
    """The command of `a` is wrong, so it is rewritten. Then `rc` is unmet, so `c` is added."""
    project.without_gates()
    plan_with_todo(project, pr("a", covers=["ra", "rc"], criteria=["Test command: `ls a.tx`"]))
    right = proposed("a")["spec"]
    (project.desk / "rewrite").write_text(json.dumps(amendment({"id": "a", "spec": right})))
    (project.desk / "add").write_text(json.dumps(adding("c", "rc")))
    project.agent("plan", "if [ -e a.txt ]; then cat $DESK/add; else cat $DESK/rewrite; fi")
    project.agent("judge", "if [ -e c.txt ]; then verdicts true; else verdicts false; fi")
    plan = plan_files(project)["plan.yaml"].replace("source_todo:", f"{ENTRY_OF_C}source_todo:")
    return {"plan.yaml": plan, "a.md": right, "c-file.md": proposed("c")["spec"]}


def _todo_is_filed_once(project):
    assert verdicts(project) == {"ra": "met", "rc": "met"}
    todos = [file for file in (project.path / "todos").rglob("*") if file.is_file()]
    assert todos == [project.path / DONE]
    assert todos[0].read_text().count("## Pull requests") == 1


def _edited_between_runs(project):
    """`a` is ready and held. A person adds to its spec, and starts the run that is killed."""
    project.without_gates()
    project.plan(pr("a"))
    status, output, _ = dying.run(project, "run", PLAN, "--no-merge")
    assert status == 3, output
    project.repo.write({f"{PLAN}/a.md": plan_files(project)["a.md"] + "\n## Notes\nSay hello.\n"})
    project.agent("repair", 'grep -q "^+Say hello" $DESK/prompts/$KEY.$N && echo hello > a.txt')
    return plan_files(project)


def _on_two_parents(project):
    """`c` is implemented on a private merge, while `a` and `b` are in review."""
    project.settings(stack=True, vetting=False)
    project.plan(pr("a"), pr("b"), pr("c", depends_on=["a", "b"]))
    project.agent("implement", "cat a.txt b.txt > c.txt; reach go", task="c")
    project.agent("review", "await go; usual")
    return plan_files(project)


SCENARIOS = {
    "prs": Scenario(
        _side_by_side,
        merged=["a", "b"],
        base={"a.txt": "a", "b.txt": "b", "fixed.txt": "", "half.txt": "half"},
        calls=Counter(
            [
                ("repair", "a"),
                *((role, id) for role in ("vet", "implement", "review") for id in "ab"),
            ]
        ),
        check=_no_edit_was_lost,
    ),
    "amendments": Scenario(
        _amended_twice,
        merged=["a", "c"],
        base={"a.txt": "a", "c.txt": "c"},
        calls=Counter(
            [("implement", "a"), ("implement", "c")]
            + 2 * [("repair", "a"), ("plan", "amend"), ("vet", ""), ("judge", "acceptance")]
        ),
        amendments=[("planner", [], ["a"]), ("planner", ["c"], [])],
        check=_todo_is_filed_once,
    ),
    "edit": Scenario(
        _edited_between_runs,
        merged=["a"],
        base={"a.txt": "hello"},
        calls=Counter([("implement", "a"), ("repair", "a")]),
        amendments=[("edit", [], ["a"])],
        comments=("gates", "waiting"),
    ),
    "stack": Scenario(
        _on_two_parents,
        merged=["a", "b", "c"],
        base={"a.txt": "a", "b.txt": "b", "c.txt": "a\nb"},
        calls=Counter((role, id) for role in ("implement", "review") for id in "abc"),
    ),
}
