"""A plan with requirements for tests/support/project.py, and answers for its planner and judge."""

import shutil

from autopilot.storage.state_paths import RepoStateDir
from tests.support.project import PLAN, pr
from tests.support.proposals import TODO, proposed

DONE = "todos/done/export.md"


def requirement(id, check=...):
    """Unless told otherwise, `ra` is met by a.txt."""
    check = f"test -f {id[1:]}.txt" if check is ... else check
    return {"id": id, "text": f"There is a file {id[1:]}.txt"} | ({"check": check} if check else {})


def plan_with_todo(project, *prs, requirements=None, **keys):
    """By default, the PRs a and b, and a requirement for each that a PR covers."""
    prs = prs or (pr("a", covers=["ra"]), pr("b", covers=["rb"]))
    covered = dict.fromkeys(id for each in prs for id in each.keys.get("covers", ()))
    project.repo.write({TODO: "# Export\n\nWrite the files.\n"})
    requirements = requirements or [requirement(id) for id in covered]
    project.plan(*prs, source_todo=TODO, requirements=requirements, **keys)


def amendment(*prs, **keys):
    return {"summary": "Puts it right.", "prs": list(prs), **keys}


def adding(id, *covers, **keys):
    return amendment(proposed(id, covers=list(covers), **keys))


def rulings(**passed):
    return {
        "verdicts": [{"id": id, "passed": p, "reason": f"saw {id}"} for id, p in passed.items()]
    }


def vetting(severity, text):
    return {"approach": "-", "findings": [{"severity": severity, "text": text}]}


def verdicts(project):
    return {id: each["status"] for id, each in project.state()["requirements"].items()}


def is_filed(project):
    filed = (project.path / DONE).exists()
    assert filed != (project.path / TODO).exists()
    return filed


def plan_files(project):
    files = (project.path / PLAN).iterdir()
    return {file.name: file.read_text() for file in files if file.name != "state.json"}


def commit(project, *paths):
    project.repo.git("add", *paths or ["-A"])
    project.repo.git("commit", "-m", "By hand")


def add_to_spec(project, id, text):
    spec = project.path / PLAN / f"{id}.md"
    spec.write_text(f"{spec.read_text()}\n## Notes\n{text}\n")


def lose_the_state_folder(project):
    """As in a fresh clone, only the plan folder's state.json is left."""
    shutil.rmtree(RepoStateDir(project.path).runs)
