"""How the repository's commits are titled, for the planner to follow."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.core.text import one_line, start_of
from autopilot.git.repository import Repository

_LINTER_CONFIG = re.compile(r"\.commitlintrc(\.\w+)?|commitlint\.config\.\w+|\.gitlint|\.?cz\.toml")
_MAX_CONFIG = 3000


@dataclass(frozen=True)
class CommitStyle:
    subjects: list[str]
    configs: dict[str, str]  # the text of each file that sets rules for messages


async def commit_style(repo: Repository, commit: Sha, files: Iterable[str]) -> CommitStyle:
    names = sorted(filter(_LINTER_CONFIG.fullmatch, files))
    configs = {name: start_of(await repo.read(commit, name) or "", _MAX_CONFIG) for name in names}
    return CommitStyle(await recent_subjects(repo, commit, 10), configs)


async def recent_subjects(repo: Repository, commit: Sha, count: int) -> list[str]:
    log = ("log", f"-{count}", "--no-merges", "--no-show-signature", "--format=%s", commit, "--")
    return [one_line(subject) for subject in (await repo.git(*log)).splitlines() if subject]
