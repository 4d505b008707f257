"""What a branch's rulesets and classic protection require, together."""

from collections import defaultdict
from urllib.parse import quote

from autopilot.forges.forge import Rules
from autopilot.forges.github.client import ExpiringCache, GitHubClient
from autopilot.forges.http import ApiJson

RequiredApps = dict[str, set[int]]  # a required check's name: the apps that it must come from
_Required = list[tuple[str, int | None]]  # names, each perhaps pinned to an app
_Source = tuple[Rules, _Required]

# REST shows classic approvals to administrators only, and a classic merge queue to nobody.
_GRAPHQL_RULES = """
query($owner: String!, $name: String!, $branch: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) { id }
    ref(qualifiedName: $ref) { refUpdateRule { requiredApprovingReviewCount } }
  }
}"""


class BranchRules:
    def __init__(self, client: GitHubClient) -> None:
        self._client = client
        self._graphql_rules: ExpiringCache[ApiJson] = ExpiringCache(client)
        self._latest: dict[str, Rules] = {}
        self._apps: dict[str, RequiredApps] = {}
        self._seen_strict: set[str] = set()

    def required_apps(self) -> RequiredApps:
        """Of every branch whose rules have been read."""
        return {name: ids for each in self._apps.values() for name, ids in each.items()}

    def learn_strict(self, branch: str) -> None:
        """Only administrators can read that classic protection is strict. Others find out."""
        self._seen_strict.add(branch)

    async def last_read(self, branch: str) -> Rules:
        return self._latest.get(branch) or await self.read(branch)

    async def read(self, branch: str) -> Rules:
        sources = [*await self._rulesets(branch), await self._classic(branch)]
        apps: RequiredApps = defaultdict(set)
        for _, required in sources:
            for name, app in required:
                if app and app > 0:  # -1 means any
                    apps[name].add(app)
        self._apps[branch] = dict(apps)
        self._latest[branch] = Rules(
            required_checks=frozenset(name for _, required in sources for name, _ in required),
            strict=any(rules.strict for rules, _ in sources),
            approvals=max(rules.approvals for rules, _ in sources),
            merge_queue=any(rules.merge_queue for rules, _ in sources),
            resolved_threads=any(rules.resolved_threads for rules, _ in sources),
        )
        return self._latest[branch]

    async def _rulesets(self, branch: str) -> list[_Source]:
        # Any token that sees the repository may read these, so a refusal means that there are
        # none: a private repository on the free plan, or an old Enterprise Server.
        path = f"/rules/branches/{quote(branch, safe='')}"
        listed = await self._client.pages_if_readable("rulesets", path)
        return [_from_ruleset(rule["type"], rule.get("parameters") or {}) for rule in listed or ()]

    async def _classic(self, branch: str) -> _Source:
        client, path = self._client, f"/branches/{quote(branch, safe='')}"
        summary = (await client.optional(path, missing=(404,)) or {}).get("protection") or {}
        if not summary.get("enabled"):
            return Rules(), []
        path += "/protection"
        whole = await client.optional(path) if await client.can_read(path, path) else None
        more = await self._graphql_rules.get(
            branch,
            lambda: client.query(_GRAPHQL_RULES, branch=branch, ref=f"refs/heads/{branch}"),
            version=(summary, whole),
        )
        checks = (whole or summary).get("required_status_checks") or {}
        reviews = (whole or {}).get("required_pull_request_reviews") or {}
        for_us = (more["ref"] or {}).get("refUpdateRule") or {}
        rules = Rules(
            strict=checks.get("strict", branch in self._seen_strict),
            approvals=reviews.get("required_approving_review_count")
            or for_us.get("requiredApprovingReviewCount")
            or 0,
            merge_queue=more["mergeQueue"] is not None,
        )
        required: _Required = [(name, None) for name in checks.get("contexts", ())]
        required += [(check["context"], check["app_id"]) for check in checks.get("checks", ())]
        return rules, [] if checks.get("enforcement_level") == "off" else required


def _from_ruleset(kind: str, parameters: ApiJson) -> _Source:
    rules = Rules(
        strict=parameters.get("strict_required_status_checks_policy", False),
        approvals=parameters.get("required_approving_review_count", 0),
        merge_queue=kind == "merge_queue",
        resolved_threads=parameters.get("required_review_thread_resolution", False),
    )
    required = parameters.get("required_status_checks", ())
    return rules, [(check["context"], check.get("integration_id")) for check in required]
