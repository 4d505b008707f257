"""The manual against the product: examples are read, links lead somewhere, nothing is missing."""

import json
import re
import shlex
import subprocess
import sys
import typing
from pathlib import Path

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt
from pydantic import BaseModel

from autopilot.cli.main import COMMANDS, build_app
from autopilot.config.yaml import parse_yaml
from autopilot.core.settings import Settings
from autopilot.plans.reader import read_plan
from autopilot.plans.schema import PlanFile, PrEntry
from autopilot.playbooks.model import Playbook

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
TOKENS = {page: MarkdownIt("commonmark").enable("table").parse(page.read_text()) for page in PAGES}
APP = build_app()


def blocks(language):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page, tokens in TOKENS.items()
        for token in tokens
        if token.type == "fence" and token.info == language
    ]


def commands():
    """Each as its words, like ("schedule", "add"), with its cyclopts app."""
    for name in (name for group in COMMANDS.values() for name in group):
        inner = [word for word in APP[name] if word[0] != "-" and APP[name][word].show]
        yield from [((name, word), APP[name][word]) for word in inner] or [((name,), APP[name])]


def parse(line):
    APP.parse_args(shlex.split(line, comments=True)[1:], exit_on_error=False, print_error=False)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_yaml_example_is_read_without_fault_and_fits_the_editors_schema(text):
    data = yaml.safe_load(text)
    if "verification" in data:
        text += "id: a\nbranch: a\ntitle: A\nspec: a.md\n"
    kinds = {"prs": PlanFile, "tasks": Playbook, "verification": PrEntry}
    model = next((model for key, model in kinds.items() if key in data), Settings)

    document = parse_yaml(text, "example", includes=True)

    assert document.validate(model) and document.problems == []
    if name := {PlanFile: "plan", Playbook: "playbook", Settings: "settings"}.get(model):
        schema = json.loads((ROOT / f"references/schemas/{name}.json").read_text())
        jsonschema.validate(data, schema)
        assert not jsonschema.Draft202012Validator(schema).is_valid({**data, "verfy": "make"})


def test_every_command_line_in_the_manual_parses():
    lines = [line for block in blocks("sh") for line in block.values[0].splitlines()]
    ours = [line for line in lines if line.startswith("autopilot ")]
    assert len(ours) > 10
    for line in ours:
        parse(re.split(r" [|>&]", line)[0])


def test_every_command_has_an_example_that_parses_and_a_row_with_its_flags():
    rows = (ROOT / "docs/commands.md").read_text().partition("\n## ")[0].splitlines()
    for words, app in commands():
        name = " ".join(words)
        example = re.search(rf"Examples?: `(autopilot {name}[^`]*)`", app.default_command.__doc__)
        assert example, name
        parse(example[1])
        [row] = [row for row in rows if re.match(rf"\| `{name}[ `]", row)]
        flags = {
            argument.name
            for argument in app.assemble_argument_collection()
            if argument.show and argument.name.startswith("--") and not argument.children
            if argument.field_info.kind == argument.field_info.KEYWORD_ONLY
        }
        assert name == "resume" or flags == set(re.findall(r"--[\w-]+", row)), name


def keys_of(model):
    for name, field in model.model_fields.items():
        yield field.alias or name
        for inner in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from keys_of(inner)


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    named = r"[`.]{0}[`.:]|\n +{0}: "  # in the text, or in an example
    assert [key for key in keys_of(Settings) if not re.search(named.format(key), manual)] == []


def anchors(page):
    tokens = TOKENS[page]
    titles = [tokens[n + 1].content for n, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken, listed = [], set()
    for page, tokens in TOKENS.items():
        for child in (child for token in tokens for child in token.children or ()):
            link = child.attrGet("href") or child.attrGet("src")
            if link and "://" not in link:
                path, _, anchor = link.partition("#")
                file = (page.parent / path).resolve() if path else page
                listed |= {file} if page.name == "README.md" else set()
                if not file.exists() or (anchor and anchor not in anchors(file)):
                    broken.append(f"{page.name}: {link}")
    assert broken == []
    assert set(PAGES) - listed == {ROOT / "README.md"}


def test_the_example_plan_validates_without_a_warning():
    [folder] = (ROOT / "docs/loops").iterdir()
    reading = read_plan(folder, ROOT)
    assert (list(reading.plan.prs), list(reading.problems)) == (["pr1", "pr2", "pr3"], [])


def test_the_schemas_are_those_of_the_models():
    subprocess.run([sys.executable, ROOT / "scripts/make-schemas.py", "--check"], check=True)
