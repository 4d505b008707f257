"""The identity of a change, and reading one a piece at a time."""

import pytest

from autopilot.core.old_patch_ids import distrust_old_match
from autopilot.core.state import Evidence, NodeState
from autopilot.git.blobs import Counts, _Batch, _Search
from autopilot.git.diff import read_diff
from autopilot.git.diff_text import diff_text
from autopilot.git.repository import Repository
from autopilot.web.patch import split_patch

BLOCK = "a\nb\nc\nallow = False\nd\ne\nf\n"
OPENED = BLOCK.replace("False", "True")


async def identity(repo, before, after):
    base = repo.commit({"count": repo.tip(), **before})
    head = repo.commit(after)
    repo.git("reset", "--quiet", "--hard", f"{base}^")
    return (await read_diff(Repository(repo.path), base, head)).patch


@pytest.mark.parametrize(
    ("before", "one", "other"),
    [
        ({}, {"a.png": "\0a", "b.png": "\0b"}, {"a.png": "\0a", "c.png": "\0b"}),
        ({}, {"a.png": "\0a", "b.png": "\0b"}, {"a.png": "\0b", "b.png": "\0a"}),
        ({}, {"empty": ""}, {"other": ""}),
        ({"a.png": "\0a"}, {"a.png": "\0b"}, {"a.png": "\0c"}),
        ({"a": "x\n"}, {"a": "y\n"}, {"a": "y"}),
        ({"a": "x\n"}, {"a": "y\n"}, {"a": "y\r\n"}),
        ({"a": BLOCK * 2}, {"a": OPENED + BLOCK}, {"a": BLOCK + OPENED}),
        ({"a": "x\n" * 20}, *({"a": "x\n" * n + "y\n" + "x\n" * (20 - n)} for n in (8, 9))),
        ({"a": "x\n" * 400}, *({"a": "x\n" * n + "y\n" + "x\n" * (400 - n)} for n in (300, 301))),
    ],
)
async def test_changes_that_differ_at_all_have_different_identities(repo, before, one, other):
    assert await identity(repo, before, one) != await identity(repo, before, other)


async def test_a_mode_is_part_of_a_change(repo):
    git, base, plain = Repository(repo.path), repo.tip(), repo.commit({"a": "x"})
    (repo.path / "a").chmod(0o755)
    repo.git("commit", "--quiet", "--all", "--message", "Executable")

    patches = {(await read_diff(git, base, head)).patch for head in (plain, repo.tip())}

    assert len(patches) == 2


async def test_an_identity_outlasts_other_edits_of_the_same_file(repo):
    async def with_around(top, bottom):
        before, after = (top + BLOCK + each + bottom for each in (BLOCK, OPENED))
        return await identity(repo, {"a": before}, {"a": after, "new.png": "\0"})

    assert await with_around("", "end\n") == await with_around("import x\n" * 9, "other end\n")


async def test_lines_are_counted_for_each_kind_of_change(repo):
    base = repo.commit({"edited": "a\nb\n-- c\n", "gone": "a\nb\n"})
    head = repo.commit({"edited": "a\n++ x\ny\n", "gone": None, "new": "a\nb\nc"})

    diff = await read_diff(Repository(repo.path), base, head)

    assert [(f.status, f.lines) for f in diff.files] == [("M", 4), ("D", 2), ("A", 3)]


@pytest.mark.parametrize("size", [1, 2, 7, 11, 1000])
def test_nothing_is_missed_where_the_output_is_cut_into_pieces(size):
    text = b"<<<<<<< a\nhunter22\n=======\r\n======== no\n>>>>>>>"
    output = b"c0 blob %d\n%s\ne0 blob 0\n\ns0 blob %d\n%s\n" % (len(text), text, len(text), text)
    found = []
    readers = {"c0": Counts(), "e0": Counts(), "s0": _Search([b"hunter22"], found.append)}
    batch = _Batch(readers.get)

    for start in range(0, len(output), size):
        batch.feed(output[start : start + size])

    assert (readers["c0"].lines, readers["c0"].markers) == (5, {"<": 1, "=": 1, ">": 1})
    assert readers["e0"].lines == 0 and found


async def test_a_person_sees_every_file_of_a_large_diff(repo):
    base = repo.tip()
    long_files = {f"b{n}.txt": f"line {n}\n" * 40_000 for n in range(10)}
    head = repo.commit({"a.js": "x" * 3_000_000, **long_files, "huge.csv": "1,2\n" * 1_100_000})

    text = await diff_text(Repository(repo.path), base, head)

    assert len(text) < 2_100_000
    assert [file.path for file in split_patch(text)] == ["huge.csv", "a.js", *long_files]
    assert "too large to show: from 0 MB to 4.4 MB" in text


@pytest.mark.parametrize(("heads", "holds"), [(["h2"], True), (["h1", "h2"], False)])
def test_an_old_identity_is_trusted_only_for_the_head_that_it_was_made_for(heads, holds):
    old = "0" * 40
    record = NodeState(head="h2", patch=old, twins=heads, evidence=Evidence(approved=old))

    distrust_old_match(record)

    assert (record.evidence.approved == record.patch) is holds
