"""Checks a plan's PRs against each other: ids, branches, requirements, dependencies and files."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from autopilot.config.paths import branch_error
from autopilot.config.shell_syntax import syntax_error
from autopilot.config.validation_errors import quoted, suggest
from autopilot.config.yaml import Document
from autopilot.core.claims import ClaimIndex, is_pattern
from autopilot.core.graph import find_cycle, lineages, unordered_overlaps
from autopilot.core.plan import PLAN_NODE, WHOLE_TODO, Pr, Requirement
from autopilot.core.problems import Problem
from autopilot.core.text import one_line, printable
from autopilot.plans.schema import PrEntry

MAX_ID = 64
MAX_REQUIREMENT = 8000  # characters, of its text and of its check
MAX_OVERLAP_WARNINGS = 10
_MAX_SUGGESTIONS = 20  # each costs a pass over every id


def id_error(id: str) -> str | None:
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", id) and len(id) <= MAX_ID:
        return None
    return (
        f"{quoted(id)} cannot be an id; use up to {MAX_ID} letters, digits, `-` and `_`, "
        "starting with a letter or digit"
    )


def check_ids(entries: Sequence[PrEntry], document: Document) -> None:
    first: dict[str, int] = {}
    for n, entry in enumerate(entries):
        if not document.fits("prs", n, "id"):
            continue
        error = id_error(entry.id)
        # Ids name folders, and macOS does not tell `a` from `A`.
        if (earlier := first.setdefault(entry.id.lower(), n)) != n:
            line = document.line("prs", earlier, "id")
            error = f"duplicate id {quoted(entry.id)}, first on line {line}; give each PR its own"
        if error:
            document.error(error, "prs", n, "id")


def check_branches(entries: Sequence[PrEntry], document: Document) -> None:
    first: dict[str, int] = {}
    for n, entry in enumerate(entries):
        first.setdefault(entry.branch.lower(), n)
    for n, entry in enumerate(entries):
        if not document.fits("prs", n, "branch"):
            continue
        error = branch_error(entry.branch)
        parts = [] if error else entry.branch.lower().split("/")
        for depth in range(1, len(parts) + 1):
            if (other := first.get("/".join(parts[:depth]), n)) == n:
                continue
            theirs = f"{quoted(entries[other].branch)}, the branch of {quoted(entries[other].id)}"
            if depth == len(parts):
                error = f"duplicate branch {theirs}; give each PR its own"
            else:
                error = f"git cannot hold {quoted(entry.branch)} beside {theirs}; rename one"
        if error:
            document.error(error, "prs", n, "branch")


def check_adoption(
    requirements: Sequence[Requirement], entries: Sequence[PrEntry], document: Document
) -> None:
    for n, entry in enumerate(entries):
        if entry.adopt and (requirements or len(entries) > 1):
            message = "a plan that adopts a PR has no other PR or requirement; move them to another"
            document.error(message, "prs", n, "adopt")
        if entry.adopt and (error := branch_error(entry.adopt.target)):
            document.error(error, "prs", n, "adopt", "target")


def check_requirements(
    requirements: Sequence[Requirement], entries: Sequence[PrEntry], document: Document
) -> None:
    if not requirements and isinstance(document.data, dict) and document.data.get("requirements"):
        return  # they could not be read, and that has been reported
    taken: set[str] = set()
    for n, requirement in enumerate(requirements):
        found = {
            "id": _requirement_id_error(requirement.id, taken),
            "text": _text_error(requirement),
            "check": _check_error(requirement),
        }
        for key, error in found.items():
            if error:
                document.error(error, "requirements", n, key)
        taken.add(requirement.id.lower())
    for n, entry in enumerate(entries):
        if requirements and entry.id.lower() == PLAN_NODE:
            message = f"the id `{PLAN_NODE}` stands for acceptance and amendment; choose another"
            document.error(message, "prs", n, "id")
    _check_coverage([requirement.id for requirement in requirements], entries, document)


def _requirement_id_error(id: str, taken: set[str]) -> str | None:
    if id.lower() == WHOLE_TODO:
        return f"the id `{WHOLE_TODO}` stands for the todo as a whole; choose another"
    if id.lower() in taken:
        return f"duplicate id {quoted(id)}; give each requirement its own"
    return id_error(id)


def _text_error(requirement: Requirement) -> str | None:
    if not one_line(requirement.text):
        return f"{quoted(requirement.id)} has no text; say what must be true"
    if len(requirement.text) > MAX_REQUIREMENT:
        return f"{quoted(requirement.id)} is over {MAX_REQUIREMENT:,} characters long; split it"
    return None


def _check_error(requirement: Requirement) -> str | None:
    if (check := requirement.check) is None:
        return None
    if len(check) > MAX_REQUIREMENT:
        cause = f"is over {MAX_REQUIREMENT:,} characters long; shorten it"
    elif printable(check) != check:
        cause = "holds a control character; remove it, or have `printf` make it"
    elif all(line.strip()[:1] in ("", "#") for line in check.split("\n")):
        cause = "has no command, so it would always pass; write one, or remove `check`"
    elif complaint := syntax_error(check):
        cause = f"cannot be parsed by bash ({complaint}); correct it"
    else:
        return None
    return f"the check of {quoted(requirement.id)} {cause}"


def _check_coverage(ids: Sequence[str], entries: Sequence[PrEntry], document: Document) -> None:
    covers = [(n, k, id) for n, entry in enumerate(entries) for k, id in enumerate(entry.covers)]
    unknown = [(n, k, id) for n, k, id in covers if id not in ids]
    for count, (n, k, id) in enumerate(unknown):
        suggesting = ids and count < _MAX_SUGGESTIONS
        fix = suggest(id, ids) if suggesting else "list it under `requirements`"
        message = f"{quoted(entries[n].id)} covers the unknown requirement {quoted(id)}; {fix}"
        document.error(message, "prs", n, "covers", k)
    if not all(document.fits("prs", n, "covers") for n in range(len(entries))):
        return
    covered = {id for _, _, id in covers}
    for n, id in enumerate(ids):
        if id not in covered:
            message = f"no PR covers the requirement {quoted(id)}; add it to a PR's `covers`"
            document.error(message, "requirements", n)


def check_dependencies(entries: Sequence[PrEntry], document: Document) -> bool:
    """Whether the PRs can be put in order."""
    position = {entry.id: n for n, entry in enumerate(entries)}
    unknown = [
        (n, k, id)
        for n, entry in enumerate(entries)
        for k, id in enumerate(entry.depends_on)
        if id not in position
    ]
    for count, (n, k, id) in enumerate(unknown):
        others = (other for other in position if other and other != entries[n].id)
        fix = suggest(id, others) if count < _MAX_SUGGESTIONS else "name a PR of this plan"
        message = f"{quoted(entries[n].id)} depends on unknown PR {quoted(id)}; {fix}"
        document.error(message, "prs", n, "depends_on", k)
    if cycle := find_cycle(entries):
        shown = cycle if len(cycle) <= 12 else [*cycle[:6], "…", *cycle[-5:]]
        message = f"dependency cycle {quoted(' → '.join(shown))}; remove one of these dependencies"
        document.error(message, "prs", position[cycle[0]], "depends_on")
    return not cycle and len(position) == len(entries)


def warn_of_overlaps(prs: Sequence[Pr], document: Document) -> None:
    """`prs` are as `for_ordering` gives them."""
    position = {pr.id: n for n, pr in enumerate(prs)}
    # A PR with no file list has a warning of its own.
    overlaps = unordered_overlaps([replace(pr, files=()) if not pr.files else pr for pr in prs])
    for earlier, later, shared in islice(overlaps, MAX_OVERLAP_WARNINGS):
        message = (
            f"{earlier} and {later} overlap on {quoted(shared)}, so they will not run together; "
            "add `depends_on` if the order matters"
        )
        document.warn(message, "prs", position[later])
    if rest := overlaps[MAX_OVERLAP_WARNINGS:]:
        message = f"{len(rest)} more PRs overlap with another and have no order; add `depends_on`"
        document.warn(message, "prs", position[rest[0][1]])


def missing_reads(
    prs: Sequence[Pr], lines: Mapping[str, Mapping[str, int]], folders: Sequence[Path]
) -> Iterator[Problem]:
    """Files to Read that are in none of `folders`, and that no dependency may create."""
    claimed = ClaimIndex()
    for position, pr in enumerate(prs):
        claimed.add(pr.files or (), position)
    lineage = lineages(prs)
    for position, pr in enumerate(prs):
        before = lineage[pr.id] & ~(1 << position)
        for path in pr.spec.reads:
            if any(_exists(folder, path) for folder in folders):
                continue
            if claimed.overlapping_owners((path,)) & before:
                continue
            message = (
                f"the File to Read {quoted(path)} is not in the checkout, and no dependency of "
                f"{pr.id} lists it; correct the path, or depend on the PR that creates it"
            )
            yield Problem(message, pr.spec_file, lines[pr.spec_file][path], "warning")


def _exists(folder: Path, path: str) -> bool:
    if os.path.lexists(folder / path):
        return True
    return is_pattern(path) and any(glob.iglob(path, root_dir=folder, recursive=True))
