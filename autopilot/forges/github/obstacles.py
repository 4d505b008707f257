"""The settings and rules on GitHub under which a PR could not be pushed or merged."""

import re
from collections.abc import Iterator

from autopilot.forges.forge import Diagnosis, IntendedPull
from autopilot.forges.http import ApiJson
from autopilot.forges.obstacles import (
    EXEMPT,
    SIGN,
    failure,
    may_not_merge,
    of_method,
    warning,
)

RuleList = list[tuple[str, ApiJson]]  # the type and parameters of each, as a ruleset has them

_METHODS = {"squash": "squash_merge", "merge": "merge_commit", "rebase": "rebase_merge"}
_STOP_PUSHES = {
    "creation": "restricts creating",
    "update": "restricts updating",
    "pull_request": "requires a PR for each change to",
    "required_status_checks": "requires checks to pass before each push to",
    "required_deployments": "requires a deployment before each push to",
    "workflows": "requires workflows to pass before each push to",
}
_NEED_A_PERSON = {
    "require_code_owner_review": "a code owner's review, where its files have one",
    "require_last_push_approval": "somebody to approve its last push",
    "required_reviewers": "a review by certain teams",
    "required_deployment_environments": "a deployment, which autopilot does not start",
}


def find_obstacles(
    pull: IntendedPull, repository: ApiJson, of_base: RuleList, of_branch: RuleList
) -> Iterator[Diagnosis]:
    name = repository["full_name"]
    if repository.get("archived"):
        yield failure(f"{name} is archived. Unarchive it in its settings")
    if repository.get("has_pull_requests") is False:
        yield failure(f"{name} has pull requests turned off. Enable them in its settings")
    if "merge_queue" not in dict(of_base):  # a queue has a method of its own
        yield from _of_method(pull, repository, of_base)
    yield from _of_base(pull, of_base)
    yield from _of_branch(pull, of_branch)


def _of_method(pull: IntendedPull, repository: ApiJson, rules: RuleList) -> Iterator[Diagnosis]:
    # A token that cannot write is not shown the settings.
    ruled_out = {
        method: "the repository's settings turn it off"
        for method, key in _METHODS.items()
        if repository.get(f"allow_{key}") is False
    }
    for kind, parameters in rules:
        for method in _METHODS.keys() - (parameters.get("allowed_merge_methods") or _METHODS):
            ruled_out[method] = f"a ruleset of {pull.base} does not allow it"
        if kind == "required_linear_history":
            ruled_out["merge"] = f"{pull.base} requires a linear history"
        if kind == "required_signatures":
            ruled_out["rebase"] = f"{pull.base} requires signatures, which GitHub's rebase drops"
    allowed = [method for method in _METHODS if method not in ruled_out]
    return of_method(pull, allowed, ruled_out.get(pull.method or "", ""))


def _of_base(pull: IntendedPull, rules: RuleList) -> Iterator[Diagnosis]:
    base = pull.base
    for kind, parameters in rules:
        if kind == "update":
            yield from may_not_merge(pull, f"A ruleset restricts updates of {base}")
        elif kind == "lock_branch":
            yield failure(f"{base} is locked. Unlock it in its protection rule")
        elif kind == "restrictions":
            yield from may_not_merge(
                pull, f"This account is not among those who may push to {base}"
            )
        elif kind == "perhaps_restrictions" and pull.method:
            yield warning(f"This account may not push to {base}. Check that it may merge there")
        elif kind == "required_signatures" and not pull.signed:  # even if they are squashed
            yield failure(f"{base} takes only PRs whose commits are signed. {SIGN}")
        elif kind == "commit_message_pattern":
            yield warning(f"A commit message on {base} {_demand(parameters)}. That was not tried")
        elif pull.method == "merge":  # otherwise GitHub makes the commits that land
            yield from _of_email(pull, base, kind, parameters)
        for key in filter(parameters.get, _NEED_A_PERSON):
            yield warning(f"Each PR to {base} will wait for {_NEED_A_PERSON[key]}")


def _of_branch(pull: IntendedPull, rules: RuleList) -> Iterator[Diagnosis]:
    branch = pull.branch
    in_the_way = "non_fast_forward" if pull.force_pushes else "required_linear_history"
    for kind, parameters in rules:
        if kind in _STOP_PUSHES:
            yield failure(f"A ruleset {_STOP_PUSHES[kind]} the branch {branch}. {EXEMPT}")
        elif kind == "required_signatures" and not pull.signed:
            yield failure(f"A ruleset takes only signed commits on {branch}. {SIGN}")
        elif kind == "branch_name_pattern" and _breaks(branch, parameters):
            fix = "Change each PR's `branch` in plan.yaml, or the rule"
            yield failure(f"A branch's name {_demand(parameters)}, unlike {branch}. {fix}")
        elif kind == in_the_way:
            how = "force pushes" if pull.force_pushes else "merge commits"
            yield warning(f"A ruleset forbids {how} on {branch}, so it cannot catch up. {EXEMPT}")
        else:
            yield from _of_email(pull, branch, kind, parameters)


def _of_email(pull: IntendedPull, branch: str, kind: str, pattern: ApiJson) -> Iterator[Diagnosis]:
    email = {
        "commit_author_email_pattern": pull.author_email,
        "committer_email_pattern": pull.committer_email,
    }.get(kind)
    if email is not None and _breaks(email, pattern):
        demand = f"A commit's e-mail address on {branch} {_demand(pattern)}"
        yield failure(f"{demand}, unlike {email}. Set git's user.email")


def _breaks(text: str, rule: ApiJson) -> bool:
    pattern, plain = rule["pattern"], re.escape(rule["pattern"])
    forms = {"starts_with": f"^{plain}", "ends_with": f"{plain}$", "contains": plain}
    try:
        matches = bool(re.search(forms.get(rule["operator"]) or pattern, text))
    except re.error:  # GitHub's dialect is RE2
        return False
    return matches == bool(rule.get("negate"))


def _demand(rule: ApiJson) -> str:
    verbs = {"starts_with": "start with", "ends_with": "end with", "contains": "contain"}
    must = "must not" if rule.get("negate") else "must"
    return f"{must} {verbs.get(rule['operator'], 'match')} {rule['pattern']!r}"
