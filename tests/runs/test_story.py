"""`report PLAN ID`, the history behind it, and what deserves a second look."""

import re
import shutil

import pytest

from autopilot.core import outcomes as o
from autopilot.core.criteria import Criterion, Verdict
from autopilot.core.findings import Finding
from autopilot.core.history import Entry
from autopilot.core.history_rules import entries_for
from autopilot.core.lifecycle import Policy
from autopilot.core.secrets import Secrets
from autopilot.core.state import Draft, Failure, NodeState, State
from autopilot.core.transitions import apply
from autopilot.runs.history import History
from autopilot.runs.identity import RunRef
from autopilot.runs.report import Overview
from autopilot.runs.story import story_of
from autopilot.storage.state_paths import RepoStateDir
from tests.support import dying
from tests.support.project import PLAN, pr

SECRET = "sk-0123456789-not-for-logs"


def titles(story):
    return re.findall(r"^ +\d+ . ([^,(\n]+?)(?: [0-9a-f]{8})?(?:,| \()", story, re.M)


def step(story, title):
    """The lines of the first step with that title."""
    return next(part for part in re.split(r"(?m)^ +\d+ . ", story) if part.startswith(title))


@pytest.mark.slow
def test_a_prs_steps_outlive_gc_and_clean_and_hold_no_secret(project):
    project.env["OTHER_API_KEY"] = SECRET
    project.repo.write({"tests/test_old.py": "assert 1\n"})
    project.repo.git("add", "tests")
    project.repo.git("commit", "-m", "Add a test")
    flaky = f"test -e {project.desk}/ran || {{ touch {project.desk}/ran; false; }}"
    project.settings(vetting=False, verify=flaky)
    project.plan(pr("a", criteria=["Test command: `grep fixed a.txt`", "It reads well"]))
    project.agent(
        "implement",
        """echo 'first `autopilot run`' > a.txt; rm tests/test_old.py
        answer '{"summary": "Wrote it", "question": "Tabs?", "left_undone": ["The docs"]}'
        [ $N = 1 ] || answer '{"summary": "Used tabs"}'""",
    )
    project.agent(
        "repair",
        """case $N in
        1) echo "$OTHER_API_KEY" > key.txt; answer '{"summary": "Added '$OTHER_API_KEY'"}' ;;
        2) rm key.txt; echo fixed > a.txt; answer '{"summary": "Mended it"}' ;;
        3) answer '{"declined": [{"id": "f1", "reason": "The caller does"}]}' ;;
        esac""",
    )
    project.agent("review", "if [ $N = 1 ]; then finding major 'Check the input'; else usual; fi")
    project.run(expect=3)
    project.cli("approve", project.inbox()[0]["id"], "--note", "Tabs, please")
    report = project.run().stdout
    assert not re.search(r"\bc\d\b", report + project.repo.git("log", "--format=%B", "main"))

    assert re.findall(r"a flag: (\S+ \S+)", report.partition("Worth a second look:")[2]) == [
        *("`verify` is", "declined [major]", "edits outside", "changes existing"),
        *("only a", "only a"),
    ]
    for text in ("test_old.py (deleted)", "vouched for this: It reads well", "a: The docs"):
        assert text in report
    assert "log: " in step(project.cli("report", PLAN, "a").stdout, "Failed")

    head, home = project.record("a")["head"], RepoStateDir(project.path)
    project.cli("clean")
    project.repo.git("reflog", "expire", "--expire=now", "--all")
    project.repo.git("gc", "--prune=now")
    assert head not in project.repo.git("cat-file", "--batch-all-objects", "--batch-check")
    story = project.cli("-C", project.path, "report", PLAN, "a", "--diff", cwd="/").stdout

    kept = "Edits kept off the branch"
    assert titles(story) == [
        *(kept, "The agent asked", "A person answered", "Implemented"),
        *("Passed only at the second try", "Failed", kept, "Failed", "Repaired"),
        *("Checks passed", "Opened as #1", "Review found 1 problem", "The agent changed no file"),
        *("Review passed", "Merged as"),
    ]
    repair = step(story, "Repaired, by scripted")
    assert "because of step 8: A secret value is in key.txt" in repair and "Mended it" in repair
    assert "-first `autopilot run`\n+fixed" in repair  # a diff gets no -C
    assert "-***" in repair and "test_old" not in repair
    assert "`verify` passed on the files that landed" in step(story, "Merged")
    assert "`grep fixed a.txt` failed" in step(story, "Failed") and not re.search(r"\bc\d\b", story)
    assert "Tabs, please" in story and " clean` has removed its logs" in story
    stored = RunRef(home, PLAN).folder / "history"
    assert not any(SECRET in file.read_text() for file in stored.glob("*/*/*"))

    shutil.rmtree(stored)  # as the release left it
    story = project.cli("report", PLAN, "a").stdout
    for text in ("an earlier release", "Mended it", "Tabs, please", "git no longer has"):
        assert text in story
    assert "Its PRs: a" in project.cli("report", PLAN, "b", expect=2).stderr


@pytest.mark.slow
def test_a_run_that_is_killed_again_and_again_tells_each_step_once(project):
    """Each kill comes after the history is written, and before the state is."""
    project.without_gates()
    project.plan(pr("a", criteria=["Test command: `grep fixed a.txt`"]))
    project.agent("repair", "echo fixed > a.txt")
    ends = (
        dying.run(project, "run", PLAN, die_at=7, counting="file state.json") for _ in range(20)
    )
    assert next(n for n, (status, _, _) in enumerate(ends) if status == 0) > 1

    story = project.cli("report", PLAN, "a", "--diff").stdout

    told = ["Implemented", "Failed", "Repaired", "Checks passed", "Opened as #1", "Merged as"]
    assert titles(story) == told and "-a\n+fixed" in step(story, "Repaired")
    stored = next(RunRef(RepoStateDir(project.path), PLAN).folder.glob("history/*/a/steps.jsonl"))
    assert stored.read_text().count('"kind"') > len(told) + 1  # some were indeed repeated


def test_a_history_passes_over_what_a_kill_repeats_or_tears(tmp_path):
    history, first = History(tmp_path), Entry(kind="note", seq=1, text="Use tabs")
    history.append(first, first)
    with (tmp_path / "steps.jsonl").open("a") as file:
        file.write('\n{"kind": "fai')
    history.append(second := Entry(kind="merged", seq=2))
    assert history.entries() == (first, second)


def test_a_secret_that_the_forge_finds_later_is_masked_in_what_was_stored(tmp_path):
    history, commits = History(tmp_path), ("a" * 40, "b" * 40)
    history.append(Entry(kind="repaired", text=f'Removed "{SECRET}"', diff=commits))
    history.diff_file(commits).write_text(f"-{SECRET}")
    history.mask(Secrets(frozenset([SECRET])))
    assert (history.entries()[0].text, history.diff(commits)) == ('Removed "***"', "-***")


def test_a_reviewers_verdicts_the_forges_comments_and_an_escalation_lead_to_their_repairs(tmp_path):
    criteria = {"c1": Criterion(id="c1", type="model_judge", text="It reads well")}
    unmet = Failure(kind="check", summary="It reads badly")
    bots = Finding(id="f1", severity="major", text="Close it", source="1")
    persons = Finding(id="f2", severity="major", text="Name it", source="2")
    nit = Finding(id="f3", severity="minor", text="Indent it", source="3", status="noted")

    def edit(n):
        change = o.Change("base", f"h{n}", f"t{n}", f"p{n}")
        return [o.Attempted("agent", None), o.Edited(change), o.Passed("", judged=False)]

    def review(passed, *failure):
        judged = o.Judged([Verdict(id="c1", passed=passed)])
        return [judged, *failure, o.Reviewed([], "S", new_round=False, read=("base", "head"))]

    def comments(*findings):
        return [o.Reviewed(list(findings), "S", new_round=False)]

    steps = [
        ("prepare", [o.Prepared("base")]),
        ("implement", edit(1)),
        ("review", [o.Reviewed([], None)]),  # a bot is the only reviewer, so nothing has passed
        ("review", review(False, unmet)),
        ("repair", edit(2)),
        ("review", review(True)),
        ("check", [unmet]),
        ("repair", edit(3)),
        ("review", review(True)),
        ("ci", comments(bots)),
        ("ci", comments(bots, persons)),
        ("ci", comments(bots, persons, nit)),
        ("repair", edit(4)),
    ]
    state = State(prs={"a": NodeState()})
    overview = Overview(RunRef(RepoStateDir(tmp_path), PLAN), state)
    for seq, (name, outcomes) in enumerate(steps):
        before = state.prs["a"].model_copy(update={"step": name})
        state.prs["a"] = apply(before, outcomes, Policy(repairs=1, escalates=True), 0)
        entries = entries_for(before, state.prs["a"], outcomes, criteria)
        overview.history("a").append(*(each.model_copy(update={"seq": seq}) for each in entries))

    told = story_of(overview, "a").steps

    assert [(step.title, *(cause.number for cause in step.causes)) for step in told] == [
        *[("Implemented",), ("Review found 1 problem",), ("Repaired", 2), ("Review passed",)],
        *[("Failed",), ("Escalated, since it would block",), ("Repaired", 5), ("Review passed",)],
        *[("Review on the forge found 1 problem",)] * 2,
        *[("Comments on the forge",), ("Repaired", 9, 10)],
    ]


CONFLICT = Draft(commit="markers", parents=["head", "new"], base="new")


@pytest.mark.parametrize(
    ("before", "outcomes", "told"),
    [
        ({"step": "merge"}, [o.Rebased(o.Change("new", "moved", "t", "p"))], [("rebased", None)]),
        ({"step": "check"}, [o.Rebased(o.Change("base", "reworded", "t", "p"))], []),
        (
            {"step": "merge"},
            [o.DraftSaved(CONFLICT), Failure(kind="conflict", summary="It conflicts")],
            [("failed", None)],
        ),
        (
            {"step": "repair", "draft": CONFLICT},
            [o.Edited(o.Change("new", "settled", "t", "q"))],
            [("repaired", ("markers", "settled"))],
        ),
        (
            {"step": "take-back"},
            [o.Adopted(o.Change("base", "theirs", "t", "q"))],
            [("adopted", ("head", "theirs"))],
        ),
        (
            {"step": "ci"},
            [o.Adopted(o.Change("new", "theirs", "t", "q"))],
            [("adopted", ("new", "theirs"))],
        ),
    ],
    ids=["rebase", "reword", "conflict", "its repair", "a person", "a person who rebased"],
)
def test_a_steps_diff_holds_nothing_of_the_base(before, outcomes, told):
    record = NodeState(status="review", base="base", head="head", patch="p", implemented=True)
    record = record.model_copy(update=before)
    entries = entries_for(record, apply(record, outcomes, Policy(), 0), outcomes, {})
    assert [(entry.kind, entry.diff) for entry in entries] == told
