"""Turns comments and reviews on the forge into findings, and drops those of untrusted authors."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from autopilot.core.base import Sha
from autopilot.core.findings import Finding, Severity
from autopilot.core.settings import BotSettings
from autopilot.core.text import printable
from autopilot.forges.feedback import Feedback
from autopilot.forges.visible_text import visible_text as page_text
from autopilot.gates.bot_items import Item, as_one_item, items_in
from autopilot.gates.comment_commands import read_comment

_HIDDEN = re.compile(r"(`[^`\n]+`)|<!--(?:(?!<!--).)*?-->", re.DOTALL)
_MAY_HIDE_OR_QUOTE = re.compile(r"<!--|^[ \t\d.)*+-]*+>", re.MULTILINE)
_PRAISE = re.compile(
    r"([^\w?👎❌🛑⛔🚫]|lgtm|looks good( to me)?|thanks?( you)?|nice|ship it|(?<=\+)1)*+", re.I
)
_BLOCKER = re.compile(r"\bP[01]\b|\bcritical\b", re.IGNORECASE)
_MINOR = re.compile(r"\bP3\b|\bnit(pick)?\b|!\[low\]|\W\s*(minor|trivial)_|^\W*minor\b", re.I)
_QUOTED_OR_DENIED = re.compile(
    r"^ *>.*|(?:\bnot?|n['’]t|\bmore than) (?:(?:just|only|an?) )*\w+", re.IGNORECASE | re.MULTILINE
)
_LONGEST = 4000


def findings_in(
    feedback: Sequence[Feedback],
    bots: Mapping[str, BotSettings],
    known: Sequence[Finding] = (),
    heads: Collection[Sha] = (),
) -> list[Finding]:
    """What people with write access and the selected bots ask for, beyond the `known` findings."""
    verdicts = latest_verdicts(feedback)
    found: list[Finding] = []
    for index, item in enumerate(feedback):
        if bot_of(item, bots) or item.bot or not item.writer or item.verdict == "dismissed":
            continue
        if item.verdict and verdicts[item.author].verdict == "approved":
            continue  # whatever they objected to, they no longer do
        if not any(_asks_for_review(item, bot) for bot in bots.values()):
            found += _from_person(item, _own_words(item, feedback[:index], bots), known)
    for bot in {bot.logins: bot for bot in bots.values()}.values():
        found += _from_bot([item for item in feedback if is_by(item, bot)], bot, known, heads)
    order = [item.id for item in feedback]
    return sorted(found, key=lambda finding: order.index(str(finding.source)))


def without_answers(feedback: Iterable[Feedback], replies: Collection[int]) -> list[Feedback]:
    """A command, or one of the `replies` to a question, would else void what it has approved."""

    def is_answer(item: Feedback) -> bool:
        if item.channel == "conversation" and int(item.id.partition(":")[2]) in replies:
            return True
        if item.bot or "/autopilot" not in item.text.lower():
            return False
        said = read_comment(item.text)
        if item.channel == "conversation":
            # A `reject` that was taken is among the replies. Any other is still an objection.
            return bool(said.verbs) and "reject" not in said.verbs
        # No command is taken from a review, so all but plain assent must still be heard.
        return said.verbs == ("approve",) and only_praises(said.note)

    return [item for item in feedback if not is_answer(item)]


def latest_verdicts(feedback: Iterable[Feedback]) -> dict[str, Feedback]:
    """Each writer's last decisive review. A mere comment clears no objection."""
    return {item.author: item for item in feedback if item.verdict and item.writer and not item.bot}


def approvals_lacking(
    feedback: Sequence[Feedback], needed: int, heads: Collection[Sha]
) -> str | None:
    """What people on the forge must still do. An approval of other work does not count."""
    verdicts = latest_verdicts(feedback)
    if objectors := sorted(
        a for a, item in verdicts.items() if item.verdict == "changes_requested"
    ):
        return f"{', '.join(objectors)} requested changes, and must approve or dismiss that review"
    given = sum(item.verdict == "approved" and item.commit in heads for item in verdicts.values())
    return f"it has {given} of {needed} required approvals on the forge" if given < needed else None


def is_by(item: Feedback, bot: BotSettings) -> bool:
    # Anyone may register a bot's name as their own, so the account's type or access must agree.
    return item.author.lower() in bot.logins and (item.bot or item.writer)


def bot_of(item: Feedback, bots: Mapping[str, BotSettings]) -> BotSettings | None:
    return next((bot for bot in bots.values() if is_by(item, bot)), None)


def visible_text(item: Feedback) -> str:
    return printable(_HIDDEN.sub(r"\1", item.text)).strip()


def is_praise(item: Feedback) -> bool:
    return only_praises(visible_text(item))


def only_praises(text: str) -> bool:
    return bool(_PRAISE.fullmatch(text))


def listed_items(item: Feedback, bot: BotSettings) -> list[Item]:
    items = items_in(visible_text(item), reply=item.reply)
    return [each for each in items if not _ignored(each, bot)]


def _asks_for_review(item: Feedback, bot: BotSettings) -> bool:
    """In the words of the bot's trigger, or the first and some others of them."""
    words, trigger = visible_text(item).lower().split(), (bot.trigger or "").lower().split()
    return words[:1] == trigger[:1] and {*words} <= {*trigger, "please", "again"}


def _own_words(item: Feedback, earlier: Sequence[Feedback], bots: Mapping[str, BotSettings]) -> str:
    """Below an outsider, who can edit what was quoted, a quotation must repeat text that counts."""

    def may_quote(quoted: str) -> bool:
        if all(each.writer or each.bot for each in earlier):
            return True
        trusted = (each for each in earlier if bot_of(each, bots) or (each.writer and not each.bot))
        words = " ".join(quoted.split())
        return any(words in " ".join(_shown(each, lambda _: False).split()) for each in trusted)

    return _shown(item, may_quote)


def _shown(item: Feedback, may_quote: Callable[[str], bool]) -> str:
    """Most comments stay as they were typed, since the page would lose the end of `List<int>`."""
    text = printable(item.text).strip()
    if _MAY_HIDE_OR_QUOTE.search(text):
        return page_text(text, by_writer=True, may_quote=may_quote)
    return text


def _from_person(item: Feedback, text: str, known: Sequence[Finding]) -> list[Finding]:
    """A comment that was edited after it was read is a new finding."""

    def as_finding(words: str) -> Finding:
        return _finding(item, Item("major" if item.verdict else _severity(words), lines=[words]))

    if only_praises(text):
        return []
    if not (read := [finding.text.split() for finding in known if finding.source == item.id]):
        return [] if _withdrawn(item) else [as_finding(text)]
    # It may have been read with an outsider's comment that is gone now, or by an older version.
    readings = (text, _shown(item, lambda _: False), visible_text(item))
    is_known = any(as_finding(each).text.split() == read[-1] for each in readings)
    return [] if is_known else [as_finding(text)]


def _from_bot(
    said: Sequence[Feedback], bot: BotSettings, known: Sequence[Finding], heads: Collection[Sha]
) -> list[Finding]:
    sources = {item.id: item for item in said}
    known = [finding for finding in known if finding.source and finding.by.lower() in bot.logins]
    threads = [item for item in said if item.channel == "inline" and not item.reply]
    in_threads = {item.id for item in threads}
    found: list[Finding] = []
    withdrawn: list[Finding] = []

    def covering(item: Feedback, findings: Iterable[Finding]) -> list[Finding]:
        return [f for f in findings if _covers(f, sources.get(str(f.source)), item, heads)]

    for item in threads:
        new = _finding(item, as_one_item(visible_text(item)))
        if is_praise(item) or any(old.source == item.id and old.outweighs(new) for old in known):
            continue
        # A summary can arrive before the comments that it lists, and be dealt with first.
        if old := _repeated(new, covering(item, (f for f in known if f.source not in in_threads))):
            new.status, new.reply = old.status, old.reply
        (withdrawn if _withdrawn(item) else found).append(new)

    for item in said:
        if item.id in in_threads or item.verdict == "dismissed" or _withdrawn(item):
            continue
        earlier = covering(item, [*known, *found, *withdrawn])
        for new in _each_once([_finding(item, each) for each in _items(item, bot, threads)]):
            if old := _repeated(new, earlier):
                earlier.remove(old)  # two items with one title are two findings
            else:
                found.append(new)
    return found


def _covers(old: Finding, source: Feedback | None, item: Feedback, heads: Collection[Sha]) -> bool:
    """Whether `old` would answer for a repeat in `item`. A fix does not, once it was reviewed."""
    if old.source == item.id:
        return True
    if item.reply:
        return False  # the bot insists
    if old.status != "fixed":
        return True
    if item.channel == "conversation":  # the forge does not say which commit it is about
        return not (item.after_answer and source and source.channel == "conversation")
    return item.commit not in heads


def _items(item: Feedback, bot: BotSettings, threads: Sequence[Feedback]) -> list[Item]:
    items = listed_items(item, bot)
    explained = items or any(thread.commit == item.commit for thread in threads)
    if item.verdict == "changes_requested" and not (explained or is_praise(item)):
        return [Item("major", lines=[visible_text(item)])]
    return items


def _each_once(findings: Sequence[Finding]) -> list[Finding]:
    """A comment may list its items in brief, and then again in full."""
    kept: list[Finding] = []
    for new in sorted(findings, key=lambda finding: finding.line is None):
        same_place = [old for old in kept if new.line in (None, old.line)]
        if not _repeated(new, same_place):
            kept.append(new)
    return kept


def _ignored(item: Item, bot: BotSettings) -> bool:
    titles = "\n".join([*item.sections, item.lines[0]]).lower().replace("’", "'")
    return any(phrase.lower() in titles for phrase in bot.ignore)


def _repeated(new: Finding, earlier: Sequence[Finding]) -> Finding | None:
    """The nearest finding that `new` adds nothing to."""
    same = [old for old in earlier if old.makes_same_point(new) and old.outweighs(new)]
    return min(same, key=lambda old: abs((old.line or 0) - (new.line or 0)), default=None)


def _withdrawn(item: Feedback) -> bool:
    """A reply does not reopen a thread that autopilot has resolved, so it may not be settled."""
    return item.resolved and not item.after_answer


def _finding(said: Feedback, item: Item) -> Finding:
    severity = item.severity or "major"
    return Finding(
        severity=severity,
        status="noted" if severity == "minor" else "open",
        file=item.file or said.file,
        line=item.line or said.line,
        text=(item.text or visible_text(said))[:_LONGEST],
        by=said.author,
        source=said.id,
    )


def _severity(text: str) -> Severity:
    # The tags are at the start; further on, the same words are just words.
    opening = _QUOTED_OR_DENIED.sub("", text)[:200]
    return "blocker" if _BLOCKER.search(opening) else "minor" if _MINOR.search(opening) else "major"
