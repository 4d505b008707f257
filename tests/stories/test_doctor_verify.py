"""`doctor` proves that `verify` can fail, and says what a worktree lacks."""

import pytest

from autopilot.core.breakage import main_sources

CODE = {"src/app.py": "VALUE = 1\n", "tests/test_app.py": "import app\n"}
LINT = "python -m py_compile src/*.py"


@pytest.mark.parametrize(
    ("verify", "status", "said"),
    [
        ("PYTHONPATH=src python tests/test_app.py", 0, "✓ verify fails, as it should, with 1 Py"),
        ("PYTHONPATH=src python tests/test_app.py || true", 2, "✗ verify still passes with 1 Py"),
        (f"{LINT} && PYTHONPATH=~/installed python tests/test_app.py", 2, "an installed copy"),
        (LINT, 0, "! verify catches a syntax error in the Python files, but does not run them"),
        (
            "! grep -n raise src/*.py",
            0,
            "! verify fails, as it should, with 1 Python file broken",
        ),
    ],
    ids=["honest", "hides failure", "lints the worktree but tests a copy", "only lints", "objects"],
)
def test_doctor_breaks_the_code_and_expects_red(project, home, verify, status, said):
    tip = project.repo.commit(CODE)
    (home / "installed").mkdir()
    (home / "installed/app.py").write_text("")
    project.settings(verify=verify)
    assert said in project.cli("doctor", expect=status).stdout
    assert project.repo.git("for-each-ref", "--format=%(objectname)") == tip
    assert project.repo.git("status", "--short") == "?? autopilot.yaml"


def test_doctor_says_what_a_worktree_lacks_and_what_it_could_not_prove(project):
    project.repo.commit({".gitignore": "build/\ngen/\n.env\n__pycache__/\n.idea/\n*.swp\n"})
    litter = ["old/__pycache__/a.pyc", ".idea/x", ".README.md.swp"]
    project.repo.write(dict.fromkeys(["build/ext.so", "gen/a", ".env", *litter], ""))
    project.settings(verify="test -s README.md", setup="mkdir gen", copy=[".env"])
    found = project.cli("doctor").stdout
    assert "! your checkout has ignored files that a worktree lacks: build/. If" in found
    assert "! found no source files to break" in found


def test_only_the_source_of_the_main_languages_is_broken():
    source = ["api/main.go", "api/store.go", "web/app.ts"]
    others = "api/main_test.go web/app.test.ts web/vite.config.ts setup.py docs/conf.py check.py"
    others += " tests/helper.py release.sh .ci/run.py README.md"
    found = main_sources([*source, *others.split()], "python ./check.py")
    assert {language.name: paths for language, paths in found.items()} == {
        "Go": source[:2],
        "TypeScript": source[2:],
    }
