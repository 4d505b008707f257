"""Fills the templates. Whatever is put into one is escaped, and loses its control characters."""

import base64
import hashlib
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from autopilot.core.base import show_duration
from autopilot.core.cost import total
from autopilot.core.text import counted, one_line, printable
from autopilot.runs import delivery_report, report, second_look
from autopilot.runs.breakdown import Breakdown, breakdown_of
from autopilot.runs.report import Overview
from autopilot.runs.story import NOT_RECORDED
from autopilot.web.node_page import StoryView
from autopilot.web.patch import MOST_FILES, MOST_LINES
from autopilot.web.printed_commands import html_for_repository
from autopilot.web.timeline import PHASES
from autopilot.web.views import HOOK_TONES, REQUIREMENT_TONES, TONES, RunView, nodes_of

_HERE = Path(__file__).parent
_STYLE = "".join(
    (_HERE / "static" / name).read_text("utf-8")
    for name in ("page.css", "charts.css", "story.css", "conversation.css")
)
_SCRIPT = "".join((_HERE / "static" / name).read_text("utf-8") for name in ("live.js", "log.js"))
_REPORT_LINES = 20_000  # of diffs, shared among all the PRs of a report
_LABEL_OF_RIGHT_TO_LEFT = re.compile(r"[ -~]+: (?=[\u0590-\u08ff])")  # like "reason: "


def _csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


# In case escaping fails: only our own style and script run, and nothing is fetched.
_REPORT_POLICY = (
    f"default-src 'none'; base-uri 'none'; img-src data:; style-src {_csp_hash(_STYLE)}"
)
LIVE_POLICY = (
    f"{_REPORT_POLICY}; script-src {_csp_hash(_SCRIPT)}; connect-src 'self'; form-action 'self'; "
    "frame-ancestors 'none'"
)


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(values)


def report_html(
    overviews: Sequence[Overview],
    repositories: Mapping[Path, str] | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The report as one file, which needs no server, no script and no extra.

    For `--all`, `repositories` has their names, and `notes` what belongs to no plan.
    """
    runs = sorted(map(RunView, overviews), key=_most_urgent_first)
    for run in runs if len({run.target.home.folder for run in runs}) > 1 else ():
        run.key = run.uid  # two repositories may have plans of one name
    lines = min(_REPORT_LINES // max(len(nodes_of(runs)), 1), MOST_LINES)
    return render(
        "report.html",
        runs=runs,
        repositories=repositories,
        notes=notes,
        story_of=lambda node: StoryView(node, lines),
        now=time.time(),
        policy=_REPORT_POLICY,
        link=lambda run, id=None: f"#story-{run.key}-{id}" if id else f"#{run.key}",
        live=False,
    )


def _most_urgent_first(run: RunView) -> tuple[bool, float]:
    overview = run.overview
    stopped = overview.errors or (overview.resume_command and overview.moved_at)
    asks = any(report.needs_attention(overview, id) for id in overview.shown)
    return not (stopped or asks), -overview.moved_at


def _breakdown(run: RunView) -> Breakdown:
    hook_cost, running = run.overview.hook_cost, run.overview.running
    return breakdown_of(run.target, run.state, run.needs, hook_cost=hook_cost, running=running)


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """What stands between backticks is set as code. Nothing else is read as markup.

    The text runs in the direction of its own script, whatever stands around it.
    """
    if label := _LABEL_OF_RIGHT_TO_LEFT.match(text):
        return _with_code(label[0]) + _with_code(text[label.end() :])
    parts = re.split(r"`([^`\n]+)`", printable(text))
    marked = Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts)
    )
    return Markup("<bdi>{}</bdi>").format(marked)


def _moment(epoch: float, pattern: str = "%a %d %b, %H:%M") -> str:
    return time.strftime(pattern, time.localtime(epoch))


def _duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 9.95 else show_duration(seconds)


_templates = Environment(
    loader=FileSystemLoader(_HERE / "templates"),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "moment": _moment,
    "duration": _duration,
    "line": one_line,
    "code": _with_code,
    "for_repository": html_for_repository,
    "counted": counted,
    "total_cost": total,
    "verdicts": delivery_report.verdicts,
    "met": delivery_report.met,
}
_templates.globals |= {
    "STYLE": Markup(_STYLE),
    "SCRIPT": Markup(_SCRIPT),
    "TONES": TONES,
    "HOOK_TONES": HOOK_TONES,
    "REQUIREMENT_TONES": REQUIREMENT_TONES,
    "delivery": delivery_report,
    "PHASES": PHASES,
    "nodes_of": nodes_of,
    "report": report,
    "breakdown": _breakdown,
    "TOPICS": second_look.TOPICS,
    "NOT_RECORDED": NOT_RECORDED,
    "MOST_FILES": MOST_FILES,
}
