import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from autopilot.config.yaml import parse_yaml, split_front_matter
from autopilot.core.problems import BadInput, errors


def test_scalars_stay_text_and_every_value_has_a_line():
    document = parse_yaml("a: [no, 1.10, 22:30, 010]\nb:\n  - c: 2026-13-45\n    d:\n", "f")
    assert document.data == {
        "a": ["no", "1.10", "22:30", "010"],
        "b": [{"c": "2026-13-45", "d": None}],
    }
    assert [document.line("b"), document.line("b", 0, "d"), document.line("b", 0, "x")] == [2, 4, 3]


def test_anchors_and_merges():
    data = parse_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "f").data
    assert data["b"] == {"x": "1", "y": "3"}


def test_includes_are_kept_for_the_caller_who_asks():
    assert parse_yaml("a: !include b.md", "f", includes=True).data == {"a": "!include b.md"}


@pytest.mark.parametrize(
    ("text", "warns"),
    [("title: fix #12 now", True), ("title: the # of rows", True), ("title: fix  # note", False)],
)
def test_a_value_cut_short_by_a_comment_warns(text, warns):
    assert bool(parse_yaml(text, "f").finish()) is warns


def test_a_no_break_space_in_a_command_warns():
    assert "no-break space" in parse_yaml("verify: pytest\xa0-q", "f").finish()[0].message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "duplicate key `a`, first on line 1"),
        ("a: 1\nb: fix(x): y", 2, "quote it"),
        ("a: */5 * * * *", 1, "quote it"),
        ("a: @me", 1, "quote it"),
        ("a: {{ x }}", 1, "quote it"),
        ("a: ! grep x", 1, "quote it"),
        ("a: !include b", 1, "not supported"),
        ("a: !!python/object:os.system x", 1, "not supported"),
        ('a: "open\nb: 1\nc: 2', 1, "close the quote"),
        ('a: "C:\\Users"', 1, "single quotes"),
        ("a:\n\tb: 1", 2, "not tabs"),
        ("a:\n\xa0\xa0b: 1", 2, "plain spaces"),
        ("a:\xa01\nb: 2", 2, "plain spaces"),
        ("```yaml\na: 1\n```", 1, "fence"),
        ("a: 1\nb: \x1b", 2, "not allowed"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a: &a [*a]", 1, "no anchor"),
        pytest.param("[" * 100_000, 1, "nested", id="nesting"),
        pytest.param(BOMB, 15, "aliases", id="aliases"),
    ],
)
def test_errors_name_the_line_and_the_fix(text, line, words):
    with pytest.raises(BadInput) as caught:
        parse_yaml(text, "f").finish()
    [problem] = errors(caught.value.problems)
    assert problem.line == line
    assert words in problem.message


def test_front_matter():
    assert split_front_matter("\ufeff---\r\na: b\r\n---\r\nText") == ("a: b\n", "Text")
    assert split_front_matter("Text\n---\na: b\n---\n")[0] is None


@given(
    st.recursive(
        st.text(max_size=8),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=3), inner),
        max_leaves=6,
    )
)
def test_whatever_pyyaml_writes_reads_back(value):
    assert parse_yaml(yaml.safe_dump({"key": value}), "f").data == {"key": value}
