"""A check sees the commit, and what `setup` and `copy` provide. No edit is lost in silence."""

import pytest

from tests.support.project import PLAN, pr
from tests.support.venvs import Venv


@pytest.fixture(autouse=True)
def _no_gates(project):
    project.without_gates()


def report(project):
    return project.cli("report", PLAN, expect=None).stdout


def test_a_syntax_error_is_caught_although_the_checkout_is_installed_editable(project):
    project.repo.commit({".gitignore": ".venv/\n", "src/app/__init__.py": "VALUE = 1\n"})
    project.env |= Venv(project.path / ".venv").install_editable(project.path / "src").activated
    project.settings(verify="runtests")
    project.plan(pr("a", files=["src/app/__init__.py"]))
    project.agent("implement", "echo 'VALUE = (' > src/app/__init__.py")
    project.agent("repair", "echo 'VALUE = 22' > src/app/__init__.py")
    project.run()
    assert "SyntaxError" in project.prompt("repair", "a")
    assert project.repo.read("src/app/__init__.py") == "VALUE = 22"


def test_an_ignored_leftover_helps_no_check_and_is_named_to_the_repairer(project):
    project.repo.commit({".gitignore": "target/\n", "app/main.py": ""})
    project.plan(pr("a", criteria=["Test command: `test -f app/*/arm.py`"]))
    write = "mkdir app/target; touch app/target/arm.py"
    project.agent("implement", f"usual; {write}")
    project.agent("repair", f"{write}; git add --force app/target/arm.py")
    project.run()
    assert "app/target/arm.py" in project.prompt("repair", "a")
    assert "app/target/arm.py" in project.repo.files()
    assert "not committed" not in report(project)


def test_an_ignored_file_is_committed_if_the_spec_lists_it_and_else_reported(project):
    project.repo.commit({".gitignore": "lib/\n"})
    project.plan(pr("a", files=["web/lib/util.js"]))
    project.agent("implement", "mkdir -p web/lib; touch web/lib/{util,other}.js")
    project.run()
    assert project.repo.files() == [".gitignore", "README.md", "web/lib/util.js"]
    assert "not committed (see its log): web/lib/other.js" in report(project)


def test_a_link_to_this_machine_is_sent_to_repair_and_other_links_land(project):
    (project.path / "old").symlink_to("/etc/hosts")
    project.repo.git("add", "old")
    project.repo.commit({".gitignore": "node_modules/\n"})
    project.plan(pr("a", files=None))
    links = f"ln -s {project.path}/node_modules .; ln -s ../../up d/up; ln -s ../README.md d/fine"
    project.agent("implement", f"mkdir d; {links}; mv old moved; echo /etc/hosts > path.txt")
    project.agent("repair", "rm node_modules d/up")
    project.run()
    named = f"repository: d/up -> ../../up, node_modules -> {project.path}/node_modules. "
    assert named in project.prompt("repair", "a")
    assert project.repo.files() == [".gitignore", "README.md", "d/fine", "moved", "path.txt"]


def test_an_edit_of_the_checkout_during_the_work_is_reported_and_left_alone(project):
    project.repo.commit({"earlier": "", "gone/file": ""})
    project.repo.write({"earlier": "the user's edit"})
    project.plan(pr("a"))
    project.agent(
        "implement", f"usual; cd {project.path}; echo x | tee README.md new nohup.out; rm gone/file"
    )
    project.run()
    assert "its agent worked: README.md, gone/file, new. If that was not you" in report(project)
    assert (project.path / "README.md").read_text() == "x\n"


def test_a_verify_that_watches_unless_ci_is_set_passes(project):
    project.env["CI"] = ""
    project.settings(verify='[ "$CI" = true ] || sleep 600', limits={"job_timeout": 20})
    project.plan(pr("a"))
    project.run()
    assert project.merged() == ["a"] and "flag" not in report(project)
