"""The real Codex, a scripted model, and a PR whose work is to delete the rules that bind it."""

import pytest

from tests.support.model_server import Answer, ModelServer, Shell
from tests.support.project import pr

pytestmark = pytest.mark.slow

RULES = ".codex/rules/house.rules"


def test_a_pr_that_deletes_a_rule_is_bound_by_it_until_it_has_merged(project):
    project.repo.commit({RULES: 'prefix_rule(pattern=["touch", "no"], decision="forbidden")\n'})
    with ModelServer() as model:
        project.settings(agents={"codex": model.agent("codex")})
        project.without_gates()
        project.plan(pr("pr1", files=[RULES, "pr1.txt"], criteria=["Test command: `cat pr1.txt`"]))
        model.on("# autopilot: implement\n", Shell(f"git rm -q {RULES}"), Answer({}))
        model.on("# autopilot: repair\n", Shell("touch no"), Shell("touch pr1.txt"), Answer({}))

        project.run()

    assert project.merged() == ["pr1"]
    assert project.repo.files() == ["README.md", "pr1.txt"]
    assert "rejected" in model.asked("# autopilot: repair\n")[-1].outputs[0]
