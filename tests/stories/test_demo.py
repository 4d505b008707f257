"""`autopilot demo`, on a machine that has git, bash and no git identity."""

import json
import re
import shutil
import subprocess
import sys

import yaml

from tests.support.project import Project
from tests.support.repo import Repo


def test_the_demo_takes_a_todo_to_a_working_feature(project, home, tmp_path):
    tools = Repo(tmp_path / "tools")
    tools.write(dict.fromkeys(("claude", "codex", "gh"), '#!/bin/sh\n: > "$0.called"\n'))
    for name in ("git", "bash"):
        (tools.path / name).symlink_to(shutil.which(name))
    (home / ".gitconfig").write_text("[commit]\n\tgpgSign = true\n")
    project.env["PATH"] = str(tools.path)
    demo = Repo(tmp_path / "a demo")

    out = project.cli("demo", demo.path, cwd=tmp_path).stdout

    assert "scripted" in out.splitlines()[0] and "autopilot init" in out
    assert sorted(project.merged(demo)) == ["pr1", "pr2", "pr3", "pr4"]
    [file] = demo.path.glob("docs/loops/*/state.json")
    state = json.loads(file.read_text())
    prs, [amendment] = state["prs"], state["amendments"]
    assert prs["pr1"]["repairs_total"] == 1
    assert prs["pr2"]["review_summary"] == {"rounds": 2, "fixed": 1, "pushed_back": 0}
    assert "said:\n    pr3: `-` does not read standard input" in out
    assert (amendment["by"], amendment["added"]) == ("planner", ["pr4"])
    # Both the check and the judge ran the program, and saw it fail.
    assert re.match("r3 .* its check failed .* crashed with FileNotFoundError", amendment["cause"])
    assert "done, 4 of 4 merged, 3 of 3 requirements met" in out
    assert (demo.path / "todos/done/top-words.md").exists()
    argv = [sys.executable, "-m", "tally", "-", "--top", "2"]
    chart = subprocess.check_output(argv, cwd=demo.path, input="b a c c", text=True)
    assert chart == f"4 words\nc {'#' * 20} 2\na {'#' * 10} 1\n"
    assert list(tools.path.glob("*.called")) == []


def test_without_git_it_says_so(repo, tmp_path):
    project = Project(repo, tmp_path / "desk", {"PATH": str(tmp_path)})

    assert "git is not on PATH" in project.cli("demo", expect=2).stderr


def test_a_folder_that_holds_anything_is_refused(project):
    before = project.repo.git("status", "--short")

    assert "is not empty" in project.cli("demo", ".", expect=2).stderr
    assert project.repo.git("status", "--short") == before


def test_the_tutorials_agent_replaces_the_example_that_init_leaves(project, tmp_path):
    shop = tmp_path / "shop"
    assert "Give one" in project.cli("demo", "--tutorial", "--live", shop, expect=2).stderr
    project.cli("demo", "--tutorial", shop)
    use = [sys.executable, shop / "scripted/use.py"]
    assert "autopilot init" in subprocess.run(use, capture_output=True, text=True).stderr
    project.cli("init", cwd=shop)

    for _ in range(2):
        subprocess.run(use, check=True)

    text = (shop / "autopilot.yaml").read_text()
    assert text.count("agents:") == 1 and "claude" not in text
    assert list(yaml.safe_load(text)["agents"]) == ["scripted"]
