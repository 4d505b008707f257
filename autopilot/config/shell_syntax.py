"""Whether bash can parse a command that a person wrote."""

import os
from functools import lru_cache

from autopilot.core.text import one_line
from autopilot.processes.run import Program, run_blocking


@lru_cache(maxsize=1024)  # a running plan is read again and again
def syntax_error(script: str) -> str:
    """`-n` runs nothing. A warning counts too: it is of a here-document that never ends."""
    argv, env = ["bash", "-O", "extglob", "-n"], {"PATH": os.environ.get("PATH", os.defpath)}
    try:
        said = run_blocking(Program(argv, timeout=20, env=env, stdin=script.encode())).err
    except OSError:
        return ""  # a plan can be read where there is no bash to run it
    return one_line(said.decode(errors="replace").partition("\n")[0].removeprefix("bash: "))
