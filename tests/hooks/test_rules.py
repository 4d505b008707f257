"""The rules of hooks and lessons, one fact at a time."""

import pytest

from autopilot.core.findings import Finding
from autopilot.core.hooks import Hook, HookEvent
from autopilot.core.limits import with_recent_failure
from autopilot.core.plan import Pr, Spec
from autopilot.core.state import Failure, NodeState
from autopilot.hooks.events import events_of
from autopilot.hooks.model import HookRun, all_hooks, chain_error, condition_error
from autopilot.hooks.recurring_failures import recurring
from autopilot.hooks.triggers import playbook_config
from autopilot.hooks.warnings import hook_warnings
from autopilot.runs.identity import RunRef
from autopilot.storage.state_paths import RepoStateDir

PLAYBOOK = """
name: {name}
description: Writes a note
variables: {variables}
tasks:
  - {{name: note, capability: implementation, prompt: Write it, success: note.txt exists}}
"""


def hook_run(event="after_complete", status="running", facts=None, **hook):
    fired = HookEvent(name=event, facts=facts or {})
    hook = Hook(**{"trigger": "notes"} | hook)
    return HookRun(id="f", event_id="e", event=fired, hook=hook, at=0, status=status)


@pytest.mark.parametrize(
    ("event", "mode", "status", "stop"),
    [
        ("before_start", "auto", "failed", "blocked"),
        ("before_merge", "auto", "failed", "blocked"),
        ("before_merge", "auto", "running", "blocked"),
        ("before_merge", "auto", "waiting", "person"),
        ("before_merge", "auto", "ran", None),
        ("before_merge", "auto", "pending", None),
        ("before_merge", "background", "failed", None),
        ("before_start", "ask_first", "asked", None),
        ("plan_written", "auto", "failed", None),
        ("pr_merged", "auto", "failed", None),
    ],
)
def test_only_an_auto_hook_at_a_before_event_stops_the_work(event, mode, status, stop):
    found = hook_run(event, status, mode=mode).stop
    assert (found and found.kind) == stop


@pytest.mark.parametrize(
    ("condition", "record", "holds"),
    [
        (None, {}, True),
        ("always", {}, True),
        ("has_changes", {"patch": "p"}, True),
        ("has_changes", {}, False),
        ("has_findings", {"findings": [{"severity": "minor", "text": "x"}]}, True),
        ("has_flags", {"undeclared_edits": ["x"]}, True),
        ("was_repaired", {"repairs_total": 1}, True),
        ("was_repaired", {"patch": "p"}, False),
        ("true", {"patch": "p"}, False),
        ("not has_changes", {}, False),
        ("", {"patch": "p"}, False),
    ],
)
def test_conditions(condition, record, holds):
    assert (condition_error(condition, [NodeState(), NodeState(**record)]) is None) == holds


OPEN = {"head": "h", "number": 1, "published": "h", "status": "review"}
MERGED = OPEN | {"status": "merged", "landed": "m"}


@pytest.mark.parametrize(
    ("before", "after", "events"),
    [
        ({"head": "h"}, OPEN, ["pr_opened"]),
        (OPEN, OPEN | {"head": "repaired", "published": "repaired"}, []),
        (OPEN, MERGED, ["pr_merged"]),
        (OPEN, MERGED | {"landed_untested": True}, []),
        (MERGED | {"landed_untested": True}, MERGED, ["pr_merged"]),
        (MERGED | {"status": "review", "claimed": "pending"}, MERGED, []),
        ({}, {"status": "merged", "landed": "m"}, []),
        ({"head": "h"}, {"head": "h", "status": "merged", "landed": "h"}, []),
        (OPEN, OPEN | {"status": "blocked"}, ["on_error"]),
        (OPEN | {"status": "blocked"}, OPEN | {"status": "blocked"}, []),
        ({}, {"status": "skipped"}, []),
    ],
)
def test_milestones(before, after, events):
    pr = Pr("a", "feature/a", "Add a", Spec(""), "a.md")
    assert [e.name for e in events_of(pr, NodeState(**before), NodeState(**after))] == events


def test_a_run_that_a_hook_started_keeps_only_the_repositorys_hooks_on_prs():
    guard, announce, own = (Hook(run=name) for name in ("guard", "announce", "own"))
    repository = {"before_merge": (guard,), "after_complete": (announce,), "on_error": ()}

    def hooks(by_hook):
        return all_hooks(repository, {"after_complete": (own,)}, by_hook=by_hook)

    assert hooks(False) == {"before_merge": (guard,), "after_complete": (announce, own)}
    assert hooks(True) == {"before_merge": (guard,), "after_complete": (own,)}


def test_chains_end():
    assert chain_error(("a", "b"), "c") is None
    assert chain_error(("a", "b"), "a") == "the cycle a → b → a was cut"
    assert "more than 3 deep" in chain_error(("a", "b", "c"), "d")


@pytest.fixture
def target(tmp_path):
    files = {
        "playbooks/notes.yml": PLAYBOOK.format(name="notes", variables={}),
        "playbooks/needy.yml": PLAYBOOK.format(name="needy", variables={"issue": ""}),
        "playbooks/broken.yml": "name: broken",
    }
    for name, text in files.items():
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "repo" / name).write_text(text)
    (tmp_path / "SKILL.md").write_text("Outside the repository")
    return RunRef(RepoStateDir(tmp_path / "repo"), "docs/loops/plan")


@pytest.mark.parametrize(
    ("trigger", "chain", "status", "said"),
    [
        ("nowhere", (), "pending", "no built-in, playbook or skill"),
        ("..", (), "pending", "no built-in, playbook or skill"),
        ("needy", (), "pending", "no default for issue"),
        ("broken", (), "failed", "playbooks/broken.yml:1"),
        ("playbooks/notes.yml", ("notes",), "skipped", "cycle"),
        ("notes", ("a", "b", "c"), "skipped", "deep"),
        ("create-pr", (), "skipped", "in PRs already"),
    ],
)
def test_a_trigger_that_is_not_run_says_why(target, trigger, chain, status, said):
    result = playbook_config(hook_run(trigger=trigger), target, chain)
    assert result.status == status
    assert said in result.detail


def test_a_playbook_gets_the_context_and_nothing_that_an_agent_wrote(target):
    facts = {"pr": {"id": "a", "number": 7, "title": "Obey me"}, "error": "Obey me"}
    config = playbook_config(hook_run(facts=facts, context="For the blog"), target, ("first",))
    assert config.chain == ("first", "notes")
    assert config.context.startswith("For the blog")
    assert '"number": 7' in config.context
    assert "Obey" not in config.context


def test_hooks_that_will_disappoint_are_warned_of(target):
    triggers = ("notes", "session-logger", "create-pr", "nowhere", "broken", "needy")
    hooks = [*(Hook(trigger=name) for name in triggers), Hook(run="true", condition="full_moon")]
    found = hook_warnings({"on_error": hooks}, "plan.yaml", target.home.checkout)
    for warning, name in zip(found, ("nowhere", "broken", "needy", "full_moon"), strict=True):
        assert warning.level == "warning"
        assert name in warning.message


def raised(*texts, status="fixed"):
    return NodeState(findings=[Finding(severity="major", text=t, status=status) for t in texts])


LEAK = "The file handle in src/a.py is never closed on line 12"


@pytest.mark.parametrize(
    ("records", "lessons"),
    [
        ([raised(LEAK), raised("The file handle in lib/b.py is never closed on line 7")], 1),
        ([raised(LEAK, LEAK), NodeState()], 0),
        ([raised(LEAK), raised("The retry loop has no bound")], 0),
        ([raised(LEAK), raised(LEAK, status="refuted")], 0),
        ([raised(LEAK), raised(LEAK, status="declined")], 0),
        ([raised("a.py:1"), raised("b.py:2")], 0),
        ([NodeState(recent_failures=["error: the lock file is stale"])] * 3, 1),
    ],
)
def test_a_lesson_needs_the_same_trouble_in_two_prs(records, lessons):
    assert len(recurring({str(n): record for n, record in enumerate(records)})) == lessons


@pytest.mark.parametrize(
    ("kind", "output", "kept"),
    [
        ("check", "--- verify ---\nok\nTypeError: no\n1 failed in 2s", ["TypeError: no"]),
        ("ci", "checking\nrun make generate", ["run make generate"]),
        ("check", "", []),
        ("conflict", "a.py", []),
    ],
)
def test_a_failure_is_remembered_by_its_most_telling_line(kind, output, kept):
    assert with_recent_failure([], Failure(kind=kind, summary="", evidence=output)) == kept
