"""Which commands may run at once, and which did."""

import os
from types import SimpleNamespace

import pytest

from autopilot.core.criteria import Criterion, Expect
from autopilot.core.settings import Settings
from autopilot.gates.side_by_side import SideBySide
from autopilot.git.repository import Repository
from autopilot.jobs.folder import job_folder
from autopilot.jobs.pool import Pool

PASSES = Criterion(id="c", type="programmatic", text="It passes", argv=("true",))
MUST_FAIL = PASSES.model_copy(update={"expect": Expect(exit_codes=(1,))})
REMOTE_SETUP = {"runner": {"kind": "temporal"}, "setup": "make"}


@pytest.mark.parametrize(
    ("settings", "other", "allowed"),
    [
        ({"setup": "make"}, PASSES, True),
        ({}, MUST_FAIL, False),
        ({"verify_parallel": 1}, PASSES, False),
        ({"max_parallel": 1}, PASSES, False),
        (REMOTE_SETUP, PASSES, False),
        (REMOTE_SETUP | {"setup_inputs": ["Makefile"]}, PASSES, True),
    ],
)
def test_which_commands_may_overlap(repo, settings, other, allowed):
    assert SideBySide(Repository(repo.path), Settings(**settings)).allows(PASSES, other) == allowed


def test_only_a_command_that_ran_at_the_same_time_is_company(repo):
    repository = Repository(repo.path)
    spans = {"one": (10, 20), "before": (1, 9), "beside": (15,), "after": (21,), "in-setup": ()}
    for id, times in spans.items():
        (folder := job_folder(repository.home, id)).mkdir(parents=True)
        for name, at in zip(("work.started", "work.ended"), times, strict=False):
            (folder / name).touch()
            os.utime(folder / name, (at, at))
    jobs = SideBySide(repository, Settings())
    assert [id for id in spans if jobs.overlapped("one", id)] == ["one", "beside"]


@pytest.mark.parametrize(("inputs", "seconds"), [([], 40), (["Makefile"], 0.25)])
def test_the_head_start_is_what_another_worktree_would_cost(repo, monkeypatch, inputs, seconds):
    monkeypatch.setattr(Pool, "slots", lambda _: [SimpleNamespace(setup_seconds=40)])
    settings = Settings(setup="make", setup_inputs=inputs)
    assert SideBySide(Repository(repo.path), settings).head_start_seconds() == seconds
