"""Rules that a PR's diff must keep, whatever the spec or the agent says."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from autopilot.core.base import Sha
from autopilot.core.claims import Claims, covers
from autopilot.core.criteria import TESTS_KEPT, Criterion
from autopilot.core.secrets import Secrets
from autopilot.core.size_limits import MAX_DIFF_BYTES, MAX_FILE_BYTES, MAX_NEW_FILES, show_size
from autopilot.core.state import Failure
from autopilot.core.text import listed, printable
from autopilot.gates.leaks import leaking_paths
from autopilot.gates.links import outside_links
from autopilot.git.diff import Diff, FileChange, read_diff
from autopilot.git.repository import Repository
from autopilot.storage.state_paths import SETTINGS

_IF_NEEDED = "If the work needs it, generate it, download it, or track it with Git LFS"
_CATCH_ALL = re.compile(r"(\./)?([*?[]|\.?$)")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "e2e", "testdata", "__snapshots__"}
_TEST_FILE = re.compile(
    r"^(test[_-].*|tests?\.\w+)$|[._-](test|spec)s?\.\w+$|[a-z0-9](Tests?|Spec)\.\w+$"
)
_TEST_SETTINGS = re.compile(r"conftest\.py|\.?pytest\.ini|tox\.ini|(jest|vitest)\.config\..*")


async def unfit_to_commit(
    repo: Repository, base: Sha, head: Sha, secrets: Secrets, sides: Sequence[Diff] = ()
) -> Failure | None:
    """What must not even enter the branch's history, where a later fix would not remove it."""
    diff = await read_diff(repo, base, head)
    if excess := too_large(diff):
        return Failure(kind="guard", summary=secrets.mask(printable(excess)))
    if leaking := await leaking_paths(repo, base, diff, secrets):
        summary = secrets.mask(f"A secret value is in {listed(leaking)}. Take it out")
        return Failure(kind="guard", summary=summary)
    if marked := with_conflict_markers(diff, sides):
        return Failure(kind="conflict", summary=f"Conflict markers remain in {listed(marked)}")
    return await outside_links(repo, diff, base, head)


def too_large(diff: Diff) -> str | None:
    """What is over a limit, and the fix."""
    if not diff.is_too_large:
        return None
    files = sorted(diff.files, key=lambda file: -file.growth)
    if huge := [f"{file.path} ({_size(file)})" for file in files if file.is_too_large]:
        what = f"Over the limit of {show_size(MAX_FILE_BYTES)} for one file: {listed(huge)}"
    elif diff.growth > MAX_DIFF_BYTES:
        largest = listed([f"{f.path} ({show_size(f.growth)})" for f in files if f.growth])
        limit = f"the limit of {show_size(MAX_DIFF_BYTES)} for one diff"
        what = f"It adds {show_size(diff.growth)}, over {limit}: {largest}"
    else:
        folders = Counter(path.partition("/")[0] for path in diff.new_paths).most_common()
        where = listed([f"{folder} ({count:,})" for folder, count in folders])
        what = f"It adds more files than the limit of {MAX_NEW_FILES:,} for one diff: {where}"
    return f"{what}. Delete that. {_IF_NEEDED}"


def with_conflict_markers(diff: Diff, sides: Sequence[Diff] = ()) -> list[str]:
    """`sides` were in conflict. Then one marker that they did not have is enough; elsewhere a lone
    one may be ordinary text.
    """
    theirs = Counter(file.path for side in sides for file in side.files for _ in file.markers)
    return [
        file.path
        for file in diff.files
        if {"<", ">"} <= set(file.markers) or (sides and len(file.markers) > theirs[file.path])
    ]


def by_name(declared: Claims) -> tuple[str, ...]:
    """The claims that can lift a guard. A catch-all like `**` or `.` declares nothing."""
    return tuple(claim for claim in declared or () if not _CATCH_ALL.match(claim))


def undeclared_edits(diff: Diff, declared: Claims) -> list[str]:
    """Edits outside the declared files. A PR that declares none has none."""
    return [] if declared is None else [path for path in diff.paths if not covers(declared, path)]


def protected_edits(
    diff: Diff, declared: Claims, protected: Sequence[str], plan_dir: str
) -> list[str]:
    """Undeclared edits to the files that configure autopilot or CI."""
    named = by_name(declared)
    in_plan = tuple(claim for claim in named if covers((plan_dir,), claim.rstrip("/")))
    return [
        path
        for path in diff.paths
        if (covers((plan_dir,), path) and not covers(in_plan, path))
        or (covers((SETTINGS, *protected), path) and not covers(named, path))
    ]


def tests_kept(diff: Diff, declared: Claims, criteria: Sequence[Criterion]) -> Criterion | None:
    """A claim for the judge, if tests that exist on the base changed without being declared.

    A script that a check runs by name is a test too, wherever it lives. So are a test runner's
    settings, and even new ones can switch the old tests off.
    """
    words = (word for c in criteria for arg in c.argv for word in re.split(r"[\s;&|()'\"]+", arg))
    scripts = {word.removeprefix("./") for word in words}
    if "make" in scripts:
        scripts.add("Makefile")
    unlisted = [file for file in diff.files if not covers(by_name(declared), file.path)]
    touched = [
        f"{file.path} ({'deleted' if file.status == 'D' else 'changed'})"
        for file in unlisted
        if file.status != "A" and (_is_test(file.path) or file.path in scripts)
    ]
    new_settings = [
        file.path for file in unlisted if file.status == "A" and _configures_tests(file.path)
    ]
    claims = []
    if touched:
        claims.append(
            f"The spec calls for this PR's edits to these existing tests: {', '.join(touched)}; "
            "and those edits do not weaken, skip or remove any test or assertion "
            "without that cause."
        )
    if new_settings:
        claims.append(f"These new files do not weaken or skip any test: {', '.join(new_settings)}.")
    text = printable(" ".join(claims))
    return Criterion(id=TESTS_KEPT, type="model_judge", text=text) if claims else None


def changed_tests(diff: Diff) -> list[str]:
    """The existing ones, whether they were declared or not."""
    return [
        f"{file.path} ({'deleted' if file.status == 'D' else 'edited'})"
        for file in diff.files
        if file.status != "A" and _is_test(file.path)
    ]


def _size(file: FileChange) -> str:
    aside = f"over {show_size(MAX_DIFF_BYTES)}, so it was moved to too-large/ in the job's folder"
    return aside if file.was_set_aside else show_size(file.size)


def _configures_tests(path: str) -> bool:
    return bool(_TEST_SETTINGS.fullmatch(PurePosixPath(path).name))


def _is_test(path: str) -> bool:
    *folders, name = PurePosixPath(path).parts
    in_test_folder = any(folder.lower() in _TEST_FOLDERS for folder in folders)
    return in_test_folder or bool(_TEST_FILE.search(name)) or _configures_tests(path)
