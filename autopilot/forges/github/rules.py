"""What a branch's rulesets and classic protection require, together."""

from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import quote

from autopilot.forges.forge import Rules
from autopilot.forges.github.client import ExpiringCache, GitHubClient
from autopilot.forges.github.obstacles import RuleList
from autopilot.forges.http import ApiJson

RequiredApps = dict[str, set[int]]  # a required check's name: the apps that it must come from
_Required = list[tuple[str, int | None]]  # names, each perhaps pinned to an app
_Source = tuple[Rules, _Required]

# REST shows most of classic protection to administrators only, and a classic merge queue to nobody.
_GRAPHQL_RULES = """
query($owner: String!, $name: String!, $branch: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    mergeQueue(branch: $branch) { id }
    ref(qualifiedName: $ref) {
      refUpdateRule {
        requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution
        requiresLinearHistory requiresSignatures viewerCanPush
      }
    }
  }
}"""


@dataclass(frozen=True)
class _Classic:
    rest: ApiJson  # all of it for an administrator, and else only the checks
    for_us: ApiJson  # GraphQL's `refUpdateRule`
    merge_queue: bool

    def enables(self, in_rest: str, in_graphql: str = "") -> bool:
        return bool((self.rest.get(in_rest) or {}).get("enabled") or self.for_us.get(in_graphql))

    @property
    def reviews(self) -> ApiJson:
        return self.rest.get("required_pull_request_reviews") or {}

    def as_rules(self) -> RuleList:
        """Under the names that rulesets have, where they have one."""
        # GitHub may also say that we cannot push where the rule only asks for a PR.
        asks_for_pr = self.for_us.get("requiredApprovingReviewCount") is not None
        restricted = "perhaps_restrictions" if asks_for_pr else "restrictions"
        in_force = {
            "required_linear_history": self.enables(
                "required_linear_history", "requiresLinearHistory"
            ),
            "required_signatures": self.enables("required_signatures", "requiresSignatures"),
            "lock_branch": self.enables("lock_branch"),
            "merge_queue": self.merge_queue,
            restricted: self.for_us.get("viewerCanPush") is False,
        }
        owners = {"require_code_owner_review": self.for_us.get("requiresCodeOwnerReviews")}
        rules: RuleList = [(kind, {}) for kind, enabled in in_force.items() if enabled]
        return [*rules, ("pull_request", self.reviews | owners)]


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
        sources = [_from_ruleset(*_typed(rule)) for rule in await self._rulesets(branch)]
        sources.append(self._from_classic(branch, await self._classic(branch)))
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

    async def of_base(self, branch: str) -> RuleList:
        """A right to bypass them does not count, since autopilot merges no PR that is blocked."""
        self._graphql_rules.forget(branch)  # a person may have just changed them
        classic = await self._classic(branch)
        return await self._binding(branch, "exempt") + (classic.as_rules() if classic else [])

    async def of_new_branch(self, branch: str) -> RuleList:
        """Classic protection cannot be read before the branch exists."""
        return await self._binding(branch, "exempt", "always")

    async def _binding(self, branch: str, *bypasses: str) -> RuleList:
        rules, bypassed = await self._rulesets(branch), set()
        for id in {rule["ruleset_id"] for rule in rules if "ruleset_id" in rule}:
            ruleset = await self._client.optional(f"/rulesets/{id}") or {}
            if ruleset.get("current_user_can_bypass") in bypasses:
                bypassed.add(id)
        return [_typed(rule) for rule in rules if rule.get("ruleset_id") not in bypassed]

    async def _rulesets(self, branch: str) -> list[ApiJson]:
        # Any token that sees the repository may read these, so a refusal means that there are
        # none: a private repository on the free plan, or an old Enterprise Server.
        path = f"/rules/branches/{quote(branch, safe='')}"
        return await self._client.pages_if_readable("rulesets", path) or []

    async def _classic(self, branch: str) -> _Classic | None:
        client, path = self._client, f"/branches/{quote(branch, safe='')}"
        summary = (await client.optional(path, missing=(404,)) or {}).get("protection") or {}
        if not summary.get("enabled"):
            return None
        path += "/protection"
        whole = await client.optional(path) if await client.can_read(path, path) else None
        more = await self._graphql_rules.get(
            branch,
            lambda: client.query(_GRAPHQL_RULES, branch=branch, ref=f"refs/heads/{branch}"),
            version=(summary, whole),
        )
        for_us = (more["ref"] or {}).get("refUpdateRule") or {}
        return _Classic(whole or summary, for_us, more["mergeQueue"] is not None)

    def _from_classic(self, branch: str, classic: _Classic | None) -> _Source:
        if not classic:
            return Rules(), []
        checks = classic.rest.get("required_status_checks") or {}
        rules = Rules(
            strict=checks.get("strict", branch in self._seen_strict),
            approvals=classic.reviews.get("required_approving_review_count")
            or classic.for_us.get("requiredApprovingReviewCount")
            or 0,
            merge_queue=classic.merge_queue,
            resolved_threads=classic.enables(
                "required_conversation_resolution", "requiresConversationResolution"
            ),
        )
        required: _Required = [(name, None) for name in checks.get("contexts", ())]
        required += [(check["context"], check["app_id"]) for check in checks.get("checks", ())]
        return rules, [] if checks.get("enforcement_level") == "off" else required


def _typed(rule: ApiJson) -> tuple[str, ApiJson]:
    return rule["type"], rule.get("parameters") or {}


def _from_ruleset(kind: str, parameters: ApiJson) -> _Source:
    rules = Rules(
        strict=parameters.get("strict_required_status_checks_policy", False),
        approvals=parameters.get("required_approving_review_count", 0),
        merge_queue=kind == "merge_queue",
        resolved_threads=parameters.get("required_review_thread_resolution", False),
    )
    required = parameters.get("required_status_checks", ())
    return rules, [(check["context"], check.get("integration_id")) for check in required]
