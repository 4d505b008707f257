"""`Test command:` bullets: what is run, what it must do, and what is left to the judge."""

import subprocess

import pytest

from autopilot.core.criteria import FAILS, PRINTS_NOTHING, Expect
from tests.plans.test_acceptance import criterion, read


def exits(*codes):
    return Expect(exit_codes=codes)


@pytest.mark.parametrize(
    ("words", "expect", "judged"),
    [
        ("must not fail", exits(0), False),
        ("— 65 pass", exits(0), True),
        ("— 65 pass, 0 fail", exits(0), True),
        ("(pass: 65, fail: 0)", exits(0), True),
        ("fails today, passes afterwards", exits(0), True),
        ("fails before the change", exits(0), True),
        ("fails now and passes once it is done", exits(0), True),
        ("no longer fails", exits(0), True),
        ("(fails if a header is missing)", exits(0), True),
        ("(exits 1 if any is stale)", exits(0), True),
        ("— checks that bad input warns and exits 2", exits(0), True),
        ("— bad input exits 2", exits(0), True),
        ("(fail fast)", exits(0), True),
        ("— 65 pass, fail count 0", exits(0), True),
        ("should fail first, then go green", exits(0), True),
        ("— invalid input is rejected and fails with a clear message", exits(0), True),
        ("— 3 new cases: success, bad flag (exit 2), help", exits(0), True),
        ("returns status 200", exits(0), True),
        ("must be rejected with exit 2", exits(2), False),
        ("returns status 404", exits(0), True),
        ("prints `a b` and `c d`", exits(0), True),
        ("prints nothing", exits(0), True),
        ("or `make test`", exits(0), True),
        ("exits 2", exits(2), False),
        ("→ exit code `1`.", exits(1), False),
        ("should fail with exit status 3", exits(3), False),
        ("→ `exit 2`", exits(2), False),
        ("exits 0 or 1", exits(0, 1), False),
        ("prints its usage and exits 2", exits(2), True),
        ("exits 2 when the file is missing", exits(0, 2), True),
        ("fails", FAILS, False),
        ("(must exit non-zero)", FAILS, False),
        ("is expected to fail", FAILS, False),
        ("fails with `no such file`", FAILS, True),
        ("(expect 2 failures)", FAILS, True),
    ],
)
def test_the_words_say_what_is_expected_and_never_keep_it_from_running(words, expect, judged):
    found = criterion(f"Test command: `tool x` {words}")
    assert (found.id, found.type, found.command) == ("c1", "programmatic", "tool x")
    assert (found.expect, found.judged) == (expect, judged)


@pytest.mark.parametrize(
    ("rest", "command", "expect", "judged"),
    [
        ("`grep -r a src` returns nothing", "grep -r a src", PRINTS_NOTHING, False),
        ("`rg a src` finds no hits in new code", "rg a src", exits(0, 1), True),
        ("`git diff | grep a` is empty", "git diff | grep a", exits(0, 1), True),
        ("`grep -c a b.py` returns 0", "grep -c a b.py", exits(0, 1), True),
        ("`grep -c a b.py` returns 3", "grep -c a b.py", exits(0), True),
        ("`pytest | head -5`", "pytest | head -5", exits(0), False),
        ("pytest -k 'a and b' — 65 pass", "pytest -k 'a and b'", exits(0), True),
        ("tool --bad exits 2.", "tool --bad", exits(2), False),
        ("`./gen | grep -c ok` — 65 pass, 0 fail", "./gen | grep -c ok", exits(0), True),
        ("`git diff --exit-code main...HEAD`", "git diff --exit-code main...HEAD", exits(0), False),
        ("`bazel test //...`", "bazel test //...", exits(0), False),
        ("bin/rails test — 65 pass", "bin/rails test", exits(0), True),
        ("ruff check .", "ruff check .", exits(0), False),
        ("run `make`", "make", exits(0), False),
        ("with `DEBUG` unset, `make test`", "make test", exits(0), True),
        ("\n  ```\n  $ tool -V\n  1.0\n  ```", "tool -V", exits(0), True),
        ("`tool -V` prints:\n  ```\n  tool version 1\n  ```", "tool -V", exits(0), True),
        ("`make` and `./tool <file>`", "make", exits(0), True),
    ],
)
def test_the_command_is_found_however_it_is_written(rest, command, expect, judged):
    found = criterion(f"Test command: {rest}")
    assert (found.command, found.expect, found.judged) == (command, expect, judged)


def fence(*lines):
    return "".join(f"\n  {line}" for line in ("```sh", *lines, "```"))


@pytest.mark.parametrize(
    ("rest", "passes"),
    [
        ("`false` — 65 pass", False),
        ("false — 65 pass", False),
        ("`true` fails", False),
        ("`no-such-program` fails", False),
        ("`true` and `false`", False),
        ("`true` / `false`", False),
        ("`true` as well as `false`", False),
        ("`false`, `true`", False),
        ("`echo hi` prints `hi`, and `ls missing` passes", False),
        ("`touch made`, then `ls made`", True),
        ("`mkdir d && cd d` and `ls a.txt # it's here`", True),
        ("`true`; `(exit 2)` exits 2; `false` fails", True),
        ("`true` and `(exit 3)` exits 2", False),
        ("`true` and `grep absent a.txt` returns nothing", True),
        ("`true` and `grep present a.txt` returns nothing", False),
        ("\n  - `true`\n  - `ls missing`", False),
        ("`seq 1000000 | head -1`", True),
        ("`yes | head -1`", True),
        ("`(seq 1000000; false) | head -1`", False),
        (fence("# both", "false && true", "true"), False),
        (fence("mkdir d  # first", "cd d", "test ! -f a.txt"), True),
        (fence("for n in 1 2; do", "  test $n = 2", "done"), False),
        (fence("cat > b <<E", "it's <here>", "E", "grep -q here b"), True),
    ],
)
def test_verdicts_in_a_real_shell(tmp_path, rest, passes):
    (tmp_path / "a.txt").write_text("present\n")
    found = criterion(f"Test command: {rest}")
    ran = subprocess.run(found.argv, cwd=tmp_path, capture_output=True, text=True)
    assert "syntax error" not in ran.stderr and not found.not_run
    assert (found.expect.unmet(ran.returncode, ran.stdout, ran.stderr) is None) is passes


def test_a_nested_test_command_is_run_and_its_parent_is_judged():
    found = criterion("Rows are sorted\n  - Test command: `make`")
    assert (found.command, found.judged) == ("make", True)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("`tool <file>`", "`<file>` is a placeholder; write the real value"),
        ("`make` and `./tool <file>`", "`<file>` is a placeholder"),
        ("`grep TODO` returns nothing", "add a path"),
        ("`echo 'a`", "close its quotes"),
        pytest.param('make "' + '\\"' * 100_000, "move it to a script", id="huge"),
        pytest.param("`make`, " * 51, "split the bullet", id="many"),
        ("make sure that it loads", "put one in backticks"),
    ],
)
def test_what_cannot_run_gets_a_warning_with_its_line_and_the_fix(rest, said):
    _, [problem] = read(f"- sorts rows\n- Test command: {rest}")
    assert (problem.file, problem.line, problem.level) == ("pr1.md", 5, "warning")
    assert said in problem.message
