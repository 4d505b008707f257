"""Which paths a spec claims, what `validate` says of the rest, and which claims overlap."""

import pytest

from autopilot.config.settings import read_settings
from autopilot.core.problems import BadInput
from autopilot.plans.reader import read_plan, validation_json
from autopilot.plans.specs.reader import read_spec


def read(section):
    parsed = read_spec(f"## Files to Create/Modify\n- `a.py`\n{section}\n", "pr.md")
    return parsed.spec.files[1:], [(p.line, p.level, p.message) for p in parsed.problems]


@pytest.mark.parametrize(
    "entry",
    [
        "- `config.py` (do not change, except to add the flag)",
        "- `config.py` (do not change except to add the flag)",
        "- `config.py` — do not modify; only add the flag",
        "- `config.py`: don't touch, other than the import",
        "- config.py (unchanged, apart from one import)",
        "- `config.py` (read-only, but register the new command)",
        "- `config.py` — no changes, just bump the version",
        "- `config.py` (no changes needed, unless the tests fail)",
        "- `config.py` (**do not edit**, aside from `DEFAULTS`)",
        "- `config.py` (leave untouched, save for the docstring)",
        "- `config.py` — do not delete. Rename its class",
        "- `config.py` (do not modify) — append one line at the end",
        "- `config.py` (unchanged; gains a flag)",
        "- `config.py` (do not create, it exists; extend it)",
        "- `config.py`（不要修改，只新增旗標）",
        "- Do not change `config.py`, except to add the flag",
        "- Don't touch `config.py` beyond the import",
        "\n| File | Change |\n|-|-|\n| `config.py` | unchanged, except for the flag |",
        "\n| File | Status | Note |\n|-|-|-|\n| `config.py` | unchanged | except the flag |",
    ],
)
def test_a_prohibition_with_an_exception_claims_the_file(entry):
    assert read(entry) == (("config.py",), [])


@pytest.mark.parametrize(
    ("entry", "line"),
    [
        ("- `config.py` (do not change)", 3),
        ("- `config.py` (read-only, only for reference)", 3),
        ("- `config.py` — do not modify; edit `a.py` instead", 3),
        ("- `config.py` (do not touch; outside this PR)", 3),
        ("- Do NOT touch `config.py`", 3),
        ("- `a.py` (new), `config.py` (unchanged)", 3),
        ("- `a.py` — add the flag, and update `config.py`", 3),
        ("- `a.py` and its test `config.py`", 3),
        ("  - `config.py` gets the flag", 3),
        ("- Behaviour unchanged\n  - `config.py`", 4),
        ("\nThe public API stays unchanged:\n- `config.py`", 5),
        ("### Refactoring, with results unchanged\n- `config.py`", 4),
        ("\n| File | Change |\n|-|-|\n| `config.py` | unchanged |", 6),
        ("```\nsrc/\n└── config.py\n```", 5),
    ],
)
def test_a_path_that_is_dropped_on_a_guess_gets_a_warning(entry, line):
    files, [(at, level, message)] = read(entry)
    assert (files, at, level) == ((), line, "warning")
    assert message.startswith("`config.py`") and "not claimed" in message


@pytest.mark.parametrize(
    "entry",
    [
        "### Do not touch\n- `config.py`",
        "\nDo not modify these files:\n- `config.py`",
        "\nDo not modify `config.py`.",
        "- `a.py` — follows `config.py`",
    ],
)
def test_a_plain_prohibition_or_mention_needs_no_warning(entry):
    assert read(entry) == ((), [])


def validated(folder, *files, in_plan=False):
    entries = ""
    for n, path in enumerate(files):
        listed = "" if in_plan else f"## Files\n- `{path}`\n"
        (folder / f"{n}.md").write_text(f"# T\n{listed}## Acceptance\n- Test command: `true`\n")
        more = f", files: ['{path}']" if in_plan else ""
        entries += f"- {{id: p{n}, branch: b{n}, title: T, spec: {n}.md{more}}}\n"
    (folder / "plan.yaml").write_text(f"prs:\n{entries}")
    found = validation_json(read_plan(folder, folder))
    overlap = len(found["waves"]) > 1
    assert ["overlap" in p["message"] for p in found["problems"]] == [True] * overlap
    return overlap, found["prs"]["p0"]["files"]


NUMBERS = "<number> <timestamp> <next> <n> <NNNN> <next_number> {n} {{number}} ${seq} {n:04d} NNNN"
NUMBERS += " XXXX 00XX 000N xxxx NN #### YYYYMMDDHHMMSS [timestamp] TIMESTAMP * <whatever>"


@pytest.mark.parametrize("number", [*NUMBERS.split(), "<next number>"])
def test_numbered_placeholders_in_one_folder_overlap(tmp_path, number):
    users = f"db/{number}_users.sql"
    assert validated(tmp_path, users, f"db/{number}_orders.sql") == (True, ["db/*_users.sql"])
    assert validated(tmp_path, users, "db/0002_orders.sql", in_plan=True)[0]


@pytest.mark.parametrize(
    ("one", "other", "overlap"),
    [
        ("db/V<n>__users.sql", "db/VN__orders.sql", True),
        ("db/V{n}__users.sql", "db/V7__orders.sql", True),
        ("db/<timestamp>_a/up.sql", "db/20260101_b/up.sql", True),
        ("adr/ADR-NNN-a.md", "adr/ADR-NNN-b.md", True),
        ("db/0002_users.sql", "db/0002_orders.sql", True),
        ("db/0002_users.sql", "db/0003_orders.sql", False),
        ("a/NNNN_users.py", "b/NNNN_orders.py", False),
        ("db/NNNN_users.py", "db/models.py", False),
        ("src/<name>_test.go", "src/<name>_bench.go", False),
        ("nn/x_axis.py", "nn/n_items.py", False),
        ("app/[id]/page.tsx", "app/[id]/layout.tsx", False),
    ],
)
def test_only_files_that_could_take_one_number_overlap(tmp_path, one, other, overlap):
    assert validated(tmp_path, one, other)[0] is overlap


@pytest.mark.parametrize(
    ("key", "claim", "overlap"),
    [
        ("./CHANGELOG.md", "CHANGELOG.md", False),
        ("**/*.lock", "api/uv.lock", False),
        ("docs/*", "docs/**", True),
        ("docs/index.md", "docs/", True),
    ],
)
def test_shared_files_make_no_overlap(tmp_path, key, claim, overlap):
    (tmp_path / "autopilot.yaml").write_text(f"shared: {{'{key}': union}}")
    assert validated(tmp_path, claim, claim) == (overlap, [claim])


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("a.md:", "has no rule; write `union`"),
        ("a.md: unoin", "unknown rule `unoin`; write `union`"),
        ("a.md: theirs", "unknown rule `theirs`"),
        ("a.md: [uv, lock]", "must be text, not a list"),
        ("a.md: make 'all", "bash cannot parse"),
        ("../a.md: union", "leaves the repository"),
    ],
)
def test_a_bad_shared_entry_is_named_with_its_line(tmp_path, entry, words):
    (tmp_path / "autopilot.yaml").write_text(f"shared:\n  b.lock: make\n  {entry}\n")
    with pytest.raises(BadInput) as raised:
        read_settings(tmp_path)
    [problem] = raised.value.problems
    assert (problem.file, problem.line) == ("autopilot.yaml", 3) and words in problem.message
