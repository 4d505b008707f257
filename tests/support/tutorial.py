"""Follows docs/tutorial.md in a real terminal, for its test and for its pictures.

In a numbered section, each `sh` block is typed, and the `text` block after it must be in what
that prints. `…` stands for what the page leaves out. An exit status is 0 unless the page says.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import pexpect
from markdown_it import MarkdownIt

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
HOME = "/home/me"

_ID = r"\b[0-9a-f]{8}\b"
_VARYING = re.compile(rf"{_ID}|\b\d\d:\d\d(:\d\d)?\b|\d{{4}}-\d\d-\d\d(?=_)|(?<= )#\d")
_ANSWERED = re.compile(r"^(.*\? \[.*: )(\w+)$", re.MULTILINE)
# Wide and dumb, so that no line is wrapped or drawn over.
_TERMINAL = {"TERM": "dumb", "COLUMNS": "400", "LINES": "50"}


@dataclass
class Step:
    heading: str
    commands: list
    excerpt: str = ""
    status: int = 0
    pictures: list = field(default_factory=list)


def _steps():
    steps, tokens = [], MarkdownIt().parse(PAGE.read_text())
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            heading = tokens[number + 1].content
        elif not heading[0].isdigit():
            continue
        elif token.info == "sh":
            steps.append(Step(heading, token.content.splitlines()))
        elif token.type == "fence":
            assert not steps[-1].excerpt, f"{heading}: an output that no command prints"
            steps[-1].excerpt = token.content
        elif status := re.search(r"exit status (\d+)", token.content):
            steps[-1].status = int(status[1])
        for image in (child for child in token.children or () if child.type == "image"):
            steps[-1].pictures.append(Path(image.attrGet("src")).name)
    return steps


STEPS = _steps()


def follow(home):
    """Yields each step, once it is done, with its output."""
    folder, inbox_id = home, ""
    for step in STEPS:
        output = ""
        for command in step.commands:
            if command.startswith("cd "):
                folder /= command.removeprefix("cd ")
            else:
                command = re.sub(_ID, inbox_id, command)
                output += _type(command, folder, step)
        output = output.replace(str(home), HOME)
        assert _shows(step.excerpt, output), (
            f"{step.heading} shows:\n{step.excerpt}\nnot:\n{output}"
        )
        if asked := re.search(rf"autopilot approve ({_ID})", output):
            inbox_id = asked[1]
        yield step, output


def _type(command, folder, step):
    env = os.environ | _TERMINAL
    argv = ["-c", command]
    with pexpect.spawn("bash", argv, cwd=folder, env=env, encoding="utf-8", timeout=200) as shell:
        said = ""
        for prompt, answer in _ANSWERED.findall(step.excerpt):
            shell.expect_exact(prompt)
            said += shell.before + prompt
            shell.sendline(answer)
        if command == "autopilot ui":
            shell.expect_exact("Ctrl-C")
            return shell.before  # closing the terminal ends it
        said += shell.read()
        assert shell.wait() == step.status, f"{command}\n{said}"
    return re.sub(r"\r|\x1b\[[\d;?]*[a-zA-Z]", "", said)


def _shows(excerpt, output):
    lines = [
        r"(?:.*\n)*?" if line.strip() == "…" else ".*".join(map(re.escape, line.split("…"))) + "\n"
        for line in _VARYING.sub("?", excerpt).splitlines()
    ]
    return re.search("^" + "".join(lines), _VARYING.sub("?", output), re.MULTILINE)
