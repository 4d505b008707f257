"""What `doctor` finds on GitHub's test server: a token's limits, and rules that stop a PR."""

from dataclasses import replace

import pytest

from autopilot.forges.forge import IntendedPull
from autopilot.forges.github.obstacles import find_obstacles
from tests.support.github.rig import rigged

PULL = IntendedPull("main", "feature/a", "squash", False, "me@home.test", "me@home.test", False)
MERGE, BY_HAND = replace(PULL, method="merge"), replace(PULL, method=None)
SIGNED = replace(PULL, signed=True)
AT_WORK = {"operator": "ends_with", "pattern": "@work.test"}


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


def assert_finds(found, expected):
    """`expected` starts with `!` for a failure, and with `?` for a warning."""
    assert [("?" if each.ok else "!") for each in found] == list(expected[:1]), found
    assert all(expected[1:] in each.text for each in found), found


@pytest.mark.parametrize(
    ("pull", "repository", "expected"),
    [
        (PULL, {}, ""),
        (PULL, {"allow_squash_merge": False}, "!Set merge.method to merge or rebase"),
        (BY_HAND, {"allow_squash_merge": False}, ""),
        (BY_HAND, {"archived": True}, "!is archived"),
        (PULL, {"has_pull_requests": False}, "!turned off"),
    ],
)
def test_the_repositorys_settings(pull, repository, expected):
    assert_finds(list(find_obstacles(pull, {"full_name": "o/r"} | repository, [], [])), expected)


@pytest.mark.parametrize(
    ("pull", "rules", "expected"),
    [
        (PULL, {"pull_request": {"allowed_merge_methods": ["rebase"]}}, "!merge.method to rebase"),
        (PULL, {"pull_request": {"allowed_merge_methods": ["rebase"]}, "merge_queue": {}}, ""),
        (PULL, {"required_linear_history": {}}, ""),
        (MERGE, {"required_linear_history": {}}, "!linear history"),
        (PULL, {"required_signatures": {}}, "!commit.gpgSign"),
        (SIGNED, {"required_signatures": {}}, ""),
        (replace(SIGNED, method="rebase"), {"required_signatures": {}}, "!rebase drops"),
        (PULL, {"update": {}}, "!mode: manual"),
        (BY_HAND, {"update": {}}, ""),
        (MERGE, {"commit_author_email_pattern": AT_WORK}, "!user.email"),
        (PULL, {"pull_request": {"require_code_owner_review": True}}, "?code owner"),
        (PULL, {"required_deployments": {"required_deployment_environments": ["qa"]}}, "?deploy"),
        (PULL, {"commit_message_pattern": {"operator": "contains", "pattern": "#"}}, "?not tried"),
        (PULL, {"deletion": {}, "non_fast_forward": {}, "creation": {}}, ""),
    ],
)
def test_the_rules_of_the_base(pull, rules, expected):
    assert_finds(list(find_obstacles(pull, {"full_name": "o/r"}, [*rules.items()], [])), expected)


@pytest.mark.parametrize(
    ("kind", "parameters", "expected"),
    [
        ("creation", {}, "!restricts creating the branch feature/a"),
        ("pull_request", {}, "!Exempt"),
        ("required_signatures", {}, "!commit.gpgSign"),
        ("branch_name_pattern", {"operator": "regex", "pattern": "^[A-Z]+-"}, "!must match"),
        ("branch_name_pattern", {"operator": "starts_with", "pattern": "feature/"}, ""),
        ("branch_name_pattern", {"operator": "contains", "pattern": "/", "negate": True}, "!not"),
        ("branch_name_pattern", {"operator": "regex", "pattern": r"\pL"}, ""),
        ("committer_email_pattern", AT_WORK, "!unlike me@home.test"),
        ("required_linear_history", {}, "?merge commits"),
        ("non_fast_forward", {}, ""),
    ],
)
def test_the_rules_of_a_prs_branch(kind, parameters, expected):
    found = find_obstacles(PULL, {"full_name": "o/r"}, [], [(kind, parameters)])
    assert_finds(list(found), expected)


async def test_rules_are_read_from_rulesets_and_from_classic_protection(tmp_path):
    async with rigged(tmp_path) as rig:
        github, rulesets = rig.github, rig.github.rulesets
        for bypass, expected in (("never", "!creating"), ("always", "")):
            rulesets.add("feature/*", creation={}, bypass=bypass)
            assert_finds(await rig.forge.obstacles(PULL), expected)
            rulesets.all.clear()

        github.protect()
        for role, switch, expected in (
            ("write", "required_signatures", "!commit.gpgSign"),
            ("write", "required_linear_history", "!linear history"),
            ("write", "restrictions", "!who may push"),
            ("write", "require_code_owner_reviews", "?code owner"),
            ("write", "lock_branch", ""),
            ("admin", "lock_branch", "!is locked"),
        ):
            github.access.roles[github.login], rulesets.classic = role, {switch}
            assert_finds(await rig.connect(github.token).obstacles(MERGE), expected)

        assert not (await rig.forge.rules("main")).resolved_threads
        github.protections[0].resolved_threads = True
        for role in ("write", "admin"):
            github.access.roles[github.login] = role
            assert (await rig.connect(github.token).rules("main")).resolved_threads
