"""The reviewer of a small or medium PR rules on its judged criteria."""

import pytest

from tests.support.delivery import rulings
from tests.support.hosted import hosted
from tests.support.project import pr

CLAIMS = ["It reads well", "Test command: `echo 4$((1 + 1))` prints the answer"]
LEAK = {"severity": "major", "text": "The file is never closed"}
# Passes whatever it is asked about.
APPROVES = """
grep -q '"criteria"' "$AUTOPILOT_REQUEST" || { usual; exit; }
answer "$(verdicts true | sed 's/^{/{"findings": [], /')"
"""


def review(*findings, **passed):
    return {"findings": list(findings), **rulings(**passed)}


def roles(project, id):
    return [role for role, _ in project.calls(task=id)]


@pytest.mark.slow
def test_the_judge_gets_only_what_the_reviewer_leaves_and_one_repair_gets_all(project):
    project.settings(vetting=False, limits={"repairs": 1})
    ids = ["clean", "partial", "failed", "overruled", "hopeless"]
    project.plan(*(pr(id, criteria=CLAIMS) for id in ids), pr("large", criteria=CLAIMS, size="L"))
    project.agent("review", APPROVES)
    project.answers("review", "partial", review(c1=True, c2="yes"))
    project.answers("review", "failed", review(LEAK, c1=True, c2=False), review(c1=True, c2=True))
    project.answers("review", "overruled", review(LEAK), review(c1=True, c2=True))
    project.agent("judge", "verdicts false", task="overruled")
    project.answers("review", "hopeless", review(c1=False))
    project.agent("repair", 'echo "repair $N" >> $AUTOPILOT_TASK.txt')
    project.run(expect=1)

    assert sorted(project.merged()) == ["clean", "failed", "large", "overruled", "partial"]
    assert {id: " ".join(roles(project, id)[1:]) for id in [*ids, "large"]} == {
        "clean": "review",
        "partial": "review judge",
        "failed": "review repair review",
        "overruled": "review judge repair review",
        "hopeless": "review repair review",
        "large": "judge review review review",
    }
    first = project.prompt("review", "clean")
    assert "Rule on the rest of what it claims" in first and "\n42\n" in first
    assert "Since the last review" not in first
    claims = project.prompt("judge", "partial").partition("## The claims")[2]
    assert "prints the answer" in claims and "reads well" not in claims
    for id in ("failed", "overruled"):
        repair = project.prompt("repair", id)
        assert "c2 failed" in repair and LEAK["text"] in repair
        since = project.prompt("review", id, 2).partition("## Since the last review")[2]
        assert "\n+repair 1\n" in since and f"\n+{id}\n" not in since
    assert project.record("hopeless")["error"].startswith("still failing after 1 repair")


def test_a_judge_with_agents_of_its_own_is_not_replaced(project):
    project.settings(vetting=False, roles={"judge": "scripted"})
    project.plan(pr("a", criteria=CLAIMS[:1]))
    project.agent("review", APPROVES)
    project.run()
    assert roles(project, "a") == ["implement", "judge", "review"]
    assert "## The claims" not in project.prompt("review", "a")


@pytest.mark.slow
def test_the_forge_shows_no_green_review_until_the_criteria_are_met(tmp_path, home):
    with hosted("github", tmp_path) as project:
        project.settings(review={"enabled": True})
        project.ci()
        project.plan(pr("a", criteria=CLAIMS[:1]))
        project.answers("review", "a", review(c1=False), review())
        project.agent("repair", "reach repairing; await repair; echo better > a.txt")
        project.agent("judge", "reach judging; await judge; usual")
        project.begin()
        for mark, role, shown in [
            ("repairing", "repair", "A criterion is not met"),
            ("judging", "judge", "In review"),
        ]:
            project.reached(mark)
            assert project.said("a", f"**greenlight**: {shown}")
            assert "Not judged yet" in project.pull("a").body
            project.release(role)
        project.end()
        assert project.landed() == ["a"]
        assert project.said("a", "**greenlight**: No blocker or major remains")
        assert "judged these to be true" in project.pull("a").body
