import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from autopilot.forges.text import as_body, as_comment, as_prose, as_title, comment_key, defuse, fit

PIECES = [
    "fixes",
    "Close",
    " ",
    "\n",
    ":",
    "#1",
    "GH-2",
    "o/r",
    "@",
    "a",
    "*",
    "```",
    "````",
    "~~~",
]
awkward = st.lists(st.sampled_from([*PIECES, "\x00", "<!--", "autopilot:k -->", "- "])).map("".join)


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("Fixes #12", "Fixes issue #12"),
        ("closed:#12", "closed: issue #12"),
        ("fix#12", "fix issue #12"),
        ("RESOLVES\nGH-3", "RESOLVES\nissue GH-3"),
        ("**Closes** my.org/app#4", "**Closes** issue my.org/app#4"),
        ("fix https://x.test/o/r/issues/5", "fix issue https://x.test/o/r/issues/5"),
        ("fix [it](https://x.test/o/r/issues/5)", "fix issue [it](https://x.test/o/r/issues/5)"),
        ("reopens !6", "reopens issue !6"),
        ("fi\x00xes #7", "fixes issue #7"),
        ("cc @ann, _@org/team_", "cc @\u200bann, _@\u200borg/team_"),
        ("&#64;ann", "&#64;\u200bann"),
    ],
)
def test_what_would_act_is_defused(text, safe):
    assert defuse(text) == safe


@pytest.mark.parametrize(
    "text",
    ["See #12", "fix: a typo", "prefix #1", "fixtures/app#1", "a@example.com", "@@ -1 +1 @@"],
)
def test_the_rest_is_left_alone(text):
    assert defuse(text) == text


@given(awkward)
def test_defusing_twice_changes_nothing(text):
    assert defuse(defuse(text)) == defuse(text)


@given(awkward, st.integers(20, 60))
def test_text_fits_and_swallows_nothing_after_it(text, limit):
    fitted = fit(text, limit)
    assert len(fitted) <= limit
    assert MarkdownIt().parse(fitted + "\n\nafter")[-1].type != "fence"


def test_limits_hold_after_defusing():
    assert len(as_title("@a\n" * 200)) == 255
    assert len(as_body("@a " * 40_000)) <= 65_536
    assert as_body("short") == "short"


def test_only_the_marker_that_we_wrote_counts():
    other = as_comment("other", "text")
    assert comment_key(as_comment("odd --> key", f"```\n{other}")) == "odd --> key"
    assert comment_key(other.replace("\n", "\r\n")) == "other"
    for quoted in (other.replace("\n", "\n> "), f"```\n{other}\n```", as_body(other)):
        assert comment_key(quoted) is None


MARKUP = [*"`*_[]()<>!#\\~&|-1. a", "``", "***", "&#64;a", "<img src=x>", "![a](b)", "<!--", "\n"]


@given(st.lists(st.sampled_from(MARKUP)).map("".join))
def test_prose_is_one_paragraph_of_text_and_code(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(as_prose(text))
    assert [token.type for token in tokens[1::3]] == (["inline"] if text.strip() else [])
    assert all(token.type in ("paragraph_open", "inline", "paragraph_close") for token in tokens)
    kinds = {child.type for token in tokens for child in token.children or ()}
    assert kinds <= {"text", "code_inline"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("`a<b>` is parse_row, with ***", "`a<b>` is parse_row, with ***"),
        ("__init__.py fixes #1", "\\_\\_init\\_\\_.py fixes issue #1"),
        ("http://a.example/`<img>`", "http://a.example/ `<img>`"),
    ],
)
def test_prose_is_changed_no_more_than_it_must_be(text, shown):
    assert as_prose(text) == shown
