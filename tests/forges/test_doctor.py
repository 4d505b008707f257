"""A forge's doctor flags a token that works, but with a limit."""

from tests.support.github.rig import rigged


async def warnings(forge):
    found = await forge.diagnose("main")
    assert all(diagnosis.ok for diagnosis in found)
    return [diagnosis.text for diagnosis in found if diagnosis.warning]


async def test_a_github_token_with_a_limit_gets_a_warning(tmp_path):
    async with rigged(tmp_path) as rig:
        issue = rig.github.access.issue
        assert await warnings(rig.connect(issue("pilot", scopes="repo, workflow"))) == []
        [no_workflows] = await warnings(rig.connect(issue("pilot", scopes="repo")))
        [no_checks] = await warnings(rig.connect_with(checks=None))
    assert "`workflow`" in no_workflows and "Checks permission" in no_checks
