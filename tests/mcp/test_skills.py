"""The shipped skills, each rule of the checker, and the installer."""

import json
import shlex
import shutil

import pytest
import skills_ref

from autopilot.cli.main import build_app
from autopilot.core.problems import BadInput
from autopilot.mcp.catalog import TOOLS
from autopilot.skills import install
from autopilot.skills.check import check_skills, skill_folders
from autopilot.skills.router import Router
from autopilot.storage.state_paths import shipped
from scripts.skill_authoring.__main__ import authoring_problems

SHIPPED = shipped("references/skills")
SKILL, CASES, BASELINE = "SKILL.md", "acceptance/TRIGGER_TESTS.md", "acceptance/BASELINE.md"
NAME = "autopilot-stop-work"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "skills")


@pytest.fixture
def skill(tmp_path):
    """Outside its bundle, with a baseline of its own."""
    folder = shutil.copytree(SHIPPED / NAME, tmp_path / NAME)
    assert check_skills(folder, TOOLS, freeze=True).problems == []
    return folder


@pytest.fixture
def skills(capsys):
    def command(*arguments, expect=0):
        assert build_app()(["skills", *map(str, arguments)]) == expect
        return capsys.readouterr()

    return command


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def errors_in(folder, **mode):
    return "\n".join(map(str, check_skills(folder, TOOLS, **mode).problems))


def authoring_errors(bundle):
    return "\n".join(map(str, authoring_problems(bundle)))


def test_all_twelve_keep_the_authoring_rules():
    assert authoring_errors(SHIPPED) == ""


def test_all_twelve_pass_the_reference_validator():
    assert [skills_ref.validate(folder) for folder in skill_folders(SHIPPED)] == [[]] * 12


def test_all_twelve_pass_the_strict_check_at_the_documented_rates(skills):
    said = skills("check", SHIPPED, "--strict").out
    assert "12 skills checked" in said
    assert said.splitlines()[-1] in shipped("docs/mcp.md").read_text()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("---\nname", "name", "SKILL.md:1: error: there is no front matter"),
        (f"name: {NAME}\n", "", "`name`"),
        (f"name: {NAME}", "name: other", "SKILL.md:2: error: the name `other` is not the folder's"),
        (f"name: {NAME}", "name: Stop", "cannot be a skill's name"),
        (f"name: {NAME}", "name: stop--work", "cannot be a skill's name"),
        (f"name: {NAME}", "name: stop-", "cannot be a skill's name"),
        (f"name: {NAME}", f"name: {'a' * 65}", "shorten it to 64"),
        ("description: >-", "description: ''\nallowed-tools: >-", "`description` is empty"),
        ("safely", "x" * 1024, "shorten it to 1024"),
        ("Needs the", "x" * 500, "shorten it to 500"),
        ("license:", "hooks:", "`hooks`"),
    ],
)
def test_the_standard_is_held_as_the_reference_validator_holds_it(skill, old, new, words):
    edit(skill / SKILL, old, new)
    assert words in errors_in(skill)
    assert skills_ref.validate(skill)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (SKILL, "license: Apache-2.0\n", "", "there is no `license`"),
        (SKILL, "safely", "x" * 300, "write 60 to 480"),
        (SKILL, "description: >-", "description: Stop\nallowed-tools: >-", "has 4 characters"),
        (SKILL, "description: >-", "description: Quiet\nallowed-tools: >-", "names no action"),
        (SKILL, '"stop everything", ', "", "quotes 3 triggers"),
        (SKILL, "safely", "<b>safely</b>", "holds markup"),
        (SKILL, "Side effects: cancels", "It cancels", "does not warn that `autopilot_steer`"),
        (SKILL, "## When to use", "## Why", "`## When to use` is missing"),
        (SKILL, "## Tools chained", "## Tools", "`## Tools chained` is missing"),
        (SKILL, "## Scopes required", "## Scopes", "`## Scopes required` is missing"),
        (SKILL, "## Side effects", "## Effects", "`## Side effects` is missing"),
        (SKILL, "## Worked example", "## Example", "`## Worked example` is missing"),
        (SKILL, "in a hurry", "with autopilot_approve", "has no tool `autopilot_approve`"),
        (SKILL, "- `autopilot_list`", "- `list_plans`", "has no tool `list_plans`"),
        (SKILL, "- `autopilot_", "- Call `autopilot_", "no tool is listed"),
        (SKILL, "`autopilot:steer`", "`autopilot:read`", "needs the scope `autopilot:steer`"),
        (SKILL, "- Agents are stopped", "- None. Agents are stopped", "has side effects"),
        (CASES, '- "Kill the', "Kill the", "3 positive cases"),
        (CASES, '- "Skip pr3', "Skip pr3", "3 negative cases"),
        (CASES, "Kill the migration run right now", "Stop everything", "copies the description"),
        (BASELINE, "---\nversion", "version", "no pass rate is frozen"),
        (BASELINE, "tfidf-1", "other", "measured with `other`"),
        (BASELINE, "version: 1", "version: 2", "version"),
    ],
)
def test_a_strict_rule_fails_only_the_strict_check(skill, file, old, new, words):
    edit(skill / file, old, new)
    assert words in errors_in(skill, strict=True)
    assert errors_in(skill) == ""


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Call: ", "Then: ", "makes 0 calls"),
        ("You: ", "Call: autopilot_list {}\nYou: ", "makes 5 calls"),
        ("Call: autopilot_list", "Call: autopilot_history", "not under `## Tools chained`"),
        ("Call: autopilot_list", "Call: list_plans", "has no tool `list_plans`"),
        ('{"matching": "migration"}', "{matching}", "no JSON object"),
    ],
)
def test_a_shipped_skills_example_must_be_one_that_can_be_replayed(bundle, old, new, words):
    edit(bundle / NAME / SKILL, old, new)
    assert words in authoring_errors(bundle)


def test_a_users_folder_of_skills_needs_no_manifest(skill, skills):
    skills("check", skill.parent, "--freeze")
    assert "1 skill checked" in skills("check", skill.parent, "--strict").out


@pytest.mark.parametrize("file", [CASES, BASELINE])
def test_a_missing_acceptance_file_is_named(skill, file):
    (skill / file).unlink()
    assert file in errors_in(skill, strict=True)


def test_the_manifest_lists_each_skill_once_and_three_to_a_group(bundle):
    manifest = json.loads((bundle / "manifest.json").read_text())
    entries = manifest["skills"]
    entries[0]["id"], entries[1]["path"], entries[2] = "ghost", "elsewhere", entries[3]
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    found = authoring_errors(bundle)
    for words in ("no skill `ghost`", "path is wrong", "twice", "not listed", "`history` has 4"):
        assert words in found


def test_a_drop_in_routing_fails_until_it_is_frozen(bundle, skills):
    # A rival's description starts to draw this skill's requests.
    rival = bundle / "autopilot-survey-work" / SKILL
    edit(rival, "Read-only.", "Production down, halt agents, kill migration right now. Read-only.")
    said = skills("check", bundle / NAME, "--strict", expect=2).err
    assert "BASELINE.md:4: error: positive cases dropped" in said
    assert "goes to autopilot-survey-work" in said
    assert errors_in(bundle / NAME, freeze=True) == errors_in(bundle / NAME, strict=True) == ""


def test_a_folder_without_skills_is_not_a_pass(tmp_path):
    with pytest.raises(BadInput, match=r"no SKILL\.md"):
        check_skills(tmp_path, TOOLS)


@pytest.mark.parametrize(
    ("asked", "chosen"), [("merging it", "a"), ("the runs", "b"), ("plan", None), ("tea", None)]
)
def test_the_router_matches_stems_and_abstains_on_a_tie(asked, chosen):
    assert Router({"a": "Merge a plan", "b": "Running a plan"}).route(asked) == chosen


def test_install_serves_both_hosts_and_says_how_to_register(skills, home):
    said = skills("install").out
    for folder in (".claude/skills", ".agents/skills"):
        assert [skills_ref.validate(each) for each in (home / folder).iterdir()] == [[]] * 12
    commands = [shlex.split(line) for line in said.splitlines() if " mcp add " in line]
    assert [(words[0], words[-2:]) for words in commands] == [
        ("claude", ["autopilot", "mcp"]),
        ("codex", ["autopilot", "mcp"]),
    ]


def test_install_updates_its_own_files_and_keeps_the_users(bundle, tmp_path, monkeypatch):
    monkeypatch.setattr(install, "shipped", lambda _: bundle)
    folder, edited = tmp_path / "installed", "autopilot-rescue-pr"
    install.install_skills(folder)
    (folder / edited / SKILL).write_text("Mine")
    for name in (NAME, edited):
        edit(bundle / name / SKILL, "shortened", "cut")
    outcomes = install.install_skills(folder)
    assert (outcomes.pop(NAME), outcomes.pop(edited)) == ("updated", "kept")
    assert set(outcomes.values()) == {"up to date"}
    assert (folder / edited / SKILL).read_text() == "Mine"
    assert (folder / NAME / SKILL).read_text() == (bundle / NAME / SKILL).read_text()


def with_hooks(tmp_path, hook):
    front = "name: draft\ndescription: Drafts\nmetadata:\n  author: me\n  hooks:\n"
    (tmp_path / "draft").mkdir()
    (tmp_path / "draft" / SKILL).write_text(
        f"---\n{front}    after_complete:\n      - {hook}\n---\n"
    )
    return tmp_path / "draft"


@pytest.mark.parametrize("hook", ["{skill: polish, mode: ask_first}", "{run: make docs}"])
def test_a_skill_may_have_hooks_in_its_metadata(skills, tmp_path, hook):
    assert "no errors" in skills("check", with_hooks(tmp_path, hook)).out


def test_a_bad_hook_in_a_skill_is_named_with_its_line(tmp_path):
    [problem] = check_skills(with_hooks(tmp_path, "{skill: a, mode: atuo}"), TOOLS).problems
    assert problem.line == 8 and "did you mean `auto`" in problem.message
