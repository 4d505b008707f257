"""What follows when a commit or a push is refused: a repair, or a person if no edit would help."""

from autopilot.core import outcomes as o
from autopilot.core import refusals
from autopilot.core.base import Sha
from autopilot.core.claims import is_pattern
from autopilot.core.state import Draft, Failure
from autopilot.core.text import tail
from autopilot.engine.commit_rules import Refused, words_of
from autopilot.engine.step_context import StepContext
from autopilot.git.diff import describe_change
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.jobs import git_hooks
from autopilot.jobs.job import MAX_OUTPUT_CHARS, Refusal
from autopilot.pipeline import commits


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
    if not refusals.is_server_rule(words):
        return [_repair(ctx, words)]
    fix = "Change the title, the `commit` setting, git's signing or the forge's rule"
    return await _recommit_or_stop(ctx, Refused("the forge refuses the push", words, fix))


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
    """A new title, trailer or key helps only once the unpushed work is committed again."""
    repo, pushed = ctx.repo, ctx.record.pushed
    if not await _is_outdated(ctx, ctx.head):
        return [refused.stop]
    parents = [pushed] if pushed and await repo.contains(ctx.head, pushed) else []
    if not (parents and await repo.is_ancestor(ctx.base, parents[0])):
        parents.append(ctx.base)
    head = await commits.commit_moved(ctx, await repo.tree(ctx.head), parents)
    if await _is_outdated(ctx, head):  # a hook rewords it, so this would never end
        return [refused.stop]
    return [o.Rebased(await describe_change(repo, ctx.base, await ctx.pin(head)))]


async def _is_outdated(ctx: StepContext, commit: Sha) -> bool:
    headers, _, message = (await ctx.repo.git("cat-file", "commit", commit)).partition("\n\n")
    titles = [each.partition("\n")[0] for each in commits.messages(ctx)]
    return (
        not any(title in message for title in titles)
        or not all(trailer in message for trailer in await commits.rules(ctx).trailers())
        or ("\ngpgsig" not in headers and await ctx.repo.signs())
    )
