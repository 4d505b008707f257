"""Reads what Claude Code says of its account: who paid for a job, and what a failure means."""

import re
from dataclasses import dataclass, field

from autopilot.agents.adapter import ErrorClass, ProviderError, classify_status
from autopilot.agents.json_extract import Json, amount, text_at
from autopilot.agents.refusals import is_refusal, refusal

_ERRORS: dict[str, ErrorClass] = {
    "authentication_failed": "refused",
    "oauth_org_not_allowed": "refused",
    "account_on_hold": "refused",
    "verification_required": "refused",
    "cloud_credential_error": "refused",
    "billing_error": "refused",
    "rate_limit": "limit",
    "overloaded": "limit",
    "server_error": "limit",
}
# These come as HTTP 400, like a request that is malformed.
_EXTRA_USAGE = re.compile(r"extra usage|usage credits")
_DISABLED = "organization has been disabled"


@dataclass
class Usage:
    """Of one job."""

    has_key: bool = False
    was_subscription: bool = False  # in the job that this one resumes
    # The last `rate_limit_info`. Only a subscription gets any: `apiKeySource` is "none" for
    # gateways and clouds too.
    limits: Json = field(default_factory=dict)
    requests: dict[str, int] = field(default_factory=dict)  # the tokens of each, in order
    extra_from: int | None = None  # the first of those on extra usage

    def note_limits(self, limits: Json) -> None:
        self.limits = limits
        if self._on_extra_usage and self.extra_from is None:
            self.extra_from = max(0, len(self.requests) - 1)  # the event may follow its request

    @property
    def subscription(self) -> bool:
        """Until a request succeeds, any cost is that of an earlier job which was stopped."""
        unknown = not any(self.requests.values())
        return not self.has_key and bool(self.limits or (unknown and self.was_subscription))

    @property
    def paid_share(self) -> float:
        """How much of the list price is real money."""
        if not self.subscription:
            return 1
        if self.extra_from is None:
            return 0
        tokens = list(self.requests.values())
        return sum(tokens[self.extra_from :]) / sum(tokens) if sum(tokens) else 1

    def error(self, name: str, status: float | None, detail: str) -> ProviderError:
        """`name` is Claude Code's word for what went wrong with a request."""
        capped = status in (400, 429) and is_refusal(detail)
        if capped or (status == 400 and _EXTRA_USAGE.search(detail)):
            return refusal(detail, self._reset)
        if status == 400 and _DISABLED in detail:
            return ProviderError("refused", detail)
        outcome = _ERRORS.get(name) or classify_status(status)
        used_up = name == "rate_limit" and status in (429, None) and not self._on_extra_usage
        return ProviderError(outcome, detail, self._reset if used_up else None)

    @property
    def _on_extra_usage(self) -> bool:
        return bool(self.limits.get("isUsingOverage") or self.limits.get("overageInUse"))

    @property
    def _reset(self) -> float | None:
        """If the subscription is used up: when it, or else its extra usage, is back."""
        windows = {"status": "resetsAt", "overageStatus": "overageResetsAt"}
        times = [
            amount(self.limits.get(reset))
            for status, reset in windows.items()
            if text_at(self.limits, status) == text_at(self.limits, "status") == "rejected"
        ]
        return min(filter(None, times), default=None)
