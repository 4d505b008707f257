"""Finds what the token or App lacks, and names it as GitHub's settings pages do."""

from collections.abc import AsyncIterator, Mapping
from urllib.parse import quote

from autopilot.forges.forge import Diagnosis
from autopilot.forges.github.client import GitHubClient
from autopilot.forges.hosted_tracker import issues_turned_off
from autopilot.forges.http import ApiJson
from autopilot.forges.obstacles import renamed

_NO_COMMIT = "0" * 40
_NEEDS = {
    "contents": ("write", "Contents", "push and merge"),
    "pull_requests": ("write", "Pull requests", "open PRs and comment"),
    "statuses": ("write", "Commit statuses", "read and set statuses"),
    "actions": ("write", "Actions", "read logs and run failed jobs again"),
    "checks": ("read", "Checks", "read check runs"),
}


async def diagnose(
    client: GitHubClient, base: str, app_permissions: Mapping[str, str] | None
) -> AsyncIterator[Diagnosis]:
    name = client.given_name
    answer = await client.probe("", 404)
    if not answer.is_success:
        yield Diagnosis(
            False,
            f"GitHub shows this token no repository {name}. Check forge.repo, and give the token "
            "access to it (a classic token needs the `repo` scope)",
        )
        return
    repository, login = client.read(answer), await client.login()
    given, name = name, repository["full_name"]
    yield Diagnosis(True, f"GitHub: {name}, as {login}")
    if given.lower() != name.lower():
        yield renamed(given, name)
    if (await client.probe(f"/branches/{quote(base, safe='')}", 403, 404)).status_code == 404:
        yield Diagnosis(False, f"{name} has no branch {base}. Push it, or set `base`")

    if login.removesuffix("[bot]") == "github-actions":
        message = "What a workflow's GITHUB_TOKEN pushes starts no CI. Use an App or your own token"
        yield Diagnosis(False, message)
    elif app_permissions is not None:
        for key, (level, _, _) in _NEEDS.items():
            yield _permission(key, app_permissions.get(key) in (level, "write"))
    elif not login.endswith("[bot]") and not repository.get("permissions", {}).get("push"):
        yield Diagnosis(False, f"{login} cannot push to {name}. Give that account write access")
    elif (scopes := answer.headers.get("x-oauth-scopes")) is not None:
        yield _scopes(set(scopes.replace(",", " ").split()), repository)
    else:
        async for diagnosis in _fine_grained(client, base):
            yield diagnosis
    if trouble := await _trouble_with_issues(client, repository, app_permissions):
        yield Diagnosis(True, trouble, warning=True)


async def _trouble_with_issues(
    client: GitHubClient, repository: ApiJson, app_permissions: Mapping[str, str] | None
) -> str | None:
    """Only a warning, since plans from files need no issues."""
    if not repository.get("has_issues", True):
        return issues_turned_off(repository["full_name"])
    if app_permissions is not None:
        granted = app_permissions.get("issues") == "write"
    else:  # there is no issue 0
        tried = await client.write("PATCH", "/issues/0", {"state": "open"}, (403, 404, 410, 422))
        granted = tried.status_code != 403
    missing = (
        "The permission Issues: write is missing. Grant it, to plan from issues and close them"
    )
    return None if granted else missing


def _permission(key: str, granted: bool) -> Diagnosis:
    level, title, purpose = _NEEDS[key]
    if granted:
        return Diagnosis(True, f"{title}: {level}")
    return Diagnosis(False, f"The permission {title}: {level} is missing. Grant it, to {purpose}")


def _scopes(scopes: set[str], repository: ApiJson) -> Diagnosis:
    if "repo" not in scopes and (repository["private"] or "public_repo" not in scopes):
        return Diagnosis(False, "The token lacks the `repo` scope. Add it in the token's settings")
    note = "" if "workflow" in scopes else ", but without `workflow` it cannot push workflow files"
    return Diagnosis(True, f"The token has the scope that it needs{note}", warning=bool(note))


async def _fine_grained(client: GitHubClient, base: str) -> AsyncIterator[Diagnosis]:
    """Such a token does not say what it may do, so each write is tried on what cannot exist."""
    harmless_writes: dict[str, tuple[str, str, ApiJson]] = {
        "contents": ("PUT", "/pulls/0/merge", {"sha": _NO_COMMIT}),
        "pull_requests": ("POST", "/pulls", {"title": "None", "head": base, "base": base}),
        "statuses": ("POST", f"/statuses/{_NO_COMMIT}", {"state": "pending"}),
        "actions": ("POST", "/actions/runs/0/rerun-failed-jobs", {}),
    }
    for key, (method, path, body) in harmless_writes.items():
        if (await client.write(method, path, body, (403, 404, 422))).status_code == 403:
            yield _permission(key, granted=False)
    check_runs = await client.probe(f"/commits/{quote(base, safe='')}/check-runs", 403, 404, 422)
    if check_runs.status_code == 403:
        yield Diagnosis(
            True,
            "The token has no Checks permission, so CI is read from Actions and commit statuses "
            "alone. If other apps report check runs, use a classic token or an App",
            warning=True,
        )
