"""Edits inside a submodule, which no commit of this repository can hold."""

from autopilot.core.base import Sha
from autopilot.jobs.agent_protocol import AgentCommand
from autopilot.jobs.environment import Site

# Moving to a published commit is a change like any other. A commit made here exists nowhere else,
# so the submodule is pointed back, and what it changed joins the patch.
_SET_ASIDE = """
base=$(git -C "$toplevel" rev-parse --quiet --verify "$START:$sm_path") || exit 0
[ -z "$(git rev-list -1 HEAD --not --remotes "$base")" ] || git reset --quiet --soft "$base"
git add --all --intent-to-add
git diff-index -p --binary --src-prefix="a/$sm_path/" --dst-prefix="b/$sm_path/" HEAD >>"$PATCH"
"""


async def set_aside_submodule_edits(site: Site, start: Sha) -> None:
    """Saves them as a patch in the job's folder, before the next job resets the submodule."""
    if not (site.path / ".gitmodules").exists():
        return
    patch = site.stages.folder / "submodules" / "edits.patch"
    patch.parent.mkdir(exist_ok=True)
    launch = AgentCommand(
        ("git", "submodule", "--quiet", "foreach", _SET_ASIDE),
        env={"START": start, "PATCH": str(patch)},
        writable=(patch.parent,),
    )
    await site.run_stage("submodules", launch, cancellable=False)
    if patch.exists() and patch.stat().st_size:
        site.stages.note(f"Edits inside submodules are not committed. They are in {patch}")
