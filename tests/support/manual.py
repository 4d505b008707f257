"""The manual's shell examples, and a reader who types their `autopilot` lines."""

import shlex
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


def examples(language):
    """Each as its section, like "running: The inbox", and its text."""
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        tokens = MarkdownIt().parse(page.read_text())
        for number, token in enumerate(tokens):
            if token.type == "heading_open":
                heading = tokens[number + 1].content
            elif token.type == "fence" and token.info == language:
                yield f"{page.stem}: {heading}", token.content


EXAMPLES = list(examples("sh"))
QUICK_START = "README: autopilot"
SAMPLE_TODO = (ROOT / "references/demo/tutorial/todos/doing/export.md").read_text()


def lines_of(*sections):
    texts = [text for wanted in sections for section, text in EXAMPLES if section == wanted]
    return [line for text in texts for line in text.splitlines() if line.startswith("autopilot ")]


class Reader:
    def __init__(self, project, lines):
        self.project, self.lines = project, lines

    def next(self, swap=()):
        """The next line's arguments. `swap` has real values for the manual's made-up ones."""
        words = shlex.split(self.lines.pop(0), comments=True)[1:]
        return [dict(swap).get(word, word) for word in words]

    def types(self, swap=(), expect=0):
        return self.project.cli(*self.next(swap), expect=expect).stdout
