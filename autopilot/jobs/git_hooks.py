"""The commands that run git hooks in a job's worktree, and how their output is read.

`git commit` is not used, since a sandbox has no way to sign. Nor is `git hook run`: in a linked
worktree it exports GIT_DIR, which points every git command of a hook at that one repository.
"""

from collections.abc import Sequence

from autopilot.core.base import Sha
from autopilot.core.commit_message import tidied
from autopilot.jobs.job import Command

FOLDER = "AUTOPILOT_GIT_HOOKS"  # the variable in which a job's runner says where they are

_PRELUDE = f"""
hooks=${{{FOLDER}:-$(git rev-parse --git-path hooks)}}
GIT_EXEC_PATH=$(git --exec-path)
export GIT_EXEC_PATH PATH="$GIT_EXEC_PATH:$PATH" GIT_PREFIX= GIT_EDITOR=:
run() {{
  name=$1; shift; echo "$name"
  [ ! -x "$hooks/$name" ] || "$hooks/$name" "$@" >&2 || exit
}}
"""
# Prints each hook's name as it starts, and then an empty line and the message that they left.
_COMMIT = """
[ -z "$2" ] || git -c core.hooksPath=/dev/null reset --quiet --soft "$2" || exit
file=$(git rev-parse --absolute-git-dir)/COMMIT_EDITMSG
message=$(cat)
exec </dev/null
if author=$(git var GIT_AUTHOR_IDENT 2>/dev/null); then
  email=${author#*<}
  export GIT_AUTHOR_NAME="${author%% <*}" GIT_AUTHOR_EMAIL="${email%%>*}"
fi
[ "$1" != all ] || run pre-commit
printf '%s\\n' "$message" >"$file"
run prepare-commit-msg "$file" message
run commit-msg "$file"
echo; cat "$file"
"""


def commit_hooks(message: str) -> Command:
    """All three, on what is staged."""
    return _command(_COMMIT, "all", "", "the hooks of a commit", stdin=message)


def message_hooks(message: str, parent: Sha) -> Command:
    """With the changes since `parent` staged."""
    return _command(_COMMIT, "message", parent, "the hooks of a commit message", stdin=message)


def pre_commit() -> Command:
    return _command("run pre-commit", "the pre-commit hook")


def pre_push(remote: Sequence[str], branch: str, commit: Sha, pushed: Sha | None) -> Command:
    """`remote` is its name and URL. LFS files go with the push itself, which has the token."""
    ref = f"refs/heads/{branch}"
    return _command(
        'export GIT_LFS_SKIP_PUSH=1; run pre-push "$1" "$2"',
        *remote,
        "the pre-push hook",
        stdin=f"{ref} {commit} {ref} {pushed or '0' * len(commit)}\n",
    )


def last_hook(stdout: str) -> str:
    """The one that failed, if any did."""
    return stdout.partition("\n\n")[0].strip().rpartition("\n")[2]


def message_left(stdout: str) -> str:
    """Empty if they left none."""
    message = stdout.partition("\n\n")[2]
    return tidied(message) if message.strip() else ""


def _command(script: str, *args: str, stdin: str = "") -> Command:
    """The last argument is what the journal calls the job."""
    return Command(argv=("sh", "-c", _PRELUDE + script, "hooks", *args), stdin=stdin)
