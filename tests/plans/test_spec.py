import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopilot.config.paths import path_error
from autopilot.core.problems import errors
from autopilot.plans.specs.reader import gaps, read_spec


def read(text):
    reading = read_spec(text, "pr1.md")
    return reading.spec, reading.problems + gaps(reading.spec, "pr1.md")


def files_of(section, heading="## Files to Create/Modify"):
    spec, problems = read(f"# Title\n\n{heading}\n\n{section}\n")
    assert not errors(problems)
    return spec.files and list(spec.files)


@pytest.mark.parametrize(
    "heading",
    [
        "## Files to Create",
        "### files modified",
        "# FILES TO CHANGE:",
        "## 3. Affected files (draft)",
        "## 📁 Files to create / modify",
        "## Files to read and modify",
        "Files\n-----",
        "**Files to modify:**",
        "## 修改的檔案",
        "## Scope",
        "## Key Files",
    ],
)
def test_headings_of_a_file_list(heading):
    assert files_of("- `a.py` — why", heading) == ["a.py"]


@pytest.mark.parametrize(
    "heading", ["## Files to Read", "## Files not to modify", "## Uploading files", "## Paths"]
)
def test_other_headings_claim_nothing(heading):
    assert files_of("- `a.py`", heading) is None


FILE_LISTS = [
    ("* a.py\n+ b.py\n1. c.py\n\n• d.py\n- [x] e.py", "a.py b.py c.py d.py e.py"),
    ("-\xa0a.py", "a.py"),
    ("- pkg/__init__.py\n- pkg/\\_\\_main\\_\\_.py", "pkg/__init__.py pkg/__main__.py"),
    ("- **a.py** — x\n- **`b.py`**: y\n- *c.py*", "a.py b.py c.py"),
    ("- ./src/a.py\n- src\\win\\b.py\n- `.\\c.py`", "src/a.py src/win/b.py c.py"),
    ("- Makefile\n- .gitignore\n- `bin`\n- src/api (new)", "Makefile .gitignore bin src/api"),
    ("- `a.py`\n  — calls `b.py` and\n  `c/d.py`", "a.py"),
    ("- a.py: see b.py\n- c.py - like d.py\n- e.py (from f.py)", "a.py c.py e.py"),
    ("- `a.py`：改用 `b.py` 的函式\n- 文件/說明.md（新增）", "a.py 文件/說明.md"),
    ("- `s/{a,b}/x.md`\n- t/{c, d}.py", "s/a/x.md s/b/x.md t/c.py t/d.py"),
    ("- `old/` — delete\n- src/**/*.py\n- **/*.md\n- *.txt", "old/ src/**/*.py **/*.md *.txt"),
    ("- `a.py` → `b.py`\n- c.py->d.py\n- Rename `e/` to `f/`", "a.py b.py c.py d.py e/ f/"),
    ("- `a.py` (new), `b.py` and/or `c/` — x", "a.py b.py c/"),
    ("- Create: `a.py`\n- **Modify** b.py\n- [NEW] c.py\n- M d.py", "a.py b.py c.py d.py"),
    ("- Add `retry` to `client.py`\n- The loop in src/a.py gets a bound", "client.py src/a.py"),
    ("- Tests — `tests/test_a.py`", "tests/test_a.py"),
    ("- `a.py:10-20`\n- b.py::main\n- [c.py](../c.py)", "a.py b.py c.py"),
    ("- app/[id].tsx\n- app/(auth)/page.tsx", "app/[id].tsx app/(auth)/page.tsx"),
    ("- `routes/$id.tsx`\n- `routes/+page.svelte`", "routes/$id.tsx routes/+page.svelte"),
    ("- `db/<timestamp>_users.sql`\n- `.../x.js`", "db/*_users.sql **/x.js"),
    ("All under `web/src/`:\n\n- `a.ts`\n- `web/src/b.ts`", "web/src/a.ts web/src/b.ts"),
    ("- Backend\n  - a.py\n    - uses b.py\n- In `web/`:\n  - c.ts", "a.py web/c.ts"),
    ("### New\n- a.py\n### Changes\n- b.py\n### Do not touch\n- c.py", "a.py b.py"),
    ("### `a.py`\n- call `b.py`\n### `c.py`\n- tidy", "a.py c.py"),
    ("| Action | File | Why |\n|-|-|-|\n| new | `a.py` | as `b.py` |", "a.py"),
    ("| Path | Change |\n|-|-|\n| a.py | edit |\n| b.py | do not modify |", "a.py"),
    ("```\na.py  # new\nb/c.py\n```", "a.py b/c.py"),
    ("`a.py`, `b.py`", "a.py b.py"),
    ("- a.py\n\nDo not modify `vendor/**`.", "a.py"),
    ("- a.py\n\nDo not modify any of `these`:\n\n- b.py", "a.py"),
    ("- a.py\n- Do NOT touch `b.py`\n- `c.py` (read-only)\n- d.py — don't modify", "a.py"),
    ("- `a.py` — do not change the public API", "a.py"),
    ("Tests stay unchanged; edit these:\n- a.py", "a.py"),
    ("- a.py\n\n**Notes**\n- keep `b.py` small", "a.py"),
    ("- configure\n- none\n- backend\n  - a.py", "configure a.py"),
    ("- a.py\n<!--\n- b.py\n-->", "a.py"),
    ("All under `web/`:\n- a.ts\n## Files to Create\n- b.py", "web/a.ts b.py"),
    ("- a.py\n## Files to Create\n```\nb.py\n```\n## New files\nc.py", "a.py b.py c.py"),
    ("`vendor/` must not be modified.\n### Files to add\n- a.py", "a.py"),
    ("- a.py\n### Non-goals\n- b.py\n### Tests\n- c.py", "a.py c.py"),
    ("- Add read-only mode to `a.py`\n- Leave `b.py` alone", "a.py"),
    ("| File | Change | Public API |\n|-|-|-|\n| a.py | rewrite | unchanged |", "a.py"),
    ("| File | Status |\n|-|-|\n| `a.py`<br>`b.py` | new |\n| c.py | unchanged |", "a.py b.py"),
    ("- `a.py` (renamed from `b.py`)\n- c.py — rename to d.py", "a.py b.py c.py d.py"),
    ("- `a.py` (was `b.py`)\n- `c.py` — move `parse` to `d.py`", "a.py b.py c.py"),
    ("- `a.py` (moved from `b.py`; no changes)\n- `c.py` (was `/api/v1`)", "a.py b.py c.py"),
    ("- `a.py`<br>`b.py` (read-only)\n- Make sure not to modify `c.py`", "a.py"),
    ("| File | Type |\n|-|-|\n| a.py | new |\n| b.py | No changes |", "a.py"),
    ("All under `web/`:\n### New files\n- a.ts\n### Tests\n- b.ts", "web/a.ts web/b.ts"),
    ("Paths are relative to `web/`.\n\n**New files:**\n- a.ts", "web/a.ts"),
    ("### New files\nAll under `web/`:\n- a.ts\n\n**Changed files**\n- b.py", "web/a.ts b.py"),
    ("- a.py\n## Test files\n`b.py` must keep passing.", "a.py"),
]


@pytest.mark.parametrize(("section", "expected"), FILE_LISTS)
def test_file_lists_as_people_write_them(section, expected):
    assert files_of(section) == expected.split()


@pytest.mark.parametrize("form", ["{}:", "**{}:**", "### {}"])
@pytest.mark.parametrize(
    ("lead_in", "claimed"),
    [
        ("Refactor these, keeping behaviour unchanged", True),
        ("Update these, but do not change the API", True),
        ("Do not modify anything except", True),
        ("No changes outside these", True),
        ("Read-only mode", True),
        ("Not found page", True),
        ("Leave requests", True),
        ("These must stay unchanged", False),
        ("Changed by the first PR, do not edit", False),
        ("Tests (unchanged)", False),
        ("Read-only", False),
        ("Out of scope for this PR", False),
        ("Leave these alone", False),
        ("For reference only", False),
        ("Make no changes to", False),
        ("Do not modify (outside this PR's scope)", False),
        ("Do not touch anything else, in particular", False),
        ("Read-only dependencies", False),
        ("Exclude the following", False),
        ("Not affected", False),
        ("These are read-only so just look", False),
    ],
)
def test_only_words_about_the_files_take_back_a_list(form, lead_in, claimed):
    assert files_of(f"- a.py\n\n{form.format(lead_in)}\n- b.py") == ["a.py", *["b.py"] * claimed]


@pytest.mark.parametrize(
    ("beside", "line"),
    [
        ("Also `b.py`, to register it.", 4),
        ("```\nb.py\n```", 5),
        ("## Test files\n`b.py` gets a new case.", 5),
        ("`a.py` stays small.", None),
        ("`b.py` must not be modified.", None),
    ],
)
def test_a_path_beside_the_list_is_not_dropped_in_silence(beside, line):
    reading = read_spec(f"## Files\n- a.py\n\n{beside}\n", "pr1.md")
    assert reading.spec.files == ("a.py",)
    assert [(p.line, p.message[:25]) for p in reading.problems] == (
        [(line, "`b.py` is not in the list")] if line else []
    )


def test_a_path_with_spaces_needs_backticks():
    assert files_of("- `docs/User Guide.md` — new") == ["docs/User Guide.md"]


@pytest.mark.parametrize(
    "section", ["Only `a.py`, not `b.py`.", "- `a.py`\n- the whole login flow", "- `retry` option"]
)
def test_a_scope_in_prose_is_no_file_list(section):
    assert files_of(section, "## Scope") is None


def test_a_heading_inside_a_fence_starts_no_section():
    assert files_of("```md\n## Files to Modify\n- a.py\n```", "## Notes") is None


@pytest.mark.parametrize("path", ["../x.py", "/etc/hosts", "~/.zshrc", "C:\\x.py", "{..,a}/x.py"])
def test_a_path_outside_the_repository_is_an_error(path):
    _, problems = read(f"# T\n## Files\n- a.py\n- `{path}`\n")
    [problem] = errors(problems)
    assert (problem.file, problem.line) == ("pr1.md", 4)
    assert "leaves the repository" in problem.message


def test_what_a_spec_leaves_out_is_a_warning():
    spec, problems = read("---\nx: y\n---\n# T\n## Files\n- the usual ones\n")
    assert (spec.title, spec.files, spec.criteria) == ("T", None, ())
    assert [(p.level, p.line, p.message[:12]) for p in problems] == [
        ("warning", 6, "no path foun"),
        ("warning", 1, "no file list"),
        ("warning", 1, "no acceptanc"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        ("x" * 600_000, "limit"),
        ("x\n" * 10_001, "10,000 lines"),
        ("".join("  " * n + "- x\n" for n in range(40)), "nested too deeply"),
        ("## Files\n- `" + "{a,b}" * 30 + ".py`", "stands for over"),
        ("## Acceptance\n" + "- x is 1\n" * 201, "more than 200"),
    ],
    ids=["empty", "size", "lines", "nesting", "braces", "criteria"],
)
def test_limits(text, cause):
    assert cause in errors(read(text)[1])[0].message


FRAGMENTS = [section for section, _ in FILE_LISTS] + [
    *("## Files", "## Files to Read", "## Acceptance", "```", "`", "- ", "  - ", "|", "../", "{"),
    *("- Test command: `make`", "- `grep -r x .` returns nothing", "> "),
]


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=8), max_size=12))
def test_any_text_is_read_the_same_with_windows_line_endings_and_claims_stay_inside(parts):
    text = "\n".join(["## Files", *parts]).replace("\r", "")
    spec, problems = read(text)
    assert (spec, problems) == read("\ufeff" + text.replace("\n", "\r\n"))
    assert not any(map(path_error, spec.files or ()))
