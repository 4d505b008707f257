"""What follows when a commit or a push is refused: a repair, or a person if no edit would help."""

from autopilot.core import outcomes as o
from autopilot.core import refusals
from autopilot.core.claims import is_pattern
from autopilot.core.state import Draft, Failure
from autopilot.core.stops import Stop
from autopilot.core.text import start_of, tail
from autopilot.engine.commit_rules import Refused, words_of
from autopilot.engine.step_context import StepContext
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.jobs import git_hooks
from autopilot.jobs.job import MAX_OUTPUT_CHARS, Refusal
from autopilot.pipeline import commits
from autopilot.pipeline.found_secrets import found_by_the_forge
from autopilot.pipeline.unpushed import Unpushed, are_outdated, read_unpushed, recommit

_MAX_VIOLATIONS = 1500


async def of_commit(ctx: StepContext, refusal: Refusal, draft: Draft) -> Refused | None:
    """None if a repair may help."""
    if refusal.by == "git":
        return Refused.by_git(refusal.words)
    if refusal.by in MESSAGE_HOOKS:
        return Refused.message(refusal.by, ctx.title, refusal.words)
    changed = await ctx.repo.changed_paths(draft.base, draft.commit)
    if not refusals.lacks_a_program(refusal.exit_code, refusal.words, changed):
        untouched = await commits.rules(ctx).run(git_hooks.pre_commit(), draft.base)
        same = refusals.is_same_complaint(refusal.words, untouched.stderr, changed)
        if untouched.exit_code == 0 or not same or _asks_for_an_edit(ctx, refusal.words):
            return None
    return Refused.whatever_the_files("pre-commit", refusal.words)


async def of_pre_push(ctx: StepContext) -> list[o.Outcome]:
    """Runs the hook on the PR's files. Empty if the head may be pushed."""
    rules, repo, pushed = commits.rules(ctx), ctx.repo, ctx.record.pushed
    if not (ctx.forge.hosted and pushed != ctx.head and await rules.has_hook("pre-push")):
        return []
    result = await rules.pre_push(ctx.head, pushed)
    if result.exit_code == 0:
        return []
    words, changed = words_of(result), await repo.changed_paths(ctx.base, ctx.head)
    if not refusals.lacks_a_program(result.exit_code, words, changed):
        # With the same message, since the hook may be reading that.
        message = await repo.message(ctx.head)
        empty = await repo.commit(await repo.tree(ctx.base), ctx.base, message=message)
        untouched = await rules.pre_push(empty, None)
        same = refusals.is_same_complaint(words, words_of(untouched), changed)
        if untouched.exit_code == 0 or not same or _asks_for_an_edit(ctx, words):
            return [_repair(ctx, words)]
    return await _recommit_or_stop(ctx, Refused.whatever_the_files("pre-push", words))


async def of_server(ctx: StepContext, words: str) -> list[o.Outcome]:
    if refusals.is_about_files(words):
        return await _of_files(ctx, words)
    if fix := refusals.fix_for_server_rule(words):
        said = ctx.secrets.mask(start_of(refusals.violations(words), _MAX_VIOLATIONS))
        refused = Refused("a rule of the forge refuses the push", said, fix)
        return await _recommit_or_stop(ctx, refused)
    # The server's own hook may object to a step's subject, which no repair would change.
    return await _recommitted(ctx, await read_unpushed(ctx)) or [_repair(ctx, words)]


async def without_refused_commits(ctx: StepContext) -> list[o.Outcome]:
    """Replaces them, and the repairs on top, by one commit. Empty if the head may be pushed."""
    if not ctx.record.rewrite_due:
        return []
    # Saved first, since the new commit's message may be made of that text.
    await ctx.state.update(ctx.id, [o.SecretsFound(await found_by_the_forge(ctx))])
    unpushed = await read_unpushed(ctx)
    return [await recommit(ctx, unpushed)] if len(unpushed.own) > 1 else []


async def _of_files(ctx: StepContext, words: str) -> list[o.Outcome]:
    for link in refusals.unblock_links(words):
        ctx.journal.write(ctx.id, "note", f"if what the forge found is no secret, allow it: {link}")
    words = ctx.secrets.mask(refusals.without_unblock_links(words))
    what = "a secret" if refusals.is_about_a_secret(words) else "a file that its rules forbid"
    unpushed, refused = await read_unpushed(ctx), o.PushRefused(refusals.secret_locations(words))
    named = {commit for commit, _, _ in refused.secrets_at}
    if unpushed.theirs and not (named and named.isdisjoint(unpushed.theirs)):
        cause = f"the forge refuses the push for {what}"
        return [refused, _left_to_a_person(ctx, unpushed, cause, words)]
    if len(unpushed.own) > 1:
        return [refused]  # a later commit may have taken it out, and then no agent is needed
    summary = f"The forge refused the push for {what}"
    return [refused, Failure(kind="guard", summary=summary, evidence=words, gate="publish")]


def _left_to_a_person(ctx: StepContext, unpushed: Unpushed, cause: str, words: str) -> Stop:
    """Blocked, since that gives them a worktree."""
    ctx.journal.write(ctx.id, "note", words)
    fix = f"In its worktree, amend the commits after {unpushed.start[:12]}, then `retry`"
    return Stop(kind="blocked", reason=f"{cause}, and a person's commits are not rewritten. {fix}")


def _asks_for_an_edit(ctx: StepContext, words: str) -> bool:
    """Of a file that the work may change."""
    claims = (*commits.declared_files(ctx), *ctx.settings.shared)
    return refusals.asks_for_an_edit(words, tuple(filter(_is_a_file, claims)))


def _is_a_file(claim: str) -> bool:
    return "." in claim.strip("./") and not is_pattern(claim)


def _repair(ctx: StepContext, words: str) -> Failure:
    evidence = tail(ctx.secrets.mask(words), MAX_OUTPUT_CHARS)
    summary = "A git hook refused the push"
    return Failure(kind="hook", summary=summary, evidence=evidence, gate="publish")


async def _recommit_or_stop(ctx: StepContext, refused: Refused) -> list[o.Outcome]:
    """A new title, trailer, address or key helps only once the work is committed again."""
    ctx.repo.forget_identity()
    unpushed = await read_unpushed(ctx)
    if rebased := await _recommitted(ctx, unpushed):
        return rebased
    if await are_outdated(ctx, unpushed.theirs):
        return [_left_to_a_person(ctx, unpushed, "the push is still refused", refused.cause)]
    return [refused.stop]


async def _recommitted(ctx: StepContext, unpushed: Unpushed) -> list[o.Outcome]:
    """As one commit, under the title and today's settings. Empty if that would change nothing."""
    if await are_outdated(ctx, unpushed.own):
        rebased = await recommit(ctx, unpushed)
        if not await are_outdated(ctx, [rebased.change.head]):  # or a hook rewords it, for ever
            return [rebased]
    return []
