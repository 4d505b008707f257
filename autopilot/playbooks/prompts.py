"""What an agent, a judge or a person is told about a task."""

from autopilot.config.paths import path_error
from autopilot.core.text import printable
from autopilot.engine.step_context import StepContext
from autopilot.playbooks.workflow import TaskBoard

_MAX_EARLIER = 30  # outputs
_MAX_QUOTED = 10_000  # characters, of one output or file


def for_agent(board: TaskBoard, name: str) -> dict[str, object]:
    """The values of references/prompts/task.md."""
    failed = {n: r.error for n, r in board.records.items() if r.replaced_by == name}
    return {
        "playbook": board.setup.playbook,
        "context": board.setup.context,
        "executor": board.tasks[name].performer,
        "task": board.filled(name),
        "criteria": board.plan.prs[name].criteria,
        "earlier": _earlier(board, name),
        "failed": failed,
    }


def for_judge(board: TaskBoard, name: str) -> str:
    record = board.records[name]
    parts = [f"The claims are about the task {name}, which was:\n{board.filled(name).prompt}"]
    parts += [f"The earlier task {n} gave:\n{text}" for n, text in _earlier(board, name).items()]
    if board.tasks[name].performer == "human":
        parts.append("A person was asked this. They approved, which is a yes or a go. Their reply:")
    else:
        change = (
            f"`git diff {record.base} HEAD` shows its work" if record.patch else "No file changed"
        )
        parts.append(f"{change}. Where a claim is about what it reported, this is its report:")
    return "\n\n".join([*parts, record.output or "(none)"])


async def for_person(board: TaskBoard, ctx: StepContext) -> str:
    name, failure = ctx.pr.id, ctx.record.failure
    parts = [f"The run's files are in {board.target.outputs}. Your edits there are kept."]
    parts += [f"You are asked again, since {failure.summary}"] if failure else []
    parts += [f"── {n} ──\n{text}" for n, text in _earlier(board, name).items()]
    for line in board.filled(name).inputs:
        path = line.partition(": ")[2] or line
        text = None if path_error(path) else await ctx.repo.read(ctx.head, path)
        parts.append(f"Input: {line}" if text is None else f"── {path} ──\n{text[:_MAX_QUOTED]}")
    return printable("\n\n".join(parts))


def _earlier(board: TaskBoard, name: str) -> dict[str, str]:
    outputs = list(board.outputs_before(name).items())[-_MAX_EARLIER:]
    return {task: output[:_MAX_QUOTED] for task, output in outputs}
