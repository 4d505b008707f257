"""Lets the user change a text in their own editor."""

import os
import subprocess
import tempfile
from pathlib import Path

from autopilot.config.text_files import read_text
from autopilot.core.problems import BadInput

_NOT_FOUND = 127  # the shell's status


def edited(text: str, file_name: str) -> str:
    """Raises BadInput if the editor is missing or fails."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    variable = "VISUAL" if os.environ.get("VISUAL") else "EDITOR"
    with tempfile.TemporaryDirectory(prefix="autopilot-edit-") as folder:
        file = Path(folder, file_name)
        file.write_text(text, "utf-8")
        # Through the shell, as git does, since the variable may hold arguments.
        if status := subprocess.run(["sh", "-c", f'{editor} "$1"', "editor", file]).returncode:
            cause = "was not found" if status == _NOT_FOUND else f"failed with status {status}"
            raise BadInput(f"the editor ({editor}) {cause}. Set {variable} to one that works")
        return read_text(file, file_name)
