"""Reads from a commit's files whatever decides which checks it gets."""

import re
from dataclasses import dataclass

from autopilot.core.base import Sha
from autopilot.git.repository import Repository

_WORKFLOWS = (".github/workflows", ".gitea/workflows", ".forgejo/workflows")
_OTHER_SERVICES = (
    *(".appveyor.yml", "appveyor.yml", ".azure-pipelines", "azure-pipelines.yml", ".buildkite"),
    *("buildspec.yml", ".circleci", ".cirrus.yml", ".cirrus.star", "cloudbuild.yaml"),
    *(".drone.yml", ".drone.jsonnet", ".drone.star", ".gitlab-ci.yml", "Jenkinsfile"),
    *(".semaphore", ".teamcity", ".tekton", ".travis.yml", ".zuul.yaml"),
    *(".woodpecker", ".woodpecker.yml", ".woodpecker.yaml"),
)
# These match too much rather than too little, which costs only a wait.
_PR_TRIGGER = re.compile(r"\b(push|pull_request\w*)\b")
_WORKFLOW_FILTER = re.compile(r"\bpaths(-ignore)?['\"]?\s*:")
_OTHER_FILTER = re.compile(r"\b(paths?|only_commits|skip_commits)\b|change", re.IGNORECASE)


@dataclass(frozen=True)
class CiConfig:
    files: str  # their names and ids
    runs_on_prs: bool  # so a PR with no check may only be waiting in a queue
    filters_by_path: bool  # so one PR's checks say nothing of a PR that changes other files


async def read_ci_config(repo: Repository, commit: Sha) -> CiConfig:
    listing = await repo.git("ls-tree", "-r", "-z", commit, "--", *_WORKFLOWS, *_OTHER_SERVICES)
    runs = filters = False
    for path in (line.partition("\t")[2] for line in listing.split("\0") if " blob " in line):
        text, is_workflow = await repo.read(commit, path) or "", path.startswith(_WORKFLOWS)
        runs |= not is_workflow or bool(_PR_TRIGGER.search(text))
        filters |= bool((_WORKFLOW_FILTER if is_workflow else _OTHER_FILTER).search(text))
        if runs and filters:
            break
    return CiConfig(listing, runs, filters)
