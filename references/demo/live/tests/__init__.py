"""Says in which job the tests ran, for the table that `autopilot demo --live` ends with."""

import os
import sys
from contextlib import suppress

_JOBS = [name for name in os.environ if name.startswith("AUTOPILOT_JOB_")]
_LINES = "".join(f"The tests ran in {job}\n" for job in _JOBS)

# Twice, since not every agent shows a command's output, and not every sandbox allows the file.
sys.stderr.write(_LINES)
with suppress(OSError), open(os.environ.get("AUTOPILOT_DEMO_RECORD", os.devnull), "a") as _file:
    _file.write(_LINES)
