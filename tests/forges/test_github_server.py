"""The test server itself: it has GitHub's traps, and its validation can fail."""

import graphql
import httpx
import pytest

from tests.support.github import description
from tests.support.github.rig import rigged
from tests.support.github.server import GitHubServer


@pytest.fixture
async def rig(tmp_path):
    async with rigged(tmp_path) as rig:
        github = rig.github
        headers = {"Authorization": f"Bearer {github.token}", "X-GitHub-Api-Version": "2022-11-28"}
        with httpx.Client(base_url=f"{github.url}/api/v3/repos/{github.repo}") as rig.http:
            rig.http.headers.update(headers)
            yield rig


async def test_traffic_that_breaks_githubs_description_is_a_violation(rig):
    description.require()
    rig.pull(draft=True)
    rig.http.put("/pulls/1/merge", json={"shaa": "abc"})
    rig.http.put("/pulls/1/merge", json={"merge_method": "octopus"})
    rig.http.get("/pulls", params={"branch": "work"})
    rig.http.post(f"{rig.github.url}/api/graphql", json={"query": "query { viewer { nick } }"})
    rig.github.pulls[1].state = "ajar"
    rig.http.get("/pulls/1")
    violations, rig.github.violations = rig.github.violations, []
    for word, violation in zip(
        ["shaa", "octopus", "branch", "nick", "ajar"], violations, strict=True
    ):
        assert word in violation


def test_githubs_schema_allows_all_that_the_fallback_does():
    description.require()
    fallback, real = description.fallback_graphql_schema(), description.graphql_schema()
    assert graphql.find_breaking_changes(fallback, real) == []
    for name, fields in description.GRAPHQL_FIELDS.items():
        assert set(fallback.type_map[name].fields) == set(fields.split())


def test_without_the_description_it_still_serves_except_in_ci(tmp_path, monkeypatch):
    monkeypatch.setattr(description, "OCTOKIT", tmp_path / "missing")
    monkeypatch.delenv("CI", raising=False)
    with GitHubServer(tmp_path) as github:
        github.push("main", {"README.md": "Hello"})
        with httpx.Client(headers={"Authorization": f"Bearer {github.token}"}) as http:
            rest = http.get(f"{github.url}/api/v3/repos/{github.repo}")
            graph = http.post(f"{github.url}/api/graphql", json={"query": "{ viewer { login } }"})
    assert rest.json()["full_name"] == github.repo
    assert graph.json() == {"data": {"viewer": {"login": github.login}}}

    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="description is not installed"):
        GitHubServer(tmp_path / "in CI")


async def test_it_has_the_traps_that_the_docs_describe(rig):
    parent, child = rig.pull("parent"), rig.pull("child", "parent")
    assert len(rig.http.get("/pulls?head=child").json()) == 2
    assert len(rig.http.get("/pulls?head=acme:child").json()) == 1
    assert [rig.http.get("/pulls/1").json()["mergeable"] for _ in range(2)] == [None, True]

    rig.github.protect(checks=["never"])
    assert rig.http.put("/pulls/1/merge", json={"sha": parent.head}).status_code == 405
    rig.github.access.roles["pilot"] = "admin"
    assert rig.http.put("/pulls/1/merge", json={"sha": parent.head}).status_code == 200
    rig.github.bare.git("branch", "-D", "parent")
    assert rig.http.get(f"/pulls/{child.number}").json()["state"] == "closed"
