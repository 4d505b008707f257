"""Fills the templates. Whatever is put into one is escaped, and loses its control characters."""

import base64
import hashlib
import re
import time
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from autopilot.core.base import show_duration
from autopilot.core.cost import total
from autopilot.core.text import counted, one_line, printable
from autopilot.runs import delivery_report
from autopilot.runs.report import Overview
from autopilot.web.timeline import PHASES
from autopilot.web.views import HOOK_TONES, REQUIREMENT_TONES, TONES, RunView, job_badge, nodes_of

_HERE = Path(__file__).parent
_STYLE = "".join(
    (_HERE / "static" / name).read_text("utf-8") for name in ("page.css", "charts.css")
)
_SCRIPT = (_HERE / "static" / "live.js").read_text("utf-8")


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


def report_html(overviews: Sequence[Overview]) -> str:
    """The report as one file, which needs no server, no script and no extra."""
    runs = sorted(map(RunView, overviews), key=lambda run: -run.overview.moved_at)
    return render(
        "report.html",
        runs=runs,
        now=time.time(),
        policy=_REPORT_POLICY,
        link=lambda run, id=None: f"#{run.key}" + (f"-{id}" if id else ""),
        live=False,
    )


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_code(text: str) -> Markup:
    """What stands between backticks is set as code. Nothing else is read as markup."""
    parts = re.split(r"`([^`\n]+)`", printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts)
    )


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
    "job_badge": job_badge,
}
