"""Gathers the facts for a PR's description, and keeps it and its links up to date on the forge."""

from collections.abc import Mapping
from functools import partial

from pydantic import Field

from autopilot.core.base import Sha, Stored
from autopilot.core.plan import Pr
from autopilot.core.stops import Halt
from autopilot.engine.step_context import StepContext
from autopilot.forges.description import updated, with_line
from autopilot.pipeline.found_secrets import public_mask
from autopilot.pipeline.pr_body import PrBody, last_line, last_line_start
from autopilot.pipeline.pr_template import read_template
from autopilot.pipeline.quick_verify import as_checked
from autopilot.storage.stored_json import read_stored, write_stored

_FEW = 5  # PRs. Up to here, each that opens is linked from the others at once


class _Linked(Stored):
    """The PRs that every description links. Losing it costs one more round of reads."""

    numbers: dict[str, int] = Field(default_factory=dict)


async def text(ctx: StepContext) -> str:
    files = await ctx.repo.changed_paths(ctx.base, ctx.head)
    template = await read_template(ctx.repo, _on_the_base(ctx), ctx.settings.forge.kind or "")
    criteria = await as_checked(ctx, ctx.criteria)
    body = PrBody(ctx.graph, ctx.pr, ctx.record, criteria, files, await public_mask(ctx))
    return body.text(template, last_line(ctx.graph, ctx.id, _numbers(ctx)))


async def update(ctx: StepContext) -> None:
    """It describes only what the forge has."""
    if ctx.node.adopt:  # its description stays, even if another run wrote it
        return
    if ctx.record.published and ctx.record.published == ctx.record.head:
        await ctx.forge.edit_description(ctx.number, partial(updated, text=await text(ctx)))
    async with ctx.branch_locks["the links between PRs"]:  # no branch has spaces in its name
        await _link_from_the_others(ctx)


def links_are_due(linked: Mapping[str, int], numbers: Mapping[str, int], *, more: bool) -> bool:
    """In a large plan only when their number has doubled, so that writes grow as the plan does."""
    count = len(numbers)
    return (
        numbers != linked and count > 1 and (count <= _FEW or count >= 2 * len(linked) or not more)
    )


async def _link_from_the_others(ctx: StepContext) -> None:
    """Changes only that line, since the rest tells of a PR as it was then."""
    file, numbers, graph = ctx.run.folder / "links.json", _numbers(ctx), ctx.graph
    prs = [id for id, node in graph.nodes.items() if isinstance(node, Pr)]
    more = any(id not in numbers and not ctx.state.records[id].finished for id in prs)
    if not links_are_due((read_stored(file, _Linked) or _Linked()).numbers, numbers, more=more):
        return
    for id, number in numbers.items():
        line = ctx.secrets.mask(last_line(graph, id, numbers))
        try:
            await ctx.forge.edit_description(
                number, partial(with_line, start=last_line_start(id), line=line)
            )
        except Halt as halt:
            if halt.stop.kind == "wait":
                raise
            ctx.journal.write(id, "note", f"#{number} does not link the other PRs: {halt}")
    write_stored(file, _Linked(numbers=numbers), durable=False)


def _numbers(ctx: StepContext) -> dict[str, int]:
    records = ctx.state.records
    return {id: number for id in ctx.graph.nodes if (number := records[id].number)}


def _on_the_base(ctx: StepContext) -> Sha:
    """Beneath its stack, so that no agent has written the template."""
    record = ctx.record
    for _ in ctx.graph.nodes:
        parent = ctx.state.records.get(record.stacked_on or "")
        record = parent if parent and parent.base else record
    return record.base or ctx.base
