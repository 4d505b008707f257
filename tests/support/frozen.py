"""All that autopilot stored for a project, as a folder that can be put back anywhere."""

from autopilot.storage.state_paths import RepoStateDir, user_folder
from tests.support.forked import ForkedProject
from tests.support.repo import Repo

BUNDLE = "repository.bundle"


def _placeholders(project):
    return {
        "@REPOSITORY@": RepoStateDir(project.path).folder.name,  # made from the checkout's path
        "@STATE@": str(user_folder()),
        "@CHECKOUT@": str(project.path),
        "@DESK@": str(project.desk),
    }


def _copy(files, source, target, replacements):
    def replaced(text):
        for old, new in replacements.items():
            text = text.replace(old, new)
        return text

    for file in files:
        copy = target / replaced(str(file.relative_to(source)))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(replaced(file.read_text()))


def freeze(project, folder):
    """Worktrees and locks are left out."""
    names = {value: name for name, value in _placeholders(project).items()}
    untracked = project.repo.git("ls-files", "--others").splitlines()
    _copy([project.path / name for name in untracked], project.path, folder / "checkout", names)
    stored = [
        file
        for file in user_folder().rglob("*")
        if file.is_file() and "worktrees" not in file.parts and file.suffix != ".lock"
    ]
    _copy(stored, user_folder(), folder / "state", names)
    project.repo.git("bundle", "create", "--quiet", folder / BUNDLE, "--glob=refs/*")


def thaw(folder, scratch):
    repo = Repo(scratch / "project")
    repo.path.mkdir()
    repo.git("init", "--quiet", "--initial-branch=main")
    repo.git("fetch", "--quiet", "--update-head-ok", folder / BUNDLE, "refs/*:refs/*")
    repo.git("reset", "--quiet", "--hard")
    project = ForkedProject(repo, scratch / "desk")
    for part, target in (("checkout", project.path), ("state", user_folder())):
        files = [file for file in (folder / part).rglob("*") if file.is_file()]
        _copy(files, folder / part, target, _placeholders(project))
    return project
