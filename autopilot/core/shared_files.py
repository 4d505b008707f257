"""The `shared` setting: files that PRs edit side by side, each with a rule for its conflicts."""

from collections.abc import Collection, Mapping

from autopilot.core.claims import covers

UNION = "union"  # keep the lines of both sides. Any other rule is a command


def rule_for(shared: Mapping[str, str], path: str) -> str | None:
    """The file's own entry, else the first that covers it."""
    covering = (rule for key, rule in shared.items() if covers((key,), path))
    return shared.get(path) or next(covering, None)


def without_shared(claims: tuple[str, ...], shared: Collection[str]) -> tuple[str, ...]:
    keys = tuple(shared)

    def is_shared(claim: str) -> bool:
        # `docs/*` matches the text `docs/**`, which claims far more.
        return claim in keys or covers(keys, claim.replace("**", "…/…").replace("*", "…"))

    return tuple(claim for claim in claims if not is_shared(claim))
