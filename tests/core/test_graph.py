from dataclasses import dataclass
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from autopilot.core import graph
from autopilot.core.claims import overlap


@dataclass(frozen=True)
class Task:
    id: str
    depends_on: tuple = ()
    files: tuple | None = ()


def ids(tasks):
    return [task.id for task in tasks]


DIAMOND = [Task("d", ("b", "c")), Task("c", ("a",)), Task("b", ("a",)), Task("a"), Task("e")]


def test_waves_are_dependency_levels_in_file_order():
    assert graph.waves(DIAMOND) == [["a", "e"], ["c", "b"], ["d"]]


def test_overlapping_claims_go_in_different_waves_and_dependants_follow():
    tasks = [Task("a", (), ("src/",)), Task("b", (), ("src/b.py",)), Task("c", ("b",))]
    assert graph.waves(tasks) == [["a"], ["b"], ["c"]]


def test_a_cycle_is_given_in_the_direction_of_dependency():
    tasks = [Task("a", ("b",)), Task("b", ("c",)), Task("c", ("a",))]
    assert graph.find_cycle(tasks) == ["a", "b", "c", "a"]
    assert graph.find_cycle([Task("a", ("a",))]) == ["a", "a"]
    assert graph.find_cycle(DIAMOND) is None


def test_the_longest_chain_is_most_urgent():
    assert ids(graph.by_urgency(DIAMOND)) == ["a", "c", "b", "d", "e"]


def test_relatives():
    assert graph.dependants(DIAMOND, "a") == {"b", "c", "d"}
    assert graph.dependants(DIAMOND, "b", "c") == {"d"}
    assert graph.ancestors(DIAMOND, "d") == {"a", "b", "c"}


def test_ready_respects_dependencies_claims_and_the_limit():
    waiting = [
        Task("waits", ("unfinished",)),
        Task("meets-active", (), ("lib/x.py",)),
        Task("first", ("done",), ("a.py",)),
        Task("meets-first", (), ("*.py",)),
        Task("claims-all", (), None),
        Task("second", (), ("b.md",)),
    ]
    active = [Task("active", (), ("lib",))]
    assert ids(graph.ready(waiting, {"done"}, active)) == ["first", "second"]
    assert ids(graph.ready(waiting, {"done"}, active, limit=1)) == ["first"]
    assert graph.ready(waiting, {"done"}, active, limit=0) == []
    assert graph.ready(waiting, {"done"}, [Task("active", (), None)]) == []


def test_a_chain_of_thousands_needs_no_recursion():
    chain = [Task(f"t{n}", (f"t{n + 1}",), ("CHANGELOG.md",)) for n in range(2000)]
    assert graph.find_cycle(chain) is None
    assert len(graph.waves(chain)) == 2000
    assert graph.by_urgency(chain)[0].id == "t1999"
    assert len(graph.ancestors(chain, "t0")) == len(graph.dependants(chain, "t1999")) == 1999
    assert graph.unordered_overlaps(chain) == []


@st.composite
def graphs(draw):
    claims = st.none() | st.tuples(st.sampled_from(["a.py", "b.py", "src", "src/c.py", "**/*.py"]))
    tasks = []
    for n in range(draw(st.integers(1, 7))):
        before = draw(st.sets(st.sampled_from(ids(tasks)), max_size=2)) if tasks else ()
        tasks.append(Task(f"t{n}", tuple(sorted(before)), draw(claims)))
    return draw(st.permutations(tasks))


@given(graphs())
def test_every_wave_could_start_at_once(tasks):
    by_id, done = {task.id: task for task in tasks}, []
    for wave in graph.waves(tasks):
        members = [by_id[id] for id in wave]
        assert members
        assert graph.ready(members, done, []) == members
        assert not any(overlap(a.files, b.files) for a, b in combinations(members, 2))
        done += wave
    assert sorted(done) == sorted(by_id)
