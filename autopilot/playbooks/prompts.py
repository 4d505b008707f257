"""What an agent, a judge or a person is told about a task."""

from typing import TYPE_CHECKING

from autopilot.config.paths import path_error
from autopilot.core.text import printable
from autopilot.engine.step_context import StepContext

if TYPE_CHECKING:
    from autopilot.playbooks.workflow import PlaybookWorkflow


_MAX_EARLIER = 30  # outputs
_MAX_QUOTED = 10_000  # characters, of one output or file


def for_agent(workflow: "PlaybookWorkflow", name: str) -> dict[str, object]:
    """The values of references/prompts/task.md."""
    failed = {n: r.error for n, r in workflow.records.items() if r.replaced_by == name}
    config = workflow.config
    return {
        "playbook": config.playbook,
        "context": "\n\n".join(filter(None, (config.context, config.issue_text))),
        "executor": workflow.tasks[name].run_by,
        "task": workflow.rendered(name),
        "criteria": workflow.graph.nodes[name].criteria,
        "earlier": _earlier(workflow, name),
        "failed": failed,
    }


def for_judge(workflow: "PlaybookWorkflow", name: str) -> str:
    record = workflow.records[name]
    parts = [f"The claims are about the task {name}, which was:\n{workflow.rendered(name).prompt}"]
    parts += [f"The issue:\n{workflow.config.issue_text}"] if workflow.config.issue_text else []
    parts += [f"The earlier task {n} gave:\n{text}" for n, text in _earlier(workflow, name).items()]
    parts += [f"Its agent asked the owner:\n{question}" for question in record.answered]
    parts += [f"The owner's notes, which outrank the task:\n{record.note}"] if record.note else []
    if workflow.tasks[name].run_by == "human":
        parts.append("A person was asked this. They approved, which is a yes or a go. Their reply:")
    else:
        change = (
            f"`git diff {record.base} HEAD` shows its work" if record.patch else "No file changed"
        )
        parts.append(f"{change}. Where a claim is about what it reported, this is its report:")
    return "\n\n".join([*parts, record.output or "(none)"])


async def for_person(workflow: "PlaybookWorkflow", ctx: StepContext) -> str:
    name, failure = ctx.id, ctx.record.failure
    parts = [f"The run's files are in {workflow.run.worktree}. Your edits there are kept."]
    parts += [f"You are asked again, since {failure.summary}"] if failure else []
    parts += [f"Earlier notes:\n{ctx.record.note}"] if ctx.record.rework else []
    parts += [f"── {n} ──\n{text}" for n, text in _earlier(workflow, name).items()]
    for line in workflow.rendered(name).inputs:
        path = line.partition(": ")[2] or line
        text = None if path_error(path) else await ctx.repo.read(ctx.head, path)
        parts.append(f"Input: {line}" if text is None else f"── {path} ──\n{text[:_MAX_QUOTED]}")
    return printable("\n\n".join(parts))


def _earlier(workflow: "PlaybookWorkflow", name: str) -> dict[str, str]:
    outputs = list(workflow.outputs_before(name).items())[-_MAX_EARLIER:]
    return {task: output[:_MAX_QUOTED] for task, output in outputs}
