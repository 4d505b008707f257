"""Rules about pushes, commits and merge methods. protection.py has those about checks and reviews.

github.rulesets.add("feature/*", creation={}, bypass="always")
github.rulesets.scans_for_secrets = True
github.rulesets.classic = {"lock_branch"}  # along with `github.protect()`
"""

import json
import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from tests.support.github.wire import REPO, route

FIRST_ID = 100
IN_GRAPHQL = {
    "requiresCodeOwnerReviews": "require_code_owner_reviews",
    "requiresLinearHistory": "required_linear_history",
    "requiresSignatures": "required_signatures",
}


@dataclass
class Ruleset:
    branches: str
    rules: dict  # type: parameters
    bypass: str


class Rulesets:
    def __init__(self):
        self.all = []
        self.scans_for_secrets = False
        self.classic = set()  # the switches of classic protection that are on, by their REST names

    def add(self, branches, *, bypass="never", **rules):
        self.all.append(Ruleset(branches, rules, bypass))

    def listed(self, branch):
        return [
            {"type": kind, "ruleset_id": id} | ({"parameters": parameters} if parameters else {})
            for id, ruleset in enumerate(self.all, FIRST_ID)
            if fnmatch(branch, ruleset.branches)
            for kind, parameters in ruleset.rules.items()
        ]

    def classic_in_rest(self):
        switches = self.classic - {"restrictions", "require_code_owner_reviews"}
        return {name: {"enabled": True} for name in switches}

    def classic_in_graphql(self):
        """It says nothing of a lock."""
        switches = {field: name in self.classic for field, name in IN_GRAPHQL.items()}
        return switches | {"viewerCanPush": "restrictions" not in self.classic}

    def for_hook(self):
        rules = [(each.branches, each.rules) for each in self.all if each.bypass == "never"]
        rules += [("*", {"secret_scanning": {}})] if self.scans_for_secrets else []
        program = {
            "PYTHON": sys.executable,
            "HOOK": str(Path(__file__).with_name("pre_receive.py")),
        }
        return program | {"RULES": json.dumps(rules)} if rules else {}


@route("GET", REPO + "/rulesets/{ruleset_id}")
def ruleset(github, request, ruleset_id):
    bypass = (
        github.rulesets.all[ruleset_id - FIRST_ID].bypass if ruleset_id >= FIRST_ID else "never"
    )
    return {"id": ruleset_id, "enforcement": "active", "current_user_can_bypass": bypass}
