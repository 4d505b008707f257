import re

import pytest

from autopilot.agents.instruction_files import MAX_FILE_CHARS
from autopilot.agents.personas import (
    MAX_SCOPED_CHARS,
    Persona,
    find_persona,
    persona_names,
    repository_instructions,
)
from autopilot.core.problems import BadInput
from autopilot.core.settings import Settings

SHIPPED = ["ios-dev", "android-dev", "ai-engineer", "neo4j-dev", "marketer", "designer"]


def find(name, repo, **subagents):
    return find_persona(name, Settings(subagents=subagents), repo.path)


def test_six_personas_ship_and_a_namespace_is_optional(repo):
    assert len({find(name, repo).prompt for name in SHIPPED}) == 6
    assert find("some-plugin:ios-dev", repo) == find("ios-dev", repo)
    assert find("general-purpose", repo) == Persona("")


@pytest.mark.parametrize("name", ["unknown", "a:unknown", "../../README", "", "x" * 5000, "a\0b"])
def test_any_other_name_is_unknown(name, repo):
    repo.write({".claude/agents/other.md": "Other"})

    assert find(name, repo) is None


def test_settings_outrank_the_repository_which_outranks_what_ships(repo):
    repo.write({".claude/agents/designer.md": "Ours\n", "mine.md": "Mine\n"})

    assert find("designer", repo) == Persona("Ours")
    assert find("designer", repo, designer={"agent": "codex"}) == Persona("Ours")
    assert find("designer", repo, designer={"prompt": "mine.md"}) == Persona("Mine")
    assert find("other", repo, other={"agent": "codex"}) == Persona("")


def test_the_whole_name_is_tried_first(repo):
    repo.write({"mine.md": "Mine"})

    assert find("a:designer", repo, **{"a:designer": {"prompt": "mine.md"}}) == Persona("Mine")


@pytest.mark.parametrize(
    "given, model", [("opus", "opus"), ("'haiku'", "haiku"), ("inherit", None)]
)
def test_front_matter_gives_the_model_even_where_it_is_not_yaml(given, model, repo):
    text = f"---\r\ndescription: Use when: a: b\r\nmodel: {given}\r\n---\r\nBe exact.\r\n"
    repo.write({".claude/agents/dba.md": text})

    assert find("dba", repo) == Persona("Be exact.", model)


def test_a_missing_prompt_file_is_bad_input(repo):
    with pytest.raises(BadInput, match=r"subagents\.dba\.prompt: cannot read gone\.md"):
        find("dba", repo, dba={"prompt": "gone.md"})


def test_instructions_are_given_once_each(repo):
    assert repository_instructions(repo.path) == ""

    repo.write({"AGENTS.md": "Use tabs.\n", "CLAUDE.md": "@AGENTS.md\n"})
    (repo.path / "GEMINI.md").symlink_to("AGENTS.md")

    assert repository_instructions(repo.path) == "From AGENTS.md:\n\nUse tabs."


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_instructions_saved_on_windows_read_the_same(repo, encoding):
    (repo.path / "AGENTS.md").write_text("Use tabs.\nSay café.\n", encoding, newline="\r\n")

    assert repository_instructions(repo.path) == "From AGENTS.md:\n\nUse tabs.\nSay café."


def test_long_instructions_are_cut_and_say_so(repo):
    repo.write({"AGENTS.md": "x" * 10 * MAX_FILE_CHARS, "CLAUDE.md": "Use tabs."})

    text = repository_instructions(repo.path)

    assert len(text) < MAX_FILE_CHARS + 200
    assert "Read the rest in AGENTS.md" in text
    assert text.endswith("Use tabs.")


def titles(repo):
    return re.findall(r"^From (.*):$", repository_instructions(repo.path), re.MULTILINE)


def test_rules_and_nested_files_say_what_they_are_for_and_come_last(repo):
    repo.commit({".gitignore": "CLAUDE.local.md\nout/\n", "web/app/CLAUDE.md": "App"})
    repo.write(
        {
            "web/AGENTS.md": "Web",
            "api/.claude/CLAUDE.md": "Api",
            ".claude/CLAUDE.md": "Hidden",
            "CLAUDE.local.md": "Mine",
            ".claude/rules/a.md": '---\npaths:\n  - "**/*.py"\n  - lib/**\nx: y\n---\nPython',
            ".claude/rules/b.md": "---\npaths: ['*.{c,h}']\n---\nC",
            ".claude/rules/team/c.md": "Always",
            **dict.fromkeys(("out/AGENTS.md", "vendor/x/AGENTS.md", "fixtures/CLAUDE.md"), "No"),
        }
    )

    assert titles(repo) == [
        ".claude/CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/rules/team/c.md",
        ".claude/rules/a.md, for **/*.py, lib/** only",
        ".claude/rules/b.md, for *.{c,h} only",
        "api/.claude/CLAUDE.md, for api/ only",
        "web/AGENTS.md, for web/ only",
        "web/app/CLAUDE.md, for web/app/ only",
    ]
    assert "paths:" not in repository_instructions(repo.path)


def test_imports_are_followed_from_their_file_but_not_from_code(repo, home):
    (home / "mine.md").write_text("Mine")
    repo.write(
        {
            "CLAUDE.md": "@docs/a.md, @~/mine.md, @team.\n`@no.md`\n```\n@no.md\n```\na@no.md",
            "docs/a.md": r"A: @b\ c.txt @../CLAUDE.md",
            "docs/b c.txt": "B",
            "no.md": "No",
        }
    )

    assert titles(repo) == ["CLAUDE.md", "docs/a.md", "docs/b c.txt", str(home / "mine.md")]


def test_no_import_or_link_puts_a_secret_into_the_prompt(repo, home):
    (home / "login").write_text("secret")
    repo.write({"CLAUDE.md": "See @.env @~/login @.git/config @a.pem", ".env": "x", "a.pem": "y"})
    (repo.path / "AGENTS.md").symlink_to(home / "login")

    assert titles(repo) == ["CLAUDE.md"]


def test_a_text_that_two_folders_share_is_given_once_and_holds_for_both(repo):
    repo.write({"a/AGENTS.md": "Tabs", "a/CLAUDE.md": "Tabs", "b/CLAUDE.md": "@../a/AGENTS.md"})

    assert repository_instructions(repo.path) == (
        "From a/AGENTS.md, for a/ only:\n\nTabs\n\n"
        "From a/AGENTS.md, for b/ only:\n\nAs in a/AGENTS.md."
    )


def test_nested_files_beyond_the_limit_are_named(repo):
    repo.write({f"p{n}/AGENTS.md": str(n) * (MAX_SCOPED_CHARS // 3 - 50) for n in range(5)})

    assert len(titles(repo)) == 3
    assert repository_instructions(repo.path).endswith(
        "apply: (p3/AGENTS.md, for p3/ only), (p4/AGENTS.md, for p4/ only)"
    )


def test_a_persona_is_found_by_its_declared_name_in_any_subfolder(repo):
    repo.write({".claude/agents/db/01.md": "---\nname: 'dba' # ours\n---\nDeclared\n"})
    repo.write({".claude/agents/dba.md": "---\nname: other\n---\nBy file\n"})

    assert find("dba", repo) == find("01", repo) == Persona("Declared")
    assert find("other", repo) == Persona("By file")
    assert {"dba", "other"} < set(persona_names(Settings(), repo.path))


def test_the_users_personas_rank_between_the_repositorys_and_those_that_ship(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    (own := tmp_path / "me/.claude/agents").mkdir(parents=True)
    (tmp_path / "dotfiles").mkdir()
    (own / "linked").symlink_to(tmp_path / "dotfiles")
    (own / "linked/x.md").write_text("---\nname: designer\n---\nMine\n")
    assert find("designer", repo) == Persona("Mine")

    repo.write({".claude/agents/team/designer.md": "Ours"})
    assert find("designer", repo) == Persona("Ours")
