"""A diff for a person to read. Every file is named, and a long patch is cut short."""

from autopilot.core.base import Sha
from autopilot.core.size_limits import MB, show_size
from autopilot.core.text import counted
from autopilot.git.changed_files import ChangedFile, changed_files, read_patches
from autopilot.git.repository import Repository

_MAX_BYTES, _MAX_BYTES_OF_A_FILE = 2 * MB, MB // 4


async def diff_text(repo: Repository, base: Sha, head: Sha, *paths: str) -> str:
    files, text = await changed_files(repo.git, base, head), bytearray()
    large = [file for file in files if file.is_large and (file.path in paths or not paths)]
    stand_ins = "".join(map(_stand_in, large)).encode(errors="surrogateescape")

    def add(patch: bytearray) -> None:
        nonlocal stand_ins
        if patch.startswith(b"diff --git "):  # before the patches, which a reader may cut short
            text.extend(stand_ins)
            stand_ins = b""
        text.extend(_start_of(patch, min(_MAX_BYTES - len(text), _MAX_BYTES_OF_A_FILE)))

    await read_patches(repo.git, ("--patch-with-stat", base, head), large, add, paths=paths)
    return (text + stand_ins).decode(errors="surrogateescape").removesuffix("\n")


def _start_of(patch: bytearray, room: int) -> bytearray:
    """Whole lines, so that no secret is cut in two before it is masked. Always the first."""
    if len(patch) <= room:
        return patch
    end = max(patch.rfind(b"\n", 0, max(room, 0)), patch.find(b"\n")) + 1
    left_out = counted(patch.count(b"\n", end), "more line")
    return patch[:end] + f"[{left_out}, too long to show]\n".encode()


def _stand_in(file: ChangedFile) -> str:
    path, sizes = file.path.replace("\n", "\\n"), map(show_size, (file.old.size, file.new.size))
    return f"diff --git a/{path} b/{path}\n[too large to show: from {' to '.join(sizes)}]\n"
