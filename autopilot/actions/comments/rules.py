"""Which question or PR a comment is about, or why it is refused. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from autopilot.actions.comments.text import can_skip
from autopilot.core.text import one_line
from autopilot.forges.text import comment_key
from autopilot.forges.tracker import Comment
from autopilot.gates.comment_commands import VERBS, read_comment
from autopilot.gates.feedback import only_praises
from autopilot.runs.comment_ledger import Command, Notice, Waiting

_NOT_DONE = "Not done:"
_FIRST_WORD = re.compile(r"`?(#?[\w.-]*\w)`?(?:[.,:;]*\s+|[.,:;]*$)(.*)", re.DOTALL)
_NAME_FIRST = re.compile(r"\S+:|[\da-fA-F]{8}\b")
_FOR_SOMEBODY_ELSE = re.compile(r"@[\w-]|/[\w-]+(?:\s|$)")  # a mention, or another bot's command


@dataclass(frozen=True)
class PlanOnForge:
    run: str
    issue: int | None
    prs: Mapping[str, int | None]  # each node's number, once it has one

    def place_of(self, node: str) -> int | None:
        return self.prs.get(node) or self.issue

    def nodes_at(self, number: int) -> list[str]:
        """Those that a comment there may steer."""
        return [id for id, own in self.prs.items() if number in (own, self.issue)]


class _Refused(Exception):
    pass


def command_in(
    comment: Comment, notices: Sequence[Notice], plans: Sequence[PlanOnForge]
) -> Command | None:
    """None if it is not meant for autopilot. The caller must check its author's access."""
    here = _Place(comment, notices, plans)
    if comment.bot or comment.own_key or not (here.plans or here.notices):
        return None
    said = read_comment(comment.text)
    command = _unread(comment)
    reply = None if said.verbs else here.as_reply(said.note)
    if not (said.verbs or reply):
        return None
    try:
        if comment.edited_at:
            raise _Refused("an edited comment does not count. Write a new one")
        if reply:
            return here.answering(command, "approve", reply, is_reply=True)
        match _verb_of(said.verbs):
            case "approve" | "reject" as verb:
                return here.answering(command, verb, said.note)
            case "amend":
                return here.amending(command, said.note)
            case verb:
                return here.steering(command, verb, said.note)
    except _Refused as refusal:
        return command.model_copy(update={"outcome": not_done(str(refusal))})


def answers(command: Command, about: Waiting) -> bool:
    """Whether carrying out the command ends that wait."""
    if command.about:
        return about.identity == command.about.identity
    same_pr = (about.run, about.node) == (command.run, command.node)
    return same_pr and about.kind == "blocked" and command.verb != "amend"


def plan_remarked_on(comment: Comment, plans: Sequence[PlanOnForge]) -> PlanOnForge | None:
    """For a comment that is no command or answer. On a PR it is feedback; on an issue, nothing."""
    plan = next((plan for plan in reversed(plans) if plan.issue == comment.number), None)
    if not plan or comment.bot or comment_key(comment.text):
        return None
    words = read_comment(comment.text).note
    for_another = _FOR_SOMEBODY_ELSE.match(words) and not words.lower().startswith("@autopilot")
    return None if for_another or only_praises(words) else plan


def reminder(comment: Comment) -> Command:
    why = (
        "no agent reads a plain comment here once the plan is made, unless it answers a question. "
        "To change the plan, write `/autopilot amend WHAT SHOULD CHANGE`"
    )
    return _unread(comment).model_copy(update={"outcome": not_done(why)})


def _unread(comment: Comment) -> Command:
    return Command(
        comment=comment.id, number=comment.number, author=comment.author, url=comment.url
    )


def not_done(why: str) -> str:
    return f"{_NOT_DONE} {why.rstrip('.')}."


def is_refusal(outcome: str) -> bool:
    return outcome.startswith(_NOT_DONE)


def _verb_of(verbs: Sequence[str]) -> str:
    if len(verbs) > 1:
        raise _Refused("it holds several commands. Write one in each comment")
    if verbs[0] not in VERBS:
        cause = f"`{one_line(verbs[0], 30)}` is no command" if verbs[0] else "it names no command"
        raise _Refused(f"{cause}. After `/autopilot`, write one of: {', '.join(VERBS)}")
    return verbs[0]


class _Place:
    """The PR or issue of one comment. A plan's issue also reaches what its PRs show."""

    def __init__(
        self, comment: Comment, notices: Sequence[Notice], plans: Sequence[PlanOnForge]
    ) -> None:
        self._comment, number = comment, comment.number
        self.plans = [plan for plan in plans if number in (plan.issue, *plan.prs.values())]
        whole = {plan.run for plan in self.plans if plan.issue == number}
        self.notices = [n for n in notices if n.about.number == number or n.about.run in whole]
        self._open = [notice for notice in self.notices if not notice.ending]

    def as_reply(self, words: str) -> str | None:
        """Plain words are an answer only below an open question, and never to anything else."""
        asking = [n for n in self._shown_here() if n.about.kind == "question" and self._saw(n)]
        if not asking:
            return None
        words = re.sub(
            rf"\A@(autopilot|{re.escape(asking[0].author)})[\s,:]+", "", words, flags=re.I
        )
        return None if _FOR_SOMEBODY_ELSE.match(words) else words

    def answering(
        self, command: Command, verb: str, note: str, *, is_reply: bool = False
    ) -> Command:
        # A reply may begin with any word, so there only a colon makes it a name.
        named, note = self._named(note, by_word=not is_reply or bool(_NAME_FIRST.match(note)))
        meant = self._shown_here() if named is None else named
        if is_reply:
            meant = [notice for notice in meant if notice.about.kind == "question"]
        answerable = [notice for notice in meant if notice.about.kind != "blocked"]
        if meant and not answerable:
            about = meant[0].about
            other = "skip" if can_skip(about) else "amend"
            ways = f"`/autopilot retry` or `/autopilot {other}`"
            raise _Refused(f"{about.node} is blocked. Write {ways}")
        if verb == "reject" and not self._open:
            raise _Refused("nothing here waits for that. To stop a PR, write `/autopilot skip`")
        notice = self._the_one(answerable, verb, was_named=named is not None)
        return command.model_copy(update={"verb": verb, "about": notice.about, "note": note})

    def steering(self, command: Command, verb: str, note: str) -> Command:
        """`retry` and `skip` are about a PR, whether or not it waits."""
        nodes = [(plan, id) for plan in self.plans for id in plan.nodes_at(self._comment.number)]
        word, rest = self._first_word(note)
        meant = [(plan, id) for plan, id in nodes if word in (id.lower(), f"#{plan.prs[id]}")]
        if meant:
            note = rest
            # An issue that was planned again has two plans with the same ids.
            plan, id = meant[-1]
        else:
            named, note = self._named(note)
            own = [(p, id) for p, id in nodes if p.prs[id] == self._comment.number]
            if own and named is None:
                plan, id = own[-1]
            else:
                waiting = self._shown_here() if named is None else named
                about = self._the_one(waiting, verb, was_named=named is not None).about
                if not about.node and verb == "retry" and about.kind != "approval":
                    return command.model_copy(
                        update={"verb": "approve", "about": about, "note": note}
                    )
                if not about.node:
                    raise _Refused(f"`{verb}` is for a PR. Here, write `approve` or `reject`")
                plan, id = next(p for p in self.plans if p.run == about.run), about.node
        for notice in self._open:
            if (notice.about.run, notice.about.node) == (plan.run, id):
                self._require_seen(notice)
        return command.model_copy(update={"verb": verb, "run": plan.run, "node": id, "note": note})

    def amending(self, command: Command, note: str) -> Command:
        if not self.plans:
            raise _Refused("there is no unfinished plan here to amend")
        if not note:
            raise _Refused("say what should change, after `/autopilot amend`")
        plan = self.plans[-1]
        node = next((id for id, own in plan.prs.items() if own == self._comment.number), "")
        details = {"verb": "amend", "run": plan.run, "node": node, "note": note}
        return command.model_copy(update=details)

    def _first_word(self, note: str) -> tuple[str, str]:
        """On its own PR an id need not be given, so it stays in the note: `docs are wrong`."""
        if not (found := _FIRST_WORD.match(note)):
            return "", note
        word, number = found[1].lower(), self._comment.number
        own = {id.lower() for plan in self.plans for id, pr in plan.prs.items() if pr == number}
        return word, note if word in own and found[2] else found[2]

    def _shown_here(self) -> list[Notice]:
        return [notice for notice in self._open if notice.about.number == self._comment.number]

    def _named(self, note: str, *, by_word: bool = True) -> tuple[list[Notice] | None, str]:
        """The open notices that its first word names, or else that it quotes, and the rest.

        Empty if it means one that has ended, as a late reply by e-mail does. None if it means none.
        """
        word, rest = self._first_word(note) if by_word else ("", note)
        named = [notice for notice in self.notices if word in _names(notice)]
        if named or any(word == id.lower() for plan in self.plans for id in plan.prs):
            return [notice for notice in named if not notice.ending], rest
        if re.fullmatch(r"(?=.*\d)[\da-f]{8}", word) and not word.isdigit():
            return [], rest  # a mistyped id must not answer something else
        quoted = [notice for notice in self.notices if notice.about.id in self._comment.text]
        return ([notice for notice in quoted if not notice.ending] if quoted else None), note

    def _the_one(self, meant: Sequence[Notice], verb: str, *, was_named: bool) -> Notice:
        if len(meant) == 1:
            self._require_seen(meant[0])
            return meant[0]
        cause = "nothing here waits for that"
        if meant or was_named:
            cause = "several things wait here" if meant else "what it refers to is not waiting"
        choices = ", or ".join(
            f"`/autopilot {verb} {about.id}` for {about.node or one_line(about.text, 60)}"
            for about in (notice.about for notice in meant or self._open)
        )
        raise _Refused(f"{cause}. Write {choices}" if choices else cause)

    def _saw(self, notice: Notice) -> bool:
        """By the order of ids, since a forge's times are whole seconds."""
        return notice.comment is not None and notice.comment < self._comment.id

    def _require_seen(self, notice: Notice) -> None:
        if not self._saw(notice):
            cause = "it was written before autopilot showed what waits now"
            raise _Refused(f"{cause}. Read that, and answer again")


def _names(notice: Notice) -> set[str]:
    return {notice.about.id, notice.about.node.lower(), f"#{notice.about.number}"} - {""}
