"""Tries the team's and the forge's rules while somebody is there: for `doctor` and `validate`."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autopilot.actions.wiring import scratch_context
from autopilot.config.yaml import read_yaml
from autopilot.core.base import Sha
from autopilot.core.commit_message import subjects
from autopilot.core.plan import TRAILER, Plan, Pr
from autopilot.core.problems import BadInput, Problem
from autopilot.core.spec_identity import spec_trailer
from autopilot.core.stops import Halt
from autopilot.engine.commit_rules import CommitRules, Refused, words_of
from autopilot.engine.context import RunContext
from autopilot.engine.forge_rules import check_forge_rules
from autopilot.engine.project import open_project
from autopilot.forges.forge import Diagnosis
from autopilot.forges.text import defuse
from autopilot.git.hooks import MESSAGE_HOOKS
from autopilot.jobs.job import Command, CommitSpec
from autopilot.plans.planning.commit_style import recent_subjects
from autopilot.plans.reader import PLAN_FILE, read_plan
from autopilot.runs.identity import RunRef, plan_runs

_FILE = "autopilot-trial.txt"
_EDIT = Command(argv=("sh", "-c", f"echo '# A trial' >{_FILE} && git add --force {_FILE}"))
_BRANCH = "autopilot/doctor/trial"
_MAX_BRANCHES = 20
_SUBJECT = "Try a commit"


async def try_commit(ctx: RunContext) -> AsyncIterator[Diagnosis]:
    """A real commit on no branch of the user's, and then the titles of the unfinished plans."""
    if not (tip := await ctx.forge.tip(ctx.base_branch)):
        return  # another finding says so
    plans = _plans(ctx)
    branch = _branches(plans)[0]
    rules = replace(_rules(ctx, tip), branch=branch)  # a hook may have rules for its name
    try:
        rules, finding = await _commit(rules, tip)
        yield finding
    except Refused as refused:
        made_up = branch == _BRANCH and bool(re.search(rf"(?i)branch|{_BRANCH}", refused.cause))
        yield Diagnosis(made_up, refused.cause, warning=made_up)
        return
    finally:
        await ctx.repo.unpin_refs(ctx.dispatcher.name)
    for run, plan in plans if await rules.has_hook(*MESSAGE_HOOKS) else ():
        for problem in await _refused_titles(rules, tip, run, plan):
            yield Diagnosis(False, f"{run.path.name}: {problem}")


async def try_forge_rules(ctx: RunContext) -> list[Diagnosis]:
    """For each unmerged PR's branch, or one named as the planner would name it."""
    manual, found = ctx.settings.merge.mode == "manual", dict[str, Diagnosis]()
    for branch in _branches(_plans(ctx))[:_MAX_BRANCHES]:
        for each in await check_forge_rules(ctx, branch, manual=manual):
            found.setdefault(each.text.replace(branch, ""), each)  # one example of each will do
    return list(found.values())


async def plan_problems(checkout: Path, run: RunRef, plan: Plan) -> list[Problem]:
    """What would keep the plan's PRs from being committed. It needs no forge."""
    project = await open_project(checkout, runs_agents=False)
    repo, base = project.repo, project.base_branch
    known = f"refs/remotes/{project.settings.forge.remote}/{base}"
    tip = (await repo.resolve(known) if project.hosted else None) or await repo.branch_tip(base)
    if not tip or project.settings.runner.kind != "local":  # the hooks that count are a worker's
        return []
    async with scratch_context(project) as ctx:
        rules = _rules(ctx, tip)
        try:
            await rules.try_signing(tip)
            return await _refused_titles(rules, tip, run, plan)
        except Refused as refused:
            return [Problem(refused.cause)]
        except Halt as halt:
            return [Problem(f"the titles were not tried: {halt}", level="warning")]


def _plans(ctx: RunContext) -> list[tuple[RunRef, Plan]]:
    read = ((run, read_plan(run.path, ctx.repo.checkout).plan) for run in plan_runs(ctx.repo.home))
    return [(run, plan) for run, plan in read if plan]


def _branches(plans: list[tuple[RunRef, Plan]]) -> list[str]:
    return [pr.branch for run, plan in plans for pr in _unmerged(run, plan)] or [_BRANCH]


def _rules(ctx: RunContext, tip: Sha) -> CommitRules:
    return CommitRules(ctx, _BRANCH, tip, ctx.dispatcher.job_id("doctor", "commit"))


async def _commit(rules: CommitRules, tip: Sha) -> tuple[CommitRules, Diagnosis]:
    """Raises Refused. The rules that it returns know the hooks that the commit met."""
    repo = rules.ctx.repo
    # A hook may want a ticket's number, which only the team's own subjects have.
    titles = [*subjects(_SUBJECT), *await recent_subjects(repo, tip, 3)]
    messages = [f"{title}\n\n{TRAILER}: doctor/trial" for title in titles]
    message, _ = await rules.accept(messages, tip, tip)
    result = await rules.run(_EDIT, tip, CommitSpec(message=message, parents=(tip,)))
    refusal, unforeseen = result.refusal, not await rules.has_hook(*MESSAGE_HOOKS)
    rules = replace(rules, seen=result.git_hooks)
    if refusal and refusal.by in MESSAGE_HOOKS:
        if unforeseen and await rules.has_hook(*MESSAGE_HOOKS):  # `setup` has installed them
            return await _commit(replace(rules, job_prefix=f"{rules.job_prefix}-again"), tip)
        raise Refused.message(refusal.by, message, refusal.words)
    if refusal and refusal.by == "git":
        raise Refused.by_git(refusal.words)
    fix = "Fix that, or give `setup` and `copy` what it lacks"
    if not (result.accepted and result.commit):
        raise Refused(f"a trial commit of {_FILE} fails", result.rejection or result.output, fix)
    passed = [name for name in result.git_hooks if name != "pre-push"]
    if rules.ctx.hosted and await rules.has_hook("pre-push"):
        if (pushing := await rules.pre_push(result.commit, None)).exit_code != 0:
            raise Refused("the pre-push hook refuses a trial commit", words_of(pushing), fix)
        passed.append("pre-push")
    passed += ["signing"] if await repo.signs() else []
    text = f"a trial commit passes {', '.join(passed)}" if passed else "a trial commit works"
    return rules, Diagnosis(True, text)


async def _refused_titles(rules: CommitRules, tip: Sha, run: RunRef, plan: Plan) -> list[Problem]:
    problems = []
    for pr in _unmerged(run, plan):
        message = f"{defuse(pr.title)}\n\n{spec_trailer(pr)}\n{plan.trailer(pr.id)}"
        try:
            await replace(rules, branch=pr.branch).accept([message], tip, tip)
        except Refused as refused:
            place = _place_of_title(run, list(plan.prs).index(pr.id))
            problems.append(Problem(f"{pr.id}: {refused.cause}", *place))
    return problems


def _unmerged(run: RunRef, plan: Plan) -> list[Pr]:
    merged = set()
    with suppress(BadInput):  # a damaged state is reported elsewhere
        merged = {id for id, record in run.latest_state().prs.items() if record.status == "merged"}
    return [pr for pr in plan.prs.values() if pr.id not in merged]


def _place_of_title(run: RunRef, index: int) -> tuple[str, int | None]:
    if run.lone_spec:
        return run.path.name, None
    return PLAN_FILE, read_yaml(run.path / PLAN_FILE).line("prs", index, "title")
