"""The settings and rules on Gitea under which a PR could not be pushed or merged."""

import re
from collections.abc import AsyncIterator
from urllib.parse import quote

from autopilot.forges.forge import Diagnosis, IntendedPull
from autopilot.forges.http import Api
from autopilot.forges.obstacles import (
    EXEMPT,
    SIGN,
    failure,
    may_not_merge,
    of_method,
    warning,
)

_METHODS = {
    "squash": "allow_squash_merge",
    "merge": "allow_merge_commits",
    "rebase": "allow_rebase",
}


async def find_obstacles(api: Api, pull: IntendedPull) -> AsyncIterator[Diagnosis]:
    repository, base = await api.optional(""), pull.base
    shown = repository and await api.optional(f"/branches/{quote(base)}")
    if not shown:
        return  # `diagnose` says why
    name = repository["full_name"]
    if repository["archived"]:
        yield failure(f"{name} is archived. Unarchive it")
    elif not repository["has_pull_requests"]:
        yield failure(f"{name} has pull requests turned off. Enable them in its settings")
    else:
        allowed = [method for method, key in _METHODS.items() if repository[key]]
        for found in of_method(pull, allowed, "the repository's settings turn it off"):
            yield found
        if not shown["user_can_merge"]:
            for found in may_not_merge(pull, f"This account may not merge into {base}"):
                yield found
    if repository["permissions"]["admin"]:
        async for found in _of_protection(api, pull, shown["effective_branch_protection_name"]):
            yield found


async def _of_protection(api: Api, pull: IntendedPull, of_base: str) -> AsyncIterator[Diagnosis]:
    """Only an administrator may read the rules. Of those that match a branch, the first counts."""
    rules, base, branch = await api.optional("/branch_protections") or [], pull.base, pull.branch
    if any(rule["rule_name"] == of_base and rule["require_signed_commits"] for rule in rules):
        if not await _has_signing_key(api):
            fix = "Set SIGNING_KEY in its app.ini, or drop the rule"
            yield failure(f"{base} requires signed commits, and Gitea cannot sign a merge. {fix}")
        if not pull.signed:
            yield failure(f"{base} requires signed commits. {SIGN}")
    if not (rule := next((each for each in rules if _matches(each["rule_name"], branch)), None)):
        return
    named = f"The protection rule {rule['rule_name']}"
    if not rule["enable_push"]:
        yield failure(f"{named} forbids pushing to the branch {branch}. {EXEMPT}")
    elif rule["enable_push_whitelist"]:
        yield warning(f"{named} limits who may push to {branch}. Check that this account may")
    if rule["require_signed_commits"] and not pull.signed:
        yield failure(f"{named} takes only signed commits on {branch}. {SIGN}")


async def _has_signing_key(api: Api) -> bool:
    answers = [await api.probe(f"/signing-key.{kind}", 404) for kind in ("gpg", "pub")]
    return any(answer.is_success and answer.content for answer in answers)


def _matches(glob: str, branch: str) -> bool:
    pattern = re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    return bool(re.fullmatch(pattern, branch))
