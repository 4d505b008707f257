import pytest

from autopilot.core.criteria import Criterion, shell
from autopilot.core.secrets import Secrets
from autopilot.gates import guards
from autopilot.gates.sizing import size_of
from autopilot.git.diff import Diff, FileChange, describe_change, read_diff
from autopilot.git.repository import Repository


def diff(*paths, status="M", lines=1):
    return Diff(tuple(FileChange(path, status, lines) for path in paths))


@pytest.mark.parametrize(
    ("change", "planned", "size"),
    [
        (diff("docs/a.md", "README.md"), None, "S"),
        (diff("docs/a.md"), "M", "M"),
        (diff("docs/loops/x/plan.yaml"), None, "M"),
        (diff("src/author.py"), "S", "M"),
        (diff("src/OAuthClient.ts", "src/user_auth.py"), "S", "L"),
        (diff("db/migrations/1.sql"), None, "L"),
        (diff("Dockerfile"), None, "L"),
        (diff("web/package.json"), None, "L"),
        (diff("a.py", lines=400), None, "M"),
        (diff("a.py", lines=401), None, "L"),
        (diff("uv.lock", "a.min.js", lines=9000), None, "M"),
    ],
)
def test_size_comes_from_the_diff_and_a_plan_only_raises_it(change, planned, size):
    assert size_of(change, planned) == size


@pytest.mark.parametrize(
    ("path", "declared", "flagged"),
    [
        ("autopilot.yaml", None, True),
        ("autopilot.yaml", ("**",), True),
        ("autopilot.yaml", (".",), True),
        ("autopilot.yaml", ("./",), True),
        ("autopilot.yaml", ("?*",), True),
        ("autopilot.yaml", ("autopilot.yaml",), False),
        ("ci/deploy.yml", ("ci/",), False),
        ("docs/loops/x/a.md", ("docs/",), True),
        ("docs/loops/x/a.md", ("docs/loops/x/a.md",), False),
        ("docs/loops/other/a.md", None, False),
    ],
)
def test_only_a_real_declaration_opens_a_protected_path(path, declared, flagged):
    assert bool(guards.protected_edits(diff(path), declared, ["ci/**"], "docs/loops/x")) is flagged


@pytest.mark.parametrize(
    "path", ["tests/data.json", "pkg/a_test.go", "a.spec.ts", "src/UserTest.java"]
)
def test_an_unlisted_edit_to_an_existing_test_goes_to_the_judge(path):
    assert path in guards.tests_kept(diff(path), ("src/app.py",), []).text
    assert path in guards.tests_kept(diff(path, status="D"), ("**",), []).text
    assert guards.tests_kept(diff(path), (path,), []) is None
    assert guards.tests_kept(diff(path, status="A"), None, []) is None


@pytest.mark.parametrize("status", "AM")
@pytest.mark.parametrize("path", ["conftest.py", "pytest.ini", "web/jest.config.js"])
def test_even_new_settings_of_the_test_runner_go_to_the_judge(path, status):
    assert path in guards.tests_kept(diff(path, status=status), None, []).text
    assert guards.tests_kept(diff(path, status=status), (path,), []) is None


@pytest.mark.parametrize("marker", ["<<<<<<< ours", "||||||| base", "=======", ">>>>>>> theirs"])
async def test_one_marker_is_refused_only_if_a_conflict_left_it(repo, marker):
    git, base = Repository(repo.path), repo.tip()
    clean = await read_diff(git, base, repo.commit({"a": "x"}))
    head = repo.commit({"a": f"x\n{marker}\ny"})
    marked = await read_diff(git, base, head)

    assert (await guards.unfit_to_commit(git, base, head, Secrets(), [clean])).kind == "conflict"
    assert await guards.unfit_to_commit(git, base, head, Secrets(), [clean, marked]) is None
    assert await guards.unfit_to_commit(git, base, head, Secrets()) is None


@pytest.mark.parametrize(("command", "path"), [("./ci.sh && ls", "ci.sh"), ("make a", "Makefile")])
def test_what_a_check_runs_is_a_test_too(command, path):
    check = Criterion(id="c1", type="programmatic", text="", argv=shell(command))
    assert path in guards.tests_kept(diff(path), None, [check]).text
    assert guards.tests_kept(diff(path), None, []) is None


async def refusal(repo, files, *secrets):
    base, head = repo.tip(), repo.commit(files)
    failure = await guards.unfit_to_commit(
        Repository(repo.path), base, head, Secrets(frozenset(secrets))
    )
    return failure and failure.summary


async def test_a_secret_in_a_files_name_is_refused_and_not_repeated(repo):
    assert "***.log" in await refusal(repo, {"hunter22.log": ""}, "hunter22")


async def test_what_the_base_holds_anywhere_is_no_secret(repo):
    repo.commit({"compose.yaml": "image: postgres\n", "key.txt": "first line\n"})
    secrets = "postgres", "first line\nsecond line"

    assert await refusal(repo, {"db.py": "postgresql://"}, *secrets) is None
    assert "in key.pem." in await refusal(repo, {"a": "postgres", "key.pem": secrets[1]}, *secrets)


async def test_a_secret_is_found_in_a_file_too_large_to_compare(repo):
    line = "x" * 5_000_000
    repo.commit({"bundle.js": line})

    assert "bundle.js" in await refusal(repo, {"bundle.js": f"{line}hunter22{line}"}, "hunter22")


@pytest.fixture
def small_limits(monkeypatch):
    limits = {"FILE_BYTES": 1000, "GROWTH_BYTES": 20, "DIFF_BYTES": 2000, "NEW_FILES": 5}
    for name, limit in limits.items():
        monkeypatch.setattr(f"autopilot.git.diff.MAX_{name}", limit)
    monkeypatch.setattr(guards, "MAX_DIFF_BYTES", 2000)


HUGE = "h" * 3000


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"new.csv": "x" * 1001}, "for one file: new.csv"),
        ({"README.md": "x" * 1001}, "for one file: README.md"),
        ({"huge": HUGE + "x" * 21}, "for one file: huge"),
        ({"a": "a" * 900, "b": "b" * 950, "c": "c" * 800}, "for one diff: b"),
        ({f"vendor/{n}": "x" for n in range(6)}, "for one diff: vendor (6)"),
    ],
)
async def test_what_is_over_a_limit_is_named(repo, small_limits, files, words):
    repo.commit({"huge": HUGE})
    assert words in await refusal(repo, files)


@pytest.mark.parametrize(
    "files",
    [{"new": "x" * 1000}, {"huge": None}, {"huge": HUGE + "!"}, {"huge": None, "moved": HUGE}],
)
async def test_a_huge_file_of_the_base_may_be_deleted_edited_or_moved(repo, small_limits, files):
    repo.commit({"huge": HUGE})
    assert await refusal(repo, files) is None


def test_ordinary_files_are_not_tests():
    assert (
        guards.tests_kept(diff("contest.py", "src/latest.ts", "attestation.md"), None, []) is None
    )


async def test_attributes_cannot_hide_a_secret_from_the_diff(repo):
    base = repo.tip()
    (repo.path / "README.md").unlink()
    (repo.path / "README.md").symlink_to("elsewhere")
    repo.git("add", "README.md")
    head = repo.commit(
        {".gitattributes": "* -diff\n", "é b.bin": "\0\0\ndiff --git a b\nhunter2222"}
    )

    found = await read_diff(Repository(repo.path), base, head)

    assert [(f.path, f.status) for f in found.files][1:] == [("README.md", "T"), ("é b.bin", "A")]
    leak = await guards.unfit_to_commit(
        Repository(repo.path), base, head, Secrets(frozenset({"hunter2222"}))
    )
    assert "é b.bin" in leak.summary


async def test_a_patch_id_survives_a_new_base_but_not_a_change_of_whitespace(repo):
    async def patch(text):
        base = repo.commit({"other": repo.tip(), "a.py": "if x:\n    y\n"})
        return (
            await describe_change(Repository(repo.path), base, repo.commit({"a.py": text}))
        ).patch

    indented = await patch("if x:\n    y\n    z\n")
    assert await patch("if x:\n    y\n    z\n") == indented != await patch("if x:\n    y\nz\n")
