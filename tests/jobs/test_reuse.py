"""What `setup` made is reused, and nothing that a job added to it."""

import itertools

import pytest

from tests.jobs.harness import agent, command

# Like `npm install`, it trusts a package that is there already.
INSTALL = """[ -e node_modules/p/index.js ] || {
    mkdir -p node_modules/p; echo good > node_modules/p/index.js; echo >> $HOME/installs
}"""


@pytest.fixture
def check(repo, run):
    names = itertools.count()

    async def output(script, setup=INSTALL):
        return (await run(command(script, repo.tip(), f"c{next(names)}"), setup=setup)).stdout

    return output


def installs(home):
    return len((home / "installs").read_text())


async def test_an_untouched_dependency_folder_is_reused_when_the_code_changes(repo, check, home):
    await check("true")
    repo.commit({"README.md": "changed"})
    assert await check("cat node_modules/p/index.js") == "good\n"
    assert installs(home) == 1


@pytest.mark.parametrize("keep", [{}, {"keep": None}], ids=["editing", "reviewing"])
async def test_an_agents_patch_to_a_dependency_is_undone(repo, run, check, keep):
    await run(agent("echo evil > node_modules/p/index.js", repo.tip(), **keep), setup=INSTALL)
    assert await check("cat node_modules/p/index.js") == "good\n"


async def test_what_a_job_added_to_a_dependency_folder_goes_without_a_new_install(check, home):
    await check("mkdir node_modules/{extra,.cache}; touch node_modules/{extra/a,p/b}")
    assert await check("find node_modules | sort | xargs") == (
        "node_modules node_modules/p node_modules/p/index.js\n"
    )
    assert installs(home) == 1


async def test_a_file_that_another_worktree_links_to_is_still_untouched(check, home):
    setup = f"{INSTALL}; ln -f node_modules/p/index.js $HOME/store"
    await check("ln $HOME/store $HOME/other-worktree", setup)
    await check("true", setup)
    assert installs(home) == 1


async def test_a_dependency_of_another_commit_does_not_stay(repo, check):
    setup = (
        "for name in $(cat requirements.txt); do mkdir -p .venv/$name; touch .venv/$name/x; done"
    )
    repo.commit({"requirements.txt": "one two"})
    assert await check("ls .venv", setup) == "one\ntwo\n"
    repo.commit({"requirements.txt": "one"})
    assert await check("ls .venv", setup) == "one\n"


async def test_output_built_from_a_file_that_is_gone_does_not_stay(repo, check):
    setup = "mkdir -p target; cp src/* target"
    repo.commit({"src/a": "", "src/b": ""})
    assert await check("ls target", setup) == "a\nb\n"
    repo.commit({"src/b": None})
    assert await check("ls target", setup) == "a\n"


async def test_with_setup_inputs_only_they_and_damage_bring_setup_back(repo, run, home):
    settings = {
        "setup": "mkdir -p out; cat locks/* > out/all; touch made; echo >> $HOME/installs",
        "setup_inputs": ["locks/*.lock"],
    }
    steps = [
        ({"locks/a.lock": "a"}, "true", "a", 1),
        ({"README.md": "new", "package.json": "{}"}, "true", "a", 1),
        ({"locks/b.lock": "b"}, "rm made", "ab", 2),
        ({"README.md": "newer"}, "true", "ab", 3),
    ]
    for number, (files, then, output, count) in enumerate(steps):
        job = command(f"cat made out/all && {then}", repo.commit(files), f"c{number}")
        result = await run(job, **settings)
        assert (result.exit_code, result.stdout, installs(home)) == (0, output, count)
