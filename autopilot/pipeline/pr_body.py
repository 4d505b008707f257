"""What a PR's description says: what changed, why, how it was tested, and what it belongs to."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from autopilot.config.markdown import Block, blocks
from autopilot.core.criteria import Criterion
from autopilot.core.handoff import Handoff
from autopilot.core.plan import Plan, Pr, WorkGraph
from autopilot.core.problems import BadInput
from autopilot.core.state import NodeState
from autopilot.core.text import counted, fenced, one_line, start_of, tail
from autopilot.forges.description import SIGNATURE
from autopilot.forges.text import as_code, as_prose
from autopilot.pipeline.pr_template import TESTING, WHAT, WHY, filled

_MAX_FILES = 8
_MAX_ITEMS = 30
_MAX_PART = 6_000
_MAX_SPEC = 16_000
_MAX_SPEC_LINES = 600
_MAX_LINKS = 30
_GIVES_A_REASON = re.compile(r"why|goal|motiv|context|background|problem|purpose|overview", re.I)


@dataclass(frozen=True)
class PrBody:
    graph: WorkGraph
    pr: Pr
    record: NodeState
    criteria: Sequence[Criterion]
    files: Sequence[str]
    mask: Callable[[str], str]  # before any escaping, which would hide a secret from it

    def text(self, template: str, last_line: str) -> str:
        parts = {WHAT: self._what(), WHY: self._why(), TESTING: self._testing()}
        issue = self.graph.issue if isinstance(self.graph, Plan) else None
        spec = self.mask(self.pr.spec.text)
        limit = min(_MAX_SPEC, len("\n".join(spec.split("\n")[:_MAX_SPEC_LINES])))
        folded = _folded("The spec", start_of(spec, limit))
        return self.mask(_paragraphs(filled(template, parts, issue), "---", folded, last_line))

    def _what(self) -> str:
        handoff = self.record.handoff or Handoff()
        repairs = [str(revision) for revision in self.record.revisions if revision.summary]
        claims = _paragraphs(
            self._prose(handoff.summary, 2000),
            self._list("Deviations from the spec:", map(self._prose, handoff.deviations)),
            self._list("Left undone:", map(self._prose, handoff.left_undone)),
            self._list("Repairs:", map(self._prose, repairs)),
        )
        quoted = "\n".join(f"> {line}".rstrip() for line in claims.split("\n"))
        named = ", ".join(as_code(self.mask(path)) for path in self.files[:_MAX_FILES])
        more = " and others" if self.files[_MAX_FILES:] else ""
        return _paragraphs(
            f"As its agents report it:\n\n{quoted}" if claims else self._prose(self.pr.title),
            f"It changes {counted(len(self.files), 'file')}: {named}{more}." if named else "",
        )

    def _why(self) -> str:
        name = as_code(self.graph.name)
        if not isinstance(self.graph, Plan):
            return f"It holds the work of the playbook {name}, whose tasks are in the spec below."
        covered = [each.text for each in self.graph.requirements if each.id in self.pr.covers]
        reason = self._prose(_reason_in(self.pr.spec.text), 1000)
        serves = self._list(f"The plan {name} requires:", map(self._prose, covered))
        otherwise = f"The plan {name} asks for it, in the spec that is folded below."
        return _paragraphs(reason and f"From the spec: {reason}", serves) or otherwise

    def _testing(self) -> str:
        """From evidence alone. With no boxes, since ticking one would look like an approval."""
        record, evidence = self.record, self.record.evidence
        commands = [self._command(c) for c in self.criteria if c.type == "programmatic"]
        judged = [c for c in self.criteria if c.judged or c.type.endswith("_judge")]
        human = [c for c in self.criteria if c.type == "human"]
        ran = f"autopilot ran these on {(record.head or '')[:10]}, and they passed:"
        found = "A model read the change, and judged these to be true:"
        ran = ran if evidence.checked == record.head else "Not run yet on the latest commit:"
        found = found if evidence.judged == record.patch else "Not judged yet:"
        approved = "A person approved:" if evidence.approved == record.patch else "Awaits a person:"
        return _paragraphs(
            self._list(ran, commands) or "autopilot has no command that tests it.",
            self._list(found, (self._prose(each.text) for each in judged)),
            self._list(approved, (self._prose(each.text) for each in human)),
            *(
                _paragraphs(
                    f"{self._prose(str(run))}.",
                    _folded("What it printed", tail(self.mask(run.output), 1500)),
                )
                for run in record.failed_once
            ),
            "For CI and the review, see this PR's checks and autopilot's comment.",
        )

    def _command(self, criterion: Criterion) -> str:
        """Its text says what the command must do, which may be to fail."""
        if criterion.command in criterion.text:
            return self._prose(criterion.text)
        return f"{self._prose(criterion.text)} ({as_code(self.mask(criterion.command))})"

    def _prose(self, text: str, limit: int = 800) -> str:
        return as_prose(one_line(self.mask(text), limit))

    @staticmethod
    def _list(heading: str, items: Iterable[str]) -> str:
        lines = [f"- {item}" for item in items]
        shown = lines[:_MAX_ITEMS]
        while shown[1:] and sum(map(len, shown)) > _MAX_PART:
            shown.pop()
        more = [f"- and {len(lines) - len(shown)} more"] if shown != lines else []
        return "\n".join([heading, "", *shown, *more]) if lines else ""


def last_line_start(id: str) -> str:
    return f"{as_code(id)} of the "


def last_line(graph: WorkGraph, id: str, numbers: dict[str, int]) -> str:
    """It links the nearest of the other PRs. `numbers` has those that are open or were."""
    kind, order = "plan" if isinstance(graph, Plan) else "playbook", list(graph.nodes)
    others = [other for other in order if other in numbers and other != id]
    nearest = sorted(others, key=lambda other: abs(order.index(other) - order.index(id)))
    links = [
        f"#{numbers[each]} ({as_code(each)})" for each in others if each in nearest[:_MAX_LINKS]
    ]
    more = " and more" if nearest[_MAX_LINKS:] else ""
    line = f"{last_line_start(id)}{kind} {as_code(graph.name)}, {SIGNATURE}"
    return f"{line} Its other PRs: {', '.join(links)}{more}." if links else line


def _reason_in(spec: str) -> str:
    """The paragraph under a heading that gives one, or else the one under the title."""
    try:
        found = blocks(spec, "")
    except BadInput:
        return ""
    pairs = [(one, two) for one, two in pairwise(found) if _is_prose(two)]
    reasons = [two for one, two in pairs if one.level > 1 and _GIVES_A_REASON.search(one.text)]
    reasons += [two for one, two in pairs if one.level == 1]
    return reasons[0].flat if reasons else ""


def _is_prose(block: Block) -> bool:
    """A line such as "**Status:** open" is not."""
    return block.kind == "paragraph" and not re.match(r"\W*\w+( \w+)?\W*:", block.text)


def _folded(summary: str, text: str) -> str:
    return f"<details>\n<summary>{summary}</summary>\n\n{fenced(text)}\n\n</details>"


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
