"""What a proposal must be to become a plan folder. No agent runs here."""

import json
from datetime import date

import pytest

from autopilot.actions.planning import save_proposal
from autopilot.agents.schemas import WorkAnswer
from autopilot.agents.strict_schema import strict_schema
from autopilot.core.problems import BadInput
from autopilot.plans.delivery.accept import Rulings
from autopilot.plans.delivery.answer import AmendmentAnswer
from autopilot.plans.planning import writer
from autopilot.plans.planning.base_snapshot import BaseSnapshot
from autopilot.plans.planning.proposal import Design, Proposal
from autopilot.plans.reader import read_plan
from autopilot.storage.state_paths import RepoStateDir
from tests.support.proposals import TODO, plans, proposal, proposed

KEY = f"{date.today()}_export"


async def save(repo, *prs, source_todo=None, **keys):
    answer = Proposal.model_validate(proposal(*prs, **keys))
    return await save_proposal(repo.path, answer, source_todo=source_todo)


def read(written):
    return read_plan(written.run.path, written.run.home.checkout).plan


async def test_the_folder_holds_plan_specs_and_state(repo):
    repo.write({TODO: "# Export\n"})
    title = 'fix: "quotes" # and: colons'

    written = await save(repo, proposed("a", title=title, reads=[TODO]), source_todo=TODO)

    assert written.run.name == f"docs/loops/{KEY}" and written.notes == []
    plan = read(written)
    assert (plan.source_todo, plan.prs["a"].title) == (TODO, title)
    assert plan.prs["a"].spec_file == "a-file.md"
    state = json.loads((written.run.path / "state.json").read_text())
    assert (state["status"], state["name"]) == ("pending", "Export")
    assert state["plan_dir"] == written.run.name
    assert (state["prs"]["a"]["status"], state["prs"]["a"]["title"]) == ("pending", title)


async def test_all_errors_come_at_once_and_nothing_is_written(repo):
    repo.write({"uncommitted.py": ""})
    invalid = {
        "dependency cycle": proposed("a", depends_on=["a"]),
        "b: error: 'b' depends on unknown PR": proposed("b", depends_on=["zzz"]),
        "duplicate id": proposed("A", slug="again"),
        "cannot be an id": proposed("../up", files=["up.txt"]),
        "cannot name a branch": proposed("c", slug="../../x"),
        "leaves the repository": proposed("d", files=["../outside.txt"]),
        "'uncommitted.py' is not on the base": proposed("e", reads=["uncommitted.py"]),
        "'e.txt' is not on the base, and no dependency of f": proposed("f", reads=["e.txt"]),
        "'Done' is too vague": proposed("g", criteria=["Done"]),
        "no acceptance criteria": proposed("h", spec="# Add h\n"),
        "the spec is empty": proposed("i", spec=" "),
        "the title is empty": proposed("j", title=" "),
        "cannot be run": proposed("k", criteria=["Test command: `ls <file>`"]),
    }

    with pytest.raises(BadInput) as refusal:
        await save(repo, *invalid.values())

    told = str(refusal.value).replace('"', "'").replace("`", "'")
    assert [error for error in invalid if error not in told] == []
    assert repo.git("status", "--short") == "?? uncommitted.py"


@pytest.mark.parametrize("keys", [{"prs": []}, {"questions": ["Which?"]}])
async def test_an_empty_or_unsettled_proposal_is_refused(repo, keys):
    with pytest.raises(BadInput):
        await save_proposal(repo.path, Proposal.model_validate(proposal(proposed("a")) | keys))


async def test_files_to_read_come_from_the_base_or_any_ancestor(repo):
    repo.commit({"src/old.py": ""})
    reads = ["src/", "src/*.py", "lib/new.py"]

    written = await save(
        repo,
        proposed("a", files=["lib/"]),
        proposed("b", depends_on=["a"]),
        proposed("c", depends_on=["b"], reads=reads),
    )

    assert list(read(written).prs["c"].spec.reads) == reads


async def test_overlapping_prs_are_put_in_order_without_making_a_cycle(repo):
    written = await save(
        repo,
        proposed("a", files=["src/x.py"], depends_on=["c"]),
        proposed("b", files=["src/"]),
        proposed("c", files=["src/*.py"]),
        proposed("d"),
    )

    needs = {id: pr.depends_on for id, pr in read(written).prs.items()}
    assert needs == {"a": ("c",), "b": (), "c": ("b",), "d": ()}
    assert written.notes == ["c now waits for b, because they overlap on src/*.py."]


async def test_listing_a_protected_path_is_pointed_out(repo):
    written = await save(repo, proposed("a", files=["**/*.py", ".github/", "autopilot.yaml"]))

    assert [note.split(",")[0] for note in written.notes] == [
        "warning: a lists .github/",
        "warning: a lists autopilot.yaml",
    ]


@pytest.mark.parametrize(("asked", "given"), [(50, 10), (4, 4), (None, None)])
async def test_a_design_cannot_raise_the_budget(project, asked, given):
    project.settings(limits={"budget_usd": 10})
    design = Design.model_validate(proposal(proposed("a"), budget_usd=asked))

    assert read(await save_proposal(project.path, design)).budget_usd == given


@pytest.mark.parametrize(
    "take",
    [
        lambda repo: (repo.path / "docs/loops" / KEY).mkdir(parents=True),
        lambda repo: RepoStateDir(repo.path).run(f"docs/loops/{KEY}").mkdir(parents=True),
        lambda repo: repo.commit({"x": ""}, f"Add x\n\nAutopilot-PR: {KEY}/other"),
        lambda repo: repo.git("branch", f"autopilot/{KEY}/a-file"),
        lambda repo: repo.git("update-ref", f"refs/remotes/origin/autopilot/{KEY}", "HEAD"),
    ],
    ids=["folder", "run", "trailer", "branch", "remote branch"],
)
async def test_a_name_that_was_used_gets_a_number(repo, take):
    take(repo)

    written = await save(repo, proposed("a"))

    assert written.run.path.name == f"{KEY}-2"
    assert read(written).prs["a"].branch == f"autopilot/{KEY}-2/a-file"


async def test_any_name_gives_a_folder_and_a_branch_that_git_accepts(repo):
    repo.git("branch", "autopilot")

    written = await save(repo, proposed("a"), name="../..//匯出 $(x) " + "長" * 200)

    assert written.run.path.parent == repo.path / "docs/loops"
    assert "匯出-x" in written.run.name
    repo.git("branch", read(written).prs["a"].branch)


async def test_a_folder_that_appears_meanwhile_is_not_written_over(repo, monkeypatch):
    await save(repo, proposed("theirs"))
    free_key, stale = BaseSnapshot.free_key, iter([KEY, KEY])
    monkeypatch.setattr(
        BaseSnapshot, "free_key", lambda *args: next(stale, None) or free_key(*args)
    )

    await save(repo, proposed("a"))

    assert plans(repo) == [KEY, f"{KEY}-2"]
    assert (repo.path / "docs/loops" / KEY / "theirs-file.md").exists()


async def test_a_failed_write_leaves_no_part_of_a_folder(repo, monkeypatch):
    write = writer.write_atomically

    def full_at_the_spec(path, text):
        if path.suffix == ".md":
            raise OSError("No space left on device")
        write(path, text)

    monkeypatch.setattr(writer, "write_atomically", full_at_the_spec)
    with pytest.raises(OSError):
        await save(repo, proposed("a"))

    assert plans(repo) == []


@pytest.mark.parametrize("form", [Proposal, Design, AmendmentAnswer, Rulings, WorkAnswer])
def test_the_answer_can_be_demanded_as_structured_output(form):
    assert strict_schema(form.model_json_schema())
