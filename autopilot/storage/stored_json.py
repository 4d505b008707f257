"""The one reader for the JSON that autopilot stores. A damaged file never causes a traceback."""

import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from autopilot.core.problems import BadInput, Problem
from autopilot.core.text import one_line, printable
from autopilot.storage.atomic_write import write_atomically

M = TypeVar("M", bound=BaseModel)

DAMAGED = ".damaged"  # added to the name of a file that is set aside


class DamagedFile(BadInput):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(Problem(f"this file is damaged ({cause})", str(path)))
        self.cause = cause


def read_stored(path: Path, model: type[M]) -> M | None:
    """None if it is missing, or if it was damaged and has now been set aside."""
    try:
        return read_in_place(path, model)
    except DamagedFile as damage:
        set_aside(path, damage.cause)
        return None


def read_folder(folder: Path, model: type[M], pattern: str = "*.json") -> dict[Path, M]:
    """The files that are whole, in order of name."""
    found = {path: read_stored(path, model) for path in sorted(folder.glob(pattern))}
    return {path: value for path, value in found.items() if value is not None}


def read_in_place(path: Path, model: type[M]) -> M | None:
    """For a file that a person may be editing. None if it is missing. Raises DamagedFile."""
    try:
        data = path.read_bytes()
        return model.model_validate_json(data)
    except FileNotFoundError:
        return None
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise DamagedFile(path, one_line(cause) if data.strip() else "it is empty") from None


def write_stored(path: Path, value: BaseModel, *, durable: bool = True) -> None:
    write_atomically(path, value.model_dump_json(indent=2), durable=durable)


def set_aside(path: Path, cause: str, beside: Path | None = None) -> None:
    """Keeps the file under a name that nothing reads, and says so on stderr."""
    with suppress(FileNotFoundError):  # another process found it first
        kept = shutil.move(path, set_aside_name(beside or path))
        message = f"this file is damaged ({cause}), so it is set aside as {kept}"
        print(printable(str(Problem(message, str(path), level="warning"))), file=sys.stderr)


def set_aside_name(path: Path) -> Path:
    return path.with_name(path.name + DAMAGED)
