"""The server's pre-receive hook for push protection and rulesets. It answers in GitHub's layout.

$RULES maps each rule's type to its parameters, by the pattern of the branches that it is for.
"""

import json
import os
import re
import subprocess
import sys
from fnmatch import fnmatch

SECRET = re.compile(r"sk_test_\w{12,}")
ABSENT = "0" * 40


def git(*args):
    return subprocess.run(["git", *args], capture_output=True, text=True).stdout


def changed(commit):
    listing = git(
        "diff-tree", "-r", "-c", "--no-commit-id", "--name-only", "--diff-filter=d", commit
    )
    return listing.splitlines()


def secrets(commits, web):
    for commit in commits:
        for path in changed(commit):
            for number, line in enumerate(git("show", f"{commit}:{path}").split("\n"), 1):
                if SECRET.search(line):
                    yield "  —— Test Key ——————————"
                    yield "   locations:"
                    yield f"     - commit: {commit}"
                    yield f"       path: {path}:{number}"
                    yield f"   {web}/security/secret-scanning/unblock-secret/2aB{number}"


def violations(rules, old, commits):
    if "creation" in rules and old == ABSENT:
        yield "- Cannot create ref due to creations being restricted."
    unsigned = [commit for commit in commits if "\ngpgsig" not in git("cat-file", "commit", commit)]
    if "required_signatures" in rules and unsigned:
        yield from ("- Commits must have verified signatures.", *unsigned)
    if rule := rules.get("commit_author_email_pattern"):
        emails = (git("log", "-1", "--format=%ae", commit).strip() for commit in commits)
        if not all(email.endswith(rule["pattern"]) for email in emails):
            yield f"- Commit author email address must end with {rule['pattern']}"
    if rule := rules.get("file_path_restriction"):
        paths = {path for commit in commits for path in changed(commit)}
        if named := paths.intersection(rule["restricted_file_paths"]):
            yield from ("- GITHUB PUSH PROTECTION", "    - File path is restricted", *named)


def main():
    old, new, ref = input().split()
    rules = {}
    for pattern, each in json.loads(os.environ["RULES"]):
        rules |= each if fnmatch(ref.removeprefix("refs/heads/"), pattern) else {}
    commits = git("rev-list", new, "--not", "--all").split() if new != ABSENT else []
    said = list(violations(rules, old, commits))
    if "secret_scanning" in rules and (found := list(secrets(commits, os.environ["WEB"]))):
        said += ["- GITHUB PUSH PROTECTION", "    - Push cannot contain secrets", *found]
    if said:
        print(f"error: GH013: Repository rule violations found for {ref}.", *said, sep="\n")
    return bool(said)


if __name__ == "__main__":
    sys.exit(main())
