"""Programs that hang, huge files, endless waits, and a start from inside git."""

import signal
import sys

import pytest

from tests.support.project import PLAN, pr
from tests.support.waiting import is_gone, wait_for

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def one_pr(project):
    project.without_gates()
    project.plan(pr("a"))


def hanging_program(project):
    """It notes its process id, and the mark `hanging`."""
    file, desk = project.desk / "hang", project.desk
    file.write_text(f"#!/bin/sh\necho $$ >> {desk}/pids\ntouch {desk}/marks/hanging\nsleep 600\n")
    file.chmod(0o755)
    return file


def hang(project, what):
    """Returns the section of git's config that makes it hang."""
    git, program = project.repo.git, hanging_program(project)
    if what == "signer":
        signer = project.desk / "signer"  # it passes the trial before the first agent
        signs = "cat >/dev/null; echo '[GNUPG:] SIG_CREATED ' >&2; echo signed"
        signer.write_text(f'#!/bin/sh\nmkdir "$0.tried" || exec {program}\necho >&2; {signs}\n')
        signer.chmod(0o755)
        git("config", "gpg.program", signer)
        git("config", "commit.gpgSign", "true")
        return "commit"
    project.repo.commit({".gitattributes": "*.txt filter=slow\n", "old.txt": "old\n"})
    git("config", f"filter.slow.{what}", program)
    return "filter.slow"


def wait_until_none_hangs(project):
    wait_for(lambda: all(map(is_gone, (project.desk / "pids").read_text().split())))


@pytest.mark.parametrize(
    ("what", "how"),
    [
        ("signer", "cancel"),
        ("signer", signal.SIGTERM),
        pytest.param("signer", signal.SIGINT, marks=slow),
        *(
            pytest.param(what, how, marks=slow)
            for what in ("clean", "smudge")
            for how in ("cancel", signal.SIGTERM)
        ),
    ],
)
def test_a_run_can_be_stopped_while_git_waits(project, what, how):
    section = hang(project, what)
    run = project.start("run", PLAN)
    project.reached("hanging")

    project.cli("cancel", PLAN) if how == "cancel" else run.send_signal(how)

    project.finish(run, expect=130)
    wait_until_none_hangs(project)
    if (what, how) == ("signer", "cancel"):
        assert project.repo.read("a.txt", project.record("a")["draft"]["commit"]) == "a"
    project.repo.git("config", "--remove-section", section)
    project.run()
    assert project.repo.read("a.txt") == "a"


@slow
def test_a_signer_that_waits_is_given_up_on_and_no_agent_is_paid_again(project):
    project.settings(limits={"job_timeout": "5s"})
    section = hang(project, "signer")

    said = " ".join(project.run(expect=3).stdout.split())

    assert "git commit-tree" in said and "timed out after 5s" in said and "signing" in said
    wait_until_none_hangs(project)
    project.repo.git("config", "--remove-section", section)
    project.run()
    assert project.calls() == [("implement", "a")]


@slow
def test_sigterm_ends_the_git_of_a_command_that_is_no_run(project):
    project.repo.git("config", "core.fsmonitor", hanging_program(project))
    design = project.start("design", "Add a", "--yes")
    project.reached("hanging")

    design.send_signal(signal.SIGTERM)

    project.finish(design, expect=None)
    wait_until_none_hangs(project)


def test_hooks_that_leave_a_child_running_hold_nothing_up(project):
    hooks = ("post-merge", "reference-transaction")
    project.repo.write({f".git/hooks/{name}": "#!/bin/sh\nsleep 600 &\n" for name in hooks})

    project.run()

    assert project.merged() == ["a"]


@slow
def test_a_post_merge_hook_that_hangs_does_not_hide_the_merge(project):
    project.settings(limits={"job_timeout": "5s"})
    project.repo.write({".git/hooks/post-merge": "#!/bin/sh\nsleep 600\n"})

    project.run()

    assert project.merged() == ["a"]


@slow
def test_an_agent_that_edits_before_each_limit_still_reaches_max_wait(project):
    project.settings(limits={"max_wait": "4s"})
    limit = 'answer "{\\"retry_at\\": $(($(date +%s) + 2))}"; exit 75'
    project.agent("implement", f"echo $N > a.txt; {limit}")
    first = project.start("run", PLAN)
    since = wait_for(lambda: project.record("a").get("waiting_since"))
    first.kill()
    first.wait()

    assert "max_wait" in project.run(expect=3).stdout
    assert project.record("a")["waiting_since"] == since


@slow
def test_a_huge_file_is_refused_under_a_memory_cap_and_never_enters_history(project):
    project.agent("implement", "usual; yes 1,2,3 | head -c 100000000 > data.csv")
    project.agent("repair", "rm data.csv")
    capped = ["bash", "-c", 'ulimit -v 1000000; exec "$@"', "-", sys.executable, "-m", "autopilot"]

    project.finish(project.start_program(capped, "run", PLAN, "--no-merge"), expect=3)

    assert "50 MB for one file: data.csv (100 MB)" in project.prompt("repair", "a")
    assert project.repo.git("log", "--format=", "--name-only", "main..feature/a") == "a.txt"


def test_a_file_that_is_larger_than_the_memory_never_reaches_git(project):
    project.repo.commit({".gitattributes": "* text=auto\n"})
    sparse_file = "dd if=/dev/zero of=data.csv bs=1 count=0 seek=3000000000"
    project.agent("implement", f"usual; {sparse_file}")
    project.agent("repair", "rm data.csv")
    capped = ["bash", "-c", 'ulimit -v 1000000; exec "$@"', "-", sys.executable, "-m", "autopilot"]

    project.finish(project.start_program(capped, "run", PLAN))

    assert "data.csv (over 200 MB, so it was moved" in project.prompt("repair", "a")
    assert "data.csv" not in project.repo.git("log", "--name-only", "main")


def test_a_binary_file_that_is_renamed_after_an_approval_is_asked_about_again(project):
    project.plan(
        pr("a", files=None, verification=[{"id": "ok", "type": "human", "prompt": "Right?"}])
    )
    project.agent("implement", r"printf '\0a' > a.png; printf '\0b' > b.png")
    project.agent("repair", "mv b.png c.png")
    project.run("--no-merge", expect=3)
    project.cli("approve", project.inbox()[0]["id"])
    project.run("--no-merge", expect=3)
    project.cli("retry", PLAN, "a", "--note", "Rename the second")

    project.run(expect=3)

    assert project.merged() == [] and "c.png" in project.inbox()[0]["evidence"]


def test_started_from_a_git_hook_it_runs_as_from_a_shell(project, monkeypatch):
    repo, theirs = project.repo, ("--author=Other <o@example.com>", "--date=2001-01-01T00:00:00")
    settings = {"COUNT": "1", "KEY_0": "user.name", "VALUE_0": "Exported"}
    for name, value in settings.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    repo.write({".git/hooks/post-commit": f"#!/bin/sh\nautopilot run {PLAN}\n", "mine": "mine"})
    repo.git("add", "mine")

    repo.git("--git-dir=.git", "--work-tree=.", "commit", "--message=Mine", *theirs)

    assert project.merged() == ["a"]
    author, year = repo.git("log", "-1", "--format=%an %ad", "--date=format:%Y").split()
    assert author == "Exported" and year != "2001"
    assert repo.git("status", "--short", "--untracked-files=no") == ""


def test_a_password_that_the_base_already_holds_is_no_secret(project):
    example = "POSTGRES_PASSWORD=postgres\n"
    project.repo.commit({".env.example": example, ".gitignore": ".env\n"})
    project.repo.write({".env": f"{example}API_TOKEN=hunter2222\n"})
    project.settings(copy=[".env"], verify="cat a.txt .env")
    project.agent("implement", "echo postgresql > a.txt")

    project.run()

    logs = project.cli("logs", PLAN, "a").stdout
    assert "postgresql" in logs and "hunter2222" not in logs
