"""Puts the shipped skills where a host looks, and never over what is the user's."""

import hashlib
import os
from pathlib import Path
from typing import Literal

from autopilot.skills.skill import SKILL_FILE
from autopilot.storage.atomic_write import write_atomically
from autopilot.storage.state_paths import shipped

Host = Literal["claude", "codex"]
InstallResult = Literal["installed", "updated", "up to date", "kept"]

_HOST_FOLDERS: dict[Host, str] = {"claude": ".claude", "codex": ".agents"}
_CHECKSUM_FILE = ".autopilot"  # of the text that we wrote: any edit makes the skill the user's


def skills_folder(host: Host, checkout: Path | None = None) -> Path:
    """The repository's, or else the user's."""
    if host == "claude" and not checkout and (moved := os.environ.get("CLAUDE_CONFIG_DIR")):
        return Path(moved) / "skills"
    return (checkout or Path.home()) / _HOST_FOLDERS[host] / "skills"


def install_skills(destination: Path) -> dict[str, InstallResult]:
    files = sorted(shipped("references/skills").glob(f"*/{SKILL_FILE}"))
    return {f.parent.name: _install(f.read_bytes(), destination / f.parent.name) for f in files}


def _install(wanted: bytes, folder: Path) -> InstallResult:
    file, checksum = folder / SKILL_FILE, folder / _CHECKSUM_FILE
    if folder.is_symlink() or file.is_symlink() or folder.is_file():
        return "kept"
    present = file.read_bytes() if file.is_file() else None
    outcome: InstallResult
    if present == wanted:
        outcome = "up to date"
    elif present is None and all(each == checksum for each in folder.glob("*")):
        outcome = "installed"
    elif present and checksum.is_file() and checksum.read_bytes() == _checksum(present).encode():
        outcome = "updated"
    else:
        return "kept"
    write_atomically(file, wanted.decode(), durable=False)
    write_atomically(checksum, _checksum(wanted), durable=False)
    return outcome


def _checksum(text: bytes) -> str:
    return f"version: 1\nsha256: {hashlib.sha256(text).hexdigest()}\n"
