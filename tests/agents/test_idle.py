"""The real CLIs, on the scripted model server: a long command is work, a silent model is not."""

import pytest

from tests.support.model_server import Hang, Shell

pytestmark = pytest.mark.slow

IDLE = 10  # each CLI must have started within it


@pytest.mark.parametrize(
    ("kind", "sandbox"),
    [("claude", False), ("claude", True), ("codex", False), ("gemini", False), ("opencode", False)],
)
async def test_a_silent_command_outlasts_the_idle_limit_and_a_silent_model_does_not(
    kind, sandbox, model, ask, repo
):
    model.on("Begin", Shell(f"sleep {IDLE + 3}; touch finished"), Hang())

    result = await ask(model.agent(kind), "Begin", idle=IDLE, sandbox=sandbox)

    assert "finished" in repo.files(result.commit), result.output
    assert result.ending == "idle", result.output
