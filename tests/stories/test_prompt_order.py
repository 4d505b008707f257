"""Providers cache the start of a prompt, so what jobs share must come first."""

from itertools import takewhile

import pytest

from tests.support.delivery import plan_with_todo
from tests.support.project import pr

RULE = "Indent with four spaces."


def shared_start(one, other):
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(letter for letter, _ in alike)


@pytest.mark.slow
def test_prompts_differ_only_after_all_that_they_share(project):
    project.repo.commit({"AGENTS.md": RULE})
    prs = (pr(id, covers=[f"r{id}"], criteria=[f"{id} reads well"]) for id in "ab")
    plan_with_todo(project, *prs)
    project.agent("review", '[ $N = 1 ] && finding major "Say why" || usual')
    project.agent("repair", "echo why >> $AUTOPILOT_TASK.txt")
    project.run()

    for role in ("implement", "review", "judge", "repair"):
        shared = shared_start(*(project.prompt(role, id) for id in "ab"))
        for part in (RULE, "## Limits", '"properties"'):
            assert part in shared and part not in project.prompt(role, "a")[len(shared) :], role
        assert "Write the files." in shared and shared.endswith("PR id: "), role
    for role in ("review", "judge"):
        shared = shared_start(*(project.prompt(role, "a", round) for round in (1, 2)))
        assert "# Add a" in shared and "There is a file a.txt" in shared
