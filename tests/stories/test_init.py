"""`autopilot init`, through the real command line."""

import json
import subprocess

import pytest

from autopilot.config.yaml import read_yaml
from autopilot.core.criteria import pipeline
from autopilot.core.settings import Settings

CI = ".github/workflows/ci.yml"


def init(project):
    """What it printed, and the settings that it wrote."""
    (project.path / "autopilot.yaml").unlink(missing_ok=True)
    said = project.cli("init").stdout
    document = read_yaml(project.path / "autopilot.yaml")
    settings = document.validate(Settings)
    assert document.finish() == []
    return said, settings


def test_init_copies_what_ci_runs_and_doctor_fails_when_its_first_check_does(project):
    text = """\
on: pull_request
jobs:
  test:
    services: {redis: {image: redis}}
    steps:
      - run: ./lint
      - run: ./run-tests
      - run: npm publish
"""
    programs = {"lint": "#!/bin/sh\n", "run-tests": "#!/bin/sh\n"}
    project.repo.commit({CI: text, ".github/workflows/bad.yml": "on: push\njobs: [", **programs})

    said, settings = init(project)

    assert f"./lint  # {CI}:6" in said and f"./run-tests  # {CI}:7" in said
    assert f"npm publish  ({CI}:8)" in said and "publish" not in settings.verify
    assert "CI starts redis" in said and "bad.yml:2" in said
    assert "✓ verify passes" in project.cli("doctor", expect=2).stdout  # 2: there is no agent
    project.repo.commit({"lint": "#!/bin/sh\nexit 1\n"})
    assert "✗ verify fails" in project.cli("doctor", expect=2).stdout


def test_whatever_a_workflow_holds_stays_text(project):
    odd = 'a: b # "c" \\ é \U0001f600\t{d}'
    breaks = "\nverify: 'true'\u2028base: x\x85\x1b[31m\ufffe"
    steps = [{"run": f"./record '{odd}'"}, {"run": f"sudo '{breaks}'"}, {"run": "./record 'open"}]
    jobs = {"test": {"steps": steps, "services": {breaks: {}}}, breaks: {"runs-on": "macos"}}
    text = json.dumps({"on": "push", "jobs": jobs}).replace("\\ud83d\\ude00", "\U0001f600")
    record = '#!/bin/sh\nprintf %s "$1"\n'
    project.repo.commit({".github/workflows/a\nb: #.yml": text, "record": record})

    _, settings = init(project)

    ran = subprocess.run(pipeline(settings.verify), cwd=project.path, capture_output=True)
    assert (settings.base, ran.stdout.decode()) == ("main", odd)
    assert ran.returncode != 0  # the quote that is never closed fails here, as it does in CI


@pytest.mark.parametrize(
    ("remote", "folder", "kind", "url"),
    [
        ("git@codeberg.org:a/b.git", "docs", "gitea", "https://codeberg.org"),
        ("https://me:pw@gitea.test:3000/a/b", "docs", "gitea", "https://gitea.test:3000"),
        ("ssh://git@code.test:2222/a/b.git", ".forgejo", "gitea", "https://code.test"),
        ("https://code.test/a/b.git", "docs", None, None),
        ("https://gitlab.test/a/b.git", ".gitea", None, None),
        ("alias:a/b.git", ".gitea", None, None),
        ("https://github.com/a/b.git", ".gitea", "github", None),
    ],
)
def test_a_gitea_remote_is_recognised_and_any_other_host_stays_local(
    project, remote, folder, kind, url
):
    project.repo.commit({f"{folder}/issue_template.md": "See https://gitea.elsewhere.test/a/b"})
    project.repo.git("remote", "add", "origin", remote)
    project.repo.git("config", "protocol.allow", "never")
    project.repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")

    said, settings = init(project)

    assert (settings.forge.kind, settings.forge.url) == (kind, url)
    assert "me:pw" not in said


def test_shared_files_and_sign_off_are_suggested_where_the_repository_shows_them(project):
    said, _ = init(project)
    assert "shared" not in said and "signoff" not in said

    signed = "Change\n\nSigned-off-by: Test <test@example.com>"
    project.repo.commit({"CHANGELOG.md": ""}, signed)
    project.repo.commit({"api/uv.lock": ""}, signed)
    said, _ = init(project)

    assert "#   CHANGELOG.md: union\n#   api/uv.lock: cd api && uv lock\n" in said
    assert "# commit: {signoff: true}  # 2 of the last 3 commits" in said
