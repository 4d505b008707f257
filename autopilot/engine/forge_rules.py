"""Holds the settings against the forge's rules: for `doctor`, and before a PR's first agent."""

from autopilot.core.text import counted, one_line
from autopilot.engine.context import RunContext
from autopilot.forges.forge import OWN_STATUS_PREFIX, Diagnosis, IntendedPull
from autopilot.forges.obstacles import failure, warning
from autopilot.git.repository import Repository


async def check_forge_rules(ctx: RunContext, branch: str, *, manual: bool) -> list[Diagnosis]:
    """What would keep a PR on that branch from merging, and what it would wait for."""
    if not ctx.forge.hosted:
        return []
    settings, base = ctx.settings, ctx.base_branch
    pull = IntendedPull(
        base=base,
        branch=branch,
        method=None if manual else settings.merge.method,
        signed=await ctx.repo.signs(),
        author_email=await _email(ctx.repo, "AUTHOR"),
        committer_email=await _email(ctx.repo, "COMMITTER"),
        force_pushes=settings.merge.method == "rebase",
    )
    found, rules = await ctx.forge.obstacles(pull), await ctx.forge.rules(base)
    posted = {"tech-vetting": settings.vetting, "greenlight": settings.review.enabled}
    for name in sorted(
        name for name in rules.required_checks if name.startswith(OWN_STATUS_PREFIX)
    ):
        if rules.merge_queue:
            cause = "which is never set on the commits of its merge queue. Stop requiring it"
        elif not posted.get(name.removeprefix(OWN_STATUS_PREFIX)):
            cause = "which these settings never post. Turn that gate on, or stop requiring it"
        else:
            continue
        found.append(failure(f"{base} requires the status {name}, {cause}"))
    if rules.approvals:
        approvals = f"{counted(rules.approvals, 'approval')}, which its author cannot give"
        found.append(warning(f"Each PR to {base} will wait for {approvals}"))
    return [
        Diagnosis(each.ok, one_line(each.text, 500), each.warning) for each in dict.fromkeys(found)
    ]


async def _email(repo: Repository, role: str) -> str:
    return (await repo.git("var", f"GIT_{role}_IDENT")).rpartition("<")[2].partition(">")[0]
