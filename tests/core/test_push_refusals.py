"""A forge's refusal of a push is read for who can fix it."""

import pytest

from autopilot.core import refusals

RULES = "remote: error: GH013: Repository rule violations found for refs/heads/a.\nremote: "
PROTECTION = f"{RULES}- GITHUB PUSH PROTECTION\nremote:     "


@pytest.mark.parametrize(
    ("output", "secret"),
    [
        (f"{PROTECTION}- Push cannot contain secrets", True),
        ("remote: error GH009: Secrets detected! This push failed.", True),
        (f"{PROTECTION}- File path is restricted\nremote:   signoff.py", False),
        ("remote: error: GH001: Large files detected.", False),
        ("remote: error: branch a is protected from changing file Makefile", False),
    ],
)
def test_what_is_about_a_file(output, secret):
    assert refusals.is_about_files(output) and refusals.is_about_a_secret(output) == secret


@pytest.mark.parametrize(
    ("output", "fix"),
    [
        (f"{RULES}- Commits must have verified signatures.", "commit.gpgSign"),
        (f"{RULES}- Cannot create ref due to creations being restricted.", "Exempt"),
        (f"{RULES}- Cannot force-push to this branch", "Exempt"),
        (f"{RULES}- Changes must be made through a pull request.", "Exempt"),
        (f"{RULES}- Branch name must match ^ticket/", "`branch`"),
        (f"{RULES}- Commit message must start with a ticket", "title"),
        ("remote: error: GH006: Protected branch update failed for refs/heads/a.", "Exempt"),
        ("remote: error: GH007: Your push would publish a private email address.", "user.email"),
        ("remote: error: GH008: Your push referenced 1 unknown Git LFS object", "as it says"),
        ("remote: error: branch a is protected from force push", "Exempt"),
        ("remote: 'refs/heads/a' exists; cannot create 'refs/heads/a/b'", "`branch`"),
        ("remote: commits must be signed off", "signoff"),
    ],
)
def test_a_rule_comes_with_its_fix(output, fix):
    assert not refusals.is_about_files(output) and fix in refusals.fix_for_server_rule(output)


def test_anything_else_is_a_hooks_verdict_on_the_code():
    output = "remote: lint: a.py:3: unused import\n!\ta:b\t[remote rejected] (hook declined)"
    assert not (refusals.is_about_files(output) or refusals.is_server_rule(output))
