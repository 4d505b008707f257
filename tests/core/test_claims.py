import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopilot.core.claims import covers, overlap


@pytest.mark.parametrize(
    ("claim", "path", "covered"),
    [
        ("src/a.py", "src/a.py", True),
        ("./src/a.py", "src/a.py", True),
        ("src", "src/deep/a.py", True),
        ("src/", "src/a.py", True),
        ("src", "src2/a.py", False),
        (".", "any/thing", True),
        ("src/*.py", "src/a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**", "src/.hidden/a", True),
        ("**/*.yml", ".github/workflows/ci.yml", True),
        ("pkg/*/tests/", "pkg/a/tests/unit/t.py", True),
        ("src/{a,b}.py", "src/b.py", True),
        ("app/[id].tsx", "app/[id].tsx", True),
        ("app/[id]", "app/[id]/page.tsx", True),
    ],
)
def test_what_a_claim_covers(claim, path, covered):
    assert covers((claim,), path) is covered


@pytest.mark.parametrize(
    ("a", "b", "shared"),
    [
        ("a.py", "a.py", "a.py"),
        ("a.py", "b.py", None),
        ("src", "src/a.py", "src/a.py"),
        ("src", "src2/a.py", None),
        ("src/*.py", "src/a.py", "src/a.py"),
        ("src/*.py", "src/a.md", None),
        ("src/*.py", "src/deep/", None),
        ("src/", "src/deep/*.py", "src/deep/*.py"),
        ("**/*.py", "src/api/", "src/api/"),
        ("**/*.py", "README.md", None),
        ("src/a*.py", "src/*b.py", "src/a*.py"),
        ("src/**/*.py", "src/**/*.md", None),
        ("src/**", "docs/**", None),
        ("app/[id]/page.tsx", "app/[id]/layout.tsx", None),
    ],
)
def test_overlap_names_what_is_shared_either_way_round(a, b, shared):
    assert overlap((a,), (b,)) == overlap((b,), (a,)) == shared


def test_an_unknown_list_overlaps_everything():
    assert overlap(None, ("a.py",)) == overlap(("a.py",), None) == "a.py"
    assert overlap(None, None) == "**"


@st.composite
def claims_on(draw, parts):
    """A claim that is likely to cover the path made of `parts`."""
    depth = draw(st.integers(1, len(parts)))
    blurred = [
        draw(st.sampled_from([p, p, "*", "**", p[0] + "*", "*" + p[-3:], f"{{{p},z}}"]))
        for p in parts[:depth]
    ]
    return "/".join(blurred) + (draw(st.sampled_from(["", "/"])) if depth < len(parts) else "")


@given(st.data(), st.lists(st.sampled_from(["src", "api", ".ci"]), max_size=3))
def test_claims_that_cover_the_same_file_always_overlap(data, folders):
    parts = [*folders, "main.py"]
    a, b = data.draw(claims_on(parts)), data.draw(claims_on(parts))
    if covers((a,), "/".join(parts)) and covers((b,), "/".join(parts)):
        assert overlap((a,), (b,))
