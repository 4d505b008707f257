"""Finds what a revert would take back, and what else it touches. Writes no file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from autopilot.core import graph
from autopilot.core.base import Sha
from autopilot.core.plan import Plan
from autopilot.core.problems import BadInput
from autopilot.core.revert import Undo
from autopilot.core.scheduling import Records
from autopilot.forges.forge import Forge
from autopilot.git.landed_work import LandedWork, whereabouts
from autopilot.git.presence import LITERAL_PATHS, pathspec
from autopilot.git.repository import Repository
from autopilot.git.undo import landing_of, undo


@dataclass(frozen=True)
class Survey:
    prs: list[Undo]  # the newest first
    files: list[str]
    conflicts: tuple[str, ...]
    later: list[str]  # other commits that have changed those files since, a line each
    waiting: list[str]  # dependants that have not merged


async def merged_work(forge: Forge, plan: Plan, records: Records) -> dict[str, LandedWork]:
    """With the PRs that a person has merged since the plan last ran."""
    works = {}
    for id in plan.prs.keys() & records.keys():
        record = records[id]
        landed = record.landed if record.status == "merged" or record.missing else None
        if not landed and record.number and record.published:
            pull = await forge.get_pull(record.number)
            landed = pull.landed if pull.state == "merged" else None
        if landed:
            trailer = plan.trailer(id)
            works[id] = LandedWork(landed, record.base, record.head, trailer, record.missing)
    return works


def chosen(plan: Plan, records: Records, merged: Mapping[str, object], id: str | None) -> set[str]:
    """That PR and its merged dependants, or all that have merged. Raises BadInput."""
    if id and id not in merged:
        raise BadInput(f"{id} has not merged, so there is nothing to revert. Use `skip` for that")
    if not merged:
        raise BadInput("no PR of this plan has merged, so there is nothing to revert")
    wanted = {id, *graph.dependants(plan.prs.values(), id)} if id else set(plan.prs)
    for each in sorted(wanted - merged.keys()):
        if each in records and records[each].merging:
            raise BadInput(f"{each} is being merged. Wait for that, or `cancel` the plan first")
    return wanted & merged.keys()


async def survey(
    repo: Repository, forge: Forge, plan: Plan, records: Records, id: str | None, tip: Sha
) -> Survey:
    works = await merged_work(forge, plan, records)
    ids = chosen(plan, records, works, id)
    found = await whereabouts(repo, works, tip, since=None)
    ranked = []
    for each in ids:
        work, number, commit = works[each], records[each].number, found[each]
        pr = Undo(id=each, title=plan.prs[each].title, number=number, landed=work.commit)
        alone = sum(other.commit == work.commit for other in works.values()) == 1
        is_its_merge = alone and commit in (None, work.commit) and await _names(forge, pr)
        work = replace(work, commit=commit or work.commit)
        landing = await landing_of(repo, work, is_its_merge=is_its_merge)
        if commit and not landing:
            raise BadInput(
                f"this clone cannot tell the change of {each} from the rest of {commit[:8]}, "
                "since its own commits are gone. Revert it by hand"
            )
        if landing and (commit or await _is_partly_left(repo, landing.before, landing.after, tip)):
            pr.before, pr.after, pr.commits = landing.before, landing.after, list(landing.commits)
        age = int(await repo.git("rev-list", "--count", f"{commit or tip}..{tip}"))
        ranked.append(((age, -len(graph.ancestors(plan.prs.values(), each)), each), pr))
    prs = [pr for _, pr in sorted(ranked, key=lambda pair: pair[0])]
    attempt = await undo(repo, [pr.change for pr in prs if pr.change], tip)
    files = sorted({*await repo.changed_paths(tip, attempt.tree), *attempt.conflicts})
    waiting = graph.dependants(plan.prs.values(), *ids) - works.keys()
    unfinished = [id for id in plan.prs if id in waiting & records.keys()]
    return Survey(
        prs,
        files,
        attempt.conflicts,
        await later_commits(repo, prs, files, tip),
        [id for id in unfinished if not records[id].finished],
    )


async def later_commits(repo: Repository, prs: list[Undo], files: list[str], tip: Sha) -> list[str]:
    """Those of other work that have changed the files since the first of the PRs merged."""
    ours = [commit for pr in prs for commit in pr.commits]
    if not (files and ours and await repo.resolve(ours[-1])):
        return []
    log = ("log", "--first-parent", "--no-show-signature", "--format=%H %s", f"{ours[-1]}..{tip}")
    lines = (await repo.git(*log, *pathspec(files), env=LITERAL_PATHS)).split("\n")
    entries = (line.partition(" ") for line in lines if line)
    return [f"{commit[:8]} {subject}" for commit, _, subject in entries if commit not in ours]


async def _names(forge: Forge, pr: Undo) -> bool:
    """Whether the forge names that commit as the PR's merge. A local PR stays in its clone."""
    if not (pr.number and forge.hosted):
        return False
    return (await forge.get_pull(pr.number)).landed == pr.landed


async def _is_partly_left(repo: Repository, before: Sha, after: Sha, tip: Sha) -> bool:
    """A person may have reverted only one of its commits."""
    attempt = await undo(repo, [(before, after)], tip)
    return bool({*await repo.changed_paths(tip, attempt.tree)} - {*attempt.conflicts})
