"""Answers for a scripted planner. Each is sound unless a test says otherwise."""

TODO = "todos/doing/export.md"


def proposed(id, *, files=None, reads=(), criteria=None, **keys):
    """A PR that the scripted agent of tests/support/project.py can implement."""
    sections = {
        "Files to Read": [f"`{path}`" for path in reads],
        "Files to Create/Modify": [f"`{path}`" for path in files or [f"{id}.txt"]],
        "Acceptance Criteria": criteria or [f"Test command: `test -f {id}.txt`"],
    }
    spec = f"# Add {id}\n" + "".join(
        f"\n## {heading}\n" + "".join(f"- {bullet}\n" for bullet in bullets)
        for heading, bullets in sections.items()
        if bullets
    )
    usual = {"slug": "file", "title": f"Add {id}", "type": "code", "subagent": None}
    return {"id": id, **usual, "depends_on": [], "spec": spec, **keys}


def required(id, **keys):
    return {"id": id, "text": f"It writes {id}.txt", "check": f"test -f {id}.txt", **keys}


def proposal(*prs, **keys):
    return {"name": "Export", "summary": "Adds files.", "questions": [], "prs": list(prs), **keys}


def plans(repo):
    """The names of whatever is in the folder for plans."""
    return sorted(path.name for path in repo.path.glob("docs/loops/*"))
