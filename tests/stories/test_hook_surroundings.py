"""A git hook finds what it would at a person's commit, and cannot reach the user's checkout."""

import pytest

from tests.support.project import PLAN, pr

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _one_pr(project):
    project.without_gates()
    project.plan(pr("a"))


def pre_commit(project, script):
    project.repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})


def roles(project):
    return [role for role, _ in project.calls()]


@pytest.mark.parametrize("kind", ["file", "link", "absolute hooksPath"])
def test_a_hook_that_finds_the_top_from_its_own_path_works_on_the_pr(project, kind):
    repo, lint = project.repo, "git add -u && ! grep -l TODO *.txt"
    top = '$(dirname "$(readlink -f "$0")")/..'
    repo.commit({"hooks/pre-commit": f'#!/bin/sh\ncd "{top}" && {lint}'})
    if kind == "link":
        (repo.path / ".git/hooks").mkdir(exist_ok=True)
        (repo.path / ".git/hooks/pre-commit").symlink_to("../../hooks/pre-commit")
    elif kind == "file":
        pre_commit(project, f'cd "$(dirname "$0")/../.." && {lint}')
    else:
        repo.git("config", "core.hooksPath", repo.path / "hooks")
    repo.write({"README.md": "an edit of the user's\n"})
    project.agent("implement", "echo TODO > a.txt")
    project.agent("repair", "echo done > a.txt")

    project.run()

    assert repo.read("a.txt") == "done" and repo.git("diff", "--cached", "--name-only") == ""
    assert repo.files() == ["README.md", "a.txt", "hooks/pre-commit"]


@pytest.mark.parametrize("place", [".git/hooks/dispatch", "untracked/hooks/dispatch"])
def test_so_do_linked_hooks_that_run_a_folder_of_links(project, place):
    repo, top = project.repo, '$(dirname "$(readlink -f "$0")")/../..'
    repo.commit({"lint": "#!/bin/sh\ngit add -u && ! grep -r --exclude-dir=.git 'TOD[O]' .\n"})
    each = 'for hook in "$0".d/*; do "$hook" || exit; done'
    repo.write({place: f'#!/bin/sh\ncd "{top}"; {each}\n'})
    repo.write({".git/hooks/notes": "TODO", "README.md": "an edit of the user's\n"})
    (repo.path / ".git/hooks/pre-commit").symlink_to(repo.path / place)
    (repo.path / ".git/hooks/pre-commit.d").mkdir()
    (repo.path / ".git/hooks/pre-commit.d/lint").symlink_to("../../../lint")
    project.agent("implement", "echo TODO > a.txt")
    project.agent("repair", "echo done > a.txt")

    project.run()

    assert repo.read("a.txt") == "done" and repo.git("diff", "--cached", "--name-only") == ""
    assert repo.files() == ["README.md", "a.txt", "lint"]


def test_a_pr_may_remove_a_node_modules_that_was_committed(project):
    project.repo.commit({"node_modules/x/a.js": ""})
    pre_commit(project, "true")
    project.agent("implement", "rm -r node_modules")

    project.run()

    assert project.repo.files() == ["README.md"]


def test_it_reads_the_users_config_by_scope(project):
    project.repo.git("config", "--global", "team.one", 'a "b"\\')
    project.repo.git("config", "--local", "team.x.y.two", "c")
    pre_commit(
        project,
        f"(git config --global team.one; git config --local team.x.y.two) >{project.desk}/s",
    )

    project.run()

    assert (project.desk / "s").read_text() == 'a "b"\\\nc\n'


def test_it_borrows_each_packages_dependencies_and_cannot_remove_them(project):
    project.repo.commit({".gitignore": "node_modules/\n", "web/package.json": "{}"})
    project.repo.write({"web/node_modules/.bin/lint": "#!/bin/sh\n", "node_modules/@x/a/a.js": ""})
    is_tidy = '[ -z "$(git ls-files --others --exclude-standard)" ]'
    pre_commit(project, f"web/node_modules/.bin/lint && {is_tidy} && rm -r node_modules/@x/*")

    project.run()

    assert (project.path / "node_modules/@x/a/a.js").exists() and roles(project) == ["implement"]


def test_an_agents_own_commit_finds_huskys_helpers(project):
    project.repo.commit({".husky/pre-commit": '#!/bin/sh\n. "$(dirname "$0")/_/husky.sh"\n'})
    project.repo.write({".husky/_/.gitignore": "*\n", ".husky/_/husky.sh": ""})
    project.repo.git("config", "core.hooksPath", ".husky")
    project.agent("implement", "usual; git add -A; git commit -m Mine")

    assert "not committed" not in project.run().stdout


def test_an_agent_that_cleans_away_the_hooks_program_parks_nothing(project):
    project.settings(setup="mkdir -p tools && echo '#!/bin/sh' > tools/lint && chmod +x tools/lint")
    pre_commit(project, "tools/lint")
    project.agent("implement", "git clean -fdx; usual")

    project.run()

    assert roles(project) == ["implement"]


def test_a_hook_that_fails_before_it_pops_its_stash_loses_nothing(project):
    pre_commit(project, "git stash -u; git stash show -p | grep -q fixed && git stash pop --index")
    project.agent("repair", "echo fixed >> README.md")

    project.run()

    assert project.repo.files() == ["README.md", "a.txt"] and roles(project) == [
        "implement",
        "repair",
    ]


@pytest.mark.parametrize(
    "script",
    [
        "grep -qs a CHANGELOG.md || { echo Add a line to CHANGELOG.md; exit 1; }",
        "[ ! -e a.txt ] || [ -e CHANGELOG.md ] || { echo 'FAIL: get user: not found'; exit 1; }",
    ],
)
def test_a_complaint_that_an_edit_can_meet_gets_a_repair(project, script):
    pre_commit(project, script)
    project.agent("repair", "echo a > CHANGELOG.md")

    project.run()

    assert roles(project) == ["implement", "repair"]


def test_a_settled_conflict_is_a_merge_to_the_hook(project):
    staged = "git diff --cached --name-only"
    pre_commit(project, f"git rev-parse -q --verify MERGE_HEAD || ! {staged} | grep ^vendor/")
    project.agent("implement", "reach working; await go; usual")
    project.agent("repair", "echo both > a.txt")
    run = project.start("run", PLAN)
    project.reached("working")
    project.repo.write({"a.txt": "theirs\n", "vendor/x": ""})
    project.repo.git("add", "a.txt", "vendor")
    project.repo.git("commit", "--no-verify", "--message", "Update")
    project.release("go")

    project.finish(run)

    assert roles(project) == ["implement", "repair"]


@pytest.mark.parametrize("during", ["hook", "filter"])
def test_a_gc_of_the_users_that_prunes_the_new_objects_stops_nothing(project, during):
    outside = "unset GIT_INDEX_FILE GIT_WORK_TREE GIT_DIR"
    gc = f"(mkdir {project.desk}/once && {outside} && git -C {project.path} gc -q --prune=now)"
    if during == "hook":
        pre_commit(project, gc)
    else:  # it comes between hashing a.txt and writing the tree
        project.repo.commit({".gitattributes": "b.txt filter=gc\n"})
        project.repo.git("config", "filter.gc.clean", f"{gc} >&2; cat")
    project.agent("implement", "echo first > a.txt; echo second > b.txt")

    project.run()

    assert project.repo.read("a.txt") == "first" and roles(project) == ["implement"]
    assert (project.desk / "once").exists()


def test_doctor_commits_on_a_branch_of_the_plans(project):
    pre_commit(project, "git branch --show-current | grep -q ^feature/ || { echo no; exit 1; }")
    assert "a trial commit passes pre-commit" in project.cli("doctor").stdout


def test_setup_cannot_install_into_the_users_hooks_by_their_absolute_path(project):
    project.repo.git("config", "core.hooksPath", project.path / ".git/hooks")
    project.settings(setup='d=$(git rev-parse --git-path hooks); mkdir -p "$d"; touch "$d/theirs"')

    project.run()

    assert not (project.path / ".git/hooks/theirs").exists()
