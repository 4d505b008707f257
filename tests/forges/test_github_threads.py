"""Review threads on the GitHub test server, under a rule that they be resolved."""

import pytest

from autopilot.forges.forge import MergeDone, NotMerged
from tests.support.github.rig import merging, rigged
from tests.support.github.wire import Refusal


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        yield rig


@pytest.mark.parametrize("ruleset", [True, False])
async def test_an_open_thread_holds_the_merge_and_a_change_in_it_shows_at_once(rig, ruleset):
    rig.github.protect(resolved_threads=True, ruleset=ruleset)
    pull = rig.pull()
    thread = rig.github.talk.remark(pull.number, "writer", "Why?", "work.txt", 1)
    with pytest.raises(Refusal, match="must be resolved"):
        rig.github.pulls.merge(pull, "writer")
    refusal = await rig.forge.merge(merging(pull))
    assert isinstance(refusal, NotMerged) and refusal.needs_person

    for resolved in (False, True, False, True):
        thread.resolved = resolved
        assert [item.resolved for item in await rig.forge.feedback(pull.number)] == [resolved]
    assert isinstance(await rig.forge.merge(merging(pull)), MergeDone)
