"""What would keep a PR from being pushed or merged, found before any work is done."""

from collections.abc import Collection, Iterator

from autopilot.forges.forge import Diagnosis, IntendedPull

SIGN = "Set commit.gpgSign in git, with a key that the forge knows as yours"
EXEMPT = "Exempt the branches of PRs from that rule"


def failure(text: str) -> Diagnosis:
    return Diagnosis(False, text)


def warning(text: str) -> Diagnosis:
    return Diagnosis(True, text, warning=True)


def renamed(old: str, new: str) -> Diagnosis:
    fix = "Put the new name in the remote's URL, and in forge.repo if that is set"
    return warning(f"{old} is now {new}. That works until somebody takes the old name. {fix}")


def of_method(pull: IntendedPull, allowed: Collection[str], why: str) -> Iterator[Diagnosis]:
    if pull.method and pull.method not in allowed:
        other = f"Set merge.method to {' or '.join(allowed)}, or change" if allowed else "Change"
        yield failure(f"merge.method is {pull.method}, but {why}. {other} that on the forge")


def may_not_merge(pull: IntendedPull, cause: str) -> Iterator[Diagnosis]:
    if pull.method:
        yield failure(f"{cause}. Change that, or set `merge: {{mode: manual}}` and merge by hand")
