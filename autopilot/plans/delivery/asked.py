"""The todo that acceptance judges: as a person last left it."""

from contextlib import suppress

from autopilot.config.paths import inside
from autopilot.config.text_files import read_text
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.engine.context import RunContext
from autopilot.storage.atomic_write import write_atomically


async def todo_as_asked(ctx: RunContext, plan: Plan, on_another_branch: bool) -> str:
    """A person may add to it. The run's copy stands in where the file cannot be trusted."""
    copy, path = ctx.run.folder / "todo.md", inside(ctx.repo.checkout, plan.source_todo or "")
    last, text = copy.read_text("utf-8", "replace") if copy.exists() else "", ""
    with suppress(BadInput):
        text = read_text(path) if path else ""
    if text in ("", last):
        return last or plan.todo_text
    if last and (on_another_branch or await _was_edited_by(ctx, plan, str(path))):
        return last
    write_atomically(copy, text, durable=False)
    return text


async def _was_edited_by(ctx: RunContext, plan: Plan, path: str) -> bool:
    """A PR must not rewrite what it is judged against."""
    git, only = ctx.repo.git, ("--", f":(literal){path}")
    message = await git("log", "-1", "--no-show-signature", "--format=%B", *only)
    committed = await git.query("diff", "--quiet", "HEAD", *only) is not None
    return committed and plan.trailer("") in message
