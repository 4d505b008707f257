"""Checks a plan's PRs against each other: ids, branches, requirements, dependencies and files."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from autopilot.config.paths import branch_error
from autopilot.config.validation_errors import quoted, suggest
from autopilot.config.yaml import Document
from autopilot.core.claims import ClaimIndex, is_pattern
from autopilot.core.graph import find_cycle, lineages, unordered_overlaps
from autopilot.core.plan import PLAN_NODE, WHOLE_TODO, Pr, Requirement
from autopilot.core.problems import Problem
from autopilot.plans.schema import PrEntry

MAX_ID = 64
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


def check_requirements(
    requirements: Sequence[Requirement], entries: Sequence[PrEntry], document: Document
) -> None:
    covered = {id for entry in entries for id in entry.covers}
    all_read = all(document.fits("prs", n, "covers") for n in range(len(entries)))
    known: set[str] = set()
    for n, requirement in enumerate(requirements):
        id = requirement.id
        if id == WHOLE_TODO:
            error = f"the id `{WHOLE_TODO}` stands for the todo as a whole; choose another"
        elif id in known:
            error = f"duplicate id {quoted(id)}; give each requirement its own"
        elif not requirement.text.strip():
            error = f"{quoted(id)} has no text; say what must be true"
        elif id not in covered and all_read:
            error = f"no PR covers the requirement {quoted(id)}; add it to a PR's `covers`"
        else:
            error = id_error(id) or ""
        if error:
            document.error(error, "requirements", n)
        known.add(id)
    unread = (
        not requirements and isinstance(document.data, dict) and document.data.get("requirements")
    )
    for n, entry in enumerate(entries):
        if requirements and entry.id.lower() == PLAN_NODE:
            message = f"the id `{PLAN_NODE}` stands for acceptance and amendment; choose another"
            document.error(message, "prs", n, "id")
        for k, id in enumerate(entry.covers):
            if id not in known and not unread:
                message = f"{quoted(entry.id)} covers the unknown requirement {quoted(id)}"
                document.error(f"{message}; list it under `requirements`", "prs", n, "covers", k)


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
