"""A team's git hooks, sign-off and signing hold for every commit, and cost no agent."""

import json
import shutil
import subprocess

import pytest

from tests.support.hosted import hosted
from tests.support.programs import need
from tests.support.project import PLAN, pr

slow = pytest.mark.slow

SIGN_OFF = 'echo "Signed-off-by: $GIT_AUTHOR_NAME <$GIT_AUTHOR_EMAIL>" >> "$1"'
# Of the same shape as commitlint's conventional rules.
CONVENTIONAL = """
head -1 "$1" | grep -Eq '^(feat|fix|chore): [a-z]' || { echo type may not be empty; exit 1; }
! grep -Eq '.{101}' "$1" || { echo a line is too long; exit 1; }
"""
NO_TODO = "! grep -l TODO *.txt 2>/dev/null || { echo no TODOs please; exit 1; }"


@pytest.fixture(autouse=True)
def _without_gates(project):
    project.without_gates()


def hook(project, name, script):
    project.repo.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})


def messages(repo, since):
    log = repo.git("log", "-z", "--format=%B", f"{since}..main")
    return [message for message in log.split("\0") if message]


def roles(project):
    return [role for role, _ in project.calls()]


def says(summary):
    return f"usual; answer '{json.dumps({'summary': summary})}'"


@pytest.mark.parametrize(
    "install",
    [
        "git config core.hooksPath hooks",
        'd=$(git rev-parse --git-path hooks); mkdir -p "$d"; cp hooks/commit-msg "$d"',
    ],
    ids=["as husky does", "as pre-commit does"],
)
def test_hooks_that_setup_installs_run_and_leave_the_users_repository_alone(project, install):
    project.repo.commit({"hooks/commit-msg": f"#!/bin/sh\n{SIGN_OFF}\n"})
    project.settings(setup=install)
    project.plan(pr("a"))
    removes_them = 'rm -rf "$(git rev-parse --git-common-dir)"/hooks; git config core.hooksPath x'
    project.agent("implement", f"usual; {removes_them}")
    start, config = project.repo.tip(), (project.path / ".git/config").read_text()

    assert "a trial commit passes commit-msg" in project.cli("doctor").stdout
    project.run()

    assert [message.count("Signed-off-by") for message in messages(project.repo, start)] == [1]
    assert (project.path / ".git/config").read_text() == config
    assert not (project.path / ".git/hooks/commit-msg").exists()


def test_hooks_run_on_the_prs_branch(project):
    hook(project, "prepare-commit-msg", 'echo "Branch: $(git branch --show-current)" >> "$1"')
    project.plan(pr("a"))

    project.run()

    assert "\nBranch: feature/a" in project.repo.git("log", "-1", "--format=%B", "main")


@pytest.mark.parametrize("version", [8, pytest.param(9, marks=slow)])
def test_hooks_of_huskys_shape_find_their_ignored_helpers(project, version):
    script = f"git diff --cached --name-only >> {project.desk}/seen\n"
    ignored = {".husky/_/.gitignore": "*\n"}
    if version == 8:
        script = f'#!/bin/sh\n. "$(dirname "$0")/_/husky.sh"\n{script}'
        ignored[".husky/_/husky.sh"] = "set -e\n"
    else:
        ignored[".husky/_/h"] = 'sh -e "$(dirname "$0")/../$(basename "$0")" "$@"\n'
        for name in ("pre-commit", "commit-msg"):
            ignored[f".husky/_/{name}"] = '#!/bin/sh\n. "$(dirname "$0")/h"\n'
    project.repo.commit({".husky/pre-commit": script, ".husky/commit-msg": script})
    project.repo.write(ignored)
    project.repo.git("config", "core.hooksPath", ".husky" if version == 8 else ".husky/_")
    project.plan(pr("a"))

    project.run()

    assert roles(project) == ["implement"]
    assert (project.desk / "seen").read_text().split() == ["a.txt"] * 3  # the squash is the third
    assert not any("_" in name for name in project.repo.files())


def test_a_refused_title_is_caught_before_any_agent_is_paid(project):
    hook(project, "commit-msg", CONVENTIONAL)
    project.plan(pr("a"))

    said = project.cli("validate", PLAN, expect=2).stderr
    assert "plan.yaml:5: error: a: the commit-msg hook" in said and "type may not be empty" in said
    assert "type may not be empty" in project.run(expect=3).stdout
    assert project.calls() == []

    project.plan(pr("a", title="feat: add a"))
    project.cli("resume")
    assert project.repo.subjects()[0] == "feat: add a"


@slow
def test_doctor_tries_a_commit_and_the_titles_of_unfinished_plans(project):
    hook(project, "commit-msg", CONVENTIONAL)
    assert "✓ a trial commit passes commit-msg" in project.cli("doctor").stdout

    project.plan(pr("a"))
    assert "type may not be empty" in project.cli("doctor", expect=2).stdout

    project.plan(pr("a", title="feat: add a"))
    hook(project, "pre-commit", "no-such-linter")
    assert "no-such-linter" in project.cli("doctor", expect=2).stdout
    assert project.repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert project.repo.worktrees() == []


@slow
def test_a_demand_for_a_sign_off_is_met_by_the_setting(project):
    hook(project, "commit-msg", 'grep -q ^Signed-off-by: "$1" || { echo sign it off; exit 1; }')
    project.plan(pr("a"))
    for command, status in ((["doctor"], 2), (["validate", PLAN], 2), (["run", PLAN], 3)):
        done = project.cli(*command, expect=status)
        assert "sign it off" in done.stdout + done.stderr
    assert project.calls() == []

    project.settings(commit={"signoff": True, "trailers": [{"Reviewed-by": "@web"}]})
    project.run()

    trailers = project.repo.git("log", "-1", "--format=%(trailers)").splitlines()
    author = project.repo.git("log", "-1", "--format=%an <%ae>")
    assert trailers[2:] == ["Reviewed-by: @web", f"Signed-off-by: {author}"]


@slow
def test_a_key_that_cannot_sign_goes_to_a_person_and_the_edits_wait_for_it(project, tmp_path):
    keygen, key = need(shutil.which("ssh-keygen"), "ssh-keygen"), tmp_path / "key"
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": 1}.items():
        project.repo.git("config", name, value)
    project.plan(pr("a"))
    for command, status in ((["doctor"], 2), (["validate", PLAN], 2), (["run", PLAN], 3)):
        done = project.cli(*command, expect=status)
        assert "git cannot commit" in done.stdout + done.stderr
    assert project.calls() == []

    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.agent("implement", f"usual; mv {key} {key}.away")
    assert "git cannot commit" in project.run(expect=3).stdout

    key.with_suffix(".away").rename(key)
    project.cli("resume")
    assert roles(project) == ["implement"]
    assert "SSH SIGNATURE" in project.repo.git("cat-file", "commit", "main")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("git diff --cached --quiet || no-such-linter", "no-such-linter"),
        pytest.param("echo the licence has run out; exit 1", "has run out", marks=slow),
    ],
)
def test_a_pre_commit_that_no_edit_can_satisfy_parks_the_finished_edits(project, script, words):
    hook(project, "pre-commit", script)
    project.plan(pr("a"))

    assert words in project.run(expect=3).stdout

    hook(project, "pre-commit", "true")
    project.cli("resume")
    assert roles(project) == ["implement"] and project.repo.read("a.txt") == "a"


@slow
@pytest.mark.parametrize("note", [[], ["--note", "Say more"]])
def test_retry_commits_the_same_edits_and_only_a_note_takes_an_agent(project, note):
    hook(project, "commit-msg", "git diff --cached --quiet || { echo name the ticket; exit 1; }")
    project.plan(pr("a"))
    assert "name the ticket" in project.run(expect=3).stdout

    hook(project, "commit-msg", "true")
    project.cli("retry", PLAN, "a", *note)
    project.run()

    assert roles(project) == ["implement", *(["repair"] if note else [])]
    assert project.repo.read("a.txt") == "a"


@slow
def test_a_hook_that_fails_only_for_want_of_files_still_gets_a_repair(project):
    script = f"git diff --cached --quiet && {{ echo usage: lint FILE; exit 1; }}\n{NO_TODO}"
    hook(project, "pre-commit", script)
    project.plan(pr("a"))
    project.agent("implement", "echo TODO > a.txt")
    project.agent("repair", "echo finished > a.txt")

    project.run()

    assert project.repo.read("a.txt") == "finished"


@pytest.mark.parametrize(
    "method", ["squash", pytest.param("merge", marks=slow), pytest.param("rebase", marks=slow)]
)
def test_every_commit_that_lands_has_passed_the_message_hooks_once(project, method):
    start = project.repo.tip()
    hook(project, "prepare-commit-msg", SIGN_OFF)
    hook(project, "commit-msg", CONVENTIONAL)
    project.settings(merge={"method": method}, commit={"signoff": method == "rebase"})
    project.plan(pr("a", title="feat: add a"), pr("b", title="feat: add b"))
    project.agent("implement", says(f"See src/{'deep/' * 30}file.py"))

    project.run()

    landed = messages(project.repo, start)
    assert len(landed) == (4 if method == "merge" else 2)
    assert [message.count("\nSigned-off-by: ") for message in landed] == [1] * len(landed)
    assert "src/deep" in landed[0] and max(map(len, "".join(landed).splitlines())) <= 100


@slow
def test_the_commit_that_brings_in_a_newer_base_is_signed_off_too(project):
    hook(project, "prepare-commit-msg", SIGN_OFF)
    project.settings(merge={"method": "merge"})
    project.plan(pr("a"))
    project.agent("implement", "reach working; await go; usual")
    project.agent("repair", "touch mended")
    project.settings(verify="test ! -e b.txt || test ! -e a.txt || test -e mended")

    run = project.start("run", PLAN)
    project.reached("working")
    moved = project.repo.commit({"b.txt": "b"})
    project.release("go")
    project.finish(run)

    assert ["Signed-off-by" in message for message in messages(project.repo, moved)] == [True] * 4


@slow
def test_a_body_that_the_hook_refuses_is_left_out(project):
    hook(project, "commit-msg", '! grep -q WIP "$1"')
    project.plan(pr("a"))
    project.agent("implement", says("No longer WIP"))

    project.run()

    assert project.merged() == ["a"] and "WIP" not in project.repo.git("log", "-1")


@slow
@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_pre_push_sees_the_prs_files_and_the_forge_gets_the_hooks_message(kind, tmp_path):
    with hosted(kind, tmp_path / "hosted") as project:
        project.settings(ci={"expected": False}, setup="touch ready")
        hook(project, "pre-push", f"test -e ready && echo $1 $(cat) >> {tmp_path}/in\n{NO_TODO}")
        hook(project, "prepare-commit-msg", f"sed -i.old '1s/^/WEB-1 /' \"$1\"; {SIGN_OFF}")
        project.repo.write({"mine.txt": "TODO\n"})
        project.plan(pr("a"))
        project.agent("implement", "echo TODO > a.txt")
        project.agent("repair", "echo finished > a.txt")

        project.run()

        assert "no TODOs please" in project.prompt("repair", "a")
        ref, head = "refs/heads/feature/a", project.record("a")["head"]
        last = (tmp_path / "in").read_text().splitlines()[-1]
        assert last == f"origin {ref} {head} {ref} {'0' * 40}"
        message = project.host.mirror().git("log", "-1", "--format=%B", "main")
        assert message.startswith("WEB-1 Add a\n") and "\nSigned-off-by: " in message


@slow
def test_a_pre_push_that_demands_a_sign_off_goes_to_a_person(tmp_path):
    with hosted("github", tmp_path / "hosted") as hub:
        script = "read _ at _; git log -1 $at | grep -q Signed-off-by || { echo $at: DCO; exit 1; }"
        hook(hub, "pre-push", script)
        hub.settings(ci={"expected": False})
        hub.plan(pr("a"))
        assert "DCO" in hub.cli("doctor", expect=2).stdout
        assert "DCO" in hub.run(expect=3).stdout

        hub.settings(commit={"signoff": True})
        hub.run()

        assert roles(hub) == ["implement"] and hub.landed() == ["a"]
