"""Reading a Markdown spec: its title, its files and its acceptance criteria."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from autopilot.config.markdown import Block, blocks, front_matter_title, tidy, title_of
from autopilot.config.text_files import MAX_MARKDOWN_BYTES, too_large, unix_lines
from autopilot.core.plan import Spec
from autopilot.core.problems import BadInput, Problem
from autopilot.plans.specs.criteria import read_criteria
from autopilot.plans.specs.exclusions import forbids, is_plain_prohibition
from autopilot.plans.specs.file_lists import before_steps, read_paths
from autopilot.plans.specs.labelled_commands import is_test_command

SectionKind = Literal["files", "reads", "scope", "criteria", "remarks", "left alone", "other"]

_FILES = r"(?:files?(?: paths)?|(?<=ed )paths|paths(?= to))"  # `Paths` alone may be URLs
_EDIT = (
    r"(?:creat|modif|chang|edit|touch|add|delet|remov|updat|renam|mov|writ|affect|impact|new"
    r"|target|involv|output|expect)[a-z]*"
)
_FILLER = r"(?:to|be|and|or|the|this|pr|that|will|list|of|in|scope|test|source|folders|directories)"
_HEADINGS: list[tuple[SectionKind, str]] = [
    ("reads", rf"{_FILES} (?:to|for) (?:read|review|study|reference|consult)(?: first| only)?"),
    ("reads", rf"(?:reference|context|read only) {_FILES}|read first|required reading"),
    ("reads", r"(?:需|要)?(?:閱讀|阅读|參考|参考)的?(?:檔案|文件)"),
    ("files", rf"(?:(?:{_EDIT}|{_FILLER}) )*{_FILES}(?: (?:{_EDIT}|{_FILLER}))*"),
    ("files", rf"{_FILES} to read (?:and |or )?{_EDIT}"),
    ("files", r"(?:需|要)?(?:修改|新增|變更|变更|影響|影响|涉及| )+的?(?:檔案|文件)|変更ファイル"),
    ("scope", rf"(?:in )?scope|(?:key|relevant|related) {_FILES}|changes|deliverables"),
    ("criteria", r"acceptance(?: (?:criteri(?:a|on)|tests?|checks?|checklist|evidence))?"),
    ("criteria", r"acceptance criteria .*|(?:success|exit|completion|done) criteria|criteria"),
    (
        "criteria",
        r"done when|definition of done|(?:驗收|验收)\w{0,2}|驗證方式|验证方式|受け入れ\w*",
    ),
]
_LABEL = re.compile(r"(\*\*|__)[^\n]{1,60}\1[:：]?|[^\n`]{1,60}[:：]")
_NOTES = re.compile(r"\W*(?:notes?|rationale|not required|follow.?ups?)\W*", re.I)
_CONSTRAINTS = re.compile(r"\W*constraints\W*", re.I)
_NOT_THIS_PR = re.compile(
    r"\W*(?:(?:out of|not in).scope|non.?goals?|not included|future work)"
    r"(?: (?:for|in|of) this \w+| \(.*)?\W*",
    re.I,
)
_LABEL_LEVEL = 7  # a line like `**Files:**` ranks below every real heading


@dataclass
class SpecParseResult:
    spec: Spec
    problems: list[Problem] = field(default_factory=list)
    read_lines: dict[str, int] = field(default_factory=dict)  # where each File to Read is named


def gaps(spec: Spec, file: str) -> list[Problem]:
    """Warnings for what a spec leaves unsaid."""
    messages = []
    if spec.files is None:
        messages.append(
            "no file list, so this PR cannot run beside another; "
            "list its files under `## Files to Create/Modify`"
        )
    if not spec.criteria:
        messages.append(
            "no acceptance criteria, so only `verify` and review check this PR; "
            "add bullets under `## Acceptance Criteria`"
        )
    return [Problem(message, file, 1, "warning") for message in messages]


def read_spec(text: str, file: str) -> SpecParseResult:
    """Never raises: a problem of level `error` makes the spec unusable. `gaps` are left out, since
    a plan may fill them.
    """
    text = unix_lines(text)
    if len(text) > MAX_MARKDOWN_BYTES:
        return SpecParseResult(Spec(text), [too_large(file, MAX_MARKDOWN_BYTES)])
    if not text.strip():
        empty = Problem("the spec is empty; write what the PR must do", file, 1)
        return SpecParseResult(Spec(text), [empty])
    markdown = tidy(text)
    try:
        found = blocks(markdown, file)
    except BadInput as error:
        return SpecParseResult(Spec(text), error.problems)
    sections = _sections(found)
    files = read_paths(sections["files"], file, left_alone=sections["left alone"])
    if not any(sections["files"]):
        # A Scope section is a file list only if it is nothing else.
        listed = [[block for block in part if block.kind != "code"] for part in sections["scope"]]
        scope = read_paths(listed, file, leading_only=True, left_alone=sections["left alone"])
        files = scope if scope.paths and not scope.problems else read_paths([], file)
    reads = read_paths(sections["reads"], file, to_read=True).paths
    criteria, warnings = read_criteria([*chain(*sections["criteria"])], markdown.split("\n"), file)
    unchecked = "this is read as a note, so it is not checked; put any criterion above the note"
    lists = (block for block in chain(*sections["remarks"]) if block.is_list)
    warnings += [Problem(unchecked, file, block.line, "warning") for block in lists]
    claims = tuple(files.paths) or None
    title = front_matter_title(markdown) or title_of(found)
    spec = Spec(text, title, tuple(reads), claims, tuple(criteria), files.series)
    return SpecParseResult(spec, files.problems + files.guesses + warnings, reads)


def _sections(found: list[Block]) -> dict[SectionKind, list[list[Block]]]:
    """The blocks of each section, by its kind. An unknown sub-heading stays in its parent's."""
    sections: dict[SectionKind, list[list[Block]]] = defaultdict(list)
    stack: list[tuple[int, SectionKind, list[Block]]] = [(0, "other", [])]
    labelled_files: list[list[Block]] = []
    for block in found:
        is_label = block.kind == "paragraph" and bool(_LABEL.fullmatch(block.text))
        if block.kind != "heading" and not is_label:
            criteria = [content for _, section, content in stack if section == "criteria"]
            ends_aside = criteria and block.kind == "paragraph" and is_test_command(block.flat)
            (criteria[-1] if ends_aside else stack[-1][2]).append(block)
            continue
        level = block.level or _LABEL_LEVEL
        while stack[-1][0] >= level:
            stack.pop()
        _, section, content = stack[-1]
        if opened := _section_opened(block.flat, section, is_label):
            section, content = opened, []
            sections[section].append(content)
            if is_label and section == "files":
                labelled_files.append(content)
        else:
            content.append(block)
        # `# Acceptance tests` or `# Files` as the title says nothing of the sections under it.
        stack.append((2 if level == 1 and block is found[0] else level, section, content))
    for content in labelled_files:
        content[:] = before_steps(content)
    return sections


def _section_opened(heading: str, parent: SectionKind, is_label: bool) -> SectionKind | None:
    """None if the heading only groups part of its parent."""
    named = _section_named(heading)
    if parent in ("files", "criteria") and named in ("scope", parent):
        return None
    if parent == "criteria":
        if _NOT_THIS_PR.fullmatch(heading):
            return "other"
        if _NOTES.fullmatch(heading):
            return "remarks"
        return None if is_label or len(heading.split()) == 1 else named  # `Files` groups criteria
    if named or parent not in ("files", "scope"):
        return named
    if any(aside.fullmatch(heading) for aside in (_NOTES, _CONSTRAINTS, _NOT_THIS_PR)):
        return "other"
    if forbids(heading):
        return "other" if is_plain_prohibition(heading) else "left alone"
    return None


def _section_named(heading: str) -> SectionKind | None:
    words = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"[(（].*", "", heading[:200].lower())))
    return next((section for section, rule in _HEADINGS if re.fullmatch(rule, words)), None)
