"""An agent's draft of a playbook. Writes nothing."""

from pathlib import Path

from autopilot.agents.schemas import Answer
from autopilot.core.base import Sha
from autopilot.core.problems import BadInput, Problem, errors
from autopilot.engine.context import RunContext
from autopilot.plans.planning.planner import CORRECTIONS
from autopilot.plans.planning.retry import ask_with_retries
from autopilot.playbooks.reader import FOLDER, read_playbook
from autopilot.storage.state_paths import shipped

UNSAVED = Path(FOLDER, "draft.yml")  # what a playbook is read as before it has a name


class PlaybookDraft(Answer):
    playbook: str  # the YAML


async def draft(ctx: RunContext, commit: Sha, wish: str, earlier: str = "") -> str:
    """Valid YAML: a new playbook, or `earlier` changed as `wish` asks. Raises BadInput or Halt."""
    checkout = ctx.repo.checkout
    example = shipped("references/playbooks/release-notes.yml").read_text("utf-8")
    problems: list[Problem] = []

    for _ in range(1 + CORRECTIONS):
        values = {"wish": wish, "earlier": earlier, "problems": problems, "example": example}
        _, answer = await ask_with_retries(ctx, "plan", commit, "playbook", values, PlaybookDraft)
        earlier = answer.playbook.strip() + "\n"
        if not (problems := errors(read_playbook(checkout / UNSAVED, checkout, earlier).problems)):
            return earlier
    fix = "Say more precisely what you want, and try again"
    raise BadInput(*problems, f"the agent left these errors after {CORRECTIONS} corrections. {fix}")
