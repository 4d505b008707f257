"""The reviewer of a small or medium PR rules on its judged criteria."""

from itertools import takewhile

import pytest

from tests.support.delivery import rulings
from tests.support.hosted import hosted
from tests.support.project import pr
from tests.support.proposals import TODO

CLAIMS = ["It reads well", "Test command: `echo 4$((1 + 1))` prints the answer"]
RULE = "Indent with four spaces."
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


def shared_start(one, other):
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return "".join(letter for letter, _ in alike)


def assert_prompts_begin_with_all_that_they_share(project, one, other):
    """Providers cache the start of a prompt. `other` has had two rounds."""
    for role in ("implement", "review", "judge", "repair"):
        prompt = project.prompt(role, one)
        shared = shared_start(prompt, project.prompt(role, other))
        for part in (RULE, "## Limits", '"properties"'):
            assert part in shared and part not in prompt[len(shared) :], role
        assert "Write the files." in shared and shared.endswith("PR id: "), role
    for role in ("review", "judge"):
        assert f"# Add {other}" in shared_start(*(project.prompt(role, other, n) for n in (1, 2)))


@pytest.mark.slow
def test_the_judge_gets_only_what_the_reviewer_leaves_and_one_repair_gets_all(project):
    project.settings(vetting=False, limits={"repairs": 1})
    project.repo.commit({"AGENTS.md": RULE, TODO: "# Export\n\nWrite the files.\n"})
    ids = ["failed", "overruled", "hopeless"]
    large = pr("large", criteria=CLAIMS, size="L")
    project.plan(*(pr(id, criteria=CLAIMS) for id in ids), large, source_todo=TODO)
    project.agent("review", APPROVES)
    project.answers("review", "failed", review(LEAK, c1=True, c2=False), review(c1=True, c2="yes"))
    project.answers("review", "overruled", review(LEAK), review())
    project.agent("judge", "[ $N = 1 ] && verdicts false || usual", task="overruled")
    project.answers("review", "hopeless", review(c1=False))
    project.agent("repair", 'echo "repair $N" >> $AUTOPILOT_TASK.txt')
    project.run(expect=1)

    assert sorted(project.merged()) == ["failed", "large", "overruled"]
    assert {id: " ".join(roles(project, id)[1:]) for id in [*ids, "large"]} == {
        "failed": "review repair review judge",
        "overruled": "review judge repair review judge",
        "hopeless": "review repair review",
        "large": "judge review review review",
    }
    first = project.prompt("review", "failed")
    assert "Rule on the rest of what it claims" in first and "\n42\n" in first
    assert "Since the last review" not in first
    claims = project.prompt("judge", "failed").partition("## The claims")[2]
    assert "prints the answer" in claims and "reads well" not in claims
    for id in ("failed", "overruled"):
        repair = project.prompt("repair", id)
        assert "not met: Test command: `echo" in repair and LEAK["text"] in repair
        since = project.prompt("review", id, 2).partition("## Since the last review")[2]
        assert "\n+repair 1\n" in since and f"\n+{id}\n" not in since
    assert project.record("hopeless")["error"].startswith("still failing after 1 repair")
    assert project.prompt("implement", "failed").count(CLAIMS[0]) == 1
    assert_prompts_begin_with_all_that_they_share(project, "failed", "overruled")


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
