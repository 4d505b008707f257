"""The merge queue: what lands was tested as it lands. The agent is scripted."""

import random
from collections import Counter

import pytest

from tests.support.hosted import hosted
from tests.support.project import pr
from tests.support.waiting import wait_for

# Notes each tree that it is given: what it holds as it starts, and its id once it has passed.
VERIFY = r"""#!/usr/bin/env bash
DESK=$(dirname "$0") HOLDS=$(ls | grep '^[a-z]\.txt$' | cut -c1 | tr -d '\n')
reach() { touch "$DESK/marks/$1"; }
await() { until [ -e "$DESK/marks/$1" ]; do sleep 0.02; done; }
echo "$HOLDS" >> "$DESK/started"
%s
git rev-parse 'HEAD^{tree}' >> "$DESK/passed"
"""


def verify(project, script):
    (project.desk / "verify").write_text(VERIFY % script)
    (project.desk / "verify").chmod(0o755)
    project.settings(verify=str(project.desk / "verify"))


def noted(project, name):
    return (project.desk / name).read_text().split()


def line_up(project, ids):
    """Once z has moved the base, each PR joins the queue as the one before it is being tested."""
    project.without_gates()
    project.settings(max_parallel=2 * len(ids), review={"enabled": True})
    project.plan(*map(pr, "z" + ids))
    project.agent("review", f"for id in {' '.join(ids)}; do await in-review-$id; done; usual", "z")
    for index, id in enumerate(ids):
        before = f"testing-{ids[:index]}z" if index else "z-merged"
        project.agent("review", f"reach in-review-{id}; await {before}; usual", task=id)
    run = project.start("run", "story")
    wait_for(lambda: project.merged() or run.poll() is not None)
    project.release("z-merged")
    return run


def test_candidates_are_tested_side_by_side_and_only_those_behind_a_failure_again(project):
    verify(
        project,
        """reach testing-$HOLDS
        case $HOLDS in ?*z) await testing-abcdz ;; esac
        case $HOLDS in ab*c*z) [ -e mended ] || exit 1 ;; esac
        """,
    )
    project.agent("repair", "await testing-abdz; touch mended")
    project.finish(line_up(project, "abcd"))

    assert project.merged() == ["z", "a", "b", "d", "c"]
    assert project.calls("repair") == [("repair", "c")]
    started = Counter(noted(project, "started"))
    assert (started["az"], started["abz"], started["abdz"]) == (1, 1, 1)
    assert max(Counter(noted(project, "passed")).values()) == 1


@pytest.mark.slow
def test_prs_that_pass_alone_and_fail_together_never_make_the_base_red(tmp_path):
    files = {"lib.sh": "greet() { :; }\n", "main.sh": ". ./lib.sh\n"}
    with hosted("github", tmp_path, files) as project:
        project.ci()
        verify(project, "bash -e main.sh || exit 1")
        project.plan(pr("rename", files=["lib.sh"]), pr("call", files=["main.sh"]))
        project.agent("implement", "await call; echo 'hello() { :; }' > lib.sh", task="rename")
        project.agent("implement", "reach call; await go; echo greet >> main.sh", task="call")
        project.agent("repair", "printf '. ./lib.sh\\nhello\\n' > main.sh")
        project.begin()
        project.until(project.landed)
        project.release("go")
        project.end()

        assert project.landed() == ["rename", "call"]
        assert "greet: command not found" in project.prompt("repair", "call")
        trees = project.host.mirror().git("log", "--format=%T", "main").split()[:-1]
        assert set(trees) <= set(noted(project, "passed"))


# Two files named *.rival fail together. Some runs of `verify` push to the base behind our back.
MEDDLING = r"""
N=$(wc -l < "$DESK/started")
# Checks that start together skip numbers, and some are cancelled. So a push stays due until made.
DUE=$(ls "$DESK/marks" | sed -n 's/^push-//p' | sort -n | head -1)
if [ -n "$DUE" ] && [ "$DUE" -le $N ]; then (
  unset $(git rev-parse --local-env-vars); cd '%s'; export GIT_INDEX_FILE=$DESK/index-$$
  OLD=$(git rev-parse main); git read-tree $OLD
  git update-index --add --cacheinfo 100644,$(echo $N | git hash-object -w --stdin),outside
  NEW=$(git commit-tree $(git write-tree) -p $OLD -m Outside)
  git update-ref refs/heads/main $NEW $OLD || exit
  echo $NEW >> "$DESK/pushed"; rm -f "$DESK/marks/push-$DUE"
) fi
[ -e broken ] && { echo broken; exit 1; }
[ $(ls | grep -c rival) -le 1 ] || { ls; exit 1; }
"""
DEEDS = (
    "true",
    "touch broken",
    "touch $AUTOPILOT_TASK.rival",
    "touch $AUTOPILOT_TASK.rival",
    "echo $AUTOPILOT_TASK > shared",
    "echo $AUTOPILOT_TASK > shared",
)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "seed"), [("local", 1), ("local", 2), ("github", 3)])
def test_every_tree_that_lands_passed_as_that_tree(kind, seed, tmp_path):
    chance, ids = random.Random(seed), "abcdef"
    with hosted(kind, tmp_path) as project:
        mirror = project.host.mirror()
        project.repo.git("switch", "--detach")
        method = chance.choice(["squash", "merge"])
        project.settings(base="main", max_parallel=6, merge={"method": method})
        project.settings(ci={"expected": False}, limits={"repairs": 6})
        verify(project, MEDDLING % mirror.path)
        project.plan(*map(pr, ids))
        for id in ids:
            project.agent("implement", f"usual; {chance.choice(DEEDS)}", task=id)
        for number in chance.sample(range(4, 16), 3):
            project.release(f"push-{number}")
        project.agent(
            "repair", "rm -f broken $AUTOPILOT_TASK.rival; echo $AUTOPILOT_TASK$N > shared"
        )

        project.run()

        history = mirror.git("log", "--first-parent", "--format=%H %T %s", "main").splitlines()
        trees = {line.split()[0]: line.split()[1] for line in history}
        assert sorted(project.landed()) == list(ids) and project.calls("repair")
        assert (pushed := set(noted(project, "pushed"))) and pushed <= trees.keys()
        for record in project.state()["prs"].values():
            # Only a hosted forge cannot pin the base, and then the report must say so.
            owned_up = kind != "local" and "not the tree tested" in str(record.get("flags"))
            assert trees[record["landed"]] in noted(project, "passed") or owned_up
