"""Confines what a stage can write, with bubblewrap. Reading and the network stay open."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from autopilot.processes.run import Program, run_blocking

_TMP = Path("/tmp")
_CONFINED = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
)


def sandbox_error() -> str | None:
    """Why the sandbox cannot run on this machine, and the fix; None if it can."""
    if sys.platform != "linux":
        return "`sandbox: true` needs Linux. Set `sandbox: false`, or run in a Linux machine"
    if not shutil.which("bwrap"):
        return "`sandbox: true` needs bubblewrap. Install it (apt install bubblewrap)"
    tried = run_blocking(Program(["bwrap", *_CONFINED, "/bin/sh", "-c", ":"], timeout=20))
    if tried.code:
        said = "it timed out" if tried.cut_short else tried.err.decode(errors="replace").strip()
        return (
            f"bubblewrap cannot run here ({said}). "
            "Allow unprivileged user namespaces, or set `sandbox: false`"
        )
    return None


def confined(
    argv: Sequence[str],
    *,
    cwd: Path,
    tmp: Path,
    writable: Iterable[Path],
    guarded: Iterable[Path],
    named: Iterable[str],
) -> tuple[str, ...]:
    """`guarded` paths stay read-only inside writable ones: the deeper path decides.

    `tmp` takes the place of /tmp. Of the real one, only what `named` points into can be seen.
    """
    mounts = {path.resolve(): "--bind-try" for path in writable}
    mounts |= {path.resolve(): "--ro-bind-try" for path in guarded}
    for path in [*mounts, *(Path(part) for text in named for part in text.split(":"))]:
        if path.parts[:2] == _TMP.parts and path.parts[2:3] not in ((), ("..",)):
            mounts.setdefault(_TMP / path.parts[2], "--ro-bind-try")
    mounts.pop(_TMP, None)
    options = [word for path in sorted(mounts) for word in (mounts[path], str(path), str(path))]
    return (
        *(shutil.which("bwrap") or "bwrap", *_CONFINED, "--bind", str(tmp), str(_TMP), *options),
        *("--setenv", "TMPDIR", str(_TMP), "--chdir", str(cwd), "--", *argv),
    )
