"""The steps of a task. Waiting, handing over and all of a PR's gates are the engine's own."""

from dataclasses import replace

from autopilot.agents.schemas import Work
from autopilot.config.paths import path_fault
from autopilot.core import outcomes as o
from autopilot.core.base import Sha
from autopilot.core.criteria import Criterion, Verdict, combine, digest
from autopilot.core.lifecycle import Step
from autopilot.core.stops import Stop
from autopilot.core.text import one_line
from autopilot.engine.step_context import Turn
from autopilot.forges.local_branches import Branches
from autopilot.gates.verifier import explain
from autopilot.git.diff import describe, read_diff
from autopilot.jobs.job import Command
from autopilot.pipeline import edit
from autopilot.pipeline.rebase import in_conflict
from autopilot.playbooks import prompts
from autopilot.playbooks.branch import RunBranch
from autopilot.playbooks.lifecycle import unmet
from autopilot.playbooks.model import CREATE_PR
from autopilot.playbooks.workflow import TaskBoard

_MAX_OUTPUT = 20_000
_LOOKERS = ("explore", "code-review", "security-review")
_NO_PR = f"autopilot opened no PR for it; that takes `executor: {CREATE_PR}`"
_WRITE_IF_NEW = '[ -e "./$1" ] || { mkdir -p "$(dirname "./$1")" && cat > "./$1"; }'


async def start(turn: Turn) -> list[o.Outcome]:
    branch = _branch(turn)
    async with branch.lock:
        tip = await (branch.with_edits() if turn.record.reopened else branch.tip())
    if _board(turn).tasks[turn.pr.id].performer != CREATE_PR:
        return [o.Prepared(tip)]
    repo, base = turn.repo, await turn.base_tip()
    combined = await repo.combine(tip, base)
    if not combined.conflicts and combined.tree == await repo.tree(base):
        return [o.Flagged(f"no PR was needed: nothing is new to {turn.target}"), o.Landed(base)]
    change = await describe(repo, await repo.merge_base(base, tip), await turn.anchor(tip))
    return [o.Prepared(change.base), o.Adopted(change)]


async def work(turn: Turn) -> list[o.Outcome]:
    board, name, origin = _board(turn), turn.pr.id, edit.starting_point(turn)
    subject = turn.subject(origin.commit, **prompts.for_agent(board, name))
    listed = {"criteria": {criterion.id: criterion.text for criterion in turn.pr.criteria}}
    assignment = subject.assignment(
        "agent", "task", "task", listed=listed, subagent=turn.pr.subagent
    )
    attempt = await turn.shop.crew.attempt(
        replace(assignment, keep=edit.keeping(turn, origin), resume=turn.record.session), Work
    )
    outcomes = await edit.came_of(turn, attempt)
    edited, report = outcomes[0], attempt.result.report
    if not (isinstance(edited, o.Edited) and isinstance(attempt.answer, Work)):
        return outcomes
    said = attempt.answer.summary or (report.text if report and report.answer is None else "")
    return [
        _performed(turn, edited.change, said, edited.agent),
        *await _strays(turn, edited.change),
        *([o.Flagged(_NO_PR)] if board.tasks[name].asks_an_agent_for_a_pr else []),
    ]


async def ask(turn: Turn) -> list[o.Outcome]:
    """The reply is the output. What the person edited in the run's worktree goes with it."""
    board, name, branch = _board(turn), turn.pr.id, _branch(turn)
    filled, evidence = board.filled(name), await prompts.for_person(board, turn)
    note = turn.approval(f"reply {turn.record.results}", filled.prompt.strip(), evidence).note
    async with branch.lock:
        tip = await branch.with_edits()
    file = next((path for path in filled.files if not path_fault(path)), None)
    if not (file and note.strip()):
        return [_performed(turn, await describe(turn.repo, tip, tip), note or "Approved.")]
    await board.update(name, [o.Prepared(tip), o.Drafted(None)])
    writing = Command(argv=("sh", "-c", _WRITE_IF_NEW, "reply", file), stdin=note.rstrip() + "\n")
    return [
        _performed(turn, each.change, note) if isinstance(each, o.Adopted) else each
        for each in await edit.commit(turn, writing)
    ]


async def verify(turn: Turn) -> list[o.Outcome]:
    criteria = [c for c in unmet(turn.pr.criteria, turn.record) if c.type != "human"]
    values = {"background": prompts.for_judge(_board(turn), turn.pr.id)}
    verdicts = await turn.shop.verifier.verify(criteria, replace(turn.subject(), values=values))
    if combine(criteria, verdicts) == "advance":
        return [o.Judged(verdicts), o.Passed(digest(turn.criteria))]
    summary, _ = explain(criteria, verdicts)
    return [o.Judged(verdicts), Stop(kind="blocked", reason=summary)]


async def approve(turn: Turn) -> list[o.Outcome]:
    record = turn.record
    evidence = "\n\n".join(filter(None, (record.output, await turn.diff_for_person())))

    def ask_person(criterion: Criterion) -> Verdict:
        reply = turn.approval(f"{criterion.id} {record.results}", criterion.text, evidence)
        return Verdict(id=criterion.id, passed=True, reason=reply.note)

    criteria = [criterion for criterion in turn.pr.criteria if criterion.type == "human"]
    return [o.Judged(await turn.shop.verifier.verify(criteria, turn.subject(), ask_person))]


async def keep(turn: Turn) -> list[o.Outcome]:
    """The lock is held through a second check, or tasks side by side would void one another's."""
    board, name, repo, branch = turn.board, turn.pr.id, turn.repo, _branch(turn)
    async with branch.lock:
        tip = await branch.tip()
        if not await repo.holds(tip, turn.head):
            if tip != turn.base:
                await board.update(name, await _replayed(turn, tip), step_over=True)
            if board.next_step(name) == Step.VERIFY:
                await board.update(name, await verify(turn), step_over=True)
            if board.next_step(name) != Step.KEEP or not await branch.advance(tip, turn.head):
                return []
    if turn.record.pushed:  # the branch on which it was once handed to a person
        await Branches(repo).delete(turn.pr.branch, turn.record.pushed)
    await repo.forget(turn.refs)
    return [o.Landed(turn.head)]


class RunningBoard(TaskBoard):
    own_steps = {  # noqa: RUF012 - declared a ClassVar in Board
        Step.START: start,
        Step.WORK: work,
        Step.ASK: ask,
        Step.VERIFY: verify,
        Step.APPROVE: approve,
        Step.KEEP: keep,
    }


async def _replayed(turn: Turn, tip: Sha) -> list[o.Outcome]:
    repo = turn.repo
    combined = await repo.combine(turn.head, tip, since=turn.base)
    if combined.conflicts:
        return await in_conflict(turn, combined, [tip], tip, "the work of another task", "check")
    head = await repo.commit(combined.tree, tip, message=turn.commit_message)
    return [o.Replayed(await describe(repo, tip, await turn.anchor(head)))]


async def _strays(turn: Turn, change: o.Change) -> list[o.Outcome]:
    """A task that is there to look may add its notes, and should leave the rest alone."""
    board = _board(turn)
    if board.tasks[turn.pr.id].performer not in _LOOKERS or change.patch is None:
        return []
    diff, own = await read_diff(turn.repo, change.base, change.head), board.filled(turn.pr.id).files
    changed = ", ".join(f.path for f in diff.files if f.status != "A" and f.path not in own)
    return [o.Flagged(f"it was only to look, and changed {one_line(changed)}")] if changed else []


def _performed(turn: Turn, change: o.Change, said: str, agent: str | None = None) -> o.Performed:
    return o.Performed(change, turn.project.secrets.mask(said.strip())[:_MAX_OUTPUT], agent)


def _branch(turn: Turn) -> RunBranch:
    return RunBranch(turn, _board(turn).setup.start)


def _board(turn: Turn) -> TaskBoard:
    assert isinstance(turn.board, TaskBoard), "only a playbook's board names these steps"
    return turn.board
