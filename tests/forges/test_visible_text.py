"""What the page does not show never comes through, and what it shows does."""

import pytest

from autopilot.forges.visible_text import visible_text

TAGGED = "".join(chr(0xE0000 + ord(letter)) for letter in "SECRET")
HIDDEN = {
    "comment": "<!-- SECRET -->",
    "comment in a line": "More <!-- SECRET --> text",
    "unclosed comment": "<!--\n\nSECRET\n\n```\nSECRET\n```",
    "comment that a later paragraph cannot close": "<div><!--\n\nno -->\n\nSECRET",
    "comment with a false end": "<!-- --\u200b> SECRET -->",
    "comment after a stray backtick": "\\` <!-- SECRET --> `",
    "instruction": "<?php SECRET ?>",
    "declaration": "<!SECRET>",
    "cdata": "<![CDATA[ > SECRET ]]>",
    "link definition": "[//]: # (SECRET)\n[SECRET]: <> 'SECRET'",
    "definition in a list": "- [x]: SECRET",
    "link title": '[docs](https://example.com "SECRET")',
    "empty link": "[](https://example.com/SECRET)",
    "link around a comment": "[<!-- a -->](https://example.com/SECRET)",
    "image": "![SECRET](SECRET.png)",
    "attribute": '<img alt="a > SECRET">',
    "unclosed attribute": '<div title="\n\nSECRET',
    "made-up tag": "Text <SECRET words>",
    "hidden element": "<div hidden><div></div>SECRET</div>",
    "unclosed style": "Text <style>\n\nSECRET",
    "after the language": "```py SECRET\nx\n```",
    "surplus cell": "| a |\n|---|\n| b | SECRET |",
    "footnote": "[^1]: a SECRET note\n\n    SECRET",
    "footnote with a list": "[^1]: a note\n    - SECRET",
    "diagram": "```mermaid\ngraph TD\n%% SECRET\n```",
    "formula": "So $\\phantom{SECRET}$ and $$x % SECRET$$",
    "tag characters": f"Text{TAGGED}\u202e\u200b\ufe01",
    "tag characters as entities": "Text&#xE0053;&#x200b;",
}


@pytest.mark.parametrize("hidden", HIDDEN.values(), ids=HIDDEN)
def test_what_does_not_render_is_left_out(hidden):
    text = visible_text(f"Shown\n\n{hidden}")
    assert text.startswith("Shown")
    assert "SECRET" not in text
    assert text.isascii()


def test_what_renders_comes_back_as_it_was_written():
    markdown = (
        "## Steps\n\n1. Open `<!-- x -->` in __init__.py\n   - [ ] a < b && c > d, é 中"
        ", $5 is 10% of $50\n"
        "2. See [the docs](https://example.com/?a=1&b=2)\n\n> quoted\n\n"
        '```html\n<!-- kept -->\n<b title="&amp;">\n```\n\n| a | b |\n| --- | --- |\n| 1 | **2** |'
    )
    assert visible_text(markdown.replace("\n", "\r\n")) == markdown


def test_folded_text_and_a_writers_mention_of_a_tag_lose_no_words():
    folded = visible_text("<details><summary>Log</summary>\n\nIt failed\n\n</details>")
    assert folded.split() == ["Log", "It", "failed"]
    assert visible_text("Set <title> on each page", by_writer=True).endswith("on each page")


def test_endless_nesting_is_no_crash():
    assert "nested too deeply" in visible_text("*" * 3000 + "a" + "*" * 3000)
