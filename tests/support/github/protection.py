"""The repository's settings, classic branch protection and rulesets."""

from dataclasses import dataclass, field

from tests.support.github.wire import REPO, Refusal, found, page, route

UPGRADE = "Upgrade to GitHub Pro or make this repository public to enable this feature."


@dataclass
class Protection:
    branch: str
    checks: dict = field(default_factory=dict)  # name: the id of the app it must come from, or None
    strict: bool = False
    approvals: int = 0
    dismiss_stale: bool = False
    merge_queue: bool = False
    resolved_threads: bool = False
    ruleset: bool = False  # else classic protection, which exempts administrators


def classic(github, branch):
    return next((rule for rule in github.protections_of(branch) if not rule.ruleset), None)


def _status_checks(rule):
    checks = [{"context": name, "app_id": app} for name, app in rule.checks.items()]
    return {"contexts": list(rule.checks), "checks": checks}


@route("GET", REPO)
def repository(github, request):
    allowed = {
        "allow_squash_merge": "squash" in github.methods,
        "allow_merge_commit": "merge" in github.methods,
        "allow_rebase_merge": "rebase" in github.methods,
    }
    login = request.token.login
    role = {"admin": github.access.roles.get(login) == "admin", "push": github.access.writer(login)}
    return github.summary() | allowed | {"permissions": role | {"pull": True}}


@route("GET", REPO + "/branches/{branch}/protection", "administration")
def protection(github, request, branch):
    if github.free_plan:
        raise Refusal(403, UPGRADE)
    login = request.token.login
    found(request.token.expires or github.access.roles[login] == "admin" or None)
    if not (rule := classic(github, branch)):
        raise Refusal(404, "Branch not protected")
    body = {"enforce_admins": {"enabled": False}}
    body["required_conversation_resolution"] = {"enabled": rule.resolved_threads}
    if rule.checks:
        body["required_status_checks"] = _status_checks(rule) | {"strict": rule.strict}
    if rule.approvals:
        body["required_pull_request_reviews"] = {
            "required_approving_review_count": rule.approvals,
            "dismiss_stale_reviews": rule.dismiss_stale,
        }
    return body | github.rulesets.classic_in_rest()


@route("PUT", REPO + "/branches/{branch}/protection", "administration:write")
def protect(github, request, branch):
    if github.free_plan:
        raise Refusal(403, UPGRADE)
    found(github.access.roles.get(request.token.login) == "admin" or None)
    checks = request.body["required_status_checks"] or {"contexts": (), "strict": False}
    reviews = request.body["required_pull_request_reviews"] or {}
    approvals = reviews.get("required_approving_review_count", 0)
    github.protect(branch, checks=checks["contexts"], strict=checks["strict"], approvals=approvals)
    return {}


@route("GET", REPO + "/branches/{branch}", "contents")
def branch_summary(github, request, branch):
    rule = classic(github, branch)
    checks = _status_checks(rule or Protection(branch))
    checks["enforcement_level"] = "non_admins" if checks["contexts"] else "off"
    return {
        "name": branch,
        "commit": {"sha": found(github.tips.get(branch))},
        "protected": bool(github.protections_of(branch)),
        "protection": {"enabled": bool(rule), "required_status_checks": checks},
    }


@route("GET", REPO + "/rules/branches/{branch}")
def rules(github, request, branch):
    if github.free_plan:
        raise Refusal(403, UPGRADE)
    rulesets = [rule for rule in github.protections_of(branch) if rule.ruleset]
    listed = [
        {"type": kind, "parameters": parameters, "ruleset_id": number}
        for number, ruleset in enumerate(rulesets, 1)
        for kind, parameters in _rules_of(ruleset)
    ]
    return page(github, request, listed + github.rulesets.listed(branch))


def _rules_of(ruleset):
    if ruleset.checks:
        checks = [
            {"context": name} | ({"integration_id": app} if app else {})
            for name, app in ruleset.checks.items()
        ]
        strict = {"strict_required_status_checks_policy": ruleset.strict}
        yield "required_status_checks", {"required_status_checks": checks, **strict}
    if ruleset.approvals or ruleset.resolved_threads:
        reviews = {
            "required_approving_review_count": ruleset.approvals,
            "dismiss_stale_reviews_on_push": ruleset.dismiss_stale,
            "require_code_owner_review": False,
            "require_last_push_approval": False,
            "required_review_thread_resolution": ruleset.resolved_threads,
        }
        yield "pull_request", reviews
    if ruleset.merge_queue:
        queue = {
            "check_response_timeout_minutes": 60,
            "grouping_strategy": "ALLGREEN",
            "max_entries_to_build": 5,
            "max_entries_to_merge": 5,
            "merge_method": "SQUASH",
            "min_entries_to_merge": 1,
            "min_entries_to_merge_wait_minutes": 5,
        }
        yield "merge_queue", queue
