"""What counts as an item in a bot's text."""

import pytest

from autopilot.gates.bot_items import as_one_item, items_in
from tests.support import bot_texts as bots
from tests.support.bot_texts import callout, codex_badge, collapsed, greptile_badge, rabbit_item


def read(text):
    return [(i.severity, i.file, i.line, i.lines[0].strip("*")) for i in items_in(text)]


@pytest.mark.parametrize(
    "status",
    [
        bots.RABBIT_ACTION,
        bots.RABBIT_BUSY,
        bots.RABBIT_THANKS,
        bots.rabbit_clean("a" * 40),
        bots.rabbit_limited("a" * 40),
        bots.codex_table("🔄 **Running**", "a" * 40),
        bots.greptile_summary("a" * 40, "No critical issues were found."),
        bots.BUGBOT_WRAPPER,
        bots.GEMINI_SUNSET,
        "### 🟢 Approval recommended\n\nI read 3 of 3 files.",
        callout("IMPORTANT", "This service closes next month."),
        "### Risk level\n\n**High**\n\nIt touches billing.",
        "**Medium** confidence",
        "0 critical issues, 2 major refactorings",
        "Critical: 0\nMajor: 2\nThanks for using us",
        "🔴 Critical: 0 | 🟠 Major: 0 | 🟡 Minor: 3",
        "P0: 0 · P1: 0",
        "P1 findings were all dealt with",
        "P0/P1: none",
        "**Critical issues:** None found.",
        "### Critical\n\nNo critical issues were found.\n\n### Summary\n\nIt adds a file.",
        "### Critical (0)\n\nWell done.",
        "### Major changes\n\n- Adds a parser",
        "High-level summary: it adds a parser",
        "Critical paths are covered by tests",
        "| Critical | Major | Minor |\n|---|---|---|\n| 0 | 0 | 1 |\n\nThanks for using us",
        "| Severity | Count |\n|---|---|\n| Critical | 0 |\n| High | 2 |",
        "| Confidence | High | It is well tested |",
        "```\nCritical: the disk is full\n```",
        "- ~~**P1** Guard the input~~",
        "### ✅ Resolved since the last review\n\n- **P1** Guard the input",
        "`a.py:3`: adds the flag",
        "**Blocking issues:** none 🎉",
        "**Blockers:** No blockers.",
        "### Blockers\n\nNothing blocking.",
        "### Critical issues\n\nI found no critical issues.",
        "- **Major**: 1 finding\n- High: 1 (see inline)",
        "P2 style suggestions are all that is left",
        "**Review effort**\n\nMedium\n\nIt takes a while",
        "**Estimated review effort:** 5 (Critical)",
        "| Merge risk | 🟠 High | It touches billing |",
        "- `critical`: a new log level",
        "**Critical** was too strong a word",
        "### Resolved\nThese are gone:\n- P1: Guard the input",
        collapsed("Comments outside diff (1)", "1. ~~`a.py`, line 3~~", "~~Guard the input~~"),
        collapsed("Outside diff range comments (0)", "Well done."),
        collapsed("🔇 Additional comments (1)", collapsed("a.py (1)", "`3-4`: **Well named**")),
    ],
)
def test_status_holds_no_item(status):
    assert read(status) == []


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        ("P1 Guard the input", "blocker"),
        ("[P0] Guard the input", "blocker"),
        ("- **Critical:** Guard the input", "blocker"),
        ("1. 🔴 **Critical** Guard the input", "blocker"),
        ("### Critical issue: Guard the input", "blocker"),
        ("> **Blocker**: Guard the input", "blocker"),
        ("Severity: high\nGuard the input", "major"),
        ("### Guard the input\n\n**Medium Severity**\n\nIt may be empty.", "major"),
        ("| 1 | Major | Guard the input |", "major"),
        ("Major - Guard the input", "major"),
        ("🔴 Critical Guard the input", "blocker"),
        ("- Guard the input (critical)", "blocker"),
        ("**Guard the input** — **Severity:** High", "major"),
        ("- **Guard the input**\n  - Kind: bug\n  - Severity: High", "major"),
        ("### Guard the input\n\nIt may be empty.\n\n**Severity:** High", "major"),
        ("| Issue | Severity |\n|---|---|\n| Guard the input | High |", "major"),
        ("<ul><li>It adds a file</li><li><b>Critical:</b> Guard the input</li></ul>", "blocker"),
        ("## Critical\n\n### Guard the input", "blocker"),
        ("### Fixed\n- P1: Close it\n\n**Still open**\n- P1: Guard the input", "blocker"),
        ("nit: Guard the input", "minor"),
        ("![low](https://img.example/low.svg)\n\nGuard the input", "minor"),
    ],
)
def test_a_label_makes_an_item(text, severity):
    assert read(f"I have read it.\n\n{text}") == [(severity, None, None, "Guard the input")]


@pytest.mark.parametrize(
    "title",
    [
        *("No bounds check", "None is returned", "2 threads write it", "No comments are saved"),
        *("500, not 404", "None, if given, crashes", "No comments in it are escaped"),
        "Security risk",
    ],
)
def test_an_item_may_begin_like_a_count_or_a_rating(title):
    assert read(f"**Critical:** {title}") == [("blocker", None, None, title)]


def test_each_item_of_a_collapsed_section_has_its_own_place_and_severity():
    outside = bots.rabbit_review(
        rabbit_item("12-14", "🔴 Critical", "Close the file."),
        rabbit_item("30", None, "Count the empty rows."),
        rabbit_item("40-41", "🟡 Minor", "Name it."),
        file="app/[id]/page.py",
    )
    nits = collapsed("Makefile (1)", rabbit_item("7-7", None, "Sort these."))
    praise = collapsed("b.py (1)", "`1-2`: LGTM!")
    text = outside + collapsed("🧹 Nitpick comments (1)", nits) + collapsed("More (1)", praise)

    assert read(text) == [
        ("blocker", "app/[id]/page.py", 12, "Close the file."),
        ("major", "app/[id]/page.py", 30, "Count the empty rows."),
        ("minor", "app/[id]/page.py", 40, "Name it."),
        ("minor", "Makefile", 7, "Sort these."),
    ]
    assert items_in(text)[0].text == "**Close the file.**\nIt matters."


SUMMARISED = collapsed(
    "<em>🔴 Critical</em> · Close it · <code>a.py:3-4</code>",
    "`src/a.py:3-4`\n_🩺 Stability_ | _🔴 Critical_",
    "It leaks.",
)
LINK = "https://forge.example/o/r/blob/0a1b2c3/src/a.py#L3-L4"


@pytest.mark.parametrize(
    ("text", "severity"),
    [
        (callout("CAUTION", f"**⚠️ Outside diff range comments (1)**\n\n{SUMMARISED}"), "blocker"),
        (
            collapsed("Comments failed to post (1)", collapsed("src/a.py (1)", "3-4: Close it")),
            "major",
        ),
        (f"### 💡 Codex Review\n\n{LINK}\n{codex_badge('P1', 'Close it')}\n\nIt leaks.", "blocker"),
        (
            collapsed(
                "<h3>Comments Outside Diff (1)</h3>",
                f"1. `src/a.py`, line 3-4 ([link]({LINK}))",
                f"   {greptile_badge('P0')} **Close it**",
            ),
            "blocker",
        ),
        (collapsed("My feedback", "### src/a.py (3-4)", "![high](h.svg)", "Close it"), "major"),
        (collapsed("Suppressed comments (1)", "**src/a.py:3**\nClose it"), "minor"),
        (collapsed("Suppressed comments (1)", "**src/a.py:3**\n* P1 (leak): Close it"), "blocker"),
        (collapsed("More (1)", "1. `src/a.py`, line 3", "   **logic:** Close it"), "major"),
        ("### Outside the diff\n\n- `src/a.py:3`: Close it", "major"),
        ("src/a.py line 3: _🔴 Critical_ Close it", "blocker"),
        ("**src/a.py:3** [critical] Close it", "blocker"),
        ("- `src/a.py:3`: **Critical** Close it", "blocker"),
        (
            "### Critical issues (1)\n\n- src/a.py:3: Close it\n\n### Notes\n\n- b.py:1: new",
            "blocker",
        ),
    ],
)
def test_every_bots_way_to_name_a_place(text, severity):
    assert read(text) == [(severity, "src/a.py", 3, "Close it")]


def test_a_section_outside_the_diff_is_a_finding_even_if_its_markup_is_unknown():
    assert read(collapsed("Outside diff range comments (1)", "In a.py, close it") + "Bye") == [
        ("major", None, None, "In a.py, close it")
    ]
    praise = collapsed("Additional comments (1)", "`b.py:1`: Well named")
    assert read(f"**Outside diff range comments (1)**\na.py: Critical: Close it\n{praise}") == [
        ("blocker", "a.py", None, "Close it")
    ]


def test_a_list_under_a_label_and_the_rows_of_a_table_are_items_each():
    text = (
        "## Critical\n- Close it\n  or it leaks\n- Lock it\n## Nits\n1. Name it\n## Other\n- Fine\n"
        "| File | Severity | Issue |\n|---|---|---|\n| `a.py:3` | High | Test it |"
    )
    assert read(text) == [
        ("blocker", None, None, "Close it"),
        ("blocker", None, None, "Lock it"),
        ("minor", None, None, "Name it"),
        ("major", "a.py", 3, "Test it"),
    ]


@pytest.mark.parametrize(
    "before", ["```\nnever closed", "</details></details>", "<details>", "<details"]
)
def test_broken_markup_hides_nothing(before):
    items = read(f"nit: name it\n{before}\nP1: close it\n```py\n1 > 0\n```")
    assert [item[0] for item in items] == ["minor", "blocker"]


def test_a_long_analysis_does_not_push_an_inline_comment_out_of_view():
    analysis = collapsed("🧩 Analysis", "Critical: only a log line\n" * 300)
    item = as_one_item(f"_🎯 Correctness_ | _🟡 Minor_\n\n{analysis}\n\n**Keep `List<b>` whole.**")
    assert (item.severity, item.lines[0]) == ("minor", "**Keep `List<b>` whole.**")
